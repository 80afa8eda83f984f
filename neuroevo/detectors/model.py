"""What a stream needs of a model, whichever kind of detector it belongs to."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from neuroevo.detectors.alarms.episodes import Policy, Tracker

MAX_CHANNELS = {"series": 2000, "records": 2000}
LEAST_ROWS = {"series": 30, "records": 5}
MAX_EFFORT = 1000
# A long recording goes through a model so many values at a time.
PIECE_VALUES = 2**17
# The share of held-out readings within a normal band.
BAND_SHARE = 0.997

# Scores ``[rows]``, and each channel's contribution to them.
Results = tuple[np.ndarray, np.ndarray]


class Settings(NamedTuple):
    """What a fit is asked for."""

    false_alarm_rate: float
    effort: float
    seed: int
    device: str = "auto"
    context: int | None = None  # the channel that holds a state
    causes: tuple[int, ...] = ()

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.effort))


class Explanation(NamedTuple):
    """Each is ``[rows, channels]``. Normal readings lie within ``widths`` of ``expected``."""

    expected: np.ndarray
    widths: np.ndarray
    reasons: np.ndarray

    @classmethod
    def blank(cls, shape: tuple[int, ...]) -> "Explanation":
        return cls(np.full(shape, np.nan), np.full(shape, np.nan), np.full(shape, "", object))

    def parts(self, contributions: np.ndarray) -> dict[str, np.ndarray]:
        """As users see it. A row's shares add up to 1, or to 0 if nothing in it is novel."""
        totals = contributions.sum(1, keepdims=True)
        return {
            "share": contributions / np.where(totals > 0, totals, 1),
            "expected": self.expected,
            "low": self.expected - self.widths,
            "high": self.expected + self.widths,
            "reason": self.reasons,
        }


class Sources(NamedTuple):
    """For each channel, those that its expected value is worked out from, the strongest first."""

    causes: Mapping[int, Sequence[int]]  # with the state, and switches
    ties: Mapping[int, Sequence[int]]  # channels that it moves with


class Run(Protocol):
    """A model at work on one recording. Rows are C-ordered float64, and ``clock`` counts those before."""

    def advance(self, rows: np.ndarray, clock: int, local_time: np.ndarray | None) -> Results:
        """Scores the next rows. ``local_time`` is counted in rows."""

    def accept(self, clock: int) -> None:
        """Takes the rows that come next as normal."""

    def state(self) -> dict[str, np.ndarray]:
        """The live arrays that hold its history. Writing to them restores it."""


class Model(Protocol):
    @property
    def kind(self) -> str: ...

    @property
    def version(self) -> int:
        """Of the oldest file format that can hold it."""

    @property
    def on_grid(self) -> bool:
        """Whether rows are put in time order, with room for absent ones. Otherwise times are only labels."""

    @property
    def explains(self) -> bool: ...

    @property
    def has_budget(self) -> bool:
        """Whether its tracker takes a ``Policy``."""

    @property
    def channels(self) -> int: ...

    @property
    def warmup(self) -> int: ...

    @property
    def waits(self) -> dict[str, int]:
        """How many rows each part needs before it speaks fully."""

    def tracker(self, run: Any, threshold: float, policy: Policy) -> Tracker:
        """For a run of its own."""

    def start(self, threshold: float, adapt: bool) -> Run: ...

    def hindsight(
        self, rows: np.ndarray, local_time: np.ndarray | None, threshold: float, adapt: bool
    ) -> Results:
        """As ``Run.advance`` for a whole recording, but free to look ahead."""

    def explain(
        self, run: Any, rows: np.ndarray, clock: int, local_time: np.ndarray | None, names: Sequence[str]
    ) -> tuple[np.ndarray, np.ndarray, Explanation]:
        """Advances a run of its own, and explains the rows."""

    def expectation(self, run: Any, row: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What ``explain`` would have expected of the row that the run scored last, and the widths."""

    def to_stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]: ...


class FittedModel(Model, Protocol):
    """A ``NoveltyDetector``'s: of series, of records, or from a version 1 file."""

    def describe(self, names: Sequence[str]) -> dict[str, Any]: ...


class Fitted(NamedTuple):
    model: FittedModel
    threshold: float
    rows: int  # learnt from
    calibration_rows: int
    set_aside: np.ndarray  # bool [rows given, channels]
    novelty: np.ndarray | None = None  # of a series' held-out rows, for each channel
