"""From a search's champions to saved detectors, their measures and pictures, and back to a search's start."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from neuroevo._runtime.atomic import write_atomically
from neuroevo.detectors.base import Detector
from neuroevo.detectors.dpc_detector import DPCDetector
from neuroevo.detectors.store import load
from neuroevo.errors import InputError
from neuroevo.evolve.evolvable import Evolvable
from neuroevo.evolve.evolve_settings import Study
from neuroevo.evolve.folder import RunFolder
from neuroevo.evolve.summary import detector_path
from neuroevo.models import DPCNetwork, DPCPopulation
from neuroevo.models.dpc.equations import source_text
from neuroevo.models.dpc.spec_checks import output_names
from neuroevo.reporting.files import write_csv

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def save_champions(study: Study, problem: Evolvable, folder: Path) -> list[dict[str, Any]]:
    """Saves each run's detector, and gives a result for each run."""
    search, (leaders, scores) = problem.search, problem.champions()
    detectors, networks = zip(*(_finished(problem, *pair) for pair in enumerate(leaders)), strict=True)
    champions, best = DPCPopulation.from_networks(networks), int(scores.argmax())
    detectors[best].save(RunFolder(folder).detector)
    write_atomically(folder / "champion.txt", workings(problem, best, networks[best]).encode())
    if study.settings.runs > 1:
        for run, detector in zip(study.run_numbers, detectors, strict=True):
            detector_path(folder, run).parent.mkdir(exist_ok=True)
            detector.save(detector_path(folder, run))
    if study.search.objectives > 1:
        _save_fronts(study, problem, folder)
    sizes, measures = champions.sizes(), problem.assess(detectors, champions)
    return [
        {"run": run, "generations": search.generation, "validation": float(scores[place])}
        | measures[place]
        | {"size": {name: int(size[place]) for name, size in sizes.items()}}
        for place, run in enumerate(study.run_numbers)
    ]


def _finished(problem: Evolvable, run: int, network: DPCNetwork) -> tuple[Detector, DPCNetwork]:
    """A detector that is one network has pruned it."""
    detector = problem.detector(run, network)
    return detector, detector.network_ if isinstance(detector, DPCDetector) else network


def workings(problem: Evolvable, run: int, network: DPCNetwork) -> str:
    """Its equations, and what each synapse is worth."""
    spec, names = network.to_dict(), problem.input_names(run)
    synapses, inputs = spec["synapses"], {f"x{at}": name for at, name in enumerate(names)}
    lesser = [spec | {"synapses": synapses[:at] + synapses[at + 1 :]} for at in range(len(synapses))]
    whole, *others = problem.validation(
        run, DPCPopulation.from_networks(map(DPCNetwork.from_dict, [spec, *lesser]))
    )
    lines = [
        f"{whole - score:10.4g}  {source_text(synapse, inputs)} -> {synapse['to']}"
        + (", plastic" if "plastic" in synapse else "")
        for score, synapse in sorted(zip(others, synapses, strict=True), key=lambda pair: pair[0])
    ]
    heading = f"The validation score is {whole:.4g}. Without each synapse, it falls by:"
    return "\n".join([network.equations(names), "", heading, *lines, ""])


def _save_fronts(study: Study, problem: Evolvable, folder: Path) -> None:
    rows, home = [], folder / "front"
    home.mkdir(exist_ok=True)
    # A resumed run's front may be smaller.
    for old in home.glob("run-*.safetensors"):
        old.unlink()
    for place, run in enumerate(study.run_numbers):
        for member, (network, scores) in enumerate(zip(*problem.search.front(place), strict=True)):
            problem.detector(place, network).save(home / (name := f"run-{run}-{member}.safetensors"))
            rows.append(
                {"run": run, "file": name} | {f"objective {at}": value for at, value in enumerate(scores)}
            )
    write_csv(folder / "front.csv", rows)


def champion_figures(problem: Evolvable, tested: bool) -> dict[str, "Figure"]:
    """Of the best run's champion."""
    from neuroevo.reporting.network_figure import network_figure

    leaders, scores = problem.champions()
    best = int(scores.argmax())
    detector, network = _finished(problem, best, leaders[best])
    drawing = network_figure(network.to_dict(), problem.input_names(best))
    return {"network": drawing} | problem.figures(best, detector, tested)


def read_start(path: Path) -> DPCNetwork:
    """From a detector's file, or the run folder that holds it."""
    detector = load(RunFolder(path).detector if path.is_dir() else path)
    if not isinstance(detector, DPCDetector):
        raise InputError(f"start: {path} is not a champion from evolve")
    spec = detector.network_.to_dict()
    # A genome needs a fixed input to every neuron, which pruning may have taken away.
    fed = {synapse["to"] for synapse in spec["synapses"] if "weight" in synapse and not synapse.get("delay")}
    unfed = [name for name in (*spec["neurons"], *output_names(spec.get("outputs"))) if name not in fed]
    spec["synapses"] += [{"from": "bias", "to": name, "weight": 0.0} for name in unfed]
    return DPCNetwork.from_dict(spec)
