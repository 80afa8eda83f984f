"""XOR, a latch and the poles. Both libraries get the same inputs, fitness and test of success."""

from typing import NamedTuple

import numpy as np

BALANCED_STEPS = 10_000
LATCH_STEPS, PULSE_CHANCE = 100, 0.1


class ControlProblem(NamedTuple):
    inputs: int
    outputs: int
    recurrent: bool
    # Rows and their wanted outputs. The poles have none.
    x: np.ndarray | None = None
    wanted: np.ndarray | None = None

    def judge(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of ``[networks, time, outputs]``: fitness, and whether every output is on its side of a half."""
        error = np.nan_to_num(np.abs(y.clip(0, 1) - self.wanted), nan=1)
        return 1 - np.square(error).mean((1, 2)), error.max((1, 2)) < 0.5


def latch() -> ControlProblem:
    """A pulse on one input turns its output on and the other off, until the next pulse."""
    rng, x, wanted = np.random.default_rng(0), np.zeros((LATCH_STEPS, 2)), np.zeros((LATCH_STEPS, 2))
    side = 0
    for t in range(LATCH_STEPS):
        if t == 0 or rng.random() < PULSE_CHANCE:
            side = int(rng.integers(2))
            x[t, side] = 1
        wanted[t, side] = 1
    return ControlProblem(2, 2, True, x, wanted)


_CORNERS = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]])
PROBLEMS = {
    "xor": ControlProblem(2, 1, False, _CORNERS, _CORNERS.sum(1, keepdims=True) % 2),
    "latch": latch(),
    "poles": ControlProblem(3, 1, True),
}
