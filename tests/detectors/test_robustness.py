"""Training data with glitches, recurring events and trends, and test data that is written differently."""

import warnings

import numpy as np
import pandas as pd
import pytest

from neuroevo import NoveltyDetector

pytestmark = pytest.mark.filterwarnings("ignore:.*rows are too few")
TIME = np.arange(4500)


def load(seed=0):
    return 60 + 38 * np.sin(2 * np.pi * TIME / 288) + np.random.default_rng(seed).standard_normal(len(TIME))


@pytest.mark.parametrize("code", [9999, -9999, 65535, 1e30])
@pytest.mark.parametrize(
    "rows", [np.arange(22) * 131 + 57, np.arange(1000, 1022), [5]], ids=["spread", "run", "one"]
)
def test_a_loggers_code_in_training_hides_no_outage(code, rows):
    readings = load()
    readings[rows], readings[4000:4060] = code, 0
    with pytest.warns(UserWarning, match=f"set aside.* x0: {len(rows)} reading.* in row {rows[0]:,}"):
        detector = NoveltyDetector(effort=0.3).fit(readings[:3000])
    assert detector.predict(readings)[4000:4060].mean() > 0.95 and detector.predict(load(1)).mean() < 0.03
    assert detector.describe()["rows set aside as anomalous"] == len(rows)


RECURRING = {
    "set points": lambda noise: np.array([50, 70, 55, 80, 60, 75, 50, 70, 55])[TIME // 500] + 0.3 * noise,
    "counter resets": lambda noise: (TIME % 520) * 3 + 0.3 * noise,
    "brief washes": lambda noise: 20 + noise + 30 * (TIME % 550 > 535),
    "idle with bursts": lambda noise: (TIME % 430 > 420) * (50 + noise),
}


@pytest.mark.parametrize("kind", RECURRING)
def test_what_recurs_is_learnt_as_normal(kind):
    readings = RECURRING[kind](np.random.default_rng(0).standard_normal(len(TIME)))[:3000]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        detector = NoveltyDetector(effort=0.3).fit(readings)
    assert detector.describe()["rows set aside as anomalous"] == 0
    assert detector.predict(readings).mean() < 0.03


def test_rows_labelled_normal_are_never_set_aside():
    readings = load()[:1000]
    readings[500] = 9999
    assert (
        NoveltyDetector(effort=0.1).fit(readings, np.zeros(1000)).describe()["rows set aside as anomalous"]
        == 0
    )


@pytest.mark.parametrize("trend", [0, 0.5, 1, 2, 4, 8])
def test_no_amount_of_trend_blinds_it_to_a_fall(trend):
    readings = trend * TIME / 3000 + 0.2 * np.random.default_rng(0).standard_normal(len(TIME))
    readings[3500:3900] -= (trend + 3) * np.minimum(np.arange(400) / 100, 1)
    assert NoveltyDetector(effort=0.3).fit(readings[:3000]).predict(readings)[3600:3900].mean() > 0.9


def test_a_machine_that_wandered_in_training_is_flagged_when_it_fails(real_data):
    table = pd.read_csv(real_data / "nab/data/realKnownCause/machine_temperature_system_failure.csv")
    values, training = table["value"].to_numpy(), (table["timestamp"] < "2013-12-10").to_numpy()
    flags = NoveltyDetector().fit(values[training]).predict(values)
    assert flags[values < values[training].min()].mean() > 0.65
    assert flags[values < 40].mean() > 0.95


@pytest.mark.parametrize("decimals", [1, 2])
def test_an_export_with_fewer_decimals_is_not_a_fault(decimals):
    random = np.random.default_rng(0)
    flow = 5 + np.sin(TIME / 30) + 0.001 * random.standard_normal(len(TIME))
    rows = np.column_stack([flow, 1.37 * flow + 0.001 * random.standard_normal(len(TIME))])
    detector, rounded = NoveltyDetector(effort=0.3).fit(rows[:3000]), rows[3000:].round(decimals)
    assert detector.predict(rounded).mean() < 0.05
    rounded[1000:1030, 1] += 1
    assert detector.predict(rounded)[1000:1030].mean() > 0.9


def test_one_step_of_a_coarse_sensor_is_not_a_fault():
    readings = (20 + 0.4 * np.random.default_rng(0).standard_normal(len(TIME))).round()
    detector = NoveltyDetector(effort=0.3).fit(readings[:3000])
    readings[4000] = 28
    scores = detector.decision_function(readings)
    assert (
        detector.predict(readings)[3000:4000].mean() < 0.03 and scores[4000:4004].max() > scores[:4000].max()
    )


def test_one_channel_among_many_is_heard():
    rows = np.random.default_rng(0).standard_normal((900, 40))
    detector = NoveltyDetector(effort=0.1, false_alarm_rate=0.02).fit(rows[:600])
    rows[800:830, 17] += 6
    assert detector.predict(rows)[803:830].all()
