"""Bringing events to receivers, each from its own thread, so that none can stall the scoring or another."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from neuroevo._runtime.words import counted
from neuroevo.monitor.live.events import Event
from neuroevo.monitor.live.outbox import MOST_WAITING, Letter, Outbox
from neuroevo.monitor.live.receivers import Receiver, Undelivered

FIRST_PAUSE, LONGEST_PAUSE, IDLE_SECONDS = 0.5, 30.0, 0.25
# These statuses are about the event itself, which must not hold up all the later ones for ever.
REFUSALS, MOST_REFUSALS = (400, 413, 422), 8
log = logging.getLogger(__name__)


class Delivery:
    def __init__(self, receivers: Sequence[Receiver], journal: Path | None) -> None:
        self.names, self.outbox = [receiver.name for receiver in receivers], Outbox(journal)
        self.delivered: Counter[str] = Counter()
        self.failed: Counter[str] = Counter()
        self._journal, self._is_over = journal, False
        self._wakers = [threading.Event() for _ in receivers]
        self._is_hurried = threading.Event()
        pairs = zip(receivers, self._wakers, strict=True)
        self._threads = [threading.Thread(target=self._serve, args=pair, daemon=True) for pair in pairs]
        for thread in self._threads:
            thread.start()

    def add(self, event: Event) -> None:
        for name, waker in () if event["muted"] else zip(self.names, self._wakers, strict=True):
            self.outbox.add(Letter(name, time.time(), event))
            waker.set()
            if self.outbox.dropped[name] % MOST_WAITING == 1:
                log.warning(
                    "warning: %s events wait for the %s, so the oldest are dropped", f"{MOST_WAITING:,}", name
                )

    def finish(self, patience: float) -> None:
        """Waits as long as deliveries go on, with at most ``patience`` seconds between them."""
        self._is_hurried.set()
        progress, deadline = -1, 0.0
        while any(self.outbox.counts()[name] for name in self.names):
            if progress != self.delivered.total():
                progress, deadline = self.delivered.total(), time.monotonic() + patience
            elif time.monotonic() > deadline:
                break
            time.sleep(0.02)

    def close(self) -> None:
        self._is_over = True
        # An event that is just being taken need not come again.
        for thread, waker in zip(self._threads, self._wakers, strict=True):
            waker.set()
            thread.join(FIRST_PAUSE + IDLE_SECONDS)
        for name, count in self.outbox.counts().items():
            fate = (
                f"They wait in {self._journal}"
                if self._journal
                else "With --state, they would wait for the next start"
            )
            log.warning("warning: the %s has not had %s. %s", name, counted(count, "event"), fate)
        self.outbox.tidy()

    def _serve(self, receiver: Receiver, waker: threading.Event) -> None:
        name, pause, refusals = receiver.name, 0.0, 0
        while not self._is_over:
            waker.clear()
            letters = self.outbox.first(name, receiver.batch)
            try:
                done = receiver.send(letters)
            except Undelivered as error:
                self.failed[name] += 1
                if not pause:
                    log.warning("warning: the %s takes no events, so they wait: %s", name, error)
                refusals = refusals + 1 if error.status in REFUSALS else 0
                if refusals >= MOST_REFUSALS and letters:
                    log.warning(
                        "warning: the %s keeps refusing the event %s, which is dropped",
                        name,
                        letters[0].event["id"],
                    )
                    self.outbox.remove(letters[:1])
                    self.outbox.dropped[name], refusals = self.outbox.dropped[name] + 1, 0
                pause = min(max(2 * pause, FIRST_PAUSE), LONGEST_PAUSE)
                # At the end there is no time for long pauses.
                if self._is_hurried.wait(pause):
                    time.sleep(FIRST_PAUSE)
                continue
            if pause:
                log.info("the %s takes events again", name)
            pause, refusals = 0.0, 0
            self.outbox.remove(done)
            self.delivered[name] += len(done)
            if not done:
                waker.wait(IDLE_SECONDS)
