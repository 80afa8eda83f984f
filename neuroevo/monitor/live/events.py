"""What happens to a live feed's alarms, told once each: as they open, worsen and close."""

import hashlib
import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from typing import Any, NamedTuple

from neuroevo.detectors.alarms.episodes import ACCEPTED, RECOVERED, Alarm, TimedAlarm, severity_rank
from neuroevo.monitor.fleet import SILENT, LastRow, Machine, Machines
from neuroevo.monitor.live.messages import PARTS, UNREADABLE, message
from neuroevo.monitor.live.mutes import Mutes
from neuroevo.monitor.sinks import Results, Sink

OPENED, WORSENED, CLOSED = "opened", "worsened", "closed"
Event = dict[str, Any]


@dataclass
class OpenAlarm:
    """As it was last told. One that has been ``muted`` all its life has reached no receiver."""

    id: str
    start: str
    timed: TimedAlarm
    muted: bool
    cause: str = ""
    event: Event | None = None


class Occasion(NamedTuple):
    """What brings a change: a row, with its ``values``, or the lack of one."""

    machine: str  # "" for a lone machine, and for a fleet's feed as a whole
    time: LastRow
    values: Callable[[Sequence[str]], Mapping[str, Any]] | None = None


class Events(Sink):
    """Takes results of one row at a time, and the alarms that ``Health`` raises about the feed itself."""

    def __init__(self, machines: Machines, mutes: Mutes, tell: Callable[[Event, TimedAlarm], None]) -> None:
        self._machines, self.mutes, self._outlet = machines, mutes, tell
        # By machine, and then by the kind of an alarm about the feed, or else by the tracker's numbers.
        self._open: dict[str, dict[str, OpenAlarm]] = {}
        # The machines whose next gap has paged already, as an alarm about the feed.
        self.covered: set[str] = set()

    def __iter__(self) -> Iterator[tuple[str, OpenAlarm]]:
        """Safe in another thread."""
        for machine, alarms in self._open.copy().items():
            yield from ((machine, told) for told in alarms.copy().values())

    def is_open(self, machine: str, kind: str) -> bool:
        return kind in self._open.get(machine, ())

    def add(self, results: Results) -> None:
        machine = results.machine
        alarms = results.closed + machine.stream.log.still_open()
        if not (alarms or machine.name in self._open):
            return
        occasion = Occasion(machine.name, machine.last, lambda names: _values(results, names))
        self._close_others(machine, {*map(_key, alarms)})
        for timed in alarms:
            known = self._open.setdefault(machine.name, {})
            # A gap shows to the tracker only when it is over, and has had its alarm by then.
            if timed.alarm.kind == SILENT and SILENT in known and _key(timed) not in known:
                known[_key(timed)] = known.pop(SILENT)
            self._follow(_key(timed), timed, occasion)

    def raise_alarm(self, timed: TimedAlarm, cause: str, occasion: Occasion) -> None:
        """About the feed. If it is open already, it is told again only as it leaves a muted window."""
        self._follow(timed.alarm.kind, timed, occasion, cause)

    def close(self, key: str, occasion: Occasion, closed_by: str = RECOVERED) -> None:
        if told := self._open.get(occasion.machine, {}).get(key):
            alarm = replace(told.timed.alarm, is_open=False, closed_by=closed_by)
            end = occasion.time.label if closed_by == RECOVERED else told.timed.end
            self._follow(key, told.timed._replace(alarm=alarm, end=end), occasion)

    def close_orphans(self, accepts: bool = False) -> None:
        """Those that no stream has any more: a person has accepted them, or replaced their detector."""
        machines = {machine.name: machine for machine in self._machines}
        for name in list(self._open):
            if machine := machines.get(name):
                alarms = machine.stream.log.take_with_open()
                self._close_others(machine, {_key(timed) for timed in alarms if timed.alarm.is_open})
            is_gone = name and not (machine or name in (self._machines.detectors.fleet or ()))
            for key, told in self._open.get(name, {}).copy().items():
                if accepts or is_gone or not (machine or key in (SILENT, UNREADABLE)):
                    self.close(key, Occasion(name, LastRow(told.timed.end)), ACCEPTED)

    def to_fields(self) -> list[Any]:
        return [
            [machine, key, astuple(told.timed.alarm), told.timed[1:], told.cause, told.event]
            for machine, alarms in self._open.items()
            for key, told in alarms.items()
        ]

    def restore(self, fields: Sequence[Any]) -> None:
        for machine, key, alarm, timing, cause, event in fields:
            timed = TimedAlarm(Alarm(*alarm), *timing)
            told = OpenAlarm(event["alarm"], event["start"], timed, event["muted"], str(cause), dict(event))
            self._open.setdefault(str(machine), {})[str(key)] = told

    def _close_others(self, machine: Machine, keys: set[str]) -> None:
        for key in [
            key for key in self._open.get(machine.name, ()) if key not in (*keys, SILENT, UNREADABLE)
        ]:
            self.close(key, Occasion(machine.name, machine.last), ACCEPTED)

    def _follow(self, key: str, timed: TimedAlarm, occasion: Occasion, cause: str = "") -> None:
        known, alarm = self._open.setdefault(occasion.machine, {}), timed.alarm
        if (told := known.get(key)) is None:
            # What is over when it is first seen, as a gap is, belongs to the time before this row.
            time = occasion.time if alarm.is_open else occasion.time.later_by(-occasion.time.step)
            muted = self._is_muted(key, alarm, occasion._replace(time=time))
            told = known[key] = OpenAlarm(self._id(occasion.machine, timed), timed.start, timed, muted, cause)
            self._tell(OPENED, told, occasion)
        else:
            before, told.timed = told.timed, timed
            # An alarm stays open for some rows after its cause has gone, and that is no reason to page.
            shows = alarm.is_open and (key in (SILENT, UNREADABLE) or timed.end != before.end)
            if told.muted and shows and not self._is_muted(key, alarm, occasion):
                told.muted = False
                self._tell(OPENED, told, occasion)
            elif severity_rank(timed) > severity_rank(before) or alarm.kind != before.alarm.kind:
                self._tell(WORSENED, told, occasion)
        if not alarm.is_open:
            self._tell(CLOSED, known.pop(key), occasion)
            if not known:
                del self._open[occasion.machine]

    def _is_muted(self, key: str, alarm: Alarm, occasion: Occasion) -> bool:
        is_covered = alarm.kind == SILENT != key and occasion.machine in self.covered
        return is_covered or self.mutes.covers(occasion.machine, occasion.time)

    def _id(self, machine: str, timed: TimedAlarm) -> str:
        """The same in a replay, and for a gap whoever finds it. It differs between two plants' detectors."""
        which = timed.alarm.kind if timed.alarm.kind in (SILENT, UNREADABLE) else _key(timed)
        return _digest(self._machines.detectors.mark, machine, timed.start, which)

    def _tell(self, change: str, told: OpenAlarm, occasion: Occasion) -> None:
        alarm, is_closed = told.timed.alarm, change == CLOSED
        event = {
            "event": change,
            "id": _digest(told.id, change, told.muted, change == WORSENED and (alarm.severity, alarm.kind)),
            "alarm": told.id,
            "time": occasion.time.label,
            "machine": occasion.machine or None,
            "severity": alarm.severity or None,
            "kind": alarm.kind,
            "start": told.start,
            "end": told.timed.end if is_closed else None,
            "closed_by": alarm.closed_by if is_closed else None,
            "muted": told.muted,
            "score": _plain(alarm.score),
            "channels": list(alarm.channels),
            **(occasion.values(alarm.channels) if occasion.values else {part: {} for part in PARTS}),
        }
        told.event = event | {"message": message(event, told.cause)}
        self._outlet(told.event, told.timed)


def _key(timed: TimedAlarm) -> str:
    return f"{timed.first} {timed.number}"


def _digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:20]


def _values(results: Results, channels: Sequence[str]) -> dict[str, Any]:
    schema, row = results.machine.schema, results.rows.values[0]
    actual, (expected, widths) = row.tolist(), results.machine.stream.expectation(row)
    if (at := schema.context_at) is not None and not math.isnan(actual[at]):
        actual[at] = schema.state_name(actual[at])
    return {
        part: {name: _plain(values[schema.features.index(name)]) for name in channels}
        for part, values in zip(PARTS, (actual, expected, expected - widths, expected + widths), strict=True)
    }


def _plain(value: float | str) -> float | str | None:
    """JSON has no NaN."""
    return value if isinstance(value, str) else float(f"{value:.12g}") if math.isfinite(value) else None
