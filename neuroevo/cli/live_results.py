"""Answering a live stream, and keeping its state safe however the command ends."""

import argparse
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from neuroevo.cli.console import tell
from neuroevo.cli.opening import open_stream
from neuroevo.cli.outputs import as_text, csv_writer, score_text
from neuroevo.cli.results import ALARM_COLUMNS, SCORE_COLUMNS, alarm_row
from neuroevo.cli.stopping import StopSignals
from neuroevo.detectors.alarms.episodes import TimedAlarm
from neuroevo.detectors.streams import OPENING_ROWS, RowStream
from neuroevo.errors import InputError
from neuroevo.tables.live import Header, Reading, readings
from neuroevo.tables.numbers import Notation
from neuroevo.tables.options import ReadOptions
from neuroevo.tables.text import decoded
from neuroevo.tables.times import TimeCheck

SAVE_SECONDS = 5


def watch(arguments: argparse.Namespace, options: ReadOptions) -> None:
    with ExitStack() as stack:
        detector, stream = stack.enter_context(open_stream(arguments))
        stop, writer, busy = stack.enter_context(StopSignals()), csv_writer(sys.stdout), threading.Lock()
        stdin: Any = stack.enter_context(open(sys.stdin.fileno(), "rb", closefd=False))
        answers = _Answers(
            stream, options, arguments.alarms and stack.enter_context(_alarms_file(arguments.alarms))
        )
        try:
            with _saving(stream, arguments.state, busy):
                for line in readings(decoded(stdin, options.encoding), detector.input_columns(), options):
                    with stop.held(), busy:
                        writer.writerow(
                            [line.key, *SCORE_COLUMNS] if isinstance(line, Header) else answers.to(line)
                        )
                        sys.stdout.flush()
        finally:
            with stop.held(), busy:
                if arguments.state:
                    stream.save(arguments.state)
                answers.record(stream.ledger.take_with_open())
        if waiting := stream.unjudged(only_now=True):
            tell(f"The {stream.rows_seen:,} rows so far were {waiting}.")


class _Answers:
    def __init__(self, stream: RowStream, options: ReadOptions, alarms: TextIO | None) -> None:
        self._stream, self._alarms, self._first = stream, alarms, stream.rows_seen
        self._times = TimeCheck(Notation(options), "line", stream.spelling or "")
        self._told = [(timed.first, timed.alarm.kind) for timed in stream.ledger.still_open()]

    def to(self, line: Reading) -> list[object]:
        stream, times = self._stream, None
        if line.values is None:
            return self._skipped(line, line.problem)
        if line.time is not None and stream.spelling is not None:
            times = self._times.extend(np.array([line.line]), [line.time])[self._times.best]
        key = stream.rows_seen if line.time is None else as_text(line.time)
        judged = stream.judge(line.values[None], times, [] if line.time is None else [line.time])
        if not len(judged.order):
            return self._skipped(line, f"{line.time} is replayed, or earlier than a line already scored")
        if stream.rows_seen - self._first == OPENING_ROWS // 4 and (finding := stream.unlike_training()):
            warnings.warn(finding, stacklevel=2)
        self.record(stream.ledger.take())
        for timed in stream.ledger.still_open():
            if self._told != (told := [(timed.first, timed.alarm.kind)]):
                self._told, names = told, ", ".join(timed.alarm.channels)
                tell(f"alarm since {timed.start}: {timed.alarm.kind}" + f" in {names}" * bool(names))
        return [key, score_text(judged.scores.item()), int(judged.flags.item())]

    def record(self, alarms: list[TimedAlarm]) -> None:
        if self._alarms and alarms:
            csv_writer(self._alarms).writerows(map(alarm_row, alarms))
            self._alarms.flush()

    @staticmethod
    def _skipped(line: Reading, why: str) -> list[object]:
        tell(f"warning: line {line.line} was not scored: {why}")
        return [as_text(line.time or ""), "", ""]


@contextmanager
def _alarms_file(path: Path) -> Iterator[TextIO]:
    """Added to, so that a restart loses none."""
    header, is_new = ",".join(ALARM_COLUMNS).encode(), not (path.is_file() and path.stat().st_size)
    if not is_new:
        with path.open("rb") as earlier:
            if earlier.read(len(header)) != header:
                raise InputError(f"--alarms {path} exists, and is not a list of alarms to add to")
    with path.open("a", encoding="utf-8", errors="backslashreplace", newline="") as file:
        csv_writer(file).writerows([ALARM_COLUMNS] * is_new)
        file.flush()
        yield file


@contextmanager
def _saving(stream: RowStream, state: Path | None, busy: threading.Lock) -> Iterator[None]:
    """From a thread, since the main one may wait for a line for ever."""
    done = threading.Event()

    def keep_saving(state: Path, saved: int) -> None:
        while not done.wait(SAVE_SECONDS):
            with busy:
                try:
                    if stream.rows_seen != saved and not done.is_set():
                        saved = stream.rows_seen
                        stream.save(state)
                except OSError as error:
                    # A full disk is no reason to stop raising alarms.
                    tell(f"warning: {state}: {error.strerror}")

    if state:
        threading.Thread(target=keep_saving, args=[state, stream.rows_seen], daemon=True).start()
    try:
        yield
    finally:
        done.set()
