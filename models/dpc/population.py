"""Many DPC networks, stepped through series in one kernel call."""

import operator
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from .constants import PAD
from .module import Indices, PaddedModule
from .network import DPCNetwork
from .spec import describe, is_general, parse, without_dead_structure
from .tensors import DPCState, Extras, Padded, padded

if TYPE_CHECKING:
    import numpy as np

    from .stepper import Stepper


class DPCPopulation(PaddedModule):
    """Networks of any shapes that read the same inputs. Build one with ``from_networks``."""

    @classmethod
    def from_networks(cls, networks: Iterable[DPCNetwork]) -> "DPCPopulation":
        """A copy of the networks, less any structure with no path to ``y``."""
        networks = list(networks)
        widths = sorted({network.inputs for network in networks})
        if len(widths) != 1:
            raise ValueError(
                f"a population needs networks with one number of inputs, and these have {widths}"
            )
        outputs, specs = (
            networks[0].outputs,
            [without_dead_structure(network.to_dict()) for network in networks],
        )
        if any(network.outputs != outputs for network in networks):
            raise ValueError("a population needs networks with one number of outputs")
        parsed = [parse(spec)[0] for spec in specs]
        extras = padded(parsed, Extras) if any(map(is_general, specs)) else None
        return cls(padded(parsed, Padded), widths[0], extras, outputs).to(networks[0].m.device)

    def __len__(self) -> int:
        return len(self.m)

    def __getitem__(self, index: int) -> DPCNetwork:
        """A copy of one network."""
        spec = describe(self._plain(operator.index(index)), self.inputs, self.outputs)
        return DPCNetwork.from_dict(spec).to(self.m.device)

    def __iter__(self) -> Iterator[DPCNetwork]:
        return (self[index] for index in range(len(self)))

    def forward(
        self,
        x: Tensor,
        state: DPCState | None = None,
        adapt: bool = True,
        *,
        lengths: Indices | None = None,
        series: Indices | None = None,
        backend: str = "auto",
    ) -> tuple[Tensor, DPCState]:
        """Signed ``y``, in x's dtype.

        ``x [time, inputs]`` gives ``[networks, time]``, and ``x [series, time, inputs]`` gives
        ``[networks, series, time]``. Past a series' entry in ``lengths``, ``y`` is 0 and state stands still.
        ``series [networks]`` or ``[networks, k]`` gives each network its own rows of ``x``.
        Networks with ``outputs`` add a last axis of those.
        """
        return self._run(x, state, adapt, lengths, series, None, backend)

    def peaks(
        self,
        x: Tensor,
        segments: Indices,
        state: DPCState | None = None,
        adapt: bool = True,
        *,
        lengths: Indices | None = None,
        series: Indices | None = None,
        backend: str = "auto",
    ) -> tuple[Tensor, DPCState]:
        """The largest ``|y|`` in each segment, without holding every score.

        ``segments`` are ``(start, stop)`` pairs with ``stop`` left out, ``[segments, 2]`` or
        ``[series, segments, 2]``, in any order and free to overlap. An empty one gives 0.
        """
        return self._run(x, state, adapt, lengths, series, segments, backend)

    def stepper(self, adapt: bool = True) -> "Stepper":
        """For a closed loop: each ``step`` gives every network one row of its own."""
        from .general.wiring import wire
        from .stepper import Stepper

        wiring = wire(self._padded, self._extras, self.inputs, self.outputs or 1)
        return Stepper(wiring, self.inputs, bool(self.outputs), adapt)

    def sizes(self) -> dict[str, Tensor]:
        """Each network's count of ``hidden`` neurons, and of ``fixed`` and ``plastic`` synapses."""
        networks = self._padded
        return {
            "hidden": (networks.activation != PAD).sum(1) - (self.outputs or 1),
            "fixed": (networks.fixed_target != PAD).sum(1),
            "plastic": (networks.plastic_target != PAD).sum(1),
        }

    def _part(self, rows: "slice | np.ndarray") -> "DPCPopulation":
        def taken(tensor: Tensor) -> Tensor:
            # NumPy indexes small arrays many times sooner.
            return (
                torch.from_numpy(tensor.numpy(force=True)[rows]) if tensor.is_cpu else tensor[rows].detach()
            )

        extras = self._extras and Extras(*map(taken, self._extras))
        return DPCPopulation(Padded(*map(taken, self._padded)), self.inputs, extras, self.outputs)

    def extra_repr(self) -> str:
        return f"networks={len(self)}, inputs={self.inputs}"
