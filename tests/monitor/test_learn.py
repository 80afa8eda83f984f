"""``learn``, and ``evolve task=csv`` with labels."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import neuroevo

FAULTS = [300, 700, 1100, 1500, 1900, 2300]


@pytest.fixture
def plant(run):
    """new.csv has six spells of heat, and a small jump in flow at row 500 that is no fault."""
    time, noise = np.arange(4000), np.random.default_rng(0).normal(0, 0.1, (2, 4000))
    frame = pd.DataFrame({"flow": np.sin(time / 8) + noise[0], "heat": noise[1], "fault": 0}).round(4)
    frame.insert(0, "time", pd.date_range("2024-01-01", periods=4000, freq="min").astype(str))
    new = frame[1500:].reset_index(drop=True)
    for start in FAULTS:
        new.loc[start : start + 14, ["heat", "fault"]] += 1
    new.loc[500:505, "flow"] += 0.65
    frame[:1500].drop(columns="fault").to_csv("normal.csv", index=False)
    new.to_csv("new.csv", index=False)
    return new


@pytest.fixture
def alarms(run, plant):
    assert run("fit", "normal.csv", "--out", "a", "effort=0.1", "device=cpu").status == 0
    assert run("score", "a", "new.csv", "--out", "scores.csv", "--alarms", "alarms.csv").status == 0
    return pd.read_csv("alarms.csv")


def test_verdicts_on_the_alarms_file_teach_and_evaluate(run, alarms):
    is_real = alarms["channels"].str.startswith("heat")
    alarms.assign(verdict=np.where(is_real, "real", "false")).to_csv("v.csv", index=False)
    spelt = alarms.assign(**{"Verdict ": np.where(is_real, " YES", "False alarm")})
    spelt.to_csv("w.csv", index=False, sep=";", decimal=",")
    Path("normal.csv").unlink()
    result = run("learn", "a", "new.csv", "--verdicts", "v.csv", "--out", "b")
    assert result.status == 0 and "on 6 incidents, each held out" in result.out
    assert [line.split()[-2:] for line in result.out.splitlines() if "rows marked false" in line] == [
        ["1", "0"]
    ]
    assert run("learn", "a", "new.csv", "--verdicts", "w.csv", "--out", "c").status == 0
    assert Path("b").read_bytes() == Path("c").read_bytes()
    before, after = (run("evaluate", name, "new.csv", "--verdicts", "v.csv").out for name in "ab")
    assert "False alarms: 1," in before and "6 found" in after and "False alarms: 0," in after


def test_a_list_of_incidents_a_column_or_nothing_will_do(run, alarms):
    Path("i.csv").write_text("start,end\n" + "".join(f"{start},{start + 14}\n" for start in FAULTS))
    for truth, labelled in (["--incidents", "i.csv"], 90), (["--label", "fault"], 90), ([], 0):
        assert run("learn", "a", "new.csv", *truth, "--out", "b").status == 0
        learnt = neuroevo.load("b").describe()
        assert (learnt["rows labelled anomalous"], learnt["rows learnt from"]) == (labelled, 4000)


def test_mistakes_are_named_and_nothing_is_written(run, alarms):
    alarms.assign(verdict="maybe so").to_csv("v.csv", index=False)
    evolved = Path(__file__).parents[1] / "samples" / "dpc-v1.safetensors"
    for arguments, message in [
        (["a", "new.csv", "--verdicts", "alarms.csv", "--out", "b"], "no column 'verdict'"),
        (["a", "new.csv", "--verdicts", "v.csv", "--out", "b"], "line 2: a verdict must be"),
        (["a", "new.csv", "--out", "a"], "would overwrite"),
        (["a", "new.csv", "--out", "b", "--device", "tpu"], "device must be"),
        ([evolved, "new.csv", "--out", "b"], "needs a detector from `neuroevo fit`"),
    ]:
        result = run("learn", *arguments)
        assert result.status == 2 and message in result.err and not Path("b").exists()


@pytest.mark.slow
def test_a_labelled_table_is_a_run_like_any_other(run, plant):
    task = ["evolve", "task=csv", "task.path=new.csv", "task.label=fault", "task.effort=0.1", "runs=2"]
    task += ["search.population=20"]
    assert run(*task, "search.generations=2", "hydra.run.dir=run").status == 0
    result = run("evolve", "resume=run", "search.generations=4")
    assert result.status == 0 and "average precision on the test data" in result.out
    summary = json.loads(Path("run/summary.json").read_text())
    assert (summary["test"]["incidents"], summary["task"]) == (2, "csv")
    assert min(summary[name]["average_precision"] for name in ("test", "blend")) > 0.8
    assert summary["learnt"]["rows labelled anomalous"] == 60 and summary["training"]["rows"] == 2500
    files = "report.html", "network.png", "timeline.png", "runs.csv", "detectors/run-1.safetensors"
    assert all(Path("run", name).stat().st_size for name in files)
    assert "blend" in Path("run/champion.txt").read_text("utf-8")
    assert [own.step for own in EventAccumulator("run").Reload().Scalars("fitness/best")] == [1, 2, 3, 4]
    assert run(*task, "search.generations=4", "hydra.run.dir=whole").status == 0
    assert json.loads(Path("whole/summary.json").read_text())["runs"] == summary["runs"]
    assert "search.recurrent does not apply" in run(*task, "search.recurrent=true").err


def test_a_table_with_too_few_incidents_for_a_test_is_still_fitted(run, plant):
    plant[:1000].to_csv("few.csv", index=False)
    task = [
        "evolve",
        "task=csv",
        "task.path=few.csv",
        "task.label=fault",
        "task.effort=0.1",
        "hydra.run.dir=run",
    ]
    assert "needs 3 incidents, and there are 2" in run(*task, "runs=2").err
    assert "none is tested" in run(*task).err
    assert neuroevo.load("run/detector.safetensors").describe()["rows learnt from"] == 1000


def test_labelled_records_are_tested_on_a_random_part_however_they_are_sorted(run):
    rows = pd.DataFrame(np.random.default_rng(0).standard_normal((400, 2)), columns=["a", "b"]).assign(bad=0)
    rows.loc[388:] += [4, 0, 1]
    rows.to_csv("r.csv", index=False)
    assert (
        run(
            "evolve", "task=csv", "task.path=r.csv", "task.label=bad", "task.effort=0.1", "hydra.run.dir=r"
        ).status
        == 0
    )
    test = json.loads(Path("r/summary.json").read_text())["test"]
    assert test["incidents"] == 4 and test["average_precision"] > 0.7
