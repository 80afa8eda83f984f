"""Fitting a detector or a fleet to files, and saving it with any report."""

import argparse
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import cast

from neuroevo._runtime.warnings import collected
from neuroevo._runtime.words import counted
from neuroevo.cli import training
from neuroevo.cli.cluster import on_cluster
from neuroevo.cli.console import printable
from neuroevo.detectors.estimator import NoveltyDetector
from neuroevo.detectors.fleet import Fleet
from neuroevo.monitor.fleet_fitting import fleet_of, tables_by_machine
from neuroevo.reporting.html_report import Report
from neuroevo.tables.options import ColumnOptions, ReadOptions
from neuroevo.tables.training_data import opened, training_data

MOST_LAYOUTS = 5


def fit_files(paths: Sequence[Path], words: Sequence[str], arguments: argparse.Namespace) -> None:
    settings = training.parse_settings(words, arguments.kind)
    with Report() as report:
        (_fit_fleet if arguments.by else _fit_one)(paths, settings, arguments, report)
        if arguments.report:
            training.save_training_report(report, paths, arguments.report)
            print(f"Saved {arguments.report}")


def _fit_one(
    paths: Sequence[Path], settings: training.FitSettings, arguments: argparse.Namespace, report: Report
) -> None:
    options = ReadOptions.from_arguments(arguments)
    with collected() as told:
        data = training_data(opened(paths, options), options, ColumnOptions.of(arguments), settings.kind)
    detector = training.fit(data, settings, told)
    detector.save(arguments.out)
    print(f"Saved {arguments.out}")
    if arguments.report:
        training.add_training_rows(report, detector, data)


def _fit_fleet(
    paths: Sequence[Path], settings: training.FitSettings, arguments: argparse.Namespace, report: Report
) -> None:
    options, roles = ReadOptions.from_arguments(arguments), ColumnOptions.of(arguments)
    machines, started = tables_by_machine(opened(paths, options), arguments.by), time.perf_counter()
    rows = sum(table.rows or 0 for own in machines.values() for table in own)
    print(f"Read {counted(rows, 'row')} of {counted(len(machines), 'machine')}.", flush=True)
    with on_cluster(arguments.dask):
        fleet = fleet_of(machines, arguments.by, options, roles, settings.for_estimator(), arguments.jobs)
    fleet.save(arguments.out)
    print("\n".join(map(printable, _layouts(fleet))))
    took = time.perf_counter() - started
    print(f"Fitted {len(fleet):,} of {counted(len(machines), 'machine')} in {took:.1f} s.")
    print(f"Saved {arguments.out}")
    if arguments.report:
        report.unscored = fleet.failed
        for name, detector in fleet.items():
            # The fit has told these already.
            with collected(pass_on=False):
                data = training_data(machines[name], options, roles, settings.kind)
            training.add_training_rows(report, cast(NoveltyDetector, detector), data, name)


def _layouts(fleet: Fleet) -> list[str]:
    """Machines need not have the same sensors."""
    found = Counter((own.kind, *training.column_lines(own.input_columns())) for own in fleet.values())
    lines = []
    for (kind, *columns), count in found.most_common(MOST_LAYOUTS):
        lines += [f"{counted(count, 'machine')}, as {'a series' if kind == 'series' else 'records'}:"]
        lines += [f"  {line}" for line in columns]
    return lines + [f"and {len(found) - MOST_LAYOUTS:,} more sets of columns"] * (len(found) > MOST_LAYOUTS)
