"""Minibatch training of one model."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn

from .precision import full_precision
from .recipe import Recipe

Observer = Callable[[int, Tensor], None]


def batches(rows: int, size: int, seed: int) -> Iterator[Tensor]:
    """Endless batches of row numbers, all of ``size``, from one shuffled pass after another."""
    random = np.random.default_rng(seed)
    waiting = np.empty(0, dtype=np.int64)
    while True:
        while len(waiting) < size:
            waiting = np.concatenate([waiting, random.permutation(rows)])
        batch, waiting = waiting[:size], waiting[size:]
        yield torch.from_numpy(batch)


def make_optimiser(groups: Iterable[tuple[Iterable[Tensor], Recipe]]) -> torch.optim.Optimizer:
    """One optimiser, with each group's own rate and decay. The first group's recipe gives its kind."""
    listed = list(groups)
    settings = [
        {"params": list(tensors), "lr": recipe.learning_rate, "weight_decay": recipe.weight_decay}
        for tensors, recipe in listed
    ]
    if listed[0][1].optimiser == "sgd":
        return torch.optim.SGD(settings)
    return torch.optim.AdamW(settings, fused=True)


def require_finite(model: nn.Module) -> None:
    if not all(tensor.isfinite().all() for tensor in model.parameters()):
        raise ValueError("training diverged: lower learning_rate or the penalties")


@torch.enable_grad()
def train(
    model: nn.Module,
    cost_terms: Callable[[Tensor], Tensor],
    rows: Tensor,
    recipe: Recipe,
    seed: int,
    steps: int,
    observer: Observer | None = None,
) -> None:
    optimiser = make_optimiser([(model.parameters(), recipe)])
    optimiser.zero_grad()
    for step, batch in enumerate(islice(batches(len(rows), recipe.batch_size, seed), steps)):
        with full_precision(rows):
            terms = cost_terms(rows[batch])
            terms.sum().backward()
        optimiser.step()
        optimiser.zero_grad()
        if observer:
            observer(step, terms.detach())
    require_finite(model)
