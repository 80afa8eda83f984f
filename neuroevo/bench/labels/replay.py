"""The collections replayed as a service would meet them, with a verdict and an update after each alarm."""

import copy
from functools import partial

import numpy as np

from neuroevo.bench.results import Table
from neuroevo.bench.series.study import SeriesRun, quietly
from neuroevo.detectors.estimator import NoveltyDetector
from neuroevo.metrics.incidents import LEEWAY, Tally, incidents_in, tally
from neuroevo.tasks.series_sets import LabelledSeries, packed_collections

PIECE_ROWS = 50
Spans = list[tuple[int, int]]


def replayed(detector: NoveltyDetector, series: LabelledSeries) -> Spans:
    """Its alarms. One is called real if it opens where it would count as finding an incident."""
    rows, leeway, alarms = series.rows, LEEWAY["series"], Spans()
    learnt, now, stream = series.training, 0, detector.stream()
    while now < len(rows):
        stream.extend(rows[now : (now := min(now + PIECE_ROWS, len(rows)))])
        listed, goes_on = (
            [alarm for alarm in stream.alarms() if alarm.start >= series.training],
            now < len(rows),
        )
        closed = [(alarm.start, alarm.end + 1) for alarm in listed if not (alarm.is_open and goes_on)]
        alarms += closed
        if goes_on and closed:
            verdicts = np.full(now - learnt, np.nan)
            for start, stop in closed:
                is_real = series.labels[max(start - leeway.late + 1, 0) : start + leeway.early + 1].any()
                verdicts[max(start - learnt, 0) : max(stop - learnt, 0)] = is_real
            with quietly():
                detector = copy.copy(detector).update(rows[learnt:now], verdicts)
            learnt, state, stream = now, stream.to_stored(), detector.stream()
            stream.restore_from(state, "the state")
    return alarms


def in_second_half(series: LabelledSeries, alarms: Spans) -> Tally:
    half, leeway = (series.training + len(series.rows)) // 2, LEEWAY["series"]
    spans = np.array([span for span in alarms if span[0] >= half], int).reshape(-1, 2) - half
    return tally(incidents_in(series.labels[half:], leeway), spans, len(series.rows) - half, leeway)


def with_verdicts(study: SeriesRun) -> dict[str, Table]:
    def measure(series: LabelledSeries, seed: int) -> list[int]:
        detector = study.fit(series.rows[: series.training], seed)
        with quietly():
            plain = [(alarm.start, alarm.end + 1) for alarm in detector.alarms(series.rows)]
        before, after = in_second_half(series, plain), in_second_half(series, replayed(detector, series))
        lost = (np.isfinite(before.delays) & np.isnan(after.delays)).sum()
        return [before.found, before.false, after.found, after.false, int(lost)]

    totals = {
        name: np.sum(
            [study.over_seeds(f"replay/{file.name}", partial(measure, file)) for file in study.files(name)],
            (0, 1),
        )
        for name in packed_collections()
    }
    totals["all"] = sum(totals.values())
    columns = "found", "false", "found, with verdicts", "false, with verdicts", "found only without"
    table = [
        {"collection": name} | dict(zip(columns, counts.tolist(), strict=True))
        for name, counts in totals.items()
    ]
    return {"Replay: alarms in the second halves": table}
