import os
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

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


@pytest.fixture(scope="session")
def pumps():
    """Three machines side by side: 500 normal rows, then 300 in which the second leaks twice."""
    parts = []
    for number, name in enumerate(["007", "=west", "north, 2"]):
        steps, noise = np.arange(800), np.random.default_rng(number).normal(0, 0.05, (2, 800))
        leaks = (number == 1) * ((abs(steps - 590) < 8) | (abs(steps - 730) < 8))
        times = pd.date_range("2024-01-01", periods=800, freq="min").astype(str)
        flow, pressure = 10 * number + np.sin(steps / 4) + noise[0], np.cos(steps / 4) + noise[1] - 2 * leaks
        parts.append(
            pd.DataFrame(
                {"time": times, "unit": name, "flow": flow, "pressure": pressure, "label": 1 * leaks}
            ).round(3)
        )
    table = pd.concat(parts).sort_index(kind="stable")
    return table.loc[:499].reset_index(drop=True), table.loc[500:].reset_index(drop=True)


@pytest.fixture(scope="session")
def fleet_file(pumps, tmp_path_factory):
    path = tmp_path_factory.mktemp("fleet") / "fleet.safetensors"
    with pytest.warns(UserWarning, match="the bar rests on a fitted tail"):
        neuroevo.fit_fleet(
            pumps[0], "unit", jobs=1, effort=0.01, false_alarm_rate=0.02, false_alarms=1e6
        ).save(path)
    return path


@pytest.fixture(scope="module")
def browser():
    """Without Chromium a test skips, except in CI."""
    path = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no Chromium: install it, or set CHROMIUM")
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=["--disable-background-networking"])


@pytest.fixture
def open_page(browser):
    """Opens a file offline. The test fails if the page throws, or asks for anything."""
    faults, contexts = [], []

    def opened(path, **options):
        contexts.append(browser.new_context(offline=True, **options))
        page, address = contexts[-1].new_page(), Path(path).resolve().as_uri()
        page.set_default_timeout(10_000)
        page.on("pageerror", faults.append)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda request: request.url == address or faults.append(request.url))
        page.goto(address)
        return page

    yield opened
    for context in contexts:
        context.close()
    assert not faults
