"""``neuroevo benchmark``. A suite is a dataclass of its settings, with ``run(folder)``."""

from pathlib import Path

from omegaconf import DictConfig

from neuroevo.cli.config import build
from neuroevo.cli.hydra_command import run_with_hydra


def main() -> None:
    run_with_hydra("benchmark", _benchmark)


def _benchmark(config: DictConfig, folder: Path) -> None:
    build(config, "suite").run(folder)
