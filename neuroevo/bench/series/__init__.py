"""``suite=series``: ``NoveltyDetector`` on public series against its peers, its thresholds, and its cost."""

from dataclasses import dataclass, field
from pathlib import Path

from neuroevo.bench.results import ResultLog, report
from neuroevo.bench.series import accuracy, generated, leaderboard, paging, scan_cost, speed, thresholds
from neuroevo.bench.series.study import SeriesRun
from neuroevo.errors import require_between, require_some_of

PARTS = {
    "accuracy": accuracy.against_peers,
    "mackey_glass": generated.mackey_glass,
    "skab": thresholds.on_skab,
    "stationary": thresholds.on_stationary_data,
    "drift": generated.drift,
    "ablation": accuracy.ablation,
    "held_back": accuracy.held_back,
    "scan": accuracy.scanning,
    "scan_cost": scan_cost.measure,
    "leaderboard": leaderboard.measure,
    "ecg": accuracy.heartbeats,
    "alarms": paging.on_incidents,
    "turbine": paging.on_a_turbine,
    "budgets": paging.against_budgets,
    "long_runs": paging.long_runs,
    "speed": speed.measure,
    "width": speed.against_width,
}


@dataclass
class SeriesSuite:
    """conf/suite/series.yaml explains each setting."""

    parts: list[str] = field(default_factory=lambda: list(PARTS))
    seeds: int = 3
    stationary_seeds: int = 20
    effort: float = 1.0
    most_files: int | None = None

    def __post_init__(self) -> None:
        require_some_of("parts", self.parts, PARTS)
        require_between("seeds", self.seeds, 1)
        require_between("stationary_seeds", self.stationary_seeds, 1)
        require_between("most_files", 1 if self.most_files is None else self.most_files, 1)

    def run(self, folder: Path) -> None:
        log = ResultLog(folder / "results.json", {"effort": self.effort})
        study = SeriesRun(log, self.seeds, self.stationary_seeds, self.effort, self.most_files)
        for part in self.parts:
            report(folder / f"{part}.md", PARTS[part](study))
