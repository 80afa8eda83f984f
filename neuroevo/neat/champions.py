"""Each run's best network so far.

While a network always gets the same score, that is the one with the highest. With noise, the highest is only
the luckiest. So once a champion has been given a second, different score, its run holds a standing *trial*:
the champion and a few recent leaders keep *seats* in the population's last places, are scored again in every
generation, and are compared on those scores alone.
"""

from collections.abc import Callable, Mapping

import numpy as np

from neuroevo._runtime.jit import hot, lean
from neuroevo.errors import InputError
from neuroevo.neat import genome
from neuroevo.neat.genome import Generation, Genomes, compare, kind_of

# The first seat is the champion's. Seats take at most a quarter of a population.
SEATS = 5
# How many scores of each are kept. Older ones may be from a task that has since changed.
MEMORY = 32
# A challenger wins by so many standard errors after a short trial, or by any lead after a long one.
SURE, SHORTEST_TRIAL, LONGEST_TRIAL = 3, 3, 16
# Two scores differ by rounding if they are within these shares of their size, or of the population's spread.
OF_SIZE, OF_SPREAD = 5e-7, 1e-4
# A champion is scored again after this many generations at the latest, and each time that they have doubled.
FIRST_RETEST = 4

Validate = Callable[[Genomes], np.ndarray]


class Champions:
    def __init__(self, runs: int, population: int, parameters: int, holds_trials: bool) -> None:
        seats = min(SEATS, population // 4) if holds_trials and population >= 8 else 0
        self.genomes, self.scores = genome.blank_genomes(runs, 0, parameters), np.full(runs, -np.inf)
        self._history = np.zeros((runs, seats, MEMORY))  # newest first
        self._counts = np.zeros((runs, seats), np.int64)  # of those scores
        self._reigns = np.zeros(runs, np.int64)  # a champion's scores since it won; 0 without a trial

    def update(self, now: Generation, fitness: np.ndarray, validate: Validate | None) -> np.ndarray:
        """Takes in a generation. Gives ``[runs, seats]``: who of it has each seat in the next, or -1."""
        (runs, size), seats = fitness.shape, self._counts.shape[1]
        firsts, leaders, scores = size * np.arange(runs), fitness.argmax(1), fitness.max(1)
        chosen, on_trial = genome.take(now.genomes, firsts + leaders), self._reigns > 0
        if validate and not on_trial.all():
            scores = np.where(np.isfinite(scores), validate(chosen), scores)
        guests, changes = np.full((runs, seats), -1), scores > self.scores

        if seats and not on_trial.all():
            self._open_trials(now, fitness, validate, chosen, scores, guests)
        if on_trial.any():
            self._hold_trials(now, fitness, validate, on_trial, guests)

        # On trial, the champion is whoever has the first seat.
        if seats and (tried := guests[:, 0] >= 0).any():
            chosen = genome.take(now.genomes, firsts + np.where(tried, guests[:, 0], leaders))
            is_fair = np.arange(MEMORY) < self._reigns[:, None]
            means = (self._history[:, 0] * is_fair).sum(1) / np.maximum(self._reigns, 1)
            scores, changes = np.where(tried, means, scores), changes | tried
        if changes.any():
            self.genomes = genome.merge(changes, chosen, self.genomes)
            self.scores = np.where(changes, scores, self.scores)
        return guests

    def _open_trials(
        self,
        now: Generation,
        fitness: np.ndarray,
        validate: Validate | None,
        leaders: Genomes,
        scores: np.ndarray,
        guests: np.ndarray,
    ) -> None:
        """Fills the seats of each run whose champion has just shown noise. ``scores`` are the leaders'."""
        places, again = self._retested(now, fitness, validate, leaders)
        # The spread of validation scores is not known, so their size stands in for it.
        spread = np.abs(scores) if validate else _spread(fitness)
        with np.errstate(invalid="ignore"):
            is_same = np.abs(again - self.scores) <= OF_SIZE * np.abs(self.scores) + OF_SPREAD * spread
        is_noisy = ~is_same & (places >= 0) & (self._reigns <= 0)
        if validate:
            # A leader's validation score played no part in picking it, so it is as fair as a second fitness.
            places, again = fitness.argmax(1), scores
        for run in np.flatnonzero(is_noisy & np.isfinite(scores)).tolist():
            others = np.argsort(-fitness[run], kind="stable")
            guests[run] = [places[run], *others[others != places[run]][: guests.shape[1] - 1]]
            self._history[run, 0, 0] = _floored(again[run], fitness[run])
            self._counts[run, 0] = self._reigns[run] = 1

    def _hold_trials(
        self,
        now: Generation,
        fitness: np.ndarray,
        validate: Validate | None,
        on_trial: np.ndarray,
        guests: np.ndarray,
    ) -> None:
        """Scores the seats of those runs, and fills them for the next generation."""
        (runs, size), seats = fitness.shape, guests.shape[1]
        firsts, seated = size * np.arange(runs), np.arange(size - seats, size)
        fresh = fitness[:, seated]
        if validate:
            fresh = np.column_stack([validate(genome.take(now.genomes, firsts + seat)) for seat in seated])
        for run in np.flatnonzero(on_trial).tolist():
            order = self._hear(run, _floored(fresh[run], fresh[run] if validate else fitness[run]))
            guests[run] = np.where(order < 0, fitness[run, : size - seats].argmax(), seated[order])

    def recalled(self, now: Generation) -> Generation:
        """For a retest, a champion that has not lived on takes its run's last place."""
        if not (self._counts.size and _is_retest(now)):
            return now
        (runs, size), places = now.species.shape, np.full(len(now.species), -1)
        _find(self.genomes, now.genomes, places)
        recalls = np.zeros((runs, size), bool)
        recalls[:, -1] = (places < 0) & (self.genomes.counts > 0) & (self._reigns == 0)
        if not recalls.any():
            return now
        copies = genome.take(self.genomes, np.arange(runs).repeat(size))
        return now._replace(genomes=genome.merge(recalls.ravel(), copies, now.genomes))

    def _retested(
        self, now: Generation, fitness: np.ndarray, validate: Validate | None, leaders: Genomes
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each champion's place, or -1 if it has not been scored again, and its second score."""
        places, exists = np.full(len(fitness), -1), self.genomes.counts > 0
        if not validate:
            _find(self.genomes, now.genomes, places)
            return places, fitness[np.arange(len(fitness)), places]
        if not _is_retest(now):
            return places, self.scores
        return np.where(exists, 0, places), validate(genome.merge(exists, self.genomes, leaders))

    def _hear(self, run: int, fresh: np.ndarray) -> np.ndarray:
        """Gives the seat from which each is filled next. The weakest challenger's gets -1, for a new one."""
        history, counts, order = self._history[run], self._counts[run], np.arange(len(fresh))
        if not np.isfinite(fresh).all():
            # All have failed, so there is nothing to compare. A new challenger may not.
            order[-1] = -1
            history[-1] = counts[-1] = 0
            return order
        # The verdict comes before the new scores, so that a winner has one which played no part in it.
        lead, error, shared = _leads(history, counts)
        wins = (shared >= SHORTEST_TRIAL) & (lead > np.where(shared < LONGEST_TRIAL, SURE * error, 0))
        if wins.any():
            winner = int(np.where(wins, lead, -np.inf).argmax())
            order[[0, winner]] = winner, 0
            self._reigns[run] = 0
        history[:] = np.column_stack([fresh, history[:, :-1]])[order]
        counts[:] = np.minimum(counts[order] + 1, MEMORY)
        self._reigns[run] = min(self._reigns[run] + 1, MEMORY)
        leads = _leads(history, counts)[0]
        weakest = 1 + leads[1:].argmin()
        # A lone challenger stays for as long as it is ahead.
        if len(fresh) > 2 or leads[weakest] <= 0:
            order[weakest] = -1
            history[weakest] = counts[weakest] = 0
        return order

    def state(self) -> dict[str, np.ndarray]:
        """Beside the genomes and their scores."""
        return {name: array.copy() for name, array in self._trials().items() if self._reigns.any()}

    def load(self, genomes: Genomes, scores: np.ndarray, state: Mapping[str, np.ndarray]) -> None:
        trials = self._trials()
        history, counts, reigns = given = [
            np.array(state.get(name, 0 * trials[name]), trials[name].dtype) for name in trials
        ]
        fits = [array.shape for array in given] == [array.shape for array in trials.values()]
        if not (
            fits and np.isfinite(history).all() and (counts >= 0).all() and (counts.size or not reigns.any())
        ):
            raise InputError("the state is damaged: its champions' scores do not fit this search")
        self.genomes, self.scores = genomes, scores
        self._history, self._counts, self._reigns = given

    def _trials(self) -> dict[str, np.ndarray]:
        return {"trial_scores": self._history, "trial_counts": self._counts, "trial_reigns": self._reigns}


def _is_retest(now: Generation) -> bool:
    return now.number >= FIRST_RETEST and now.number.bit_count() == 1


def _spread(fitness: np.ndarray) -> np.ndarray:
    """From each run's best score to the lower quartile of those that are finite."""
    ordered, quartile = -np.sort(-fitness), 3 * np.isfinite(fitness).sum(1) // 4
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(ordered[:, 0] - ordered[np.arange(len(fitness)), quartile])


def _floored(scores: np.ndarray, beside: np.ndarray) -> np.ndarray:
    """One failure must not make a mean infinite, so it counts as just worse than any that did not fail."""
    finite = beside[np.isfinite(beside)]
    return np.where(
        np.isfinite(scores), scores, np.nextafter(finite.min(), -np.inf) if len(finite) else scores
    )


def _leads(history: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each seat's mean lead over the champion, its standard error, and the generations that the two share.

    Comparing within generations cancels whatever made one easier for all.
    """
    shared = np.minimum(counts, counts[0])
    is_shared = np.arange(MEMORY) < shared[:, None]
    with np.errstate(all="ignore"):
        gaps = np.where(is_shared, history - history[0], 0)
        lead = gaps.sum(1) / shared
        squares = np.square(np.where(is_shared, gaps - lead[:, None], 0)).sum(1)
        return lead, np.sqrt(squares / (shared * (shared - 1))), shared


@lean
def _find(wanted: Genomes, among: Genomes, places: np.ndarray) -> None:
    size = len(among.counts) // len(places)
    for run in range(len(places)):
        for place in range(size):
            if _is_same(wanted, run, among, run * size + place):
                places[run] = place
                break


@hot
def _is_same(first: Genomes, a: int, second: Genomes, b: int) -> bool:
    is_same = first.counts[a] == second.counts[b]
    for index in range(first.parameters.shape[1]):
        is_same &= first.parameters[a, index] == second.parameters[b, index]
    for index in range(first.counts[a] if is_same else 0):
        ours, theirs = first.genes[a, index], second.genes[b, index]
        if (
            compare(ours, theirs["source"], theirs["target"], kind_of(theirs))
            or (ours["weight"], ours["enabled"]) != (theirs["weight"], theirs["enabled"])
            or (ours["activation"], ours["leak"]) != (theirs["activation"], theirs["leak"])
            or (ours["beta_scale"], ours["tau_scale"]) != (theirs["beta_scale"], theirs["tau_scale"])
        ):
            return False
    return is_same
