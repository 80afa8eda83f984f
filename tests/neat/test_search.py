"""The ask/tell loop, and the faults that users of other NEAT libraries ran into."""

import random
from dataclasses import asdict
from importlib.resources import files

import numpy as np
import pytest
import torch
import yaml
from genomes import STILL, THESIS, genomes, same_state

from neuroevo import InputError, Search
from neuroevo.neat.settings import SearchSettings

X = torch.from_numpy(np.random.default_rng(0).normal(size=(30, 2)).astype(np.float32))
both_presets = pytest.mark.parametrize("preset", [{}, THESIS], ids=["default", "thesis"])


def prediction_fitness(population, x=X, **call):
    y, _ = population.to(x.device)(x, **call)
    return 1 / (1 + np.square((y - x[:, 0] * x[:, 1]).cpu().numpy()).mean(1))


def advance(search, generations):
    for _ in range(generations):
        search.tell(prediction_fitness(search.ask()))
    return search


@pytest.mark.parametrize("seed", range(3))
def test_solves_xor(seed):
    x, wanted = torch.tensor([[0.0, 0], [0, 1], [1, 0], [1, 1]]), torch.tensor([0.0, 1, 1, 0])
    search = Search(inputs=2, seed=seed)
    for _ in range(100):
        y, _ = search.ask()(x, adapt=False)
        search.tell(-(y - wanted).square().sum(1))
    assert (search.champion(x, adapt=False)[0] - wanted).abs().max() < 0.2


def test_a_search_through_the_cuda_kernel_matches_the_cpu():
    x = X[:10].double()
    on_card = x.to("cuda" if torch.cuda.is_available() else "cpu")
    cpu, cuda = (Search(2, population=12) for _ in range(2))
    for _ in range(4):
        cpu.tell(prediction_fitness(cpu.ask(), x).round(9))
        cuda.tell(prediction_fitness(cuda.ask(), on_card, backend="cuda").round(9))
    assert same_state(cpu, cuda)


@both_presets
@pytest.mark.parametrize("size", [1, 2, 3, 7, 50])
def test_the_population_keeps_its_size_under_any_fitness(preset, size):
    search, rng = Search(2, **preset | {"population": size}), np.random.default_rng(0)
    for level in [0, 1, -1, 1e308, np.nan, np.inf, 1e-320] * 3:
        search.tell(level * rng.choice([-1, 0.5, 1], size))
        assert len(search.ask()) == size and all(genomes(search))


@both_presets
def test_a_fitness_that_is_not_finite_never_wins(preset):
    search = Search(2, **preset | {"population": 4})
    search.tell([np.nan] * 4)
    with pytest.raises(InputError, match="no champion yet"):
        _ = search.champion
    population = search.ask()
    search.tell([np.nan, -5.0, np.inf, -7.0])
    assert search.champion.to_dict() == population[1].to_dict()


def test_the_champion_outlives_its_species():
    search = Search(2, **THESIS)
    population = search.ask()
    search.tell(np.arange(50.0))
    for _ in range(30):
        search.tell(np.random.default_rng(0).random(50))
    assert population[49].to_dict() not in [network.to_dict() for network in search.ask()]
    assert search.champion.to_dict() == population[49].to_dict()


@both_presets
def test_the_champion_is_the_network_that_was_evaluated(preset):
    search = advance(Search(2, **preset), 40)
    assert prediction_fitness(search.champions) == search.champion_scores
    assert torch.equal(search.champion(X)[0], search.champions(X)[0][0])


def test_validation_picks_the_champion():
    search, leaders = Search(2, **STILL | {"population": 5, "weight_mutation": 1.0}), []
    for fitness, validation in [(1, 0.2), (2, 0.9), (3, 0.5)]:
        leaders.append(search.ask()[4].to_dict())
        search.tell([0, 0, 0, 0, fitness], lambda _, score=validation: [score])
    assert search.champion.to_dict() == leaders[1] != leaders[2]


def test_padding_grows_and_no_mutation_is_dropped():
    search = Search(2, **STILL | {"population": 3, "add_node": 1.0})
    for generation in range(1, 41):
        search.tell(np.ones(3))
        assert search.ask().sizes()["hidden"].tolist() == [generation] * 3


@both_presets
def test_saving_changes_nothing_and_resuming_repeats_nothing(preset):
    plain, saved, resumed = (Search(2, 3, 2, **preset) for _ in range(3))
    advance(plain, 30)
    resumed.load_state_dict(advance(saved, 12).state_dict())
    assert resumed.generation == 12
    assert same_state(advance(saved, 18), plain) and same_state(advance(resumed, 18), plain)


def test_a_run_does_not_depend_on_its_company_or_the_threads():
    threads = torch.get_num_threads()
    try:
        torch.set_num_threads(3)
        together = advance(Search(2, 5, 20), 10)
    finally:
        torch.set_num_threads(threads)
    alone = advance(Search(2, 5, [17]), 10)
    assert genomes(alone) == genomes(together)[17 * 150 : 18 * 150] != genomes(together)[:150]


def test_global_random_state_is_neither_read_nor_changed():
    def states():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()

    before = states()
    first = advance(Search(2), 3)
    assert states() == before
    torch.rand(1), np.random.rand(), random.random()
    assert same_state(advance(Search(2), 3), first)
    assert not same_state(advance(Search(2, seed=1), 3), first)


@pytest.mark.parametrize("key,value", [("genomes.source", 10**6), ("genomes.target", 1), ("species", 99)])
def test_a_damaged_state_is_refused(key, value):
    search = Search(2)
    state = search.state_dict()
    state[key].flat[0] = value
    with pytest.raises(InputError, match="damaged"):
        search.load_state_dict(state)


@pytest.mark.parametrize(
    "arguments",
    [
        {"populaton": 5},
        {"population": 0},
        {"population": 2.5},
        {"add_node": 1.5},
        {"activations": ["swish"]},
        {"tau_range": [0.5, 2]},
        {"runs": 0},
        {"seed": -1},
        {"pinned": 2},
    ],
    ids=str,
)
def test_a_bad_setting_is_named(arguments):
    with pytest.raises(InputError, match=next(iter(arguments))):
        Search(2, **arguments)


def test_the_wrong_number_of_fitnesses_is_named():
    with pytest.raises(InputError, match=r"\[150\]"):
        Search(2).tell([1.0])


def test_the_default_config_holds_the_defaults():
    default = yaml.safe_load((files("neuroevo.conf") / "search" / "default.yaml").read_text())
    assert default == asdict(SearchSettings()) and default.keys() == THESIS.keys()
