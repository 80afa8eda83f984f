// The kernels as plain C++, one thread after another, for checking them without a card.
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>

using std::exp, std::fabs, std::fma, std::sin, std::tanh;

#define __device__
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(threads)
// For overruns that stay inside one allocation, which a sanitiser cannot see.
#define CHECK(condition) \
    ((condition) ? void() : (std::fputs("failed: " #condition "\n", stderr), std::abort()))

static thread_local struct { unsigned x; } gridDim, blockIdx, threadIdx;
static thread_local unsigned char* shared_memory;

template <typename To, typename From>
static To bits_of(From value) {
    To bits;
    std::memcpy(&bits, &value, sizeof bits);
    return bits;
}

static unsigned __float_as_uint(float value) { return bits_of<unsigned>(value); }
static long long __double_as_longlong(double value) { return bits_of<long long>(value); }
static double rsqrt(double value) { return 1 / std::sqrt(value); }

template <typename Bits>
static void atomicMax(Bits* held, Bits value) {
    if (value > *held) *held = value;
}

#include "assemble.cu"
#include "join.cu"
#include "spread.cu"
#include "stepwise.cu"

static_assert(sizeof(Call) == 8 * CALL_FIELDS, "interface.py must find every field of Call");

extern "C" void run_grid(void (*kernel)(Call), unsigned blocks, unsigned shared_bytes, const Call* call) {
    shared_memory = static_cast<unsigned char*>(std::malloc(shared_bytes + !shared_bytes));
    gridDim.x = blocks;
    for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++) {
        // As NaN, so that a value which is read before it is written shows.
        std::memset(shared_memory, 0xff, shared_bytes);
        for (threadIdx.x = 0; threadIdx.x < BLOCK; threadIdx.x++) kernel(*call);
    }
    std::free(shared_memory);
}
