"""Ranking on labelled public series. Each is scored whole, and measured after its training rows."""

from collections.abc import Iterable, Sequence
from functools import cache, partial

import numpy as np
from tqdm import tqdm

from neuroevo.bench.results import Table
from neuroevo.bench.rivals.series_detectors import PEERS
from neuroevo.bench.series.study import OURS, VARIANTS, SeriesRun, means
from neuroevo.metrics.ranges import ranking_measures, vus_pr
from neuroevo.tasks.ecg import read_record
from neuroevo.tasks.series_sets import LabelledSeries, read_collection

COLLECTIONS = ("NAB", "SKAB", "TSB-AD")
MEASURES = ("AUROC", "AP", "VUS-PR")
ECG_RECORDS = (100, 119, 201)
Results = list[dict[str, float]]  # one entry a seed


def results_on(study: SeriesRun, method: str, series: LabelledSeries) -> Results:
    """Peers draw no random numbers, so they run once."""

    def measure(seed: int) -> dict[str, float]:
        labels, counts = series.labels[series.training :], {}
        if method in PEERS:
            scores = PEERS[method](series.rows, series.training)[series.training :]
        else:
            detector = study.fit(series.rows[: series.training], seed, method)
            scores = detector.decision_function(series.rows)[series.training :]
            flagged = scores >= detector.threshold_
            counts = {
                "hits": int((flagged & labels).sum()),
                "false": int((flagged & ~labels).sum()),
                "alarms": sum(alarm.end >= series.training for alarm in detector.alarms(series.rows)),
            }
        return ranking_measures(labels, scores) | {"VUS-PR": vus_pr(labels, scores)} | counts

    return study.over_seeds(f"{method}/{series.name}", measure, 1 if method in PEERS else None)


def _cell(result: dict[str, float]) -> str:
    return " / ".join(f"{result[name]:.3f}" for name in MEASURES)


def _summary(study: SeriesRun, methods: Iterable[str]) -> Table:
    read, table = cache(read_collection), []
    for method in methods:
        by_seed = {}
        for name in COLLECTIONS:
            files = [
                results_on(study, method, s) for s in tqdm(read(name), f"{method}, {name}", disable=None)
            ]
            by_seed[name] = [means(results) for results in zip(*files, strict=True)]
        by_seed["mean"] = [means(results) for results in zip(*by_seed.values(), strict=True)]
        aurocs = [result["AUROC"] for result in by_seed["mean"]]
        cells = {name: _cell(means(results)) for name, results in by_seed.items()}
        table.append({"method": method, **cells, "AUROC by seed": f"{min(aurocs):.3f} to {max(aurocs):.3f}"})
    return table


def _by_file(study: SeriesRun, files: Sequence[LabelledSeries]) -> Table:
    return [
        {"file": series.name} | {m: _cell(means(results_on(study, m, series))) for m in (OURS, *PEERS)}
        for series in files
    ]


def against_peers(study: SeriesRun) -> dict[str, Table]:
    files = [series for name in COLLECTIONS for series in read_collection(name)]
    return {" / ".join(MEASURES): _summary(study, (OURS, *PEERS)), "By file": _by_file(study, files)}


def ablation(study: SeriesRun) -> dict[str, Table]:
    return {f"Ablation: {' / '.join(MEASURES)}": _summary(study, VARIANTS)}


def held_back(study: SeriesRun) -> dict[str, Table]:
    """Data on which no choice of design was made."""

    def beat_auroc(record: int, method: str, seed: int) -> float:
        whole = read_record(record)[0]
        if method in PEERS:
            scores = PEERS[method](whole.rows, whole.lead_in)
        else:
            scores = study.fit(whole.rows[: whole.lead_in], seed).decision_function(whole.rows)
        return float(whole.event_shares(scores).mean())

    def mean_auroc(record: int, method: str) -> float:
        seeds = 1 if method in PEERS else None
        return float(
            np.mean(study.over_seeds(f"{method}/ecg{record}", partial(beat_auroc, record, method), seeds))
        )

    ecg = [{"record": record} | {m: mean_auroc(record, m) for m in (OURS, *PEERS)} for record in ECG_RECORDS]
    return {
        f"UCR: {' / '.join(MEASURES)}": _by_file(study, read_collection("UCR")),
        "ECG: AUROC over beats": ecg,
    }
