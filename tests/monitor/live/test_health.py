"""Silence, and lines that cannot be read."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import neuroevo
from neuroevo.tables import lines

SILENT, UNREADABLE = "missing readings", "unreadable lines"
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def as_json(rows):
    return rows.to_json(orient="records", lines=True)


def of_kind(result, kind):
    return [
        (event["event"], event["machine"], event["start"]) for event in result.events if event["kind"] == kind
    ]


def without(rows, unit, start, stop=10**6):
    return rows[~((rows["unit"] == unit) & (rows.index // 3 >= start) & (rows.index // 3 < stop))]


def time_of(rows, step):
    return rows["time"][3 * step]


def test_a_machine_that_stops_has_an_alarm_from_its_last_line(run, watch, pumps, fleet_file, monkeypatch):
    rows = without(pumps[1], "007", 100)
    result = watch(fleet_file, "--alarms", "watched.csv", stdin=as_json(rows))
    assert of_kind(result, SILENT) == [("opened", "007", time_of(pumps[1], 99))]
    (event,) = (event for event in result.events if event["kind"] == SILENT)
    assert event["time"] == time_of(pumps[1], 129) and "007: No reading has come since" in event["message"]
    run("score", fleet_file, "-", "--alarms", "scored.csv", "--report", "page.html", stdin=as_json(rows))
    assert f"No reading has come since {time_of(pumps[1], 99)}" in Path("page.html").read_text()
    for name in ("watched.csv", "scored.csv"):
        listed = pd.read_csv(name, dtype=str).query("machine == '007'")
        assert listed[["start", "kind", "open"]].to_numpy().tolist() == [[time_of(pumps[1], 99), SILENT, "1"]]
    monkeypatch.setattr(lines, "READ_BYTES", 3000)
    assert watch(fleet_file, stdin=as_json(rows)).out == result.out
    assert (
        "".join(
            watch(fleet_file, "--state", "s", stdin=as_json(part)).out for part in (rows[:330], rows[330:])
        )
        == result.out
    )


@pytest.mark.parametrize("is_long", [False, True])
def test_a_gap_is_one_alarm_which_closes_when_it_ends(watch, pumps, fleet_file, is_long):
    rows = without(pumps[1], "007", 100, 160).drop(columns="label")
    rows = (
        rows.melt(["time", "unit"], var_name="tag", ignore_index=False).sort_index(kind="stable")
        if is_long
        else rows
    )
    result = watch(fleet_file, stdin=as_json(rows))
    assert of_kind(result, SILENT) == [
        (event, "007", time_of(pumps[1], 99)) for event in ("opened", "closed")
    ]
    assert [event["closed_by"] for event in result.events if event["kind"] == SILENT] == [None, "recovered"]


def test_a_machine_that_never_speaks_is_missed(watch, pumps, fleet_file):
    result = watch(fleet_file, stdin=as_json(without(pumps[1], "007", 0)))
    assert of_kind(result, SILENT) == [("opened", "007", time_of(pumps[1], 0))]


def test_no_machine_is_silent_for_how_lines_are_ordered_or_clocks_are_set(watch, pumps, fleet_file):
    rows, times = pumps[1], pd.to_datetime(pumps[1]["time"])
    in_another_zone = rows.assign(
        time=times.mask(rows["unit"] == "007", times + pd.Timedelta("6h")).astype(str)
    )
    for feed in (rows.sort_values("unit", kind="stable"), in_another_zone):
        assert not of_kind(watch(fleet_file, stdin=as_json(feed)), SILENT)
    jumps = rows.assign(
        time=times.mask((rows["unit"] == "007") & (rows.index > 300), times + pd.Timedelta("9D")).astype(str)
    )
    assert {machine for _, machine, _ in of_kind(watch(fleet_file, stdin=as_json(jumps)), SILENT)} == {"007"}


def test_machines_that_upload_in_batches_soon_stop_counting_as_silent(watch, pumps, fleet_file):
    rows = pumps[1].assign(batch=pumps[1].index // 150).sort_values(["batch", "unit"], kind="stable")
    starts = [start for _, _, start in of_kind(watch(fleet_file, stdin=as_json(rows)), SILENT)]
    assert starts and max(starts) < time_of(pumps[1], 150)


def test_a_machine_is_not_missed_in_hours_when_it_never_reports(watch):
    times = pd.date_range("2025-01-06", periods=24 * 6 * 12, freq="10min")
    rows = pd.DataFrame({"time": times.astype(str), "flow": np.random.default_rng(0).normal(size=len(times))})
    by_day = rows[(times.hour >= 8) & (times.hour < 18)]
    rows = pd.concat([rows.assign(unit="always"), by_day.assign(unit="by day")]).sort_index(kind="stable")
    neuroevo.fit_fleet(rows[rows["time"] < "2025-01-15"], "unit", jobs=1, effort=0.01).save("fleet")
    new = rows[
        (rows["time"] > "2025-01-15 08") & ((rows["time"] < "2025-01-17") | (rows["unit"] == "always"))
    ]
    silences = [
        (event["start"], event["time"])
        for event in watch("fleet", stdin=as_json(new)).events
        if event["kind"] == SILENT
    ]
    assert silences == [("2025-01-16 17:50:00", "2025-01-17 12:50:00")]


@pytest.mark.parametrize("by", [None, "unit"])
def test_a_timer_catches_the_whole_feed_stopping(live, pumps, monkeypatch, by):
    monkeypatch.setattr("neuroevo.monitor.live.health.LEAST_SILENCE", 0.5)
    rows = pd.concat(pumps, ignore_index=True)
    rows["time"] = (pd.Timestamp("2025-01-01") + pd.to_timedelta(rows.index // 3 * 10, "ms")).astype(str)
    rows = rows if by else rows[::3].drop(columns="unit")
    normal, new = rows.loc[:1499], rows.loc[1500:1559]
    (
        neuroevo.fit_fleet(normal, by, jobs=1, effort=0.01)
        if by
        else neuroevo.NoveltyDetector(effort=0.01).fit(normal)
    ).save("quick")

    def script(feed):
        feed.send(as_json(new.loc[:1529]))
        feed.wait_until(
            lambda: any(start == new["time"][1527] for *_, start in of_kind(feed.so_far(), SILENT))
        )
        feed.send(as_json(new.loc[1530:]))

    result = live(script, "quick", "--events")
    assert of_kind(result, SILENT)[-2:] == [
        (event, None, new["time"][1527]) for event in ("opened", "closed")
    ]


CHANGES = {
    "renamed keys": (
        lambda rows: as_json(rows.rename(columns=str.title).add_prefix("the ")),
        "it is not a row of 'flow'",
    ),
    "CSV among JSON": (lambda rows: rows.to_csv(header=False), "each line must be a whole JSON object"),
    "words for numbers": (lambda rows: as_json(rows.assign(flow="x", pressure="y")), "'x' is not a number"),
    "other names": (lambda rows: as_json(rows.assign(unit="new")), "unknown machine"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_feed_that_cannot_be_read_has_one_alarm_with_the_cause(
    watch, pumps, fleet_file, monkeypatch, change
):
    monkeypatch.setattr(lines, "READ_BYTES", 300)
    rows, (written, cause) = pumps[1], CHANGES[change]
    result = watch(fleet_file, stdin=as_json(rows[:60]) + written(rows[60:120]) + as_json(rows[120:150]))
    assert of_kind(result, UNREADABLE) == [(event, None, time_of(rows, 19)) for event in ("opened", "closed")]
    assert cause in result.events[0]["message"] and result.err.count("warning") <= 4


def test_one_machine_whose_lines_change_is_named(watch, pumps, fleet_file):
    objects = json.loads(pumps[1][:240].to_json(orient="records"))
    objects[60::3] = [{"unit": "007", "time": fields["time"], "Q": 1} for fields in objects[60::3]]
    result = watch(fleet_file, stdin="".join(json.dumps(fields) + "\n" for fields in objects))
    assert [(event["kind"], event["machine"]) for event in result.events] == [(UNREADABLE, "007")]


def test_bad_lines_in_a_replay_raise_nothing_new(watch, pumps, fleet_file):
    rows = pumps[1]
    text = as_json(rows[:30]) + "x\n" * 20 + as_json(rows[30:60]) + "y\n" * 6
    assert len(watch(fleet_file, "--state", "s", stdin=text).events) == 2
    assert not watch(fleet_file, "--state", "s", stdin=text).events
    again = watch(fleet_file, "--state", "s", stdin=text + "y\n" * 6)
    assert again.events == watch(fleet_file, stdin=text + "y\n" * 6).events[2:] != [] and Path("s").exists()


def test_a_clock_that_goes_back_into_scored_time_is_an_alarm(watch, pumps, fleet_file):
    rows, times = pumps[1], pd.to_datetime(pumps[1]["time"])
    rows = rows.assign(
        time=times.mask((rows["unit"] == "007") & (rows.index >= 300), times - pd.Timedelta("1h")).astype(str)
    )
    events = [event for event in watch(fleet_file, stdin=as_json(rows)).events if event["machine"] == "007"]
    assert any("clock" in event["message"] and event["start"] == time_of(pumps[1], 99) for event in events)
    assert events[-1]["event"] == "closed"


def test_the_gaps_that_a_feeds_alarm_stood_for_page_nobody_again(watch, pumps, fleet_file):
    events = watch(fleet_file, stdin=as_json(pumps[1][:60]) + "x\n" * 120 + as_json(pumps[1][180:210])).events
    assert {(event["kind"], event["muted"]) for event in events} == {(UNREADABLE, False), (SILENT, True)}


def test_a_replayed_row_without_a_time_is_not_scored_again(run, watch, pump, pump_detector):
    text = pump[1].assign(time=pump[1]["time"].mask(pump[1].index == 121, "")).to_csv(index=False)
    assert watch(pump_detector, "--state", "s", stdin=text).events
    assert not watch(pump_detector, "--state", "s", stdin=text).events
    assert (
        pd.read_csv(io.StringIO(run("score", pump_detector, "-", "--state", "s", stdin=text).out))["score"]
        .isna()
        .all()
    )
