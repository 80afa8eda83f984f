"""One training run of a kernel network, and the folder that it leaves."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from neuroevo._runtime.device import resolve_device
from neuroevo.detectors.kernel_detector import KernelDetector
from neuroevo.errors import InputError, require_between, require_one_of
from neuroevo.evolve.folder import RunFolder
from neuroevo.models.ebfdd import EBFDD, RBFDD
from neuroevo.models.ebfdd.network import KernelNetwork
from neuroevo.models.ebfdd.recipe import Recipe
from neuroevo.reporting.kernel_figures import Ellipses, plane_figure, roc_figure, score_figure
from neuroevo.tasks.uci_tasks import TrainingTask

NETWORKS: dict[str, type[KernelNetwork]] = {"ebfdd": EBFDD, "rbfdd": RBFDD}
COST_TERMS = ("fit", "size", "weights")
CALIBRATION_SHARE = 0.2


@dataclass
class ModelSettings(Recipe):
    network: str = "ebfdd"

    def __post_init__(self) -> None:
        require_one_of("network", self.network, NETWORKS)
        try:
            super().__post_init__()
        except ValueError as error:
            raise InputError(str(error)) from error


@dataclass
class TrainSettings:
    seed: int = 0
    device: str = "auto"
    false_alarm_rate: float = 0.05

    def __post_init__(self) -> None:
        require_between("seed", self.seed, 0, 2**32 - 1)
        require_between("false_alarm_rate", self.false_alarm_rate, 1e-6, 0.5)


def train(task: TrainingTask, choice: ModelSettings, settings: TrainSettings, folder: Path) -> dict[str, Any]:
    """Fit, calibrate and test a detector, write the run into ``folder``, and return its summary."""
    device, run = resolve_device(settings.device), RunFolder(folder)
    data = task.split(settings.seed)
    held_out, fitting = np.split(data.train, [round(CALIBRATION_SHARE * len(data.train))])
    rows, recipe = torch.from_numpy(fitting).to(device), asdict(choice)
    model = NETWORKS[recipe.pop("network")].from_data(rows, seed=settings.seed, **recipe)
    with torch.no_grad():
        start, before = _ellipses(model), model.novelty(data.test).cpu().numpy()

    with SummaryWriter(str(folder)) as board:
        _fit(model, rows, board)
        detector = KernelDetector.from_model(model, held_out, settings.false_alarm_rate)
        detector.save(run.detector)
        scores = detector.decision_function(data.test)
        test = _measures(data.novel, before, scores, detector.threshold_)
        for name, value in test.items():
            board.add_scalar(f"test/{name}", value)

    figures = {
        "roc": roc_figure(data.novel, before, scores),
        "scores": score_figure(data.novel, scores, detector.threshold_),
    }
    if fitting.shape[1] == 2:
        figures["kernels"] = plane_figure(data, start, _ellipses(model), detector)
    run.save_figures(figures)
    counts = {"fitted": len(fitting), "calibration": len(held_out), "test": len(data.test)}
    summary = {"rows": counts, "kernels": len(start.means), "threshold": detector.threshold_, "test": test}
    run.save_summary(summary)
    return summary


def _fit(model: KernelNetwork, rows: Tensor, board: SummaryWriter) -> None:
    with tqdm(total=model.recipe.total_steps(len(rows)), desc="training", unit="step") as bar:

        def observe(step: int, terms: Tensor) -> None:
            values = terms.tolist()
            for name, value in zip(COST_TERMS, values, strict=True):
                board.add_scalar(f"cost/{name}", value, step)
            bar.set_postfix(cost=f"{sum(values):.4f}", refresh=False)
            bar.update()

        try:
            model.fit(rows, observe)
        except ValueError as error:
            raise InputError(str(error)) from error


def _ellipses(model: KernelNetwork) -> Ellipses:
    return Ellipses(model.means.detach().cpu().numpy(), model.covariances.detach().cpu().numpy())


def _measures(
    novel: np.ndarray, before: np.ndarray, scores: np.ndarray, threshold: float
) -> dict[str, float]:
    alarms = scores >= threshold
    found, false_alarms = float(alarms[novel].mean()), float(alarms[~novel].mean())
    return {
        # A record is an event of one row, so event AUROC is the plain AUC.
        "event_auroc": float(roc_auc_score(novel, scores)),
        "event_auroc_before_training": float(roc_auc_score(novel, before)),
        "pa": (found + 1 - false_alarms) / 2,
        "chance_pa": 0.5,
        "detection_rate": found,
        "false_alarm_rate": false_alarms,
    }
