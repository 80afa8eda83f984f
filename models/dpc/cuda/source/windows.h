// A plastic synapse's correlation over its window, from running sums in float64, as in windows.py.
// Wear adds up a sum's size at each step, which bounds its rounding error. When that bound nears what is
// being measured, after a spike or a long time, the window is added up afresh.
#pragma once

#include "cell.h"

// A sum is trusted while it is above this share of its wear. The coarse share serves float32, and telling
// flat from not.
constexpr double COARSE_TRUST = 1e-12, TRUST = sizeof(Real) == 4 ? COARSE_TRUST : 1e-7;

// A is the source and B the target. The Hebbian rule keeps only AB, the sum of its terms, and WEAR_A.
enum { SUM_A, SQUARES_A, WEAR_A, SUM_B, SQUARES_B, WEAR_B, SUM_AB, SUM_COUNT };
static_assert(SUM_COUNT == SUMS, "planning.py must leave room for each sum");

struct Pair {
    double a, b;
};

// One synapse's part of the ring, after this step's pair has gone in.
struct Window {
    const Real* first;
    Index stride;
    int count;
    Pair entering, leaving;  // the second is zeros until the ring is full
    bool is_unread;          // the sums do not yet cover what an earlier call left in the ring

    INLINE Pair operator[](int slot) const { return {first[slot * stride], first[slot * stride + 1]}; }
};

struct Hebb {
    double both, source, target, constant;

    INLINE double term(Pair pair) const { return fma(fma(both, pair.b, source), pair.a, target * pair.b); }
};

INLINE double hebbian(Column<double> sums, const Window& window, const Hebb& rule) {
    double total = sums[SUM_AB] - rule.term(window.leaving) + rule.term(window.entering);
    double wear = sums[WEAR_A] + fabs(total);
    // Written so that NaN and infinity also ask for a fresh sum.
    if (window.is_unread || !(window.count * FLAT + fabs(total) - wear * TRUST >= 0)) {
        total = 0;
        for (int slot = 0; slot < window.count; slot++) total += rule.term(window[slot]);
        wear = fabs(total);
    }
    sums[SUM_AB] = total;
    sums[WEAR_A] = wear;
    return total / window.count + rule.constant;
}

// One end of a synapse. Its spread is count² times its variance.
struct Signal {
    double sum, squares, wear, spread;
    bool is_flat;

    // Whether the result can be trusted.
    INLINE bool slide(double entering, double leaving, double count) {
        sum += entering - leaving;
        squares = fma(entering - leaving, entering + leaving, squares);
        wear += fabs(count * squares);
        spread = count * squares - sum * sum;
        const double least = FLAT * fma(count, count, sum * sum);
        is_flat = spread <= least;
        return (is_flat ? least - wear * COARSE_TRUST : spread - wear * TRUST) >= 0;
    }

    // From the sum of squares about the mean.
    INLINE void settle(double centred, double count) {
        wear = count * squares;
        spread = count * centred;
        is_flat = spread <= FLAT * fma(count, count, sum * sum);
    }
};

// In two passes. Gives count² times the covariance.
INLINE double add_up_afresh(const Window& window, Signal& a, Signal& b, double& products) {
    a.sum = a.squares = b.sum = b.squares = products = 0;
    for (int slot = 0; slot < window.count; slot++) {
        const Pair pair = window[slot];
        a.sum += pair.a;
        b.sum += pair.b;
        a.squares = fma(pair.a, pair.a, a.squares);
        b.squares = fma(pair.b, pair.b, b.squares);
        products = fma(pair.a, pair.b, products);
    }
    const double count = window.count, mean_a = a.sum / count, mean_b = b.sum / count;
    double aa = 0, bb = 0, ab = 0;
    for (int slot = 0; slot < window.count; slot++) {
        const double off_a = window[slot].a - mean_a, off_b = window[slot].b - mean_b;
        aa = fma(off_a, off_a, aa);
        bb = fma(off_b, off_b, bb);
        ab = fma(off_a, off_b, ab);
    }
    a.settle(aa, count);
    b.settle(bb, count);
    return count * ab;
}

INLINE double pearson(Column<double> sums, const Window& window) {
    const Pair entering = window.entering, leaving = window.leaving;
    const double count = window.count;
    Signal a{sums[SUM_A], sums[SQUARES_A], sums[WEAR_A], 0, false};
    Signal b{sums[SUM_B], sums[SQUARES_B], sums[WEAR_B], 0, false};
    const bool trusts_a = a.slide(entering.a, leaving.a, count);
    const bool trusts_b = b.slide(entering.b, leaving.b, count);
    double products = fma(entering.a, entering.b, sums[SUM_AB] - leaving.a * leaving.b);
    double together = count * products - a.sum * b.sum;
    if (window.is_unread || !trusts_a || !trusts_b) together = add_up_afresh(window, a, b, products);
    sums[SUM_A] = a.sum;
    sums[SQUARES_A] = a.squares;
    sums[WEAR_A] = a.wear;
    sums[SUM_B] = b.sum;
    sums[SQUARES_B] = b.squares;
    sums[WEAR_B] = b.wear;
    sums[SUM_AB] = products;
    if (a.is_flat || b.is_flat) return 0;
    const double r = together * rsqrt(a.spread) * rsqrt(b.spread);
    return r > 1 ? 1 : r < -1 ? -1 : r;
}
