"""``scan``, and ``score`` with ``--hindsight`` and ``--explain``."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import neuroevo

SAMPLES = Path(__file__).parents[1] / "samples"


def test_scan_lists_the_fault_first_and_writes_every_output(run, pump):
    whole = pd.concat(pump).drop(columns="label")
    whole.to_csv("history.csv", index=False, sep=";", decimal=",")
    result = run(
        "scan", "history.csv", "--out", "s.csv", "--alarms", "a.csv", "--report", "r.html", "effort=0.1"
    )
    assert result.status == 0, result.err
    assert result.out.startswith(" 1. 2024-01-01 ") and ": =pressure" in result.out.splitlines()[0]
    scores = pd.read_csv("s.csv")
    np.testing.assert_allclose(scores["score"], neuroevo.scan(whole, effort=0.1).scores)
    assert (
        scores["alarm"][620:625].all()
        and pd.read_csv("a.csv").nlargest(1, "score")["peak"].item()[:15] == "2024-01-01 10:2"
    )
    assert "history.csv" in Path("r.html").read_text()


def test_scan_writes_the_same_in_pieces(run, pump, monkeypatch):
    pd.concat(pump).drop(columns="label").reset_index(drop=True).drop(range(95, 120)).to_csv(
        "a.csv", index=False
    )
    whole = run("scan", "a.csv", "--out", "-", "effort=0.1")
    monkeypatch.setattr("neuroevo.monitor.scan.PIECE_ROWS", 95)
    assert run("scan", "a.csv", "--out", "-", "effort=0.1") == whole and whole.out.count("\n") == 676


def test_scan_keeps_its_list_out_of_a_table_on_standard_output(run, pump):
    pump[0].to_csv("history.csv", index=False)
    result = run("scan", "history.csv", "--out", "-", "effort=0.1")
    assert pd.read_csv(io.StringIO(result.out)).shape == (500, 3) and " 1. " in result.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--out", "short.csv"], "would overwrite the input"),
        ([], "at least 30"),
        (["adapt=true"], "does not apply"),
    ],
)
def test_scan_refuses_by_name(run, pump, arguments, message):
    pump[0][:10].to_csv("short.csv", index=False)
    result = run("scan", "short.csv", *arguments)
    assert result.status == 2 and message in result.err


@pytest.mark.parametrize("hindsight", [False, True])
def test_score_gives_what_python_does(run, pump, pump_detector, hindsight):
    pump[1].to_csv("new.csv", index=False)
    result = run("score", pump_detector, "new.csv", "--explain", "why.csv", *["--hindsight"] * hindsight)
    detector, why = neuroevo.load(pump_detector), pd.read_csv("why.csv")
    scores = pd.read_csv(io.StringIO(result.out))
    np.testing.assert_allclose(scores["score"], detector.decision_function(pump[1], hindsight=hindsight))
    np.testing.assert_allclose(why["flow low"], detector.explain(pump[1])["low"]["flow"])
    assert why[["time", "score", "alarm"]].equals(scores)
    assert why["'=pressure reason"][120] == "spike" and why["'=pressure share"][120] > 0.7


@pytest.mark.parametrize("sample", ["ebfdd-v1", "novelty-records-v1"])
@pytest.mark.parametrize("flags", [["--hindsight"], ["--explain", "why.csv"]])
def test_a_detector_that_cannot_says_so_and_writes_nothing(run, sample, flags):
    path = SAMPLES / f"{sample}.safetensors"
    np.save("rows.npy", np.ones((5, neuroevo.load(path).n_features_in_)))
    result = run("score", path, "rows.npy", "--out", "scores.csv", *flags)
    assert result.status == 2 and "fit" in result.err and not list(Path().glob("*.csv"))


def test_fit_says_what_it_set_aside(run, pump):
    normal = pump[0].copy()
    normal.loc[[40, 300], "flow"] = 9999
    normal.to_csv("normal.csv", index=False)
    assert (
        "flow: 2 readings of 9999, the first in row 40"
        in run("fit", "normal.csv", "--out", "d.safetensors").err
    )
