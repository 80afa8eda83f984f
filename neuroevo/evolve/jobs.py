"""What a search will ask of the kernels, roughly, so that ``auto`` can choose a device."""

import numpy as np

from neuroevo.evolve.event_fitness import FINALISTS, RACING_SHARE
from neuroevo.evolve.evolvable import Evolvable
from neuroevo.evolve.evolve_settings import Study
from neuroevo.evolve.problem import Problem
from neuroevo.models.dpc.cuda.costs import Call, Job
from neuroevo.tasks.labelled import Split


def job_of(study: Study, problem: Evolvable) -> tuple[int, Job]:
    """The count of networks in a generation, and their job."""
    search = study.search_in_use()
    learns, remembers = search.plastic and search.plastic_share > 0, search.recurrent or search.leaky
    if isinstance(problem, Problem) and not problem.own_fitness:
        split = problem.splits[0]
        calls = _calls(split, search.population, remembers or (learns and split.evolve[0].adapts))
        if learns and not split.evolve[0].adapts:
            calls += [call._replace(steps=split.evolve[0].lead_in, stepwise=True) for call in calls]
    else:
        calls = [Call(1, problem.steps_per_network or Job().calls[0].steps, learns or remembers)]
    # On a user's table, each run is several searches.
    networks = len(problem.search.champion_scores) * search.population
    return networks, Job(calls, search.generations, search.is_general)


def _calls(split: Split, population: int, stepwise: bool) -> list[Call]:
    """With validation there is also racing: a first round, and then the finalists. The leaders are few."""
    series, steps = split.per_generation, float(np.mean([len(recording.rows) for recording in split.evolve]))
    if not split.validation:
        return [Call(series, steps, stepwise)]
    calls = [
        Call(int(RACING_SHARE * series), steps, stepwise),
        Call(FINALISTS * series, steps, stepwise),
        Call(
            len(split.validation) / population,
            max(len(recording.rows) for recording in split.validation),
            stepwise,
        ),
    ]
    return [call for call in calls if call.series]
