"""One live line's time. pandas takes a millisecond over each, so the usual spellings go round it."""

import math
from contextlib import suppress
from datetime import datetime, timedelta

import numpy as np

from neuroevo.tables.grid import NUMBER, Moment
from neuroevo.tables.numbers import Notation
from neuroevo.tables.options import ReadOptions
from neuroevo.tables.times import ISO, TimeCheck, unix_unit, unspaced

EPOCH = datetime(1970, 1, 1)


class LiveTimes:
    def __init__(self, options: ReadOptions, preferred: str) -> None:
        self._check = TimeCheck(Notation(options), "line", preferred)
        self._preferred = self._spelling = preferred
        self._text, self._latest = "", Moment(math.nan, 0.0, False)

    def of(self, text: str) -> Moment:
        if text != self._text or not text:
            self._text, self._latest = text, self._quickly(text) or self._carefully(text)
        return self._latest

    def _quickly(self, text: str) -> Moment | None:
        with suppress(ValueError):
            if self._spelling == NUMBER:
                unit = unix_unit(number := float(text))
                return (
                    Moment(number / (unit or 1), 0.0, bool(unit), NUMBER) if math.isfinite(number) else None
                )
            if self._spelling == ISO and text[4:5] == "-":
                return _moment(datetime.fromisoformat(text), ISO)
            # Any other may yet turn out to have its days and months the other way round.
            if self._spelling == self._preferred and "%" in self._spelling:
                return _moment(datetime.strptime(unspaced([text])[0], self._spelling), self._spelling)
        return None

    def _carefully(self, text: str) -> Moment:
        times = self._check.extend(np.zeros(1, int), [text])[self._check.best]
        self._spelling = times.spelling if np.isfinite(times.seconds[0]) else self._spelling
        return Moment(times.seconds.item(), times.offsets.item(), times.dated, times.spelling)


def _moment(time: datetime, spelling: str) -> Moment:
    offset = time.utcoffset() or timedelta()
    seconds = (time.replace(tzinfo=None) - EPOCH - offset).total_seconds()
    return Moment(seconds, offset.total_seconds(), True, spelling)
