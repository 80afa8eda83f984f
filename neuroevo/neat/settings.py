"""The settings of a search: the keys of ``conf/search``."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from neuroevo._runtime.jit import Record
from neuroevo.errors import InputError, require_between, require_one_of, require_some_of
from neuroevo.models.dpc.constants import (
    ACTIVATIONS,
    CORRELATIONS,
    MAX_DELAY,
    MAX_OUTPUTS,
    MAX_WINDOW,
    PLAIN_ACTIVATIONS,
)

CHANCES = (
    "survival",
    "interspecies",
    "mutation_only",
    "crossover_only",
    "average_genes",
    "differential",
    "stay_disabled",
    "add_node",
    "add_branch",
    "add_connection",
    "remove_connection",
    "move_connection",
    "change_activation",
    "weight_mutation",
    "parameter_mutation",
    "mutated_share",
    "replace_value",
    "plastic_share",
    "delay_share",
)

# A filter needs small weights, and a latch or a controller large ones that move together. Such a search is
# also easily trapped, so more networks breed. Few of them are plastic, so beta, tau and m tell none apart.
RECURRENT: dict[str, Any] = {
    "activations": ["tanh", "linear", "abs", "step"],
    "weight_decades": 1.0,
    "step_decades": 1.0,
    "differential": 0.4,
    "add_branch": 0.2,
    "add_connection": 0.4,
    "survival": 0.4,
    "beta_distance": 0.0,
    "tau_distance": 0.0,
    "m_distance": 0.0,
}


class Rules(NamedTuple):
    """Settings as compiled code reads them."""

    of: Record  # the scalar settings
    activations: np.ndarray
    correlations: np.ndarray
    ranges: np.ndarray  # [beta, tau, m, threshold; low, high]
    distances: np.ndarray  # for those four
    inputs: int


@dataclass
class SearchSettings:
    """The defaults are ``search=default``, whose YAML file explains each."""

    population: int = 150
    generations: int = 150
    objective: str = "auroc"
    size_penalty: float = 0.0001
    scarce_size_penalty: float = 0.002
    synthetic_events: int = 8

    species: int = 4
    compatibility: float = 4.0
    excess_distance: float = 1.0
    disjoint_distance: float = 1.0
    weight_distance: float = 0.4
    beta_distance: float = 1.0
    tau_distance: float = 1.0
    m_distance: float = 1.0
    threshold_distance: float = 0.0

    survival: float = 0.2
    elites: int = 2
    share_by_rank: bool = True
    interspecies: float = 0.05
    mutation_only: float = 0.5
    crossover_only: float = 0.2
    average_genes: float = 0.4
    stay_disabled: float = 0.75
    differential: float = 0.0

    add_node: float = 0.03
    add_branch: float = 0.1
    add_connection: float = 0.2
    remove_connection: float = 0.1
    move_connection: float = 0.05
    change_activation: float = 0.03
    weight_mutation: float = 0.9
    parameter_mutation: float = 0.2
    mutated_share: float = 0.3
    replace_value: float = 0.02
    weight_step: float = 0.5
    step_decades: float = 2.0
    weight_range: float = 1.0
    weight_decades: float = 0.0
    plastic_share: float = 0.2
    self_adaptation: float = 0.0
    free_genes: int = 24

    plastic: bool = True
    outputs: int | None = None
    recurrent: bool = False
    delay_share: float = 0.5
    max_delay: int = 1
    leaky: bool = False
    neuron_plasticity: bool = False
    modulation: bool = False
    objectives: int = 1
    refine_every: int = 0
    refine_steps: int = 10

    start_fixed: bool | None = None
    start_inputs: int | None = 4
    bias: bool = True
    activations: list[str] = field(default_factory=lambda: list(PLAIN_ACTIVATIONS))
    correlations: list[str] = field(default_factory=lambda: ["pearson"])
    log_parameters: bool = True
    beta_range: list[float] = field(default_factory=lambda: [0.01, 100.0])
    tau_range: list[float] = field(default_factory=lambda: [1.0, 10000.0])
    m_range: list[float] = field(default_factory=lambda: [2.0, 64.0])
    threshold_range: list[float] = field(default_factory=lambda: [0.01, 2.0])

    def __post_init__(self) -> None:
        self._kept = frozenset[str]()
        for name, (kind, value) in self._scalars().items():
            if not isinstance(value, Real if kind is float else Integral) or not math.isfinite(value):
                raise InputError(f"{name} must be a finite {kind.__name__}, not {value!r}")
            lowest = (
                1
                if name in ("population", "generations", "species", "max_delay", "objectives", "refine_steps")
                else 0
            )
            require_between(
                name,
                float(value) if kind is float else int(value),
                lowest,
                1 if name in CHANCES else math.inf,
            )
        require_one_of("objective", self.objective, ("auroc", "pa"))
        require_between("max_delay", self.max_delay, 1, MAX_DELAY)
        require_one_of("start_fixed", self.start_fixed, (None, False, True))
        if self.outputs is not None and not (
            isinstance(self.outputs, Integral) and 1 <= self.outputs <= MAX_OUTPUTS
        ):
            raise InputError(f"outputs must be a whole number from 1 to {MAX_OUTPUTS}, not {self.outputs!r}")
        if self.start_inputs is not None:
            require_between("start_inputs", self.start_inputs, 1)
        require_some_of("activations", self.activations, ACTIVATIONS)
        require_some_of("correlations", self.correlations, CORRELATIONS)
        tiny = 1e-12 if self.log_parameters else 0
        limits = {"beta": (tiny, 1e12), "tau": (1, 1e12), "m": (2, MAX_WINDOW), "threshold": (tiny, 1e12)}
        for name, (low, high) in limits.items():
            span = getattr(self, f"{name}_range")
            if np.shape(span) != (2,) or not low <= span[0] <= span[1] <= high:
                raise InputError(f"{name}_range must be [low, high] within [{low:g}, {high:g}], not {span}")

    @property
    def is_general(self) -> bool:
        """Whether its networks may have what the quickest kernels do not know."""
        grown = self.outputs, self.recurrent, self.leaky, self.neuron_plasticity, self.modulation
        return (
            any(grown)
            or "hebbian" in self.correlations
            or not set(self.activations) <= set(PLAIN_ACTIVATIONS)
        )

    def keeping(self, keys: Iterable[str]) -> "SearchSettings":
        """With those keys marked as chosen by the user, even where the choice is the default."""
        marked = replace(self)
        marked._kept = self._kept.union(keys)
        return marked

    def preferring(self, values: Mapping[str, Any]) -> "SearchSettings":
        """With a task's own ``values`` wherever our search is still at its defaults."""
        default, free = SearchSettings(), values.keys() - self._kept
        untouched = {key: values[key] for key in free if getattr(self, key) == getattr(default, key)}
        return self if self.objective == "pa" else replace(self, **untouched).keeping(self._kept)

    def suited(self) -> "SearchSettings":
        """For a fitness of the user's own."""
        return self.preferring(RECURRENT) if self.recurrent else self

    def _scalars(self) -> dict[str, tuple[type, float]]:
        kinds = {entry.name: entry.type for entry in fields(self)}
        return {
            name: (kind, getattr(self, name)) for name, kind in kinds.items() if kind in (int, float, bool)
        }

    def rules(self, inputs: int) -> Rules:
        scalars = {name: value for name, (_, value) in self._scalars().items()}
        scalars["start_inputs"] = min(self.start_inputs or inputs, inputs)
        is_fixed = bool(self.outputs or self.recurrent) if self.start_fixed is None else self.start_fixed
        scalars |= {"outputs": self.outputs or 1, "start_fixed": is_fixed or not self.plastic}
        scalars["plastic_share"] *= self.plastic
        # Without plasticity, beta, tau and m say nothing about a network.
        distances = [
            self.plastic * weight for weight in (self.beta_distance, self.tau_distance, self.m_distance)
        ]
        return Rules(
            np.array([tuple(scalars.values())], [(name, np.float64) for name in scalars])[0],
            np.array([ACTIVATIONS.index(name) for name in self.activations]),
            np.array([CORRELATIONS.index(name) for name in self.correlations]),
            np.array([self.beta_range, self.tau_range, self.m_range, self.threshold_range], np.float64),
            np.array([*distances, self.threshold_distance], np.float64),
            inputs,
        )
