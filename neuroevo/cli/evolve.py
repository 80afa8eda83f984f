"""``neuroevo evolve``."""

import sys
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from omegaconf import DictConfig

from neuroevo.cli.config import CONFIG_PATH, build, run_folder, short_errors, typed
from neuroevo.errors import InputError

# These belong to one start of a search, and `resume=` does not bring them back.
PER_START = ("resume", "threads", "device", "backend")


def main() -> None:
    with short_errors():
        sys.argv[1:] = [*sys.argv[1:], *_remembered_overrides(sys.argv[1:])]
    _evolve()


def _key(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def _remembered_overrides(arguments: list[str]) -> list[str]:
    """What ``resume=FOLDER`` implies: that run's overrides and its folder, where not given anew."""
    given = {_key(argument): argument for argument in arguments}
    if "resume" not in given:
        return []
    from neuroevo.runs import checkpoint

    try:
        folder = OverridesParser.create().parse_override(given["resume"]).value()
    except HydraException as error:
        raise InputError(
            f"cannot read {given['resume']}: quote the folder, as in \"resume='a, b'\""
        ) from error
    if folder is None:
        return []
    earlier = checkpoint.read(Path(str(folder))).fields["overrides"]
    same_folder = f"hydra.run.dir={given['resume'].partition('=')[2]}"
    return [override for override in [*earlier, same_folder] if _key(override) not in given]


@hydra.main(config_path=CONFIG_PATH, config_name="evolve", version_base="1.3")
def _evolve(config: DictConfig) -> None:
    import torch

    from neuroevo.cli.csv_task import CsvTask
    from neuroevo.neat.settings import SearchSettings
    from neuroevo.runs.evolve import evolve
    from neuroevo.runs.evolve_settings import EvolveSettings, Study
    from neuroevo.runs.summary import table

    with short_errors():
        settings = typed(EvolveSettings, config, skip=("task", "search"))
        task = build(config, "task")
        if settings.threads:
            torch.set_num_threads(settings.threads)
        if isinstance(task, CsvTask):
            task.run(settings.seed, run_folder(), [*map(_key, HydraConfig.get().overrides.task)])
            return
        study = Study(task, typed(SearchSettings, config.search, "search."), settings)
        overrides = [
            override for override in HydraConfig.get().overrides.task if _key(override) not in PER_START
        ]
        summary = evolve(study, run_folder(), overrides)
        print(f"\n{table(summary)}\n\nSaved in {run_folder()}")
        if not summary["finished"]:
            raise KeyboardInterrupt
