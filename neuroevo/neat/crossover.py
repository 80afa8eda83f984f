"""Crossover, by lining up the parents' genes."""

import math

import numpy as np

from neuroevo._runtime.jit import hot
from neuroevo.neat.genome import FIXED, MODULATOR, PEARSON, compare, copy_neuron, is_firm, kind_of
from neuroevo.neat.rng import uniform
from neuroevo.neat.settings import Rules


@hot
def cross_parameters(
    rules: Rules, rng: np.ndarray, first: np.ndarray, second: np.ndarray, average: bool, child: np.ndarray
) -> None:
    for index in range(PEARSON + 1):
        a, b = first[index], second[index]
        if average and index != PEARSON:
            child[index] = math.sqrt(a * b) if rules.of["log_parameters"] else (a + b) / 2
        else:
            child[index] = a if uniform(rng) < 0.5 else b
    for index in range(PEARSON + 1, len(child)):
        child[index] = (first[index] + second[index]) / 2


@hot
def cross_genes(
    rules: Rules,
    rng: np.ndarray,
    fitter: np.ndarray,
    other: np.ndarray,
    tie: bool,
    average: bool,
    child: np.ndarray,
    kept: np.ndarray,
) -> int:
    """Writes the child's genes and gives their count. ``child`` and scratch ``kept`` fit both parents."""
    i = j = count = np.uint64(0)
    while i < len(fitter) or j < len(other):
        if i < len(fitter) and j < len(other):
            order = compare(fitter[i], other[j]["source"], other[j]["target"], kind_of(other[j]))
        else:
            order = -1 if i < len(fitter) else 1
        if order == 0:
            ours, theirs = fitter[i], other[j]
            child[count] = ours if average or uniform(rng) < 0.5 else theirs
            if average:
                child[count]["weight"] = (ours["weight"] + theirs["weight"]) / 2
            if not (ours["enabled"] and theirs["enabled"]):
                child[count]["enabled"] = uniform(rng) >= rules.of["stay_disabled"]
            kept[count] = True
        else:
            child[count] = fitter[i] if order < 0 else other[j]
            if not child[count]["enabled"]:
                child[count]["enabled"] = uniform(rng) >= rules.of["stay_disabled"]
            kept[count] = uniform(rng) < 0.5 if tie else order < 0
        i, j, count = i + np.uint64(order <= 0), j + np.uint64(order >= 0), count + np.uint64(1)
    _keep_firm_inputs(child, kept, int(np.int64(count)))
    return _close_up(child, kept, int(np.int64(count)))


@hot
def _keep_firm_inputs(genes: np.ndarray, kept: np.ndarray, count: int) -> None:
    """Gives each neuron in use an enabled fixed input. From ``y`` back, as that may bring a neuron in."""
    stop = count
    while stop:
        neuron, start = genes[stop - 1]["target"], stop
        in_use, firm, spare = neuron >= MODULATOR, False, -1
        while start and genes[start - 1]["target"] == neuron:
            start -= 1
            in_use |= kept[start]
            firm |= kept[start] and is_firm(genes[start])
            if kind_of(genes[start]) == FIXED and (spare < 0 or kept[start]):
                spare = start
        if not firm:
            for later in range(stop, count):
                in_use |= kept[later] and genes[later]["source"] == neuron
            if in_use:
                kept[spare] = genes[spare]["enabled"] = True
        stop = start


@hot
def _close_up(genes: np.ndarray, kept: np.ndarray, count: int) -> int:
    """Drops the genes not kept. A neuron takes the values that its first gene carries."""
    size, first = np.uint64(0), genes[0]
    for index in range(count):
        if kept[index]:
            if size != index:
                genes[size] = genes[index]
            if size and first["target"] == genes[size]["target"]:
                copy_neuron(first, genes[size])
            else:
                first = genes[size]
            size += np.uint64(1)
    return int(np.int64(size))


@hot
def add_difference(child: np.ndarray, plus: np.ndarray, minus: np.ndarray, factor: float) -> None:
    """Moves each weight that all three have by ``factor`` times the difference between the other two."""
    i = j = 0
    for gene in child:
        source, target, kind = gene["source"], gene["target"], kind_of(gene)
        while i < len(plus) - 1 and compare(plus[i], source, target, kind) < 0:
            i += 1
        while j < len(minus) - 1 and compare(minus[j], source, target, kind) < 0:
            j += 1
        if compare(plus[i], source, target, kind) == 0 and compare(minus[j], source, target, kind) == 0:
            gene["weight"] += factor * (plus[i]["weight"] - minus[j]["weight"])
