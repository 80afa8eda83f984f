"""Torch modules."""

from .dpc import DPCNetwork, DPCPopulation, DPCState
from .ebfdd import EBFDD, RBFDD, DeepEBFDD, fit_together

__all__ = ["EBFDD", "RBFDD", "DPCNetwork", "DPCPopulation", "DPCState", "DeepEBFDD", "fit_together"]
