"""Looking inside a search, through its state and in plain Python."""

from collections import namedtuple
from graphlib import TopologicalSorter
from importlib.resources import files

import numpy as np
import yaml

Y = 2**62
Gene = namedtuple("Gene", "source target plastic weight enabled activation pinned born")
# The preset, with its open settings fixed at values that the tests' planted genomes fit.
THESIS = yaml.safe_load((files("neuroevo.conf") / "search" / "thesis.yaml").read_text()) | {
    "weight_range": 1.0,
    "beta_range": [0.0, 10.0],
    "tau_range": [1.0, 500.0],
    "m_range": [2.0, 50.0],
}
MUTATIONS = [
    "add_node",
    "add_connection",
    "add_branch",
    "remove_connection",
    "move_connection",
    "change_activation",
    "weight_mutation",
    "parameter_mutation",
]
# Children are copies, until a test turns one thing on.
STILL = THESIS | dict.fromkeys(MUTATIONS, 0.0) | {"mutation_only": 1.0}


def genomes(search):
    state = search.state_dict()
    genes = [
        Gene(*values) for values in zip(*(state[f"genomes.{f}"].tolist() for f in Gene._fields), strict=True)
    ]
    stops = np.cumsum(state["genomes.counts"])
    return [genes[stop - count : stop] for stop, count in zip(stops, state["genomes.counts"], strict=True)]


def plant(search, wanted, parameters=None):
    """Replaces the population with ``wanted``, all in one species."""
    state = search.state_dict()
    genes = [
        gene for genome in wanted for gene in sorted(genome, key=lambda g: (g.target, g.source, g.plastic))
    ]
    state |= {
        f"genomes.{field}": np.array([getattr(gene, field) for gene in genes]) for field in Gene._fields
    }
    state["genomes.counts"], state["species"] = np.array(list(map(len, wanted))), state["species"] * 0
    state["genomes.parameters"][:] = [1, 10, 5, 0.5, 1] if parameters is None else parameters
    search.load_state_dict(state)


def gene(source, target=Y, weight=0.0, plastic=False, enabled=True, born=0):
    return Gene(source, target, plastic, weight, enabled, 0, False, born)


def assert_well_formed(genome, inputs):
    assert len({(g.source, g.target, g.plastic) for g in genome}) == len(genome)
    neurons = {g.target for g in genome}
    assert Y in neurons
    assert all(0 <= g.source <= inputs or g.source in neurons for g in genome)
    assert {g.target for g in genome if g.enabled and not g.plastic} == neurons
    # Disabled genes count too: crossover may enable them again.
    TopologicalSorter({n: [g.source for g in genome if g.target == n] for n in neurons}).prepare()


def same_state(first, second):
    a, b = first.state_dict(), second.state_dict()
    return a.keys() == b.keys() and all(np.array_equal(a[key], b[key]) for key in a)
