"""What a fit learns, from what input, and what it refuses."""

import json

import numpy as np
import pytest
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from neuroevo import InputError, NoveltyDetector

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*rows are too few", "ignore:set aside", "error::RuntimeWarning"
)
KINDS = pytest.mark.parametrize("kind", ["series", "records"])


def quick(kind="series", **settings):
    return NoveltyDetector(kind, effort=0.2, **settings)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def test_it_learns_ties_constants_and_drift(series_detector, later):
    learnt = json.loads(json.dumps(series_detector.describe()))
    channels = dict(entry.split(": ", 1) for entry in learnt["channels"])
    assert "load" in channels["response"] and "constant" in channels["setting"]
    assert [name for name, text in channels.items() if "drifts" in text] == ["warming"]
    assert list(series_detector.feature_names_in_) == list(later.columns)
    assert series_detector.predict(later).mean() < 0.05


def test_a_broken_tie_alarms_though_each_channel_looks_normal(detector, later):
    rows = later.copy()
    rows.loc[500:599, "response"] = later["response"][900:1000].to_numpy()
    assert detector.predict(rows)[500:600].mean() > 0.4
    alarm = max(detector.alarms(rows), key=lambda alarm: alarm.score)
    assert set(alarm.channels) <= {"load", "response"}


def test_it_finds_a_beat_missing_from_a_long_season():
    rows = 0.1 * noise(3000) + (np.arange(3000) % 100 < 10)
    detector = NoveltyDetector().fit(rows[:1500])
    assert not detector.predict(rows)[2500:2520].any()
    rows[2500:2510] -= 1
    assert detector.predict(rows)[2500:2510].any()


@KINDS
def test_a_seed_fixes_the_fit_and_no_global_state_moves(kind):
    rows = noise(200, 2)
    before = np.random.get_state()[1].copy(), torch.get_rng_state(), rows.copy()
    first, second, other = (
        clone(quick(kind, random_state=seed)).fit(rows).decision_function(rows) for seed in (3, 3, 4)
    )
    assert (first == second).all() and (first != other).any()
    for old, new in zip(before, (np.random.get_state()[1], torch.get_rng_state(), rows), strict=True):
        assert (old == new).all()


@KINDS
def test_the_threshold_follows_the_rate(kind):
    detector = quick(kind, false_alarm_rate=0.1).fit(noise(1500, 2))
    assert 0.06 < detector.predict(noise(20_000, 2, seed=1)).mean() < 0.14


@KINDS
def test_too_few_rows_for_the_rate_warn(kind):
    with pytest.warns(UserWarning, match="too few .* 0.001"):
        quick(kind, false_alarm_rate=0.001).fit(noise(100, 1))


@KINDS
def test_a_few_hidden_anomalies_are_not_learnt(kind):
    rows, fresh = noise(1500, 2), noise(500, 2, seed=1)
    for start in (200, 600, 900, 1300):
        rows[start : start + 8, 0] += 12
    fresh[300:308, 0] += 12
    with pytest.warns(UserWarning, match="set aside .* x0: 32 readings of .* the first in row 200"):
        detector = quick(kind).fit(rows)
    assert 32 <= detector.describe()["rows set aside as anomalous"] < 80
    assert detector.predict(fresh)[302:308].all()


@KINDS
def test_labelled_anomalies_are_not_learnt(kind):
    rows, fresh, labels = noise(1200, 2), noise(600, 2, seed=1), np.arange(1200) % 300 >= 240
    rows[labels, 0] += 5
    fresh[labels[:600], 0] += 5
    y = np.where(labels, 1, np.nan)
    recall = [quick(kind).fit(rows, given).predict(fresh)[labels[:600]].mean() for given in (None, y)]
    assert recall[0] < 0.3 and recall[1] > 0.8


def test_labels_expose_a_tie_that_flips():
    """Unlabelled, the flipped rows would be learnt as normal and blur the tie."""
    rows, labels = noise(4000, 2), np.arange(4000) % 200 >= 150
    rows[:, 1] += 0.5 * np.where(labels, -1, 1) * rows[:, 0]
    scores = [quick().fit(rows[:2000], y).decision_function(rows)[2000:] for y in (None, labels[:2000])]
    without, with_labels = (roc_auc_score(labels[2000:], own) for own in scores)
    assert with_labels > max(0.7, without + 0.05)


def test_separate_recordings_are_not_joined():
    def wave(phase, seed):
        return np.sin(np.arange(150) / 5 + phase) + 0.02 * noise(150, seed=seed)

    recordings = [wave(2.5 * seed, seed)[:, None] for seed in range(10)]
    detector = quick().fit(recordings, [np.zeros(150)] * 10)
    assert detector.predict(np.concatenate([wave(0, 20), wave(1.5, 21)]))[150:153].any()
    assert detector.predict(wave(1, 22)).mean() < 0.15


@KINDS
@pytest.mark.parametrize(
    "spoil",
    [
        lambda rows: np.where(noise(*rows.shape, seed=1) > 1.3, np.nan, rows),
        lambda rows: np.where(np.arange(len(rows))[:, None] % [1, 10] == 0, rows, np.nan),
        lambda rows: np.where(np.arange(len(rows))[:, None] < [0, len(rows) - 3], np.nan, rows),
        lambda rows: np.where(np.arange(len(rows))[:, None] == 50, [np.inf, 1e300], rows),
        lambda rows: rows[:30],
        lambda rows: rows * 0,
        lambda rows: (rows > 2.3).astype(int),
        lambda rows: rows[:, [0, 0]],
        lambda rows: rows * [1e-20, 1e20],
    ],
    ids=["gaps", "sparse", "nearly empty", "huge", "short", "constant", "rare flags", "copies", "scales"],
)
def test_awkward_training_data_gives_a_working_detector(kind, spoil):
    rows = spoil(noise(300, 2))
    detector = quick(kind).fit(rows)
    assert np.isfinite(detector.decision_function(rows)).all()
    assert detector.predict(rows).mean() < 0.1
    assert detector.predict(np.concatenate([rows, [[1e9, 1e30]]]))[-1]


def test_it_works_in_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), quick("records")).fit(noise(200, 2).tolist())
    assert list(pipeline.predict([[0, 0], [9, 9]])) == [0, 1]


@pytest.mark.parametrize(
    ("settings", "rows", "y", "message"),
    [
        ({"kind": "table"}, noise(50, 1), None, "kind must be"),
        ({"false_alarm_rate": 1}, noise(50, 1), None, "false_alarm_rate"),
        ({"effort": 0}, noise(50, 1), None, "effort"),
        ({"random_state": -1}, noise(50, 1), None, "random_state"),
        ({}, noise(10, 1), None, "at least 30"),
        ({}, noise(50, 2001), None, "at most 2000 columns"),
        ({}, noise(50, 1), np.ones(50), "at least 30"),
        ({}, noise(50, 2) * [1, np.nan], None, "'x1' has no value"),
        ({}, noise(50, 1), np.zeros(49), "one label for each row"),
        ({}, noise(50, 1), -np.ones(50), "not -1"),
        ({}, [noise(50, 1), noise(50, 2)], None, "2 columns"),
        ({}, list(noise(40, 2, 1)), None, "too short"),
    ],
)
def test_bad_input_is_named(settings, rows, y, message):
    with pytest.raises(InputError, match=message):
        NoveltyDetector(**settings).fit(rows, y)


def test_scoring_needs_a_fit_and_every_column(series_detector, later):
    with pytest.raises(NotFittedError):
        NoveltyDetector().predict(later)
    with pytest.raises(InputError, match="'load'"):
        series_detector.predict(later.drop(columns="load"))
    with pytest.raises(InputError, match=r"\[rows, 5\]"):
        series_detector.stream().extend(np.zeros((3, 4)))
    assert series_detector.predict(later[:0]).shape == (0,)
