"""How finished detectors do: on the test recordings, and as the thesis scored them."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch

from neuroevo._runtime.threads import map_in_threads
from neuroevo.detectors.base import Detector
from neuroevo.detectors.input_table import InputTable
from neuroevo.metrics.events import chance_pa
from neuroevo.models import DPCPopulation
from neuroevo.tasks.labelled import Recording, Split

NEIGHBOUR_ROWS = 64


def measures_on_test(detector: Detector, split: Split) -> dict[str, float]:
    """Of the detector as saved, pooled over the test recordings."""
    scores = [detector.decision_function(recording.rows) for recording in split.test]
    return measures(split.test, scores, detector.threshold_)


def measures(
    recordings: Sequence[Recording], scores: Sequence[np.ndarray], threshold: float
) -> dict[str, float]:
    peaks = [
        recording.unit_peaks(its_scores) for recording, its_scores in zip(recordings, scores, strict=True)
    ]
    events, normal = map(np.concatenate, zip(*peaks, strict=True))
    found, passed = float(np.mean(events >= threshold)), float(np.mean(normal < threshold))
    return {
        "event_auroc": event_auroc(recordings, scores),
        "pa": (found + passed) / 2,
        "chance_pa": chance(recordings),
        "true_positive_rate": found,
        "true_negative_rate": passed,
    }


def nearest_neighbour_auroc(recordings: Sequence[Recording], lags: Sequence[int]) -> float:
    """The event AUROC of a window's distance to the nearest one in its recording's lead-in."""

    def distances(recording: Recording) -> np.ndarray:
        windows = InputTable.standardising(recording.rows[: recording.lead_in], lags)(recording.rows)
        known = windows[: recording.lead_in].astype(np.float64)
        doubled, sizes = -2 * known.T, np.square(known).sum(1)

        def nearest(start: int) -> np.ndarray:
            block = windows[start : start + NEIGHBOUR_ROWS].astype(np.float64)
            products = block @ doubled
            products += sizes
            return np.linalg.norm(block - known[products.argmin(1)], axis=1)

        return np.concatenate([*map(nearest, range(0, len(windows), NEIGHBOUR_ROWS))])

    return event_auroc(recordings, map_in_threads(distances, recordings))


def published_rates(
    champions: DPCPopulation, splits: Sequence[Split], device: torch.device, backend: str
) -> np.ndarray:
    """``[champions, pairs, 2]``: true positive and true negative rates, when trained afresh on each pair.

    On the thesis's inputs each pair is scaled on all of its rows. Otherwise a champion keeps its own scaling.
    """
    pairs, champions = splits[0].published, champions.to(device)
    tables = list(dict.fromkeys(split.table for split in splits))
    rescaled = splits[0].table is splits[0].thesis_table
    series = [0 if rescaled else tables.index(split.table) for split in splits]
    thresholds = champions.threshold.float().cpu().numpy()
    rates = np.empty((len(champions), len(pairs), 2))
    for place, pair in enumerate(pairs):
        used = [InputTable.min_max(pair.rows, tables[0].lags)] if rescaled else tables
        x = torch.from_numpy(np.stack([table(pair.rows).T for table in used])).to(device).mT
        run, state = partial(champions.peaks, x, series=series, backend=backend), None
        if not pair.adapts:
            _, state = run([], lengths=[pair.lead_in] * len(used))
        peaks, _ = run(np.concatenate([pair.events, pair.normal_units()]), state, pair.adapts)
        # A network that has diverged alarms.
        passed = np.split(peaks.cpu().numpy() < thresholds[:, None], [len(pair.events)], axis=1)
        rates[:, place] = np.column_stack([1 - passed[0].mean(1), passed[1].mean(1)])
    return rates


def event_auroc(recordings: Sequence[Recording], scores: Sequence[np.ndarray]) -> float:
    shares = [
        recording.event_shares(its_scores) for recording, its_scores in zip(recordings, scores, strict=True)
    ]
    return float(np.concatenate(shares).mean())


def chance(recordings: Sequence[Recording]) -> float:
    return chance_pa(np.concatenate([recording.event_units() for recording in recordings]))
