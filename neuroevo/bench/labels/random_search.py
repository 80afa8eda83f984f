"""Evolution's rival with no selection: as many networks, each the blend with a few random synapses."""

import numpy as np
import torch

from neuroevo.detectors.feedback.examples import Examples
from neuroevo.detectors.feedback.outcome import Outcome
from neuroevo.detectors.feedback.search import SEARCHES, NetworkSearch, search_settings
from neuroevo.models import DPCPopulation
from neuroevo.models.dpc.constants import PAD
from neuroevo.neat.settings import SearchSettings

MOST_ADDED = 6


def randomly_searched(examples: Examples, effort: float, seed: int) -> Outcome:
    settings, random = SearchSettings(**search_settings(effort)), np.random.default_rng(seed)
    searches, width = NetworkSearch(examples, settings, seed, [0], torch.device("cpu")), examples.layout.width
    first, best, scores = searches.search.ask(), {}, np.full(SEARCHES, -np.inf)
    for _ in range(settings.generations):
        shape = len(first), MOST_ADDED
        is_used = np.arange(MOST_ADDED) <= random.integers(MOST_ADDED, size=(len(first), 1))
        # Any input but the blend, which is there already, and none twice.
        sources = 1 + random.random((len(first), width - 1)).argsort(1)[:, :MOST_ADDED]
        added = {
            "fixed_source": np.where(is_used, sources, PAD),
            "fixed_target": np.where(is_used, 0, PAD),
            "fixed_weight": is_used * random.uniform(-1, 1, shape) * 10 ** random.uniform(-1, 0, shape),
        }
        joined = {
            name: torch.hstack([field := getattr(first, name), torch.tensor(more).to(field)])
            for name, more in added.items()
        }
        drawn = DPCPopulation(first._padded._replace(**joined), width)
        for search, fitness in enumerate(searches.fitness(drawn).reshape(SEARCHES, -1)):
            if fitness.max() > scores[search]:
                scores[search], best[search] = (
                    fitness.max(),
                    drawn[search * len(fitness) + int(fitness.argmax())],
                )
    return searches.outcome([best[search] for search in range(SEARCHES)])
