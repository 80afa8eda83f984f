"""A model made ready for the engine."""

import math

import numpy as np

from neuroevo.detectors.joined import engine
from neuroevo.detectors.joined.engine import State
from neuroevo.detectors.joined.model import Model
from neuroevo.detectors.joined.program import blank_state, compile_model
from neuroevo.detectors.joined.records_gaps import most_normal_completion
from neuroevo.errors import InputError

FROZEN = -math.inf


class Scorer:
    def __init__(self, model: Model) -> None:
        self.model = model
        self._program = compile_model(model)
        self._tables = tuple(self._program)

    def blank_state(self) -> State:
        return blank_state(self._program)

    def batch(self, rows: np.ndarray) -> np.ndarray:
        """Frozen scores from an empty history."""
        return self.advance(self.blank_state(), rows, 0, FROZEN)[0]

    def advance(
        self, state: State, rows: np.ndarray, rows_seen: int, learn_below: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Scores and contributions for ``rows [rows, channels]``. Changes ``state``."""
        # One layout, so that the engine is compiled once.
        rows = np.require(rows, np.float64, ["C", "W", "A", "E"]) if not _is_plain(rows) else rows
        if rows.ndim != 2 or rows.shape[1] != len(self.model.channels):
            raise InputError(
                f"rows must have shape [rows, {len(self.model.channels)}], not {list(rows.shape)}"
            )
        if not (self.model.pooled and np.isnan(rows).any()):
            return engine.run(self._tables, tuple(state), rows, rows_seen, self.model.pooled, learn_below)
        # A gap is filled from the baselines as they stand at its row, so each such row starts a new piece.
        scores, contributions, start = [], [], 0
        for piece in np.split(rows, np.flatnonzero(np.isnan(rows[1:]).any(1)) + 1):
            piece = np.concatenate([self._completed(piece[:1], state), piece[1:]])
            results = engine.run(self._tables, tuple(state), piece, rows_seen + start, True, learn_below)
            scores.append(results[0])
            contributions.append(results[1])
            start += len(piece)
        return np.concatenate(scores), np.concatenate(contributions)

    def _completed(self, rows: np.ndarray, state: State) -> np.ndarray:
        scale = self._program.channels["scale"]
        origin = self._program.channels["offset"] + scale * state.baselines
        with np.errstate(over="ignore"):
            levels = most_normal_completion((rows - origin) / scale, self.model.views[0].kernels)
        return np.where(np.isnan(rows), origin + scale * levels, rows)


def _is_plain(rows: np.ndarray) -> bool:
    return type(rows) is np.ndarray and rows.dtype == np.float64 and rows.flags.carray
