"""A stream's state outlives an update of its detector."""

import copy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import neuroevo
from neuroevo import InputError, NoveltyDetector
from neuroevo._runtime import bundles, storage

SAMPLES = Path(__file__).parents[1] / "samples"


def resumed(earlier, detector, rows, cut, path):
    """The scores after the ``cut``, and the alarms."""
    stream = earlier.stream()
    stream.extend(rows[:cut])
    stream.save(path)
    stream = detector.stream()
    stream.restore(path)
    assert stream.rows_seen == cut
    return stream.extend(rows[cut:])[0], stream.alarms()


@pytest.fixture(scope="module")
def updated(series_detector, plant, tmp_path_factory):
    """Twice, and through its file."""
    path = tmp_path_factory.mktemp("updated") / "detector"
    copy.copy(series_detector).update(plant[1500:2000]).update(plant[2000:2400]).save(path)
    return neuroevo.load(path)


def test_history_is_carried_over(series_detector, updated, later, tmp_path):
    scores, alarms = resumed(series_detector, updated, later, 900, tmp_path / "state")
    unbroken, afresh = updated.decision_function(later)[900:], updated.decision_function(later[900:])
    assert np.abs(scores - unbroken)[:100].mean() < 0.2 * np.abs(afresh - unbroken)[:100].mean()
    assert not alarms


@pytest.mark.parametrize(("channel", "size"), [("response", 40), ("warming", 1), ("season", np.nan)])
def test_an_open_alarm_keeps_its_start_and_lasts_as_its_cause_does(
    series_detector, updated, later, tmp_path, channel, size
):
    rows = later.copy()
    rows.loc[300:1199, channel] += size
    (alarm,) = resumed(series_detector, updated, rows, 900, tmp_path / "state")[1]
    assert (alarm.start, alarm.channels[0], alarm.closed_by) == (300, channel, "recovered")
    assert 1199 <= alarm.end < 1230


def test_an_alarm_that_the_update_has_made_normal_closes_as_accepted(tmp_path):
    rows = np.random.default_rng(0).normal(size=(4500, 1))
    rows[1800:] += 3.5
    detector = NoveltyDetector(effort=0.1).fit(rows[:1500])
    updated = copy.copy(detector).update(rows[1500:3500], np.zeros(2000))
    alarms = resumed(detector, updated, rows[1500:], 2000, tmp_path / "state")[1]
    assert [alarm.closed_by for alarm in alarms] == ["accepted"] and 300 <= alarms[0].start < 310


def test_a_level_that_was_accepted_stays_so(series_detector, updated, later, tmp_path):
    rows, stream = later.copy(), series_detector.stream()
    rows.loc[200:, "season"] += 2
    stream.extend(rows[:300])
    stream.accept()
    stream.extend(rows[300:900])
    stream.save(tmp_path / "state")
    (stream := updated.stream()).restore(tmp_path / "state")
    stream.extend(rows[900:])
    assert not stream.alarms()


def test_records_carry_on_too(records_detector, plant, tmp_path):
    updated = copy.copy(records_detector).update(plant[:200])
    scores, _ = resumed(records_detector, updated, plant[:50], 20, tmp_path / "state")
    np.testing.assert_array_equal(scores, updated.decision_function(plant[20:50]))


def test_a_state_of_version_2_goes_on_once_its_detector_has_learnt():
    detector = neuroevo.load(SAMPLES / "fleet-v2.safetensors")["a"]
    states = dict(bundles.members(path := SAMPLES / "fleet-stream-v2.safetensors", storage.read(path)))
    stream = detector.update(pd.read_csv(SAMPLES / "fleet-v2.csv").query("machine == 'a'")).stream()
    stream.restore_from(states["a"], "the state")
    assert stream.rows_seen == states["a"].fields["rows_seen"] > 0


def test_another_detectors_state_is_refused_though_it_had_the_same_rows(updated, plant, tmp_path):
    NoveltyDetector(effort=0.3, random_state=1).fit(plant[:1500]).stream().save(tmp_path / "state")
    with pytest.raises(InputError, match="another detector"):
        updated.stream().restore(tmp_path / "state")


@pytest.mark.parametrize("name", ["history", "tracker.alarms", "tracker.members", "conditions.accepted"])
def test_a_damaged_state_is_refused(series_detector, updated, name):
    stored = series_detector.stream().to_stored()
    stored.arrays[name] = stored.arrays[name][..., :-1].copy()
    with pytest.raises(InputError, match="damaged"):
        updated.stream().restore_from(stored, "the state")
