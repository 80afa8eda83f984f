"""The detectors that ``NoveltyDetector`` is compared with on series.

Each learns from the first ``training`` rows and scores every row from its past alone. Higher is more novel.
"""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge

from neuroevo.bench.rivals.record_detectors import nearest_neighbours

WINDOW, NEIGHBOUR, KEPT_VARIANCE, LAGS = 32, 5, 0.9, 8


def _standardised(rows: np.ndarray, training: int) -> np.ndarray:
    spread = rows[:training].std(0)
    return (rows - rows[:training].mean(0)) / np.where(spread > 0, spread, 1)


def _windows(rows: np.ndarray, length: int) -> np.ndarray:
    """``[time, channels, length]``, each ending at its row. The first row stands in for earlier ones."""
    return sliding_window_view(np.pad(rows, ((length - 1, 0), (0, 0)), mode="edge"), length, axis=0)


def window_neighbours(
    rows: np.ndarray, training: int, window: int = WINDOW, k: int = NEIGHBOUR
) -> np.ndarray:
    """The distance to the k-th nearest training window."""
    windows = _windows(_standardised(rows, training), window).reshape(len(rows), -1)
    return nearest_neighbours(windows[window - 1 : training], windows, seed=0, k=k)


def window_pca(rows: np.ndarray, training: int) -> np.ndarray:
    """What the training windows' principal components leave of each window."""
    windows = _windows(_standardised(rows, training), WINDOW).reshape(len(rows), -1)
    pca = PCA(KEPT_VARIANCE, svd_solver="full").fit(windows[WINDOW - 1 : training])
    return ((windows - pca.inverse_transform(pca.transform(windows))) ** 2).sum(1)


def linear_forecast(rows: np.ndarray, training: int) -> np.ndarray:
    """The squared error of a ridge forecast from all channels' lags, averaged over a window."""
    rows = _standardised(rows, training)
    past = _windows(rows, LAGS + 1)[:, :, :-1].reshape(len(rows), -1)
    errors = rows - Ridge().fit(past[LAGS:training], rows[LAGS:training]).predict(past).reshape(rows.shape)
    errors = _standardised(errors, training)
    return _windows(errors**2, WINDOW).mean((1, 2))


PEERS: dict[str, Callable[[np.ndarray, int], np.ndarray]] = {
    "5th-neighbour distance": window_neighbours,
    "PCA residual": window_pca,
    "linear forecast": linear_forecast,
}
