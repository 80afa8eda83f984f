"""How fit, score and watch talk to a terminal or a pipe."""

import io
import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from neuroevo.errors import InputError


def printable(text: str) -> str:
    """A column's name must not move the cursor or start a line of its own."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def tell(message: str) -> None:
    """To standard error, which leaves standard output to the results."""
    print(printable(message), file=sys.stderr, flush=True)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


@contextmanager
def told_warnings() -> Iterator[list[str]]:
    """Prints each different warning once, as one line, and lists them for a report."""
    told: list[str] = []

    def show(message: Warning | str, *_: object, **__: object) -> None:
        if str(message) not in told:
            told.append(str(message))
            tell(f"warning: {message}")

    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = show
        yield told


@contextmanager
def command() -> Iterator[list[str]]:
    """Ends with one message where the cause is the user's to mend, and quietly on a closed pipe."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    log, handler = logging.getLogger("neuroevo"), logging.StreamHandler()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        with told_warnings() as told:
            yield told
            sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes standard output again as it exits, and would complain then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (InputError, OSError, MemoryError) as error:
        named = isinstance(error, OSError) and error.filename
        cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and named else error
        tell(f"error: {'out of memory' if isinstance(error, MemoryError) else cause}")
        raise SystemExit(2) from None
    except KeyboardInterrupt:
        raise SystemExit(130) from None
    finally:
        log.removeHandler(handler)
