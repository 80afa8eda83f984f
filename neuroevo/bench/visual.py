"""``suite=visual``: the experiments of the thesis's chapters 3 and 4."""

import time
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from neuroevo._runtime.device import resolve_device
from neuroevo._runtime.notices import compile_notice
from neuroevo.bench.results import ResultLog, report
from neuroevo.bench.thesis_published import preset
from neuroevo.errors import require_between, require_one_of
from neuroevo.evolve.problem import Problem
from neuroevo.models import DPCNetwork, DPCPopulation
from neuroevo.neat.pruning import pruned
from neuroevo.neat.settings import SearchSettings
from neuroevo.reporting import visual_figures as figures
from neuroevo.reporting.files import save_figure, write_csv
from neuroevo.tasks import visual

# The chance of a parameter mutation, and the published mean and best fitness.
EXPERIMENTS = {
    "without parameter mutation": (0.0, 4.169, 4.208),
    "with parameter mutation": (0.8, 4.635, 4.754),
}
PUBLISHED_START = 3.28
SWEEPS = {"tau": (10.0, 500.0, 3000.0), "m": (2, 2500, 5000)}
TESTED_NOISE = (0, 0.5, 1, 2, 3, 4, 5)
READING_STEPS = 50
QUICK = {"runs": 1, "generations": 2, "noise_population": 4, "noise_runs": 1, "noise_generations": 1}


@dataclass
class VisualSuite:
    """conf/suite/visual.yaml explains each setting."""

    search: str = "default"
    runs: int = 10
    generations: int = 200
    noise_levels: list[float] = field(default_factory=lambda: [1.0, 2.0, 3.0, 4.0, 5.0])
    noise_runs: int = 2
    noise_generations: int = 40
    noise_population: int = 50
    seed: int = 0
    device: str = "auto"
    quick: bool = False

    def __post_init__(self) -> None:
        require_one_of("search", self.search, ("default", "thesis"))
        for name, quick in QUICK.items():
            require_between(name, getattr(self, name), 1)
            setattr(self, name, quick if self.quick else getattr(self, name))
        for level in self.noise_levels:
            require_between("noise_levels", level, 0.01, 1000)
        require_between("seed", self.seed, 0, 2**31)
        self.noise_levels = self.noise_levels[:1] if self.quick else self.noise_levels

    def run(self, folder: Path) -> None:
        (folder / "results").mkdir(exist_ok=True)
        jobs = [(name, noise) for noise in (0.0, *self.noise_levels) for name in EXPERIMENTS]
        with compile_notice():
            results = {job: self._evolved(job[0], job[1], folder) for job in tqdm(jobs, disable=None)}
        best = {job: DPCNetwork.from_dict(result["best"]) for job, result in results.items()}
        runs = [
            {"experiment": name, "noise": noise, "run": run}
            | {key: result[key][run] for key in ("fitness", "synapses")}
            for (name, noise), result in results.items()
            for run in range(len(result["fitness"]))
        ]
        write_csv(folder / "runs.csv", runs)

        levels = [0.0, *self.noise_levels] if self.quick else sorted({*TESTED_NOISE, *self.noise_levels})
        networks = DPCPopulation.from_networks([visual.start_network(), *best.values()])
        start, *tested = torch.stack([self._tested(networks, level) for level in levels], 1).tolist()
        panels = {name: {"start network": start} for name in EXPERIMENTS}
        for (name, noise), curve in zip(best, tested, strict=True):
            panels[name][f"evolved at {noise:g}"] = curve
        save_figure(folder / "visual-noise.png", figures.noise_figure(levels, panels))

        starts = {"Start network": visual.start_network()}
        starts["Start network, Pearson's rule"] = visual.start_network(correlation="pearson")
        self._draw(starts | {f"Best {name}": best[name, 0.0] for name in EXPERIMENTS}, folder)
        noise_rows = [("start network", start)]
        noise_rows += [
            (f"evolved at {noise:g} {name}", curve) for (name, noise), curve in zip(best, tested, strict=True)
        ]
        tables = {
            "Start networks": [self._start_row(*entry) for entry in starts.items()],
            "Fitness on new stimuli": [_evolved_row(name, results[name, 0.0]) for name in EXPERIMENTS],
            "Fitness of the best network by the noise level tested": [
                {"network": name} | dict(zip(map("{:g}".format, levels), curve, strict=True))
                for name, curve in noise_rows
            ],
        }
        report(folder / "visual.md", tables)

    def _evolved(self, name: str, noise: float, folder: Path) -> dict[str, Any]:
        runs, generations = (
            (self.noise_runs, self.noise_generations) if noise else (self.runs, self.generations)
        )
        settings = preset(self.search, generations=generations, parameter_mutation=EXPERIMENTS[name][0])
        settings.population = self.noise_population if noise else settings.population
        path = folder / "results" / f"{name.split()[0]}-noise-{noise:g}.json"
        log = ResultLog(path, asdict(settings) | {"runs": runs, "seed": self.seed})
        return log.get("result", partial(self._evolve, settings, noise, runs))

    def _evolve(self, settings: SearchSettings, noise: float, runs: int) -> dict[str, Any]:
        started = time.process_time()
        problem = Problem(
            visual.Visual(noise), settings, self.seed, range(runs), False, resolve_device(self.device)
        )
        for _ in range(settings.generations):
            problem.advance()
        champions = DPCPopulation.from_networks(map(pruned, problem.search.champions))
        sizes = champions.sizes()
        return {
            "fitness": self._tested(champions, noise).tolist(),
            "synapses": (sizes["fixed"] + sizes["plastic"]).tolist(),
            "best": pruned(problem.search.champion).to_dict(),
            "cpu_seconds": time.process_time() - started,
        }

    def _tested(self, networks: DPCPopulation, noise: float) -> torch.Tensor:
        return visual.Sensitivity(noise, self.seed, resolve_device(self.device), "auto").test(networks).cpu()

    def _start_row(self, name: str, network: DPCNetwork) -> dict[str, Any]:
        (trace,) = follow([network], self.seed)
        per_environment = trace.sensitivity.reshape(len(visual.ENVIRONMENTS), -1, len(visual.MASKS))[:, -1]
        return {
            "network": name,
            "fitness": float(self._tested(DPCPopulation.from_networks([network]), 0.0)),
            "published": PUBLISHED_START if name == "Start network" else "–",
            "sensitivity under Random": float(per_environment[1].mean()),
            "sensitivity to the mask adapted to": float(per_environment[2:-1].diagonal().mean()),
            "size of an adapted outer weight": float(
                np.abs(np.delete(trace.fields[2:-1], visual.CENTRE, 1)).mean()
            ),
        }

    def _draw(self, networks: dict[str, DPCNetwork], folder: Path) -> None:
        traces = dict(zip(networks, follow(list(networks.values()), self.seed), strict=True))
        save_figure(folder / "visual-sensitivity.png", figures.sensitivity_figure(traces))
        save_figure(folder / "visual-fields.png", figures.fields_figure(traces))
        sweeps = {}
        for name, values in SWEEPS.items():
            swept = follow([visual.start_network(**{name: value}) for value in values], self.seed)
            curves = {
                f"{name} = {value:g}": trace.sensitivity[:, 0]
                for value, trace in zip(values, swept, strict=True)
            }
            sweeps[f"The start network with other values of {name}"] = curves
        save_figure(folder / "visual-sweeps.png", figures.curves_figure(sweeps, "sensitivity to Uniform"))


def follow(networks: list[DPCNetwork], seed: int) -> list[figures.Trace]:
    population, state, readings, fields = DPCPopulation.from_networks(networks), None, [], []
    for environment in torch.from_numpy(visual.stimuli(np.random.default_rng(seed))):
        for piece in environment.split(READING_STEPS):
            _, state = population(piece, state)
            readings.append(visual.sensitivities(population, state))
        fields.append(population(torch.eye(visual.PIXELS), state, adapt=False)[0])
    return list(map(figures.Trace, torch.stack(readings, 1).numpy(), torch.stack(fields, 1).numpy()))


def _evolved_row(name: str, result: dict[str, Any]) -> dict[str, Any]:
    fitness, (_, mean, best) = np.array(result["fitness"]), EXPERIMENTS[name]
    return {
        "evolved": name,
        "mean": fitness.mean(),
        "published mean": mean,
        "sd": fitness.std(ddof=int(len(fitness) > 1)),
        "best": fitness.max(),
        "published best": best,
        "worst": fitness.min(),
        "synapses": f"{np.mean(result['synapses']):.1f}",
        "CPU seconds": round(result["cpu_seconds"]),
    }
