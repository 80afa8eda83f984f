"""Seeded healthy plants. Each has a channel to break, whose noise in each row is known, and a bystander."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter

TRAINING, LATER = 5000, 6000
ROWS = TRAINING + LATER
TIME = np.arange(ROWS)


class Plant(NamedTuple):
    table: pd.DataFrame
    channel: str
    healthy: np.ndarray  # what the channel would read without noise
    noise: np.ndarray


def _wander(random, rows):
    memory = 1 - 1 / rows
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], random.normal(size=ROWS))


def _plant(random, step, channel, healthy, noise, **others):
    noise = np.broadcast_to(noise, ROWS)
    columns = {channel: healthy + noise * random.normal(size=ROWS), **others}
    columns["bystander"] = 5 + 0.2 * random.normal(size=ROWS)
    times = {"time": pd.date_range("2025-03-05 13:00", periods=ROWS, freq=step)} if step else {}
    return Plant(pd.DataFrame(times | columns), channel, healthy, noise)


def chiller(random):
    """Power is the product of a load and a curve in the outdoor temperature."""
    load = 1 / (1 + np.exp(-_wander(random, 30)))
    outdoor = 20 + 5 * np.sin(2 * np.pi * TIME / 144) + 2 * _wander(random, 40)
    power = 40 + 100 * load * (1 + (outdoor / 40) ** 2)
    return _plant(random, "10min", "power", power, 1.5, load=load, outdoor=outdoor)


def shop(random):
    """Visits follow the clock and the weekend, and are far noisier by day."""
    times = pd.date_range("2025-03-05 13:00", periods=ROWS, freq="30min")
    hours = (times.hour + times.minute / 60).to_numpy()
    visits = 25 + 900 * np.exp(-(((hours - 14) / 4) ** 2)) * np.where(times.day_of_week < 5, 1, 0.4)
    return _plant(random, "30min", "visits", visits, np.sqrt(visits))


def press(random):
    """A stroke of its own, whose length is no whole number of rows, and no times."""
    turns = TIME / 73.4
    force = 10 * np.maximum(np.sin(2 * np.pi * turns), 0) ** 2 + 2 * np.cos(4 * np.pi * turns)
    return _plant(random, None, "force", force, 0.3)


def oven(random):
    """It follows a set-point late and slowly, and an error counter beside it is nearly always 0."""
    wanted = np.repeat(random.choice([150.0, 180, 220], ROWS), random.integers(100, 300, ROWS))[:ROWS]
    heat = wanted[0] + lfilter(np.r_[np.zeros(6), 0.08], [1, -0.92], wanted - wanted[0])
    errors = random.poisson(3, ROWS) * (random.random(ROWS) < 0.01) * 1.0
    return _plant(random, "min", "heat", heat, 0.5, wanted=wanted, errors=errors)


def tank(random):
    """Three sensors of one wandering level, and a meter that counts up."""
    level = 50 + 8 * _wander(random, 50)
    second, third = level + 0.3 * random.normal(size=(2, ROWS))
    meter = np.cumsum(random.uniform(0.5, 1.5, ROWS))
    return _plant(random, "5min", "level", level, 0.3, second=second, third=third, meter=meter)


def ageing(random):
    """A filter clogs steadily, and its history has two gross faults."""
    plant = _plant(random, "h", "pressure", 2 + TIME / 4000, 0.05)
    plant.table.loc[[*range(900, 1100), *range(3300, 3340)], "pressure"] += 0.8
    return plant


PLANTS = {plant.__name__: plant for plant in (chiller, shop, press, oven, tank, ageing)}
