"""An ECG record, labelled up to its tenth abnormal beat."""

from functools import partial

import numpy as np

from neuroevo.bench.results import Table
from neuroevo.bench.rivals.supervised import logistic
from neuroevo.bench.series.study import SeriesRun, means, quietly
from neuroevo.detectors.estimator import NoveltyDetector
from neuroevo.detectors.fitting import ConditionedBaseModel, teach
from neuroevo.detectors.series.fitting import inputs_of
from neuroevo.detectors.series.views import VIEWS
from neuroevo.tables.schema import Schema
from neuroevo.tasks.ecg import read_record

RECORDS, BEATS = (119, 201), 10


def from_ten_beats(study: SeriesRun) -> dict[str, Table]:
    def measure(record: int, seed: int) -> dict[str, float]:
        whole = read_record(record)[0]
        rows, cut = np.ascontiguousarray(whole.rows), int(whole.events[BEATS - 1, 1])
        labels, schema = np.where(np.arange(cut) < whole.lead_in, np.nan, 0.0), Schema.of(rows)
        for start, stop in whole.events[:BEATS]:
            labels[start:stop] = 1
        detector = NoveltyDetector(effort=study.effort, random_state=seed)
        given, settings = detector.prepare([rows[:cut]], labels, schema, [None])
        base = ConditionedBaseModel(given, settings, VIEWS, None)
        with quietly():
            detector.finish(base, teach(base, settings), given, schema)
        inputs, (chosen, y, weights) = (
            inputs_of(base.model, rows, np.full(len(rows), np.nan)),
            base.examples.sample(np.random.default_rng(seed)),
        )
        scores = {
            "NoveltyDetector": detector.decision_function(rows),
            "its blend": inputs[:, 0],
            "logistic regression": logistic(base.examples.inputs[chosen], y, weights)(inputs),
        }
        later = whole.excerpt(0, len(rows), cut)
        return {
            name: float(later.event_shares(method_scores).mean()) for name, method_scores in scores.items()
        }

    table: Table = [
        {"record": record} | means(study.over_seeds(f"ten_beats/{record}", partial(measure, record)))
        for record in RECORDS[: study.most_files]
    ]
    return {"AUROC over the later beats": table}
