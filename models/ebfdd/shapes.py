"""The two shapes of kernel: ellipses and spheres."""

import torch
from torch import Tensor

from .network import KernelNetwork, bounded_exp


class EBFDD(KernelNetwork):
    """Elliptical Basis Function Data Descriptor. Each covariance is held as its Cholesky factor."""

    _spherical = False

    def _factors(self) -> Tensor:
        # A product of lower triangles with positive diagonals is another, so Σ stays positive definite.
        stretch = bounded_exp(self.factor_offsets.diagonal(dim1=-2, dim2=-1))
        return self.start_factors @ (self.factor_offsets.tril(-1) + stretch.diag_embed())

    def _unwhitened(self, offsets: Tensor) -> Tensor:
        return (self.start_factors * offsets.unsqueeze(-2)).sum(dim=-1)

    def _squared_distances(self, differences: Tensor, factors: Tensor) -> Tensor:
        whitened = torch.linalg.solve_triangular(factors.mT, differences, upper=True, left=False)
        return (whitened * whitened).sum(dim=-1)

    def _size(self, factors: Tensor) -> Tensor:
        variances = (factors * factors).sum(dim=-1)
        return variances.square().sum(dim=(-2, -1))


class RBFDD(KernelNetwork):
    """Radial Basis Function Data Descriptor: ``Σ_h = s_h² I`` on the scaled columns."""

    _spherical = True

    def _factors(self) -> Tensor:
        return self.start_factors * bounded_exp(self.factor_offsets)

    def _unwhitened(self, offsets: Tensor) -> Tensor:
        return self.start_factors.unsqueeze(-1) * offsets

    def _squared_distances(self, differences: Tensor, factors: Tensor) -> Tensor:
        return (differences * differences).sum(dim=-1) / factors.square().unsqueeze(-1)

    def _size(self, factors: Tensor) -> Tensor:
        return factors.square().sum(dim=-1)
