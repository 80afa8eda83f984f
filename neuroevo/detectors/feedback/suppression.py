"""Recognising a false alarm when it comes again, so that it is suppressed.

A record's *pattern* is which columns object, and how loudly.

In a series, single rows will not do: their votes depend on where in a cycle they fall. So an alarm's
*profile* is the peak of each *trait* over its rows, and then their count. The traits are each signal's vote
in the channels that matter, each channel's novelty, and its level and minus its level.
"""

import math
from typing import Protocol

import numpy as np

from neuroevo._runtime.jit import compiled, hot, lean
from neuroevo.detectors.alarms.episodes import ANOMALY, Episode, Tracker
from neuroevo.detectors.feedback.inputs import InputLayout

# A row is suppressed in full within the first distance of a false alarm, and not at all past the second.
REACH = (0.4, 0.6)
# How far apart two rows are whose novelty differs by a factor of e.
SIZE_WEIGHT = 0.5

# How far votes may differ, as a root mean square of logarithms, and how far one channel's novelty may rise. A
# recurrence may last so many times as long, and so many rows more. Past the level that comes next, votes have
# little left to give, so a reading may go only so much further.
LIKENESS = (0.45, 0.9, 2.0, 30.0, 1.0, 0.25)
SHARE_WEIGHT, LOWEST = 0.7, -1e3


@hot
def write_pattern(inputs: np.ndarray, channels: int, pattern: np.ndarray) -> None:
    """Its size, the root of each column's share, and the levels of those that count."""
    pattern[0], total = SIZE_WEIGHT * math.log(math.expm1(inputs[0]) + 1e-6), 1e-12
    for at in range(1, 1 + channels):
        total += math.expm1(inputs[at])
    for at in range(1, 1 + channels):
        share = max(math.expm1(inputs[at]), 0.0) / total
        pattern[at], pattern[at + channels] = math.sqrt(share), share * inputs[at + channels] / 2


@hot
def nearest(pattern: np.ndarray, known: np.ndarray) -> float:
    least = np.inf
    for other in range(len(known)):
        total = 0.0
        for at in range(known.shape[1]):
            total += (pattern[at] - known[other, at]) ** 2
        least = min(least, total)
    return math.sqrt(least)


@compiled
def patterns_of(inputs: np.ndarray, channels: int) -> np.ndarray:
    patterns = np.empty((len(inputs), 1 + 2 * channels))
    for row in range(len(inputs)):
        write_pattern(inputs[row], channels, patterns[row])
    return patterns


@lean
def write_traits(
    inputs: np.ndarray, votes: np.ndarray, heard: np.ndarray, contributions: np.ndarray, traits: np.ndarray
) -> None:
    """``heard [channels, signals]`` is 1 or 0."""
    channels, signals = heard.shape
    for row in range(len(traits)):
        row_traits, total = traits[row], 1e-12
        row_traits[:signals] = 0.0
        for channel in range(channels):
            part, level = contributions[row, channel], inputs[row, 1 + signals + channels + channel]
            total += part * part
            for signal in range(signals):
                row_traits[signal] += part * part * heard[channel, signal] * votes[channel, row, signal]
            row_traits[signals + channel] = math.log1p(channels * part)
            row_traits[signals + channels + channel], row_traits[signals + 2 * channels + channel] = (
                level,
                -level,
            )
        for signal in range(signals):
            row_traits[signal] = math.log1p(row_traits[signal] / total)


class FalseAlarmMatcher:
    def __init__(
        self, layout: InputLayout, false: np.ndarray, real: np.ndarray, likeness: tuple[float, ...]
    ) -> None:
        self._signals, self._channels = layout
        self._false, self._likeness = false, likeness
        self._false_places, self._real_places = self._place(false), self._place(real)

    def is_within(self, profile: np.ndarray) -> np.ndarray:
        """Which false alarms it has not outgrown. As an alarm goes on, these only get fewer."""
        (reach, rise, stretch, slack, far, further), signals = self._likeness, self._signals
        above = np.maximum(profile - self._false, 0)
        levels = slice(signals + self._channels, -1)
        return (
            ((profile[levels] - np.maximum(self._false[:, levels], far)).max(1) < further)
            & (np.square(above[:, :signals]).mean(1) < reach**2)
            & (above[:, signals : signals + self._channels].max(1) < rise)
            & (profile[-1] <= stretch * self._false[:, -1] + slack)
        )

    def is_false(self, profile: np.ndarray) -> bool:
        """Of an alarm that is over."""
        place = self._place(profile[None])
        false, real = (
            np.linalg.norm(places - place, axis=1).min(initial=np.inf)
            for places in (self._false_places[self.is_within(profile)], self._real_places)
        )
        return bool(false < min(self._likeness[0], real))

    def _place(self, profiles: np.ndarray) -> np.ndarray:
        votes, novelty, high, low, _ = np.split(profiles, self._signals + self._channels * np.arange(4), 1)
        shares = np.expm1(np.clip(novelty, 0, 100)) ** 2
        shares /= shares.sum(1, keepdims=True) + 1e-12
        return np.hstack([votes / math.sqrt(self._signals), SHARE_WEIGHT * shares, shares * (high - low) / 2])


class TraitSource(Protocol):
    traits: np.ndarray  # of the rows that were scored last


class SuppressingTracker:
    """Holds an alarm back while it may be a known false one, and drops it if it ends as one."""

    def __init__(self, tracker: Tracker, matcher: FalseAlarmMatcher, run: TraitSource) -> None:
        self._tracker, self._matcher, self._run = tracker, matcher, run
        # The open alarm's peaks up to its end so far, and over all its rows, since that end may move on.
        self._peaks = np.full((2, run.traits.shape[1]), LOWEST)
        self.closed: list[Episode] = []

    def extend(self, scores: np.ndarray, contributions: np.ndarray, clock: int) -> bool:
        if not self._tracker.extend(scores, contributions, clock):
            return False
        for episode in self._tracker.closed:
            self._follow(episode, clock)
            self._end(episode)
        self._tracker.closed.clear()
        if current := self._tracker.current():
            self._follow(current, clock)
        return True

    def current(self) -> Episode | None:
        return self._tracker.current()

    def lasted(self, episode: Episode) -> bool:
        current = self._tracker.current()
        is_held = current is not None and current.start == episode.start and episode.kind == ANOMALY
        return self._tracker.lasted(episode) and not (
            is_held and self._matcher.is_within(self._profile(episode)).any()
        )

    def close(self) -> None:
        self._tracker.close()
        for episode in self._tracker.closed:
            self._end(episode)
        self._tracker.closed.clear()

    def state(self) -> dict[str, np.ndarray]:
        return self._tracker.state() | {"pager.profile": self._peaks}

    def _follow(self, episode: Episode, clock: int) -> None:
        traits, first = self._run.traits, max(episode.start - clock, 0)
        if episode.end >= clock:
            self._peaks[0] = np.maximum(self._peaks[1], traits[first : episode.end + 1 - clock].max(0))
        self._peaks[1] = np.maximum(self._peaks[1], traits[first:].max(0, initial=LOWEST))

    def _profile(self, episode: Episode) -> np.ndarray:
        return np.append(self._peaks[0], episode.end + 1 - episode.start)

    def _end(self, episode: Episode) -> None:
        if episode.kind != ANOMALY or not self._matcher.is_false(self._profile(episode)):
            self.closed.append(episode)
        self._peaks[:] = LOWEST
