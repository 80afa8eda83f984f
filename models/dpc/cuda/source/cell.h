// A cell is one network on one series. Here are its data, its workspace and its output.
#pragma once

#include "call.h"

#ifdef __CUDACC__
extern __shared__ __align__(32) unsigned char shared_memory[];
#endif

// One thread's array. A block's threads lie side by side, so each keeps to its own bank of shared memory.
template <typename T>
struct Column {
    T* first;
    int size;

    INLINE T& operator[](int item) const {
        CHECK(0 <= item && item < size);
        return first[item * BLOCK];
    }
};

// A block's memory, given out as columns. planning.py works out how much they take.
struct Workspace {
    unsigned char* next;
    Index left;

    template <typename T>
    INLINE Column<T> column(Index size) {
        const Column<T> taken{reinterpret_cast<T*>(next) + threadIdx.x, int(size)};
        next += size * BLOCK * sizeof(T);
        left -= size * BLOCK * sizeof(T);
        CHECK(left >= 0);
        return taken;
    }
};

INLINE Workspace on_chip(const Call& call) { return {shared_memory, call.block_bytes}; }
INLINE Workspace in_scratch(const Call& call) {
    return {call.scratch + blockIdx.x * call.block_bytes, call.block_bytes};
}

struct Cell {
    Index network, length;
    Header header;
    const Word* words;
    const int* columns;
    const Real* x;
    Real* plastic_weights;
    Real* history;  // of all networks on this series
    Real* out;
    const int* piece_of;

    INLINE Cell(const Call& call, Index place) {
        const Index row = call.series[place];
        network = place / call.series_per_network;
        length = call.lengths[row];
        header = call.headers[network];
        words = call.words + network * call.word_width;
        columns = call.columns + network * call.column_width;
        x = call.x + row * call.series_stride;
        plastic_weights = call.plastic_weights + place * call.plastic_width;
        history = call.history + place % call.series_per_network * call.history_width;
        out = call.out + place * call.out_width;
        piece_of = call.piece_of ? call.piece_of + row * call.time : nullptr;
    }

    INLINE int first_feed() const { return FIRST_NEURON + header.neurons; }
    INLINE int first_output(const Call& call) const { return first_feed() - int(call.outputs); }
    INLINE Real weight(const Word& word) const {
        return word.plastic == PAD ? word.weight : plastic_weights[word.plastic];
    }
    // A general network's last values, and then its delay lines.
    INLINE Real* memory(const Call& call) const {
        return history + call.memory_start + network * call.memory_width;
    }
};

// Without their signs, floats rank as their bits do, with NaN above all. Threads may come in any order.
INLINE void raise_to(float* peak, float value) {
    atomicMax(reinterpret_cast<unsigned*>(peak), __float_as_uint(value) << 1 >> 1);
}
INLINE void raise_to(double* peak, double value) {
    typedef unsigned long long Bits;
    atomicMax(reinterpret_cast<Bits*>(peak), Bits(__double_as_longlong(value)) << 1 >> 1);
}

// Writes a thread's y, or holds the peak of the piece that it is in until it moves on or closes.
struct Writer {
    int piece = 0;
    Real peak = 0;

    INLINE void write(const Call& call, const Cell& cell, Index t, int output, Real y) {
        if (!cell.piece_of) {
            cell.out[t * call.outputs + output] = y;
            return;
        }
        const int now = cell.piece_of[t];
        if (now != piece) close(cell);
        piece = now;
        peak = larger(peak, fabs(y));
    }

    INLINE void close(const Cell& cell) {
        if (peak != 0) raise_to(cell.out + piece, peak);
        peak = 0;
    }
};
