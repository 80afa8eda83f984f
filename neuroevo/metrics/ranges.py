"""Threshold-free measures for series whose anomalies are ranges of rows."""

import numpy as np

from neuroevo._runtime.jit import compiled

VUS_THRESHOLDS = 250
# TSB-AD seeks a period in this many rows, among these lags, and otherwise takes the usual buffer.
PERIOD_ROWS, FIRST_LAG, LAST_LAG, LONGEST_BUFFER, USUAL_BUFFER = 20_000, 3, 400, 303, 125


def ranking_measures(labels: np.ndarray, scores: np.ndarray) -> dict[str, float]:
    from sklearn.metrics import average_precision_score, roc_auc_score

    return {
        "AUROC": float(roc_auc_score(labels, scores)),
        "AP": float(average_precision_score(labels, scores)),
    }


def runs_of(marked: np.ndarray) -> np.ndarray:
    """``(start, stop)`` of each run of marked rows, with ``stop`` left out."""
    return np.flatnonzero(np.diff(marked.astype(np.int8), prepend=0, append=0)).reshape(-1, 2)


def widest_buffer(rows: np.ndarray) -> int:
    """TSB-AD's choice for ``[time, channels]``: the first channel's strongest period."""
    from scipy.signal import correlate

    centred = rows[:PERIOD_ROWS, 0] - rows[:PERIOD_ROWS, 0].mean()
    products = correlate(centred, centred, method="fft")[len(centred) - 1 :][FIRST_LAG : LAST_LAG + 1]
    peaks = np.flatnonzero((products[1:-1] > products[:-2]) & (products[1:-1] > products[2:])) + 1
    period = FIRST_LAG + int(peaks[products[peaks].argmax()]) if len(peaks) else 0
    return period if 2 * FIRST_LAG <= period <= LONGEST_BUFFER else USUAL_BUFFER


def vus_pr(labels: np.ndarray, scores: np.ndarray, largest_buffer: int) -> float:
    """The volume under the range precision-recall surface, as TSB-AD has it (Liu and Paparrizos, 2024)."""
    ordered, runs = np.sort(scores), runs_of(labels)
    thresholds = ordered[::-1][np.linspace(0, len(scores) - 1, VUS_THRESHOLDS).astype(int)]
    flagged = len(scores) - ordered.searchsorted(thresholds)
    # How many thresholds each row falls short of.
    misses = VUS_THRESHOLDS - thresholds[::-1].searchsorted(scores, "right")

    def reaching(ranks: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(ranks, weights, VUS_THRESHOLDS).cumsum()

    inside, areas = reaching(misses[labels]), []
    for buffer in range(largest_buffer + 1):
        credit = _slopes(runs, len(labels), buffer) * ~labels
        rows = np.flatnonzero(credit)
        nearby, spans = reaching(misses[rows], credit[rows]), _widened(runs, buffer // 2)
        touched = reaching(np.array([misses[max(start, 0) : stop].min() for start, stop in spans])) / len(
            spans
        )
        recall = np.minimum((inside + nearby) / (inside[-1] + nearby / 2), 1) * touched
        areas.append(np.diff(recall, prepend=0) @ ((inside + nearby) / flagged))
    return float(np.mean(areas))


def _slopes(runs: np.ndarray, rows: int, buffer: int) -> np.ndarray:
    """Rows within half a buffer of an anomaly earn part of the credit."""
    half = buffer // 2
    credit, slope = np.zeros(rows + 2 * half), np.sqrt(1 - np.arange(1, half + 1) / max(buffer, 1))
    for start, stop in runs:
        credit[start : start + half] += slope[::-1]
        credit[stop + half : stop + 2 * half] += slope
    return np.minimum(credit[half : half + rows], 1)


def _widened(runs: np.ndarray, by: int) -> np.ndarray:
    """Runs that then overlap become one."""
    starts, stops = runs[:, 0] - by, runs[:, 1] + by
    is_first = np.append(True, starts[1:] >= stops[:-1])
    return np.column_stack([starts[is_first], stops[np.roll(is_first, -1)]])


def average_precisions(scores: np.ndarray, is_event: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each row of ``scores``. In a tie, the normal rows come first."""
    events, normal = np.flatnonzero(is_event & (weights > 0)), np.flatnonzero(~is_event & (weights > 0))
    # Each score's bits, as a whole number in the same order, with its column in the lower half.
    columns = np.concatenate([events, normal])
    bits = (scores.take(columns, 1).astype(np.float32) + np.float32(0)).view(np.int32)
    keys = (bits ^ ((bits >> 31) & 0x7FFFFFFF)).astype(np.int64) << 32 | np.arange(len(columns))
    keys.sort(1)
    return _precisions(keys, weights[columns].astype(np.float64), len(events))


@compiled
def _precisions(keys: np.ndarray, weights: np.ndarray, events: int) -> np.ndarray:
    found, total = np.zeros(len(keys)), weights[:events].sum()
    for row in range(len(keys)):
        hits, passed, left = 0.0, 0.0, events
        for at in range(keys.shape[1] - 1, -1, -1):
            column = keys[row, at] & 0xFFFFFFFF
            passed += weights[column]
            if column < events:
                hits, left = hits + weights[column], left - 1
                found[row] += weights[column] * hits / passed / total
                if not left:
                    break
    return found
