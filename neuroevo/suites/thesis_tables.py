"""A suite's titled tables, as one Markdown file and on the terminal."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from neuroevo.storage import write_atomically
from neuroevo.suites.results import markdown_table


def write_tables(path: Path, tables: Mapping[str, Sequence[Mapping[str, Any]]]) -> None:
    text = "\n".join(f"## {title}\n\n{markdown_table(rows)}" for title, rows in tables.items())
    write_atomically(path, text.encode())
    print(f"{text}\nWritten to {path}")
