"""Torch modules. The public names are those in ``__all__``."""

from typing import TYPE_CHECKING

from neuroevo._runtime.forking import make_forks_safe as _make_forks_safe
from neuroevo._runtime.lazy import on_first_use as _on_first_use

if TYPE_CHECKING:
    from .dpc.network import DPCNetwork
    from .dpc.population import DPCPopulation
    from .dpc.tensors import DPCState
    from .ebfdd import EBFDD, RBFDD, DeepEBFDD, fit_together
else:
    __getattr__, __dir__ = _on_first_use(
        __name__,
        {
            "dpc.network": ["DPCNetwork"],
            "dpc.population": ["DPCPopulation"],
            "dpc.tensors": ["DPCState"],
            "ebfdd": ["EBFDD", "RBFDD", "DeepEBFDD", "fit_together"],
        },
    )

__all__ = ["EBFDD", "RBFDD", "DPCNetwork", "DPCPopulation", "DPCState", "DeepEBFDD", "fit_together"]

_make_forks_safe()
