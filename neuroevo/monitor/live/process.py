"""What a service needs of its process: to stop between two blocks, and to wake up while no line comes."""

import os
import queue
import signal
import stat
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

STOPS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
HANG_UP = getattr(signal, "SIGHUP", None)
TICK_SECONDS = 0.25


class Signals:
    """Keeps Ctrl-C, ``kill`` and a closed terminal from coming half way through a block.

    A signal that is ignored, as under ``nohup``, stays so. If it ``reloads``, SIGHUP only asks for that.
    """

    def __init__(self, reloads: bool) -> None:
        self.wants_reload, self.received = False, 0
        self._reloads, self._is_busy = reloads, False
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
    def held_back(self) -> Iterator[None]:
        self._is_busy = True
        try:
            yield
        finally:
            self._is_busy = False
        if self.received:
            raise SystemExit(128 + self.received)

    def _receive(self, number: int, _: object) -> None:
        if number == HANG_UP and self._reloads:
            self.wants_reload = True
            return
        # A second signal does not wait: the first may be held by a reader that has stopped reading.
        waits, self.received = self._is_busy and not self.received, number
        if not waits:
            raise SystemExit(128 + number)


class Input:
    """Standard input, which calls ``tick`` before each read, and now and then while it waits.

    A thread does the waiting, since Windows cannot poll a pipe. All else happens in the main thread.
    """

    def __init__(self, tick: Callable[[], None]) -> None:
        self._tick, self._descriptor = tick, sys.stdin.fileno()
        self.is_file = stat.S_ISREG(os.fstat(self._descriptor).st_mode)
        self._sizes: queue.SimpleQueue[int] = queue.SimpleQueue()
        self._chunks: queue.SimpleQueue[bytes | OSError] = queue.SimpleQueue()
        if not self.is_file:
            threading.Thread(target=self._keep_reading, daemon=True).start()

    def read(self, size: int) -> bytes:
        self._tick()
        if self.is_file:
            return os.read(self._descriptor, size)
        self._sizes.put(size)
        while True:
            try:
                chunk = self._chunks.get(timeout=TICK_SECONDS)
            except queue.Empty:
                self._tick()
                continue
            if isinstance(chunk, OSError):
                raise chunk
            return chunk

    def _keep_reading(self) -> None:
        while True:
            try:
                self._chunks.put(os.read(self._descriptor, self._sizes.get()))
            except OSError as error:
                self._chunks.put(error)


class WatchedFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._taken = self._seen = self._signature()

    def has_changed(self) -> bool:
        """True once for each change, when it has looked the same twice, so that a copy has time to finish."""
        before, self._seen = self._seen, self._signature()
        if self._seen != before or self._seen == self._taken:
            return False
        self._taken = self._seen
        return True

    def _signature(self) -> tuple[int, ...]:
        try:
            status = self.path.stat()
        except OSError:
            return ()
        return status.st_ino, status.st_size, status.st_mtime_ns
