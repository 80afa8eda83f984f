"""``evolve task=csv``: a run folder for a detector fitted to the user's own table."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from omegaconf import MISSING

from neuroevo.cli.console import told_warnings
from neuroevo.cli.outputs import check_outputs
from neuroevo.errors import InputError
from neuroevo.runs.folder import RunFolder
from neuroevo.tables.options import ColumnOptions, ReadOptions

# The rest of conf/evolve.yaml steers a search on a labelled task, and would be ignored here.
APPLICABLE = ("task", "seed", "threads", "hydra")


@dataclass
class CsvTask(ReadOptions, ColumnOptions):
    path: str | None = None
    kind: str | None = None
    false_alarm_rate: float = MISSING
    effort: float = MISSING
    adapt: bool = MISSING
    false_alarms: str | None = None
    least_duration: str | None = None

    def run(self, seed: int, folder: Path, overridden: Sequence[str]) -> None:
        # Here, because evolve imports this module whatever the task.
        from neuroevo.cli.training import FitSettings, fit, report_on_training
        from neuroevo.cli.training_data import read_training_data

        if others := [key for key in overridden if key.split(".")[0] not in APPLICABLE]:
            raise InputError(
                f"{others[0]} does not apply to task=csv, whose search is set by task.effort and seed"
            )
        if self.path is None:
            raise InputError("task=csv needs a file of normal data, as in task.path=normal.csv")
        path, run = Path(self.path).expanduser(), RunFolder(folder)
        check_outputs({"detector": run.detector, "report": run.report, "summary": run.summary}, [path])
        with told_warnings() as notes:
            data = read_training_data([path], options=self, roles=self)
            paging = self.false_alarms, self.least_duration
            detector = fit(
                data, FitSettings(self.kind, self.false_alarm_rate, self.effort, self.adapt, seed, *paging)
            )
            detector.save(run.detector)
            scored = report_on_training(detector, data, run.report, notes)
        summary: dict[str, Any] = {
            "task": "csv",
            "path": str(path),
            "seed": seed,
            "kind": detector.kind,
            "columns": data.columns.to_fields(),
            "threshold": detector.threshold_,
            "training": {
                "rows": len(data.files[0].values),
                "flagged_rows": scored.flagged,
                "alarms": scored.alarm_count,
            },
            "learnt": detector.describe(),
            "warnings": notes,
        }
        run.save_summary(summary)
        print(f"Saved in {folder}")
