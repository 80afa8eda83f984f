"""The thesis's rows: each one's task, its published figures, and the thresholds of its rivals."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any, NamedTuple

import yaml

from neuroevo.bench.rivals.controls import CoinFlip, NearestNeighbours, OneClassSVM, Rival
from neuroevo.bench.rivals.gwr import GrowWhenRequired
from neuroevo.bench.rivals.koad import KOAD
from neuroevo.bench.rivals.v_detector import VDetector
from neuroevo.neat.settings import SearchSettings
from neuroevo.tasks.ecg import ECG
from neuroevo.tasks.hard_disk import HardDisk
from neuroevo.tasks.labelled import LabelledTask
from neuroevo.tasks.mackey_glass import MackeyGlass
from neuroevo.tasks.records import Biomed, BreastCancer, Iris


class Published(NamedTuple):
    """Tables 5.6, 5.8, 5.10, 5.12, 5.14 and 5.15."""

    mean: float
    sd: float
    best: float
    worst: float
    found: float
    passed: float
    hidden: float
    plastic: float
    fixed: float


@dataclass(frozen=True)
class Row:
    task: LabelledTask
    evolved: Published
    rivals: Mapping[str, tuple[Rival, float]]  # table 5.5's detector, and its published mean PA
    changes: Mapping[str, Any] = field(default_factory=dict)  # to search=thesis


def _records(gwr: tuple[float, float, float], v_detector: tuple[float, float], svm: float) -> dict[str, Any]:
    return _shared(gwr, v_detector) | {"svm": (OneClassSVM(), svm)}


def _series(
    gwr: tuple[float, float, float], v_detector: tuple[float, float], koad: tuple[float, float, float]
) -> dict[str, Any]:
    return _shared(gwr, v_detector) | {"koad": (KOAD(*koad[:2]), koad[2])}


def _shared(gwr: tuple[float, float, float], v_detector: tuple[float, float]) -> dict[str, Any]:
    return {
        "gwr": (GrowWhenRequired(*gwr[:2]), gwr[2]),
        "v_detector": (VDetector(v_detector[0]), v_detector[1]),
    }


_ECG_RIVALS = _series((0.92, 0.3, 0.534), (0.45, 0.540), (0.01, 0.25, 0.760))
ROWS = {
    "biomed": Row(
        Biomed(),
        Published(0.771, 0.046, 0.852, 0.588, 0.722, 0.821, 3.1, 3.33, 7.98),
        _records((0.97, 0.1, 0.756), (0.05, 0.814), 0.665),
    ),
    "breast_cancer": Row(
        BreastCancer(),
        Published(0.942, 0.024, 0.972, 0.865, 0.932, 0.952, 3.31, 6.34, 9.12),
        _records((0.92, 0.1, 0.914), (0.2, 0.962), 0.955),
    ),
    "iris_setosa": Row(
        Iris("setosa"),
        Published(0.947, 0.057, 1.0, 0.763, 0.957, 0.936, 0.18, 3.88, 2.88),
        _records((0.92, 0.1, 0.921), (0.21, 0.835), 0.970),
    ),
    "iris_versicolor": Row(
        Iris("versicolor"),
        Published(0.904, 0.070, 0.970, 0.605, 0.938, 0.870, 1.67, 3.25, 5.52),
        _records((0.88, 0.3, 0.879), (0.4, 0.647), 0.895),
    ),
    "iris_virginica": Row(
        Iris("virginica"),
        Published(0.901, 0.073, 0.985, 0.546, 0.938, 0.865, 2.61, 2.92, 6.79),
        _records((0.92, 0.1, 0.783), (0.38, 0.843), 0.804),
    ),
    "mackey_glass": Row(
        MackeyGlass(),
        Published(0.859, 0.034, 0.891, 0.641, 0.865, 0.853, 4.85, 4.07, 10.6),
        _series((0.99, 0.3, 0.674), (0.1, 0.802), (0.02, 0.03, 0.809)),
    ),
    "hard_disk": Row(
        HardDisk(),
        Published(0.818, 0.085, 0.933, 0.542, 0.891, 0.744, 5.86, 4.2, 11.96),
        _series((0.90, 0.1, 0.492), (0.11, 0.485), (0.001, 0.05, 0.504)),
    ),
    "ecg": Row(ECG(), Published(0.654, 0.148, 0.846, 0.422, 0.549, 0.759, 0.16, 1.96, 2.46), _ECG_RIVALS),
    "ecg_linear": Row(
        ECG(),
        Published(0.796, 0.036, 0.869, 0.695, 0.878, 0.713, 1.86, 2.2, 4.17),
        _ECG_RIVALS,
        {"activations": ["linear"], "bias": False},
    ),
}

# What tuning chooses from, besides table 5.5's detector. The alarm threshold is then tuned freely.
CANDIDATES: dict[str, list[Rival]] = {
    "gwr": [GrowWhenRequired(activity) for activity in (0.8, 0.95, 0.99)],
    "v_detector": [VDetector(self_threshold) for self_threshold in (0.05, 0.2, 0.4)],
    "svm": [OneClassSVM(nu) for nu in (0.2, 0.5)],
    "koad": [KOAD(0.003, 0.1), KOAD(0.03, 0.3)],
    "neighbours": [NearestNeighbours(k) for k in (1, 5)],
    "coin": [CoinFlip()],
}


def preset(name: str, **changes: Any) -> SearchSettings:
    """``search=<name>``, with changes."""
    text = (files("neuroevo.conf") / "search" / f"{name}.yaml").read_text()
    return SearchSettings(**yaml.safe_load(text) | changes)
