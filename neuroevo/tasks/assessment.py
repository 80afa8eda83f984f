"""How finished detectors do: on unseen recordings, and as the thesis scored them."""

from collections.abc import Sequence

import numpy as np
import torch

from neuroevo.detection.dpc_detector import DPCDetector
from neuroevo.detection.input_table import InputTable
from neuroevo.evaluation.events import chance_pa
from neuroevo.models import DPCPopulation
from neuroevo.tasks.fitness import Judge
from neuroevo.tasks.labelled import Recording, Split


def unseen_measures(detector: DPCDetector, split: Split) -> dict[str, float]:
    """Of the detector as saved, pooled over the test recordings."""
    scores = [detector.decision_function(recording.rows) for recording in split.test]
    peaks = [recording.unit_peaks(own) for recording, own in zip(split.test, scores, strict=True)]
    events, normal = map(np.concatenate, zip(*peaks, strict=True))
    found, passed = (
        float(np.mean(events >= detector.threshold_)),
        float(np.mean(normal < detector.threshold_)),
    )
    return {
        "event_auroc": _event_auroc(split.test, scores),
        "pa": (found + passed) / 2,
        "chance_pa": _chance_pa(split.test),
        "true_positive_rate": found,
        "true_negative_rate": passed,
    }


def nearest_neighbour_auroc(recordings: Sequence[Recording], lags: Sequence[int]) -> float:
    """The event AUROC of a window's distance to the nearest one in its recording's lead-in."""
    from sklearn.neighbors import NearestNeighbors

    def distances(recording: Recording) -> np.ndarray:
        windows = InputTable.standardising(recording.rows[: recording.lead_in], lags)(recording.rows)
        return NearestNeighbors(n_neighbors=1).fit(windows[: recording.lead_in]).kneighbors(windows)[0][:, 0]

    return _event_auroc(recordings, [distances(recording) for recording in recordings])


def published_measures(
    champions: DPCPopulation, split: Split, device: torch.device, backend: str
) -> list[dict[str, float]]:
    """Each champion's mean PA when trained afresh on each pair, which is scaled on all of its rows."""
    total = np.zeros(len(champions))
    for recording in split.published:
        judge = Judge(
            [(InputTable.min_max(recording.rows, split.table.lags), recording)], "pa", device, backend
        )
        # A network that diverges alarms for ever, which is a PA of one half.
        total += judge(champions, np.zeros((len(champions), 1), int)).nan_to_num(0.5).cpu().numpy()
    chance = _chance_pa(split.published)
    return [{"pa": pa, "chance_pa": chance} for pa in (total / len(split.published)).tolist()]


def _event_auroc(recordings: Sequence[Recording], scores: Sequence[np.ndarray]) -> float:
    shares = [recording.event_shares(own) for recording, own in zip(recordings, scores, strict=True)]
    return float(np.concatenate(shares).mean())


def _chance_pa(recordings: Sequence[Recording]) -> float:
    return chance_pa(np.concatenate([recording.event_units() for recording in recordings]))
