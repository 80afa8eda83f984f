"""The events that wait for each receiver. A journal beside the state brings them through a restart."""

import json
import os
import threading
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from neuroevo._runtime.atomic import remove_partial_files, write_atomically
from neuroevo.monitor.live.events import Event

# For each receiver. Beyond that, the oldest are dropped.
MOST_WAITING = 10_000


class Letter(NamedTuple):
    receiver: str  # such as "webhook": never its URL, which may hold a secret
    unix_time: float
    event: Event


class Outbox:
    """One thread adds events and writes the journal, and each receiver's thread takes its own."""

    def __init__(self, journal: Path | None) -> None:
        self._journal, self._lock = journal, threading.Lock()
        self._queues: dict[str, dict[str, Letter]] = defaultdict(dict)
        self._unwritten: list[Letter] = []
        self.dropped: Counter[str] = Counter()
        for line in journal.read_bytes().splitlines() if journal and journal.exists() else ():
            # A kill may have torn the last line. Its event comes again in a replay.
            with suppress(ValueError, TypeError, KeyError):
                self.add(Letter(*json.loads(line)))
        if journal:
            remove_partial_files(journal.parent, journal)
        self._is_stale = True
        # A full disk must not keep the service from starting.
        with suppress(OSError):
            self.tidy()

    def add(self, letter: Letter) -> None:
        with self._lock:
            queue = self._queues[letter.receiver]
            queue.setdefault(letter.event["id"], letter)
            if len(queue) > MOST_WAITING:
                del queue[next(iter(queue))]
                self.dropped[letter.receiver] += 1
                self._is_stale = True
        self._unwritten.append(letter)

    def first(self, receiver: str, count: int) -> list[Letter]:
        with self._lock:
            return [*islice(self._queues[receiver].values(), count)]

    def remove(self, letters: Iterable[Letter]) -> None:
        with self._lock:
            for letter in letters:
                self._queues[letter.receiver].pop(letter.event["id"], None)
                self._is_stale = True

    def counts(self) -> Counter[str]:
        with self._lock:
            return Counter({receiver: len(queue) for receiver, queue in self._queues.items() if queue})

    def write(self) -> None:
        """Must come before a state that has seen these events is saved."""
        letters, self._unwritten = self._unwritten, []
        if letters and self._journal:
            try:
                with self._journal.open("ab") as file:
                    # On a line of its own, even after one that is torn.
                    file.write(b"\n" + _lines(letters))
                    file.flush()
                    os.fsync(file.fileno())
            except OSError:
                self._is_stale = True
                raise

    def tidy(self) -> None:
        """Writes the journal again, with only what still waits."""
        with self._lock:
            is_stale, self._is_stale, self._unwritten = self._is_stale or self._unwritten, False, []
            letters = (
                [letter for queue in self._queues.values() for letter in queue.values()] if is_stale else []
            )
        try:
            if self._journal and letters:
                write_atomically(self._journal, _lines(letters))
            elif self._journal and is_stale:
                self._journal.unlink(missing_ok=True)
        except OSError:
            self._is_stale = True
            raise


def _lines(letters: list[Letter]) -> bytes:
    return "".join(json.dumps(letter) + "\n" for letter in letters).encode()
