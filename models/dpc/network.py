"""One DPC network."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from .equations import equations
from .module import Indices, PaddedModule
from .spec import Labels, describe, is_general, parse
from .tensors import DPCState, Extras, Padded, blank_state, padded


class DPCNetwork(PaddedModule):
    """A network whose plastic synapses learn to cancel what is predictable in its input.

    Build one with ``from_dict``. The novelty score is ``|y|``.
    """

    def __init__(
        self,
        network: Padded,
        inputs: int,
        labels: Labels,
        extras: Extras | None = None,
        outputs: int | None = None,
    ) -> None:
        super().__init__(network, inputs, extras, outputs)
        self._labels = labels

    @classmethod
    def from_dict(cls, spec: Mapping[str, Any]) -> "DPCNetwork":
        network, labels = parse(spec)
        extras, outputs = padded([network], Extras) if is_general(spec) else None, spec.get("outputs")
        return cls(padded([network], Padded), int(spec["inputs"]), labels, extras, outputs and int(outputs))

    def to_dict(self) -> dict[str, Any]:
        return describe(self._plain(0), self.inputs, self.outputs, self._labels)

    def blank_state(self, dtype: torch.dtype) -> DPCState:
        return blank_state(self._padded, 1, dtype, self._history)

    def equations(self, names: Sequence[str] | None = None) -> str:
        """What it computes, as text. ``names`` are those of the inputs."""
        return equations(self.to_dict(), names)

    def forward(
        self,
        x: Tensor,
        state: DPCState | None = None,
        adapt: bool = True,
        *,
        lengths: Indices | None = None,
        backend: str = "auto",
    ) -> tuple[Tensor, DPCState]:
        """Signed ``y [time]`` for ``x [time, inputs]``, or ``[series, time]`` for a batch, in x's dtype.

        A network with ``outputs`` adds an axis of those. Half precision becomes float32.
        """
        y, state = self._run(x, state, adapt, lengths, None, None, backend)
        return y[0], state

    def extra_repr(self) -> str:
        plastic = sum(self._labels.plastic)
        fixed = len(self._labels.plastic) - plastic
        return f"inputs={self.inputs}, hidden={len(self._labels.hidden)}, fixed={fixed}, plastic={plastic}"
