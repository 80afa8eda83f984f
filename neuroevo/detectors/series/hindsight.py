"""Scores for a finished recording: votes go to the rows that they were about, and are smoothed both ways."""

import numpy as np

from neuroevo._runtime.jit import compiled
from neuroevo.detectors.series.blend import WEIGHT, share_rows
from neuroevo.detectors.series.parameters import SeriesParameters
from neuroevo.detectors.series.run import SeriesRun
from neuroevo.detectors.series.scaling import ABSURDITY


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
    model: SeriesParameters, rows: np.ndarray, local_time: np.ndarray | None, threshold: float, adapt: bool
) -> np.ndarray:
    """Each channel's votes on each row, ``[rows, channels]``."""
    run, spans = SeriesRun(model, threshold, adapt), model.spans
    changes, blend = np.zeros((len(rows) + 1, model.channels)), np.empty(len(rows))

    def spread(start: int, stop: int) -> None:
        if network := run.network:
            run.votes[:, : stop - start] *= network.kept[: stop - start, None]
            blend[start:stop] = network.inputs[: stop - start, 0]
        spread_back(run.votes, run.extras, model.blend.table, spans, start, stop, changes)

    scores, contributions = run.advance(rows, 0, local_time, spread)
    energies = changes.cumsum(0)[:-1]
    if run.network:
        # A network has learnt to speak on the labelled rows themselves, so what it adds stays where it is.
        added = np.maximum(1 - np.expm1(blend) / np.maximum(np.expm1(scores), 1e-12), 0)
        energies += model.channels * added[:, None] * contributions
    return energies


def smoothed(model: SeriesParameters, energies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Scores and contributions, on the scale of the model's threshold."""
    from scipy.ndimage import gaussian_filter1d

    # Sums that cancel leave a trace below zero.
    energies = np.maximum(energies, 0)
    widths = model.hindsight_widths
    energies = energies + sum(gaussian_filter1d(energies, width, axis=0) for width in widths)
    energies *= model.hindsight_gain / (1 + len(widths))
    return share_rows(energies, model.loudest), energies
