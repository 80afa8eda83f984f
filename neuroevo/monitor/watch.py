"""Scoring a live feed, and keeping its state safe however the command ends.

An alarm is written out before any state that has seen it is saved. So after a kill, a replay of the input
tells again what the saved state had not seen, and loses nothing.
"""

import logging
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self

from neuroevo.errors import InputError
from neuroevo.monitor.events import EventsSink
from neuroevo.monitor.fleet import Machines
from neuroevo.monitor.monitor import Monitor
from neuroevo.monitor.sinks import ALARM_COLUMNS, AlarmsSink, ScoresSink, Sink
from neuroevo.tables.options import ReadOptions
from neuroevo.tables.read import live_table

SAVE_SECONDS = 5
# A large fleet waits this many times as long as its last save took.
SAVE_PAUSES = 20
STOPS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
log = logging.getLogger(__name__)


def watch(
    machines: Machines, options: ReadOptions, state: Path | None, alarms: Path | None, events: bool
) -> str | None:
    """Standard output gets the scores, or with ``events`` the changes in alarms.

    Returns what still waits for history.
    """
    detectors = machines.detectors
    with ExitStack() as stack:
        work = stack.enter_context(Work())
        sinks: list[Sink] = [EventsSink(sys.stdout if events else None, machines)]
        if alarms:
            sinks.insert(0, stack.enter_context(_alarms_sink(alarms, bool(detectors.by))))
        if not events:
            sinks.append(ScoresSink(sys.stdout, bool(detectors.by)))
        table = live_table(options, detectors.schema.options, detectors.check(options))
        monitor = Monitor(machines, table, options, sinks)
        try:
            with _saving(machines, state, work):
                for block in table.blocks:
                    with work.undisturbed():
                        monitor.feed(block)
                with work.undisturbed():
                    monitor.finish(waits_for_sensors=bool(state))
        except OSError:
            # An event that could not be written must come again in a replay.
            state = None if events else state
            raise
        finally:
            with work.undisturbed():
                if state:
                    machines.save(state)
                monitor.end()
    return monitor.waiting_for_history()


class Work:
    """Keeps Ctrl-C, ``kill``, a closed terminal and a save from coming half way through a block.

    A signal that is ignored, as under ``nohup``, stays so.
    """

    def __init__(self) -> None:
        self.lock, self.steps = threading.Lock(), 0
        self._is_busy, self._received = False, 0
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            heeded = [number for number in STOPS if signal.getsignal(number) != signal.SIG_IGN]
            self._previous = {number: signal.signal(number, self._receive) for number in heeded}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)

    @contextmanager
    def undisturbed(self) -> Iterator[None]:
        self._is_busy = True
        try:
            with self.lock:
                self.steps += 1
                yield
        finally:
            self._is_busy = False
        if self._received:
            raise SystemExit(128 + self._received)

    def _receive(self, number: int, _: object) -> None:
        # A second signal does not wait: the first may be held by a reader that has stopped reading.
        waits, self._received = self._is_busy and not self._received, number
        if not waits:
            raise SystemExit(128 + number)


@contextmanager
def _alarms_sink(path: Path, names_machines: bool) -> Iterator[AlarmsSink]:
    """The file is added to, so that a restart loses none."""
    header, earlier = AlarmsSink.header(names_machines), b""
    if path.is_file():
        with path.open("rb") as file:
            earlier = file.read(len(header))
    columns = ALARM_COLUMNS if earlier in (b"", header.encode()) else ALARM_COLUMNS[:-1]
    if earlier and not earlier.startswith(AlarmsSink.header(names_machines, columns).encode()):
        raise InputError(f"--alarms {path} exists, and is not a list of alarms to add to")
    with path.open("a", encoding="utf-8", errors="backslashreplace", newline="") as text:
        if not earlier:
            print(header, file=text, flush=True)
        yield AlarmsSink(text, columns)


@contextmanager
def _saving(machines: Machines, state: Path | None, work: Work) -> Iterator[None]:
    """From a thread, since the main one may wait for a line for ever."""
    done = threading.Event()

    def keep_saving(state: Path) -> None:
        took, saved = 0.0, 0
        while not done.wait(max(SAVE_SECONDS, SAVE_PAUSES * took)):
            with work.lock:
                try:
                    if work.steps != saved and not done.is_set():
                        saved, started = work.steps, time.monotonic()
                        machines.save(state)
                        took = time.monotonic() - started
                except OSError as error:
                    # A full disk is no reason to stop raising alarms.
                    log.warning("warning: %s: %s", state, error.strerror)

    if state:
        threading.Thread(target=keep_saving, args=[state], daemon=True).start()
    try:
        yield
    finally:
        done.set()
