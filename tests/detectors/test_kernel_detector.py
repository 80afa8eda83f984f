"""The saved form of a kernel network."""

from pathlib import Path

import numpy as np
import pytest

import neuroevo
from neuroevo._runtime import storage
from neuroevo.detectors.kernel_detector import KernelDetector
from neuroevo.models.ebfdd import EBFDD, RBFDD

SAMPLE = Path(__file__).parents[1] / "samples" / "ebfdd-v1.safetensors"


def cloud(rows, seed):
    return np.random.default_rng(seed).normal(size=(rows, 3)) @ [[1, 8, 0], [0, 3, 0.1], [0.5, 0, 0.2]] + 50


@pytest.mark.parametrize("network", [EBFDD, RBFDD])
def test_module_batch_stream_and_file_agree(network, tmp_path):
    model, rows = network.from_data(cloud(300, 0)).fit(cloud(300, 0)), cloud(4000, 1)
    detector = KernelDetector.from_model(model, cloud(100, 2), 0.05)
    detector.save(tmp_path / "d.safetensors")
    loaded, scores = neuroevo.load(tmp_path / "d.safetensors"), detector.decision_function(rows)
    np.testing.assert_allclose(scores, model.novelty(rows).detach(), atol=1e-9)
    np.testing.assert_array_equal(loaded.decision_function(rows), scores)
    np.testing.assert_allclose([loaded.stream().step(row) for row in rows[:5]], scores[:5], atol=1e-12)
    assert loaded.threshold_ == detector.threshold_


def test_the_threshold_gives_the_false_alarm_rate_on_unseen_rows():
    model = EBFDD.from_data(cloud(100, 0))
    detector = KernelDetector.from_model(model, cloud(2000, 1), 0.05)
    assert detector.predict(cloud(5000, 2)).mean() == pytest.approx(0.05, abs=0.015)
    with pytest.warns(UserWarning, match="20 held-out rows are too few"):
        KernelDetector.from_model(model, cloud(20, 1), 0.01)


def test_a_version_1_file_scores_as_its_kernels_say():
    # Weight 1 at (0, 0) with Σ = I, and weight ½ at (4, 0) with Σ = [[1, 1], [1, 2]]. The threshold is 3.
    detector = neuroevo.load(SAMPLE)
    rows = [[0, 0], [5, 1], [0, 3]]
    distances = np.array([[0, 32], [26, 1], [9, 65]])
    np.testing.assert_allclose(
        detector.decision_function(rows), -np.log(np.exp(-distances / 2) @ [1, 0.5]), atol=1e-12
    )
    assert detector.predict(rows).tolist() == [0, 0, 1]


def test_far_rows_are_finite_and_bad_rows_are_refused():
    detector = neuroevo.load(SAMPLE)
    scores = detector.decision_function([[10, 0], [1e9, 0], [1e308, -1e308]])
    assert scores[0] < scores[1] < scores[2] < np.inf
    with pytest.raises(neuroevo.InputError, match="row 0, column 1 is nan"):
        detector.stream().step([0, np.nan])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("means", np.zeros(2)),
        ("means", np.full((2, 2), np.nan)),
        ("whitening", np.zeros((2, 2, 2))),
        ("whitening", np.ones((2, 3, 3))),
        ("log_weights", np.zeros(3)),
        ("threshold", float("inf")),
    ],
)
def test_a_damaged_file_is_refused(name, value, tmp_path):
    kind, fields, arrays, _ = storage.read(SAMPLE)
    (fields if name == "threshold" else arrays)[name] = value
    storage.write(tmp_path / "bad.safetensors", kind, fields, arrays)
    with pytest.raises(neuroevo.InputError, match=f"is damaged: {name}"):
        neuroevo.load(tmp_path / "bad.safetensors")
