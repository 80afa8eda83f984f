"""Writing a part's tables."""

from pathlib import Path
from typing import Any

from neuroevo.storage import write_atomically
from neuroevo.suites.results import markdown_table

Table = list[dict[str, Any]]


def report(path: Path, tables: dict[str, Table]) -> None:
    sections = [f"## {title}\n\n{markdown_table(rows)}" for title, rows in tables.items()]
    write_atomically(path, "\n".join(sections).encode())
    print(*sections, f"Written to {path}\n", sep="\n", flush=True)
