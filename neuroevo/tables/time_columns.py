"""Which of a table's columns hold each row's own time."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from neuroevo.tables.roles import DURATION, is_time, looks_like_time

if TYPE_CHECKING:
    import pandas as pd

SAMPLE_ROWS = 2000
TIME_OF_DAY = re.compile(r"\d\d?:\d\d[\d:.,]*( ?[ap]m)?", re.IGNORECASE)
# Spreadsheets and data frames hold a date as its midnight.
MIDNIGHT = re.compile(r"[ T]0?0:00(:00(\.0+)?)?$")


def time_columns(frame: "pd.DataFrame", names: Sequence[str], among: Sequence[int]) -> list[int]:
    """The first that moves: one column, or a date and then a time of day. Empty if none is a time."""
    clocks = [at for at in among if is_time(names[at], frame.iloc[:, at])]
    sample = frame.iloc[:SAMPLE_ROWS]
    texts = {at: [str(cell).strip() for cell in sample.iloc[:, at].dropna().unique()] for at in clocks}
    hours = [at for at in clocks if _mostly([bool(TIME_OF_DAY.fullmatch(text)) for text in texts[at]])]
    days = [at for at in clocks if _mostly([*map(_is_date, texts[at])])]
    options = [[at] for at in clocks]
    if hours and days:
        pairs = [[min(days, key=lambda day: (abs(day - hour), day)), hour] for hour in hours]
        options = sorted([own for own in options if own[0] not in hours + days] + pairs, key=min)
    counts = [len(sample.iloc[:, own].astype(str).drop_duplicates()) for own in options]
    return next((own for own, count in zip(options, counts, strict=True) if 2 * count > max(counts)), [])


def _is_date(text: str) -> bool:
    return looks_like_time(text) and ":" not in MIDNIGHT.sub("", text) and not DURATION.fullmatch(text)


def _mostly(findings: list[bool]) -> bool:
    return 2 * sum(findings) > len(findings)
