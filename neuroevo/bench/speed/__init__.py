"""``suite=speed``: everything is measured side by side in one run, so trust the ratios."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import torch

from neuroevo._runtime.atomic import write_atomically
from neuroevo._runtime.device import hardware_name, resolve_device
from neuroevo._runtime.notices import compile_notice
from neuroevo.bench.results import markdown_table
from neuroevo.bench.speed.timing import Bench
from neuroevo.errors import InputError, require_between, require_some_of
from neuroevo.reporting.files import write_csv

# Each is a module with `measure(bench)`, which gives the rows of a table.
PARTS = ("evaluation", "general", "race", "breeding", "scaling", "commands", "everyday", "code", "memory")


@dataclass
class SpeedSuite:
    parts: list[str]
    networks: int
    repeats: int
    device: str
    baseline: str | None = None

    def __post_init__(self) -> None:
        require_some_of("parts", self.parts, PARTS)
        require_between("networks", self.networks, 100)
        require_between("repeats", self.repeats, 1)
        if self.baseline and not Path(self.baseline, "neuroevo").is_dir():
            raise InputError(f"baseline must be a checkout of neuroevo, and {self.baseline} is none")

    def run(self, folder: Path) -> None:
        baseline = Path(self.baseline).resolve() if self.baseline else None
        bench = Bench(self.networks, self.repeats, resolve_device(self.device), folder, baseline)
        machines = dict.fromkeys(map(hardware_name, (torch.device("cpu"), bench.device)))
        report = f"{' and '.join(machines)}, torch {torch.__version__}, median of {self.repeats}\n"
        print(report)
        with compile_notice():
            for part in self.parts:
                rows = import_module(f"{__name__}.{part}").measure(bench)
                write_csv(folder / f"{part}.csv", rows)
                section = f"## {part.capitalize()}\n\n{markdown_table(rows, digits=2)}"
                print(section)
                report += f"\n{section}"
                write_atomically(folder / "speed.md", report.encode())
