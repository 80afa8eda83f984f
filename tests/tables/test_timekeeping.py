"""Clocks that change or are wrong. The oracle is the same rows with true times, and their zone."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import neuroevo
from neuroevo.tables.timekeeping import Timekeeper

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
YEAR = 365 * 86_400


def plant(start, rows, zone=None):
    """It keeps to the time on the wall."""
    times = pd.date_range(start, periods=rows, freq="2min", tz=zone)
    turn, noise = (
        2 * np.pi * (times.hour * 60 + times.minute) / 1440,
        np.random.default_rng(0).normal(0, 0.1, (2, rows)),
    )
    cycle = np.sin(np.arange(rows) / 3)
    return pd.DataFrame(
        {"time": times, "flow": 10 + np.sin(turn) + noise[0], "level": cycle + noise[1]}
    ).round({"flow": 3, "level": 3})


@pytest.fixture(scope="module")
def detector(tmp_path_factory):
    path = tmp_path_factory.mktemp("plant") / "plant.safetensors"
    neuroevo.NoveltyDetector(effort=0.05).fit(plant("2025-02-01", 2400)).save(path)
    return path


def scores(result):
    assert result.status == 0, result.err
    return pd.read_csv(io.StringIO(result.out))["score"].tolist()


@pytest.mark.parametrize(
    ("zone", "night"),
    [("Europe/Berlin", "2025-10-25"), ("Europe/Berlin", "2025-03-29"), ("America/Chicago", "2025-11-01")],
)
def test_local_times_score_as_they_would_with_their_zone(run, detector, zone, night):
    zoned = plant(f"{night} 21:00", 300, zone)
    rows, pump = zoned.assign(time=zoned["time"].dt.tz_localize(None)), neuroevo.load(detector)
    expected, text = pytest.approx(pump.decision_function(zoned).tolist()), rows.to_csv(index=False)
    for ordered in (rows, rows[::-1], rows.sort_values("time", kind="stable")):
        assert pd.Series(pump.decision_function(ordered), ordered.index).sort_index().tolist() == expected
        assert not pump.alarms(ordered)
    watched = run("watch", detector, stdin=text)
    assert scores(watched) == expected and scores(run("score", detector, "-", stdin=text)) == expected
    assert "alarm" not in watched.err
    long = rows.melt("time", var_name="tag", ignore_index=False)
    assert scores(run("score", detector, "-", stdin=long.to_csv(index=False))) == expected
    assert (
        scores(run("watch", detector, stdin=long.sort_index(kind="stable").to_csv(index=False))) == expected
    )


@pytest.mark.parametrize("wrong", [[0], [0, 1, 2], [40], [40, 41, 42], range(40, 47)])
@pytest.mark.parametrize("years", [7, -55])
def test_a_wrong_clock_costs_no_row_and_hides_no_fault(run, detector, wrong, years):
    rows = plant("2025-02-10", 120)
    rows.loc[90:95, "flow"] += 5
    clean = run("watch", detector, stdin=rows.to_csv(index=False))
    rows.loc[wrong, "time"] += pd.Timedelta(seconds=years * YEAR)
    for command in (["watch", detector], ["score", detector, "-"]):
        result = run(*command, "--alarms", f"{command[0]}.csv", stdin=rows.to_csv(index=False))
        assert "the clock jumps from" in result.err
        assert scores(result) == pytest.approx(scores(clean), abs=0.05 if 0 in wrong else 1e-9)
        assert pd.read_csv(f"{command[0]}.csv")["start"].tolist() == [str(rows["time"][90])]


def test_a_real_gap_of_years_is_a_gap(detector):
    rows = pd.concat([plant("2025-02-10", 50), plant("2027-02-10", 50)], ignore_index=True)
    assert [(alarm.kind, alarm.start) for alarm in neuroevo.load(detector).alarms(rows)][:1] == [
        ("missing readings", 49)
    ]


def in_turn(timekeeper, times):
    return [timekeeper.correct_one(float(time), True)[0] for time in times]


@settings(max_examples=200)
@given(
    st.sampled_from(["2025-10-26 00:30", "2025-03-30 00:30", "2025-06-01"]),
    st.dictionaries(
        st.sampled_from([0, 70, 90]),
        st.tuples(st.integers(1, 14), st.sampled_from([3 * YEAR, -50 * YEAR, 9 * 86_400])),
    ),
    st.integers(1, 119),
)
def test_every_new_row_comes_later_and_no_replayed_one_does(start, errors, stop):
    local = pd.date_range(start, periods=120, freq="5min", tz="Europe/Paris").tz_localize(None)
    times = ((local - pd.Timestamp(0)) / pd.Timedelta("1s")).to_numpy().copy()
    for first, (rows, error) in errors.items():
        times[first : first + (min(rows, 5) if first == 0 else rows)] += (
            error + 40 * first * 86_400 * (abs(error) > YEAR) * 10
        )
    whole = in_turn(Timekeeper(300), times)
    assert (np.diff(whole) > 0).all()

    first, restarted = Timekeeper(300), Timekeeper(300)
    in_turn(first, times[:stop])
    restarted.restore(first.to_fields())
    again = in_turn(restarted, times)
    assert (
        max(again[: stop - 1], default=0) < whole[stop - 1] >= again[stop - 1]
        and again[stop:] == whole[stop:]
    )


AUTUMN = pd.Timestamp("2025-10-26 02:00").timestamp() / 60
CASES = {
    "ahead from the start": [*range(1440, 1455), *range(15, 60)],
    "an hour ahead for three hours": [*range(100), *range(160, 350), *range(290, 400)],
    "stray rows a month ahead": [*range(50), 50_000, 50_001, 50_002, *range(50, 90)],
    "an outage as the clocks go back": [AUTUMN + minute for minute in (*range(-20, 60), *range(40, 90))],
}


@pytest.mark.parametrize("case", CASES)
def test_each_row_of_a_disturbed_clock_comes_later_than_the_last(case):
    assert (np.diff(in_turn(Timekeeper(60), 60 * np.array(CASES[case]))) > 0).all()


@pytest.mark.parametrize(
    ("before", "late", "after"),
    [
        ([*range(50), *range(70, 75)], range(50, 70), range(75, 90)),
        (AUTUMN + np.arange(-20, 60), [AUTUMN + 57], AUTUMN + np.arange(90)),
    ],
)
def test_stragglers_are_late_and_change_no_other_row(before, late, after):
    clean = in_turn(Timekeeper(60), 60 * np.array([*before, *after]))
    found = in_turn(Timekeeper(60), 60 * np.array([*before, *late, *after]))
    assert found[: len(before)] + found[-len(after) :] == clean
    assert max(found[len(before) : -len(after)]) < clean[len(before) - 1]
