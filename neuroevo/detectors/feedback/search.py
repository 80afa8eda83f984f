"""Evolving a network on marked rows, and scoring it on incidents that its search did not see.

Each fold is left out of some searches, and all of them share one launch a generation. The network is the mean
of their champions.
"""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression

from neuroevo._runtime.threads import map_in_threads
from neuroevo.detectors.feedback.examples import Examples
from neuroevo.detectors.feedback.learnt import Feedback, Spec
from neuroevo.detectors.feedback.network import answers
from neuroevo.detectors.feedback.outcome import Outcome, score_scale
from neuroevo.errors import InputError
from neuroevo.metrics.ranges import average_precisions
from neuroevo.models import DPCNetwork, DPCPopulation
from neuroevo.neat.search import Search
from neuroevo.neat.settings import SearchSettings

SEARCHES = 12
SETTINGS: dict[str, Any] = {
    "population": 60,
    "generations": 40,
    "size_penalty": 0.003,
    "plastic_share": 0.0,
    "parameter_mutation": 0.0,
    "add_connection": 0.4,
    "weight_range": 2.0,
    "step_decades": 1.0,
    "start_inputs": 16,
    "activations": ["linear", "relu", "abs", "gaussian"],
}
# The next incident may be in another channel, so reading one of a series costs as much as this many synapses.
CHANNEL_COST = 20
# In the log loss, incidents are weighed up by this power of their rarity.
BALANCE = 0.25
LEAST_SLOPE = 0.5
STATEFUL = ("plastic_share", "recurrent", "leaky", "neuron_plasticity", "modulation", "outputs")


class NetworkSearch:
    """``runs`` are independent, and each has SEARCHES searches."""

    def __init__(
        self,
        examples: Examples,
        settings: SearchSettings,
        seed: int,
        runs: Sequence[int],
        device: torch.device,
        backend: str = "auto",
    ) -> None:
        if settings.objectives > 1 or settings.objective != "auroc":
            raise InputError(
                "a search on a table has its own objective: leave search.objective and objectives alone"
            )
        if stateful := [name for name in STATEFUL if getattr(settings, name)]:
            raise InputError(
                f"search.{stateful[0]} does not apply to a table: its rows are sampled, and its networks "
                "have their memory among their inputs"
            )
        self._examples, self._backend, self._penalty = examples, backend, settings.size_penalty
        self.sample = rows, self._is_incident, weights = examples.sample(np.random.default_rng(seed))
        self._x = torch.from_numpy(np.ascontiguousarray(examples.inputs[rows].T)).to(device).T
        self._folds = examples.folds()
        self._left_out = np.arange(SEARCHES) % (self._folds.max() + 1)
        self._weights = (weights * (self._folds[rows] != self._left_out[:, None])).astype(np.float32)
        rarity = weights[~self._is_incident].sum() / weights[self._is_incident].sum()
        self._balance = np.where(self._is_incident, rarity**BALANCE, 1).astype(np.float32)
        self._slope, offset = _odds(examples.inputs[rows, :1], self._is_incident, weights * self._balance)
        synapses = [_synapse("x0", "y", 1), _synapse("bias", "y", offset / self._slope)]
        rule = {name: getattr(settings, f"{name}_range")[0] for name in ("beta", "tau")}
        self._blank = rule | {"inputs": examples.layout.width, "correlation": "pearson"}
        self._blank["m"] = int(np.ceil(settings.m_range[0]))
        start = DPCNetwork.from_dict(self._blank | {"synapses": synapses})
        numbers = [run * SEARCHES + at for run in runs for at in range(SEARCHES)]
        self.search = Search(examples.layout.width, seed, numbers, start=start, **asdict(settings))

    def fitness(self, population: DPCPopulation) -> np.ndarray:
        """For networks laid out as the search gives them."""
        sizes, of_channels = population.sizes()["fixed"].numpy(), self._examples.layout.of_channels
        if self._examples.layout.signals:
            sources = population.get_buffer("fixed_source").numpy()
            sizes = sizes + CHANNEL_COST * (
                (sources >= of_channels.start) & (sources < of_channels.stop)
            ).sum(1)
        y = self._outputs(population).reshape(len(self.search.species), -1, len(self._x))
        merits = map_in_threads(lambda at: self._merit(y[at], self._weights[at % SEARCHES]), range(len(y)))
        return np.concatenate(merits) - self._penalty * sizes

    def precisions(self, networks: DPCPopulation) -> np.ndarray:
        """Of any networks, on all the rows that searches see."""
        return average_precisions(self._outputs(networks), self._is_incident, self.sample.weights)

    def outcome(self, champions: Sequence[DPCNetwork]) -> Outcome:
        """Of one run's champions."""
        examples, specs = self._examples, [network.to_dict() for network in champions]
        held_out = np.zeros(len(examples.marks))
        for fold in np.unique(self._left_out):
            network = self._mean(
                [spec for spec, left_out in zip(specs, self._left_out, strict=True) if left_out == fold]
            )
            rows = self._folds == fold
            held_out[rows] = answers(Feedback.of(examples.layout, network), examples.inputs[rows])
        return Outcome.of(examples, self._mean(specs), held_out)

    def _outputs(self, networks: DPCPopulation) -> np.ndarray:
        return networks.to(self._x.device)(self._x, adapt=False, backend=self._backend)[0].cpu().numpy()

    def _merit(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Average precision, less the log loss as a share of a constant guess's. The second is smooth."""
        seen = np.flatnonzero(weights)
        y, is_incident, weights = y.take(seen, 1), self._is_incident[seen], weights[seen]
        balanced = weights * self._balance[seen]
        share = np.clip(balanced[is_incident].sum() / balanced.sum(), 1e-6, 1 - 1e-6)
        guess = -share * np.log(share) - (1 - share) * np.log1p(-share)
        with np.errstate(over="ignore", invalid="ignore"):
            wrong = y * np.where(is_incident, -self._slope, self._slope).astype(np.float32)
            losses = np.maximum(wrong, 0) + np.log(1 + np.exp(-np.minimum(np.abs(wrong), 20)))
            loss = (losses * (balanced / balanced.sum())).sum(1)
        return average_precisions(y, is_incident, weights) - loss / guess

    def _mean(self, specs: Sequence[Spec]) -> Spec:
        """As one network, whose ``y`` is on the scale of the blend's scores."""
        neurons, synapses, direct = dict[str, str](), [], {"bias": 0.0}
        for spec in specs:
            names = {name: f"h{len(neurons) + at}" for at, name in enumerate(spec["neurons"])}
            neurons |= {names[name]: activation for name, activation in spec["neurons"].items()}
            for synapse in spec["synapses"]:
                source = names.get(synapse["from"], synapse["from"])
                if synapse["to"] == "y":
                    direct[source] = direct.get(source, 0.0) + synapse["weight"] / len(specs)
                else:
                    synapses.append(_synapse(source, names[synapse["to"]], synapse["weight"]))

        def network(gain: float, offset: float, knee: float | None = None) -> Spec:
            """Past the knee it rises twice as fast, so that a fault which it knows stands out."""
            mean = [
                _synapse(name, "mean", gain * weight + offset * (name == "bias"))
                for name, weight in direct.items()
            ]
            last = [("mean", "y", 1.0)]
            last += (
                [] if knee is None else [("mean", "excess", 1), ("bias", "excess", -knee), ("excess", "y", 1)]
            )
            return self._blank | {
                "neurons": neurons | {"mean": "linear", "excess": "relu"},
                "synapses": [*synapses, *mean, *(_synapse(*link) for link in last)],
            }

        quiet = self._examples.inputs[self._examples.is_quiet]
        y = answers(Feedback.of(self._examples.layout, network(1, 0)), quiet)
        return network(*score_scale(y, quiet[:, 0]))


def search_settings(effort: float) -> dict[str, Any]:
    return SETTINGS | {"generations": max(round(SETTINGS["generations"] * effort), 1)}


def evolved(examples: Examples, effort: float, seed: int, device: torch.device) -> Outcome:
    settings = SearchSettings(**search_settings(effort))
    searches = NetworkSearch(examples, settings, seed, [0], device)
    for _ in range(settings.generations):
        searches.search.tell(searches.fitness(searches.search.ask()))
    return searches.outcome(list(searches.search.champions))


def _odds(blend: np.ndarray, is_incident: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The line from the blend's score to the log odds of an incident."""
    # Heavy weights make the penalty slight. Its own argument has another name in newer scikit-learn.
    line = LogisticRegression().fit(
        blend.astype(float), is_incident, 300 * weights / weights[is_incident].sum()
    )
    return max(float(line.coef_[0, 0]), LEAST_SLOPE), float(line.intercept_[0])


def _synapse(source: str, target: str, weight: float) -> dict[str, Any]:
    return {"from": source, "to": target, "weight": float(weight)}
