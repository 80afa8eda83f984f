"""The Mackey-Glass and drift generators, the ECG reader, and how each is split."""

import hashlib
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pandas as pd
import pytest
import wfdb

from neuroevo import InputError
from neuroevo.neat.settings import SearchSettings
from neuroevo.tasks import drift, ecg, mackey_glass


def test_mackey_glass_matches_textbook_rk4():
    delays, h, x = [30.0] * 44 + [50.0, 50.0, 10.0, 13.37, 30.0], 0.02, [0.9]

    def slope(step, value, delay):
        when = max(step - delay / h, 0)
        past = x[int(when)] + when % 1 * (x[min(int(when) + 1, len(x) - 1)] - x[int(when)])
        return 0.2 * past / (1 + past**10) - 0.1 * value

    for step in range(600 * len(delays)):
        delay = delays[step // 600]
        k1 = slope(step, x[-1], delay)
        k2 = slope(step + 0.5, x[-1] + h / 2 * k1, delay)
        k3 = slope(step + 0.5, x[-1] + h / 2 * k2, delay)
        k4 = slope(step + 1, x[-1] + h * k3, delay)
        x.append(x[-1] + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4))
    np.testing.assert_allclose(mackey_glass.integrate(0.9, np.array(delays)), x[600::600], atol=1e-10)


def test_mackey_glass_events_lie_one_to_a_slot_and_change_the_delay(monkeypatch):
    # With the delays in place of the series, the rows show where the generator changed them.
    monkeypatch.setattr(mackey_glass, "integrate", lambda _, delays: delays)
    recording = mackey_glass.generate(np.random.default_rng(0))
    delays, (starts, stops) = recording.rows[:, 0], recording.events.T
    assert (len(delays), recording.lead_in, len(starts)) == (10_000, 1000, 42)
    windows_with_event = np.convolve(delays != 30, np.ones(4))[:10_000] > 0
    assert np.flatnonzero(windows_with_event).tolist() == [
        t for span in recording.events for t in range(*span)
    ]
    assert set(stops - starts - 3) == set(range(2, 9))
    slots = 1000 + np.arange(43) * 9000 // 42
    assert (starts >= slots[:-1] + 10).all() and (stops - 3 <= slots[1:] - 10).all()
    assert set(np.digitize(delays[starts], [10, 25, 35, 50])) == {1, 3}


def test_mackey_glass_tests_on_series_that_nothing_else_has():
    task = mackey_glass.MackeyGlass(
        evolve_series=2, series_per_generation=1, validation_series=2, test_series=2
    )
    (split,) = task.splits(0, [0], thesis=False)
    assert len({r.rows[0, 0] for r in [*split.evolve, *split.validation, *split.test]}) == 6


def test_a_drift_event_shows_against_the_recent_gain_and_not_by_itself():
    (split,) = drift.Drift(test_series=8).splits(0, [0], thesis=False)
    alone, against_recent = [], []
    for recording in split.test:
        cause, effect = recording.rows.T
        alone.append(recording.event_shares(np.abs(effect)))
        # The median of the last 30 ratios, which an event is too short to move.
        gain = pd.Series(effect / cause).rolling(30, min_periods=1).median().to_numpy()
        against_recent.append(recording.event_shares(np.abs(effect - gain * cause)))
    assert np.concatenate(alone).mean() < 0.65 and np.concatenate(against_recent).mean() > 0.97
    series = [own.rows.tobytes() for own in (*split.evolve, *split.validation, *split.test)]
    assert len(set(series)) == len(series)


@pytest.mark.parametrize("record,beats,abnormal", [(201, 1963, 338), (119, 1987, 444), (100, 2273, 34)])
def test_ecg_beats_match_the_database(real_data, monkeypatch, record, beats, abnormal):
    monkeypatch.setattr(ecg, "TRAINING", 0)
    recording, channels = ecg.read_record(record)
    assert recording.rows.shape == (650_000, 2) and channels[0] == "MLII"
    assert len(recording.events) == abnormal
    # A beat at either end of the record may not have its 150 samples.
    assert 0 <= beats - len(recording.events) - len(recording.normal) <= 2
    assert set(np.diff(recording.normal)[:, 0]) == {150}


def test_ecg_search_sees_nothing_of_the_second_half(real_data):
    whole, _ = ecg.read_record(201)
    (split,) = ecg.ECG().splits(0, [0], thesis=False)
    (first,), (second,) = split.evolve, split.validation
    np.testing.assert_array_equal(
        np.vstack([first.rows, second.rows[second.lead_in :]]), whole.rows[:325_000]
    )
    np.testing.assert_allclose(split.table.offset, whole.rows[:325_000].mean(0))
    (test,) = split.test
    np.testing.assert_array_equal(test.rows[test.lead_in :], whole.rows[325_000:])
    assert len(test.events) == (whole.events[:, 0] >= 325_000).sum()


def test_ecg_wanders_only_where_the_search_scores(real_data):
    (split,) = ecg.ECG().splits(0, [0], thesis=False)
    moved = ecg.ECG().augmented(split, 0)
    assert moved.test is split.test
    for before, after in zip(
        [*split.evolve, *split.validation], [*moved.evolve, *moved.validation], strict=True
    ):
        shift = (after.rows - before.rows) / split.table.scale
        assert not shift[: before.lead_in].any() and 0.3 < shift.std() < 0.6
        np.testing.assert_array_equal(after.events, before.events)


@pytest.mark.parametrize(
    "given,population",
    [
        (SearchSettings(), 400),
        (SearchSettings(population=60), 60),
        (SearchSettings().keeping(["population"]), 150),
    ],
)
def test_ecg_prefers_its_own_settings_to_ours_and_not_to_the_users(given, population):
    assert ecg.ECG().search_settings(given, thesis=False).population == population
    assert ecg.ECG().search_settings(given, thesis=True) == given


def test_ecg_under_the_thesis_sees_15_abnormal_beats(real_data):
    assert len(ecg.ECG().splits(0, [0], thesis=True)[0].evolve[0].events) == 15


def test_a_missing_record_is_fetched_and_checked(real_data, tmp_path, monkeypatch):
    site = shutil.copytree(real_data / "mitdb", tmp_path / "site", copy_function=shutil.copyfile)
    site.chmod(0o755)
    sums = "".join(
        f"{hashlib.sha256(path.read_bytes()).hexdigest()} {path.name}\n" for path in site.iterdir()
    )
    (site / "SHA256SUMS.txt").write_text(sums)
    (site / "119.dat").write_bytes(b"changed on the way")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setattr(ecg, "PUBLISHER", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("NEUROEVO_DATA", str(tmp_path / "cache"))
        try:
            assert len(ecg.read_record(100)[0].rows) == 650_000
            with pytest.raises(InputError, match=r"119\.dat into .*cache"):
                ecg.read_record(119)
        finally:
            server.shutdown()
    assert not (tmp_path / "cache" / "mitdb" / "119.dat").exists()


def test_a_patient_whose_usual_beat_is_not_n(real_data, monkeypatch):
    expected, notes = ecg.read_record(119)[0], wfdb.rdann(str(real_data / "mitdb" / "119"), "atr")
    notes.symbol = [symbol.replace("N", "L") for symbol in notes.symbol]
    monkeypatch.setattr(wfdb, "rdann", lambda *_: notes)
    relabelled = ecg.read_record(119)[0]
    np.testing.assert_array_equal(relabelled.normal, expected.normal)
    np.testing.assert_array_equal(relabelled.events, expected.events)
