"""Windows of planned work, in which a machine's alarms are logged but reach no receiver."""

import math
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from neuroevo._runtime.warnings import warn
from neuroevo._runtime.words import listed_machines
from neuroevo.errors import InputError
from neuroevo.monitor.fleet import Detectors, LastRow
from neuroevo.tables.dates import take_apart
from neuroevo.tables.grid import DAY
from neuroevo.tables.incidents import Span, ends_of, read_incidents
from neuroevo.tables.names import Roster, folded
from neuroevo.tables.options import ReadOptions
from neuroevo.tables.table import naming
from neuroevo.tables.times import FIRST_UNIX, TimeReader


class Window(NamedTuple):
    start: float
    end: float
    is_dated: bool
    has_zone: bool  # otherwise it is in the readings' own local time


class Mutes:
    """A line that names no machine is for all of them."""

    def __init__(self, path: Path | None, detectors: Detectors, day_first: bool | None) -> None:
        self._windows: dict[str, list[Window]] = {}
        self._fleet = list(detectors.fleet or ())
        if path is None:
            return
        # A header alone is a list with no work in it.
        if re.fullmatch(rb"\D*\bstart\b[^\n\d]*[\s,;]*", path.read_bytes(), re.IGNORECASE):
            return
        roster = Roster(self._fleet)
        spans = read_incidents(
            path, ReadOptions(), by=detectors.by or "machine", needs_owners=False, fleet=roster
        )
        if not detectors.by and any(span.machine for span in spans):
            raise InputError(f"{path} names machines, and this detector watches only one: see --by")
        with naming(path):
            windows = _windows(spans, detectors, day_first)
        strangers = dict[str, None]()
        for span, window in zip(spans, windows, strict=True):
            name = roster.find(span.machine) if span.machine and self._fleet else span.machine
            if name is None:
                strangers[span.machine] = None
            else:
                self._windows.setdefault(folded(name), []).append(window)
        if strangers:
            warn(f"{path}: nothing is muted for {listed_machines([*strangers])}, unknown to this fleet")

    def covers(self, machine: str, time: LastRow) -> bool:
        """A fleet's feed as a whole is muted while all of its machines are."""
        if not self._windows:
            return False
        for window in (*self._windows.get("", ()), *self._windows.get(folded(machine), ())):
            moment = time.on_the_wall + (0 if window.has_zone else time.offset)
            if window.is_dated == time.dated and window.start <= moment <= window.end:
                return True
        return not machine and bool(self._fleet) and all(self.covers(name, time) for name in self._fleet)


def _windows(spans: list[Span], detectors: Detectors, day_first: bool | None) -> list[Window]:
    (texts, cells, notation), clock = ends_of([span[:2] for span in spans]), detectors.clock
    if day_first is None and clock and clock.spelling:
        day_first = not clock.spelling.startswith("%m")
    orders = [day_first is not False, day_first is False]
    readings = [TimeReader(notation, clock, is_first).read(cells) for is_first in orders]
    if not (whole := [found for found in readings if not np.isnan(found.seconds).any()]):
        raise InputError(f"the time {texts[np.isnan(readings[0].seconds).argmax()][:60]!r} cannot be read")
    times = whole[0]
    if day_first is None and "/" in texts[0] and (whole[-1].seconds != times.seconds).any():
        raise InputError(
            f"{texts[0]!r} may have the day or the month first: write it as 2025-03-01, or see --day-first"
        )
    if clock and clock.dated != times.dated:
        raise InputError(
            f"the readings' times are {'dates' if clock.dated else 'counts'}, and {texts[0]!r} is not one"
        )
    written, windows = take_apart(cells), []
    for at, (start, end) in enumerate(times.seconds.reshape(-1, 2).tolist()):
        is_number = texts[2 * at + 1].replace(".", "", 1).isdigit()
        # An end that is a date alone takes in its whole day.
        if times.dated and math.isnan(written.microseconds[2 * at + 1]) and not is_number:
            end += DAY - 1e-3
        if end <= start:
            raise InputError(f"the window from {texts[2 * at]!r} needs an end that comes after its start")
        has_zone = bool(written.zones[written.zone_places[2 * at]]) or (
            is_number and times.dated and float(texts[2 * at + 1]) > FIRST_UNIX
        )
        windows.append(Window(start, end, times.dated, has_zone))
    return windows
