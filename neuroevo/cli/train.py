"""``neuroevo train``."""

import hydra
from omegaconf import DictConfig

from neuroevo.cli.config import CONFIG_PATH, build, run_folder, short_errors, typed
from neuroevo.errors import InputError


@hydra.main(config_path=CONFIG_PATH, config_name="train", version_base="1.3")
def main(config: DictConfig) -> None:
    from neuroevo.runs.train import TrainSettings, train
    from neuroevo.tasks.uci import SOURCES
    from neuroevo.tasks.uci_tasks import TrainingTask

    with short_errors():
        task = build(config, "task")
        if not isinstance(task, TrainingTask):
            raise InputError(f"this task is for `neuroevo evolve`; train takes task={'|'.join(SOURCES)}|arc")
        settings = typed(TrainSettings, config, skip=("model", "task"))
        test = train(task, build(config, "model"), settings, run_folder())["test"]
        print(
            f"AUC {test['event_auroc']:.4f} ({test['event_auroc_before_training']:.4f} before training). "
            f"Flagged {test['detection_rate']:.1%} of novel "
            f"and {test['false_alarm_rate']:.1%} of normal rows.\n"
            f"Written to {run_folder()}"
        )
