"""NEAT as an ask/tell loop."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from numbers import Integral
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from neuroevo.errors import InputError, require_between
from neuroevo.models import DPCNetwork, DPCPopulation
from neuroevo.neat import genome, pareto, refinement
from neuroevo.neat.breeding import Standing, breed
from neuroevo.neat.champions import Champions
from neuroevo.neat.express import express
from neuroevo.neat.genome import HEBB, NO_PIN, PEARSON, STEP_SIZE, Generation, Genomes
from neuroevo.neat.mutation import GROWTH
from neuroevo.neat.seeding import as_genome, found, found_from
from neuroevo.neat.settings import SearchSettings
from neuroevo.neat.species import speciate

Scores = torch.Tensor | ArrayLike
MAX_NETWORKS = 2_000_000


class Search:
    """Evolves DPC networks of ``inputs`` inputs against a fitness of yours.

    ``runs`` independent searches share each population, one after another. Give a count or, to repeat some
    runs of a larger study, their numbers. ``pinned`` is an input, or one for each run, that reaches ``y``
    through a fixed weight of 1 and no other way, which makes ``y`` the error in predicting it.
    With a ``start`` network, the first generation is mutated copies of it.
    ``settings`` are the keys of ``conf/search``. With ``recurrent``, some have other defaults.
    """

    def __init__(
        self,
        inputs: int,
        seed: int = 0,
        runs: int | Sequence[int] = 1,
        *,
        pinned: int | Sequence[int] | None = None,
        start: DPCNetwork | None = None,
        **settings: Any,
    ) -> None:
        if unknown := settings.keys() - {entry.name for entry in fields(SearchSettings)}:
            raise InputError(f"unknown search setting {min(unknown)!r}")
        self._settings = SearchSettings(**settings).keeping(settings).suited()
        self._inputs = int(_whole_numbers("inputs", inputs, 1, 2**30))
        self._seed = int(_whole_numbers("seed", seed, 0, 2**63 - 1))
        given = _whole_numbers("runs", runs, int(isinstance(runs, Integral)), 2**31)
        require_room(given.size if given.ndim else int(given), self._settings.population)
        self._run_ids = given.ravel() if given.ndim else np.arange(int(given))
        pins = np.array(NO_PIN) if pinned is None else _whole_numbers("pinned", pinned, 0, inputs - 1)
        if pins.shape not in ((), self._run_ids.shape):
            raise InputError(f"pinned must be one input, or one for each of {len(self._run_ids)} runs")
        self._rules = self._settings.rules(self._inputs)
        self._parameters = 1 + (STEP_SIZE if self._settings.self_adaptation else PEARSON)
        self._parameters = HEBB + 4 if "hebbian" in self._settings.correlations else self._parameters
        self._outputs, objectives = self._settings.outputs or 1, self._settings.objectives
        if pinned is not None and self._outputs > 1:
            raise InputError("pinned is for networks with one output")

        if start is None:
            self._now = self._blank_generation(
                0, (int(self._rules.of["start_inputs"]) + 3) * self._outputs + 1
            )
            found(
                self._rules, self._seed, self._run_ids, np.full(self._run_ids.shape, pins), self._now.genomes
            )
        elif pinned is None:
            ancestor = as_genome(start, self._settings, self._rules, self._parameters)
            self._now = self._blank_generation(0, int(ancestor.counts[0]))
            found_from(self._rules, self._seed, self._run_ids, ancestor, self._now.genomes)
        else:
            raise InputError("give either start or pinned: a pin is part of the search's own first networks")
        self._now.compatibility[:] = self._settings.compatibility
        speciate(self._rules, self._now, np.empty((len(self._run_ids), 0), np.int64), self._now)
        self._nurseries = [np.empty(0, genome.GENE)] * 2
        # The thesis's champion is the fittest so far, and its population has no room kept for a trial.
        holds_trials = self._settings.objective != "pa"
        self._best = Champions(len(self._run_ids), self._settings.population, self._parameters, holds_trials)
        self._archive: pareto.Archive | None = None
        if objectives > 1:
            require_between(
                "population, with several objectives,", self._settings.population, 1, pareto.MOST_RANKED
            )
            empty = genome.blank_genomes(self._now.species.size, 0, self._parameters)
            self._archive = pareto.Archive(empty, np.full((*self._now.species.shape, objectives), -np.inf))

    @property
    def generation(self) -> int:
        """How many times ``tell`` has been called."""
        return self._now.number

    @property
    def species(self) -> np.ndarray:
        """``[runs, population]``: the species of each network that ``ask`` gives, from 0 in each run."""
        return self._now.species.copy()

    @property
    def champion_scores(self) -> np.ndarray:
        """``[runs]``: each champion's fitness, or its validation score if ``tell`` had ``validate``.

        If those are noisy, it is the mean of the champion's scores since it won, which luck has not picked.
        """
        return self._best.scores.copy()

    @property
    def champions(self) -> DPCPopulation:
        """Each run's best network so far."""
        return self._express_champions(np.arange(len(self._run_ids)))

    @property
    def champion(self) -> DPCNetwork:
        """The best network so far, of any run."""
        return self._express_champions(self._best.scores.argmax(0, keepdims=True))[0]

    def front(self, run: int = 0) -> tuple[DPCPopulation, np.ndarray]:
        """The networks that none has beaten on every objective, and their ``[networks, objectives]`` scores.

        ``run`` counts this search's runs from 0. The best by the first objective comes first.
        """
        if self._archive is None:
            raise InputError("a front needs a search with objectives=2 or more")
        scores = self._archive.scores[int(_whole_numbers("run", run, 0, len(self._run_ids) - 1))]
        places = np.argsort(-scores[:, 0], kind="stable")[: np.isfinite(scores[:, 0]).sum()]
        if not len(places):
            raise InputError("there is no front yet: no finite fitness has been told")
        return self._express(genome.take(self._archive.genomes, run * len(scores) + places)), scores[places]

    def refine(self, fitness: Callable[[DPCPopulation], Scores], steps: int | None = None) -> None:
        """Tunes the weights of each run's fittest network by CMA-ES, for the next ``ask`` and its offspring.

        Call it after ``tell``. ``fitness`` gets ``steps`` populations, each laid out as ``ask`` gives them.
        """
        settings, (runs, size), now = self._settings, self._now.species.shape, self._now.genomes
        if not (self.generation and settings.elites and size > refinement.FEWEST_SAMPLES) or self._archive:
            raise InputError(
                "refine needs a generation told, an elite, one objective and a population of 6 or more"
            )
        # Each run's first network is its elite.
        rows = size * np.arange(runs)
        leaders, seeds = (
            genome.take(now, rows),
            [(self._seed, int(run), self.generation) for run in self._run_ids],
        )
        refinement.refine(
            leaders,
            size,
            lambda copies: _as_scores("fitness", fitness(self._express(copies)), runs, size),
            settings.refine_steps if steps is None else int(_whole_numbers("steps", steps, 0, 10**6)),
            settings.weight_step * refinement.SPREAD,
            [int(np.random.SeedSequence(entropy).generate_state(1)[0]) for entropy in seeds],
        )
        now.genes[rows] = leaders.genes
        self._now = self._best.recalled(self._now)

    def ask(self) -> DPCPopulation:
        """This generation's networks, on the CPU."""
        return self._express(self._now.genomes)

    def tell(self, fitness: Scores, validate: Callable[[DPCPopulation], Scores] | None = None) -> None:
        """Breeds the next generation from one number a network: higher is better, and not finite is worst.

        ``validate`` scores a population of each run's fittest network. If given, it picks the champions.
        With several ``objectives``, ``fitness`` is ``[networks, objectives]``, and champions go by the first.
        """
        old = self._now
        runs, size = old.species.shape
        if self._archive is None:
            first = ranked = _as_scores("fitness", fitness, runs, size)
        else:
            every = _as_scores("fitness", fitness, runs, size, self._settings.objectives)
            first, ranked = every[..., 0], np.array([pareto.standing(of_run) for of_run in every])

        def validated(leaders: Genomes) -> np.ndarray:
            assert validate
            return _as_scores("the result of validate", validate(self._express(leaders)), runs, 1)[:, 0]

        guests = self._best.update(old, first, validated if validate else None)
        standing, new = _standing(ranked, self._settings.share_by_rank), self._next_generation()
        breed(self._rules, self._seed, self._run_ids, old, standing, guests, new)
        self._archive = self._archive and pareto.updated(self._archive, old.genomes, every)
        self._now = new if validate else self._best.recalled(new)

    def state_dict(self) -> dict[str, np.ndarray]:
        """All that a search made with the same arguments needs to go on from here."""
        state = {
            "generation": np.array(self.generation),
            "species": self.species,
            "compatibility": self._now.compatibility.copy(),
            "champion_scores": self.champion_scores,
        }
        groups = {"genomes": self._now.genomes, "champions": self._best.genomes}
        if self._archive:
            groups["front"], state["front_scores"] = self._archive.genomes, self._archive.scores.copy()
        for prefix, genomes in groups.items():
            arrays = genome.to_arrays(genomes, self._settings.is_general)
            state |= {f"{prefix}.{name}": array for name, array in arrays.items()}
        return state | self._best.state()

    def load_state_dict(self, state: Mapping[str, np.ndarray]) -> None:
        needed = self.state_dict().keys() - self._best.state().keys()
        if missing := needed - state.keys():
            raise InputError(f"the search's state has no {min(missing)!r}")
        if "genomes.delay" in state.keys() - needed:
            raise InputError("the state is from a search that grows parts which this one does not")
        runs, size = self._now.species.shape
        shapes = {
            "generation": (),
            "species": (runs, size),
            "compatibility": (runs,),
            "champion_scores": (runs,),
            "genomes.counts": (runs * size,),
            "champions.counts": (runs,),
        }
        if self._archive:
            shapes |= {"front.counts": (runs * size,), "front_scores": self._archive.scores.shape}
        if any(np.shape(state[name]) != shape for name, shape in shapes.items()):
            raise InputError("the state is from a search with another population size or number of runs")
        prefixes = ["genomes.", "champions.", "front."] if self._archive else ["genomes.", "champions."]
        current, best, *front = groups = [
            genome.from_arrays(
                {key.removeprefix(prefix): np.asarray(state[key]) for key in needed if key.startswith(prefix)}
            )
            for prefix in prefixes
        ]
        archive = pareto.Archive(front[0], np.array(state["front_scores"], np.float64)) if front else None
        generation = int(_whole_numbers("generation", state["generation"], 0, 2**31 - 1))
        now = self._blank_generation(generation, 0)._replace(genomes=current)
        scores = np.array(state["champion_scores"], np.float64)
        if {group.parameters.shape[1] for group in groups} != {self._parameters}:
            raise InputError(
                "the state is from a search with another setting of self_adaptation or correlations"
            )
        now.species[:], now.compatibility[:] = state["species"], state["compatibility"]
        # Compiled code indexes by these without checking.
        gapless = all(
            np.array_equal(np.unique(row), np.arange(row.max() + 1))
            for row in now.species.clip(-1, now.species.shape[1])
        )
        if not (
            gapless
            and current.counts.all()
            and np.array_equal(best.counts > 0, np.isfinite(scores))
            and all(genome.is_sound(g, self._rules.ranges, self._inputs, self._outputs) for g in groups)
            and (self._settings.is_general or all(genome.is_plain(group) for group in groups))
            and (
                not archive
                or np.array_equal(archive.genomes.counts > 0, np.isfinite(archive.scores[..., 0]).ravel())
            )
        ):
            raise InputError("the state is damaged, or from a search with other inputs or ranges")
        if not self._settings.plastic and any(group.genes["plastic"].any() for group in groups):
            raise InputError("the state has plastic synapses, and this search has plastic=False")
        self._best.load(best, scores, state)
        self._now, self._archive = now, archive

    def _blank_generation(self, number: int, capacity: int) -> Generation:
        runs, size = len(self._run_ids), self._settings.population
        genomes = genome.blank_genomes(runs * size, capacity, self._parameters)
        return Generation(number, genomes, np.zeros((runs, size), np.int64), np.zeros(runs))

    def _next_generation(self) -> Generation:
        """Empty, in the memory of the generation before this one: new memory costs more than breeding."""
        number, count = self.generation + 1, self._now.species.size
        # Room for every gene of two parents and a mutation, so that nothing is ever dropped.
        room = count * (2 * int(self._now.genomes.counts.max()) + GROWTH)
        if len(self._nurseries[number % 2]) < room:
            self._nurseries[number % 2] = np.empty(room + room // 4, genome.GENE)
        new = self._blank_generation(number, 0)
        genes = self._nurseries[number % 2][:room].reshape(count, -1)
        return new._replace(genomes=new.genomes._replace(genes=genes))

    def _express(self, genomes: Genomes) -> DPCPopulation:
        return express(genomes, self._inputs, self._settings)

    def _express_champions(self, runs: np.ndarray) -> DPCPopulation:
        if not np.isfinite(self._best.scores[runs]).all():
            raise InputError("there is no champion yet: no finite fitness has been told")
        return self._express(genome.take(self._best.genomes, runs))


def require_room(runs: int, population: int) -> None:
    if runs * population > MAX_NETWORKS:
        raise InputError(f"runs × population is {runs * population:,}; the limit is {MAX_NETWORKS:,}")


def _whole_numbers(name: str, values: ArrayLike, low: int, high: int) -> np.ndarray:
    numbers = np.asarray(values)
    if numbers.dtype.kind not in "iu" or not numbers.size:
        raise InputError(f"{name} must be whole and between {low} and {high}, not {values!r}")
    for extreme in (numbers.min(), numbers.max()):
        require_between(name, int(extreme), low, high)
    return numbers.astype(np.int64)


def _as_scores(name: str, values: Scores, runs: int, size: int, objectives: int = 1) -> np.ndarray:
    values = values.detach().cpu().double().numpy() if isinstance(values, torch.Tensor) else values
    scores = np.asarray(values, np.float64)
    last, each = ((objectives,), "a row") if objectives > 1 else ((), "one number")
    if scores.shape not in ((runs * size, *last), (runs, size, *last)):
        raise InputError(
            f"{name} must have shape {[runs * size, *last]}, {each} a network, not {list(scores.shape)}"
        )
    usable = np.isfinite(scores).all(-1, keepdims=True) if last else np.isfinite(scores)
    return np.where(usable, scores, -np.inf).reshape(runs, size, *last)


def _standing(fitness: np.ndarray, by_rank: bool) -> Standing:
    ranking, finite = np.argsort(-fitness, axis=1, kind="stable"), np.isfinite(fitness)
    if by_rank:
        claims = np.empty(fitness.shape)
        np.put_along_axis(claims, ranking, np.arange(fitness.shape[1], 0, -1), 1)
    else:
        # Scaled first, so that huge values cannot overflow, and shifted only if some are negative.
        claims = np.where(finite, fitness, 0)
        claims = claims / np.abs(claims).max(1, keepdims=True, initial=np.finfo(float).tiny)
        claims -= claims.min(1, keepdims=True, initial=0)
    return Standing(fitness, ranking, claims * finite)
