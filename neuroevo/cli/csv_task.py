"""``evolve task=csv``: a run folder for a detector fitted to the user's own table."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from omegaconf import MISSING

from neuroevo._runtime.atomic import write_atomically
from neuroevo.cli.console import told_warnings
from neuroevo.cli.outputs import check_outputs
from neuroevo.errors import InputError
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
        path = Path(self.path).expanduser()
        detector_file, report, summary_file = (
            folder / name for name in ("detector.safetensors", "report.html", "summary.json")
        )
        check_outputs({"detector": detector_file, "report": report, "summary": summary_file}, [path])
        with told_warnings() as notes:
            data = read_training_data([path], options=self, roles=self)
            detector = fit(data, FitSettings(self.kind, self.false_alarm_rate, self.effort, self.adapt, seed))
            detector.save(detector_file)
            scored = report_on_training(detector, data, report, notes)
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
        write_atomically(summary_file, json.dumps(summary, indent=2).encode())
        print(f"Saved in {folder}")
