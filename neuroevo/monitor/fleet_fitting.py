"""Fitting a fleet: each machine's rows go the way that they would go alone."""

from collections.abc import Iterable
from typing import Any

from neuroevo._runtime import storage
from neuroevo._runtime.warnings import collected, without_folders
from neuroevo.detectors.estimator import NoveltyDetector
from neuroevo.detectors.fleet import Fleet
from neuroevo.monitor.machines import Troubles, in_parallel
from neuroevo.tables.machines import by_machine
from neuroevo.tables.options import ColumnOptions, ReadOptions
from neuroevo.tables.reader import table_of
from neuroevo.tables.table import Table
from neuroevo.tables.training_data import TrainingData, training_data


def fit_fleet(
    X: Any, by: str, *, label: str | None = None, jobs: int | None = None, **settings: Any
) -> Fleet:
    """A detector for each machine that the column ``by`` names, from a data frame or a file.

    ``label`` names a column of labels, and ``settings`` are those of ``NoveltyDetector``. Up to ``jobs``
    machines are fitted at once, on joblib's present back end.
    """
    options, roles = ReadOptions(), ColumnOptions(label=label, context=settings.get("context"))
    with table_of(X, options) as table:
        return fleet_of(tables_by_machine([table], by), by, options, roles, settings, jobs)


def tables_by_machine(tables: Iterable[Table], by: str) -> dict[str, list[Table]]:
    machines: dict[str, list[Table]] = {}
    for table in tables:
        for name, own in by_machine(table, by).items():
            machines.setdefault(name, []).append(own)
    return machines


def fleet_of(
    machines: dict[str, list[Table]],
    by: str,
    options: ReadOptions,
    roles: ColumnOptions,
    settings: dict[str, Any],
    jobs: int | None,
) -> Fleet:
    """``settings`` may leave the kind open."""
    NoveltyDetector(**settings).set_params(kind=settings.get("kind") or "series").check_settings()
    given = {name: (own, options, roles, settings) for name, own in machines.items()}
    troubles = Troubles()
    detectors = {}
    for name, done in in_parallel(_fitted, given, jobs):
        if content := troubles.note(name, done):
            detectors[name] = unpacked(name, content)
    troubles.tell("fitted", len(machines))
    paths = {table.path for own in machines.values() for table in own}
    return Fleet(
        by,
        detectors,
        dict(zip(troubles.failed, without_folders(troubles.failed.values(), paths), strict=True)),
    )


def estimator_for(data: TrainingData, settings: dict[str, Any]) -> NoveltyDetector:
    kind = settings.get("kind") or ("series" if data.columns.time else "records")
    return NoveltyDetector(**settings).set_params(kind=kind, context=data.columns.context)


def fit_to(detector: NoveltyDetector, data: TrainingData, told: list[str]) -> NoveltyDetector:
    """``told`` are the warnings from reading the data."""
    labels = [file.labels for file in data.files if file.labels is not None]
    values, times = [file.values for file in data.files], [file.moments for file in data.files]
    detector.fit_columns(values, labels or None, data.columns, times)
    detector.add_warnings(without_folders(told, [file.path for file in data.files]))
    return detector


def unpacked(name: str, content: bytes) -> NoveltyDetector:
    """Detectors travel as their files do. A cluster's own copies of arrays may be read-only."""
    return NoveltyDetector._from_stored(storage.unpack(name, content))


def _fitted(
    tables: list[Table], options: ReadOptions, roles: ColumnOptions, settings: dict[str, Any]
) -> bytes:
    with collected() as told:
        data = training_data(tables, options, roles, settings.get("kind"))
    return storage.pack(
        "its detector", fit_to(estimator_for(data, settings), data, told).to_stored(with_rows=True)
    )
