"""What rows are scored through, whichever kind of detector: the time grid, the model, and the pager."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from neuroevo._runtime import storage
from neuroevo._runtime.warnings import warn
from neuroevo.detectors.alarms.episodes import Alarm, Pager
from neuroevo.detectors.alarms.ledger import Landmark, Ledger
from neuroevo.detectors.alarms.policy import Setting
from neuroevo.detectors.protocol import Explanation
from neuroevo.errors import InputError
from neuroevo.tables.columns import Columns
from neuroevo.tables.frames import as_pandas
from neuroevo.tables.grid import Grid, Moment, Placement, Times

PIECE_VALUES = 2**17
# Of a stream's first rows, this share flagged shows data of another kind. They are too few to have settled.
OPENING_ROWS, LEAST_OPENING, UNLIKE_SHARE = 700, 30, 0.9

# From rows to their scores and contributions.
PieceScorer = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
Advanced = tuple[np.ndarray, np.ndarray, Explanation | None]


class Judged(NamedTuple):
    """For rows as they were given. One that came before has no score."""

    scores: np.ndarray
    flags: np.ndarray
    contributions: np.ndarray  # [rows, channels]
    explanation: Explanation | None
    order: np.ndarray  # of the rows that were judged, in time


class StreamOptions(NamedTuple):
    """None keeps the detector's own setting."""

    adapt: bool | None = None
    false_alarms: Setting = None
    least_duration: Setting = None
    keeps_state: bool = False


def needs_fit(what: str) -> InputError:
    return InputError(f"{what} needs a detector from `neuroevo fit`, and this one is from evolve or train")


class RowStream(ABC):
    """Without a ``grid``, times are only labels."""

    def __init__(
        self, columns: Columns, threshold: float, warmup: int, pager: Pager, grid: Grid | None
    ) -> None:
        self._columns, self._threshold, self._warmup, self._grid = columns, threshold, warmup, grid
        self._ledger, self._clock, self._opening = Ledger(pager, columns.features), 0, list[bool]()
        self.rows_seen = 0

    @abstractmethod
    def _advance(self, rows: np.ndarray, wall: np.ndarray | None, explain: bool) -> Advanced:
        """Scores the rows of the next slots."""

    def _look_back(self, rows: np.ndarray, wall: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        raise needs_fit("--hindsight")

    def _waits(self) -> dict[str, int]:
        """How many rows each part needs before it speaks."""
        return {"the detector": self._warmup}

    @property
    def explains(self) -> bool:
        return False

    @property
    def ledger(self) -> Ledger:
        return self._ledger

    @property
    def spelling(self) -> str | None:
        """Of the training data's times, or None if times are only labels."""
        if self._grid is None:
            return None
        return self._grid.clock.spelling if self._grid.clock else ""

    def alarms(self) -> list[Alarm]:
        """Those that have closed since the last call, and then any that is open."""
        return [timed.alarm for timed in self._ledger.take_with_open()]

    def spans(self) -> np.ndarray:
        """As ``alarms``, but ``(start, stop)`` among the rows in time order."""
        timed = self._ledger.take_with_open()
        return np.array([(own.first, own.first + own.rows) for own in timed], np.int64).reshape(-1, 2)

    def times_of(self, table: Any) -> Times | None:
        if self.spelling is None or not hasattr(table, "iloc"):
            return None
        from neuroevo.tables.matching import frame_times

        return frame_times(self._columns, table, self.spelling)

    def judge_row(self, row: np.ndarray, time: Moment | None, label: str | None) -> tuple[float, bool] | None:
        """The score and the flag of a live row, or None if it came before."""
        judged = self.judge(row[None], time and time.as_times(), [] if label is None else [label])
        return (judged.scores.item(), judged.flags.item()) if len(judged.order) else None

    def expectation(self, row: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of the row that was judged last: what each channel should have read, and within how much."""
        return np.full(len(row), np.nan), np.full(len(row), np.nan)

    def judge_table(self, table: Any, **options: Any) -> Judged:
        table = as_pandas(table)
        return self.judge(self._columns.values(table), self.times_of(table), **options)

    def judge(
        self,
        values: np.ndarray,
        times: Times | None = None,
        labels: Sequence[str] = (),
        explain: bool = False,
        hindsight: bool = False,
    ) -> Judged:
        """``hindsight`` is for a whole recording, and changes the scores but not the alarms."""
        placed = (self._grid or Grid(None, 0)).place(times if self._grid else None, values)
        first, size = self._clock, max(PIECE_VALUES // values.shape[1], 1)
        scores, contributions = np.full(len(values), np.nan), np.zeros(values.shape)
        why = Explanation.blank(values.shape) if explain else None
        later = self._look_back(placed.filled(values, 0, placed.size), placed.wall) if hindsight else None
        for start in range(0, placed.size, size):
            stop = min(start + size, placed.size)
            wall, rows = None if placed.wall is None else placed.wall[start:stop], placed.rows_in(start, stop)
            own, parts, told = self._advance(placed.filled(values, start, stop), wall, explain)
            self._ledger.pager.extend(own, parts, self._clock)
            self._clock, slots = first + stop, placed.slots[rows] - start
            own, parts = (later[0][start:stop], later[1][start:stop]) if later else (own, parts)
            scores[rows], contributions[rows] = own[slots], parts[slots]
            for whole, part in zip(why or (), told or (), strict=True):
                whole[rows] = part[slots]
        self._ledger.settle(first, lambda slot: self._landmark(placed, labels, slot))
        flags = (scores >= self._threshold) & (first + placed.slots >= self._warmup)
        self._opening += flags[placed.order[: OPENING_ROWS - len(self._opening)]].tolist()
        self.rows_seen += len(placed.order)
        return Judged(scores, flags, contributions, why, placed.order)

    def unlike_training(self) -> str | None:
        if len(self._opening) < LEAST_OPENING or (share := np.mean(self._opening)) < UNLIKE_SHARE:
            return None
        return (
            f"these rows are unlike the training data from the start: {share:.0%} of the first "
            f"{len(self._opening):,} are flagged. Check the units and the columns, or fit again"
        )

    def rows_to_wait(self) -> tuple[int, int]:
        """Until it flags any row, and until every part speaks."""
        longest = max(self._waits().values(), default=0)
        return max(self._warmup - self._clock, 0), max(longest - self._clock, 0)

    def unjudged(self, only_now: bool = False) -> str | None:
        """What has to wait for history: from the start of a recording, or ``only_now``."""
        waits = {name: rows for name, rows in self._waits().items() if rows > only_now * self._clock}
        listed = ", ".join(
            f"{name} {rows:,}" for name, rows in sorted(waits.items(), key=lambda item: item[1])
        )
        return f"not judged in full until there are this many rows: {listed}" if waits else None

    def accept(self) -> None:
        raise needs_fit("--accept")

    def save(self, path: str | os.PathLike[str]) -> None:
        storage.write(path, *self.to_stored())

    def restore(self, path: str | os.PathLike[str]) -> None:
        """Go on from where a stream of the same detector was saved."""
        self.restore_from(storage.read(path), path)

    def to_stored(self) -> storage.Stored:
        raise needs_fit("--state")

    def restore_from(self, stored: storage.Stored, path: str | os.PathLike[str]) -> None:
        raise needs_fit("--state")

    def _landmark(self, placed: Placement, labels: Sequence[str], slot: int) -> Landmark:
        """An empty slot stands for the next row."""
        place = int(np.searchsorted(placed.ordered_slots, slot))
        given = int(placed.order[place])
        replayed = int((placed.slots[:given] < 0).sum()) if len(placed.order) < len(placed.slots) else 0
        row = self.rows_seen + given - replayed
        return Landmark(row, self.rows_seen + place, labels[given] if labels else str(row))


class PlainStream(RowStream):
    """For a detector that has no grid of times, budget or saved state."""

    def __init__(
        self,
        score: PieceScorer,
        columns: Columns,
        threshold: float,
        warmup: int,
        pager: Pager,
    ) -> None:
        super().__init__(columns, threshold, warmup, pager, None)
        self._score = score

    def _advance(self, rows: np.ndarray, wall: np.ndarray | None, explain: bool) -> Advanced:
        if explain:
            raise needs_fit("--explain")
        complete, scores = np.isfinite(rows).all(1), np.full(len(rows), np.nan)
        contributions = np.zeros_like(rows)
        if complete.any():
            scores[complete], contributions[complete] = self._score(rows[complete])
        if not complete.all():
            warn("this detector gives no score to a row with a missing value")
        return scores, contributions, None
