"""Networks deployed as C and ONNX, and stepped against the oracle."""

import ctypes
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import oracle
import pytest
import torch

import neuroevo
from neuroevo.cli.main import main
from neuroevo.models import DPCNetwork

SAMPLES = Path(__file__).parents[1] / "samples"
LIBRARY = """
#include "network.c"
static neuroevo_state state;
const int outputs = NEUROEVO_OUTPUTS;
void reset(void) { neuroevo_reset(&state); }
void step(const double *x, double *y, int freeze) {
    if (freeze) state.adapt = 0;
    neuroevo_step(&state, x, y);
}
"""
NO_COMPILER = pytest.mark.skipif(not shutil.which("cc") and not os.environ.get("CI"), reason="needs cc")
FORMS = pytest.mark.parametrize("to", [pytest.param("c", marks=NO_COMPILER), "onnx"])


class InC:
    def __init__(self, path):
        (path.parent / "library.c").write_text(LIBRARY)
        strict = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic"]
        subprocess.run(["cc", *strict, "-shared", "-fPIC", "library.c", "-lm"], cwd=path.parent, check=True)
        self.library = ctypes.CDLL(path.parent / "a.out")
        self.reset = self.library.reset

    def step(self, row, adapt=True):
        x, y = np.array(row, np.float64), np.empty(ctypes.c_int.in_dll(self.library, "outputs").value)
        self.library.step(x.ctypes, y.ctypes, not adapt)
        return y


class InONNX:
    def __init__(self, path):
        onnx.checker.check_model(path, full_check=True)
        self.session = onnxruntime.InferenceSession(path)

    def reset(self):
        self.state = np.zeros(self.session.get_inputs()[1].shape)

    def step(self, rows, adapt=True):
        given = {"x": np.array(rows, np.float32, ndmin=2), "state": self.state, "adapt": np.array(adapt)}
        y, self.state = self.session.run(["y", "next_state"], given)
        return y.ravel()


def opened(path):
    runner = (InC if path.suffix == ".c" else InONNX)(path)
    runner.reset()
    return runner


def deployed(network, folder, to):
    neuroevo.export_model(network, folder / f"network.{to}", to, stateful=True)
    return opened(folder / f"network.{to}")


def expected(spec, rows, *adapt_steps):
    return np.reshape(oracle.run(spec, rows, *adapt_steps)[0], (len(rows), -1))


def spec_of(seed):
    rng = np.random.default_rng(seed)
    return oracle.general_spec(rng, seed % 4 or None) if seed % 5 else oracle.random_spec(rng)


def rows_of(count, inputs):
    return np.random.default_rng(0).normal(size=(count, inputs)).astype(np.float32)


@FORMS
@pytest.mark.parametrize(
    "seed", [*range(6), *(pytest.param(at, marks=pytest.mark.slow) for at in range(6, 40))]
)
def test_a_closed_loop_follows_the_oracle_through_a_freeze_and_a_reset(tmp_path, to, seed):
    spec, rows, found = spec_of(seed), [], []
    runner, y = deployed(DPCNetwork.from_dict(spec), tmp_path, to), np.zeros(1)
    for step, noise in enumerate(rows_of(45, 3)):
        rows.append(np.float32(noise + np.tanh(np.resize(y, 3))))
        found.append(y := runner.step(rows[-1], step < 30))
    np.testing.assert_allclose(
        found, expected(spec, rows, 30), *((1e-8, 1e-10) if to == "c" else (1e-5, 1e-6))
    )
    runner.reset()
    np.testing.assert_array_equal([runner.step(row) for row in rows[:10]], found[:10])


@FORMS
@pytest.mark.parametrize("fixed", [{}, {"bias": -2.0}], ids=["no synapses", "no inputs"])
def test_a_network_that_reads_nothing_is_written_too(tmp_path, to, fixed):
    runner = deployed(DPCNetwork.from_dict(oracle.linear_spec(fixed, [])), tmp_path, to)
    assert runner.step([1, 2]).tolist() == [sum(fixed.values())]


@FORMS
def test_a_tau_that_an_optimiser_took_too_far_is_written_at_its_bound(tmp_path, to):
    spec, rows = oracle.linear_spec({"x0": 1.0}, ["x1"], tau=1.0, tau_scales={"y": 3.0}), rows_of(9, 2)
    network = DPCNetwork.from_dict(spec)
    dict(network.named_parameters())["tau"].copy_(torch.tensor([-7.0]))
    runner = deployed(network, tmp_path, to)
    np.testing.assert_allclose([*map(runner.step, rows)], expected(spec, rows), 1e-5, 1e-6)


def test_onnx_takes_any_pieces_and_has_a_state_only_if_asked(tmp_path):
    network, rows = DPCNetwork.from_dict(spec := spec_of(2)), rows_of(40, 3)
    pieces = [*map(deployed(network, tmp_path, "onnx").step, np.split(rows, [1, 17]))]
    np.testing.assert_allclose(np.concatenate(pieces), expected(spec, rows).ravel(), 1e-5, 1e-6)
    neuroevo.export_model(network, tmp_path / "whole", "onnx")
    (whole,) = onnxruntime.InferenceSession(tmp_path / "whole").run(None, {"x": rows})
    np.testing.assert_array_equal(whole.ravel(), np.concatenate(pieces))


def command(monkeypatch, *arguments):
    monkeypatch.setattr("sys.argv", ["neuroevo", *map(str, arguments)])
    main()


@FORMS
def test_the_command_deploys_the_champion_of_a_fitness_task(tmp_path, monkeypatch, to):
    champion, out, rows = SAMPLES / "champion-v2.safetensors", tmp_path / f"network.{to}", rows_of(20, 1)
    command(monkeypatch, "export", champion, "--network", "--to", to, "--out", out)
    found = np.array([*map(opened(out).step, rows)])
    np.testing.assert_allclose(found, expected(neuroevo.load(champion).network_.to_dict(), rows), 1e-5, 1e-6)
    assert found.shape == (20, 2) and found.min() < 0


@pytest.mark.parametrize(("sample", "reason"), [("dpc-v1", "whole detector"), ("ebfdd-v1", "evolve")])
def test_the_command_refuses_a_network_that_cannot_stand_alone(tmp_path, monkeypatch, capsys, sample, reason):
    out = tmp_path / "network.c"
    with pytest.raises(SystemExit, match="2"):
        command(monkeypatch, "export", SAMPLES / f"{sample}.safetensors", "--network", "--to=c", "--out", out)
    assert reason in capsys.readouterr().err and not out.exists()


def test_a_detectors_onnx_model_cannot_be_stateful(tmp_path):
    detector = neuroevo.load(SAMPLES / "dpc-v1.safetensors")
    with pytest.raises(neuroevo.InputError, match="stateful"):
        neuroevo.export_model(detector, tmp_path / "out", "onnx", stateful=True)
