"""A champion under noise holds up when it is scored again, and its reported score is fair."""

import numpy as np
import pytest
import torch
from genomes import genomes, same_state

from neuroevo import InputError, Search

X = torch.from_numpy(np.random.default_rng(0).uniform(-1, 1, (200, 2)))
WANTED = X[:, 0] * X[:, 1] + X[:, 0] / 2


def errors(networks, rows=slice(None)):
    return (networks(X[rows], adapt=False)[0] - WANTED[rows]).square().mean(-1).numpy()


def on_a_few_rows(search, generations):
    for _ in range(generations):
        rows = np.random.default_rng(search.generation).integers(len(X), size=3)
        search.tell(fitness := -errors(population := search.ask(), rows))
    return population, fitness


def test_the_champion_is_as_good_as_the_last_leader_and_its_score_is_near_the_truth():
    search = Search(2, runs=12, population=60)
    population, fitness = on_a_few_rows(search, 60)
    leaders, champions = (
        errors(population)[fitness.reshape(12, 60).argmax(1) + 60 * np.arange(12)],
        errors(search.champions),
    )
    assert champions.mean() < 1.2 * leaders.mean()
    # The luckiest score of a run is a hundredth of the true error.
    assert -search.champion_scores.mean() == pytest.approx(champions.mean(), rel=0.4)


@pytest.mark.parametrize("validates", [False, True])
def test_pure_noise_is_reported_as_no_better_than_chance(validates):
    search, rng = Search(1, runs=100, population=20), np.random.default_rng(0)
    for _ in range(30):
        search.tell(rng.normal(size=2000), (lambda _: rng.normal(size=100)) if validates else None)
    # The highest of a run's scores is about 3, or 2 of its validations.
    assert abs(search.champion_scores.mean()) < 0.3


def test_a_champion_follows_a_task_that_changes():
    search = Search(2, population=60)
    for generation in range(80):
        y, _ = search.ask()(X, adapt=False)
        search.tell(
            -(y - X[:, 0]).square().mean(1) if generation < 30 else -1 - (y - X[:, 1]).square().mean(1)
        )
    assert (search.champion(X, adapt=False)[0] - X[:, 1]).square().mean() < 0.01
    assert search.champion_scores[0] == pytest.approx(-1, abs=0.02)


def test_rounding_is_not_noise_and_an_exact_fitness_holds_no_trial():
    search, rng, best = Search(2, population=30), np.random.default_rng(0), -np.inf
    for _ in range(20):
        search.tell(fitness := -errors(search.ask()) * (1 + 1e-7 * rng.normal(size=30)))
        best = max(best, fitness.max())
    assert search.champion_scores[0] == best and not any("trial" in key for key in search.state_dict())


def test_a_trial_resumes_exactly_and_does_not_depend_on_other_runs():
    whole, resumed, alone = (Search(2, runs=runs, population=20) for runs in (2, 2, [1]))
    on_a_few_rows(whole, 10)
    resumed.load_state_dict(whole.state_dict())
    for search, generations in ((whole, 15), (resumed, 15), (alone, 25)):
        on_a_few_rows(search, generations)
    assert "trial_scores" in whole.state_dict() and same_state(whole, resumed)
    assert genomes(alone) == genomes(whole)[20:] and alone.champion_scores[0] == whole.champion_scores[1]
    with pytest.raises(InputError, match="damaged"):
        resumed.load_state_dict(whole.state_dict() | {"trial_counts": np.zeros(3)})


def test_failures_during_a_trial_leave_a_champion_with_a_finite_score():
    search, rng = Search(1, runs=3, population=8), np.random.default_rng(0)
    for generation in range(40):
        fails = rng.random(24) < (0, 0.3, 0.9, 1)[generation % 4]
        search.tell(np.where(fails, np.nan, rng.normal(size=24)))
        assert np.isfinite(search.champion_scores).all() and len(search.champions) == 3
        search.load_state_dict(search.state_dict())


@pytest.mark.parametrize("population", [8, 11])
def test_a_lone_challenger_can_win(population):
    search, rng = Search(2, runs=6, population=population, plastic=False), np.random.default_rng(0)
    for _ in range(150):
        last = errors(search.ask())
        search.tell(1e-3 * rng.normal(size=len(last)) - last)
    assert errors(search.champions).mean() < last.reshape(6, -1).min(1).mean() + 0.01


@pytest.mark.parametrize("settings,refines", [({}, True), ({"elites": 0, "species": 1}, False)])
def test_noise_is_found_though_the_champion_does_not_live_on(settings, refines):
    search, rng = Search(1, runs=50, population=12, **settings), np.random.default_rng(0)
    for _ in range(5):
        search.tell(rng.normal(size=600))
        if refines:
            search.refine(lambda copies: copies.fixed_weight.sum(1), 2)
    assert search.state_dict()["trial_reigns"].all()


@pytest.mark.parametrize("population", [8, 40])
def test_a_champion_that_has_come_to_fail_is_replaced(population):
    search, rng, banned = Search(2, population=population), np.random.default_rng(0), []

    def fitness(networks):
        marks = networks.fixed_weight.sum(1).numpy()
        return np.where(np.isin(marks, banned), np.nan, 1e-3 * rng.normal(size=len(marks)) - errors(networks))

    for generation in range(60):
        banned = search.ask().fixed_weight.sum(1).numpy() if generation == 30 else banned
        search.tell(fitness(search.ask()), fitness)
    assert np.isfinite(fitness(search.champions)).all()


@pytest.mark.parametrize("offset,noise,is_noise", [(1e5, 0.3, True), (0, 1e-7, False)])
def test_noise_is_judged_against_the_populations_spread(offset, noise, is_noise):
    search, rng = Search(2, population=30, plastic=False), np.random.default_rng(0)
    for _ in range(10):
        y, _ = search.ask()(X, adapt=False)
        search.tell(offset - y.square().mean(1).numpy() + noise * rng.normal(size=30))
    assert ("trial_scores" in search.state_dict()) == is_noise
