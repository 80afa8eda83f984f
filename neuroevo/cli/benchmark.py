"""``neuroevo benchmark``. A suite is a dataclass of its settings, with ``run(folder)``."""

import hydra
from omegaconf import DictConfig

from neuroevo.cli.config import CONFIG_PATH, build, run_folder, short_errors


@hydra.main(config_path=CONFIG_PATH, config_name="benchmark", version_base="1.3")
def main(config: DictConfig) -> None:
    with short_errors():
        build(config, "suite").run(run_folder())
