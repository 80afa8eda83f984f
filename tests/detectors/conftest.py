import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from neuroevo import NoveltyDetector

TRAINING = 1500


@pytest.fixture(scope="session")
def plant():
    """Normal rows: a season, a load, a response to the load, a constant, and a slow warming."""
    random, time = np.random.default_rng(0), np.arange(3000)
    noise = random.standard_normal((4, len(time)))
    load = lfilter([0.8], [1, -0.6], noise[0])
    return pd.DataFrame(
        {
            "season": np.sin(2 * np.pi * time / 50) + 0.1 * noise[1],
            "load": load,
            "response": 100 + 20 * load + 2 * noise[2],
            "setting": 7.0,
            "warming": 20 + time / 500 + 0.05 * noise[3],
        }
    )


@pytest.fixture(scope="session")
def later(plant):
    return plant[TRAINING:].reset_index(drop=True)


@pytest.fixture(scope="session")
def series_detector(plant):
    return NoveltyDetector(effort=0.3).fit(plant[:TRAINING])


@pytest.fixture(scope="session")
def records_detector(plant):
    # Records have no time, so these are drawn from the whole run.
    return NoveltyDetector("records").fit(plant.sample(TRAINING, random_state=0))


@pytest.fixture(params=["series", "records"])
def detector(request):
    return request.getfixturevalue(f"{request.param}_detector")
