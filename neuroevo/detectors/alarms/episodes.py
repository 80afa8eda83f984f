"""What an alarm is, and what every way of raising one offers."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

KINDS = ("anomaly", "frozen sensor", "missing readings", "new state")
ANOMALY, FROZEN, MISSING, NEW_STATE = range(4)
# By how many times its threshold an alarm's peak is.
SEVERITIES = {"high": 5.0, "medium": 2.0, "low": 0.0}

# What a series' model tells its tracker of each channel: its novelty in signals of at most PROMPT_SPAN rows,
# in all signals that end with their windows, and in those that compare seasons; what it has got used to; and
# any kind of stall.
EVIDENCE, PROMPT_SPAN = 5, 8
PROMPT, WINDOWED, SEASONAL, ABSORBED, STALLED = range(EVIDENCE)


@dataclass(frozen=True)
class Alarm:
    """Rows count from 0, as they were given. It opened at ``start``, and its cause last showed at ``end``.

    The most responsible channel comes first. An alarm that ``is_open`` may go on in later rows.
    """

    start: int
    end: int
    peak: int
    score: float
    channels: tuple[str, ...]
    kind: str = "anomaly"
    severity: str = ""
    is_open: bool = False


class TimedAlarm(NamedTuple):
    """``start``, ``end`` and ``peak`` are times as the table wrote them, or else row numbers."""

    alarm: Alarm
    first: int  # its place among the rows in time order
    rows: int
    start: str
    end: str
    peak: str


def severity_rank(timed: TimedAlarm) -> float:
    return SEVERITIES.get(timed.alarm.severity, 0.0)


class Episode(NamedTuple):
    """An alarm as a tracker sees it, on the clock of the grid."""

    start: int
    end: int
    peak: int
    score: float
    blame: np.ndarray
    kind: int
    excess: float  # its peak novelty over the threshold, or NaN where scores have no such scale


class Policy(NamedTuple):
    """In rows. ``budget`` is those between false alarms, or None for the default."""

    budget: float | None = None
    least_duration: int = 1


class Tracker(Protocol):
    """Turns scored rows into episodes, however the rows are cut."""

    closed: list[Episode]  # for the caller to take

    def extend(self, scores: np.ndarray, contributions: np.ndarray, clock: int) -> bool:
        """Whether an episode is open or has closed."""

    def current(self) -> Episode | None: ...

    def lasted(self, episode: Episode) -> bool:
        """Whether it is long enough to tell of."""

    def close(self) -> None: ...

    def state(self) -> dict[str, np.ndarray]: ...
