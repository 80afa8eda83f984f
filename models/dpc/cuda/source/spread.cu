// Networks in which nothing passes from one step to the next. A cell's steps are spread over `lanes` threads,
// which all follow the same program. Each takes several steps at once, to share the cost of reading a word.
#include "cell.h"

struct alignas(16) Steps {
    Real at[STEPS_AT_ONCE];
};

#define EACH_STEP _Pragma("unroll") for (int k = 0; k < STEPS_AT_ONCE; k++)

INLINE Steps activated(Steps total, int activation) {
// One branch for all the steps, and inside it a constant.
#define CASE(code) \
    case code: EACH_STEP total.at[k] = activate(total.at[k], code); break;
    switch (activation) {
        CASE(STEP) CASE(RELU) CASE(ABS) CASE(SQUARE) CASE(GAUSSIAN) CASE(TANH) CASE(SIGMOID) CASE(SINE)
    }
#undef CASE
    return total;
}

INLINE void fire_neurons(const Cell& cell, Column<Steps> values) {
    Steps total = {};
    for (int w = 0, target = FIRST_NEURON; w < cell.header.words; w++) {
        const Word word = cell.words[w];
        const Real weight = cell.weight(word);
        const Steps source = values[word.code >> SOURCE_SHIFT];
        EACH_STEP total.at[k] = fma(weight, source.at[k], total.at[k]);
        if (word.code & FIRES) {
            values[target++] = activated(total, word.code & ACTIVATION_BITS);
            total = {};
        }
    }
}

INLINE void spread_cell(const Call& call, const Cell& cell, Index lane, Column<Steps> values) {
    Steps own;
    EACH_STEP own.at[k] = 1;
    values[BIAS_SLOT] = own;
    Writer writer;
    for (Index t = lane * STEPS_AT_ONCE; t < cell.length; t += call.lanes * STEPS_AT_ONCE) {
        const Index left = cell.length - t;
        for (int feed = 0; feed < cell.header.feeds; feed++) {
            const Real* const x = cell.x + t * call.time_stride + cell.columns[feed] * call.input_stride;
            EACH_STEP own.at[k] = k < left ? x[k * call.time_stride] : 0;
            values[cell.first_feed() + feed] = own;
        }
        fire_neurons(cell, values);
        for (int output = 0; output < call.outputs; output++) {
            own = values[cell.first_output(call) + output];
            EACH_STEP if (k < left) writer.write(call, cell, t + k, output, own.at[k]);
        }
        if (call.general && left <= STEPS_AT_ONCE) {
            for (int neuron = 0; neuron < cell.header.neurons; neuron++) {
                cell.memory(call)[neuron] = values[FIRST_NEURON + neuron].at[left - 1];
            }
        }
    }
    writer.close(cell);
}

INLINE void spread_cells(const Call& call, Workspace workspace) {
    const Column<Steps> values = workspace.column<Steps>(call.most_slots);
    for (Index item = first_item(); item < call.item_count * call.lanes; item += grid_threads()) {
        spread_cell(call, Cell(call, call.items[item / call.lanes]), item % call.lanes, values);
    }
}

// Two copies, since a load that is known to be from shared memory is quicker.
extern "C" __global__ void __launch_bounds__(BLOCK) spread(const Call call) {
    if (call.scratch) {
        spread_cells(call, in_scratch(call));
    } else {
        spread_cells(call, on_chip(call));
    }
}
