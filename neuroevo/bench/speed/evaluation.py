"""Stepping networks: each back end against neat-python, the torch reference and the arithmetic floor."""

from functools import partial

import torch

from neuroevo.bench.results import Table
from neuroevo.bench.speed import peer, workload
from neuroevo.bench.speed.timing import Bench, Job

SMALL = 50
# The reference takes a Python step for each time step, so a short series times it as well as a long one.
REFERENCE_STEPS = 20
GPU_FACTOR = 10
# A synapse is a multiply and an add, and a step neuron a comparison. A plastic one also slides two signals'
# sums, squares and spreads (12) and its products (2), and forms the covariance (2), R (3) and its update (2).
OPERATIONS = 2 * (workload.FIXED + workload.PLASTIC) + workload.HIDDEN + 21 * workload.PLASTIC
MATRIX = 768


def measure(bench: Bench) -> Table:
    x, matrix = workload.reference_series(), torch.ones(MATRIX, MATRIX)
    rows, peers = x.tolist(), [peer.network(spec) for spec in workload.reference_specs(SMALL)]

    def activate() -> None:
        for network in peers:
            for row in rows:
                network.activate(row)

    jobs = {("neat-python", SMALL): Job(activate, SMALL * len(x))}
    for count in (SMALL, bench.networks):
        population, steps = workload.reference_population(count), count * len(x)
        reference = partial(population, x[:REFERENCE_STEPS], backend="reference")
        jobs["torch reference", count] = Job(reference, count * REFERENCE_STEPS)
        jobs["CPU kernel", count] = Job(partial(population, x), steps)
    jobs["CPU kernel, two threads", count] = Job(partial(population, x), steps, threads=2)
    jobs["CPU kernel, frozen", count] = Job(partial(population, x, adapt=False), steps)
    # One core's best rate of float32 arithmetic, as a matrix product reaches it.
    jobs[f"floor: {OPERATIONS} operations", count] = Job(lambda: matrix @ matrix, 2 * MATRIX**3 // OPERATIONS)
    if bench.device.type == "cuda":
        for many in (SMALL, count, GPU_FACTOR * count):
            on_card = partial(workload.reference_population(many).to(bench.device), x.to(bench.device))
            jobs["CUDA kernel", many] = Job(on_card, many * len(x))

    seconds = bench.seconds_per_unit(jobs)
    return [
        {
            "evaluator": name,
            "networks": networks,
            "ns a network step": 1e9 * each,
            "million steps a second": 1e-6 / each,
            "× neat-python": seconds["neat-python", SMALL] / each,
            "× torch reference": seconds["torch reference", min(networks, count)] / each,
            "× CPU kernel on one thread": seconds["CPU kernel", min(networks, count)] / each,
        }
        for (name, networks), each in seconds.items()
    ]
