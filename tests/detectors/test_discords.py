"""Comparing a finished file with itself, for hindsight and for a scan."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import neuroevo
from neuroevo import NoveltyDetector
from neuroevo.detectors.series import discords

pytestmark = pytest.mark.filterwarnings("ignore:.*set aside as|.*unlike the training")


def beats(seed, rows=6000):
    """A sawtooth, which has the same statistics when it runs backwards."""
    return np.arange(rows) % 50 / 50 + np.random.default_rng(seed).normal(0, 0.03, rows)


def reordered(rows, scores=None, threshold=np.inf):
    """With no scores given, the comparison alone decides."""
    rows = rows.reshape(len(rows), -1)
    scores = np.linspace(0, 1e-9, len(rows)) ** 2 if scores is None else scores
    parts = np.expm1(scores)[:, None] * np.full(rows.shape[1], 1 / rows.shape[1])
    return discords.reordered(rows, (scores, parts), np.ones(rows.shape[1], bool), threshold)


@pytest.mark.parametrize(("axes", "nearest"), [(8, 3), (24, 16)])
def test_distances_are_those_of_a_plain_search(axes, nearest):
    random = np.random.default_rng(0)
    points, others = (random.normal(size=(count, axes)).astype(np.float32) for count in (300, 160))
    starts, other_starts = 4 * np.arange(300), np.sort(random.choice(1200, 160, replace=False))
    distances = np.where(np.abs(starts[:, None] - other_starts) < 100, np.inf, cdist(points, others))
    by_era = np.sort(distances.reshape(300, 16, 10).min(2))[:, :nearest]
    found = discords._nearest(points, starts, others, other_starts, 100, nearest)
    np.testing.assert_allclose(found, np.ma.masked_invalid(by_era).mean(1), rtol=1e-5)


@pytest.mark.parametrize("starts", [(1000,), (1000, 4000), (1100, 1300), (1500, 4500)])
def test_a_fault_that_occurs_twice_does_not_hide_itself(starts):
    """The copies are exact, noise and all. An era ends at row 1,125."""
    rows = beats(0)
    fault, is_near = rows[:50][::-1].copy(), np.zeros(len(rows), bool)
    for start in starts:
        rows[start : start + 50], is_near[start - 100 : start + 150] = fault, True
    detector = NoveltyDetector(effort=0.1).fit(beats(1, 1500))
    for scores in (neuroevo.scan(rows, effort=0.1).scores, detector.decision_function(rows, hindsight=True)):
        assert min(scores[start : start + 50].max() for start in starts) > scores[~is_near].max()


def test_twins_stand_out_in_the_comparison_alone():
    """Each is the other's exact match, and a lesser oddity has none."""
    rows = beats(0)
    rows[1000:1200], rows[2500:2550] = np.tile(rows[1000:1050][::-1], 4), rows[2500:2550] * 0.85
    rows[3900:4300] = rows[900:1300]
    scores = reordered(rows)[0]
    assert min(scores[1000:1200].max(), scores[4000:4200].max()) > scores[1500:3700].max()


def test_hindsight_ranks_what_is_rare_above_what_training_merely_lacked():
    rows = beats(2)
    for start in range(200, 6000, 400):
        rows[start : start + 50] *= 1.8
    rows[3200:3250] = rows[3200:3250][::-1] * 0.5 + 0.25
    detector = NoveltyDetector(effort=0.1).fit(beats(1, 1500))
    assert not 3150 < detector.decision_function(rows).argmax() < 3350
    assert 3200 <= detector.decision_function(rows, hindsight=True).argmax() < 3250


def test_channels_that_are_each_usual_stand_out_in_a_combination_that_is_not():
    random = np.random.default_rng(0)
    rows = (np.arange(4000) // 100 % 2)[:, None] + random.normal(0, 0.05, (4000, 12))
    rows[2000:2200, 5] = 1 - rows[2000:2200, 5]
    assert 2000 <= reordered(rows)[0].argmax() < 2200


def test_scores_keep_their_scale_and_a_lasting_fault_its_flags():
    rows, scores = beats(3), np.random.default_rng(0).uniform(0, 0.5, 6000)
    dealt, parts = reordered(rows, scores, 1.0)
    assert sorted(dealt) == sorted(scores) and np.allclose(parts.sum(1), np.expm1(dealt))
    rows[1000:1100] += np.linspace(0, 5, 100)
    scores[3000:] += 1.6
    assert (reordered(rows, scores, 1.0)[0][3000:] >= 1).all()


def test_an_outage_is_no_discord_and_odd_readings_break_nothing():
    rows = beats(4)
    rows[2000:2300], rows[4000:4050] = np.nan, rows[4000:4050][::-1]
    assert 3950 <= reordered(rows)[0].argmax() < 4100
    odd = np.column_stack([rows, np.full(6000, 7.0), np.full(6000, np.nan), beats(5)])
    odd[[10, 20, 30], 3] = np.inf, 1e308, -1e308
    for count in (1, 20, 70, 6000):
        assert all(np.isfinite(part).all() for part in reordered(odd[:count]))


def test_hindsight_flags_a_gross_fault_to_its_end():
    """The views settle around a change after about 800 rows."""
    rows = np.random.default_rng(0).normal(size=(6000, 2))
    detector = NoveltyDetector(effort=0.1).fit(rows[:2000])
    rows[3000:, 1] += 15
    is_flagged = detector.decision_function(rows[2000:], hindsight=True) >= detector.threshold_
    assert is_flagged[1000:].all() and is_flagged[:850].mean() < 0.05


def test_a_scan_does_not_learn_a_fault_from_its_twin():
    """A shift that comes twice keeps at least half of the novelty that it has alone."""
    rows = np.sin(2 * np.pi * np.arange(4800) / 100) + np.random.default_rng(0).normal(0, 0.08, 4800)
    novelty = []
    for start in (1000, 3400):
        rows[start : start + 80] += 2
        novelty.append(np.expm1(neuroevo.scan(rows, effort=0.3).scores[1000:1080]).mean())
    assert novelty[1] > novelty[0] / 2, novelty


def test_what_a_cause_explains_is_not_compared(monkeypatch):
    wind = 5 + beats(6, 2000)
    noise = np.random.default_rng(0).normal(size=(2, 2000))
    rows, seen = np.column_stack([wind, 200 * wind + noise[0], noise[1]]), []
    monkeypatch.setattr(discords, "_discords", lambda rows, shares: seen.append(rows) or 0)
    NoveltyDetector(causes=["x0"], effort=0.1).fit(rows).decision_function(rows, hindsight=True)
    np.testing.assert_array_equal(seen, [rows[:, 2:]])
