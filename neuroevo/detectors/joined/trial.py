"""One channel's training data, and the trials on which its candidate designs are compared."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d

from neuroevo.detectors.joined.channels import lagged, values_of
from neuroevo.detectors.joined.fitness import ANOMALOUS, NORMAL, SKIPPED, UNJUDGED
from neuroevo.detectors.joined.model import Channel, Tap
from neuroevo.detectors.joined.synthetic import with_events

# Candidates are fitted to this share of the rows, and judged on the later rest.
EARLY_SHARE = 0.6
FITTED_ROWS, JUDGED_ROWS = 1500, 9000
# A score that is still high this soon after an event is no false alarm.
AFTERMATH = 64
LABELLED_ROWS, LABEL_CONTEXT = 3000, 100


@dataclass(frozen=True)
class Subject:
    """The channel being modelled, among the others."""

    index: int
    channels: Sequence[Channel]
    readings: np.ndarray  # [time], its own
    values: np.ndarray  # [channels, time]
    age: np.ndarray  # [time]
    labelled: np.ndarray  # [time] bool, the user's anomalies, which are NaN above
    labelled_values: np.ndarray  # [channels, time], with those left in

    @property
    def channel(self) -> Channel:
        return self.channels[self.index]

    @property
    def early(self) -> int:
        """Where the later stretch begins."""
        known = np.flatnonzero(np.isfinite(self.readings))
        return int(known[int(EARLY_SHARE * len(known))])

    def table(
        self, taps: Sequence[Tap], at: np.ndarray | None = None, own: np.ndarray | None = None
    ) -> np.ndarray:
        """``[taps, rows]``, with ``own`` in place of this channel's values if given."""
        own = self.values[self.index] if own is None else own
        return np.stack(
            [lagged(own if c == self.index else self.values[c], self.age, lag, at) for c, lag in taps]
        )


class Trial(NamedTuple):
    """Early normal rows, then copies of the later stretch with events, then any that the user labelled."""

    taps: list[Tap]
    table: np.ndarray  # [taps, rows] float32
    roles: np.ndarray  # [rows]
    fitted: int  # how many rows are early ones

    def columns(self, taps: Sequence[Tap]) -> np.ndarray:
        return self.table[[self.taps.index(tap) for tap in taps]]


def usable_rows(table: np.ndarray) -> np.ndarray:
    """Complete rows or, where missing values leave too few, those whose first tap is known."""
    complete, known = np.isfinite(table).all(0), np.isfinite(table[0])
    return complete if complete.sum() > known.sum() / 3 else known


def make_trial(subject: Subject, taps: list[Tap], random: np.random.Generator) -> Trial:
    channel, early, rows = subject.channel, subject.early, len(subject.age)
    table = subject.table(taps, np.arange(early))
    tables = [table[:, usable_rows(table)][:, -FITTED_ROWS:]]
    roles = [np.full(tables[0].shape[1], UNJUDGED)]

    def add(table: np.ndarray, marked: np.ndarray) -> None:
        tables.append(table)
        aftermath = np.convolve(marked, np.ones(AFTERMATH + 1))[: len(marked)] > 0
        roles.append(
            np.select([~usable_rows(table), marked, aftermath], [SKIPPED, ANOMALOUS, UNJUDGED], NORMAL)
        )

    later = np.arange(early, min(rows, early + JUDGED_ROWS))
    standardised = (subject.readings - channel.offset) / channel.scale
    for _ in range(round(JUDGED_ROWS / len(later))):
        faulty, marked = with_events(standardised, early, later[-1] + 1, random)
        own = values_of(channel.offset + channel.scale * faulty, subject.age, channel)
        add(subject.table(taps, later, own), marked[later])
    if subject.labelled.any():
        near = np.flatnonzero(maximum_filter1d(subject.labelled, 2 * LABEL_CONTEXT + 1))[:LABELLED_ROWS]
        table = np.stack([lagged(subject.labelled_values[c], subject.age, lag, near) for c, lag in taps])
        add(table, subject.labelled[near])
    joined = np.nan_to_num(np.concatenate(tables, axis=1, dtype=np.float32))
    return Trial(taps, np.ascontiguousarray(joined), np.concatenate(roles).astype(np.uint8), len(roles[0]))
