"""The folder that a run leaves, whichever command made it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from neuroevo._runtime.atomic import write_atomically

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SUMMARY, DETECTOR = "summary.json", "detector.safetensors"


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def detector(self) -> Path:
        return self.path / DETECTOR

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    @property
    def summary(self) -> Path:
        return self.path / SUMMARY

    def save_figures(self, figures: Mapping[str, "Figure"]) -> None:
        from neuroevo.reporting.files import save_figure

        for name, figure in figures.items():
            save_figure(self.path / f"{name}.png", figure)

    def save_summary(self, summary: Mapping[str, Any]) -> None:
        write_atomically(self.summary, json.dumps(summary, indent=2).encode())
