"""The detectors that ``NoveltyDetector`` is compared with on series.

Each learns from the first ``training`` rows and scores every row from its past alone. Higher is more novel.
"""

import warnings
from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial import KDTree
from sklearn.linear_model import Ridge

from neuroevo.bench.rivals.record_detectors import nearest_neighbours
from neuroevo.detectors.series.seasons import season_and_cycle
from neuroevo.errors import require_library

SHORT_WINDOW, LAGS, SHRINKAGE, AVERAGED_ROWS = 16, 2, 0.01, 16
# A matrix profile costs the product of the two lengths.
MOST_PROFILED_ROWS = 5000


def _standardised(rows: np.ndarray, training: int) -> np.ndarray:
    spread = rows[:training].std(0)
    return (rows - rows[:training].mean(0)) / np.where(spread > 0, spread, 1)


def _windows(rows: np.ndarray, length: int) -> np.ndarray:
    """``[time, channels, length]``, each ending at its row. The first row stands in for earlier ones."""
    return sliding_window_view(np.pad(rows, ((length - 1, 0), (0, 0)), mode="edge"), length, axis=0)


def window_neighbours(rows: np.ndarray, training: int, window: int, k: int) -> np.ndarray:
    """The distance to the k-th nearest training window."""
    windows = _windows(_standardised(rows, training), window).reshape(len(rows), -1)
    return nearest_neighbours(windows[window - 1 : training], windows, seed=0, k=k)


def window_statistics(rows: np.ndarray, training: int) -> np.ndarray:
    """Each channel's distance to the nearest training window, by its statistics at two lengths."""
    scores = np.zeros(len(rows))
    for levels in _standardised(rows, training).T:
        for length in (SHORT_WINDOW, season_and_cycle(levels[:training], training)[1]):
            windows = _windows(levels[:, None], length)[:, 0]
            roughness = _windows(np.abs(np.diff(levels, prepend=levels[0]))[:, None], length)[:, 0].mean(1)
            points = np.column_stack(
                [windows.mean(1), windows.std(1), windows.min(1), windows.max(1), roughness]
            )
            points = _standardised(points, training)
            scores += KDTree(np.unique(points[length - 1 : training], axis=0)).query(points)[0]
    return scores


def linear_forecast(rows: np.ndarray, training: int) -> np.ndarray:
    """The Mahalanobis length of a ridge forecast's error, from all channels' lags, averaged over a window."""
    rows = _standardised(rows, training)
    past = _windows(rows, LAGS + 1)[:, :, :-1].reshape(len(rows), -1)
    errors = rows - Ridge().fit(past[LAGS:training], rows[LAGS:training]).predict(past).reshape(rows.shape)
    covariance = np.atleast_2d(np.cov(errors[LAGS:training].T))
    covariance += (SHRINKAGE * covariance.diagonal().mean() + 1e-12) * np.eye(len(covariance))
    lengths = np.sqrt((errors @ np.linalg.inv(covariance) * errors).sum(1))
    return _windows(lengths[:, None], AVERAGED_ROWS).mean((1, 2))


def matrix_profile(rows: np.ndarray, training: int) -> np.ndarray:
    """Each window's normalised distance to the nearest late training window, summed over channels."""
    stumpy, scores = require_library("stumpy", "stumpy"), np.zeros(len(rows))
    for levels in np.ascontiguousarray(_standardised(rows, training).T):
        length, known = (
            season_and_cycle(levels[:training], training)[1],
            levels[:training][-MOST_PROFILED_ROWS:],
        )
        with warnings.catch_warnings():
            # It warns of the training rows' own matches.
            warnings.simplefilter("ignore", UserWarning)
            scores[length - 1 :] += stumpy.stump(levels, length, known, ignore_trivial=False)[:, 0].astype(
                float
            )
    return scores


PEERS: dict[str, Callable[[np.ndarray, int], np.ndarray]] = {
    "window statistics": window_statistics,
    "linear forecast": linear_forecast,
    "matrix profile": matrix_profile,
}
