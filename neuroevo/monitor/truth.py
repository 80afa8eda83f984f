"""A file's rows with what is known of them, machine by machine, for ``evaluate`` and ``learn``."""

from pathlib import Path
from typing import NamedTuple

from neuroevo._runtime.warnings import warn
from neuroevo._runtime.words import listed_machines
from neuroevo.detectors.base import Detector
from neuroevo.monitor.fleet import Detectors
from neuroevo.tables.incidents import Span, labels_from, read_incidents
from neuroevo.tables.names import Roster
from neuroevo.tables.options import ReadOptions
from neuroevo.tables.read import open_table
from neuroevo.tables.recordings import Recording, recording_for
from neuroevo.tables.table import Table


class Known(NamedTuple):
    """Where the labels are: in a column, in a list of incidents or of verdicts, or nowhere."""

    label: str | None
    incidents: Path | None
    verdicts: Path | None

    @property
    def listed(self) -> Path | None:
        return self.incidents or self.verdicts


class Truth(NamedTuple):
    """Of one machine."""

    table: Table
    options: ReadOptions
    label: str | None
    spans: list[Span] | None

    def read(self, detector: Detector, is_strict: bool) -> Recording:
        recording = recording_for(
            self.table, self.options, detector.input_schema(), detector.input_clock(), self.label, is_strict
        )
        if self.spans is None:
            return recording
        return recording._replace(
            truth=labels_from(self.spans, recording.rows.times, len(recording.rows.lines))
        )


def truths(path: Path, options: ReadOptions, known: Known, detectors: Detectors) -> dict[str, Truth]:
    with open_table(path, options, detectors.schema.options) as table:
        machines = table.by_machine(detectors.by)
    if known.listed is None:
        return {name: Truth(rows, options, known.label, None) for name, rows in machines.items()}
    roster, spans = Roster(machines), dict[str | None, list[Span]]()
    for span in read_incidents(known.listed, options, bool(known.verdicts), detectors.by):
        spans.setdefault(roster.find(span.machine), []).append(span)
    if strangers := [*dict.fromkeys(span.machine for span in spans.get(None, ()))]:
        warn(f"{known.listed} names {listed_machines(strangers)}, with no rows in {path}")
    return {name: Truth(rows, options, None, spans.get(name, [])) for name, rows in machines.items()}
