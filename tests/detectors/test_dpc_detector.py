"""The detector that a search saves, and its file."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import oracle
import pandas as pd
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

import neuroevo
from neuroevo._runtime import atomic, storage
from neuroevo.detectors import dpc_detector
from neuroevo.detectors.input_table import InputTable
from neuroevo.detectors.stream import StreamOptions
from neuroevo.models import DPCNetwork

SAMPLES = Path(__file__).parents[1] / "samples"
ROWS = np.random.default_rng(0).normal(5, 2, (60, 2))


def random_detector(seed, channels=()):
    options = {"correlation": "pearson", "activations": ("abs", "gaussian"), "m": 6, "threshold": 0.2}
    spec = oracle.random_spec(np.random.default_rng(seed), 4, **options)
    plastic = sum("plastic" in synapse for synapse in spec["synapses"])
    table = InputTable((0, 3), np.array([5.0, 4.0]), np.array([2.0, 3.0]))
    return spec, dpc_detector.DPCDetector(
        DPCNetwork.from_dict(spec), table, np.zeros(plastic), True, channels
    )


@given(st.integers(0, 2**32))
def test_scores_are_the_network_on_scaled_lagged_rows(seed):
    spec, detector = random_detector(seed)
    scaled = (ROWS - [5, 4]) / [2, 3]
    windows = [[scaled[max(t - lag, 0), channel] for channel in (0, 1) for lag in (0, 3)] for t in range(60)]
    scores = detector.decision_function(ROWS)
    np.testing.assert_allclose(scores, np.abs(oracle.run(spec, windows)[0]), atol=1e-4)
    assert detector.predict(ROWS).tolist() == [0] * 3 + (scores[3:] >= 0.2).tolist()


def test_batch_pieces_stream_and_file_agree(tmp_path, monkeypatch):
    _, detector = random_detector(1)
    scores, stream = detector.decision_function(ROWS), detector.stream()
    np.testing.assert_allclose([stream.step(row) for row in ROWS], scores, atol=1e-6)
    np.testing.assert_array_equal(detector.decision_function(ROWS[:20]), scores[:20])
    detector.save(tmp_path / "saved.safetensors")
    np.testing.assert_array_equal(
        neuroevo.load(tmp_path / "saved.safetensors").decision_function(ROWS), scores
    )
    monkeypatch.setattr(dpc_detector, "PIECE_ROWS", 7)
    np.testing.assert_allclose(detector.decision_function(ROWS), scores, atol=1e-6)


@given(st.integers(0, 2**32), st.lists(st.integers(0, 60), max_size=4))
def test_any_detector_reloaded_and_fed_in_any_pieces_gives_the_whole(tmp_path_factory, seed, cuts):
    _, detector = random_detector(seed)
    detector.save(path := tmp_path_factory.getbasetemp() / "any.safetensors")
    stream = neuroevo.load(path).stream()
    scores = np.concatenate([stream.extend(piece) for piece in np.split(ROWS, sorted(cuts))])
    np.testing.assert_allclose(scores, detector.decision_function(ROWS), atol=1e-5)


def test_channels_are_found_by_name_and_named_in_alarms(tmp_path):
    random_detector(1, ["flow", "Heat"])[1].save(tmp_path / "named")
    detector, frame = neuroevo.load(tmp_path / "named"), pd.DataFrame(ROWS, columns=["Flow", "heat"])
    scores, stream = detector.decision_function(ROWS), detector.stream()
    np.testing.assert_array_equal(detector.decision_function(frame[["heat", "Flow"]].assign(more=1)), scores)
    np.testing.assert_allclose([stream.step({"heat": b, "flow": a}) for a, b in ROWS], scores, atol=1e-6)
    with pytest.warns(UserWarning, match="taken in that order"):
        np.testing.assert_array_equal(detector.decision_function(frame.set_axis(["a", "b"], axis=1)), scores)
    with pytest.raises(neuroevo.InputError, match="no column 'Heat'"):
        detector.decision_function(frame.set_axis(["other", "flow"], axis=1))
    paged = detector.row_stream(StreamOptions())
    paged.score(ROWS + [0, 1000] * (np.arange(60) > 30)[:, None])
    assert paged.alarms()[-1].channels[0] == "Heat"


@given(st.lists(st.integers(0, 300), max_size=4))
def test_steps_and_pieces_raise_the_alarms_of_the_whole(cuts):
    detector, rows = random_detector(1)[1], np.tile(ROWS, (5, 1))
    rows[[20, 21, 127, 128, 299], [0, 0, 1, 1, 0]] += 1000
    detector.threshold_ = float(np.quantile(detector.decision_function(rows), 0.97)) + 1e-3
    whole, mixed = detector.stream(), detector.stream()
    whole.score(rows)
    for turn, piece in enumerate(np.split(rows, sorted(cuts))):
        if turn % 2:
            mixed.extend(piece)
        else:
            for row in piece:
                mixed.step(row)
    expected, found = ([(a.start, a.end, a.channels) for a in s.alarms()] for s in (whole, mixed))
    assert found == expected != []
    assert mixed.rows_seen == len(rows)


def test_a_users_own_detector_needs_only_a_stream_that_steps():
    class Sizes(neuroevo.Detector):
        kind, n_features_in_, threshold_, warmup_ = "records", 1, 5.0, 0

        def decision_function(self, X):
            return np.abs(X)[:, 0]

        def stream(self):
            return SimpleNamespace(step=lambda row: abs(row[0]))

        def save(self, path):
            raise NotImplementedError

    stream = Sizes().row_stream(StreamOptions())
    assert stream.score(np.array([[1.0], [-7.0], [2.0]])).flags.tolist() == [False, True, False]
    assert [alarm.start for alarm in stream.alarms()] == [1]


def test_a_row_that_is_not_finite_leaves_a_stream_as_it_was():
    detector = random_detector(1)[1]
    stream = detector.stream()
    stream.extend(ROWS[:30])
    with pytest.raises(neuroevo.InputError, match="column 1 is nan"):
        stream.step(np.array([1, np.nan]))
    assert stream.step(ROWS[30]) == pytest.approx(detector.decision_function(ROWS)[30], abs=1e-6)


def test_a_stored_detector_scores_as_it_did():
    detector = neuroevo.load(SAMPLES / "dpc-v1.safetensors")
    expected = json.loads((SAMPLES / "dpc-v1.json").read_text())
    np.testing.assert_allclose(detector.decision_function(expected["rows"]), expected["scores"], atol=1e-5)
    assert detector.threshold_ == expected["threshold"]


@pytest.mark.parametrize("rows,message", [(ROWS[:, :1], r"\[rows, 2\]"), ([[1, np.nan]], "row 0, column 1")])
def test_bad_rows_are_named(rows, message):
    with pytest.raises(neuroevo.InputError, match=message):
        random_detector(1)[1].decision_function(rows)


@pytest.mark.parametrize(
    "damage",
    [
        lambda fields, arrays: fields["network"]["synapses"][0].update({"from": "x99"}),
        lambda fields, arrays: fields["network"].update(m=10**12),
        lambda fields, arrays: fields["network"].pop("threshold"),
        lambda fields, arrays: fields.update(lags=[0, -1, 2, 3]),
        lambda fields, arrays: arrays.update(scale=np.zeros(1)),
        lambda fields, arrays: arrays.update(plastic_weights=np.zeros(99)),
        lambda fields, arrays: arrays.pop("offset"),
    ],
)
def test_a_damaged_detector_is_refused(tmp_path, damage):
    kind, fields, arrays, _ = storage.read(SAMPLES / "dpc-v1.safetensors")
    damage(fields, arrays)
    storage.write(tmp_path / "bad.safetensors", kind, fields, arrays)
    with pytest.raises(neuroevo.InputError, match=r"bad\.safetensors is damaged"):
        neuroevo.load(tmp_path / "bad.safetensors")


@pytest.mark.parametrize(
    "content,message",
    [
        ((SAMPLES / "dpc-v1.safetensors").read_bytes()[:-9], "cut short"),
        (safetensors.numpy.save({"weights": np.zeros(2)}), "did not write it"),
        (safetensors.numpy.save({"weights": np.zeros(2)}, {"neuroevo": '{"version": 99}'}), "upgrade"),
        ((SAMPLES / "checkpoint-v1" / "checkpoint.safetensors").read_bytes(), "not a detector"),
    ],
    ids=["truncated", "foreign", "newer", "checkpoint"],
)
def test_other_files_are_refused_by_name(tmp_path, content, message):
    (tmp_path / "other.safetensors").write_bytes(content)
    with pytest.raises(neuroevo.InputError, match=rf"other\.safetensors.*{message}"):
        neuroevo.load(tmp_path / "other.safetensors")


def test_a_failed_write_leaves_the_old_file_whole(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "kept").write_bytes(b"old")
    monkeypatch.setattr(atomic.os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"cannot write it: No space.*kept"):
        atomic.write_atomically(tmp_path / "kept", b"new")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"kept": b"old"}
