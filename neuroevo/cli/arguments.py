"""Arguments that several commands share."""

import argparse
import re
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar

from neuroevo.tables.options import ColumnOptions, ReadOptions

Options = TypeVar("Options", ReadOptions, ColumnOptions)
FORMATS = "CSV, TSV, JSON lines, Excel, Parquet or .npy"


def options_from(arguments: argparse.Namespace, kind: type[Options]) -> Options:
    given = vars(arguments)
    return kind(**{option.name: given[option.name] for option in fields(kind) if option.name in given})


def stream_options(arguments: argparse.Namespace) -> Any:
    from neuroevo.detectors.stream import StreamOptions

    return StreamOptions(vars(arguments).get("adapt"), arguments.false_alarms, arguments.least_duration)


def add_read_options(parser: argparse.ArgumentParser, sheets: bool = True) -> None:
    group = parser.add_argument_group("reading, where the defaults do not fit")
    group.add_argument("--sep", metavar="CHAR", help="the separator: a character, tab or space")
    group.add_argument("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark: . or ,")
    group.add_argument("--encoding", metavar="NAME", help="for text other than UTF-8, UTF-16 or Windows-1252")
    group.add_argument(
        "--day-first", action=argparse.BooleanOptionalAction, help="whether 01/02/2024 is in February"
    )
    for flag, (metavar, meaning) in {
        "--missing": ("TEXT", "another spelling of a missing value, such as -999"),
        "--tag": ("COLUMN", "in a long table, the column that names each reading's sensor"),
    }.items():
        group.add_argument(
            flag, action="append", default=[], metavar=metavar, help=f"{meaning}; may be repeated"
        )
    group.add_argument("--value", metavar="COLUMN", help="in a long table, the column of readings")
    if sheets:
        group.add_argument(
            "--sheet", metavar="NAME", help="the Excel sheet (default: the first that is visible)"
        )


def add_kind_options(parser: argparse.ArgumentParser, series_when: str, records_when: str) -> None:
    kind = parser.add_mutually_exclusive_group()
    for name, meaning in {
        "series": f"rows follow each other in time ({series_when})",
        "records": f"rows stand alone ({records_when})",
    }.items():
        kind.add_argument(f"--{name}", dest="kind", action="store_const", const=name, help=meaning)


def add_column_options(parser: argparse.ArgumentParser, label: str | None = None) -> None:
    columns = parser.add_argument_group("columns, where the defaults do not fit")
    columns.add_argument("--time", metavar="COLUMN", help="the time column")
    columns.add_argument("--context", metavar="COLUMN", help="a column of states, each with its own normal")
    if label:
        columns.add_argument("--label", metavar="COLUMN", help=label)
    for flag, meaning in {
        "--use": "use a column that would be left out",
        "--ignore": "leave a column out",
    }.items():
        columns.add_argument(
            flag, action="append", default=[], metavar="COLUMN", help=f"{meaning}; may be repeated"
        )


def add_truth_options(parser: argparse.ArgumentParser, required: bool) -> None:
    truth = parser.add_mutually_exclusive_group(required=required)
    truth.add_argument("--label", metavar="COLUMN", help="1 in an incident, 0 normal, empty unknown")
    for flag, meaning in {
        "--incidents": "a table of start and end, as times or rows",
        "--verdicts": "score's file of alarms, with a column verdict: real, false, planned or empty",
    }.items():
        truth.add_argument(flag, type=Path, metavar="FILE", help=meaning)


def is_setting(word: str) -> bool:
    return re.match(r"[\w.]+=", word) is not None and not Path(word).exists()


def add_alarm_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("alarms, in place of the detector's own settings")
    group.add_argument("--false-alarms", metavar="BUDGET", help="such as 1/week or '1/10000 rows'")
    group.add_argument(
        "--least-duration", metavar="TIME", help="leave out briefer alarms: such as 5min or 10rows"
    )


def add_state_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--state",
        type=Path,
        metavar="FILE",
        help="carry on from this file if it exists, and keep it up to date",
    )
    parser.add_argument("--accept", action="store_true", help="take the first rows as the new normal")


def add_fleet_options(parser: argparse.ArgumentParser, is_new: bool, in_parallel: bool) -> None:
    """A fleet that is not new knows its own column."""
    group = parser.add_argument_group("many machines in one table")
    meaning = "the column that names each row's machine"
    group.add_argument(
        "--by", metavar="COLUMN", help=meaning if is_new else f"{meaning} (default: the fleet's own)"
    )
    if in_parallel:
        group.add_argument("--jobs", type=int, metavar="N", help="machines at a time (default: one a core)")
        group.add_argument("--dask", metavar="ADDRESS", help="the scheduler of a Dask cluster to work on")
