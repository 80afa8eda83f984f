"""Ranking on labelled public series. Each is scored whole, and measured after its training rows."""

from collections.abc import Callable, Sequence
from functools import partial
from statistics import fmean

import numpy as np
from tqdm import tqdm

from neuroevo.bench.results import Table
from neuroevo.bench.rivals.series_detectors import PEERS
from neuroevo.bench.series.study import OURS, VARIANTS, SeriesRun, means
from neuroevo.detectors.scan import scan
from neuroevo.metrics.ranges import vus_pr, widest_buffer
from neuroevo.tasks.ecg import read_record
from neuroevo.tasks.labelled import Recording
from neuroevo.tasks.series_sets import LabelledSeries, packed_collections

HINDSIGHT = f"{OURS}, with hindsight"
ECG_RECORDS = (100, 119, 201)
# Training is on the longest stretch of normal beats in the first ten minutes.
ECG_SEARCHED, ECG_MOST_TRAINING = 216_000, 20_000


def _scores(study: SeriesRun, method: str, rows: np.ndarray, training: int, seed: int) -> np.ndarray:
    if method in PEERS:
        return PEERS[method](rows, training)
    detector = study.fit(rows[:training], seed, OURS if method == HINDSIGHT else method)
    return detector.decision_function(rows, hindsight=method == HINDSIGHT)


def _ranking(study: SeriesRun, method: str, series: LabelledSeries) -> float:
    """Peers draw no random numbers, so they run once."""

    def measure(seed: int) -> float:
        scores = _scores(study, method, series.rows, series.training, seed)[series.training :]
        return vus_pr(series.labels[series.training :], scores, widest_buffer(series.rows))

    return fmean(study.over_seeds(f"vus/{method}/{series.name}", measure, 1 if method in PEERS else None))


def by_collection(
    study: SeriesRun, measure: Callable[[LabelledSeries], dict[str, float]], names: Sequence[str] = ()
) -> dict[str, dict[str, float]]:
    """Each collection's means over its files, and the mean of those."""
    found = {
        name: means([measure(series) for series in tqdm(study.files(name), name, disable=None)])
        for name in names or packed_collections()
    }
    return found | {"mean": means(list(found.values()))}


def _summary(study: SeriesRun, methods: Sequence[str], names: Sequence[str] = ()) -> Table:
    found = by_collection(study, lambda series: {m: _ranking(study, m, series) for m in methods}, names)
    return [
        {"method": method} | {name: figures[method] for name, figures in found.items()} for method in methods
    ]


def _live_and_finished(study: SeriesRun, names: Sequence[str] = ()) -> dict[str, Table]:
    """Apart, since no peer looks ahead."""
    *live, finished = _summary(study, (OURS, *PEERS, HINDSIGHT), names)
    return {"Live: VUS-PR": live, "Finished files: VUS-PR": [finished]}


def against_peers(study: SeriesRun) -> dict[str, Table]:
    methods, files = (
        (OURS, *PEERS, HINDSIGHT),
        (s for name in packed_collections() for s in study.files(name)),
    )
    tables = _live_and_finished(study)
    by_file = [{"file": series.name} | {m: _ranking(study, m, series) for m in methods} for series in files]
    return tables | {"By file": by_file}


def ablation(study: SeriesRun) -> dict[str, Table]:
    return {"Ablation: VUS-PR": _summary(study, list(VARIANTS))}


def held_back(study: SeriesRun) -> dict[str, Table]:
    """Files on which no choice of design was made."""
    return _live_and_finished(study, ("NAB", "UCR"))


def scanning(study: SeriesRun) -> dict[str, Table]:
    def measure(series: LabelledSeries, seed: int) -> float:
        scores = scan(series.rows, effort=study.effort, random_state=seed).scores
        return vus_pr(series.labels, scores, widest_buffer(series.rows))

    found = by_collection(
        study, lambda series: {"": fmean(study.over_seeds(f"scan/{series.name}", partial(measure, series)))}
    )
    return {"scan: VUS-PR over all rows": [{name: figures[""] for name, figures in found.items()}]}


def heartbeats(study: SeriesRun) -> dict[str, Table]:
    def beat_auroc(whole: Recording, method: str, seed: int) -> float:
        early = whole.events[whole.events[:, 0] < ECG_SEARCHED]
        starts, stops = np.append(0, early[:, 1]), np.append(early[:, 0], ECG_SEARCHED)
        start = starts[(stops - starts).argmax()]
        training = whole.rows[start : start + min((stops - starts).max(), ECG_MOST_TRAINING)]
        scores = _scores(study, method, np.concatenate([training, whole.rows]), len(training), seed)
        later = whole.excerpt(0, len(whole.rows), ECG_SEARCHED)
        return float(later.event_shares(scores[len(training) :]).mean())

    table: Table = []
    for record in ECG_RECORDS[: study.most_files]:
        whole, row = read_record(record)[0], {}
        for method in (OURS, *PEERS):
            measure, seeds = partial(beat_auroc, whole, method), 1 if method in PEERS else None
            row[method] = fmean(study.over_seeds(f"beats/{method}/{record}", measure, seeds))
        table.append({"record": record} | row)
    return {"ECG: AUROC over the beats after the first ten minutes": table}
