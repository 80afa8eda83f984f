"""Networks with memory, steps in a closed loop, and gradients."""

from functools import partial

import numpy as np
import torch

from neuroevo.bench.results import Table
from neuroevo.bench.speed import peer, workload
from neuroevo.bench.speed.timing import Bench, Job
from neuroevo.models import DPCNetwork, DPCPopulation

PEERS, LOOPED, CALLS = 20, 150, 1000
BATCH, GRU_UNITS = (16, 200, workload.INPUTS), 16


def measure(bench: Bench) -> Table:
    x, specs = workload.reference_series(), workload.reference_specs(bench.networks)
    rows, peers = x.tolist(), [peer.network(workload.with_loops(spec, False), True) for spec in specs[:PEERS]]
    stepper, seen = workload.reference_population(LOOPED).stepper(), x[:LOOPED].numpy().astype(np.float64)

    def activate() -> None:
        for network in peers:
            for row in rows:
                network.activate(row)

    def step() -> None:
        for call in range(CALLS):
            stepper.step(seen * call)

    def both_passes(model: torch.nn.Module, batch: torch.Tensor) -> None:
        model(batch)[0].square().mean().backward()

    jobs = {"neat-python's RecurrentNetwork, a network step": Job(activate, PEERS * len(x))}
    for kind in ("fixed", "plastic"):
        looped = (DPCNetwork.from_dict(workload.with_loops(spec, kind == "plastic")) for spec in specs)
        population = DPCPopulation.from_networks(looped)
        jobs[f"{kind} loops, a network step"] = Job(partial(population, x), len(specs) * len(x))
    jobs[f"closed loop, a call for {LOOPED} networks"] = Job(step, CALLS)
    batch = torch.randn(BATCH, generator=torch.Generator().manual_seed(0))
    models = {
        "DPC": DPCNetwork.from_dict(specs[0] | {"neurons": dict.fromkeys(specs[0]["neurons"], "tanh")}),
        "GRU": torch.nn.GRU(workload.INPUTS, GRU_UNITS, batch_first=True),
    }
    for name, model in models.items():
        jobs[f"{name}, forward and backward"] = Job(partial(both_passes, model.requires_grad_(), batch), 1)
    return [{"what": name, "ns": 1e9 * each} for name, each in bench.seconds_per_unit(jobs).items()]
