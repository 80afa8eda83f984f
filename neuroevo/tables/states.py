"""A column of states, such as idle and running, as numbers that mean the same in every table."""

import zlib
from typing import TYPE_CHECKING

import numpy as np

from neuroevo.tables.numbers import distinct
from neuroevo.tables.roles import parsed

if TYPE_CHECKING:
    import pandas as pd


def state_code(word: str) -> float:
    """Far below any number that a plant would give a state."""
    return -float(2**32 + zlib.crc32(" ".join(word.split()).casefold().encode(errors="replace")))


def state_codes(column: "pd.Series") -> np.ndarray:
    """A state that is a number stays one, and a missing one is NaN."""
    numbers, is_text = parsed(column)
    codes, words = distinct(column[is_text])
    numbers = numbers.copy()
    numbers[is_text] = np.array([state_code(str(word)) for word in words])[codes]
    return numbers


def state_words(column: "pd.Series") -> list[str]:
    """The states that are not numbers, each as it was first spelt."""
    words = [str(word).strip() for word in column[parsed(column)[1]].unique()]
    return list({state_code(word): word for word in words[::-1]}.values())[::-1]
