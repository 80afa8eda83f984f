"""Threshold-free measures for series whose anomalies are ranges of rows."""

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

VUS_BUFFER = 100
VUS_THRESHOLDS = 250


def ranking_measures(labels: np.ndarray, scores: np.ndarray) -> dict[str, float]:
    return {
        "AUROC": float(roc_auc_score(labels, scores)),
        "AP": float(average_precision_score(labels, scores)),
    }


def runs_of(marked: np.ndarray) -> np.ndarray:
    """``(start, stop)`` of each run of marked rows, with ``stop`` left out."""
    return np.flatnonzero(np.diff(marked.astype(np.int8), prepend=0, append=0)).reshape(-1, 2)


def vus_pr(labels: np.ndarray, scores: np.ndarray, largest_buffer: int = VUS_BUFFER) -> float:
    """The volume under the range precision-recall surface (Paparrizos et al., VLDB 2022).

    It equals aeon's ``range_pr_vus_score``, whose pins would hold back numba.
    """
    order = np.argsort(-scores, kind="stable")
    thresholds = scores[order[np.linspace(0, len(scores) - 1, VUS_THRESHOLDS).astype(int)]]
    flagged = np.searchsorted(-scores[order], -thresholds, side="right")
    areas = []
    for buffer in range(largest_buffer + 1):
        credit = _with_slopes(labels, buffer)
        hits = credit[order].cumsum()[flagged - 1]
        peaks = np.array([scores[start:stop].max() for start, stop in runs_of(credit > 0)])
        touched = (peaks[:, None] >= thresholds).mean(0)
        recall = np.minimum(2 * hits / (labels.sum() + credit.sum()), 1) * touched
        precision = np.append(1, hits / flagged)
        areas.append(np.diff(recall, prepend=0) @ (precision[1:] + precision[:-1]) / 2)
    return float(np.mean(areas))


def _with_slopes(labels: np.ndarray, buffer: int) -> np.ndarray:
    """Rows within half a buffer of an anomaly earn part of the credit."""
    credit, time = labels.astype(np.float64), np.arange(len(labels))
    for start, stop in runs_of(labels) if buffer > 1 else ():
        before, after = slice(max(start - buffer // 2, 0), start), slice(stop - 1, stop - 1 + buffer // 2)
        credit[before] += np.sqrt(1 - (start - time[before]) / buffer)
        credit[after] += np.sqrt(1 - (time[after] - stop + 1) / buffer)
    return np.minimum(credit, 1)
