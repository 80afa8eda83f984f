"""Doing one piece of work for each machine, so that one machine's bad data does not stop the rest."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, Generic, NamedTuple, TypeVar

from neuroevo._runtime.warnings import collected, warn
from neuroevo._runtime.words import listed_machines
from neuroevo.errors import InputError

T = TypeVar("T")


class Done(NamedTuple, Generic[T]):
    """Without a ``result``, the ``fault`` says why."""

    result: T | None
    fault: str
    told: list[str]


def attempt(work: Callable[..., T], *given: Any) -> Done[T]:
    with collected(pass_on=False) as told:
        try:
            return Done(work(*given), "", told)
        # Numbers that defeat the linear algebra are one machine's bad data too.
        except (ValueError, ArithmeticError) as error:
            return Done(None, str(error), told)


def in_parallel(
    work: Callable[..., T], machines: Mapping[str, tuple[Any, ...]], jobs: int | None
) -> Iterator[tuple[str, Done[T]]]:
    """On whichever back end joblib has been given: processes on this computer, or a Dask cluster."""
    import joblib
    from tqdm import tqdm

    if jobs is not None and jobs < 1:
        raise InputError(f"jobs must be at least 1, not {jobs}")
    # Memory maps are read-only, for which every kernel would be compiled again.
    run = joblib.Parallel(
        min(jobs or joblib.effective_n_jobs(-1), max(len(machines), 2)),
        max_nbytes=None,
        return_as="generator",
    )
    results = run(joblib.delayed(attempt)(work, *given) for given in machines.values())
    shown = tqdm(results, total=len(machines), unit=" machines", leave=False, disable=None)
    return zip(machines, shown, strict=True)


class Troubles:
    """Each machine's warnings and faults. Fifty machines with the same warning get one line."""

    def __init__(self) -> None:
        self.failed: dict[str, str] = {}
        self._told: dict[str, list[str]] = {}

    def note(self, machine: str, done: Done[T]) -> T | None:
        if done.fault:
            self.failed[machine] = done.fault
        for message in done.told:
            self._told.setdefault(message, []).append(machine)
        return done.result

    def tell(self, what: str, total: int) -> None:
        """``what`` is a word such as fitted. It is an error if none of the ``total`` was."""
        for message, machines in self._told.items():
            warn(f"{listed_machines(machines)}: {message}")
        if len(self.failed) >= total:
            causes = [f"; {name}: {why}" for name, why in self.failed.items()]
            raise InputError(f"no machine was {what}{''.join(causes[:3])}")
        faults: dict[str, list[str]] = {}
        for machine, fault in self.failed.items():
            faults.setdefault(fault, []).append(machine)
        for fault, machines in faults.items():
            warn(f"not {what}: {listed_machines(machines, len(machines))}: {fault}")
