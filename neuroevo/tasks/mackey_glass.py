"""The Mackey-Glass series, with events in which its delay changes (thesis, section 5.2)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from neuroevo._runtime.jit import compiled, hot
from neuroevo._runtime.threads import map_in_threads
from neuroevo.detectors.input_table import InputTable
from neuroevo.errors import require_between
from neuroevo.neat.settings import SearchSettings
from neuroevo.tasks.labelled import THESIS_PAIRS, LabelledTask, Recording, Split

STEP, STEPS_PER_SAMPLE, DELAY = 0.02, 600, 30.0
DROPPED, TRAINING, TESTING, EVENTS, CLEARANCE = 1000, 1000, 9000, 42, 10
LAGS = (0, 1, 2, 3)
# From weak or quick plasticity, about one search in ten settles on a poor score.
STRONG_AND_SLOW = {"beta_range": [1.0, 100.0], "tau_range": [100.0, 10000.0]}
# Series for fitness are short and rich in events, so that each step of a network tells more.
DENSE_LEAD_IN, DENSE_TESTING, DENSE_EVENTS = 200, 1600, 32
# Each use has its own random stream.
EVOLVE, VALIDATE, TEST, THESIS = range(4)
# The delay is between 500 and 2,500 steps, so a stride's delayed values are all known before it starts.
STRIDE, HISTORY, BUFFER = 300, 2502, 30_000


@hot
def _drive(past: np.ndarray, now: int, steps_ago: float, out: np.ndarray) -> None:
    """The delayed term at ``now`` and the steps after it."""
    whole = int(steps_ago)
    values, share = past[now - whole - 1 :], steps_ago - whole
    for step in range(len(out)):
        x = values[step + 1] + share * (values[step] - values[step + 1])
        fifth = (x * x) * (x * x) * x
        out[step] = 0.2 * x / (1 + fifth * fifth)


@compiled
def integrate(initial: float, delays: np.ndarray) -> np.ndarray:
    """One sample for each delay, which holds on the way to that sample. History starts constant."""
    # The equation is linear in x(t), so the four stages of RK4 collapse into these weights.
    z = -0.1 * STEP
    keep = 1 + z + z**2 / 2 + z**3 / 6 + z**4 / 24
    early, middle, late = (
        STEP / 6 * (1 + z + z**2 / 2 + z**3 / 4),
        STEP / 6 * (4 + 2 * z + z**2 / 2),
        STEP / 6,
    )
    past, samples, now = np.full(BUFFER, initial), np.empty(len(delays)), HISTORY
    ends, middles = np.empty(STRIDE + 1), np.empty(STRIDE)
    for sample in range(len(delays)):
        if now + STEPS_PER_SAMPLE >= BUFFER:
            for age in range(HISTORY + 1):
                past[HISTORY - age] = past[now - age]
            now = HISTORY
        for _ in range(STEPS_PER_SAMPLE // STRIDE):
            _drive(past, now, delays[sample] / STEP, ends)
            _drive(past, now, delays[sample] / STEP - 0.5, middles)
            x, future = past[now], past[now + 1 :]
            for step in range(STRIDE):
                x = future[step] = keep * x + (
                    early * ends[step] + middle * middles[step] + late * ends[step + 1]
                )
            now += STRIDE
        samples[sample] = past[now]
    return samples


def generate(
    rng: np.random.Generator, training: int = TRAINING, testing: int = TESTING, events: int = EVENTS
) -> Recording:
    """An event spans every window that holds one of its samples."""
    slots = training + np.arange(events + 1) * testing // events
    lengths = rng.integers(2, 8, events, endpoint=True)
    starts = rng.integers(slots[:-1] + CLEARANCE, slots[1:] - CLEARANCE - lengths, endpoint=True)
    changed = rng.uniform(10, 25, events) + 25 * rng.integers(2, size=events)
    delays = np.full(DROPPED + training + testing, DELAY)
    for start, length, delay in zip(DROPPED + starts, lengths, changed, strict=True):
        delays[start : start + length] = delay
    series = integrate(rng.uniform(0.2, 1.4), delays)[DROPPED:]
    return Recording(series[:, None], training, np.column_stack([starts, starts + lengths + max(LAGS)]))


@dataclass
class MackeyGlass(LabelledTask):
    evolve_series: int = 128
    series_per_generation: int = 8
    validation_series: int = 8
    test_series: int = 20

    def __post_init__(self) -> None:
        for name in ("evolve_series", "validation_series", "test_series"):
            require_between(name, getattr(self, name), 1)
        require_between("series_per_generation", self.series_per_generation, 1, self.evolve_series)

    def search_settings(self, given: SearchSettings, thesis: bool) -> SearchSettings:
        return given if thesis else given.preferring(STRONG_AND_SLOW)

    def splits(self, seed: int, runs: Sequence[int], thesis: bool) -> list[Split]:
        def series(use: int, count: int, *shape: int) -> list[Recording]:
            return map_in_threads(
                lambda i: generate(np.random.default_rng([seed, use, i]), *shape), range(count)
            )

        test = series(TEST, self.test_series)
        if thesis:
            pairs = series(THESIS, THESIS_PAIRS)

            def split(pair: Recording) -> Split:
                seen = pair.excerpt(0, TRAINING + TESTING // 10, TRAINING)
                ours = InputTable.standardising(pair.rows[:TRAINING], LAGS)
                return Split(ours, ["x"], [seen], 1, [], test, pairs, InputTable.min_max(pair.rows, LAGS))

            return [split(pairs[run % THESIS_PAIRS]) for run in runs]
        evolve = series(EVOLVE, self.evolve_series, DENSE_LEAD_IN, DENSE_TESTING, DENSE_EVENTS)
        validation = series(VALIDATE, self.validation_series)
        table = InputTable.standardising(validation[0].rows[:TRAINING], LAGS)
        return [Split(table, ["x"], evolve, self.series_per_generation, validation, test)] * len(runs)
