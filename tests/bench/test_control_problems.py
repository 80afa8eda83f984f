"""The control suite's problems are what they claim to be."""

import gymnasium
import numpy as np
import pytest
from scipy.integrate import solve_ivp

from neuroevo.bench.control import cart_pole, poles, solvers
from neuroevo.bench.control.problems import PROBLEMS


def by_lagrange(_, state, force):
    """Uniform rods, with the mass matrix solved outright."""
    mass, length = np.array(poles.MASSES), np.array(poles.HALF_LENGTHS)
    angle, spin = state[1:3], state[4:]
    inertia = np.diag([poles.CART + mass.sum(), *(4 / 3 * mass * length**2)])
    inertia[0, 1:] = inertia[1:, 0] = mass * length * np.cos(angle)
    torques = mass * length * poles.GRAVITY * np.sin(angle) - poles.HINGE_FRICTION * spin
    pushed = force + (mass * length * spin**2 * np.sin(angle)).sum()
    return [*state[3:], *np.linalg.solve(inertia, [pushed, *torques])]


def test_the_poles_obey_mechanics_and_fall_when_left_alone():
    (states, seen), up, lives = poles.start(1), np.ones(1, bool), np.zeros(1)
    expected = solve_ivp(by_lagrange, (0, 0.1), states[0].copy(), args=(2.0,), rtol=1e-9, atol=1e-12).y[:, -1]
    for _ in range(5):
        poles.push(states, np.array([0.2]), seen, up, lives)
    np.testing.assert_allclose(states[0], expected, 1e-4)
    assert (
        lives[0] == 5
        and solvers.balance(PROBLEMS["poles"].plant, 1, lambda: lambda *_: np.zeros(1))[0] < 0.01
    )


def test_the_cart_pole_is_gymnasiums():
    (states, seen), up, lives = cart_pole.start(1, 0), np.ones(1, bool), np.zeros(1)
    theirs, rng = gymnasium.make("CartPole-v1").unwrapped, np.random.default_rng(0)
    theirs.reset(seed=0)
    theirs.state = states[0].copy()
    while up[0]:
        cart_pole.push(states, action := rng.normal(size=1), seen, up, lives)
        expected, _, fell, *_ = theirs.step(int(action[0] > 0))
        np.testing.assert_allclose(seen[0], expected, atol=1e-6)
        assert up[0] != fell
    assert lives[0] > 5


@pytest.mark.parametrize("name", ["signed_latch", "cart_pole", "poles"])
def test_the_defaults_solve_it(name, tmp_path):
    assert solvers.ours(PROBLEMS[name], 0, 300, tmp_path)


def test_only_memory_solves_the_latch(tmp_path):
    latch = PROBLEMS["latch"]
    assert latch.score(np.stack([latch.wanted, latch.x]))[1].tolist() == [True, False]
    assert solvers.ours(latch, 0, 300, tmp_path)
    assert solvers.ours(latch._replace(recurrent=False), 0, 12, tmp_path) is None


def test_both_libraries_solve_xor(tmp_path):
    assert all(solve(PROBLEMS["xor"], 7, 100, tmp_path) for solve in solvers.SOLVERS.values())
