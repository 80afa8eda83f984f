"""What the commands score rows through, whichever kind of detector they were given."""

import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from neuroevo.detectors.protocol import Explanation
from neuroevo.errors import InputError


class Scored(NamedTuple):
    scores: np.ndarray
    flags: np.ndarray
    contributions: np.ndarray  # [rows, channels]


def needs_fit(what: str) -> InputError:
    return InputError(f"{what} needs a detector from `neuroevo fit`, and this one is from evolve or train")


class RowStream(ABC):
    def __init__(self, threshold: float, warmup: int) -> None:
        self._threshold, self._warmup = threshold, warmup
        self.rows_seen = 0

    @abstractmethod
    def extend(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Scores for ``[rows, features]``, and what each feature contributes to each row's novelty."""

    def judge(self, values: np.ndarray) -> Scored:
        return self._flagged(*self.extend(values))

    def judge_and_explain(self, values: np.ndarray) -> tuple[Scored, Explanation]:
        raise needs_fit("--explain")

    def judge_whole(self, values: np.ndarray) -> Scored:
        """A whole recording, with hindsight. The stream's own history plays no part."""
        raise needs_fit("--hindsight")

    def save(self, path: str | os.PathLike[str]) -> None:
        raise needs_fit("--state")

    def restore(self, path: str | os.PathLike[str]) -> None:
        raise needs_fit("--state")

    def _flagged(self, scores: np.ndarray, contributions: np.ndarray) -> Scored:
        """For the rows that were seen last."""
        flags = scores >= self._threshold
        flags[: max(0, self._warmup - self.rows_seen + len(scores))] = False
        return Scored(scores, flags, contributions)


class PlainStream(RowStream):
    """For a detector that gives scores and nothing else."""

    def __init__(self, score: Callable[[np.ndarray], np.ndarray], threshold: float, warmup: int) -> None:
        super().__init__(threshold, warmup)
        self._score = score

    def extend(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        complete, scores = np.isfinite(values).all(1), np.full(len(values), np.nan)
        if complete.any():
            scores[complete] = self._score(values[complete])
        if not complete.all():
            warnings.warn("this detector gives no score to a row with a missing value", stacklevel=2)
        self.rows_seen += len(values)
        return scores, np.zeros_like(values)
