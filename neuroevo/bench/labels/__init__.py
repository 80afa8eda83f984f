"""``suite=labels``: what a few labelled incidents are worth to ``NoveltyDetector``."""

from dataclasses import dataclass, field
from pathlib import Path

from neuroevo.bench.labels import cost, heartbeats, other_kinds, ranking, records, replay
from neuroevo.bench.results import ResultLog, report
from neuroevo.bench.series.study import SeriesRun
from neuroevo.errors import require_between, require_some_of

PARTS = {
    "rivals": ranking.against_rivals,
    "counts": ranking.by_count,
    "rough": ranking.with_rough_labels,
    "other_kinds": other_kinds.still_found,
    "replay": replay.with_verdicts,
    "ecg": heartbeats.from_ten_beats,
    "records": records.from_ten_records,
    "cost": cost.of_learning,
}


@dataclass
class LabelsSuite:
    """conf/suite/labels.yaml explains each setting."""

    parts: list[str] = field(default_factory=lambda: list(PARTS))
    seeds: int = 1
    effort: float = 1.0
    most_files: int | None = None

    def __post_init__(self) -> None:
        require_some_of("parts", self.parts, PARTS)
        require_between("seeds", self.seeds, 1)
        require_between("most_files", 1 if self.most_files is None else self.most_files, 1)

    def run(self, folder: Path) -> None:
        log = ResultLog(folder / "results.json", {"effort": self.effort})
        study = SeriesRun(log, self.seeds, self.seeds, self.effort, self.most_files)
        for part in self.parts:
            report(folder / f"{part}.md", PARTS[part](study))
