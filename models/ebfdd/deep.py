"""A kernel network on the codes of any encoder."""

from dataclasses import replace
from typing import Any, Self

import torch
from torch import Tensor, nn

from .network import KernelNetwork
from .precision import full_precision
from .rows import Rows, finite_tensor
from .shapes import EBFDD
from .training import train

# The head starts afresh this often, since codes that leave a kernel give it no gradient.
STEPS_PER_PLACEMENT = 100
ENCODING_ROWS = 1024


class DeepEBFDD(nn.Module):
    """``head(encoder(x))``, where the encoder turns ``[rows, ...]`` into ``[rows, code]``. Use ``from_data``.

    The head's cost alone is least when every row has the same code. So a trained encoder also pays
    ``guard`` times two terms: how much of ``x`` a linear decoder cannot rebuild from the code, and how far
    each code column's standard deviation falls short of 1.
    """

    input_mean: Tensor
    input_variance: Tensor

    def __init__(
        self, encoder: nn.Module, head: KernelNetwork, inputs: int, frozen: bool, guard: float
    ) -> None:
        super().__init__()
        self.encoder, self.head, self.frozen, self.guard = encoder, head, frozen, guard
        self.decoder = nn.Parameter(head.origin.new_zeros(0 if frozen else len(head.origin), inputs))
        self.register_buffer("input_mean", head.origin.new_zeros(inputs))
        self.register_buffer("input_variance", head.origin.new_ones(()))
        self.eval()

    @classmethod
    def from_data(
        cls, x: Rows, encoder: nn.Module, *, frozen: bool = False, guard: float = 100.0, **settings: Any
    ) -> Self:
        """An EBFDD head placed on the codes of normal rows. ``settings`` go to ``EBFDD.from_data``."""
        if not 0 <= guard < float("inf"):
            raise ValueError(f"guard must be a finite number of at least 0, not {guard!r}")
        rows = _inputs_of(encoder, x).detach()
        if frozen:
            encoder.requires_grad_(False)
        with torch.no_grad(), full_precision(rows):
            head = EBFDD.from_data(_encode(encoder.eval(), rows), **settings)
        flat = rows.reshape(len(rows), -1).to(head.origin)
        model = cls(encoder, head, flat.shape[1], frozen, guard)
        variance = flat.var(dim=0, correction=0).mean()
        model.input_mean.copy_(flat.mean(dim=0))
        model.input_variance.copy_(variance.where(variance > 0, 1.0))
        return model

    def forward(self, x: Rows) -> Tensor:
        return self.head(_encode(self.encoder, _inputs_of(self.encoder, x)))

    def novelty(self, x: Rows) -> Tensor:
        return self.head.novelty(_encode(self.encoder, _inputs_of(self.encoder, x)))

    def cost(self, x: Rows) -> Tensor:
        """The head's cost, plus the guard against collapse unless the encoder is frozen."""
        return self._cost_terms(_inputs_of(self.encoder, x)).sum()

    def fit(self, x: Rows, steps: int = 600, learning_rate: float = 0.003, weight_decay: float = 1.0) -> Self:
        """Train encoder and head under one cost with AdamW, then fit the head to the final codes."""
        rows, head = _inputs_of(self.encoder, x).detach(), self.head
        recipe = replace(
            head.recipe,
            optimiser="adamw",
            steps=steps,
            learning_rate=learning_rate,
            weight_decay=weight_decay,
        )
        for done in range(0, 0 if self.frozen else steps, STEPS_PER_PLACEMENT):
            train(self.train(), self._cost_terms, rows, recipe, done, min(STEPS_PER_PLACEMENT, steps - done))
            with torch.no_grad(), full_precision(rows):
                head._restart(_encode(self.eval().encoder, rows), warm=False)
        with torch.no_grad(), full_precision(rows):
            head.fit(_encode(self.eval().encoder, rows))
        return self

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        # A frozen encoder keeps its batch statistics too.
        self.encoder.train(mode and not self.frozen)
        return self

    def _cost_terms(self, rows: Tensor) -> Tensor:
        codes = self.encoder(rows)
        terms = self.head._cost_terms(self.head._scaled(codes))
        if self.frozen:
            return terms
        # Under autocast the codes come in half precision, where their squares may overflow.
        codes = codes.to(self.decoder.dtype)
        centred = codes - codes.mean(dim=0)
        target = (rows.reshape(len(rows), -1) - self.input_mean) / self.input_variance.sqrt()
        with full_precision(codes):
            unexplained = (centred @ self.decoder - target).square().mean()
        shortfall = (1 - (centred.square().mean(dim=0) + 1e-6).sqrt()).relu().square().mean()
        return torch.cat([terms, self.guard * torch.stack([unexplained, shortfall])])


def _inputs_of(encoder: nn.Module, x: Rows) -> Tensor:
    """``x`` in the encoder's dtype and on its device. A tensor of whole numbers, such as tokens, stays so."""
    rows, like = finite_tensor(x), next(encoder.parameters(), None)
    if like is None:
        return rows
    return rows.to(like) if rows.is_floating_point() else rows.to(like.device)


def _encode(encoder: nn.Module, rows: Tensor) -> Tensor:
    codes = torch.cat([encoder(chunk) for chunk in rows.split(ENCODING_ROWS)])
    if codes.ndim != 2:
        raise ValueError(
            f"the encoder must give [rows, code], not {list(codes.shape)}: end it with nn.Flatten()"
        )
    return codes
