"""One pole on a cart (Barto, Sutton and Anderson, 1983), with the constants of Gymnasium's CartPole-v1."""

import math

import numpy as np

from neuroevo._runtime.jit import lean

GRAVITY, TOTAL_MASS, POLE_MASS, HALF_LENGTH, FORCE, SECONDS = 9.8, 1.1, 0.1, 0.5, 10.0, 0.02
TRACK, ANGLE, START = 2.4, math.radians(12), 0.05


def start(carts: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """States, and what a network sees of them: all of the place, speed, angle and spin."""
    states = np.tile(np.random.default_rng(seed).uniform(-START, START, 4), (carts, 1))
    return states, states.copy()


@lean
def push(
    states: np.ndarray, actions: np.ndarray, seen: np.ndarray, up: np.ndarray, lives: np.ndarray
) -> bool:
    """Pushes each cart that is still ``up`` the way of its action's sign. Says if any is left."""
    is_left = False
    for cart in range(len(states)):
        if not up[cart]:
            continue
        _, speed, angle, spin = states[cart]
        sine, cosine = math.sin(angle), math.cos(angle)
        shove = (
            (FORCE if actions[cart] > 0 else -FORCE) + POLE_MASS * HALF_LENGTH * spin**2 * sine
        ) / TOTAL_MASS
        turn = (GRAVITY * sine - cosine * shove) / (
            HALF_LENGTH * (4 / 3 - POLE_MASS * cosine**2 / TOTAL_MASS)
        )
        rates = speed, shove - POLE_MASS * HALF_LENGTH * turn * cosine / TOTAL_MASS, spin, turn
        for at in range(4):
            seen[cart, at] = states[cart, at] = states[cart, at] + SECONDS * rates[at]
        up[cart] = abs(seen[cart, 0]) <= TRACK and abs(seen[cart, 2]) <= ANGLE
        lives[cart] += up[cart]
        is_left |= up[cart]
    return is_left
