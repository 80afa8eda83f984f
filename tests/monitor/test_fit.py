import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import neuroevo

QUICK = ("effort=0.01", "false_alarm_rate=0.05")


def test_fit_says_what_it_used_and_matches_the_estimator(run, pump, pump_detector):
    name = "é [a=1, b].csv"
    pump[0].to_csv(name, index=False, sep=";", decimal=",")
    result = run("fit", name, "--out", "d.safetensors", *QUICK)
    assert result.status == 0
    assert "Using 2 columns: flow, =pressure" in result.out and "Left out: label" in result.out
    np.testing.assert_array_equal(
        neuroevo.load("d.safetensors").decision_function(pump[1]),
        neuroevo.load(pump_detector).decision_function(pump[1]),
    )


def test_several_files_labels_and_flags(run, pump):
    pump[0].to_csv("a.csv", index=False)
    pump[1].iloc[:, ::-1].to_parquet("b.parquet")
    flags = ["--records", "--label", "label", "--ignore", "flow", "--report", "r.html"]
    assert run("fit", "a.csv", "b.parquet", "--out", "d.safetensors", *flags, *QUICK, "seed=3").status == 0
    detector = neuroevo.load("d.safetensors")
    assert (detector.kind, detector.random_state, detector.input_schema().features) == (
        "records",
        3,
        ("=pressure",),
    )
    assert 5 in detector.describe().values()
    assert pump[1].time[120] in Path("r.html").read_text("utf-8").split('id="alarms"')[1].split("</table>")[0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--out", "a.csv"], "would overwrite the input a.csv"),
        (["--out", "link"], "would overwrite the input a.csv"),
        (["--out", "other.csv"], "would overwrite a data file"),
        (["--out", "d", "--report", "./d"], "would overwrite the file for --out"),
        (["--out", "nowhere/d"], "does not exist"),
        (["--out", "-"], "must be an ordinary file"),
        (["--out", "d", "absent.csv"], "absent.csv: No such file"),
        (["--out", "d", "efort=2"], "efort=2 is neither a file nor one of the settings"),
        (["--out", "d", "effort=much"], "effort"),
        (["--out", "d", "false_alarm_rate=5"], "false_alarm_rate must be"),
        (["--out", "d", "--ignore", "flux"], "no column 'flux'"),
        (["--out", "d", "--label", "flow"], "line 2, column 'flow': a label must be"),
    ],
)
def test_a_mistake_gets_one_message_and_changes_nothing(run, pump, arguments, message):
    text = pump[0].to_csv(index=False)
    for name in ("a.csv", "other.csv"):
        Path(name).write_text(text)
    Path("link").symlink_to("a.csv")
    result = run("fit", "a.csv", *arguments)
    assert result.status == 2 and message in result.err and result.err.count("\n") == 1
    assert Path("a.csv").read_text() == Path("other.csv").read_text() == text and not Path("d").exists()


def test_the_csv_task_fills_a_run_folder(run, pump, pump_detector):
    pump[0].to_csv("a.csv", index=False)
    task = ["task=csv", "task.path=a.csv", *(f"task.{setting}" for setting in QUICK), "hydra.run.dir=run"]
    assert run("evolve", *task).status == 0
    summary = json.loads(Path("run/summary.json").read_text())
    assert summary["columns"]["features"] == ["flow", "=pressure"] and summary["training"]["rows"] == 500
    assert summary["threshold"] == neuroevo.load("run/detector.safetensors").threshold_
    assert summary["threshold"] == neuroevo.load(pump_detector).threshold_
    assert "=pressure" in Path("run/report.html").read_text("utf-8")
    assert "runs does not apply to task=csv" in run("evolve", *task, "runs=5").err
    assert "task.path=normal.csv" in run("evolve", "task=csv").err


def test_help_waits_for_no_heavy_library():
    modules = "import sys, neuroevo.cli.fit, neuroevo.cli.score, neuroevo.cli.watch; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", modules], capture_output=True, text=True, check=True)
    assert not {"numpy", "pandas", "torch", "hydra"} & set(loaded.stdout.split())


@pytest.mark.slow
def test_too_many_channels_are_refused_before_torch_loads(tmp_path):
    np.savetxt(tmp_path / "wide.csv", np.random.default_rng(0).normal(size=(40, 2001)), delimiter=",")
    script = "import sys; sys.modules['torch._C'] = None; from neuroevo.cli.main import main; main()"
    command = [sys.executable, "-c", script, "fit", "wide.csv", "--series", "--out", "wide.safetensors"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2 and "at most 2000 columns, not 2001" in done.stderr


@pytest.mark.parametrize("flag", ["--context", "--use"])
def test_a_column_of_states_is_context_for_every_command(run, pump, flag):
    for name, rows in zip(("normal.csv", "new.csv"), pump, strict=True):
        is_on = rows.index // 40 % 2
        rows.assign(mode=is_on.map({0: "off", 1: "on"}), flow=rows["flow"] + 9 * is_on).to_csv(
            name, index=False
        )
    assert "Context: mode" in run("fit", "normal.csv", flag, "mode", "--out", "own", "effort=0.01").out
    scored = run("score", "own", "new.csv", "--report", "page.html").out
    assert pd.read_csv(io.StringIO(scored))["alarm"][:120].mean() < 0.1
    assert run("watch", "own", stdin=Path("new.csv").read_text()).out == scored
    assert run("learn", "own", "new.csv", "--label", "label", "--out", "taught").status == 0
    assert "=pressure" in run("scan", "new.csv", flag, "mode", "--report", "page.html", "effort=0.01").out
