"""XOR, two latches, CartPole and two poles. Both libraries get the same inputs, fitness and goal."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from neuroevo.bench.control import cart_pole, poles

LATCH_STEPS, PULSE_CHANCE = 100, 0.1


class Plant(NamedTuple):
    """A network solves it by keeping a cart up for ``steps`` from each of its ``starts``."""

    start: Callable[[int, int], tuple[np.ndarray, np.ndarray]]
    push: Callable[..., bool]
    steps: int
    starts: int = 1


class ControlProblem(NamedTuple):
    inputs: int
    outputs: int
    recurrent: bool
    plant: Plant | None = None
    # Without a plant: rows and their wanted outputs.
    x: np.ndarray | None = None
    wanted: np.ndarray | None = None

    def score(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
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
    return ControlProblem(2, 2, True, None, x, wanted)


def signed_latch() -> ControlProblem:
    """The same with one input, whose pulses are 1 and -1."""
    two = latch()
    assert two.x is not None
    return two._replace(inputs=1, x=two.x[:, :1] - two.x[:, 1:])


_CORNERS = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]])
PROBLEMS = {
    "xor": ControlProblem(2, 1, False, None, _CORNERS, _CORNERS.sum(1, keepdims=True) % 2),
    "latch": latch(),
    "signed_latch": signed_latch(),
    "cart_pole": ControlProblem(4, 1, False, Plant(cart_pole.start, cart_pole.push, 500, 5)),
    "poles": ControlProblem(3, 1, True, Plant(lambda carts, _: poles.start(carts), poles.push, 10_000)),
}
