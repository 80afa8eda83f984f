"""Torch modules."""

from .dpc import DPCNetwork, DPCPopulation, DPCState

__all__ = ["DPCNetwork", "DPCPopulation", "DPCState"]
