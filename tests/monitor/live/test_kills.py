"""``kill -9`` at random moments, each followed by a replay."""

import json
import multiprocessing
import os
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from neuroevo.cli.main import main
from neuroevo.monitor.live import watch as service
from neuroevo.tables import lines

KILLS = 100


def serve(arguments):
    """Small reads and constant saves, so that a kill may fall in any step."""
    lines.READ_BYTES, service.SAVE_SECONDS, service.SAVE_PAUSES, service.TICK_SECONDS = 2000, 0, 2, 0
    with (
        Path("lines").open() as sys.stdin,
        Path("events").open("a") as sys.stdout,
        Path(os.devnull).open("w") as sys.stderr,
    ):
        sys.argv = ["neuroevo", "watch", *map(str, arguments)]
        main()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_no_event_is_lost_no_file_is_torn_and_repeats_have_the_same_id(watch, pumps, fleet_file, receiver):
    rows = pumps[1].query("not (unit == '007' and '2024-01-01 10' < time < '2024-01-01 11')")
    rows = rows.assign(flow=rows["flow"] + 3 * ((rows["unit"] == "north, 2") & (rows.index % 300 > 280)))
    parts = [part.to_json(orient="records", lines=True) for part in (rows[:500], rows[500:])]
    Path("lines").write_text(text := ("x\n" * 15).join(parts))
    expected = {event["id"]: event for event in watch(fleet_file, "--alarms", "whole.csv", stdin=text).events}
    assert len({event["kind"] for event in expected.values()}) >= 3
    arguments = [
        fleet_file,
        "--events",
        "--state",
        "state",
        "--alarms",
        "alarms.csv",
        "--webhook",
        receiver.url,
    ]

    def finishes_within(seconds):
        # Forked, since a new interpreter would spend the time on imports.
        (process := multiprocessing.get_context("fork").Process(target=serve, args=[arguments])).start()
        process.join(seconds)
        process.kill()
        process.join()
        assert process.exitcode in (0, -9)
        return process.exitcode == 0

    started, random, kills, repeats = time.monotonic(), np.random.default_rng(0), 0, 0
    assert finishes_within(120)
    longest = time.monotonic() - started
    while kills < KILLS:
        for name in ("state", "events", "alarms.csv"):
            Path(name).unlink()
        receiver.taken.clear()
        seconds = longest
        while not finishes_within(random.uniform(0, seconds)):
            kills, seconds = kills + 1, seconds * 1.1
        events = [*map(json.loads, Path("events").read_text().splitlines())]
        for told in (events, receiver.taken):
            assert [*dict.fromkeys(event["id"] for event in told)] == [*expected]
            assert all(event == expected[event["id"]] for event in told)
        assert (
            pd.read_csv("alarms.csv").equals(pd.read_csv("whole.csv")) and not Path("state.outbox").exists()
        )
        assert not [*Path().glob(".*.partial")]
        repeats += len(events) - len(expected)
    assert repeats
