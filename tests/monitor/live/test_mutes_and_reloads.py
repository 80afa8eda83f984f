import os
import shutil
import signal
from pathlib import Path

import pytest

import neuroevo

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
# The second pump leaks from 09:43 to 09:57, and from 12:03 to 12:17.
FIRST_LEAK = "machine,start,end\n=west,2024-01-01 09:30,2024-01-01 10:00\n"


def as_json(rows):
    return rows.to_json(orient="records", lines=True)


@pytest.mark.parametrize(
    "windows",
    [
        FIRST_LEAK,
        FIRST_LEAK.replace("machine", "pump") + "007,2024-01-01 12:00,2024-01-01 13:00\n",
        "Planned work\n\nStart;End;Machine;Why\n01.01.2024 09:30;01.01.2024 10:00;'=West;seal\n",
        "start,end\n2024-01-01T10:30+01:00,2024-01-01T11:00+01:00\n",
    ],
)
def test_a_muted_alarm_is_logged_and_pages_nobody(watch, pumps, fleet_file, receiver, windows):
    Path("works.csv").write_text(windows)
    flags = "--mute", "works.csv", "--webhook", receiver.url, "--alarms", "alarms.csv"
    events = watch(fleet_file, *flags, stdin=as_json(pumps[1])).events
    assert [event["muted"] for event in events] == [event["start"] < "2024-01-01 11" for event in events]
    assert events[0]["muted"] and receiver.taken == [event for event in events if not event["muted"]] != []
    assert len(Path("alarms.csv").read_text().splitlines()) == 3


def test_an_alarm_that_outlasts_its_window_pages_even_after_a_restart(watch, pumps, fleet_file, receiver):
    Path("works.csv").write_text(FIRST_LEAK.replace("10:00", "09:50"))
    for part in (pumps[1][:260], pumps[1][260:500]):
        watch(
            fleet_file, "--mute", "works.csv", "--webhook", receiver.url, "--state", "s", stdin=as_json(part)
        )
    assert [(event["event"], event["start"]) for event in receiver.taken if event["event"] != "worsened"] == [
        ("opened", "2024-01-01 09:43:00"),
        ("closed", "2024-01-01 09:43:00"),
    ]
    assert receiver.taken[0]["time"] == "2024-01-01 09:51:00"


@pytest.mark.parametrize(("end", "pages"), [("09:59", []), ("09:40", ["opened", "closed"])])
def test_a_machine_that_is_switched_off_pages_only_if_it_stays_off(watch, pumps, fleet_file, end, pages):
    Path("works.csv").write_text(f"machine,start,end\n7,2024-01-01 09:00,2024-01-01 {end}\n")
    rows = pumps[1].query("not (unit == '007' and '2024-01-01 09' < time < '2024-01-01 10')")
    events = [
        event
        for event in watch(fleet_file, "--mute", "works.csv", stdin=as_json(rows)).events
        if event["kind"] == "missing readings"
    ]
    assert events[0]["muted"] and [event["event"] for event in events if not event["muted"]] == pages


@pytest.mark.parametrize(
    ("windows", "cause"),
    [
        ("start,end\n2024-01-02 10:00,2024-01-01 10:00\n", "needs an end that comes after its start"),
        ("start,end\n2024-01-02 10:00,\n", "needs an end that comes after its start"),
        ("start,end\n2024-01-02 10:00,soon\n", "'soon' cannot be read"),
        ("start,end\n01/02/2024 10:00,01/02/2024 11:00\n", "may have the day or the month first"),
        ("machine,start,end\n,foo,bar\n", "works.csv"),
        ("start,end\n10,20\n", "the readings' times are dates"),
    ],
)
def test_a_doubtful_mute_file_is_refused(watch, fleet_file, windows, cause):
    Path("works.csv").write_text(windows)
    result = watch(fleet_file, "--mute", "works.csv", stdin="")
    assert result.status == 2 and cause in result.err


def test_reloading_drops_no_line_and_a_bad_file_changes_nothing(live, watch, pumps, fleet_file):
    rows, expected = pumps[1], watch(fleet_file, stdin=as_json(pumps[1])).events
    shutil.copyfile(fleet_file, "fleet")
    Path("works.csv").write_text("machine,start,end\n")

    def script(feed):
        feed.send(as_json(rows[:280]))
        feed.wait_until(lambda: feed.so_far().events)
        for name, content, answer in [
            ("fleet", b"junk", "could not reload the detector, so the old one stays in use"),
            ("works.csv", b"start\nnever 1\n", "could not reload the mute file"),
            ("works.csv", b"start,end\n2024-01-01 12:00,2024-01-01 13:00\n", "reloaded works.csv"),
            ("fleet", fleet_file.read_bytes(), "reloaded fleet"),
        ]:
            Path(name).write_bytes(content)
            feed.wait_until(lambda answer=answer: answer in feed.so_far().err)
        os.kill(os.getpid(), signal.SIGHUP)
        feed.wait_until(lambda: feed.so_far().err.count("reloaded fleet") == 2)
        feed.send(as_json(rows[280:]))

    events = live(script, "fleet", "--events", "--reload", "--mute", "works.csv").events
    assert [event | {"muted": False, "id": ""} for event in events] == [
        event | {"id": ""} for event in expected
    ]
    assert events[-1]["muted"] and not events[0]["muted"]


def test_a_detector_fitted_anew_closes_the_old_ones_alarms(live, pump, pump_detector):
    shutil.copyfile(pump_detector, "pump")
    rows = pump[1].rename(columns={"=pressure": "p"}).assign(**{"=pressure": pump[1]["=pressure"]})

    def script(feed):
        feed.send(rows[:123].to_csv(index=False))
        feed.wait_until(lambda: feed.so_far().events)
        for normal, answer in [
            (pump[0].rename(columns={"flow": "speed"}), "no column 'speed'"),
            (pump[0][["time", "flow"]], "fitted anew"),
        ]:
            neuroevo.NoveltyDetector(effort=0.01).fit(normal).save("pump")
            feed.wait_until(lambda answer=answer: answer in feed.so_far().err)
        feed.send(rows[123:].assign(flow=50).to_csv(index=False, header=False))

    events = [
        event for event in live(script, "pump", "--events", "--reload").events if event["event"] != "worsened"
    ]
    assert [(event["channels"][0], event["closed_by"]) for event in events[:3]] == [
        ("=pressure", None),
        ("=pressure", "accepted"),
        ("flow", None),
    ]


def test_after_learn_the_state_and_its_open_alarm_carry_over(run, watch, pumps, fleet_file):
    pumps[1].to_csv("new.csv", index=False)
    Path("verdicts.csv").write_text(
        "machine,start,end,verdict\n=west,2024-01-01 12:03,2024-01-01 12:17,real\n"
    )
    assert (
        run(
            "learn", fleet_file, "new.csv", "--verdicts", "verdicts.csv", "--out", "learnt", "--jobs", 1
        ).status
        == 0
    )
    (opened, *_) = watch(fleet_file, "--state", "s", stdin=as_json(pumps[1][:280])).events
    result = watch("learnt", "--state", "s", stdin=as_json(pumps[1][280:600]))
    assert "afresh" not in result.err and {event["alarm"] for event in result.events} == {opened["alarm"]}
    assert result.events[-1]["closed_by"] == "recovered"


def test_accepting_closes_an_alarm_at_once(watch, pumps, fleet_file):
    (opened, *_) = watch(fleet_file, "--state", "s", stdin=as_json(pumps[1][:280])).events
    (closed,) = watch(fleet_file, "--state", "s", "--accept", stdin="").events
    assert (closed["alarm"], closed["closed_by"]) == (opened["alarm"], "accepted")


def test_a_detector_fitted_anew_while_watch_was_stopped_is_taken_only_with_reload(watch, pump, pump_detector):
    (opened, *_) = watch(pump_detector, "--state", "s", stdin=as_json(pump[1][:123])).events
    neuroevo.NoveltyDetector(effort=0.01).fit(pump[0][:400]).save("other")
    assert "delete it to start afresh" in watch("other", "--state", "s", stdin="").err
    (closed,) = watch("other", "--state", "s", "--reload", stdin=as_json(pump[1][150:])).events
    assert (closed["alarm"], closed["closed_by"]) == (opened["alarm"], "accepted")
