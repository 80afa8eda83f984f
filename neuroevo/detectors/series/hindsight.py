"""Scores for a finished recording: votes go to the rows that they were about, and are smoothed both ways."""

from typing import TYPE_CHECKING

import numpy as np

from neuroevo._runtime.jit import compiled
from neuroevo.detectors.series.blend import WEIGHT, share_rows
from neuroevo.detectors.series.scaling import ABSURDITY

if TYPE_CHECKING:
    from neuroevo.detectors.series.model import SeriesModel

# Incidents come in all lengths, so the votes count as they are and at each of these widths, in rows.
WIDTHS = (4.0, 16.0, 40.0)


@compiled
def spread_back(
    votes: np.ndarray,
    extras: np.ndarray,
    table: np.ndarray,
    spans: np.ndarray,
    start: int,
    stop: int,
    changes: np.ndarray,
) -> None:
    """Adds the votes of rows ``start`` to ``stop`` to ``changes [rows + 1, channels]``, for a cumsum."""
    for channel in range(len(spans)):
        for row in range(start, stop):
            for signal in range(spans.shape[1]):
                span = 1 if extras[ABSURDITY, channel, row - start] else spans[channel, signal]
                each = votes[channel, row - start, signal] * table[channel, signal, WEIGHT] / span
                changes[max(row + 1 - span, 0), channel] += each
                changes[row + 1, channel] -= each


def energies_of(
    model: "SeriesModel", rows: np.ndarray, wall: np.ndarray | None, threshold: float, adapt: bool
) -> np.ndarray:
    """Each channel's votes on each row, ``[rows, channels]``."""
    run, spans = model.start(threshold, adapt), model.spans
    changes, blend = np.zeros((len(rows) + 1, model.channels)), np.empty(len(rows))

    def spread(start: int, stop: int) -> None:
        if pupil := run.pupil:
            run.votes[:, : stop - start] *= pupil.kept[: stop - start, None]
            blend[start:stop] = pupil.inputs[: stop - start, 0]
        spread_back(run.votes, run.extras, model.blend.table, spans, start, stop, changes)

    scores, contributions = run.advance(rows, 0, wall, spread)
    energies = changes.cumsum(0)[:-1]
    if run.pupil:
        # A network has learnt to speak on the labelled rows themselves, so what it adds stays where it is.
        added = np.maximum(1 - np.expm1(blend) / np.maximum(np.expm1(scores), 1e-12), 0)
        energies += model.channels * added[:, None] * contributions
    return energies


def smoothed(model: "SeriesModel", energies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Scores and contributions, on the scale of the model's threshold."""
    from scipy.ndimage import gaussian_filter1d

    # Sums that cancel leave a trace below zero.
    energies = np.maximum(energies, 0)
    widths = model.hindsight_widths
    energies = energies + sum(gaussian_filter1d(energies, width, axis=0) for width in widths)
    energies *= model.hindsight_gain / (1 + len(widths))
    return share_rows(energies, model.loudest), energies
