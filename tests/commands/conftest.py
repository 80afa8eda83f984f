import sys
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import neuroevo
from neuroevo.cli.main import main


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    """Calls the ``neuroevo`` command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments, stdin=b""):
        (tmp_path / "stdin").write_bytes(stdin if isinstance(stdin, bytes) else stdin.encode())
        monkeypatch.setattr(sys, "argv", ["neuroevo", *map(str, arguments)])
        with (tmp_path / "stdin").open() as file:
            monkeypatch.setattr(sys, "stdin", file)
            try:
                status = main() or 0
            except SystemExit as stop:
                status = stop.code
        return Result(status, *capsys.readouterr())

    return call


@pytest.fixture(scope="session")
def pump():
    """500 normal rows, then 200 in which the pressure jumps for five."""
    steps, noise = np.arange(700), np.random.default_rng(0).normal(0, 0.05, (2, 700))
    frame = pd.DataFrame(
        {
            "time": pd.date_range("2024-01-01", periods=700, freq="min").astype(str),
            "flow": (np.sin(steps / 4) + noise[0]).round(4),
            "=pressure": (np.cos(steps / 4) + noise[1]).round(4),
            "label": ((steps >= 620) & (steps < 625)).astype(int),
        }
    )
    frame.loc[620:624, "=pressure"] = 1e9
    return frame[:500], frame[500:].reset_index(drop=True)


@pytest.fixture(scope="session")
def pump_detector(pump, tmp_path_factory):
    path = tmp_path_factory.mktemp("pump") / "pump.safetensors"
    neuroevo.NoveltyDetector(false_alarm_rate=0.05, effort=0.01).fit(pump[0]).save(path)
    return path
