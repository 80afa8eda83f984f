// What every kernel is given, and what they share. REAL, BLOCK and the constants come as compiler options.
// No thread waits for another, so there are no barriers, and the kernels also compile as plain C++.
#pragma once

#ifdef __CUDACC__
#define CHECK(condition)
#endif
#define INLINE __device__ __forceinline__

typedef REAL Real;
typedef long long Index;

// A network is a straight-line program over slots: the bias, its neurons, the inputs that it reads, and taps.
// A word is one synapse. Words lie in the order of their targets, and a neuron's last one fires it.
struct alignas(16) Word {
    int code;     // the source's slot << SOURCE_SHIFT, and in a neuron's last word FIRES and its activation
    int plastic;  // its place among the plastic weights, or PAD
    Real weight;
};
constexpr int ACTIVATION_BITS = 15, FIRES = 16, LEAKS = 32, SOURCE_SHIFT = 6;
constexpr int BIAS_SLOT = 0, FIRST_NEURON = 1;

// One step of a synapse's delay. After each step, the taps in turn take the value of their `from` slots.
struct Tap {
    int from;
    int kept;  // its place in the network's memory in DPCState.history
};

struct Header {
    int neurons, words, feeds, first_tap, taps, plastic;
};

// interface.py must give each struct's size.
static_assert(sizeof(Header) == 4 * HEADER_INTS);
static_assert(sizeof(Word) == 4 * WORD_INTS);
static_assert(sizeof(Tap) == 4 * TAP_INTS);

// interface.py reads these lines to pack them. Each is one field of eight bytes.
struct Call {
    // Padded
    const int* activation;
    const int* fixed_source;
    const int* fixed_target;
    const Real* fixed_weight;
    const int* plastic_source;
    const int* plastic_target;
    const int* pearson;
    const double* beta;
    const double* tau;
    const int* m;
    Index neuron_width;
    Index fixed_width;
    Index plastic_width;
    // Extras, which are null unless `general`
    Index general;
    const int* fixed_delay;
    const int* plastic_delay;
    const Real* leak;
    const double* beta_scale;
    const double* tau_scale;
    const double* hebb;
    const int* modulator;
    // Work
    const Real* x;
    Index time;
    Index inputs;
    Index series_stride;
    Index time_stride;
    Index input_stride;
    const Index* lengths;
    const Index* series;
    Index series_per_network;
    Index adapt;
    Index outputs;
    // DPCState, changed in place
    Real* plastic_weights;
    Real* history;
    const Index* steps;
    const Index* history_starts;
    Index history_width;
    Index memory_start;
    Index memory_width;
    // The programs, a row a network, which `assemble` writes
    Header* headers;
    Word* words;
    int* columns;
    Tap* taps;
    int* cursors;
    Index word_width;
    Index column_width;
    Index tap_width;
    // `out` starts as zeros. It takes y, or the peak of each piece of a series where there is a `piece_of`
    Real* out;
    Index out_width;
    const int* piece_of;
    const Index* spans;
    Index segment_count;
    Real* peaks;
    // One launch: its networks, cells or peaks, and the most that any of its cells keeps in the workspace
    const Index* items;
    Index item_count;
    Index lanes;
    Index most_slots;
    Index most_words;
    Index most_feeds;
    Index most_taps;
    Index most_leaks;
    Index most_links;
    Index block_bytes;
    unsigned char* scratch;
};

INLINE Index first_item() { return Index(blockIdx.x) * BLOCK + threadIdx.x; }
INLINE Index grid_threads() { return Index(gridDim.x) * BLOCK; }

INLINE Real activate(Real total, int activation) {
    Real value = total;
    value = activation == STEP ? Real(total > 0) : value;
    value = activation == RELU && total < 0 ? Real(0) : value;
    value = activation == ABS ? fabs(total) : value;
    value = activation == SQUARE ? total * total : value;
    if (activation == GAUSSIAN) value = exp(-total * total);
    if (activation == TANH) value = tanh(total);
    if (activation == SIGMOID) value = 1 / (1 + exp(-total));
    if (activation == SINE) value = sin(total);
    return value;
}

// NaN wins.
INLINE Real larger(Real first, Real second) { return second > first || second != second ? second : first; }
