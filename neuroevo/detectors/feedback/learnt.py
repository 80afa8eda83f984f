"""What a detector has learnt from labels, as it is stored."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from neuroevo.detectors.feedback.inputs import LEAKS, InputLayout
from neuroevo.detectors.feedback.patterns import REACH
from neuroevo.detectors.stored_arrays import LONGEST_SPAN
from neuroevo.errors import InputError, require_between
from neuroevo.models.dpc.spec import parse

MOST_SYNAPSES, MOST_KNOWN = 100_000, 600
# Schema of `Feedback.terms`.
SOURCE, TARGET, ACTIVATION = range(3)
Spec = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Feedback:
    layout: InputLayout
    network: Spec | None  # a DPC network of fixed synapses, whose ``y`` is a score
    # The patterns of records. A series has none: its tracker is told of false alarms.
    false_alarms: np.ndarray
    incidents: np.ndarray
    sure: float = 0.0  # the blend's novelty counts in full from here on, and fades below
    calm: float = 0.0  # the score to which a record like a false alarm is lowered
    leaks: tuple[float, ...] = LEAKS
    reach: tuple[float, ...] = REACH
    lean: float = 0.0  # where the network is lower than the blend, a score goes this share of the way to it

    @classmethod
    def of(cls, layout: InputLayout, network: Spec | None = None, sure: float = 0.0) -> Self:
        """With no false alarms."""
        none = np.empty((0, layout.width))
        return cls(layout, network, none, none, sure)

    @cached_property
    def terms(self) -> tuple[np.ndarray, np.ndarray]:
        """The synapses by target, and their weights. Ends count the inputs, the bias, then the neurons."""
        if self.network is None:
            return np.empty((0, 3), np.int64), np.empty(0)
        parsed, _ = parse(self.network)
        # A zero term into each neuron, so that one with no synapse is worked out too.
        neurons, bias = np.arange(len(parsed["activation"])), self.layout.width
        sources, targets = (
            [*parsed["fixed_source"], *[bias] * len(neurons)],
            [*parsed["fixed_target"], *neurons],
        )
        terms = np.column_stack(
            [sources, bias + 1 + np.array(targets), np.take(parsed["activation"], targets)]
        )
        order = np.argsort(targets, kind="stable")
        return terms[order].astype(np.int64), np.append(parsed["fixed_weight"], 0.0 * neurons)[order]

    def to_stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        fields = {name: getattr(self, name) for name in ("network", "sure", "calm", "leaks", "reach")}
        fields |= {"lean": self.lean} if self.lean else {}
        patterns = {"lessons.false": self.false_alarms, "lessons.real": self.incidents}
        return {"lessons": fields}, {} if self.layout.signals else patterns

    @classmethod
    def from_stored(
        cls, fields: Mapping[str, Any], arrays: Mapping[str, np.ndarray], layout: InputLayout
    ) -> Self | None:
        if "lessons" not in fields:
            return None
        stored, none = dict(fields["lessons"]), np.empty((0, layout.width))
        patterns = [none if layout.signals else arrays[f"lessons.{name}"] for name in ("false", "real")]
        for known in patterns:
            is_table = known.shape[1:] == (layout.width,) and known.dtype == np.float64
            if not (is_table and len(known) <= MOST_KNOWN and (np.abs(known) < 1e12).all()):
                raise InputError("the patterns of its alarms do not fit its views")
        leaks, reach = tuple(map(float, stored["leaks"])), tuple(map(float, stored["reach"][: len(REACH)]))
        require_between("the number of time constants", len(leaks), len(LEAKS), len(LEAKS))
        for leak in leaks:
            require_between("a time constant", leak, 1, LONGEST_SPAN)
        is_ordered = len(reach) == len(REACH) and reach[0] < reach[1]
        if not (is_ordered and all(0 <= bound < 1e6 for bound in reach)):
            raise InputError(f"the reach of a false alarm cannot be {reach}")
        require_between("the novelty that counts in full", stored["sure"], 0, 1e300)
        require_between("the calm score", stored["calm"], 0, 700)
        require_between("the lean", lean := stored.get("lean", 0.0), 0, 1)
        if (network := stored["network"]) is not None:
            require_between("the number of synapses", len(network["synapses"]), 0, MOST_SYNAPSES)
            require_between("the number of neurons", len(network["neurons"]), 0, MOST_SYNAPSES)
            parse(network)
            if network["inputs"] != layout.width or not is_plain_sum(network):
                raise InputError("its evolved network does not fit its views")
        return cls(
            layout,
            network,
            patterns[0].copy(),
            patterns[1].copy(),
            float(stored["sure"]),
            float(stored["calm"]),
            leaks,
            reach,
            float(lean),
        )


def is_plain_sum(network: Spec) -> bool:
    """Whether each row's ``y`` depends on that row's inputs alone."""
    has_state = any(synapse.get("plastic") or synapse.get("delay") for synapse in network["synapses"])
    return not (has_state or network.get("leaks") or network.get("outputs"))
