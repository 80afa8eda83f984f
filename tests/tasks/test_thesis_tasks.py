"""The record, Hard Disk and visual tasks, and what the default search makes of scarce labels."""

import json
import threading
from collections import Counter
from dataclasses import dataclass
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import cont2discrete
from scipy.spatial.distance import cdist

import neuroevo
from neuroevo.bench.thesis_published import preset
from neuroevo.detectors.input_table import InputTable
from neuroevo.evolve import assessment, scarce_labels
from neuroevo.evolve.negative_selection import SelfSet
from neuroevo.evolve.problem import Problem
from neuroevo.models import DPCPopulation
from neuroevo.tasks import hard_disk, records, visual
from neuroevo.tasks.labelled import Recording, Split

CPU = torch.device("cpu")


@dataclass
class Numbered(records.RecordTask):
    """Each row holds its own number, and the last 40 are novel."""

    rows: int = 140

    def load(self):
        numbers = np.arange(self.rows)
        return records.Records(
            np.column_stack([numbers, numbers % 7]), numbers >= self.rows - 40, ["n", "other"]
        )


def numbers(recording, part=slice(None)):
    return recording.rows[part, 0].astype(int).tolist()


@pytest.mark.parametrize(
    "task,shape,novel",
    [
        (records.Biomed(), (194, 4), 67),
        (records.BreastCancer(), (683, 9), 239),
        (records.Iris(), (150, 4), 100),
    ],
)
def test_the_data_sets_have_the_thesis_counts(real_data, task, shape, novel):
    rows, is_novel, _ = task.load()
    assert (rows.shape, is_novel.sum()) == (shape, novel)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_biomed_is_fetched_from_where_its_listing_says(real_data, tmp_path, monkeypatch, line_end):
    (tmp_path / "table").write_text((real_data / "statlib" / "biomed.arff").read_text(), newline=line_end)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        site = f"http://127.0.0.1:{server.server_port}"
        (tmp_path / "listing").write_text(json.dumps({"data_set_description": {"url": f"{site}/table"}}))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setattr(records, "BIOMED_LISTING", f"{site}/listing")
        monkeypatch.setenv("NEUROEVO_DATA", str(tmp_path / "cache"))
        try:
            assert len(records.Biomed().load().rows) == 194
        finally:
            server.shutdown()


def test_the_thesis_pairs_are_ten_folds_in_ten_orders():
    splits = Numbered().splits(0, range(100), thesis=True)
    pairs = splits[0].published
    tested = Counter(number for pair in pairs for number in numbers(pair, slice(90, None)))
    assert tested == {number: 10 if number < 100 else 100 for number in range(140)}
    assert len({tuple(numbers(pair)) for pair in pairs}) == 100
    for split, pair in zip(splits, pairs, strict=True):
        (seen,), (unseen,) = split.evolve, split.test
        assert (seen.lead_in, numbers(seen)) == (81, numbers(pair, slice(95)))
        assert numbers(unseen, slice(90, None)) == numbers(pair, slice(95, None))
        assert seen.events[:, 0].tolist() == np.flatnonzero(seen.rows[:, 0] >= 100).tolist()


def test_held_out_records_reach_neither_search_nor_scaling():
    (split,) = Numbered().splits(0, [3], thesis=False)
    (seen,), (unseen,) = split.evolve, split.test
    tested = numbers(unseen, slice(unseen.lead_in, None))
    assert len(tested) == 42 and sorted(tested + numbers(seen)) == list(range(140))
    assert split.table.offset[0] == pytest.approx(np.mean([n for n in numbers(seen) if n < 100]))


@pytest.mark.parametrize("search", ["thesis", "default"])
def test_a_record_detector_is_frozen_in_its_file_too(tmp_path, search):
    settings = preset(search, population=8, size_penalty=0.0, scarce_size_penalty=0.0)
    problem = Problem(records.Iris("versicolor"), settings, 0, [0], True, CPU)
    population, fitness = problem.advance()
    problem.detector(0, problem.search.champion).save(tmp_path / "iris.safetensors")
    detector, (seen,) = neuroevo.load(tmp_path / "iris.safetensors"), problem.given[0].evolve
    assert (population.sizes()["plastic"] == 4).all()
    scores = detector.decision_function(seen.rows)
    np.testing.assert_allclose(
        detector.decision_function(seen.rows[::-1])[::-1], scores, rtol=1e-5, atol=1e-6
    )
    if search == "thesis":
        assert assessment.measures([seen], [scores], detector.threshold_)["pa"] == pytest.approx(
            fitness.max()
        )


@pytest.mark.parametrize(
    "task", [records.Iris("virginica"), hard_disk.HardDisk(1)], ids=["frozen", "adapting"]
)
@pytest.mark.parametrize("search", ["thesis", "default"])
def test_published_rates_match_one_champion_on_one_pair(task, search):
    problem = Problem(task, preset(search, population=10), 0, [0, 1], True, CPU)
    problem.advance()
    networks = [
        problem.detector(run, network).network_ for run, network in enumerate(problem.search.champions)
    ]
    rates = assessment.published_rates(DPCPopulation.from_networks(networks), problem.splits, CPU, "auto")
    pair, network = problem.splits[0].published[7], networks[1]
    table = InputTable.min_max(pair.rows, [0]) if search == "thesis" else problem.splits[1].table
    x, is_novel = torch.from_numpy(table(pair.rows)), np.isin(np.arange(len(pair.rows)), pair.events[:, 0])
    y, _ = network(x[pair.lead_in :], network(x[: pair.lead_in])[1], pair.adapts)
    flagged, is_novel = (y.abs() >= network.threshold).numpy(), is_novel[pair.lead_in :]
    assert rates[1, 7] == pytest.approx([flagged[is_novel].mean(), 1 - flagged[~is_novel].mean()], abs=0.003)


@given(st.floats(-15, 45), st.floats(0.9, 1.1))
def test_hard_disk_matches_scipys_zero_order_hold(t, damage):
    u = 0.1 * t - 1.5
    plant = [
        0.01 * (t / 15 + 9),
        damage * 0.004 * np.tanh(np.pi * t / 30 - np.pi / 2),
        (6 * u**3 + 4 * u) / 87 + 10,
    ]
    b, a, _ = cont2discrete(([0.01 * (u**3 + u**2 + u + 1) / 30 + 0.14 / 3], plant), 0.005, "zoh")
    ours = hard_disk.coefficients(np.array([t]), np.array([damage]))[0]
    np.testing.assert_allclose(ours, [*a[1:], *b[0, 1:]], rtol=1e-7)


def test_hard_disk_has_the_thesis_shape():
    recording = hard_disk.generate(np.random.default_rng(0))
    assert (recording.rows.shape, recording.lead_in) == ((2500, 4), 250)
    assert len(recording.events) / 2250 == pytest.approx(0.24, abs=0.03) and recording.events.min() >= 250
    novel = recording.rows[recording.events[:, 0]]
    assert novel.std(0) / abs(novel.mean(0)) == pytest.approx([0.01] * 4, rel=0.15)


@pytest.mark.parametrize("sketch", [False, True])
def test_the_visual_start_network_scores_its_steady_state(sketch):
    # At rest the weights are B (I + βC)⁻¹, with C the mask's outer product.
    centre, wanted = np.isin(np.arange(16), [5, 6, 9, 10]), 0
    for i, mask in enumerate(visual.MASKS):
        s = abs(visual.MASKS @ np.linalg.solve(np.eye(16) + 0.4 * np.outer(mask, mask), centre)) / 4
        wanted += max(0, np.delete(np.where(s > 1, 2 - s**4, s), i).mean() - s[i])
    start = DPCPopulation.from_networks([visual.start_network()])
    fitness = visual.Sensitivity(0.0, 0, CPU, "auto", sketch)
    assert wanted == pytest.approx(3.213, abs=0.001)
    assert float(fitness.fitness(start, 0)) == pytest.approx(wanted, abs=0.08)
    assert 3.2 <= float(fitness.test(start)) <= 3.3 and float(start.tau) == 500


def test_visual_noise_spares_only_random():
    clean, noisy = (visual.stimuli(np.random.default_rng(0), noise) for noise in (0, 2))
    assert (noisy - clean).std((1, 2)) == pytest.approx([2, 0, *[2] * 7], abs=0.05)


@given(st.integers(0, 2**32), st.integers(1, 12))
def test_negative_selection_ends_just_outside_self(seed, length):
    rng = np.random.default_rng(seed)
    rows, spans = rng.normal(size=(300, 3)) * [1, 10, 0], 20 * np.arange(10)[:, None] + [0, length]
    table = InputTable.standardising(rows, [0])
    self_set = SelfSet(table, rows, np.arange(300), rng)
    pushed = self_set.pushed_out(rows, spans, 0, rng)
    gaps = cdist(table(pushed), table(rows)).min(1) / self_set.radius
    peaks = [gaps[start:stop].max() for start, stop in spans]
    assert min(peaks) > 0.999 and np.median(peaks) < 3 and (gaps > 0).sum() == 10 * length


@pytest.mark.parametrize("kind", ["records", "series", "beats"])
def test_variants_keep_the_real_events_and_top_them_up(monkeypatch, kind):
    monkeypatch.setattr(scarce_labels, "JITTER", 0)
    rows, starts = np.random.default_rng(0).normal(size=(3000, 1)), 500 + 20 * np.arange(120)
    spans = starts[:, None] + [0, 1 if kind == "records" else 10]
    seen = Recording(rows, 400, spans[:3], spans[3:] if kind == "beats" else None, kind != "records")
    table = InputTable.standardising(rows, [0] if kind == "records" else [0, 1])
    variants = scarce_labels.stretched(Split(table, ["x"], [seen], 1, [], [seen]), 8, 0).evolve
    assert len({variant.rows.tobytes() for variant in variants}) == len(variants) > 1
    for variant in variants:
        events = [variant.rows[start:stop, 0].tolist() for start, stop in variant.events]
        assert len(events) == 8 and events[:3] == [rows[start:stop, 0].tolist() for start, stop in spans[:3]]
        normal = np.concatenate([variant.rows[start:stop, 0] for start, stop in variant.normal_units()])
        assert np.isin(normal, rows).all() and not np.isin(normal, np.concatenate(events)).any()


def test_scored_records_are_jittered_and_the_given_rows_left_alone():
    (split,) = Numbered().splits(0, [0], thesis=False)
    (seen,), before = split.evolve, split.evolve[0].rows.copy()
    variants = scarce_labels.stretched(split, 0, 0).evolve
    moved = np.array([v.rows[v.events[:, 0]] - seen.rows[seen.events[:, 0]] for v in variants])
    assert moved.std((0, 1)) == pytest.approx(8 / 28 * split.table.scale, rel=0.15)
    np.testing.assert_array_equal(seen.rows, before)


def test_a_scarce_run_does_not_depend_on_its_company():
    together, alone = (
        Problem(records.Iris(), preset("default", population=6), 0, runs, True, CPU) for runs in ([0, 1], [1])
    )
    assert together.advance()[1][6:].tolist() == alone.advance()[1].tolist()


@pytest.mark.parametrize(
    "events,message",
    [
        ([[1, 2]], "between rows 5 and 20"),
        ([[19, 21]], "between rows"),
        ([], "needs events"),
        ([[5, 20]], "normal"),
    ],
)
def test_a_tasks_mistakes_are_named(events, message):
    recording = Recording(np.zeros((20, 1)), 5, np.array(events))
    with pytest.raises(neuroevo.InputError, match=message):
        Split(InputTable.min_max(recording.rows, [0]), ["x"], [recording], 1, [], [recording])
    with pytest.raises(neuroevo.InputError, match="needs 10 normal"):
        Numbered(45).splits(0, [0], True)


def test_a_person_or_a_repeated_row_is_on_one_side_of_a_held_out_split(real_data):
    from neuroevo.tasks.records import Biomed, BreastCancer

    for task, count in ((Biomed(), 120), (BreastCancer(), 449)):
        records = task.load()
        owners = dict(zip(map(bytes, records.rows), task.groups(records), strict=True))
        for split in task.splits(0, range(3), False):
            (seen,), (tested,) = split.evolve, split.test
            known, new = (
                {owners[bytes(row)] for row in rows} for rows in (seen.rows, tested.rows[tested.lead_in :])
            )
            assert not known & new and len(known | new) == count
            assert 0.2 < (len(tested.rows) - tested.lead_in) / len(records.rows) < 0.4


def test_ecg_validates_on_beats_that_its_fitness_does_not_use(real_data):
    from neuroevo.tasks.ecg import ECG, read_record

    (split,), whole = ECG(119).splits(0, [0], False), read_record(119)[0]
    beats = [
        {bytes(own.rows[slice(*span)]) for span in own.events}
        for (own,) in (split.evolve, split.validation, split.test)
    ]
    assert min(map(len, beats)) > 50
    assert len(whole.events) - 2 <= len(set.union(*beats)) == sum(map(len, beats))
