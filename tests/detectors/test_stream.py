"""Batches, streams and files agree, whatever the rows."""

import copy
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import neuroevo
from neuroevo import InputError
from neuroevo._runtime import storage
from neuroevo.detectors.alarms.merging import MERGE_GAP, MergingTracker


@pytest.mark.parametrize("adapt", [False, True])
def test_batch_stream_and_reloaded_scores_are_equal(detector, later, adapt, tmp_path):
    detector, rows = copy.copy(detector).set_params(adapt=adapt), later[:400].copy()
    rows.iloc[150, 1], rows.iloc[200:205, 2], rows.iloc[300, 0] = np.nan, np.nan, 1e9
    scores = detector.decision_function(rows)
    detector.save(tmp_path / "detector")
    loaded = neuroevo.load(tmp_path / "detector")
    assert loaded.get_params() == detector.get_params()
    assert (loaded.describe(), loaded.alarms(rows)) == (detector.describe(), detector.alarms(rows))
    first, second = detector.stream(), loaded.stream()
    streamed = [first.step(row) for row in rows.to_numpy()[:202]]
    first.save(tmp_path / "state")
    second.restore(tmp_path / "state")
    streamed += [second.step(dict(reversed(row.items()))) for row in rows[202:].to_dict("records")]
    np.testing.assert_array_equal(streamed, scores)
    assert second.rows_seen == len(rows)
    np.testing.assert_array_equal(loaded.decision_function(rows[rows.columns[::-1]]), scores)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(detector)).decision_function(rows), scores)


@given(st.lists(st.integers(0, 300), max_size=5), st.booleans())
def test_any_pieces_with_a_save_and_load_between_give_the_whole(
    series_detector, records_detector, later, tmp_path_factory, cuts, adapt
):
    rows, folder = later[:300].to_numpy(copy=True), tmp_path_factory.mktemp("pieces")
    rows[100:104, 1], rows[200, 0] = np.nan, 50
    for detector in (series_detector, records_detector):
        whole, stream, scores = detector.stream(adapt).extend(rows)[0], detector.stream(adapt), []
        for piece in np.split(rows, sorted(cuts)):
            scores.extend(stream.extend(piece)[0])
            stream.save(folder / "state")
            detector.save(folder / "detector")
            detector = neuroevo.load(folder / "detector")
            stream = detector.stream(adapt)
            stream.restore(folder / "state")
        np.testing.assert_array_equal(scores, whole)


@given(arrays(np.float64, (12, 5)), st.integers(0, 120), st.booleans())
def test_any_rows_get_finite_scores_and_leave_earlier_ones_alone(
    series_detector, records_detector, later, wild, cut, adapt
):
    rows = np.concatenate([later[:100], wild, later[100:200]])
    for detector in (series_detector, records_detector):
        scores, contributions = detector.stream(adapt).extend(rows)
        assert np.isfinite(scores).all() and np.isfinite(contributions).all()
        np.testing.assert_array_equal(detector.stream(adapt).extend(rows[:cut])[0], scores[:cut])


@pytest.mark.parametrize("column", ["season", "load", "response", "setting", "warming"])
def test_a_sensor_that_jumps_is_named(detector, later, column):
    rows = later.copy()
    rows.loc[600, column] = 1e9
    alarm = max(detector.alarms(rows), key=lambda alarm: alarm.score)
    assert (alarm.peak, alarm.channels) == (600, (column,))
    assert detector.predict(rows)[1200:].mean() <= detector.predict(later)[1200:].mean() + 0.01


@pytest.mark.parametrize("gap", [slice(500, 501), slice(500, 800), slice(300, 800, 2)])
@pytest.mark.parametrize("column", [0, 1, 4])
def test_missing_values_raise_no_alarm_and_are_forgotten(detector, later, gap, column):
    rows = later.to_numpy().copy()
    rows[gap, column] = np.nan
    assert detector.predict(rows).sum() <= detector.predict(later).sum() + 10
    np.testing.assert_allclose(
        detector.decision_function(rows)[1300:], detector.decision_function(later)[1300:], atol=0.05
    )


def test_a_jump_alarms_among_missing_values(detector, later):
    rows = later.to_numpy().copy()
    rows[400:600], rows[500, 2] = np.nan, 1e9
    jumps = [alarm for alarm in detector.alarms(rows) if alarm.kind == "anomaly" and alarm.peak == 500]
    assert [alarm.channels[0] for alarm in jumps] == ["response"]


def test_adapting_follows_drift_but_not_a_fault(series_detector, plant):
    adapting, rows = copy.copy(series_detector).set_params(adapt=True), plant.copy()
    rows["response"] += np.linspace(0, 1, len(rows)) * (6 + 3 * rows["load"])
    assert series_detector.predict(rows)[-1000:].mean() > 0.15
    assert adapting.predict(rows)[-1000:].mean() < 0.05
    rows = plant.copy()
    rows.loc[1000:, "response"] += 40
    assert adapting.predict(rows)[1010:1700].mean() > 0.99


@given(st.lists(st.booleans(), max_size=150), st.lists(st.integers(0, 300), max_size=5))
def test_without_views_alarms_are_the_merged_flags_however_the_scores_are_cut(marks, cuts):
    flagged = np.repeat(np.array(marks, bool), 4)
    scores, rows = 1 + np.where(flagged, np.arange(len(flagged)) % 7, -0.1), np.flatnonzero(flagged)
    groups = np.split(rows, np.flatnonzero(np.diff(rows) > MERGE_GAP + 1) + 1) if len(rows) else []
    tracker, clock = MergingTracker("series", 1, 1.0), 0
    for piece in np.split(scores, sorted(cuts)):
        tracker.extend(piece, np.ones((len(piece), 1)), clock)
        clock += len(piece)
    tracker.accept(clock)
    assert [own[:3] for own in tracker.closed] == [
        (own[0], own[-1], own[scores[own].argmax()]) for own in groups
    ]


def test_a_state_is_refused_unless_it_is_this_detectors_and_sound(
    series_detector, records_detector, tmp_path
):
    path = tmp_path / "state"
    series_detector.stream().save(path)
    with pytest.raises(InputError, match="another detector"):
        records_detector.stream().restore(path)
    kind, fields, saved, version = storage.read(path)
    for change in (
        {"recent": saved["recent"][1:]},
        {"scaling": saved["scaling"].astype(np.float32)},
        {"points": saved["points"] + np.nan},
    ):
        storage.write(path, kind, fields, saved | change, version)
        with pytest.raises(InputError, match="damaged"):
            series_detector.stream().restore(path)
