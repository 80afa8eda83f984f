"""The time loop of feed-forward networks: a block of cells goes through its series one chunk at a time."""

import numpy as np

from neuroevo._runtime.jit import Record, compiled, hot, inlined

from ..constants import PAD
from .groups import by_stage, plan_teams
from .layout import CHUNK, Block, Call, LoopExtras, Networks, Teams
from .plan import plan
from .plastic import step_team
from .rows import begin_chunk, end_chunk, sum_terms


@compiled
def run_blocks(networks: Networks, extras: LoopExtras, call: Call, cells: np.ndarray, blocks: int) -> None:
    """``cells`` are places in ``call.series``, which are cut into so many blocks."""
    for index in range(blocks):
        block_cells = cells[index * len(cells) // blocks : (index + 1) * len(cells) // blocks]
        block = plan(networks, extras, call, block_cells)
        teams = plan_teams(networks, call, block)
        neurons, stops = by_stage(block.neurons)
        for start in range(0, block.longest, CHUNK):
            begin_chunk(call, block, start)
            if start == 0:
                _swap_state(networks, call, block, teams, start, False)
            first = group = 0
            for stage, stop in enumerate(stops):
                sum_terms(block, neurons[first:stop], start)
                while group < len(teams.groups) and teams.groups[group]["stage"] == stage:
                    team = teams.groups[group : group + teams.groups[group]["team"]]
                    step_team(teams, team, start)
                    group += len(team)
                first = stop
            end_chunk(networks, call, block, start)
            _swap_state(networks, call, block, teams, start, True)


@hot
def _swap_state(networks: Networks, call: Call, block: Block, teams: Teams, start: int, saving: bool) -> None:
    """Takes cells' windows from the state, or saves the windows and weights of those that have ended."""
    for cell in block.cells[: len(block.cells) if len(block.links) else 0]:
        now = cell["length"] - start if saving else 0
        if saving and not 0 < now <= CHUNK:
            continue
        links = block.links[cell["first_link"] : cell["stop_link"]]
        _swap_history(networks, call, block.rows, cell, links, now, saving)
        for link in links:
            if saving and link["weight_at"] != PAD:
                weight = teams.unit_values[link["weight_at"]]
                call.weights[cell["network"], cell["slot"], link["synapse"]] = weight


@inlined
def _swap_history(
    networks: Networks, call: Call, rows: np.ndarray, cell: Record, links: np.ndarray, now: int, saving: bool
) -> None:
    """Copies between the state's rings and the steps of the rows that come before ``now``."""
    m, steps = networks.m[cell["network"]], call.steps[cell["network"], cell["slot"]]
    ring, slot = call.history[cell["slot"], networks.history_start[cell["network"]] :], steps % m
    for age in range(1, min(steps, m) + 1):
        slot = slot - 1 if slot else m - 1
        for link in links:
            at = 2 * (slot * len(links) + link["synapse"])
            source, target = link["source"] + now - age, link["target"] + now - age
            if saving:
                ring[at], ring[at + 1] = rows[source], rows[target]
            else:
                rows[source], rows[target] = ring[at], ring[at + 1]
