"""What suites share: results that survive an interruption, and tables of them."""

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from neuroevo._runtime.atomic import write_atomically
from neuroevo.errors import InputError

Table = list[dict[str, Any]]


class ResultLog:
    """JSON values by key, in a file that is replaced whole as each one is added.

    ``settings`` are whatever the values depend on: a file made with other settings is refused.
    """

    def __init__(self, path: Path, settings: Mapping[str, Any]) -> None:
        self.path = path
        self.settings = json.loads(json.dumps(settings))
        self.results: dict[str, Any] = {}
        if not path.exists():
            return
        try:
            saved = json.loads(path.read_bytes())
            saved_settings, self.results = dict(saved["settings"]), dict(saved["results"])
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path} is not a suite's results; delete it to start again") from error
        for name, value in self.settings.items():
            if saved_settings.get(name) != value:
                raise InputError(f"{path} was made with {name}={saved_settings.get(name)}, not {value}")

    def get(self, key: str, measure: Callable[[], Any]) -> Any:
        """The saved value, or else ``measure()``, which is saved."""
        if key not in self.results:
            self.results[key] = json.loads(json.dumps(measure()))
            write_atomically(
                self.path, json.dumps({"settings": self.settings, "results": self.results}).encode()
            )
        return self.results[key]


def markdown_table(rows: Sequence[Mapping[str, Any]], digits: int = 3) -> str:
    """Rows with the same keys, which head the columns."""

    def line(cells: Sequence[Any]) -> str:
        texts = (f"{cell:.{digits}f}" if isinstance(cell, float) else str(cell) for cell in cells)
        return f"| {' | '.join(texts)} |\n"

    columns = list(rows[0])
    body = "".join(line([row[column] for column in columns]) for row in rows)
    return line(columns) + "|---" * len(columns) + "|\n" + body


def report(path: Path, tables: Mapping[str, Table], digits: int = 3) -> None:
    """Writes the tables under their titles, and prints them."""
    text = "\n".join(f"## {title}\n\n{markdown_table(rows, digits)}" for title, rows in tables.items())
    write_atomically(path, text.encode())
    print(f"{text}\nWritten to {path}\n", flush=True)
