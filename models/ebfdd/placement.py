"""Where kernels start: on k-means clusters. Everything here is float64, on the CPU."""

import warnings
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .recipe import Recipe

ROWS_PER_KERNEL = 5
KMEANS_ITERATIONS = 30
# In scaled units. It keeps kernels on duplicate rows and constant columns from having no width.
VARIANCE_FLOOR = 1e-6


class Placement(NamedTuple):
    means: Tensor  # [kernels, features]
    factors: Tensor  # lower Cholesky factors [kernels, features, features], or radii [kernels]
    weights: Tensor  # [kernels]


def column_scaling(x: Tensor, scaling: str) -> tuple[Tensor, Tensor]:
    """What to subtract from each column, and what to divide it by. A constant column keeps its units."""
    low, high = x.aminmax(dim=0)
    if scaling == "none":
        return torch.zeros_like(low), torch.ones_like(low)
    origin, width = (low, high - low) if scaling == "range" else (x.mean(dim=0), x.std(dim=0, correction=0))
    if not width.isfinite().all():
        raise ValueError(f"column {int(width.isfinite().int().argmin())} of x is too large to scale")
    varies = (high > low) & (width > 0)
    return origin.where(varies, low), width.where(varies, 1.0)


def kernel_count(x: Tensor, recipe: Recipe) -> int:
    wanted = max(1, min(recipe.kernels, len(x) // ROWS_PER_KERNEL))
    # The first few rows nearly always settle it, which saves sorting them all.
    if len(np.unique(x[: 4 * wanted].numpy(), axis=0)) >= wanted:
        return wanted
    return min(wanted, len(np.unique(x.numpy(), axis=0)))


def place(x: Tensor, centres: int | Tensor, recipe: Recipe, spherical: bool, seed: int) -> Placement:
    """Kernels on scaled rows. ``centres`` is their number, or the means from which k-means goes on."""
    means, members = _cluster(x, centres, seed)
    residuals = [x[members == kernel] - mean for kernel, mean in enumerate(means)]
    if recipe.start == "radius":
        return _from_radii(means, residuals, spherical, seed)
    return _from_scatter(means, residuals, spherical, recipe)


def _cluster(x: Tensor, centres: int | Tensor, seed: int) -> tuple[Tensor, Tensor]:
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    count, init = (centres, "k-means++") if isinstance(centres, int) else (len(centres), centres.numpy())
    with warnings.catch_warnings():
        # Too few distinct rows leave a cluster empty, and its kernel gets next to no weight.
        warnings.simplefilter("ignore", ConvergenceWarning)
        kmeans = KMeans(count, init=init, n_init=1, max_iter=KMEANS_ITERATIONS, random_state=seed)
        kmeans.fit(x.numpy())
    return torch.from_numpy(kmeans.cluster_centers_), torch.from_numpy(kmeans.labels_)


def _from_scatter(means: Tensor, residuals: list[Tensor], spherical: bool, recipe: Recipe) -> Placement:
    """Each cluster's covariance, drawn towards the pooled one and then towards a sphere."""
    features = means.shape[1]
    sizes = means.new_tensor([len(cluster) for cluster in residuals]).clamp_min(1e-3)
    prior_rows = recipe.pooling * features
    if spherical:
        scatter = torch.stack([cluster.square().sum() / features for cluster in residuals])[:, None, None]
    else:
        scatter = torch.stack([cluster.T @ cluster for cluster in residuals])
    pooled = scatter.sum(dim=0) / sizes.sum()
    covariances = (scatter + prior_rows * pooled) / (sizes + prior_rows)[:, None, None]
    variances = covariances.diagonal(dim1=1, dim2=2).mean(dim=1)[:, None, None]
    ridge = recipe.shrinkage * variances + VARIANCE_FLOOR * variances.clamp_min(1)
    identity = torch.eye(scatter.shape[1], dtype=means.dtype, device=means.device)
    factors = torch.linalg.cholesky((1 - recipe.shrinkage) * covariances + ridge * identity)

    # Members' mean squared Mahalanobis distance becomes `spread`, so kernels answer in any dimension.
    traces = torch.cholesky_solve(scatter, factors).diagonal(dim1=1, dim2=2).mean(dim=1) * features
    factors = factors * (traces.sum() / sizes.sum() / recipe.spread).clamp_min(1e-2).sqrt()
    return Placement(means, factors.flatten() if spherical else factors, (sizes / sizes.sum()).sqrt())


def _from_radii(means: Tensor, residuals: list[Tensor], spherical: bool, seed: int) -> Placement:
    """The authors' start: a third of the distance to the farthest member is s, or EBFDD's Σ[d, d]."""
    kernels, features = means.shape
    farthest = means.new_tensor([cluster.norm(dim=1).max() if len(cluster) else 0.0 for cluster in residuals])
    radii = (farthest / 3).clamp_min(VARIANCE_FLOOR**0.5)
    weights = means.new_tensor(np.random.default_rng(seed).uniform(0, 0.01 / kernels**0.5, kernels))
    factors = radii if spherical else radii.sqrt()[:, None].expand(kernels, features).diag_embed()
    return Placement(means, factors, weights)
