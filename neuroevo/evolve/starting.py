"""The saved champion that a search starts from."""

from pathlib import Path

from neuroevo.detectors.dpc_detector import DPCDetector
from neuroevo.detectors.store import load
from neuroevo.errors import InputError
from neuroevo.evolve.folder import RunFolder
from neuroevo.models import DPCNetwork
from neuroevo.models.dpc.spec_checks import output_names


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
