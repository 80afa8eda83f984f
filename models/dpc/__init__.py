"""Dynamic Predictive Coding networks and the back ends that step them."""

from .network import DPCNetwork
from .population import DPCPopulation
from .tensors import DPCState

__all__ = ["DPCNetwork", "DPCPopulation", "DPCState"]
