import io
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from safetensors import safe_open

import neuroevo
from neuroevo import InputError, NoveltyDetector

QUICK = "effort=0.01", "false_alarm_rate=0.02", "false_alarms=1000000"
SETTINGS = {"effort": 0.01, "false_alarm_rate": 0.02}
SAMPLES = Path(__file__).parents[1] / "samples"


def table(text):
    found = pd.read_csv(
        io.StringIO(text), dtype={"machine": str}, converters={"score": lambda text: float(text or "nan")}
    )
    return found.assign(machine=found["machine"].str.removeprefix("'"))


def each(rows):
    return {name: own.drop(columns="unit") for name, own in rows.groupby("unit", sort=False)}


@pytest.fixture(scope="module")
def alone(pumps):
    """Each machine's scores, by a detector that was fitted to its rows alone."""
    normal, new = map(each, pumps)
    return {name: NoveltyDetector(**SETTINGS).fit(normal[name]).decision_function(new[name]) for name in new}


def scores_as_alone(fleet, pumps, alone):
    return all(
        np.array_equal(fleet[name].decision_function(own), alone[name])
        for name, own in each(pumps[1]).items()
    )


@pytest.mark.parametrize("shape", ["wide", "long"])
def test_each_machine_scores_as_it_does_alone(run, pumps, alone, shape):
    for name, rows in zip(("normal.csv", "new.csv"), pumps, strict=True):
        (rows if shape == "wide" else rows.melt(["time", "unit", "label"], var_name="tag")).to_csv(
            name, index=False
        )
    fit = run(
        "fit", "normal.csv", "--by", "unit", "--jobs", 1, "--out", "fleet", "--report", "fit.html", *QUICK
    )
    assert "Fitted 3 of 3 machines" in fit.out and "north, 2" in Path("fit.html").read_text()
    scored = table(run("score", "fleet", "new.csv", "--alarms", "alarms.csv").out)
    assert {name: own.tolist() for name, own in scored.groupby("machine")["score"]} == {
        name: own.tolist() for name, own in alone.items()
    }
    assert shape == "long" or scored["machine"].tolist() == pumps[1]["unit"].tolist()
    alarms = Path("alarms.csv").read_text()
    assert table(alarms)["machine"].tolist() == ["=west"] * 2 and "\n'=west," in alarms


def test_one_machines_bad_data_does_not_stop_the_rest(run, pumps, alone):
    normal, new = (rows.astype({"flow": object}) for rows in pumps)
    normal.loc[300, "flow"] = new.loc[2, "flow"] = "ERR"
    pd.concat([normal, normal[:5].assign(unit="brief", time=normal["time"][:15:3].to_numpy())]).to_csv(
        "normal.csv", index=False
    )
    pd.concat([new, new[:1].assign(unit="stranger")]).to_csv("new.csv", index=False)
    fit = run("fit", "normal.csv", "--by", "unit", "--jobs", 1, "--out", "fleet", *QUICK)
    assert fit.status == 0 and "not fitted: machine '007': normal.csv: line 302, column 'flow'" in fit.err
    assert list(neuroevo.load("fleet").failed) == ["007", "brief"]
    score = run("score", "fleet", "new.csv", "--report", "page.html")
    scored = dict(list(table(score.out).dropna().groupby("machine")["score"]))
    assert scored["=west"].tolist() == alone["=west"].tolist() and len(table(score.out)) == len(new) + 1
    blanked = each(new.replace("ERR", np.nan))["north, 2"]
    assert (
        scored["north, 2"].tolist() == neuroevo.load("fleet")["north, 2"].decision_function(blanked).tolist()
    )
    for told in (
        "machine 'stranger': unknown to this fleet",
        "'007': its fit failed",
        "new.csv: line 4, column 'flow': 'ERR' is not a number",
    ):
        assert told in score.err
    assert "Not checked: unknown to this fleet" in Path("page.html").read_text()
    new.assign(unit=new["unit"] + "!").to_csv("new.csv", index=False)
    assert "error: no machine was scored" in run("score", "fleet", "new.csv").err


def test_machines_may_have_different_sensors(run, pumps):
    rows = pumps[0].assign(flow=pumps[0]["flow"].where(pumps[0]["unit"] != "007"))
    neuroevo.fit_fleet(rows, "unit", jobs=1, **SETTINGS).save("fleet")
    assert neuroevo.load("fleet")["007"].feature_names_in_.tolist() == ["pressure"]
    rows.to_csv("rows.csv", index=False)
    why = table(run("score", "fleet", "rows.csv", "--out", "scores.csv", "--explain", "-").out)
    assert why.groupby("machine")["flow share"].count().tolist() == [0, 500, 500]


def test_a_state_carries_every_machine_on(run, pumps, fleet_file, alone):
    parts = []
    for part in (pumps[1][:400], pumps[1][350:].replace({"unit": {"007": "7", "=west": "=WEST"}})):
        part.to_csv("part.csv", index=False)
        parts.append(table(run("score", fleet_file, "part.csv", "--state", "state").out).dropna())
    for name, own in pd.concat(parts).groupby("machine"):
        assert own["score"].tolist() == alone[name].tolist()
    with safe_open("state", "numpy") as opened:
        assert len(opened.keys()) == 3


def test_one_detector_can_serve_every_machine(run, pumps, fleet_file):
    (one := neuroevo.load(fleet_file)["007"]).save("one")
    pumps[1].to_csv("new.csv", index=False)
    assert "pass --by unit" in run("score", "one", "new.csv").err
    scored = table(run("score", "one", "new.csv", "--by", "unit").out)
    assert (
        scored.query("machine == '=west'")["score"].tolist()
        == one.decision_function(each(pumps[1])["=west"]).tolist()
    )


def test_scan_evaluate_and_learn(run, pumps, fleet_file):
    pd.concat(pumps).to_csv("all.csv", index=False)
    pumps[1].to_csv("new.csv", index=False)
    scan = run("scan", "all.csv", "--by", "unit", "--jobs", 1, "--out", "scan.csv", "effort=0.01")
    own = neuroevo.scan(each(pd.concat(pumps))["007"], effort=0.01).scores
    assert (
        scan.out.startswith(" 1. =west,")
        and table(Path("scan.csv").read_text())["score"][::3].tolist() == own.tolist()
    )
    spans = ["=west,2024-01-01 09:43,2024-01-01 09:57", "7,2024-01-01 11:00,", "lost,2024-01-01 11:00,"]
    Path("incidents.csv").write_text("\n".join(["unit,start,end", *spans]))
    assert "2 incidents: 2 found, 0 missed" in run("evaluate", fleet_file, "new.csv", "--label", "label").out
    listed = run("evaluate", fleet_file, "new.csv", "--incidents", "incidents.csv")
    assert (
        "1 found, 1 missed" in listed.out and "007, 2024-01-01 11:00" in listed.out and "'lost'" in listed.err
    )
    Path("verdicts.csv").write_text("start,end,verdict\n2024-01-01 09:43,2024-01-01 09:57,false\n")
    learn = "learn", fleet_file, "new.csv", "--verdicts", "verdicts.csv", "--out", "taught", "--jobs", 1
    assert "no column 'machine'" in run(*learn).err
    run("score", fleet_file, "new.csv", "--alarms", "alarms.csv")
    pd.read_csv("alarms.csv").assign(verdict="false").to_csv("verdicts.csv", index=False)
    assert "Left as before: 2 machines" in run(*learn).out
    before, after, new = neuroevo.load(fleet_file), neuroevo.load("taught"), each(pumps[1])
    assert "like the 2 marked false" in after["=west"].describe()["from labels"][0]
    assert np.array_equal(
        after["007"].decision_function(new["007"]), before["007"].decision_function(new["007"])
    )
    run("score", fleet_file, "new.csv", "--state", "state")
    assert "another detector" not in run("score", "taught", "new.csv", "--state", "state").err
    refitted = neuroevo.NoveltyDetector(effort=0.01).fit(new["007"])
    neuroevo.Fleet("unit", {**after, "=west": refitted}, {}).save("mixed")
    assert "'=west': state is of another detector" in run("score", "mixed", "new.csv", "--state", "state").err


def test_the_sample_fleet_and_its_state_still_open(run):
    fleet, rows = neuroevo.load(SAMPLES / "fleet-v2.safetensors"), pd.read_csv(SAMPLES / "fleet-v2.csv")
    assert (fleet.by, list(fleet), list(fleet.failed)) == ("machine", ["a", "b"], ["c"])
    Path("state").write_bytes((SAMPLES / "fleet-stream-v2.safetensors").read_bytes())
    scored = table(
        run("score", SAMPLES / "fleet-v2.safetensors", SAMPLES / "fleet-v2.csv", "--state", "state").out
    )
    assert scored["score"].to_numpy() == pytest.approx(rows["score"].to_numpy(), rel=1e-5)


def test_a_damaged_fleet_is_refused(fleet_file, tmp_path):
    content = fleet_file.read_bytes()
    inner = content.index(b"scaling.table")
    for damaged in (
        content[:-9],
        content[:inner] + b"S" + content[inner + 1 :],
        content.replace(b"member 2", b"member 7"),
    ):
        (tmp_path / "fleet").write_bytes(damaged)
        with pytest.raises(InputError, match="fleet"):
            neuroevo.load(tmp_path / "fleet")


@pytest.mark.slow
def test_worker_processes_give_the_same_fleet(pumps, alone):
    assert scores_as_alone(neuroevo.fit_fleet(pumps[0], "unit", jobs=2, **SETTINGS), pumps, alone)


@pytest.mark.slow
def test_a_dask_cluster_gives_the_same_fleet(run, pumps, alone):
    from distributed import Client, LocalCluster, get_task_stream

    pumps[0].to_csv("normal.csv", index=False)
    with LocalCluster(n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address=None) as cluster:
        with Client(cluster), get_task_stream() as tasks, joblib.parallel_config(backend="dask"):
            assert scores_as_alone(neuroevo.fit_fleet(pumps[0], "unit", **SETTINGS), pumps, alone)
        assert tasks.data
        fit = run(
            "fit", "normal.csv", "--by", "unit", "--dask", cluster.scheduler_address, "--out", "fleet", *QUICK
        )
        assert fit.status == 0 and scores_as_alone(neuroevo.load("fleet"), pumps, alone)
        on_cluster = "normal.csv", "--by", "unit", "--dask", cluster.scheduler_address
        assert "Scored 1,500 rows of 3 machines" in run("scan", *on_cluster, "effort=0.01").err
        assert "1,500 more rows of 3 machines" in run("learn", "fleet", *on_cluster, "--out", "taught").out


def test_a_line_that_does_not_fit_costs_only_itself(run, pumps, fleet_file):
    lines = pumps[1].to_csv(index=False).splitlines()
    lines[301], lines[302] = lines[301] + ",7", lines[302][:10]
    result = run("score", fleet_file, "-", stdin="\n".join(lines))
    assert "line 302 was not scored: expected 5 values and found 6" in result.err
    assert "line 303 was not scored" in result.err
    assert table(result.out).groupby("machine")["score"].count().tolist() == [299, 299, 300]
