"""A baseline that follows a channel's drift, by Holt's smoothing, which does not lag a steady one."""

import numpy as np

from neuroevo._runtime.jit import inlined

# What a flagged row teaches, against an unflagged one's 1. Never 0: a stream that learnt only from unflagged
# rows could not undo a step that made it flag them all.
FLAGGED_PACE = 0.05
# Bounds what one wild reading does to a baseline, in standard deviations.
PULL_LIMIT = 8.0


@inlined
def follow(
    memory: np.ndarray, away: float, rate: float, pace: float, limit: float, usual_speed: float, near: float
) -> None:
    """``memory`` starts with the baseline and its speed. ``away`` is the reading less the baseline, or NaN.

    A lower pace scales time, and so keeps the damping. Speed is learnt only ``near`` the readings, since
    catching up with a jump would wind it up.
    """
    pull = pace * rate * min(max(away, -limit), limit) if away == away else 0.0
    memory[0] += memory[1] + pull
    memory[1] += pull * pace * rate / 2 if abs(away) < near else 0.0
    if pace < 1 or away != away:
        # Drift goes on during an alarm or a gap, so the baseline coasts, and returns to its usual speed.
        memory[1] += (usual_speed - memory[1]) * rate / 2
