"""What is odd about a table's rows but does not stop the work: missing values and irregular times."""

from collections.abc import Sequence

import numpy as np

from neuroevo._runtime.warnings import warn
from neuroevo._runtime.words import counted
from neuroevo.tables.grid import Times
from neuroevo.tables.numbers import Notation
from neuroevo.tables.options import ReadOptions
from neuroevo.tables.table import Table
from neuroevo.tables.times import TimeCheck

MOST_NAMED = 8


class RowChecks:
    def __init__(
        self, table: Table, channels: Sequence[str], times_are_plain: bool = False, spelling: str = ""
    ) -> None:
        """Plain times have been read already: numbers among them no longer have the file's decimal mark."""
        self._table, self._channels = table, channels
        self._missing = np.zeros(len(channels), np.int64)
        self.times = TimeCheck(
            Notation(ReadOptions()) if times_are_plain else table.notation, table.unit, spelling
        )

    def extend(self, rows: np.ndarray, times: list[str], values: np.ndarray) -> list[Times]:
        """Each way of reading the times."""
        self._missing += (~np.isfinite(values)).sum(0)
        return self.times.extend(rows, times) if times else []

    def warn(self) -> None:
        findings = self.times.findings()
        if total := int(self._missing.sum()):
            worst = [at for at in np.argsort(-self._missing, kind="stable") if self._missing[at]]
            named = ", ".join(f"{self._missing[at]:,} in {self._channels[at]!r}" for at in worst[:MOST_NAMED])
            more = ", ..." * (len(worst) > MOST_NAMED)
            findings.append(f"{counted(total, 'missing or infinite value')}: {named}{more}")
        for finding in findings:
            warn(f"{self._table.path}: {finding}")
