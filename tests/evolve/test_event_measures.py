"""Measures and fitness against their definitions, written out slowly."""

import numpy as np
import oracle
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from neuroevo.cli.console import short_errors
from neuroevo.detectors.alarms.thresholds import best_threshold
from neuroevo.detectors.input_table import InputTable
from neuroevo.evolve import fitness
from neuroevo.metrics.events import chance_pa
from neuroevo.models import DPCNetwork, DPCPopulation
from neuroevo.models.dpc import cpu
from neuroevo.tasks.labelled import Recording

seeds = st.integers(0, 2**32)
EVENTS = np.array([[12, 15], [30, 31], [50, 55]])


@given(seeds)
def test_event_auroc_follows_its_definition(seed):
    scores = np.random.default_rng(seed).integers(12, size=70).astype(float)
    normal = set(range(5, 70)) - {row for start, stop in EVENTS for row in range(start, stop)}
    expected = []
    for start, stop in EVENTS:
        stretches = [range(row, row + stop - start) for row in range(70)]
        peaks = np.array([scores[list(rows)].max() for rows in stretches if normal.issuperset(rows)])
        expected.append(
            np.mean(peaks < scores[start:stop].max()) + np.mean(peaks == scores[start:stop].max()) / 2
        )
    np.testing.assert_allclose(Recording(scores[:, None], 5, EVENTS).event_shares(scores), expected)


def test_chance_pa_is_what_the_best_random_flagging_gets():
    draws = np.random.default_rng(0).random((40_000, 8))
    simulated = max(((draws < share).any(1).mean() + 1 - share) / 2 for share in np.linspace(0, 1, 41))
    assert chance_pa(np.array([8])) == pytest.approx(simulated, abs=0.005)
    assert chance_pa(np.array([1, 1])) == pytest.approx(0.5)


@given(seeds)
def test_no_threshold_beats_the_best(seed):
    rng = np.random.default_rng(seed)
    events, normal = rng.integers(3, 12, 9).astype(float), rng.integers(9, size=20).astype(float)

    def pa(threshold):
        return np.mean(events >= threshold) + np.mean(normal < threshold)

    assert pa(best_threshold(events, normal)) == pytest.approx(max(map(pa, np.arange(0, 13, 0.5))))


@pytest.mark.parametrize("objective", ["auroc", "pa"])
def test_fitness_matches_scikit_learn_on_recordings_of_unequal_size(objective):
    rng = np.random.default_rng(1)
    specs = [oracle.random_spec(rng, correlation="pearson", hidden=2, threshold=0.3) for _ in range(4)]
    recordings = [Recording(rng.normal(size=(rows, 3)), 5, EVENTS[:n]) for rows, n in [(70, 3), (45, 2)]]
    table = InputTable((0,), np.zeros(3), np.ones(3))
    scorer = fitness.EventScorer(
        [(table, recording) for recording in recordings], objective, torch.device("cpu"), "auto"
    )
    actual = scorer(DPCPopulation.from_networks(map(DPCNetwork.from_dict, specs)), np.tile([0, 1], (4, 1)))
    for spec, value in zip(specs, actual.tolist(), strict=True):
        labels, peaks = [], []
        for recording in recordings:
            scores = np.abs(oracle.run(spec, recording.rows)[0])
            normal = recording.normal_units() if objective == "pa" else recording.normal_stretches()
            labels += [1] * len(recording.events) + [0] * len(normal)
            peaks += [scores[start:stop].max() for start, stop in [*recording.events, *normal]]
        peaks, labels = np.array(peaks), np.array(labels)
        if objective == "pa":
            assert value == pytest.approx(balanced_accuracy_score(labels, peaks >= 0.3))
        else:
            upper = np.sort(peaks[labels == 0])[int(0.95 * (labels == 0).sum())]
            margin = np.mean((peaks[labels == 1] - upper) / (peaks[labels == 1] + upper))
            assert value == pytest.approx(roc_auc_score(labels, peaks) + 0.02 * margin, abs=1e-5)


@given(st.integers(0, 2**32), st.sampled_from(["auroc", "pa"]))
def test_a_cards_fitness_is_the_cpus(seed, objective):
    rng, table = np.random.default_rng(seed), InputTable((0,), np.zeros(1), np.ones(1))
    recordings = [(table, Recording(np.zeros((rows, 1)), 5, EVENTS[:n])) for rows, n in [(70, 3), (45, 2)]]
    scorer = fitness.EventScorer(recordings, objective, torch.device("cpu"), "auto")
    values = rng.choice([0, 1e38, 3e38, np.nan, np.inf, *rng.random(30)], 6)
    peaks = rng.choice(values, (5, 3, scorer._segments.shape[1])).astype(np.float32)
    given = peaks, rng.integers(2, size=(5, 3)), rng.choice(values, 5).astype(np.float32)
    np.testing.assert_array_equal(scorer._on_cpu(*given), scorer._on_card(*map(torch.from_numpy, given)))


def test_normal_stretches_touch_no_event_and_no_lead_in():
    rows = [
        row for span in Recording(np.zeros((70, 1)), 5, EVENTS).normal_stretches() for row in range(*span)
    ]
    assert len(set(rows)) == len(rows) > 35
    assert set(rows).isdisjoint([*range(5), *(row for span in EVENTS for row in range(*span))])


def test_a_network_that_diverges_has_no_fitness():
    wild = oracle.linear_spec({"x0": 1.0}, ["x0"], correlation="product", beta=1e30, tau=1.0)
    population = DPCPopulation.from_networks(map(DPCNetwork.from_dict, [wild, wild | {"beta": 0.1}]))
    recording = Recording(np.random.default_rng(2).normal(size=(70, 2)), 5, EVENTS)
    scorer = fitness.EventScorer(
        [(InputTable.standardising(recording.rows, [0]), recording)], "auroc", torch.device("cpu"), "auto"
    )
    assert scorer(population, np.zeros((2, 1), int)).isnan().tolist() == [True, False]


def test_a_card_that_runs_out_of_memory_gets_smaller_batches(monkeypatch, caplog, capsys):
    rng = np.random.default_rng(2)
    specs = [oracle.random_spec(rng, correlation="pearson", hidden=2) for _ in range(11)]
    population, series = DPCPopulation.from_networks(map(DPCNetwork.from_dict, specs)), np.zeros((11, 1), int)
    recordings = [(InputTable((0,), np.zeros(3), np.ones(3)), Recording(rng.normal(size=(70, 3)), 5, EVENTS))]
    scorer = fitness.EventScorer(recordings, "auroc", torch.device("cpu"), "auto")
    expected, peaks, room = scorer(population, series), cpu.run, 4

    def cramped(networks, *args):
        if len(networks.m) > room:
            raise torch.OutOfMemoryError
        return peaks(networks, *args)

    monkeypatch.setattr(cpu, "run", cramped)
    assert scorer(population, series).tolist() == expected.tolist() and "3 at a time" in caplog.text
    room = 0
    with pytest.raises(SystemExit), short_errors():
        scorer(population, series)
    assert "the GPU is out of memory: lower runs" in capsys.readouterr().err
