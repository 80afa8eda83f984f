"""A trained EBFDD or RBFDD as plain arrays, with a threshold. Opening and scoring need no torch."""

import math
import os
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from neuroevo._runtime import storage
from neuroevo.detectors.alarms.thresholds import conformal_threshold
from neuroevo.detectors.base import Detector
from neuroevo.detectors.plain import PlainRun, finite_rows
from neuroevo.detectors.stream import Stream, StreamOptions
from neuroevo.errors import InputError, require_between

if TYPE_CHECKING:
    from neuroevo.models.ebfdd.network import KernelNetwork

CHUNK_VALUES = 2**18
MAX_KERNELS = 10_000
LARGEST = np.finfo(np.float64).max


class KernelDetector(Detector):
    """Scores ``−logsumexp_h(log_weights[h] − |whitening[h] (x − means[h])|² / 2)``, in the input's units."""

    kind, warmup_, _model_name = "records", 0, "a kernel network from neuroevo train"

    def __init__(
        self, means: np.ndarray, whitening: np.ndarray, log_weights: np.ndarray, threshold: float
    ) -> None:
        if means.ndim != 2 or means.size == 0:
            raise InputError(f"means must have shape [kernels, features], not {list(means.shape)}")
        kernels, features = means.shape
        require_between("the number of kernels", kernels, 1, MAX_KERNELS)
        self.n_features_in_ = features
        self.means = _checked("means", means, means.shape)
        self.whitening = _checked("whitening", whitening, (kernels, features, features))
        self.log_weights = _checked("log_weights", log_weights, (kernels,))
        if np.triu(self.whitening, 1).any() or (self.whitening.diagonal(axis1=1, axis2=2) <= 0).any():
            raise InputError("whitening must be lower triangular with a positive diagonal")
        if not math.isfinite(threshold):
            raise InputError(f"threshold is {threshold}; it must be finite")
        self.threshold_ = float(threshold)

    @classmethod
    def from_model(cls, model: "KernelNetwork", held_out: ArrayLike, false_alarm_rate: float) -> Self:
        """``held_out`` are normal rows that the model has not seen: its own rows score too low."""
        if not 0 < false_alarm_rate < 1:
            raise InputError(f"false_alarm_rate must be above 0 and below 1, not {false_alarm_rate}")
        detector = cls.uncalibrated(model)
        detector.threshold_ = conformal_threshold(detector.decision_function(held_out), false_alarm_rate)
        return detector

    @classmethod
    def uncalibrated(cls, model: "KernelNetwork") -> Self:
        """The model's kernels, with a threshold of 0."""
        means, factors, weights = (
            tensor.detach().cpu().double().numpy()
            for tensor in (model.means, model.cholesky_factors, model.weights)
        )
        return cls(means, np.tril(np.linalg.inv(factors)), np.log(weights), threshold=0.0)

    @classmethod
    def _from_stored(cls, stored: storage.Stored) -> Self:
        arrays = stored.arrays
        return cls(arrays["means"], arrays["whitening"], arrays["log_weights"], stored.fields["threshold"])

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        table = finite_rows(X, self.n_features_in_)
        scores = np.empty(len(table))
        size = max(64, CHUNK_VALUES // self.means.size)
        for start in range(0, len(table), size):
            with np.errstate(over="ignore", invalid="ignore"):
                whitened = (table[start : start + size] - self.means[:, None]) @ self.whitening.swapaxes(1, 2)
                # A distance that overflows is as far as can be said: fmin passes over NaN.
                distances = np.fmin(np.einsum("hnd,hnd->hn", whitened, whitened), LARGEST)
            scores[start : start + size] = -np.logaddexp.reduce(
                self.log_weights[:, None] - distances / 2, axis=0
            )
        return scores

    def stream(self) -> Stream:
        return self.row_stream(StreamOptions())

    def _new_run(self) -> PlainRun:
        return PlainRun(self.input_schema(), self.decision_function)

    def save(self, path: str | os.PathLike[str]) -> None:
        arrays = {"means": self.means, "whitening": self.whitening, "log_weights": self.log_weights}
        storage.write(path, "ebfdd", {"threshold": self.threshold_}, arrays)


def _checked(name: str, array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    if array.shape != shape:
        raise InputError(f"{name} must have shape {list(shape)}, not {list(array.shape)}")
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds a value that is not finite")
    return array.astype(np.float64)
