import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import neuroevo
from neuroevo._runtime import storage
from neuroevo.tables import lines

SAMPLES = Path(__file__).parents[1] / "samples"


def table(text):
    return pd.read_csv(io.StringIO(text))


@pytest.mark.parametrize("read_bytes", [40, 280, 100_000])
def test_scores_and_alarms_match_the_estimator_in_pieces_of_any_size(
    run, pump, pump_detector, monkeypatch, read_bytes
):
    monkeypatch.setattr(lines, "READ_BYTES", read_bytes)
    new, detector = pump[1].copy(), neuroevo.load(pump_detector)
    new.loc[60, "flow"] = np.nan
    new.iloc[:, ::-1].to_csv("new.csv", index=False)
    result = run(
        "score", pump_detector, "new.csv", "--out", "s.csv", "--alarms", "a.csv", "--report", "r.html"
    )
    assert (result.status, result.out) == (0, "") and "1 in 'flow'" in result.err

    scores, alarms = pd.read_csv("s.csv"), pd.read_csv("a.csv")
    assert list(scores) == ["time", "score", "alarm"] and scores.time.tolist() == new.time.tolist()
    np.testing.assert_allclose(scores.score, detector.decision_function(new), rtol=1e-9)
    np.testing.assert_array_equal(scores.alarm, detector.predict(new))
    assert alarms[["start", "end", "peak"]].values.tolist() == [
        new.time[[alarm.start, alarm.end, alarm.peak]].tolist() for alarm in detector.alarms(new)
    ]
    jump = alarms.loc[alarms.score.idxmax()]
    assert "'=pressure" in jump.channels and jump.start in Path("r.html").read_text("utf-8")


def test_a_table_without_times_or_names_is_scored_by_position(run, pump, pump_detector):
    np.save("new.npy", pump[1][["flow", "=pressure"]].to_numpy())
    result = run("score", pump_detector, "new.npy")
    assert "no header" in result.err and table(result.out).row.tolist() == list(range(200))
    piped = run(
        "score", pump_detector, "-", stdin=pump[1].drop(columns="label").to_csv(index=False, header=False)
    )
    assert table(piped.out).time.tolist() == pump[1].time.tolist()
    assert table(piped.out).score.tolist() == table(result.out).score.tolist()


def test_a_formula_in_the_time_column_stays_text(run, pump_detector):
    rows = "time,flow,=pressure\n-2,0.1,0.2\n-1,0.1,0.2\n=1+1,0.1,0.2\n@x,0.1,0.2\n1,0.1,0.2\n"
    for command in (["score", pump_detector, "-"], ["watch", pump_detector]):
        assert table(run(*command, stdin=rows).out).time.tolist() == ["-2", "-1", "'=1+1", "'@x", "1"]


def test_a_failure_part_way_leaves_earlier_results_whole(run, pump, pump_detector, monkeypatch):
    monkeypatch.setattr(lines, "READ_BYTES", 100)
    Path("new.csv").write_text(pump[1].to_csv(index=False) + '2024-02-01,"1,1,0\n2024-02-02,1,1,0\n')
    Path("s.csv").write_text("earlier")
    result = run("score", pump_detector, "new.csv", "--out", "s.csv", "--alarms", "a.csv")
    assert result.status == 2 and "line 202 has a stray quote" in result.err
    assert Path("s.csv").read_text() == "earlier"
    assert sorted(path.name for path in Path().iterdir()) == ["new.csv", "s.csv", "stdin"]


def test_mistakes_are_named(run, pump, pump_detector):
    pump[1].drop(columns="flow").to_csv("new.csv", index=False)
    assert "new.csv: there is no column 'flow'" in run("score", pump_detector, "new.csv").err
    assert "new.csv is cut short or is not" in run("score", "new.csv", pump_detector).err
    for flag in ("--out", "--alarms", "--report"):
        for victim in ("new.csv", pump_detector):
            assert "would overwrite the input" in run("score", pump_detector, "new.csv", flag, victim).err


@pytest.mark.parametrize(("name", "array"), [("dpc-v1", "offset"), ("ebfdd-v1", "means")])
def test_detectors_from_evolve_and_train_are_scored_by_position(run, name, array):
    path = SAMPLES / f"{name}.safetensors"
    width = storage.read(path).arrays[array].shape[-1]
    values = np.random.default_rng(0).normal(size=(80, width))
    values[70] = np.nan
    frame = pd.DataFrame(values).add_prefix("sensor ").assign(time=pd.date_range("2024-01-01", periods=80))
    frame.to_csv("new.csv", index=False)
    expected = np.insert(neuroevo.load(path).decision_function(np.delete(values, 70, 0)), 70, np.nan)
    scored = run("score", path, "new.csv", "--alarms", "a.csv", "--report", "r.html")
    for result in (scored, run("watch", path, stdin=frame.to_csv(index=False))):
        np.testing.assert_allclose(table(result.out).score, expected, rtol=1e-4, atol=1e-6)
        assert "no score to a row with a missing value" in result.err
    assert set(pd.read_csv("a.csv", keep_default_na=False).channels) == {"x0" * name.startswith("dpc")}
    assert "--state needs a detector from `neuroevo fit`" in run("watch", path, "--state", "s").err


@pytest.mark.slow
def test_scoring_does_not_wait_for_torch(pump, pump_detector, tmp_path):
    pump[1].to_csv(tmp_path / "new.csv", index=False)
    script = "import sys; from neuroevo.cli.main import main; main(); sys.exit('torch' in sys.modules)"
    arguments = ["score", pump_detector, "new.csv", "--report", "report.html"]
    subprocess.run([sys.executable, "-c", script, *arguments], cwd=tmp_path, check=True, capture_output=True)
