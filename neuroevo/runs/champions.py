"""From a search's champions to saved detectors, their measures and their pictures."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from neuroevo.models import DPCPopulation
from neuroevo.neat.search import Search
from neuroevo.runs import assessment
from neuroevo.runs.evolve_settings import Study
from neuroevo.runs.folder import RunFolder
from neuroevo.runs.problem import Problem
from neuroevo.runs.summary import detector_path

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def save_champions(
    study: Study, problem: Problem, search: Search, folder: Path, device: torch.device, backend: str
) -> list[dict[str, Any]]:
    """Saves each run's detector, and gives a result for each run."""
    scores, splits = search.champion_scores, problem.splits
    detectors = [problem.detector(place, network) for place, network in enumerate(search.champions)]
    champions = DPCPopulation.from_networks(detector.network_ for detector in detectors)
    detectors[scores.argmax()].save(RunFolder(folder).detector)
    if study.settings.runs > 1:
        for run, detector in zip(study.run_numbers, detectors, strict=True):
            detector_path(folder, run).parent.mkdir(exist_ok=True)
            detector.save(detector_path(folder, run))

    # Runs mostly share their test recordings.
    nearest = functools.cache(assessment.nearest_neighbour_auroc)
    sizes = champions.sizes()
    results: list[dict[str, Any]] = [
        {
            "run": run,
            "generations": search.generation,
            "validation": float(scores[place]),
            "test": assessment.unseen_measures(detectors[place], splits[place]),
            "nearest_neighbour": {
                "event_auroc": nearest(tuple(splits[place].test), splits[place].table.lags)
            },
            "size": {name: int(size[place]) for name, size in sizes.items()},
        }
        for place, run in enumerate(study.run_numbers)
    ]
    if splits[0].published:
        chance = assessment.chance(splits[0].published)
        for result, rates in zip(
            results, assessment.published_rates(champions, splits, device, backend), strict=True
        ):
            result["thesis_protocol"] = {"pa": float(rates.mean()), "chance_pa": chance}
    if problem.own_fitness:
        for result, fitness in zip(results, problem.own_fitness.test(champions).tolist(), strict=True):
            result["test"]["fitness"] = fitness
    return results


def champion_figures(problem: Problem, search: Search, unseen: bool) -> dict[str, "Figure"]:
    """Of the best run's champion. While the search goes on, test data stays out of sight."""
    from neuroevo.reporting.network_figure import network_figure
    from neuroevo.reporting.timeline import timeline_figure

    best = int(search.champion_scores.argmax())
    split, detector = problem.splits[best], problem.detector(best, search.champion)
    recording = (split.test if unseen else problem.given[best].validation or problem.given[best].evolve)[0]
    title = f"The champion on data that the search {'never saw' if unseen else 'uses'}"
    return {
        "network": network_figure(detector.network_.to_dict(), split.table.column_names(split.channels)),
        "timeline": timeline_figure(detector, recording, split.channels, title),
    }
