"""Answering a live stream, and keeping its state safe however the command ends."""

import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from neuroevo.cli.console import tell
from neuroevo.cli.opening import open_detector
from neuroevo.cli.outputs import as_text, csv_writer, score_text
from neuroevo.detectors.streams import RowStream
from neuroevo.tables.live import Header, Reading, readings
from neuroevo.tables.options import ReadOptions
from neuroevo.tables.text import decoded

SAVE_SECONDS = 30


def watch(path: Path, options: ReadOptions, state: Path | None, adapt: bool | None) -> None:
    detector, stream = open_detector(path, adapt, state)
    if stream.rows_seen:
        tell(f"carrying on from {state}, after {stream.rows_seen:,} rows")
    writer, saved = csv_writer(sys.stdout), time.monotonic()
    stdin: Any = open(sys.stdin.fileno(), "rb", closefd=False)  # noqa: SIM115
    with _StopSignals() as stop, stdin:
        try:
            for line in readings(decoded(stdin, options.encoding), detector.input_columns(), options):
                with stop.held():
                    writer.writerow(
                        [line.key, "score", "alarm"] if isinstance(line, Header) else _answer(line, stream)
                    )
                    sys.stdout.flush()
                    if state and time.monotonic() - saved > SAVE_SECONDS:
                        _save_or_warn(stream, state)
                        saved = time.monotonic()
        finally:
            if state:
                with stop.held():
                    stream.save(state)


def _answer(line: Reading, stream: RowStream) -> list[object]:
    if line.values is None:
        tell(f"warning: line {line.line} was not scored: {line.problem}")
        return [as_text(line.time or ""), "", ""]
    key = stream.rows_seen if line.time is None else as_text(line.time)
    scores, flags, _ = stream.judge(line.values[None])
    return [key, score_text(scores.item()), int(flags.item())]


def _save_or_warn(stream: RowStream, state: Path) -> None:
    """A full disk is no reason to stop raising alarms."""
    try:
        stream.save(state)
    except OSError as error:
        tell(f"warning: {state}: {error.strerror}")


class _StopSignals:
    """Ends the command on Ctrl-C or ``kill``, but never half way through a row."""

    def __init__(self) -> None:
        self._holding, self._received = False, 0
        self._previous: dict[int, Callable[..., Any] | int | None] = {}

    def __enter__(self) -> "_StopSignals":
        if threading.current_thread() is threading.main_thread():
            self._previous = {
                number: signal.signal(number, self._receive) for number in (signal.SIGINT, signal.SIGTERM)
            }
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)

    @contextmanager
    def held(self) -> Iterator[None]:
        self._holding = True
        try:
            yield
        finally:
            self._holding = False
        if self._received:
            raise SystemExit(128 + self._received)

    def _receive(self, number: int, _: object) -> None:
        # A second signal does not wait: the first may be held by a reader that has stopped reading.
        waiting, self._received = self._holding and not self._received, number
        if not waiting:
            raise SystemExit(128 + number)
