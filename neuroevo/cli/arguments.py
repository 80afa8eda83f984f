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
    if label:
        columns.add_argument("--label", metavar="COLUMN", help=label)
    for flag, meaning in {
        "--use": "use a column that would be left out",
        "--ignore": "leave a column out",
    }.items():
        columns.add_argument(
            flag, action="append", default=[], metavar="COLUMN", help=f"{meaning}; may be repeated"
        )


def is_setting(word: str) -> bool:
    return re.match(r"[\w.]+=", word) is not None and not Path(word).exists()
