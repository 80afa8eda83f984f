"""Ending a command on a signal, but never half way through a row."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

STOPS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


class StopSignals:
    """For Ctrl-C, ``kill`` and a closed terminal. One that is ignored, as under ``nohup``, stays so."""

    def __init__(self) -> None:
        self._holding, self._received = False, 0
        self._previous: dict[int, Callable[..., Any] | int | None] = {}

    def __enter__(self) -> "StopSignals":
        if threading.current_thread() is threading.main_thread():
            self._previous = {
                number: signal.signal(number, self._receive)
                for number in STOPS
                if signal.getsignal(number) != signal.SIG_IGN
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
