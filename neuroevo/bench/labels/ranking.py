"""Average precision on the rest of a series, once its first incidents have been labelled."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from sklearn.metrics import average_precision_score

from neuroevo.bench.labels.random_search import randomly_searched
from neuroevo.bench.results import Table
from neuroevo.bench.rivals.supervised import boosting, logistic
from neuroevo.bench.series.study import SeriesRun, means
from neuroevo.detectors.feedback.learnt import Feedback, Spec
from neuroevo.detectors.feedback.network import answers, taught_scores
from neuroevo.detectors.feedback.outcome import with_network
from neuroevo.detectors.feedback.search import evolved
from neuroevo.detectors.model import Settings
from neuroevo.detectors.recordings import on_a_grid
from neuroevo.detectors.series.fitting import SeriesBaseModel, inputs_of
from neuroevo.detectors.series.views import VIEWS
from neuroevo.metrics.ranges import average_precisions, runs_of
from neuroevo.reporting.files import save_figure
from neuroevo.tasks.series_sets import LabelledSeries, packed_collections

LEAST_INCIDENTS, MOST_LABELLED = 6, 10
COUNTS = (0, 1, 2, 5, 10)
Figures = dict[str, float]


def _incidents(series: LabelledSeries) -> np.ndarray:
    return runs_of(series.labels[series.training :]) + series.training


def _cut(series: LabelledSeries, known: int | None = None) -> int:
    """Halfway from the last labelled incident to the next. By default, half of them are labelled."""
    incidents = _incidents(series)
    known = known or min(len(incidents) // 2, MOST_LABELLED)
    return int(incidents[known - 1, 1] + incidents[known, 0]) // 2


def _by_collection(
    study: SeriesRun,
    part: str,
    measure: Callable[[LabelledSeries, int], Figures],
    least: int = LEAST_INCIDENTS,
) -> Table:
    found = {}
    for name in packed_collections():
        files = [file for file in study.files(name) if len(_incidents(file)) >= least]
        found[name] = [
            means(study.over_seeds(f"{part}/{file.name}", partial(measure, file))) for file in files
        ]
    found["all"] = [figures for results in found.values() for figures in results]
    columns = {f"{name} ({len(results)})": means(results) for name, results in found.items() if results}
    return [{"": key} | {name: results[key] for name, results in columns.items()} for key in found["all"][0]]


def against_rivals(study: SeriesRun) -> dict[str, Table]:
    def measure(series: LabelledSeries, seed: int) -> Figures:
        cut, rows = _cut(series), np.ascontiguousarray(series.rows)
        given = on_a_grid([rows[:cut]], series.labels[:cut].astype(float), [None], None)
        base = SeriesBaseModel(given, Settings(0.01, study.effort, seed), VIEWS)
        examples, later = base.examples, inputs_of(base.model, rows, np.full(len(rows), np.nan))[cut:]
        chosen, y, weights = examples.sample(np.random.default_rng(seed))
        x, layout = examples.inputs[chosen], examples.layout
        views = np.setdiff1d(np.arange(layout.width), layout.of_channels)

        def scores(network: Spec | None) -> np.ndarray:
            return taught_scores(with_network(examples, network), later)

        ours = evolved(examples, study.effort, seed, torch.device("cpu"))
        found = {
            "no labels": study.fit(rows[: series.training], seed).decision_function(rows)[cut:],
            "the blend, fitted up to the cut": later[:, 0],
            "NoveltyDetector": study.taught(rows[:cut], series.labels[:cut], seed).decision_function(rows)[
                cut:
            ],
            "its network alone": answers(Feedback.of(layout, ours.network), later),
            "random search": scores(randomly_searched(examples, study.effort, seed).network),
            "logistic regression": logistic(x, y, weights)(later),
            "logistic regression, without channels": logistic(x[:, views], y, weights)(later[:, views]),
            "gradient boosting": boosting(x, y, weights)(later),
            "best single view": later[
                :, 1 + average_precisions(x.T[1 : 1 + layout.signals], y, weights).argmax()
            ],
        }
        return {
            name: average_precision_score(series.labels[cut:], method_scores)
            for name, method_scores in found.items()
        }

    return {"Average precision, by collection (files)": _by_collection(study, "rivals", measure)}


def by_count(study: SeriesRun) -> dict[str, Table]:
    """On the same later rows whatever the count, of the series that have enough incidents."""

    def measure(series: LabelledSeries, seed: int) -> Figures:
        last, rows, found = _cut(series, max(COUNTS)), series.rows, {}
        for count in COUNTS:
            cut = _cut(series, count) if count else series.training
            labels = np.where(np.arange(cut) < series.training, np.nan, series.labels[:cut])
            scores = study.taught(rows[:cut], labels, seed).decision_function(rows)
            found[str(count)] = average_precision_score(series.labels[last:], scores[last:])
        return found

    table = _by_collection(study, "counts", measure, 2 * max(COUNTS))
    _plot(study, [[*row.values()][-1] for row in table], [*table[0]][-1])
    return {"Average precision by the number of labelled incidents": table}


def _plot(study: SeriesRun, precisions: list[float], files: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(5.5, 3.4), layout="constrained")
    axes = figure.subplots()
    axes.plot(COUNTS, precisions, "o-", color="#2166ac")
    axes.set(xlabel="labelled incidents", ylabel="average precision", xticks=COUNTS, ylim=(0, 1))
    axes.set_title(f"Mean over the series with {2 * max(COUNTS)} incidents or more {files[4:]}", size=10)
    axes.grid(alpha=0.3)
    save_figure(study.log.path.with_name("counts.png"), figure, dpi=110)


def with_rough_labels(study: SeriesRun) -> dict[str, Table]:
    def measure(series: LabelledSeries, seed: int) -> Figures:
        cut, found = _cut(series), {}
        spans = runs_of(series.labels[:cut])
        lengths = np.diff(spans)
        for name, marked in {
            "late by half their length": spans + lengths // 2,
            "three times as wide": spans + lengths * [-1, 1],
            "every other one, and the rest marked normal": spans[::2],
        }.items():
            labels = np.zeros(cut)
            for start, stop in marked.clip(0):
                labels[start:stop] = 1
            scores = study.taught(series.rows[:cut], labels, seed).decision_function(series.rows)
            found[name] = average_precision_score(series.labels[cut:], scores[cut:])
        return found

    return {"Average precision with rough labels": _by_collection(study, "rough", measure)}
