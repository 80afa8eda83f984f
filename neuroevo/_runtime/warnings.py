"""Warnings about a user's data, which a caller can collect.

``warnings.catch_warnings`` would do that for the whole process, and a cluster fits machines in threads.
"""

import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

_collectors: ContextVar[tuple[tuple[list[str], bool], ...]] = ContextVar("collectors", default=())

# As repr writes text.
QUOTED = re.compile(r"""(column )?(?<!\w)('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(?!\w)""")


def warn(message: str) -> None:
    for found, passes_on in reversed(_collectors.get()):
        if message not in found:
            found.append(message)
        if not passes_on:
            return
    warnings.warn(message, stacklevel=3)


@contextmanager
def collected(pass_on: bool = True) -> Iterator[list[str]]:
    """Lists each different warning once."""
    found: list[str] = []
    token = _collectors.set((*_collectors.get(), (found, pass_on)))
    try:
        yield found
    finally:
        _collectors.reset(token)


def without_folders(messages: Iterable[str], paths: Iterable[Path]) -> list[str]:
    """For what is stored or handed on: a folder's name may be private."""
    found = list(messages)
    for path in sorted(paths, key=lambda path: -len(str(path))):
        found = [message.replace(str(path), path.name) for message in found]
    return found


def without_cells(messages: Iterable[str], names: Iterable[str] = ()) -> list[str]:
    """For a detector's file: whatever is quoted goes, unless it is a column or one of the ``names``."""
    kept = {*map(repr, names)}
    return [
        QUOTED.sub(lambda found: found[0] if found[1] or found[0] in kept else "'...'", text)
        for text in messages
    ]
