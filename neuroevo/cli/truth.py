"""A file's rows with what is known of them, machine by machine, for ``evaluate`` and ``learn``."""

import argparse
from typing import NamedTuple

from neuroevo._runtime.warnings import warn
from neuroevo._runtime.words import listed_machines
from neuroevo.detectors.base import Detector
from neuroevo.tables.incidents import Span, read_incidents
from neuroevo.tables.machines import Roster, by_machine
from neuroevo.tables.options import ReadOptions
from neuroevo.tables.table import Table
from neuroevo.tables.training_data import TrainingFile, with_truth
from neuroevo.tables.widening import Trained


class Truth(NamedTuple):
    """Labels come from a column, from ``spans``, or from nowhere."""

    table: Table
    options: ReadOptions
    label: str | None
    spans: list[Span] | None

    def read(self, detector: Detector) -> TrainingFile:
        trained = Trained(detector.input_columns(), detector.input_clock())
        return with_truth(self.table, self.options, trained, self.label, self.spans)


def truths(
    table: Table, arguments: argparse.Namespace, options: ReadOptions, by: str | None
) -> dict[str, Truth]:
    """Without ``by``, the only machine has no name."""
    listed = arguments.incidents or arguments.verdicts
    spans = read_incidents(listed, options, bool(arguments.verdicts), by) if listed else None
    if by is None:
        return {"": Truth(table, options, arguments.label, spans)}
    machines = by_machine(table, by)
    roster, own = Roster(machines), dict[str | None, list[Span]]()
    for span in spans or ():
        own.setdefault(roster.find(span.machine), []).append(span)
    if strangers := [*dict.fromkeys(span.machine for span in own.get(None, ()))]:
        warn(f"{listed} names {listed_machines(strangers)}, with no rows in {table.path}")
    return {
        name: Truth(rows, options, arguments.label, None if spans is None else own.get(name, []))
        for name, rows in machines.items()
    }
