// Each segment's peak, from the peaks of its pieces: see segments.py.
#include "call.h"

extern "C" __global__ void __launch_bounds__(BLOCK) join(const Call call) {
    for (Index item = first_item(); item < call.item_count; item += grid_threads()) {
        const Index cell = item / call.segment_count, segment = item % call.segment_count;
        const Index* const span = call.spans + 2 * (call.series[cell] * call.segment_count + segment);
        const Real* const pieces = call.out + cell * call.out_width;
        Real peak = 0;
        for (Index piece = span[0]; piece < span[1]; piece++) peak = larger(peak, pieces[piece]);
        call.peaks[item] = peak;
    }
}
