"""Getting used to a lasting change. A signal that has been high for long is measured from where it now is.

Each signal keeps a ring of samples, flagged or not, so this undoes itself when the signal comes back.
"""

import numpy as np

from neuroevo._runtime.jit import hot

SAMPLES = 32
# A prime, so that the samples do not keep step with a season. Settling takes about 800 rows.
STRIDE = 31
# A signal settles when this share of each quarter of its samples is this many spreads above its median: a
# change may show in only a part of each season. It stays so while half that share of the newer ones is.
SHARE, EXCESS = 0.25, 2.5
# Makes a spread of the samples' median to 90th percentile. A little generous, as they are few.
WIDENING = 1.5
# After the present is accepted, rings are filled at this stride, or at one that makes them span a cycle.
ACCEPTING_STRIDE = 4
# They are filled this many places apart, so that each part of a ring holds every part of the cycle.
SHUFFLE = 13
# After the samples, a ring has the signal's present centre and stretch, in units of its trained spread.
CENTRE, STRETCH = SAMPLES, SAMPLES + 1


def blank_rings(channels: int, signals: int) -> np.ndarray:
    rings = np.zeros((channels, signals, STRETCH + 1))
    rings[:, :, STRETCH] = 1
    return rings


@hot
def note(ring: np.ndarray, turn: int, excess: float, share: float, least: float, widening: float) -> None:
    ring[turn % SAMPLES], quarter, fewest, newer = excess, SAMPLES // 4, SAMPLES, 0
    for first in range(0, SAMPLES, quarter):
        high = 0
        for age in range(first, first + quarter):
            high += ring[(turn - age) % SAMPLES] > least
        fewest, newer = min(fewest, high), newer + high * (first < SAMPLES // 2)
    is_settled = fewest >= share * quarter or (ring[CENTRE] > 0 and newer >= share * quarter)
    ring[CENTRE], ring[STRETCH] = 0.0, 1.0
    if is_settled:
        ring[CENTRE] = max(_ranked(ring, SAMPLES // 2), 1e-9)
        ring[STRETCH] = max(widening * (_ranked(ring, SAMPLES * 9 // 10) - ring[CENTRE]), 1.0)


@hot
def _ranked(ring: np.ndarray, rank: int) -> float:
    """The sample with ``rank`` others below it."""
    found = np.inf
    for at in range(SAMPLES):
        reached = 0
        for other in range(SAMPLES):
            reached += ring[other] <= ring[at]
        found = min(found, ring[at]) if reached > rank else found
    return found
