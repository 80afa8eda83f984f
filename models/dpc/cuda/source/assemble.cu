// Turns padded networks into programs, a thread a network, so that the host only has to count their parts.
#include "call.h"

// A network's fixed synapses and then its plastic ones, numbered as DPCState's delay lines number them.
struct Synapse {
    int source, target, delay, plastic;
    Real weight;
};

INLINE Synapse synapse_of(const Call& call, Index network, int number) {
    if (number < call.fixed_width) {
        const Index at = network * call.fixed_width + number;
        const int delay = call.general ? call.fixed_delay[at] : 0;
        return {call.fixed_source[at], call.fixed_target[at], delay, PAD, call.fixed_weight[at]};
    }
    const int plastic = int(number - call.fixed_width);
    const Index at = network * call.plastic_width + plastic;
    const int delay = call.general ? call.plastic_delay[at] : 0;
    return {call.plastic_source[at], call.plastic_target[at], delay, plastic, 0};
}

INLINE int count_used(const int* row, Index width) {
    int count = 0;
    while (count < width && row[count] != PAD) count++;
    return count;
}

INLINE void assemble_network(const Call& call, Index network) {
    const int* const activation = call.activation + network * call.neuron_width;
    const int neurons = count_used(activation, call.neuron_width);
    const int fixed = count_used(call.fixed_target + network * call.fixed_width, call.fixed_width);
    const int plastic = count_used(call.plastic_target + network * call.plastic_width, call.plastic_width);
    const int synapses = fixed + plastic, gap = int(call.fixed_width) - fixed, inputs = int(call.inputs);
    Word* const words = call.words + network * call.word_width;
    int* const columns = call.columns + network * call.column_width;
    Tap* const taps = call.taps + network * call.tap_width;
    int* const cursors = call.cursors + network * call.neuron_width;

    // A counting sort by target. A neuron that has no synapse still needs a word to fire it.
    for (int neuron = 0; neuron < neurons; neuron++) cursors[neuron] = 0;
    for (int k = 0; k < synapses; k++) cursors[synapse_of(call, network, k < fixed ? k : k + gap).target]++;
    int word_count = 0;
    for (int neuron = 0; neuron < neurons; neuron++) {
        const int own = cursors[neuron];
        if (!own) words[word_count++] = {BIAS_SLOT << SOURCE_SHIFT, PAD, 0};
        cursors[neuron] = word_count;
        word_count += own;
    }
    CHECK(word_count <= call.word_width);

    // Where inputs outnumber synapses, each synapse fetches its own, so a wide table costs nothing.
    const bool feeds_all = inputs <= synapses;
    const int first_feed = FIRST_NEURON + neurons, first_tap = first_feed + (feeds_all ? inputs : synapses);
    int feeds = 0, tap_count = 0;
    for (; feeds_all && feeds < inputs; feeds++) columns[feeds] = feeds;
    for (int k = 0; k < synapses; k++) {
        const int number = k < fixed ? k : k + gap;
        const Synapse synapse = synapse_of(call, network, number);
        int slot = synapse.source - inputs;  // right for the bias and for neurons
        if (slot < 0 && feeds_all) {
            slot = first_feed + synapse.source;
        } else if (slot < 0) {
            slot = first_feed + feeds;
            columns[feeds++] = synapse.source;
        }
        // The oldest tap comes first, so that each is read before it is overwritten.
        const int oldest = first_tap + tap_count;
        for (int age = synapse.delay - 1; age >= 0; age--, tap_count++) {
            const Index kept = call.neuron_width + age * (call.fixed_width + call.plastic_width) + number;
            taps[tap_count] = {age ? first_tap + tap_count + 1 : slot, int(kept)};
        }
        const int code = (synapse.delay ? oldest : slot) << SOURCE_SHIFT;
        words[cursors[synapse.target]++] = {code, synapse.plastic, synapse.weight};
    }
    CHECK(feeds <= call.column_width && tap_count <= call.tap_width);

    for (int neuron = 0; neuron < neurons; neuron++) {
        const bool leaks = call.general && call.leak[network * call.neuron_width + neuron] > 1;
        words[cursors[neuron] - 1].code |= FIRES | (leaks ? LEAKS : 0) | activation[neuron];
    }
    call.headers[network] = {neurons, word_count, feeds, first_tap, tap_count, plastic};
}

extern "C" __global__ void __launch_bounds__(BLOCK) assemble(const Call call) {
    for (Index item = first_item(); item < call.item_count; item += grid_threads()) {
        assemble_network(call, call.items[item]);
    }
}
