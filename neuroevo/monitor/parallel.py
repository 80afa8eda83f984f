"""Doing one piece of work for each machine, so that one machine's bad data does not stop the rest."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Generic, NamedTuple, TypeVar

from neuroevo._runtime.warnings import collected, warn
from neuroevo._runtime.words import listed_machines
from neuroevo.errors import InputError, require_library

T = TypeVar("T")
CONNECT_SECONDS = 10


class Workers(NamedTuple):
    """How many machines are worked on at once, and the address of any Dask scheduler."""

    jobs: int | None = None
    dask: str | None = None


class Attempt(NamedTuple, Generic[T]):
    """Without a ``result``, the ``fault`` says why."""

    result: T | None
    fault: str
    warnings: list[str]


class Troubles:
    """Each machine's warnings and faults. Fifty machines with the same warning get one line.

    ``outcome`` is a word such as fitted.
    """

    def __init__(self, outcome: str) -> None:
        self._outcome, self.failed = outcome, dict[str, str]()
        self._untold: dict[str, list[str]] = {}
        self._untold_faults: dict[str, list[str]] = {}

    def note(self, machine: str, warnings: list[str]) -> None:
        for message in warnings:
            self._untold.setdefault(message, []).append(machine)

    def fail(self, machine: str, fault: str) -> None:
        self.failed[machine] = fault
        self._untold_faults.setdefault(fault, []).append(machine)

    def tell(self, has_results: bool = True) -> None:
        for message, machines in self._untold.items():
            names = [*dict.fromkeys(filter(None, machines))]
            warn(f"{listed_machines(names)}: {message}" if names else message)
        if not has_results and "" in self.failed:
            raise InputError(self.failed[""])
        if not has_results:
            causes = [f"; {name}: {why}" for name, why in self.failed.items()]
            raise InputError(f"no machine was {self._outcome}{''.join(causes[:3])}")
        for fault, machines in self._untold_faults.items():
            warn(f"not {self._outcome}: {listed_machines(machines, len(machines))}: {fault}")
        self._untold, self._untold_faults = {}, {}


def each_machine(
    work: Callable[..., T],
    arguments: Mapping[str, tuple[Any, ...]],
    troubles: Troubles,
    workers: Workers | None,
) -> Iterator[tuple[str, T]]:
    """The results of those that did not fail. Without ``workers``, all is done in this process.

    The one machine that has no name has nobody to carry on for it, so its errors are simply raised.
    """
    if "" in arguments:
        yield "", work(*arguments[""])
        return
    has_results = False
    for name, attempt in zip(arguments, _attempts(work, arguments, workers), strict=True):
        troubles.note(name, attempt.warnings)
        if attempt.result is None:
            troubles.fail(name, attempt.fault)
        else:
            has_results = True
            yield name, attempt.result
    troubles.tell(has_results)


def _attempts(
    work: Callable[..., T], arguments: Mapping[str, tuple[Any, ...]], workers: Workers | None
) -> Iterator[Attempt[T]]:
    if workers is None:
        yield from (_attempt(work, *given) for given in arguments.values())
        return
    import joblib
    from tqdm import tqdm

    if workers.jobs is not None and workers.jobs < 1:
        raise InputError(f"jobs must be at least 1, not {workers.jobs}")
    with _on_cluster(workers.dask):
        jobs = min(workers.jobs or joblib.effective_n_jobs(-1), max(len(arguments), 2))
        # Memory maps are read-only, for which every kernel would be compiled again.
        run = joblib.Parallel(jobs, max_nbytes=None, return_as="generator")
        attempts = run(joblib.delayed(_attempt)(work, *given) for given in arguments.values())
        yield from tqdm(attempts, total=len(arguments), unit=" machines", leave=False, disable=None)


def _attempt(work: Callable[..., T], *given: Any) -> Attempt[T]:
    with collected(pass_on=False) as warnings:
        try:
            return Attempt(work(*given), "", warnings)
        # Numbers that defeat the linear algebra are one machine's bad data too.
        except (ValueError, ArithmeticError) as error:
            return Attempt(None, str(error), warnings)


@contextmanager
def _on_cluster(address: str | None) -> Iterator[None]:
    """Without one, joblib keeps whichever back end it has been given."""
    if address is None:
        yield
        return
    import joblib

    distributed = require_library("distributed", "distributed")
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"--dask {address}: no scheduler answers there ({error})") from error
    with client, joblib.parallel_config(backend="dask"):
        yield
