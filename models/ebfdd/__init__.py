"""Kernel networks that describe normal data."""

from .deep import DeepEBFDD
from .shapes import EBFDD, RBFDD
from .together import fit_together

__all__ = ["EBFDD", "RBFDD", "DeepEBFDD", "fit_together"]
