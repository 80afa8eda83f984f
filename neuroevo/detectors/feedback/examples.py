"""Marked rows as a network sees them, each scored by a model that was not fitted to it."""

from typing import NamedTuple

import numpy as np

from neuroevo.detectors.feedback.inputs import InputLayout
from neuroevo.detectors.feedback.marks import INCIDENT, is_left_out
from neuroevo.metrics.incidents import LEEWAY, incidents_in

FOLDS = 4
ECHO_ROWS, LEAST_QUIET = 128, 500
# A search sees up to this many rows of incidents, of the highest normal rows, and of the other normal rows.
SAMPLE_ROWS = 1000


class Sample(NamedTuple):
    """``weights`` say how many rows each stands for."""

    rows: np.ndarray
    is_incident: np.ndarray
    weights: np.ndarray


class Examples(NamedTuple):
    """A series is in time order, and records in a random one."""

    layout: InputLayout
    inputs: np.ndarray  # float32 [rows, width]
    marks: np.ndarray

    @property
    def incidents(self) -> np.ndarray:
        return incidents_in(self.marks == INCIDENT, LEEWAY["series" if self.layout.signals else "records"])

    @property
    def is_normal(self) -> np.ndarray:
        return ~(self.marks >= INCIDENT)

    @property
    def is_quiet(self) -> np.ndarray:
        """The normal rows that no incident echoes in, unless that leaves too few."""
        from scipy.ndimage import maximum_filter1d

        quiet = ~maximum_filter1d(is_left_out(self.marks), 2 * ECHO_ROWS * bool(self.layout.signals) + 1)
        return quiet if quiet.sum() >= LEAST_QUIET else self.is_normal

    def folds(self) -> np.ndarray:
        """Each row's stretch, from 0. Each holds whole incidents, and one at least."""
        incidents = self.incidents
        firsts = [group[0] for group in np.array_split(np.arange(len(incidents)), FOLDS)[1:] if len(group)]
        cuts = [(incidents[first - 1, 1] + incidents[first, 0]) // 2 for first in firsts]
        return np.searchsorted(cuts, np.arange(len(self.marks)), "right")

    def sample(self, random: np.random.Generator) -> Sample:
        is_incident, normal = self.marks == INCIDENT, np.flatnonzero(self.is_normal)
        normal, weights = (
            normal[np.argsort(-self.inputs[normal, 0], kind="stable")],
            np.zeros(len(self.marks)),
        )
        weights[normal[:SAMPLE_ROWS]] = 1
        others = random.permutation(normal[SAMPLE_ROWS:])
        weights[others[:SAMPLE_ROWS]] = max(len(others) / SAMPLE_ROWS, 1)
        # Each incident has its share of the sample, so that a long one leaves room for the rest.
        incidents = self.incidents
        chosen = incidents[np.linspace(0, len(incidents) - 1, min(len(incidents), SAMPLE_ROWS)).astype(int)]
        for start, stop in chosen:
            marked = start + np.flatnonzero(is_incident[start:stop])
            taken = random.permutation(marked)[: SAMPLE_ROWS // len(chosen)]
            weights[taken] = len(marked) / len(taken) * len(incidents) / len(chosen)
        rows = np.flatnonzero(weights)
        return Sample(rows, is_incident[rows], weights[rows])
