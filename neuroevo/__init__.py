"""Novelty detection with evolved Dynamic Predictive Coding networks and elliptical kernels.

The public names are those in ``__all__`` here and in ``neuroevo.models``, and the task classes that
docs/tasks.md names.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from neuroevo.detection.loading import load
    from neuroevo.detection.novelty import NoveltyDetector
    from neuroevo.errors import InputError
    from neuroevo.neat.search import Search

__all__ = ["InputError", "NoveltyDetector", "Search", "load"]

# Imported on first use, so that `neuroevo --help` does not wait for torch.
_HOMES = {
    "InputError": "neuroevo.errors",
    "NoveltyDetector": "neuroevo.detection.novelty",
    "Search": "neuroevo.neat.search",
    "load": "neuroevo.detection.loading",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'neuroevo' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
