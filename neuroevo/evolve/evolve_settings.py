"""Everything that defines one ``evolve`` command."""

from dataclasses import asdict, dataclass
from typing import Any

from neuroevo.errors import InputError, require_between, require_one_of
from neuroevo.evolve.evolvable import TableTask
from neuroevo.models.dpc.backends import BACKENDS
from neuroevo.neat.search import require_room
from neuroevo.neat.settings import SearchSettings
from neuroevo.tasks.fitness_task import FitnessTask
from neuroevo.tasks.labelled import LabelledTask

MAX_THREADS = 1024


@dataclass
class EvolveSettings:
    """The top-level keys of ``conf/evolve.yaml``."""

    seed: int = 0
    runs: int = 1
    protocol: str = "auto"
    device: str = "auto"
    backend: str = "auto"
    threads: int | None = None
    resume: str | None = None
    start: str | None = None
    checkpoint_seconds: float = 2.0
    shards: int = 1
    shard: int = 0

    def __post_init__(self) -> None:
        require_between("seed", self.seed, 0, 2**63 - 1)
        require_between("runs", self.runs, 1, 2**31)
        require_one_of("protocol", self.protocol, ("auto", "thesis", "held_out"))
        require_one_of("backend", self.backend, ("auto", *BACKENDS))
        require_between("threads", 1 if self.threads is None else self.threads, 1, MAX_THREADS)
        require_between("checkpoint_seconds", self.checkpoint_seconds, 0)
        require_between("shards", self.shards, 1, self.runs)
        require_between("shard", self.shard, 0, self.shards - 1)


@dataclass(frozen=True)
class Study:
    task: LabelledTask | FitnessTask | TableTask
    search: SearchSettings
    settings: EvolveSettings

    def __post_init__(self) -> None:
        if not isinstance(self.task, LabelledTask | FitnessTask | TableTask):
            raise InputError("task: this one is for the train command; evolve needs one such as mackey_glass")
        require_room(len(self.run_numbers), self.search_in_use().population)

    @property
    def run_numbers(self) -> range:
        return range(self.settings.shard, self.settings.runs, self.settings.shards)

    @property
    def follows_thesis(self) -> bool:
        protocol = self.settings.protocol
        return protocol == "thesis" or (protocol == "auto" and self.search.objective == "pa")

    def search_in_use(self) -> SearchSettings:
        """With what the task prefers or insists on."""
        if isinstance(self.task, LabelledTask):
            return self.task.search_settings(self.search, self.follows_thesis)
        return self.search.suited() if isinstance(self.task, FitnessTask) else self.search

    def config(self) -> dict[str, Any]:
        """The settings that decide the result, by their names on the command line."""
        groups: dict[str, Any] = {"task": self.task, "search": self.search_in_use()}
        return {
            "task": type(self.task).__name__,
            "seed": self.settings.seed,
            "runs": self.settings.runs,
            "protocol": "thesis" if self.follows_thesis else "held_out",
        } | {f"{name}.{key}": value for name, group in groups.items() for key, value in asdict(group).items()}
