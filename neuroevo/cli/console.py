"""How the commands talk to a terminal or a pipe, and how they end."""

import io
import logging
import os
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from neuroevo.errors import InputError

# Exit statuses. The last two are what a shell reports for SIGINT and SIGPIPE.
MISTAKE, INTERRUPTED, CLOSED_PIPE = 2, 130, 141
# A service runs for ever.
MOST_REMEMBERED = 100_000
# What the install for scoring leaves out.
HEAVY = ("torch", "hydra", "omegaconf", "matplotlib", "tensorboard", "tqdm", "yaml", "pooch", "cmaes")


def printable(text: str) -> str:
    """A column's name must not move the cursor or start a line of its own."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def tell(message: str) -> None:
    """To standard error, which leaves standard output to the results."""
    print(printable(message), file=sys.stderr, flush=True)


def show(lines: Iterable[str]) -> None:
    for line in lines:
        print(printable(line), flush=True)


class _Teller(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell(record.getMessage())


@contextmanager
def told_warnings() -> Iterator[None]:
    """Prints each different warning once, as one line."""
    told: set[str] = set()

    def show_once(message: Warning | str, *_: object, **__: object) -> None:
        if str(message) not in told:
            if len(told) >= MOST_REMEMBERED:
                told.clear()
            told.add(str(message))
            tell(f"warning: {message}")

    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = show_once
        yield


@contextmanager
def short_errors(closed_pipe: int = CLOSED_PIPE) -> Iterator[None]:
    """Ends with one message where the cause is the user's to mend, and quietly on a closed pipe."""
    try:
        yield
        sys.stdout.flush()
    except KeyboardInterrupt:
        raise SystemExit(INTERRUPTED) from None
    except BrokenPipeError:
        _flush_or_drop_output()
        raise SystemExit(closed_pipe) from None
    except Exception as error:
        if (cause := _cause(error)) is None:
            raise
        _flush_or_drop_output()
        tell(f"error: {cause}")
        raise SystemExit(MISTAKE) from None


@contextmanager
def command(closed_pipe: int = CLOSED_PIPE) -> Iterator[None]:
    """Around a command that does not use Hydra."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    log, handler = logging.getLogger("neuroevo"), _Teller()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        with short_errors(closed_pipe), told_warnings():
            yield
    finally:
        log.removeHandler(handler)


def _cause(error: Exception) -> str | None:
    """None for an error that is a fault of ours."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error)
    # By name, because most commands never import torch. Its CPU allocator has no error class of its own.
    if type(error).__name__ == "OutOfMemoryError":
        return "the GPU is out of memory: lower runs or search.population, free the card, or set device=cpu"
    if isinstance(error, ModuleNotFoundError) and error.name in HEAVY:
        return f"this needs {error.name}, which the install for scoring leaves out: run pip install . in full"
    if isinstance(error, ImportError) and "failed to map segment" in str(error):
        return f"out of memory while loading a library: raise the cap on memory ({error})"
    if isinstance(error, MemoryError) or "DefaultCPUAllocator" in str(error):
        return "out of memory: use fewer rows or columns, or lower runs or search.population"
    return None


def _flush_or_drop_output() -> None:
    """Python flushes standard output again as it exits, and would complain then."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
