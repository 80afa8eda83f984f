"""Memory for fitness over the whole ECG record, in a process of its own. Needs the record."""

import sys

import numpy as np

from neuroevo._runtime.device import resolve_device
from neuroevo.bench.results import Table
from neuroevo.bench.speed import workload
from neuroevo.bench.speed.commands import watch
from neuroevo.bench.speed.timing import Bench
from neuroevo.detectors.input_table import InputTable
from neuroevo.evolve.fitness import EventScorer
from neuroevo.tasks.ecg import ECG, read_record


def measure(bench: Bench) -> Table:
    rows = len(read_record(ECG.record)[0].rows)
    seconds, peak = watch([sys.executable, "-m", __name__, str(bench.networks), str(bench.device)])
    return [{"networks": bench.networks, "rows": rows, "seconds": seconds, "peak GB": peak}]


def _score_whole_record(networks: int, device: str) -> None:
    whole, channels = read_record(ECG.record)
    table = InputTable.standardising(whole.rows, range(workload.INPUTS // len(channels)))
    scorer = EventScorer([(table, whole)], "auroc", resolve_device(device), "auto")
    print(scorer(workload.reference_population(networks), np.zeros((networks, 1), int)).max(), flush=True)


if __name__ == "__main__":
    _score_whole_record(int(sys.argv[1]), sys.argv[2])
