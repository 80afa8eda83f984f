"""Saving a figure or a table of results, whole or not at all."""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from neuroevo._runtime.atomic import write_atomically

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def save_figure(path: Path, figure: "Figure", dpi: int = 100) -> None:
    write_atomically(path, as_png(figure, dpi))


def as_png(figure: "Figure", dpi: int = 110) -> bytes:
    figure.savefig(content := io.BytesIO(), format="png", dpi=dpi)
    return content.getvalue()


def write_csv(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    write_atomically(path, text.getvalue().encode())
