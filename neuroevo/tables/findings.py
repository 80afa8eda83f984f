"""What is odd about a table's rows but does not stop the work: missing values and irregular times."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from neuroevo._runtime.warnings import warn
from neuroevo._runtime.words import counted
from neuroevo.tables.reshape import Gatherer, Rows
from neuroevo.tables.table import Table

MOST_NAMED, GAP_STEPS, STEPS_SAMPLED = 8, 1.5, 10_000


class Findings:
    """Of one machine's rows, a piece at a time."""

    def __init__(self, table: Table, features: Sequence[str]) -> None:
        self._table, self._features = table, features
        self._missing = np.zeros(len(features), np.int64)
        self._step, self._last = np.nan, np.nan
        self._counts: Counter[str] = Counter()
        self._first: dict[str, str] = {}

    def add(self, rows: Rows) -> None:
        self._missing += (~np.isfinite(rows.values)).sum(0)
        if rows.times is None or not len(rows.lines):
            return
        is_unread = ~np.isfinite(rows.times.seconds)
        steps, known = np.full(len(is_unread), np.nan), rows.times.seconds[~is_unread]
        if len(known):
            steps[~is_unread], self._last = np.diff(known, prepend=self._last), known[-1]
        if np.isnan(self._step) and (steps > 0).any():
            self._step = float(np.median(steps[steps > 0][:STEPS_SAMPLED]))
        usual = f"{self._step:g} s" if rows.times.dated else f"{self._step:g}"
        for kind, is_so in {
            "missing or unreadable time": is_unread,
            "step back in time": steps < 0,
            "repeated time": steps == 0,
            f"gap in time (the usual step is {usual})": (steps > GAP_STEPS * self._step)
            & ~np.roll(is_unread, 1),
        }.items():
            if is_so.any():
                at = int(is_so.argmax())
                written = f", {rows.labels[at][:60]!r}" if rows.labels else ""
                self._counts[kind] += int(is_so.sum())
                self._first.setdefault(kind, f"{self._table.unit} {rows.lines[at]}{written}")

    def tell(self, gatherer: Gatherer | None) -> None:
        found = []
        if gatherer and gatherer.step:
            found.append(f"readings at their own times are gathered into a row every {gatherer.step}")
            if gatherer.displaced:
                found[-1] += f"; {gatherer.displaced:,} gave way to another in the same row"
        for kind, count in self._counts.items():
            found.append(
                f"{kind} at {self._first[kind]}" + (f", and {count - 1:,} more" if count > 1 else "")
            )
        if total := int(self._missing.sum()):
            worst = [at for at in np.argsort(-self._missing, kind="stable") if self._missing[at]]
            named = [f"{self._missing[at]:,} in {self._features[at]!r}" for at in worst[:MOST_NAMED]]
            more = ", ..." if len(worst) > MOST_NAMED else ""
            found.append(f"{counted(total, 'missing or infinite value')}: {', '.join(named)}{more}")
        for finding in found:
            warn(f"{self._table.path}: {finding}")
