"""Arguments that several commands share."""

import argparse
import re
from pathlib import Path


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
        "--verdicts": "score's file of alarms, with a column verdict: real, false or empty",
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
    group.add_argument("--by", metavar="COLUMN", help=meaning + " (default: the fleet's own)" * (not is_new))
    if in_parallel:
        group.add_argument("--jobs", type=int, metavar="N", help="machines at a time (default: one a core)")
        group.add_argument("--dask", metavar="ADDRESS", help="the scheduler of a Dask cluster to work on")
