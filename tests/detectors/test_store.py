"""Stored detectors and stream states, of every released version."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import neuroevo
from neuroevo import InputError
from neuroevo._runtime import storage

SAMPLES = Path(__file__).parents[1] / "samples"
TIME = np.arange(300)
ROWS = np.column_stack([np.sin(TIME / 4), np.cos(TIME / 4) + (TIME == 290)])


@pytest.mark.parametrize(
    ("place", "value"),
    [
        (("model", "predictors", 0, "taps", 1), [9, 1]),
        (("model", "predictors", 0, "taps", 1), [0, -1]),
        (("model", "predictors", 0, "taps", 1), [0, 10**9]),
        (("model", "predictors", 0, "network", "inputs"), 500),
        (("model", "predictors"), []),
        (("model", "views", 0, "features", 0), ["energy", 0, 0]),
        (("model", "views", 0, "features"), []),
        (("model", "channels", 0, "scale"), 0),
        (("model", "pooled"), True),
        (("columns", "features"), ["load"]),
        (("threshold",), "high"),
    ],
)
def test_a_damaged_file_of_version_1_is_refused(tmp_path, place, value):
    kind, fields, saved, _ = storage.read(SAMPLES / "novelty-series-v1.safetensors")
    entry = fields
    for key in place[:-1]:
        entry = entry[key]
    entry[place[-1]] = value
    storage.write(tmp_path / "detector", kind, fields, saved)
    with pytest.raises(InputError, match="damaged"):
        neuroevo.load(tmp_path / "detector")


def test_files_of_version_1_still_give_their_scores():
    rows = ROWS
    series, records = (
        neuroevo.load(SAMPLES / f"novelty-{kind}-v1.safetensors") for kind in ("series", "records")
    )
    stream = series.stream(adapt=True)
    stream.restore(SAMPLES / "novelty-stream-v1.safetensors")
    resumed = stream.extend(rows[200:])[0]
    np.testing.assert_allclose(
        resumed, series.set_params(adapt=True).decision_function(rows)[200:], atol=1e-6
    )
    assert resumed[[80, 90]] == pytest.approx([1.36349, 2.63525], abs=1e-4)
    assert records.decision_function(rows)[[280, 290]] == pytest.approx([1.56694, 4.14900], abs=1e-4)


def test_a_version_1_detector_stays_so_when_saved_and_says_what_it_lacks(tmp_path):
    first = neuroevo.load(SAMPLES / "novelty-series-v1.safetensors")
    first.save(tmp_path / "again")
    again = neuroevo.load(tmp_path / "again")
    again.stream().restore(SAMPLES / "novelty-stream-v1.safetensors")
    assert storage.read(tmp_path / "again").version == 1
    np.testing.assert_array_equal(again.decision_function(ROWS), first.decision_function(ROWS))
    for call in (again.explain, lambda rows: again.decision_function(rows, hindsight=True)):
        with pytest.raises(InputError, match=r"version 1 .* fit it again"):
            call(ROWS)


def test_files_of_version_2_still_give_their_scores():
    series, records = (
        neuroevo.load(SAMPLES / f"novelty-{kind}-v2.safetensors") for kind in ("series", "records")
    )
    stream = series.stream(adapt=True)
    stream.restore(SAMPLES / "novelty-stream-v2.safetensors")
    found = {
        "frozen": series.decision_function(ROWS),
        "hindsight": series.decision_function(ROWS, hindsight=True),
        "resumed": stream.extend(ROWS[200:])[0],
        "records": records.decision_function(ROWS),
    }
    with np.load(SAMPLES / "novelty-scores-v2.npz") as expected:
        for name, scores in found.items():
            np.testing.assert_allclose(scores, expected[name], atol=1e-4)


def test_a_detector_of_version_2_gets_todays_alarm_rules_and_stays_itself_when_saved(tmp_path):
    second = neuroevo.load(SAMPLES / "novelty-taught-v2.safetensors")
    second.save(tmp_path / "again")
    again, rows = (
        neuroevo.load(tmp_path / "again"),
        storage.read(tmp_path / "again.private").arrays["kept.rows"],
    )
    np.testing.assert_array_equal(again.decision_function(rows), second.decision_function(rows))
    assert "kept.rows" not in storage.read(tmp_path / "again").arrays and again.has_rows
    shifted = np.tile(rows[:250], (12, 1)) + 20 * np.nanstd(rows, 0)
    assert any(alarm.is_open and alarm.start == 0 for alarm in again.alarms(shifted))


def test_an_alarm_that_is_open_in_a_state_of_version_2_goes_on():
    stream = neuroevo.load(SAMPLES / "novelty-series-v2.safetensors").stream()
    stream.restore(SAMPLES / "novelty-alarmed-stream-v2.safetensors")
    stream.extend(ROWS[220:] + np.array([0, 5]))
    assert [(alarm.start, alarm.end, alarm.is_open) for alarm in stream.alarms()] == [(150, 299, True)]


def test_files_of_version_3_still_give_their_scores_and_alarms():
    detector, table = (
        neuroevo.load(SAMPLES / "novelty-series-v3.safetensors"),
        pd.read_csv(SAMPLES / "novelty-v3.csv"),
    )
    assert (detector.causes, detector.limits) == (["load"], {"heat": [None, 90]})
    stream = detector.stream()
    stream.restore(SAMPLES / "novelty-stream-v3.safetensors")
    np.testing.assert_allclose(stream.extend(table[200:])[0], table["score"][200:], atol=1e-4)
    assert [(alarm.start, alarm.end, alarm.channels) for alarm in stream.alarms()] == [(170, 229, ("heat",))]
    assert detector.update(table[:150]).describe()["rows learnt from"] == 750


def test_a_new_file_has_the_oldest_version_that_can_hold_it(detector, tmp_path):
    detector.save(tmp_path / "detector")
    assert storage.read(tmp_path / "detector").version == {"series": 3, "records": 2}[detector.kind]
