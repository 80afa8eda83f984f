// General networks that remember or learn. A thread takes one cell through its series, a step at a time.
// Neighbouring threads follow different programs, so each first copies its own to the workspace.
#include "cell.h"
#include "windows.h"

// A link is a plastic synapse that learns in this call.
struct Machine {
    Column<double> sums;
    Column<Real> values, weights, leaks, rates, gains;
    Column<int> codes, columns, tap_sources, link_words, link_targets;

    // The widest types come first, so that every column is aligned.
    INLINE Machine(const Call& call, Workspace workspace) {
        sums = workspace.column<double>(call.most_links * SUMS);
        values = workspace.column<Real>(call.most_slots);
        weights = workspace.column<Real>(call.most_words);
        leaks = workspace.column<Real>(call.most_leaks);
        rates = workspace.column<Real>(call.most_links);
        gains = workspace.column<Real>(call.most_links);
        codes = workspace.column<int>(call.most_words);
        columns = workspace.column<int>(call.most_feeds);
        tap_sources = workspace.column<int>(call.most_taps);
        link_words = workspace.column<int>(call.most_links);
        link_targets = workspace.column<int>(call.most_links);
    }

    INLINE Column<double> sums_of(int link) const { return {&sums[link * SUMS], SUMS}; }
};

INLINE void load_link(const Call& call, const Cell& cell, const Machine& machine, int link, int word,
                      int neuron) {
    const Index at = cell.network * call.neuron_width + neuron;
    const double scaled = call.tau[cell.network] * call.tau_scale[at], tau = scaled < 1 ? 1 : scaled;
    machine.link_words[link] = word;
    machine.link_targets[link] = FIRST_NEURON + neuron;
    machine.rates[link] = Real(-1 / tau);
    machine.gains[link] = Real(-call.beta[cell.network] * call.beta_scale[at] / tau);
    for (int sum = 0; sum < SUMS; sum++) machine.sums_of(link)[sum] = 0;
}

INLINE void load(const Call& call, const Cell& cell, const Machine& machine) {
    const Real* const memory = cell.memory(call);
    machine.values[BIAS_SLOT] = 1;
    for (int w = 0, neuron = 0, leak = 0; w < cell.header.words; w++) {
        const Word word = cell.words[w];
        machine.codes[w] = word.code;
        machine.weights[w] = cell.weight(word);
        if (call.adapt && word.plastic != PAD) load_link(call, cell, machine, word.plastic, w, neuron);
        if (word.code & LEAKS) machine.leaks[leak++] = call.leak[cell.network * call.neuron_width + neuron];
        if (word.code & FIRES) {
            machine.values[FIRST_NEURON + neuron] = memory[neuron];
            neuron++;
        }
    }
    for (int feed = 0; feed < cell.header.feeds; feed++) machine.columns[feed] = cell.columns[feed];
    for (int k = 0; k < cell.header.taps; k++) {
        const Tap tap = call.taps[cell.network * call.tap_width + k];
        machine.tap_sources[k] = tap.from;
        machine.values[cell.header.first_tap + k] = memory[tap.kept];
    }
}

INLINE void save(const Call& call, const Cell& cell, const Machine& machine, int links) {
    Real* const memory = cell.memory(call);
    for (int neuron = 0; neuron < cell.header.neurons; neuron++) {
        memory[neuron] = machine.values[FIRST_NEURON + neuron];
    }
    for (int k = 0; k < cell.header.taps; k++) {
        memory[call.taps[cell.network * call.tap_width + k].kept] = machine.values[cell.header.first_tap + k];
    }
    for (int link = 0; link < links; link++) {
        cell.plastic_weights[link] = machine.weights[machine.link_words[link]];
    }
}

// One flat loop, so that threads with different programs keep in step.
INLINE void fire_neurons(const Machine& machine, int words) {
    Real total = 0;
    for (int w = 0, target = FIRST_NEURON, leak = 0; w < words; w++) {
        const int code = machine.codes[w];
        total = fma(machine.weights[w], machine.values[code >> SOURCE_SHIFT], total);
        if (code & FIRES) {
            Real value = activate(total, code & ACTIVATION_BITS);
            if (code & LEAKS) {
                const Real last = machine.values[target];
                value = last + (value - last) / machine.leaks[leak++];
            }
            machine.values[target++] = value;
            total = 0;
        }
    }
}

// A cell's rule, and its place in its ring of [m, links, 2] values.
struct Learner {
    int links = 0, m = 0, slot = 0, count = 0, modulator = PAD;
    bool is_pearson = false, is_unread = false;
    Hebb rule = {};
    Real* ring = nullptr;

    INLINE Learner(const Call& call, const Cell& cell, Index place) {
        if (!call.adapt) return;
        const Index past = call.steps[place];
        const double* const hebb = call.hebb + 4 * cell.network;
        links = cell.header.plastic;
        m = call.m[cell.network];
        slot = int(past % m);
        count = past < m ? int(past) : m;
        modulator = call.modulator[cell.network];
        is_pearson = call.pearson[cell.network];
        is_unread = past > 0;
        rule = {hebb[0], hebb[1], hebb[2], hebb[3]};
        ring = cell.history + call.history_starts[cell.network];
    }

    INLINE void learn(const Machine& machine) {
        const bool is_full = count == m;
        count += !is_full;
        Real gate = modulator == PAD ? 1 : machine.values[FIRST_NEURON + modulator];
        gate = gate < 0 ? 0 : gate > 1 ? 1 : gate;
        for (int link = 0; link < links; link++) {
            const int word = machine.link_words[link];
            const Real source = machine.values[machine.codes[word] >> SOURCE_SHIFT];
            const Real target = machine.values[machine.link_targets[link]], weight = machine.weights[word];
            Real* const newest = ring + 2 * (Index(slot) * links + link);
            const Pair leaving = is_full ? Pair{newest[0], newest[1]} : Pair{0, 0};
            newest[0] = source;
            newest[1] = target;
            // A NaN weight stays NaN, so its window is not worth adding up again at every step.
            if (weight != weight) continue;
            const Pair entering{source, target};
            const Window window{ring + 2 * link, 2 * Index(links), count, entering, leaving, is_unread};
            const Column<double> sums = machine.sums_of(link);
            const Real r = Real(is_pearson ? pearson(sums, window) : hebbian(sums, window, rule));
            const Real decayed = fma(weight, gate * machine.rates[link], weight);
            machine.weights[word] = fma(r, gate * machine.gains[link], decayed);
        }
        slot = slot + 1 == m ? 0 : slot + 1;
        is_unread = false;
    }
};

INLINE void step_cell(const Call& call, Index place, const Machine& machine) {
    const Cell cell(call, place);
    Learner learner(call, cell, place);
    Writer writer;
    load(call, cell, machine);
    for (Index t = 0; t < cell.length; t++) {
        const Real* const x = cell.x + t * call.time_stride;
        for (int feed = 0; feed < cell.header.feeds; feed++) {
            machine.values[cell.first_feed() + feed] = x[machine.columns[feed] * call.input_stride];
        }
        fire_neurons(machine, cell.header.words);
        for (int output = 0; output < call.outputs; output++) {
            writer.write(call, cell, t, output, machine.values[cell.first_output(call) + output]);
        }
        if (learner.links) learner.learn(machine);
        for (int k = 0; k < cell.header.taps; k++) {
            machine.values[cell.header.first_tap + k] = machine.values[machine.tap_sources[k]];
        }
    }
    writer.close(cell);
    save(call, cell, machine, learner.links);
}

INLINE void step_cells(const Call& call, Workspace workspace) {
    const Machine machine(call, workspace);
    for (Index item = first_item(); item < call.item_count; item += grid_threads()) {
        step_cell(call, call.items[item], machine);
    }
}

// Two copies, since a load that is known to be from shared memory is quicker.
extern "C" __global__ void __launch_bounds__(BLOCK) stepwise(const Call call) {
    if (call.scratch) {
        step_cells(call, in_scratch(call));
    } else {
        step_cells(call, on_chip(call));
    }
}
