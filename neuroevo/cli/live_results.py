"""Running a live stream, and keeping its state safe however the command ends.

An alarm is written out before any state that has seen it is saved. So after a kill, a replay of the input
tells again what the saved state had not seen, and loses nothing.
"""

import argparse
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TextIO

from neuroevo.cli.answers import Answers
from neuroevo.cli.console import tell
from neuroevo.cli.opening import Streams, open_streams
from neuroevo.cli.outputs import csv_writer
from neuroevo.cli.results import ALARM_COLUMNS, MACHINE
from neuroevo.cli.stopping import StopSignals
from neuroevo.errors import InputError
from neuroevo.tables.live import lines
from neuroevo.tables.options import ReadOptions
from neuroevo.tables.text import decoded

SAVE_SECONDS = 5
# A large fleet waits this many times as long as its last save took.
SAVE_PAUSES = 20


def watch(arguments: argparse.Namespace, options: ReadOptions) -> None:
    with ExitStack() as stack:
        streams = stack.enter_context(open_streams(arguments))
        stop = stack.enter_context(StopSignals())
        busy = threading.Lock()
        by = streams.detectors.by
        state = arguments.state
        stdin: Any = stack.enter_context(open(sys.stdin.fileno(), "rb", closefd=False))
        alarms = arguments.alarms and stack.enter_context(_alarms_file(arguments.alarms, bool(by)))
        answers = Answers(streams, options, alarms, arguments.events)
        columns = streams.detectors.any.input_columns()
        try:
            with _saving(streams, state, busy):
                for line in lines(decoded(stdin, options.encoding), columns, options, by):
                    with stop.held(), busy:
                        answers.to(line)
                with stop.held(), busy:
                    answers.to_the_rest()
        except OSError:
            # An event that could not be written must come again in a replay.
            state = None if arguments.events else state
            raise
        finally:
            with stop.held(), busy:
                if state:
                    streams.save(state)
                answers.record_open_alarms()
        if not by and (waiting := streams.of("").waiting_for_history(only_now=True)):
            tell(f"The {streams.rows_seen:,} rows so far were {waiting}.")


@contextmanager
def _alarms_file(path: Path, is_fleet: bool) -> Iterator[TextIO]:
    """Added to, so that a restart loses none."""
    names = [MACHINE] * is_fleet + [*ALARM_COLUMNS]
    header, is_new = ",".join(names).encode(), not (path.is_file() and path.stat().st_size)
    if not is_new:
        with path.open("rb") as earlier:
            if earlier.read(len(header)) != header:
                raise InputError(f"--alarms {path} exists, and is not a list of alarms to add to")
    with path.open("a", encoding="utf-8", errors="backslashreplace", newline="") as file:
        csv_writer(file).writerows([names] * is_new)
        file.flush()
        yield file


@contextmanager
def _saving(streams: Streams, state: Path | None, busy: threading.Lock) -> Iterator[None]:
    """From a thread, since the main one may wait for a line for ever."""
    done = threading.Event()

    def keep_saving(state: Path, saved: int) -> None:
        took = 0.0
        while not done.wait(max(SAVE_SECONDS, SAVE_PAUSES * took)):
            with busy:
                try:
                    if streams.rows_seen != saved and not done.is_set():
                        saved, started = streams.rows_seen, time.monotonic()
                        streams.save(state)
                        took = time.monotonic() - started
                except OSError as error:
                    # A full disk is no reason to stop raising alarms.
                    tell(f"warning: {state}: {error.strerror}")

    if state:
        threading.Thread(target=keep_saving, args=[state, streams.rows_seen], daemon=True).start()
    try:
        yield
    finally:
        done.set()
