"""Joining the shards of a study."""

import json
from pathlib import Path

from neuroevo._runtime import storage
from neuroevo._runtime.atomic import write_atomically
from neuroevo.errors import InputError
from neuroevo.evolve.checkpoint import differences
from neuroevo.evolve.folder import DETECTOR, SUMMARY
from neuroevo.evolve.summary import Summary, detector_path, summarise, write_summary


def merge_shards(folder: Path) -> Summary:
    """Joins the shards in ``folder``'s subfolders, and writes beside them what one process would have."""
    shards = {path.parent: _read_shard(path) for path in sorted(folder.glob(f"*/{SUMMARY}"))}
    if not shards:
        raise InputError(f"no subfolder of {folder} has a {SUMMARY}")
    first = next(iter(shards.values()))
    for home, shard in shards.items():
        if changed := differences(first["config"], shard["config"] | {"shard": first["config"]["shard"]}):
            raise InputError(f"{home} belongs to another study: {changed}")
    finished = [shard["config"]["shard"] for shard in shards.values() if shard["finished"]]
    for number in range(first["config"]["shards"]):
        if finished.count(number) != 1:
            raise InputError(
                f"shard {number} has {finished.count(number)} finished copies in {folder}, not one"
            )

    homes = {
        run["run"]: (home, run)
        for home, shard in shards.items()
        if shard["finished"]
        for run in shard["runs"]
    }
    runs = [homes[number][1] for number in sorted(homes)]
    seconds = sum(shard["seconds"] for shard in shards.values())
    summary = summarise(first["config"] | {"shards": 1, "shard": 0}, first["platform"], runs, seconds)
    write_atomically(folder / DETECTOR, (homes[summary["best_run"]][0] / DETECTOR).read_bytes())
    for number, (home, _) in homes.items() if len(homes) > 1 else ():
        detector_path(folder, number).parent.mkdir(exist_ok=True)
        write_atomically(detector_path(folder, number), detector_path(home, number).read_bytes())
    write_summary(summary, folder)
    return summary


def _read_shard(path: Path) -> Summary:
    with storage.checking(path):
        summary = json.loads(path.read_bytes())
    if not isinstance(summary, dict) or "shard" not in summary.get("config", ()):
        raise InputError(f"{path} is not from the evolve command")
    return summary
