"""Measuring one method on one of the thesis's tasks. Each function gives a ``Result``."""

import functools
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from neuroevo.bench.rivals.controls import Rival
from neuroevo.bench.rivals.supervised import trained_on
from neuroevo.detectors.alarms.thresholds import smoothed_threshold
from neuroevo.detectors.input_table import InputTable
from neuroevo.evolve import assessment
from neuroevo.evolve.problem import Problem
from neuroevo.models import DPCPopulation
from neuroevo.neat.settings import SearchSettings
from neuroevo.tasks.labelled import LabelledTask, Recording, Split

# "pa" is [detectors, pairs] under the thesis's protocol. Every other list has one value for each detector.
Result = dict[str, Any]


def evolved(
    task: LabelledTask, settings: SearchSettings, seed: int, runs: int, device: torch.device
) -> Result:
    problem = Problem(task, settings, seed, range(runs), True, device)
    for _ in range(settings.generations):
        problem.advance()
    detectors = [problem.detector(run, network) for run, network in enumerate(problem.search.champions)]
    champions = DPCPopulation.from_networks(detector.network_ for detector in detectors)
    rates = assessment.published_rates(champions, problem.splits, device, "auto")
    unseen = list(map(assessment.measures_on_test, detectors, problem.splits))
    sizes = {name: size.tolist() for name, size in champions.sizes().items()}
    return _result(rates, unseen, problem.splits[0]) | sizes


def rival(candidates: Sequence[Rival], splits: Sequence[Split], seed: int, tune: bool) -> Result:
    """The first candidate as it is or, for each run, the best candidate and threshold on its labels."""
    pairs, tables = splits[0].published, dict[Recording, InputTable]()
    for split in splits:
        table = split.thesis_table or split.table
        for recording in (*split.evolve, *split.test):
            tables.setdefault(recording, table)
    tables |= {pair: InputTable.min_max(pair.rows, table.lags) for pair in pairs}
    places = {recording: place for place, recording in enumerate(tables)}

    @functools.cache
    def scores(detector: Rival, recording: Recording) -> np.ndarray:
        x = np.ascontiguousarray(tables[recording](recording.rows), np.float64)
        return detector.scores(
            x, recording.lead_in, recording.adapts, np.random.default_rng([seed, places[recording]])
        )

    @functools.cache
    def peaks(detector: Rival, recording: Recording) -> list[np.ndarray]:
        return [np.sort(values) for values in recording.unit_peaks(scores(detector, recording))]

    def rates(detector: Rival, threshold: float, recording: Recording) -> tuple[float, float]:
        events, normal = peaks(detector, recording)
        return 1 - events.searchsorted(threshold) / len(events), normal.searchsorted(threshold) / len(normal)

    @functools.cache
    def auroc(detector: Rival, recordings: tuple[Recording, ...]) -> float:
        return assessment.event_auroc(recordings, [scores(detector, recording) for recording in recordings])

    def choice(seen: Recording) -> tuple[Rival, float]:
        if not tune:
            return candidates[0], candidates[0].threshold
        tuned = [(detector, smoothed_threshold(*peaks(detector, seen))) for detector in candidates]
        return max(tuned, key=lambda option: sum(rates(option[0], option[1], seen)))

    chosen, unseen = [choice(split.evolve[0]) for split in splits], []
    for (detector, threshold), split in zip(chosen, splits, strict=True):
        pa = np.mean([rates(detector, threshold, recording) for recording in split.test])
        unseen.append({"event_auroc": auroc(detector, tuple(split.test)), "pa": pa})
    return _result(
        np.array([[rates(rule, level, pair) for pair in pairs] for rule, level in chosen]), unseen, splits[0]
    )


def classifier(name: str, splits: Sequence[Split], seed: int) -> Result:
    """Trained once on each run's labelled rows, with the threshold rule of the default search."""
    rates, tested = [], []
    for split in splits:
        scores, (seen,) = trained_on(split, name, seed), split.evolve
        threshold = smoothed_threshold(*seen.unit_peaks(scores(seen)))
        peaks = [pair.unit_peaks(scores(pair)) for pair in split.published]
        rates.append(
            [[np.mean(events >= threshold), np.mean(normal < threshold)] for events, normal in peaks]
        )
        tested.append(
            assessment.measures(split.test, [scores(recording) for recording in split.test], threshold)
        )
    return _result(np.array(rates), tested, splits[0])


def label_free(splits: Sequence[Split], seed: int) -> Result:
    """``NoveltyDetector``, fitted to the training rows of each run's pair and scored on that pair alone."""
    from neuroevo.detectors.estimator import NoveltyDetector

    rates, unseen = [], []
    for run, split in enumerate(splits):
        pair = split.published[run % len(split.published)]
        detector = NoveltyDetector(kind="series" if pair.adapts else "records", random_state=seed + run)
        with warnings.catch_warnings():
            # It warns of few training rows, and the thesis fixes how many there are.
            warnings.simplefilter("ignore", UserWarning)
            detector.fit(pair.rows[: pair.lead_in])
        measured = assessment.measures([pair], [detector.decision_function(pair.rows)], detector.threshold_)
        rates.append([[measured["true_positive_rate"], measured["true_negative_rate"]]])
        unseen.append(assessment.measures_on_test(detector, split))
    return _result(np.array(rates), unseen, splits[0])


def _result(rates: np.ndarray, unseen: Sequence[dict[str, Any]], split: Split) -> Result:
    found, passed = rates.mean(1).T.tolist()
    return {
        "pa": rates.mean(2).round(6).tolist(),
        "found": found,
        "passed": passed,
        "chance": assessment.chance(split.published),
        "unseen_auroc": [measures["event_auroc"] for measures in unseen],
        "unseen_pa": [measures["pa"] for measures in unseen],
        "unseen_chance": assessment.chance(split.test),
    }
