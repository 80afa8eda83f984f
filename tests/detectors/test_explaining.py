"""Explanations, hindsight and scans."""

import numpy as np
import pytest

import neuroevo
from neuroevo import NoveltyDetector

FAULT = slice(500, 560)


def test_normal_readings_lie_in_their_bands_and_shares_add_up(detector, later):
    rows = later.set_axis(later.index + 7)
    explained = detector.explain(rows)
    inside = (rows >= explained["low"]) & (rows <= explained["high"])
    assert inside.mean().min() > 0.95 and (explained["reason"] == "").mean().min() > 0.9
    np.testing.assert_allclose(explained["share"].sum(axis=1), detector.decision_function(rows) > 0)
    # The response's own spread is 20, and the load explains all but 2 of it.
    assert (explained["high"] - explained["low"])["response"].median() < 30


@pytest.mark.parametrize(
    ("column", "spoil", "rows", "reason"),
    [
        ("season", lambda own: own + 3 * (own.index == 530), slice(530, 531), "spike"),
        ("season", lambda own: own + 4, slice(520, 560), "level"),
        ("season", lambda own: own.iloc[0] + 0 * own, slice(545, 560), "too quiet"),
        ("response", lambda own: 200 - own, slice(520, 560), "out of step with load"),
    ],
)
def test_the_reason_names_the_kind_of_fault(series_detector, later, column, spoil, rows, reason):
    faulty = later.copy()
    faulty.loc[faulty.index[FAULT], column] = spoil(later[column][FAULT])
    explained = series_detector.explain(faulty)[rows]
    assert explained["reason"][column].mode()[0] == reason
    assert explained["share"][column].mean() > 0.3


def test_a_new_shape_of_familiar_levels_is_called_a_shape():
    wave = np.arange(2000) % 40 / 40 + 0.02 * np.random.default_rng(0).standard_normal(2000)
    detector = NoveltyDetector(effort=0.3).fit(wave[:1500])
    wave[1800:1880] = wave[1800:1880][::-1]
    assert "shape" in detector.explain(wave)["reason"]["x0"][1800:1880].tolist()


def test_the_expected_value_is_what_the_sensor_should_have_read(detector, later):
    faulty = later.copy()
    faulty.loc[faulty.index[FAULT], "response"] += 25
    explained = detector.explain(faulty)[FAULT]
    assert (explained["expected"]["response"] - later["response"][FAULT]).abs().median() < 8
    assert (faulty["response"][FAULT] > explained["high"]["response"]).mean() > 0.6


def test_hindsight_centres_scores_on_the_fault(series_detector, later):
    faulty = later.copy()
    faulty.loc[faulty.index[FAULT], "season"] *= 0.3
    causal, settled = (series_detector.decision_function(faulty, hindsight=h) for h in (False, True))
    centres = [np.average(np.arange(400, 700), weights=np.expm1(own[400:700])) for own in (causal, settled)]
    assert abs(centres[1] - 529.5) < 10 < centres[0] - 529.5
    assert (
        series_detector.decision_function(later, hindsight=True) >= series_detector.threshold_
    ).mean() < 0.08


@pytest.mark.parametrize("kind", ["series", "records"])
def test_a_scan_ranks_faults_wherever_they_lie(kind, plant):
    rows = plant[["season", "load", "response"]].copy()
    rows.loc[40:44, "response"] += 60
    rows.loc[2900:2904, "season"] += 2.5
    found = neuroevo.scan(rows, kind=kind, effort=0.3)
    assert [alarm.score for alarm in found.alarms] == sorted((a.score for a in found.alarms), reverse=True)
    assert found.scores[40:45].max() >= found.threshold <= found.scores[2900:2905].max()
    assert min(abs(found.alarms[0].peak - row) for row in (42, 2902)) < 5


def test_a_scan_does_not_learn_a_long_fault_from_itself():
    random, time = np.random.default_rng(0), np.arange(4000)
    faulty = (time >= 2200) & (time < 2800)
    rows = np.sin(time / np.where(faulty, 3, 8)) + 0.1 * random.standard_normal(len(time))
    scores = neuroevo.scan(rows, effort=0.3).scores
    assert np.median(scores[faulty]) > np.quantile(scores[~faulty], 0.95)
