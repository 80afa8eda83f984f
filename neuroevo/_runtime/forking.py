"""Keeping forked workers from hanging.

Torch and scikit-learn use GNU OpenMP, whose idle threads do not survive a fork. The child would wait for
them for ever.
"""

import os
import sys
from typing import Any

SOFT_PAUSE = 1


def make_forks_safe() -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=_end_idle_threads, after_in_child=_avoid_lost_threads)


def _runtimes(can_pause: bool) -> list[Any]:
    if not {"torch", "sklearn"} & sys.modules.keys():
        return []
    from threadpoolctl import ThreadpoolController

    found = ThreadpoolController().select(prefix="libgomp").lib_controllers
    return [runtime for runtime in found if hasattr(runtime.dynlib, "omp_pause_resource_all") == can_pause]


def _end_idle_threads() -> None:
    """Parent and child each start new ones when they next need them, as many as before."""
    for runtime in _runtimes(can_pause=True):
        runtime.dynlib.omp_pause_resource_all(SOFT_PAUSE)


def _avoid_lost_threads() -> None:
    """Older wheels bring a runtime that cannot end its threads."""
    for runtime in _runtimes(can_pause=False):
        runtime.set_num_threads(1)
