"""From one machine's live lines to whole rows. A row's readings may come in several lines."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from neuroevo._runtime.warnings import warn
from neuroevo.errors import InputError
from neuroevo.tables.body import TOTALS
from neuroevo.tables.gathering import slot_of, slot_text
from neuroevo.tables.grid import MOST_FILLED, Moment
from neuroevo.tables.header import cell_text
from neuroevo.tables.live import Line
from neuroevo.tables.live_forms import Form, form_of
from neuroevo.tables.live_times import LiveTimes
from neuroevo.tables.names import folded, quoted
from neuroevo.tables.options import ReadOptions
from neuroevo.tables.states import state_code
from neuroevo.tables.text import Cell
from neuroevo.tables.times import time_text
from neuroevo.tables.widening import Trained

MOST_FORMS = 64


class Reading(NamedTuple):
    """``label`` is the time as written, or None in a stream without times."""

    line: int
    label: str | None
    time: Moment | None
    values: np.ndarray


class BadLine(InputError):
    def __init__(self, problem: str, label: str | None) -> None:
        super().__init__(problem)
        self.label = label


class LiveRows:
    def __init__(self, trained: Trained, options: ReadOptions, by: str | None, reads_times: bool) -> None:
        self._columns, self._clock, self._options, self._by = trained.columns, trained.clock, options, by
        self._times = LiveTimes(options, trained.spelling) if reads_times else None
        self._forms: dict[tuple[str, ...], Form] = {}
        self._width, self._context = len(self._columns.features), self._columns.context_at
        self._loose = {folded(name): at for at, name in enumerate(self._columns.features)}
        # The row that is being gathered: its first line, its readings, and its slot, which outlasts it.
        self._first: Reading | None = None
        self._gathered: dict[int, float] = {}
        self._slot: object = None
        self._is_one_time = True
        # Once a machine has sent a whole row, a line that lacks a sensor is a row with a missing value.
        self._sends_rows = False

    def add(self, line: Line) -> Iterator[Reading]:
        """The rows that are now whole. One that lacks a sensor is so when the next one's first line comes."""
        form = self._form(line)
        label = time_text([line.cells[at] for at in form.time]) if form.time else None
        values = self._values(line, form, label)
        if not values:
            return
        time = self._times.of(label) if self._times and label is not None else None
        self._sends_rows |= len(values) == self._width and not self._columns.gathered
        if not form.long and (self._sends_rows or label is None):
            yield from self.rest()
            yield Reading(line.number, label, time, self._row(values))
            return
        slot = self._slot_of(label, time)
        if self._is_late(slot, time):
            raise BadLine(f"{label} is replayed, or belongs to a row already scored", label)
        if slot != self._slot or (label is None and values.keys() & self._gathered.keys()):
            yield from self.rest()
        if self._first is None:
            self._first, self._slot = Reading(line.number, label, time, np.empty(0)), slot
        self._is_one_time &= label == self._first.label
        self._gathered |= {at: own for at, own in values.items() if own == own or at not in self._gathered}
        if len(self._gathered) == self._width:
            yield from self.rest()

    def rest(self) -> Iterator[Reading]:
        """Any row that is being gathered, as it stands."""
        if self._first is None:
            return
        row, clock = self._first._replace(values=self._row(self._gathered)), self._clock
        if (
            clock
            and row.time
            and isinstance(self._slot, float)
            and (self._columns.gathered or not self._is_one_time)
        ):
            time = row.time._replace(seconds=clock.phase + clock.step * self._slot)
            row = row._replace(time=time, label=slot_text(*time[:3]))
        self._first, self._gathered, self._is_one_time = None, {}, True
        yield row

    def _form(self, line: Line) -> Form:
        if (form := self._forms.get(line.names)) is None:
            if len(self._forms) >= MOST_FORMS:
                self._forms.clear()
            if line.found:
                form = Form(dict(enumerate(line.found.features)), line.found.time)
            else:
                try:
                    form = form_of(line.names, self._columns, self._options, self._by, line.is_json)
                except InputError as error:
                    # A header is wrong for every line, and a message only for itself.
                    raise (BadLine(str(error), None) if line.is_json else error) from None
            self._forms[line.names] = form
        return form

    def _values(self, line: Line, form: Form, label: str | None) -> dict[int, float]:
        """By feature. Empty for a reading of a sensor that the detector does not read."""
        places = form.features
        if label and TOTALS.fullmatch(label):
            raise BadLine("a row of totals", label)
        if form.long:
            tag = " ".join(cell_text(line.cells[at]) for at in form.long.tags)
            features = self._columns.features
            if (feature := features.index(tag) if tag in features else self._loose.get(folded(tag))) is None:
                warn(f"the detector has no sensor {tag[:60]!r}, so its lines are passed over")
                return {}
            places = places | {feature: form.long.value}
        elif not places:
            raise BadLine(f"it has none of {quoted(self._columns.features, 5)}", label)
        line.notation.learn([line.cells])
        values = {
            feature: self._number(line, feature, line.cells[at], label) for feature, at in places.items()
        }
        if self._columns.gathered and not form.long:
            return {feature: value for feature, value in values.items() if value == value}
        return values

    def _number(self, line: Line, feature: int, cell: Cell, label: str | None) -> float:
        try:
            return line.notation.number(cell)
        except InputError as error:
            if feature == self._context:
                return state_code(str(cell))
            raise BadLine(f"column {self._columns.features[feature]!r}: {error}", label) from error

    def _row(self, values: dict[int, float]) -> np.ndarray:
        return np.array([values.get(at, math.nan) for at in range(self._width)])

    def _slot_of(self, label: str | None, time: Moment | None) -> object:
        if self._clock and time and time.dated == self._clock.dated and math.isfinite(time.seconds):
            return float(slot_of(time.seconds, self._clock))
        return label

    def _is_late(self, slot: object, time: Moment | None) -> bool:
        """A time much further back is a replay, or follows one that was wildly wrong. The grid can tell."""
        if not (isinstance(slot, float) and isinstance(self._slot, float) and time and time.dated):
            return False
        return 0 < self._slot - slot <= MOST_FILLED or (slot == self._slot and self._first is None)
