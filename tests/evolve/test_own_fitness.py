"""A fitness of the user's own under ``evolve``, and what every run can do with its champion."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch

import neuroevo
from neuroevo._runtime import storage

TASK = '''
from dataclasses import dataclass
import torch
from neuroevo.tasks import FitnessTask

@dataclass
class Echo(FitnessTask):
    """Gives its input and the one before."""
    thrifty: bool = False
    inputs, outputs = 1, 2

    def fitness(self, population, generation):
        score = self.score(population, generation)
        return torch.stack([score, -population.sizes()["fixed"]], 1) if self.thrifty else score

    def test(self, champions):
        return self.score(champions, 10**6)

    def score(self, population, seed):
        x = torch.randn(40, 1, generator=torch.Generator().manual_seed(seed))
        return -(population(x)[0][:, 1:] - torch.cat([x[1:], x[:-1]], 1)).square().mean((1, 2))
'''


@pytest.fixture
def evolve(tmp_path, monkeypatch):
    (tmp_path / "echo_task.py").write_text(TASK)
    (tmp_path / "task").mkdir()
    (tmp_path / "task/echo.yaml").write_text("_target_: echo_task.Echo\nthrifty: false\n")

    def run(name, *arguments):
        command = [sys.executable, "-m", "neuroevo", "evolve", "--config-dir", tmp_path, "device=cpu"]
        command += [*arguments, f"hydra.run.dir={tmp_path / name}"]
        done = subprocess.run(
            command, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": tmp_path}
        )
        assert done.returncode == 0, done.stderr
        return pd.read_csv(tmp_path / name / "runs.csv")

    return run


def champion(folder):
    return neuroevo.load(folder / "detector.safetensors").network_


@pytest.mark.slow
def test_an_own_task_is_solved_resumes_exactly_and_starts_another_search(tmp_path, evolve):
    echo = ["task=echo", "search.recurrent=true", "search.refine_every=7", "runs=2"]
    whole = evolve("whole", *echo, "search.generations=30")
    assert whole.filter(like="fitness").min().item() > -0.05
    y = champion(tmp_path / "whole")(torch.tensor([[1.0], [-1], [0]]))[0]
    np.testing.assert_allclose(y[1:], [[-1, 1], [0, -1]], atol=0.3)

    evolve("parts", *echo, "search.generations=10")
    pd.testing.assert_frame_equal(evolve("parts", *echo, "search.generations=30"), whole)
    worth = (tmp_path / "whole/champion.txt").read_text().split("falls by:\n")[1].splitlines()
    assert float(worth[0].split()[0]) > 0.2 and "{-1}" in "".join(worth)

    started = evolve("next", *echo, "search.generations=1", f"start={tmp_path / 'whole'}")
    assert started.filter(like="fitness").min().item() > -0.1


@pytest.mark.slow
@pytest.mark.parametrize("task", [["task=echo", "task.thrifty=true"], ["task=iris_versicolor"]])
def test_two_objectives_end_in_a_front(tmp_path, evolve, task):
    evolve("run", *task, "search.objectives=2", "search.generations=15")
    front = pd.read_csv(tmp_path / "run/front.csv")
    assert len(front) > 1 and (front["objective 0"].diff()[1:] < 0).all()
    assert (front["objective 1"].diff()[1:] > 0).all()
    sizes = [
        len(neuroevo.load(tmp_path / "run/front" / name).network_.to_dict()["synapses"])
        for name in front.file
    ]
    assert sizes[0] > sizes[-1]


@pytest.mark.slow
def test_a_labelled_task_grows_memory_and_gives_a_detector_that_streams(tmp_path, evolve):
    grown = [f"search.{key}=true" for key in ("recurrent", "leaky", "neuron_plasticity", "modulation")]
    runs = evolve("run", "task=mackey_glass", *grown, "search.generations=5", "search.population=40")
    assert runs.filter(like="test").filter(like="auroc").min().item() > 0.6
    detector = neuroevo.load(tmp_path / "run/detector.safetensors")
    rows, stream = 0.9 + 0.3 * np.sin(np.arange(100) / 2)[:, None], detector.stream()
    np.testing.assert_allclose(
        [stream.step(row) for row in rows], detector.decision_function(rows), 1e-3, 1e-5
    )


@pytest.mark.slow
def test_a_preset_wins_over_a_controllers_defaults_even_where_it_repeats_ours(tmp_path, evolve):
    (tmp_path / "search").mkdir()
    (tmp_path / "search/base.yaml").write_text("defaults: [default, _self_]\nsurvival: 0.2\n")
    (tmp_path / "search/mine.yaml").write_text(
        "defaults: [base, _self_]\nrecurrent: true\ndifferential: 0.0\n"
    )
    for generations in (1, 2):
        evolve(
            "run", "task=echo", "search=mine", "search.add_branch=0.1", f"search.generations={generations}"
        )
    used = storage.read(tmp_path / "run/checkpoint.safetensors").fields["config"]
    keys = "survival", "differential", "add_branch", "add_connection"
    assert [used[f"search.{key}"] for key in keys] == [0.2, 0, 0.1, 0.4]
