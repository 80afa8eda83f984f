"""``neuroevo evolve``."""

import sys
from functools import partial
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from neuroevo.cli.config import build, typed
from neuroevo.cli.console import short_errors
from neuroevo.cli.hydra_command import run_with_hydra
from neuroevo.cli.resuming import key_of, remembered, with_remembered


def main() -> None:
    with short_errors():
        sys.argv[1:] = with_remembered(sys.argv[1:])
    run_with_hydra("evolve", _evolve)


def _evolve(config: DictConfig, folder: Path) -> None:
    import torch

    from neuroevo.cli.choices import with_choices
    from neuroevo.cli.csv_task import CsvTask
    from neuroevo.evolve.evolve import evolve
    from neuroevo.evolve.evolve_settings import EvolveSettings, Study
    from neuroevo.evolve.summary import table
    from neuroevo.neat.settings import SearchSettings

    settings, task = typed(EvolveSettings, config, skip=("task", "search")), build(config, "task")
    overrides = list(HydraConfig.get().overrides.task)
    if settings.threads:
        torch.set_num_threads(settings.threads)
    given, earlier = typed(SearchSettings, config.search, "search."), Path(settings.resume or folder)
    study = Study(task, with_choices(given, overrides, earlier), settings)
    search = partial(evolve, folder=folder, overrides=remembered(overrides))
    summary = (
        task.run(study, folder, [*map(key_of, overrides)], search)
        if isinstance(task, CsvTask)
        else search(study)
    )
    if "runs" in summary:
        print(f"\n{table(summary)}\n")
    print(f"Saved in {folder}")
    if not summary.get("finished", True):
        raise KeyboardInterrupt
