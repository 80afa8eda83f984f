"""How time grows with the series, the population and the runs."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import torch
from matplotlib.figure import Figure

from neuroevo.bench.results import Table
from neuroevo.bench.speed import workload
from neuroevo.bench.speed.breeding import THESIS_POPULATION, grown_search
from neuroevo.bench.speed.timing import Bench, Job
from neuroevo.neat.search import Search
from neuroevo.reporting.files import save_figure

LENGTHS = (19, 190, 1900, 19000)


def measure(bench: Bench) -> Table:
    tenth, threads = bench.networks // 10, torch.get_num_threads()
    x, jobs = workload.reference_series(LENGTHS[-1]).to(bench.device), {}
    for count in sorted({max(1, bench.networks // 10**power) for power in range(4)}):
        population = workload.reference_population(count).to(bench.device)
        jobs["population", count] = Job(
            partial(population, x[: workload.STEPS]), count * workload.STEPS, threads
        )
        if count == tenth:
            for length in LENGTHS:
                jobs["series length", length] = Job(partial(population, x[:length]), count * length, threads)
    few_runs = max(1, tenth // THESIS_POPULATION)
    for runs in (few_runs, 10 * few_runs):
        search, _ = grown_search(runs, THESIS_POPULATION)

        def generation(search: Search = search) -> None:
            peaks, _ = search.ask().to(x.device).peaks(x[: workload.STEPS], [(0, workload.STEPS)])
            # A fitness without a slope, so that both searches keep networks of the same size.
            search.tell(peaks[:, 0] * 1000 % 1)

        jobs["runs", runs] = Job(generation, runs * THESIS_POPULATION * workload.STEPS, threads)

    seconds = bench.seconds_per_unit(jobs)
    _plot(seconds, tenth, bench.folder / "throughput.png")
    tenfold = {"series length": workload.STEPS, "population": tenth, "runs": few_runs}
    return [
        {
            "what": name,
            "from": small,
            "to": large,
            "× the time": large * seconds[name, large] / (small * seconds[name, small]),
        }
        for name, small in tenfold.items()
        for large in [max(size for kind, size in seconds if kind == name)]
    ]


def _plot(seconds: Mapping[tuple[str, int], float], networks: int, path: Path) -> None:
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    titles = {"population": f"{workload.STEPS:,} steps", "series length": f"{networks:,} networks"}
    for panel, (name, title) in zip(panels, titles.items(), strict=True):
        sizes = [size for kind, size in seconds if kind == name]
        panel.semilogx(sizes, [1e-6 / seconds[name, size] for size in sizes], "o-")
        panel.set(xlabel=name, title=title)
        panel.grid(alpha=0.3)
    panels[0].set(ylabel="million network steps a second", ylim=(0, None))
    save_figure(path, figure, dpi=110)
