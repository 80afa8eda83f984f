"""VUS-PR by the rules of the TSB-AD leaderboard (Liu and Paparrizos, 2024), to set beside its entries.

Each file is fitted on the rows that its name gives, and measured whole, training rows included, with its own
window. The figure is the plain mean over the files.
"""

from functools import partial

from tqdm import tqdm

from neuroevo.bench.results import Table
from neuroevo.bench.series.study import SeriesRun, means
from neuroevo.detectors.scan import scan
from neuroevo.metrics.ranges import vus_pr, widest_buffer
from neuroevo.tasks.series_sets import LabelledSeries, read_tsb_ad


def measure(study: SeriesRun) -> dict[str, Table]:
    files, found = read_tsb_ad()[: study.most_files], []
    for series in tqdm(files, "TSB-AD", disable=None):
        found.append(means(study.over_seeds(f"leaderboard/{series.name}", partial(_figures, study, series))))
    by_file = [
        {"file": series.name, "window": widest_buffer(series.rows)} | figures
        for series, figures in zip(files, found, strict=True)
    ]
    return {"TSB-AD: VUS-PR over whole files": [{"files": len(files)} | means(found)], "By file": by_file}


def _figures(study: SeriesRun, series: LabelledSeries, seed: int) -> dict[str, float]:
    detector = study.fit(series.rows[: series.training], seed)
    scores = {
        "live": detector.decision_function(series.rows),
        "with hindsight": detector.decision_function(series.rows, hindsight=True),
        "scan": scan(series.rows, effort=study.effort, random_state=seed).scores,
    }
    return {name: vus_pr(series.labels, own, widest_buffer(series.rows)) for name, own in scores.items()}
