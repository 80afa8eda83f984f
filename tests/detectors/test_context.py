"""Normal for the state that the machine is in."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import neuroevo
from neuroevo import InputError, NoveltyDetector

LEVELS = {"idle": (5, 1.0), "running": (30, 2.4), "washing": (15, 3.0)}
FAULT = slice(600, 700)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def plant(rows, seed, faulty=False):
    """In the fault it reads just as it does when idle, and says that it is running."""
    random = np.random.default_rng(seed)
    states = np.repeat(random.choice(list(LEVELS), rows), random.integers(30, 120, rows))[:rows]
    if faulty:
        states[FAULT] = "idle"
    values = np.array([LEVELS[state] for state in states]) + random.normal(0, [0.3, 0.03], (rows, 2))
    if faulty:
        states[FAULT] = "running"
    times = pd.date_range("2025-01-01", periods=rows, freq="min")
    return pd.DataFrame(
        {"time": times, "state": states, "flow": values[:, 0], "pressure": values[:, 1]}
    ).round({"flow": 2, "pressure": 3})


NORMAL, NEW = plant(3000, 0), plant(1000, 1, faulty=True)


@pytest.fixture(scope="module", params=["series", "records"])
def detector(request):
    return NoveltyDetector(request.param, effort=0.2, context="state").fit(NORMAL)


def test_readings_of_another_state_are_found_only_with_context(detector):
    is_fault, rows = np.arange(700) >= 600, NEW[:700]
    assert roc_auc_score(is_fault, detector.decision_function(rows)) > 0.99
    assert detector.predict(rows)[FAULT].all() and detector.predict(rows)[:600].mean() < 0.05
    assert NoveltyDetector(detector.kind, effort=0.2).fit(NORMAL).predict(rows)[FAULT].mean() < 0.3
    expected = detector.explain(NEW[:600])["expected"]["flow"]
    assert np.abs(expected - [LEVELS[state][0] for state in NEW["state"][:600]]).max() < 2


def test_a_saved_detector_streams_as_it_scores(detector, tmp_path):
    detector.save(tmp_path / "own")
    stream, rows = neuroevo.load(tmp_path / "own").stream(), NEW[:150]
    by_name = [stream.step(row) for row in rows.drop(columns="time")[:100].to_dict("records")]
    in_order = [stream.step(row) for row in rows.drop(columns="time")[100:].to_numpy().tolist()]
    assert by_name + in_order == pytest.approx(detector.decision_function(rows.drop(columns="time")))


def test_a_states_spelling_does_not_matter_and_a_new_one_is_named(detector):
    assert np.array_equal(
        detector.decision_function(NEW.assign(state=NEW["state"].str.upper())),
        detector.decision_function(NEW),
    )
    new = NEW[:500].assign(state=NEW["state"][:500].mask(NEW.index[:500] >= 450, "tripped"))
    assert detector.alarms(new)[-1].channels[0] == "state"
    assert detector.explain(new)["reason"]["state"][460] == "a state not seen in training"


def test_a_state_that_is_reported_on_change_lasts(detector):
    sparse = NEW.assign(state=NEW["state"].where(NEW["state"] != NEW["state"].shift()))
    rows = slice(None) if detector.kind == "series" else slice(600)
    assert np.array_equal(detector.decision_function(sparse[rows]), detector.decision_function(NEW[rows]))


def test_an_update_learns_a_new_state():
    more = plant(1500, 2).replace({"state": {"washing": "rinsing"}})
    own = NoveltyDetector(effort=0.1, context="state").fit(NORMAL)
    before = own.predict(more).mean()
    assert before > 0.2 and own.update(more).predict(more).mean() < 0.03


def test_a_column_of_many_values_is_no_context():
    with pytest.raises(InputError, match="the limit is 20"):
        NoveltyDetector(context="flow").fit(NORMAL)
