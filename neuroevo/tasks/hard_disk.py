"""Sohn, Worden and Farrar's model of a disk's head, whose damping is damaged (thesis, section 5.2.2)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from neuroevo.detectors.input_table import InputTable
from neuroevo.errors import require_between
from neuroevo.tasks.labelled import THESIS_PAIRS, LabelledTask, Recording, Split

TRAINING, TESTING, NOVEL_SHARE, NOISE = 250, 2250, 0.24, 0.01
TEMPERATURES, DAMAGED_TEMPERATURE, SAMPLE_TIME = (-15, 45), 20, 0.005
CHANNELS = ("a1", "a2", "b1", "b2")
# Each use has its own random stream.
EVOLVE, VALIDATE, TEST, THESIS = range(4)
EVOLVE_SERIES, VALIDATION_SERIES = 32, 4


def coefficients(temperature: np.ndarray, damage: np.ndarray) -> np.ndarray:
    """``[points, 4]``: the zero-order-hold form of ``Ki / (J s² + C s + K)``, with ``C`` times ``damage``."""
    u = 0.1 * temperature - 1.5
    spring = 6 * u**3 / 87 + 4 * u / 87 + 10
    torque = 0.01 * (u**3 + u**2 + u + 1) / 30 + 0.14 / 3
    inertia = 0.01 * (temperature / 15 + 9)
    decay = damage * 0.004 * np.tanh(np.pi * temperature / 30 - np.pi / 2) / (2 * inertia)
    frequency = np.sqrt(spring / inertia - decay**2)
    kept, cosine = np.exp(-decay * SAMPLE_TIME), np.cos(frequency * SAMPLE_TIME)
    sine, gain = decay / frequency * np.sin(frequency * SAMPLE_TIME), torque / spring
    return np.column_stack(
        [
            -2 * kept * cosine,
            kept**2,
            gain * (1 - kept * (cosine + sine)),
            gain * kept * (kept - cosine + sine),
        ]
    )


def generate(rng: np.random.Generator) -> Recording:
    points = TRAINING + TESTING
    is_novel = (rng.random(points) < NOVEL_SHARE) & (np.arange(points) >= TRAINING)
    temperature = np.where(is_novel, DAMAGED_TEMPERATURE, rng.uniform(*TEMPERATURES, points))
    rows = coefficients(temperature, np.where(is_novel, rng.uniform(0.9, 1.1, points), 1))
    rows += NOISE * np.sqrt(np.square(rows).mean(0)) * rng.normal(size=rows.shape)
    return Recording.of_rows(rows[:TRAINING], rows[TRAINING:], is_novel[TRAINING:])


@dataclass
class HardDisk(LabelledTask):
    test_series: int = 20

    def __post_init__(self) -> None:
        require_between("test_series", self.test_series, 1)

    def splits(self, seed: int, runs: Sequence[int], thesis: bool) -> list[Split]:
        def series(use: int, count: int) -> list[Recording]:
            return [generate(np.random.default_rng([seed, use, index])) for index in range(count)]

        def table(recording: Recording) -> InputTable:
            return InputTable.standardising(recording.rows[:TRAINING], [0])

        test = series(TEST, self.test_series)
        if not thesis:
            evolve, validation = series(EVOLVE, EVOLVE_SERIES), series(VALIDATE, VALIDATION_SERIES)
            return [Split(table(evolve[0]), CHANNELS, evolve, 1, validation, test)] * len(runs)
        pairs = series(THESIS, THESIS_PAIRS)

        def split(pair: Recording) -> Split:
            seen = pair.excerpt(0, TRAINING + TESTING // 10, TRAINING)
            return Split(
                table(pair), CHANNELS, [seen], 1, [], test, pairs, InputTable.min_max(pair.rows, [0])
            )

        return [split(pairs[run % THESIS_PAIRS]) for run in runs]
