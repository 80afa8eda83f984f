"""Two poles on one cart, by Wieland's equations (1991). A state is three positions, then their velocities."""

import math

import numpy as np

from neuroevo._runtime.jit import compiled

GRAVITY, CART, FORCE, HINGE_FRICTION = 9.8, 1.0, 10.0, 2e-6
MASSES, HALF_LENGTHS = (0.1, 0.01), (0.5, 0.05)
TRACK, ANGLE, START_ANGLE = 2.4, math.radians(36), math.radians(4.5)
# A network acts every two steps of the integrator.
SECONDS, SUBSTEPS = 0.01, 2


def start(carts: int) -> tuple[np.ndarray, np.ndarray]:
    """States, and what a network sees of them: the positions alone, as shares of their limits."""
    states = np.zeros((carts, 6))
    states[:, 1] = START_ANGLE
    return states, states[:, :3] / (TRACK, ANGLE, ANGLE)


@compiled
def rates(state: np.ndarray, force: float, out: np.ndarray) -> None:
    mass = CART
    for pole in range(2):
        pole_mass, length, spin = MASSES[pole], HALF_LENGTHS[pole], state[4 + pole]
        sine, cosine = math.sin(state[1 + pole]), math.cos(state[1 + pole])
        pull = HINGE_FRICTION * spin / (pole_mass * length) - GRAVITY * sine
        force += pole_mass * (length * spin * spin * sine + 0.75 * cosine * pull)
        mass += pole_mass * (1 - 0.75 * cosine * cosine)
        out[1 + pole], out[4 + pole] = cosine, pull
    out[3] = force / mass
    for pole in range(2):
        out[4 + pole] = -0.75 * (out[3] * out[1 + pole] + out[4 + pole]) / HALF_LENGTHS[pole]
    for at in range(3):
        out[at] = state[3 + at]


@compiled
def push(
    states: np.ndarray, actions: np.ndarray, seen: np.ndarray, up: np.ndarray, lives: np.ndarray
) -> bool:
    """Moves each cart that is still ``up`` by Runge-Kutta, for an action in [-1, 1]. Says if any is left."""
    slopes, trial = np.empty((4, 6)), np.empty(6)
    for cart in range(len(states)):
        if not up[cart]:
            continue
        state, force = states[cart], FORCE * min(max(actions[cart], -1.0), 1.0)
        for _ in range(SUBSTEPS):
            rates(state, force, slopes[0])
            for stage in range(1, 4):
                for at in range(6):
                    trial[at] = state[at] + SECONDS * (1.0 if stage == 3 else 0.5) * slopes[stage - 1, at]
                rates(trial, force, slopes[stage])
            for at in range(6):
                state[at] += (
                    SECONDS / 6 * (slopes[0, at] + 2 * (slopes[1, at] + slopes[2, at]) + slopes[3, at])
                )
        for at in range(3):
            seen[cart, at] = state[at] / (ANGLE if at else TRACK)
            up[cart] &= abs(seen[cart, at]) < 1
        lives[cart] += up[cart]
    return bool(up.any())
