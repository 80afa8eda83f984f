"""The compiled scorer against torch's modules and plain formulas."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, roc_auc_score

from neuroevo import Search
from neuroevo.detectors.joined import fitness, views
from neuroevo.detectors.joined.channels import values_of
from neuroevo.detectors.joined.model import Channel, Feature, Model, Predictor, Tap, View
from neuroevo.detectors.joined.predictors import Correction, make_predictor
from neuroevo.detectors.joined.records_gaps import most_normal_completion
from neuroevo.detectors.joined.ridge import Line, Moments
from neuroevo.detectors.joined.scorer import FROZEN, Scorer
from neuroevo.detectors.kernel_detector import KernelDetector
from neuroevo.models import EBFDD, DPCNetwork

UNSCALED = Channel(offset=0.0, scale=1.0, step_scale=1.0, limit=100.0, rate=0.0, drifts=False, holds=False)
TAPS = (Tap(0, 0), Tap(0, 1), Tap(1, 0), Tap(1, 3))


@pytest.fixture(scope="module")
def grown_networks():
    """With hidden neurons and plastic synapses, from a search that rewards size."""
    search = Search(
        len(TAPS), 1, pinned=0, population=25, add_branch=0.5, plastic_share=0.5, beta_range=[0.1, 1]
    )
    for _ in range(12):
        search.tell(sum(search.ask().sizes().values()))
    networks = [network.to_dict() for network in search.ask()]
    assert len({kind for network in networks for kind in network["neurons"].values()}) >= 4
    return networks


def table_of(rows):
    return np.column_stack([pd.Series(rows[:, channel]).shift(lag) for channel, lag in TAPS])[3:]


def residuals_from_engine(predictor, rows, learn_below):
    """Read through a kernel centred on -50, which keeps their sign."""
    kernel = KernelDetector(np.array([[-50.0]]), np.sqrt([[[2.0]]]), np.zeros(1), 0.0)
    view = View((Feature("residual", 0, 1),), kernel, floor=0.0)
    scorer = Scorer(Model((UNSCALED, UNSCALED), (predictor,), (view,), pooled=False))
    return np.sqrt(scorer.advance(scorer.blank_state(), rows, 0, learn_below)[1][3:, 0]) - 50


@pytest.mark.parametrize("adapt", [False, True])
def test_predictions_equal_the_dpc_reference(grown_networks, adapt):
    rows = 0.5 * np.random.default_rng(0).standard_normal((40, 2))
    for spec in grown_networks[:8]:
        # Every network here must read the longest lag, so that both sides start learning on one row.
        spec = spec | {"correlation": "product", "m": 2, "tau": 20.0}
        spec = spec | {"synapses": [s for s in spec["synapses"] if (s["from"], s["to"]) != ("x3", "y")]}
        spec["synapses"].append({"from": "x3", "to": "y", "weight": 0.1})
        y = DPCNetwork.from_dict(spec)(torch.from_numpy(table_of(rows)), adapt=adapt, backend="reference")[0]
        found = residuals_from_engine(Predictor(TAPS, spec), rows, np.inf if adapt else FROZEN)
        np.testing.assert_allclose(found, y, atol=1e-8)


def test_a_predictor_is_its_line_plus_its_correction(grown_networks):
    rows, line = 0.5 * np.random.default_rng(1).standard_normal((40, 2)), Line(np.array([0.4]), 0.2, 2.0)
    table = table_of(rows)
    for spec in grown_networks[:5]:
        correction = Correction(
            spec | {"synapses": [s for s in spec["synapses"] if "weight" in s]}, TAPS, 0.3
        )
        added = (
            DPCNetwork.from_dict(spec)(torch.from_numpy(table), adapt=False, backend="reference")[0].numpy()
            - table[:, 0]
        )
        np.testing.assert_allclose(correction(TAPS, table.T), 0.3 * added, atol=1e-5)
        found = residuals_from_engine(make_predictor(TAPS[:2], line, correction), rows, FROZEN)
        np.testing.assert_allclose(
            found, (table[:, 0] + 0.3 * added - 0.4 * table[:, 1] - 0.2) / 2, atol=1e-8
        )


@given(st.integers(0, 1000), st.integers(1, 6), st.integers(1, 9))
def test_kernel_scores_equal_ebfdd(seed, features, kernels):
    random = np.random.default_rng(seed)
    network = EBFDD.from_data(random.standard_normal((60, features)), kernels=kernels)
    view = View(
        tuple(Feature("level", at, 0) for at in range(features)), KernelDetector.uncalibrated(network), -20.0
    )
    scorer, rows = (
        Scorer(Model((UNSCALED,) * features, (), (view,), pooled=True)),
        5 * random.normal(size=(20, features)),
    )
    scores, contributions = scorer.advance(scorer.blank_state(), rows, 0, FROZEN)
    np.testing.assert_allclose(np.expm1(scores) - 20, network.novelty(rows).detach(), atol=1e-8)
    np.testing.assert_allclose(contributions.sum(1), np.expm1(scores))


def test_fitting_and_scoring_compute_the_same_features(series_detector, later):
    """The threshold comes from the one and is applied to the other."""
    model, rows = series_detector._scorer.model, later.to_numpy().copy()
    rows[300:303, 0], rows[700, 4] = np.nan, 500.0
    age = np.arange(len(rows))
    values = pd.DataFrame({at: values_of(rows[:, at], age, own) for at, own in enumerate(model.channels)})
    scored = [view for view in model.views if view.features[0].kind != "level"]
    expected = np.zeros(rows.shape)
    for view in scored:
        kind, channel, _ = view.features[0]
        if kind == "value":
            points = np.column_stack([values[channel].shift(feature.span) for feature in view.features])
        else:
            predictor = next(own for own in model.predictors if own.channel == channel)
            table = np.column_stack([values[at].shift(lag) for at, lag in predictor.taps])
            limits = [np.inf if at == channel else model.channels[at].limit for at, _ in predictor.taps]
            steps = torch.from_numpy(np.nan_to_num(table))[:, None]  # frozen, so each row can be a series
            y = DPCNetwork.from_dict(predictor.network)(steps, adapt=False, backend="reference")[0][:, 0]
            points = views.averaged(np.where((np.abs(table) <= limits).all(1), y, np.nan), view.features)
        expected[:, channel] += view.gain * fitness.smoothed(views.raw_scores(view, points), view.smoothing)
    scorer = Scorer(Model(model.channels, model.predictors, tuple(scored), pooled=False))
    np.testing.assert_allclose(scorer.advance(scorer.blank_state(), rows, 0, FROZEN)[1], expected, 1e-6, 1e-9)


@given(st.integers(0, 1000))
def test_separation_is_the_mean_of_auroc_and_average_precision(seed):
    random = np.random.default_rng(seed)
    marked = np.arange(200) < 30
    scores = (2.0 ** (random.integers(0, 12, 200) + 3 * marked)).astype(np.float32)
    roles = np.where(marked, fitness.ANOMALOUS, fitness.NORMAL).astype(np.uint8)
    expected = (roc_auc_score(marked, scores) + average_precision_score(marked, scores)) / 2
    assert fitness.separation(scores, roles) == pytest.approx(expected)


def test_the_line_is_ridge_regression():
    from sklearn.linear_model import Ridge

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
