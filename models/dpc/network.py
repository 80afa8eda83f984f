"""One DPC network."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor

from .module import Indices, PaddedModule
from .spec import Labels, describe, parse
from .tensors import DPCState, Padded, padded, plain


class DPCNetwork(PaddedModule):
    """A feed-forward network whose plastic synapses learn to cancel what is predictable in its input.

    Build one with ``from_dict``. The novelty score is ``|y|``.
    """

    def __init__(self, network: Padded, inputs: int, labels: Labels) -> None:
        super().__init__(network, inputs)
        self._labels = labels

    @classmethod
    def from_dict(cls, spec: Mapping[str, Any]) -> "DPCNetwork":
        network, labels = parse(spec)
        return cls(padded([network]), int(spec["inputs"]), labels)

    def to_dict(self) -> dict[str, Any]:
        return describe(plain(self._padded, 0), self.inputs, self._labels)

    def forward(
        self,
        x: Tensor,
        state: DPCState | None = None,
        adapt: bool = True,
        *,
        lengths: Indices | None = None,
        backend: str = "auto",
    ) -> tuple[Tensor, DPCState]:
        """Signed ``y [time]`` for ``x [time, inputs]``, or ``[series, time]`` for a batch, in x's dtype."""
        y, state = self._run(x, state, adapt, lengths, None, None, backend)
        return y[0], state

    def extra_repr(self) -> str:
        plastic = sum(self._labels.plastic)
        fixed = len(self._labels.plastic) - plastic
        return f"inputs={self.inputs}, hidden={len(self._labels.hidden)}, fixed={fixed}, plastic={plastic}"
