"""Measures for scores with labelled events. Spans are ``(start, stop)`` rows, with ``stop`` left out."""

import numpy as np

from neuroevo.metrics.ranges import runs_of


def span_peaks(scores: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """The highest score in each span, none of which may be empty."""
    return np.maximum.reduceat(np.append(scores, 0), spans.ravel())[::2]


def shares_below(peaks: np.ndarray, normal: np.ndarray) -> np.ndarray:
    """For each peak, the share of ``normal`` below it, with ties counting half. Their mean is the AUROC."""
    if len(peaks) < np.log2(len(normal) + 1):  # Too few to repay a sort.
        ranks = [np.count_nonzero(normal < peak) + np.count_nonzero(normal <= peak) for peak in peaks]
        return np.array(ranks) / (2 * len(normal))
    normal = np.sort(normal)
    return (normal.searchsorted(peaks, "left") + normal.searchsorted(peaks, "right")) / (2 * len(normal))


def event_shares(scores: np.ndarray, events: np.ndarray, is_normal: np.ndarray) -> np.ndarray:
    """Each event's peak against those of all normal stretches as long, or else of the longest that there are.

    Their mean is the event AUROC.
    """
    peaks, longest = span_peaks(scores, events), np.diff(runs_of(is_normal)).max()
    lengths = np.minimum(events[:, 1] - events[:, 0], longest)
    shares, stretches = np.empty(len(events)), np.where(is_normal, scores, np.nan)
    for length in range(1, lengths.max() + 1):
        if (lengths == length).any():
            shares[lengths == length] = shares_below(
                peaks[lengths == length], stretches[~np.isnan(stretches)]
            )
        stretches = np.maximum(stretches[:-1], stretches[1:])
    return shares


def chance_pa(event_lengths: np.ndarray) -> float:
    """The best PA of flagging units at random, when an event is found if any of its units is flagged."""
    passed = np.linspace(0, 1, 1001)
    lengths, counts = np.unique(event_lengths, return_counts=True)
    missed = np.average(passed[:, None] ** lengths, axis=1, weights=counts)
    return float((1 - missed + passed).max() / 2)
