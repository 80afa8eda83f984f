"""What an alarm is, and what every way of raising one offers."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

KINDS = ("anomaly", "frozen sensor", "missing readings", "new state", "beyond limit")
ANOMALY, FROZEN, MISSING, NEW_STATE, BEYOND_LIMIT = range(5)
# By an episode's excess.
SEVERITIES = {"high": 5.0, "medium": 2.0, "low": 0.0}
RECOVERED, ACCEPTED = "recovered", "accepted"

# What the views tell of each channel: its novelty before any settling, the part of that in signals of at most
# PROMPT_SPAN rows, and any rounding of its readings that is coarser than in training.
EVIDENCE, PROMPT_SPAN = 3, 8
NOVELTY, PROMPT, ROUNDED = range(EVIDENCE)
# A tracker dates an alarm back by at most this many slots, unless it has named the slot as pending.
LOOK_BACK = 64


@dataclass(frozen=True)
class Alarm:
    """Rows count from 0, as they were given. Its cause first showed at ``start``, and last at ``end``.

    The most responsible channel comes first. An alarm that ``is_open`` may go on in later rows. Any other was
    ``closed_by`` the plant, as "recovered", or by a person, as "accepted".
    """

    start: int
    end: int
    peak: int
    score: float
    channels: tuple[str, ...]
    kind: str = "anomaly"
    severity: str = ""
    is_open: bool = False
    closed_by: str | None = None


class TimedAlarm(NamedTuple):
    """``start``, ``end`` and ``peak`` are times as the table wrote them, or else row numbers."""

    alarm: Alarm
    first: int  # its place among the rows in time order
    rows: int
    start: str
    end: str
    peak: str
    number: int = 0  # tells it from any other alarm that is open at the same time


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
    excess: float  # how far from normal it has been, or NaN where scores have no such scale
    closed_by: str | None = None
    number: int = 0


class Knowledge(NamedTuple):
    """What an engineer has said of each channel, ``[channels]``."""

    sign: np.ndarray  # 1 if only high readings matter, -1 if only low ones, and 0 for both
    lowest: np.ndarray  # hard limits, or infinite
    highest: np.ndarray
    least_deviation: np.ndarray

    @classmethod
    def blank(cls, channels: int) -> "Knowledge":
        return cls(*(np.full(channels, value) for value in (0.0, -np.inf, np.inf, 0.0)))


class Policy(NamedTuple):
    """In rows. ``budget`` is those between false alarms, or None for the default."""

    budget: float | None = None
    least_duration: int = 1
    knowledge: Knowledge | None = None


class Tracker(Protocol):
    """Turns scored rows into episodes, however the rows are cut."""

    closed: list[Episode]  # for the caller to take

    def extend(self, scores: np.ndarray, contributions: np.ndarray, clock: int) -> None: ...

    def open(self) -> list[Episode]: ...

    def pending(self) -> list[int]:
        """The clocks that an episode has or may yet be given, beside those of ``open`` and the latest."""

    def accept(self, clock: int) -> None:
        """Closes every episode."""

    def longest_silence(self) -> float | None:
        """How many rows may be absent after the last before that is an alarm. None if it never is."""

    def state(self) -> dict[str, np.ndarray]: ...
