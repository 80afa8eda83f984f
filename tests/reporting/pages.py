"""A plant with planted faults, and a report's text as a reader without scripts gets it."""

import html
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

STEP = pd.Timedelta("10min")
# The channel, the first row, the rows, and what is added.
SHIFTS = [("power", 200, 60, -900), ("bearing", 230, 90, 9), ("power", 600, 25, 700), ("level", 800, 1, -12)]
STUCK, DEAD, ABSENT = slice(950, 1040), slice(1150, 1200), slice(1300, 1732)
PAST_LIMIT, LASTING = slice(1900, 1930), slice(2150, None)


def plant(seed):
    """Normal rows, later ones without noise, and those with faults. Wind drives the power."""
    random, steps = np.random.default_rng(seed), np.arange(5300)
    wind = 9 + 2 * np.convolve(random.normal(size=5320), np.ones(21) / 21**0.5, "valid").clip(-2.5, 2.5)
    clean = pd.DataFrame(
        {
            "wind": wind,
            "power": 200 * wind,
            "bearing": 60 + 5 * np.sin(2 * np.pi * steps / 144),
            "level": 40.0,
        },
        pd.date_range("2024-01-01", periods=len(steps), freq=STEP, name="time"),
    )
    rows = (clean + random.normal(size=clean.shape) * [0, 25, 0.3, 0.5]).round(2)
    new = rows[3000:].copy()
    for name, start, count, size in SHIFTS:
        new.loc[new.index[start : start + count], name] += size
    new.loc[new.index[STUCK], "level"] = 40.25
    new.loc[new.index[DEAD], "bearing"] = np.nan
    new.loc[new.index[PAST_LIMIT], "bearing"] += 40
    new.loc[new.index[LASTING], "level"] += 8
    return rows[:3000], clean[3000:], new.drop(new.index[ABSENT]).round(2)


SETTINGS = {"causes": ["wind"], "limits": {"bearing": (None, 90)}, "effort": 0.1}


class Card(NamedTuple):
    heading: str
    start: str
    end: str
    sentence: str


def plain(markup):
    return " ".join(html.unescape(re.sub("<[^>]*>", "", markup)).split())


def cards_in(path):
    found = re.findall(
        '<span class="heading">(.*?)</span> <span class="sentence">(.*?)</span></button>',
        Path(path).read_text("utf-8"),
        re.DOTALL,
    )
    spans = [plain(re.search('class="when">(.*?)</span>', heading)[1]).split(" to ") for heading, _ in found]
    return [
        Card(plain(own[0]), span[0], span[-1], plain(own[1])) for own, span in zip(found, spans, strict=True)
    ]
