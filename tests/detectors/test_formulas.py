"""The compiled views and scorers against plain formulas and other libraries."""

import numba
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import mahalanobis
from sklearn.linear_model import LinearRegression, Ridge

from neuroevo.detectors.kernel_detector import KernelDetector
from neuroevo.detectors.mixture import most_normal_completion
from neuroevo.detectors.records.fitting import RIDGE, _predictors
from neuroevo.detectors.records.model import RecordsModel
from neuroevo.detectors.ridge import Moments
from neuroevo.detectors.series.fitting import _look
from neuroevo.detectors.series.views import (
    VIEWS,
    Calendar,
    Points,
    Prediction,
    Season,
    Shape,
    Statistics,
    Together,
    kernels,
)
from neuroevo.detectors.series.views.base import Training
from neuroevo.models import EBFDD

SEASON = 25


@pytest.fixture(scope="module")
def levels():
    noise = np.random.default_rng(0).standard_normal((3, 600))
    wave = np.sin(2 * np.pi * np.arange(600) / SEASON)
    return np.stack([wave + 0.1 * noise[0], noise[1], noise[1] - wave + 0.3 * noise[2]])


def looked(kind, levels):
    """The view, its raw scores, and the levels that it expected."""
    each = np.ones(len(levels), int)
    lags, wall = SEASON * np.outer(each, [1, 2, 3]), np.arange(600.0)
    training = Training(
        levels, lags, 32 * each, 1e-4 * each, 8.0 * each, 500, np.random.default_rng(0), wall, SEASON * each
    )
    view = kind.fit(training)
    raw, expected = _look([view], levels, wall, 0)
    return view, raw, expected[0]


def test_points_are_steps_and_distances_from_the_median_and_a_running_mean(levels):
    raw, own = looked(Points, levels)[1][0], pd.Series(levels[0])
    np.testing.assert_allclose(raw[:, 0], own.diff().abs(), atol=1e-6)
    np.testing.assert_allclose(raw[:, 1], (own - own.median()).abs(), atol=1e-6)
    np.testing.assert_allclose(raw[:128, 2], (own - own.expanding().mean().shift()).abs()[:128], atol=1e-6)


def test_prediction_is_ridge_regression_on_own_lags(levels):
    _, raw, expected = looked(Prediction, levels)
    lags = np.column_stack([pd.Series(levels[0]).shift(lag) for lag in range(1, 17)])[16:]
    forecast = Ridge(1.0).fit(lags, levels[0, 16:]).predict(lags)
    errors = pd.Series(levels[0, 16:] - forecast)
    np.testing.assert_allclose(expected[0, 16:], forecast, atol=1e-5)
    np.testing.assert_allclose(raw[0, 16:, 0], (errors**2).rolling(8).mean() ** 0.5, atol=1e-5)
    np.testing.assert_allclose(raw[0, 16:, 1], errors.rolling(16).mean().abs(), atol=1e-5)


def test_the_nearest_of_three_seasons_counts(levels):
    own = pd.Series(levels[0])
    distances = [((own - own.shift(SEASON * back)) ** 2).rolling(16).mean() ** 0.5 for back in (1, 2, 3)]
    np.testing.assert_allclose(looked(Season, levels)[1][0, 100:, 1], np.min(distances, 0)[100:], atol=1e-6)


def test_the_calendar_expects_the_median_of_each_time_of_day(levels):
    np.testing.assert_allclose(
        looked(Calendar, levels)[2][0, :SEASON], np.median(levels[0].reshape(-1, SEASON), 0), atol=1e-6
    )


def test_together_expects_what_a_regression_on_the_others_does(levels):
    others = levels[:2].T
    regression = LinearRegression().fit(others, levels[2]).predict(others)
    np.testing.assert_allclose(looked(Together, levels)[2][2], regression, atol=0.06)


def test_one_kernel_gives_the_mahalanobis_distance(monkeypatch):
    monkeypatch.setattr(kernels, "SHRINKAGE", 0)
    random = np.random.default_rng(0)
    points = random.standard_normal((200, 4)) @ random.random((4, 4))
    numbers, precision = kernels.place(points[:39], 8, 0.0), np.linalg.inv(np.cov(points[:39].T, bias=True))
    for point in points[:2] + 1:
        found = numba.njit(lambda *given: kernels.distance(*given))(
            np.ascontiguousarray(numbers, np.float32), point
        )
        assert found == pytest.approx(mahalanobis(point, points[:39].mean(0), precision), rel=1e-4)


@pytest.mark.parametrize("kind", [Shape, Statistics])
def test_a_window_of_familiar_levels_in_a_new_order_is_far(kind, levels):
    view, raw, _ = looked(kind, levels)
    shuffled = levels.copy()
    shuffled[0, 300:340] = np.random.default_rng(0).permutation(levels[0, 300:340])
    assert np.nanmax(_look([view], shuffled, np.arange(600.0), 0)[0][0, 300:340]) > 2 * np.nanmax(raw[0])


@pytest.mark.parametrize("kind", [view for view in VIEWS if view is not Calendar])
def test_calibration_and_scoring_get_the_same_raw_scores(kind, series_detector, later):
    """The threshold comes from the one and is applied to the other."""
    model, rows = series_detector._model.views, later[:600].to_numpy(copy=True, dtype=float)
    rows[300:303, 0], rows[400, 4] = np.nan, 500.0
    run, at = model.start(0.0, False), [type(view) for view in model.views].index(kind)
    run.advance(np.ascontiguousarray(rows), 0)
    slot = sum(len(view.signals) for view in model.views[:at])
    streamed = run.panel.raw[:, :600, slot : slot + len(kind.signals)]
    np.testing.assert_array_equal(
        _look([model.views[at]], model.scaling.levels_of(rows), np.full(600, np.nan), 0)[0], streamed
    )
    assert np.isfinite(streamed).any()


@given(st.integers(0, 1000), st.integers(1, 6), st.integers(1, 9))
def test_records_score_as_ebfdd_does(seed, features, count):
    random = np.random.default_rng(seed)
    network = EBFDD.from_data(random.standard_normal((60, features)), kernels=count)
    table, rows = np.zeros((5, features)), 5 * random.normal(size=(20, features))
    table[1] = 1
    scores, contributions = RecordsModel(table, KernelDetector.uncalibrated(network)).hindsight(
        rows, None, 0.0, False
    )
    expected = network.novelty(rows).detach() + network.weights.detach().sum().log()
    np.testing.assert_allclose(np.expm1(scores), expected, atol=1e-6)
    np.testing.assert_allclose(contributions.sum(1), np.expm1(scores))


def test_one_kernel_holds_the_mean_squared_error_of_all_predictors(levels):
    points, squares = levels.T, []
    for target in range(3):
        others = np.delete(points, target, 1)
        errors = points[:, target] - Ridge(RIDGE * len(points)).fit(others, points[:, target]).predict(others)
        squares.append(errors**2 / np.mean(errors**2))
    np.testing.assert_allclose(_predictors(points).decision_function(points), np.mean(squares, 0))


def test_the_line_is_ridge_regression():
    table = np.random.default_rng(0).standard_normal((4, 50)).cumsum(0) + 3
    line, ridge = Moments(table).line(2, [0, 3], penalty=5.0), Ridge(5.0).fit(table[[0, 3]].T, table[2])
    np.testing.assert_allclose([*line.weights, line.bias], [*ridge.coef_, ridge.intercept_])
    assert line.error == pytest.approx(np.sqrt(np.mean((table[2] - ridge.predict(table[[0, 3]].T)) ** 2)))


def test_a_gap_in_a_record_gets_the_conditional_mean():
    covariance = np.array([[1, 0.8, 0.3], [0.8, 2, 0.1], [0.3, 0.1, 1]])
    whitening = np.tril(np.linalg.inv(np.linalg.cholesky(covariance)))
    kernels = KernelDetector(
        np.array([[0.0, 0, 0], [40, 40, 40]]), np.stack([whitening] * 2), np.zeros(2), 0.0
    )
    completed = most_normal_completion(np.array([[np.nan, 41, 38.0]]), kernels)
    assert completed[0, 0] == pytest.approx(
        40 + covariance[0, 1:] @ np.linalg.solve(covariance[1:, 1:], [1, -2])
    )
