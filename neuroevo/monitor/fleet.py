"""Each machine's detector and stream, and their state. One machine is a fleet of one, and has no name."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from neuroevo._runtime import bundles, storage
from neuroevo._runtime.locking import held
from neuroevo._runtime.warnings import warn
from neuroevo._runtime.words import counted, listed_machines
from neuroevo.detectors.base import Detector
from neuroevo.detectors.fleet import Fleet
from neuroevo.detectors.store import load, load_for_scoring
from neuroevo.detectors.stream import OtherDetector, Stream, StreamOptions
from neuroevo.errors import InputError
from neuroevo.tables.lines import Check
from neuroevo.tables.matching import Checker
from neuroevo.tables.names import Roster, folded
from neuroevo.tables.options import ReadOptions
from neuroevo.tables.reshape import Gatherer
from neuroevo.tables.schema import Schema
from neuroevo.tables.table import MAX_MACHINES

FLEET_STATE = "fleet's streams"
log = logging.getLogger(__name__)


class Detectors:
    """Those of a file. With ``by``, one that is not a fleet serves every machine."""

    def __init__(self, path: Path, by: str | None, to_learn: bool = False) -> None:
        if not path.exists():
            raise InputError(f"there is no detector file {path}")
        opened = load(path) if to_learn else load_for_scoring(path)
        self.fleet = opened if isinstance(opened, Fleet) else None
        self.members: list[Detector] = [*opened.values()] if isinstance(opened, Fleet) else [opened]
        self.by = by or (self.fleet.by if self.fleet else None)
        self._roster, self._spellings = Roster(self.fleet or ()), dict[str, str]()
        schemas = [detector.input_schema() for detector in self.members]
        self.schema, self.clock = _of_all(schemas), self.members[0].input_clock()
        self.required = set(self.schema.features).intersection(*(schema.features for schema in schemas))

    def find(self, machine: str) -> tuple[str, Detector]:
        """With the machine's name as the fleet spells it, or else as it was first spelt."""
        if self.fleet is None:
            return self._spellings.setdefault(folded(machine), machine), self.members[0]
        if (name := self._roster.find(machine)) is None:
            why = self.fleet.failed.get(machine)
            raise InputError(f"its fit failed: {why}" if why else "unknown to this fleet")
        return name, self.fleet[name]

    def check(self, options: ReadOptions) -> Check:
        return Checker(self.schema, options, self.by, self.required)


def _of_all(schemas: list[Schema]) -> Schema:
    """Machines need not have the same sensors, and a table is read once for all of them."""
    features = tuple(dict.fromkeys(name for schema in schemas for name in schema.features))
    layout = tuple(dict.fromkeys(name for schema in schemas for name in schema.layout))
    units = {name: unit for schema in schemas for name, unit in schema.units.items()}
    return replace(schemas[0], features=features, layout=layout, units=units)


def detector_or_fleet(by: str | None, detectors: Mapping[str, Any], failed: Mapping[str, str]) -> Any:
    """What is saved."""
    return detectors[""] if by is None else Fleet(by, detectors, failed)


@dataclass
class Machine:
    name: str
    schema: Schema
    stream: Stream
    describe: Callable[[], Mapping[str, Any]]  # what its detector has learnt

    def __post_init__(self) -> None:
        self.gatherer = Gatherer.for_detector(self.schema, self.stream.clock)

    @property
    def prefix(self) -> str:
        """For a message about it."""
        return f"machine {self.name!r}: " if self.name else ""


class Machines:
    """Those that have been seen, here or in a state. With ``accepts``, their next rows count as normal."""

    def __init__(self, detectors: Detectors, options: StreamOptions, accepts: bool) -> None:
        self.detectors, self._options, self._accepts = detectors, options, accepts
        self._machines: dict[str, Machine] = {}
        # How the dates so far were read, and whether they would have read as well the other way round.
        self.spelling, self._is_guess = "", False
        # Those that sensors were first read in, where training had none.
        self.units: dict[str, str] = {}
        # Refuses an option before any row is read.
        detectors.members[0].row_stream(options)

    def __iter__(self) -> Iterator[Machine]:
        return iter(self._machines.values())

    def __len__(self) -> int:
        return len(self._machines)

    @property
    def rows_seen(self) -> int:
        return sum(machine.stream.rows_seen for machine in self)

    def of(self, name: str) -> Machine:
        """It is an error if the fleet has no detector for it."""
        if (machine := self._machines.get(name)) is None:
            name = self.detectors.find(name)[0]
            machine = self._machines.get(name) or self._keep(self._fresh(name))
        return machine

    def note_spelling(self, spelling: str, is_guess: bool) -> None:
        """Where a guess turns out wrong, the times so far must not make later rows seem replays."""
        if self._is_guess and spelling != self.spelling:
            warn("the day and the month were read the wrong way round until now: see --day-first")
            for machine in self:
                machine.stream.forget_time()
                machine.gatherer.forget_time()
        # Once shown, an order is no guess for being open again in a later file.
        self._is_guess = is_guess and (self._is_guess or spelling != self.spelling)
        self.spelling = spelling

    def save(self, path: Path) -> None:
        if self.detectors.by is None:
            storage.write(path, *self._stored(self.of("")))
        elif self._machines:
            contents = (storage.pack(path, self._stored(machine)) for machine in self)
            bundles.write(path, FLEET_STATE, {}, list(self._machines), contents)

    def restore(self, path: Path) -> None:
        stored, changed = storage.read(path), []
        if self.detectors.by and stored.kind != FLEET_STATE:
            raise InputError(f"{path} holds a {stored.kind!r}, not the state of a fleet")
        for name, state in bundles.members(path, stored) if self.detectors.by else [("", stored)]:
            if self.detectors.fleet and name not in self.detectors.fleet:
                changed.append(name)
                continue
            try:
                (machine := self._fresh(name)).stream.restore_from(state, path)
            except OtherDetector:
                changed.append(name)
                continue
            # A stream that was saved in Python has no lines to remember.
            with storage.checking(path):
                if lines := state.fields.get("lines"):
                    machine.gatherer.restore(lines)
                    self.spelling, self._is_guess = str(lines["spelling"]), bool(lines["is_guess"])
                    self.units |= {str(sensor): str(unit) for sensor, unit in dict(lines["units"]).items()}
            self._keep(machine)
        if not self._machines:
            raise InputError(f"{path} is the state of another detector's stream")
        if changed:
            warn(f"{listed_machines(changed)}: {path} is of another detector, so history starts afresh")

    def _stored(self, machine: Machine) -> storage.Stored:
        stored = machine.stream.to_stored()
        lines = machine.gatherer.to_fields() | {"spelling": self.spelling, "is_guess": self._is_guess}
        units = {name: self.units[name] for name in machine.schema.features if name in self.units}
        return stored._replace(fields=stored.fields | {"lines": lines | {"units": units}})

    def _fresh(self, name: str) -> Machine:
        if len(self._machines) >= MAX_MACHINES:
            raise InputError(f"the limit is {MAX_MACHINES:,} machines")
        detector = self.detectors.find(name)[1]
        return Machine(name, detector.input_schema(), detector.row_stream(self._options), detector.describe)

    def _keep(self, machine: Machine) -> Machine:
        if self._accepts:
            machine.stream.accept()
        self._machines[machine.name] = machine
        return machine


@contextmanager
def open_machines(
    detectors: Detectors, options: StreamOptions, state: Path | None, accepts: bool
) -> Iterator[Machines]:
    """No other command may use the state until the block ends. Saving it is the caller's job."""
    machines = Machines(detectors, options._replace(keeps_state=bool(state)), accepts)
    with _held(state) if state else nullcontext():
        if state and state.exists():
            machines.restore(state)
            log.info("carrying on from %s, after %s", state, counted(machines.rows_seen, "row"))
        yield machines


def _held(state: Path) -> AbstractContextManager[None]:
    # Beside the state, because saving replaces that file.
    lock = state.resolve().with_name(f".{state.resolve().name}.lock")
    return held(lock, f"{state} is in use by another process: give each its own --state")
