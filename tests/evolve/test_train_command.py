"""``neuroevo train`` and its configs."""

import json
import runpy
import sys
from dataclasses import asdict, dataclass
from pathlib import Path

import pytest
from hydra import compose, initialize_config_module
from sklearn.metrics import roc_auc_score
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import neuroevo
from neuroevo.cli.config import build
from neuroevo.models.ebfdd.recipe import PRESETS
from neuroevo.tasks.uci import SOURCES
from neuroevo.tasks.uci_tasks import ArcTask

SCRIPT = Path(__file__).parents[2] / "scripts" / "train.py"


@dataclass
class OtherTask:
    """Stands for a task of another command."""


@pytest.fixture
def run(tmp_path, monkeypatch):
    def run(*overrides):
        quiet = ["hydra/job_logging=none", "hydra/hydra_logging=none"]
        monkeypatch.setattr(sys, "argv", ["train.py", *overrides, *quiet, f"hydra.run.dir={tmp_path}"])
        runpy.run_path(str(SCRIPT), run_name="__main__")

    return run


def configured(group, name):
    with initialize_config_module("neuroevo.conf", version_base="1.3"):
        return build(compose("train", [f"{group}={name}"]), group)


def test_a_run_leaves_a_detector_costs_and_figures(run, tmp_path):
    run("task=arc", "model.steps=7", "seed=3")
    data, detector = ArcTask().split(3), neuroevo.load(tmp_path / "detector.safetensors")
    test = json.loads((tmp_path / "summary.json").read_text())["test"]
    assert test["event_auroc"] == roc_auc_score(data.novel, detector.decision_function(data.test)) > 0.85
    assert test["false_alarm_rate"] == detector.predict(data.test[~data.novel]).mean() < 0.12
    events = EventAccumulator(str(tmp_path)).Reload()
    assert [len(events.Scalars(f"cost/{term}")) for term in ("fit", "size", "weights")] == [7, 7, 7]
    assert {path.name for path in tmp_path.glob("*.png")} == {"roc.png", "scores.png", "kernels.png"}


def test_landsat_runs(run, tmp_path, real_data):
    run("model=rbfdd", "task=landsat")
    assert json.loads((tmp_path / "summary.json").read_text())["test"]["event_auroc"] > 0.97


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("model.kernels=0", "model.kernels must be"),
        ("task.normal=[9]", "task.normal must be one of"),
        ("task.normal=[]", "some but not all"),
        ("false_alarm_rate=2", "false_alarm_rate must be"),
        (f"task._target_={__name__}.OtherTask ~task.data_set ~task.normal", "is for `neuroevo evolve`"),
    ],
)
def test_a_mistake_gets_one_line(run, capsys, override, message):
    with pytest.raises(SystemExit, match="2"):
        run(*override.split())
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


@pytest.mark.parametrize("network", ["ebfdd", "rbfdd"])
@pytest.mark.parametrize(("suffix", "preset"), [("", "default"), ("_authors", "authors")])
def test_model_configs_equal_the_presets(network, suffix, preset):
    assert asdict(configured("model", network + suffix)) == asdict(PRESETS[preset]) | {"network": network}


def test_every_uci_set_is_a_task():
    assert [configured("task", name).data_set for name in SOURCES] == list(SOURCES)
