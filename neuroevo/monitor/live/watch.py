"""Scoring a live feed, and keeping its state safe however the command ends.

An event is written out before any state that has seen it is saved. So after a kill, a replay of the input
tells again what the saved state had not seen, and loses nothing.
"""

import json
import logging
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from neuroevo._runtime import storage
from neuroevo.detectors.alarms.episodes import TimedAlarm
from neuroevo.errors import InputError
from neuroevo.monitor.alarm_list import GrowingList
from neuroevo.monitor.fleet import Machines
from neuroevo.monitor.live.delivery import Delivery
from neuroevo.monitor.live.events import CLOSED, Event, Events
from neuroevo.monitor.live.health import Health
from neuroevo.monitor.live.mutes import Mutes
from neuroevo.monitor.live.process import TICK_SECONDS, Input, Signals, WatchedFile
from neuroevo.monitor.live.receivers import Alertmanager, Receiver, Webhook
from neuroevo.monitor.monitor import Monitor
from neuroevo.monitor.sinks import ScoresSink, Sink
from neuroevo.tables.options import ReadOptions
from neuroevo.tables.read import live_table

SAVE_SECONDS = 5
# A large fleet waits this many times as long as its last save took.
SAVE_PAUSES = 20
# For a receiver that takes nothing: at the end of the input, and after a signal.
LAST_WAIT_SECONDS, HURRIED_WAIT_SECONDS = 10, 3
log = logging.getLogger(__name__)


class Settings(NamedTuple):
    """The flags of ``watch``."""

    state: Path | None = None
    alarms: Path | None = None
    events: bool = False
    mute: Path | None = None
    reload: bool = False
    metrics: tuple[str, int] | None = None
    alertmanager: Sequence[str] = ()
    webhook: Sequence[str] = ()


def watch(machines: Machines, options: ReadOptions, settings: Settings) -> str | None:
    """Standard output gets the scores, or the events. Returns what still waits for history."""
    with Signals(settings.reload) as signals, ExitStack() as stack:
        return _Service(machines, options, settings, signals, stack).run()


class _Service:
    def __init__(
        self, machines: Machines, options: ReadOptions, settings: Settings, signals: Signals, stack: ExitStack
    ) -> None:
        self._machines, self._options, self._settings, self._signals = machines, options, settings, signals
        detectors, state = machines.detectors, settings.state
        self._watched = [
            WatchedFile(path) for path in (detectors.path, settings.mute) if path and settings.reload
        ]
        self._list = settings.alarms and GrowingList(settings.alarms, bool(detectors.by))
        self._events = Events(machines, Mutes(settings.mute, detectors, options.day_first), self._tell)
        self._health = Health(machines, self._events)
        self._check = detectors.check(options)
        self._monitor: Monitor | None = None
        if state and (fields := machines.of_watch):
            with storage.checking(state):
                self._events.restore(fields["alarms"])
                self._events.covered.update(map(str, fields["covered"]))
                self._health.restore(fields["health"])
        self._health.start()
        self._failing: dict[str, bool] = {}
        self._delivery = Delivery(self._receivers(), state and state.with_name(f"{state.name}.outbox"))
        stack.callback(self._delivery.close)
        if settings.metrics:
            from neuroevo.monitor.live.metrics import Metrics, serving

            stack.enter_context(
                serving(Metrics(self._health, self._events, self._delivery, self._failing), *settings.metrics)
            )
        self._input, self._has_news, self._is_whole = Input(self._tick), False, True
        self._ticked_at = self._saved_at = time.monotonic()
        self._save_pause, self._has_told = 0.0, False

    def run(self) -> str | None:
        machines, settings = self._machines, self._settings
        sinks: list[Sink] = [self._events, self._health]
        if not settings.events:
            sinks.append(ScoresSink(sys.stdout, bool(machines.detectors.by)))
        try:
            with self._step():
                self._events.close_orphans(machines.accepts)
            table = live_table(
                self._input.read, self._options, machines.detectors.schema.options, self._check
            )
            self._monitor = monitor = Monitor(machines, table, self._options, sinks)
            for block in table.blocks:
                with self._step():
                    monitor.feed(block)
                    self._has_news = True
            with self._step():
                monitor.finish(waits_for_sensors=bool(settings.state))
            return monitor.waiting_for_history()
        finally:
            self._finish()

    @contextmanager
    def _step(self) -> Iterator[None]:
        """Work that a signal does not cut short.

        If something else does, the state may have seen an event that nobody was told of, so it is not saved.
        """
        with self._signals.held_back():
            self._is_whole = False
            try:
                yield
            except (InputError, BrokenPipeError) as error:
                self._is_whole = isinstance(error, InputError) or not self._settings.events
                raise
            with self._attempt("queue events"):
                self._delivery.outbox.write()
            if self._list:
                with self._attempt("list alarms"):
                    self._list.write()
            self._is_whole = True

    def _tick(self) -> None:
        if (passed := time.monotonic() - self._ticked_at) < TICK_SECONDS:
            return
        with self._step():
            self._ticked_at += passed
            if not self._input.is_file:
                # Time in which this process did not listen is nobody's silence.
                self._health.tick(min(passed, 4 * TICK_SECONDS))
            if self._monitor:
                self._monitor.tell_problems()
            self._reload_if_asked()
            # Soon after an event, so that a kill leaves no receiver with an alarm that the state lacks.
            if self._ticked_at >= self._saved_at + max(
                self._save_pause, 0 if self._has_told else SAVE_SECONDS
            ):
                started = time.monotonic()
                with self._attempt("save the state"):
                    self._save()
                self._saved_at, self._has_told = time.monotonic(), False
                self._save_pause = SAVE_PAUSES * (self._saved_at - started)

    def _finish(self) -> None:
        try:
            with self._signals.held_back():
                self._has_news = self._is_whole
                self._save()
                if self._list:
                    for machine, told in self._events:
                        self._list.add(machine, told.timed)
                    self._list.write()
        finally:
            self._delivery.finish(HURRIED_WAIT_SECONDS if self._signals.received else LAST_WAIT_SECONDS)

    def _save(self) -> None:
        self._delivery.outbox.tidy()
        if self._list:
            self._list.write()
        if self._settings.state and self._has_news:
            self._machines.of_watch = {
                "alarms": self._events.to_fields(),
                "health": self._health.to_fields(),
                "covered": sorted(self._events.covered),
            }
            self._machines.save(self._settings.state)
            self._has_news = False

    def _tell(self, event: Event, timed: TimedAlarm) -> None:
        self._has_news = self._has_told = True
        self._delivery.add(event)
        if self._list and event["event"] == CLOSED:
            self._list.add(event["machine"] or "", timed)
        if self._settings.events:
            # One write, so that a kill cannot leave half a line.
            sys.stdout.write(json.dumps(event) + "\n")
            sys.stdout.flush()
        else:
            log.info("%salarm %s: %s", "muted " if event["muted"] else "", event["event"], event["message"])

    def _reload_if_asked(self) -> None:
        is_asked, self._signals.wants_reload = self._signals.wants_reload, False
        steps: list[tuple[str, Callable[[], None]]] = [
            ("detector", self._reload_detector),
            ("mute file", self._reload_mutes),
        ]
        for watched, (what, reload) in zip(self._watched, steps, strict=False):
            if watched.has_changed() or is_asked:
                with self._attempt(f"reload the {what}", "so the old one stays in use"):
                    reload()
                    log.info("reloaded %s", watched.path)

    def _reload_detector(self) -> None:
        detectors = self._machines.detectors.reopened()
        if self._monitor:
            self._monitor.replace(detectors)
        else:
            self._machines.replace(detectors)
        self._check.expect(detectors.schema, detectors.by, detectors.required)
        self._has_news = True
        self._events.close_orphans()
        self._health.start()
        if self._settings.mute:
            # It is read by the fleet's names.
            with self._attempt("reload the mute file", "so the old one stays in use"):
                self._reload_mutes()

    def _reload_mutes(self) -> None:
        self._events.mutes = Mutes(self._settings.mute, self._machines.detectors, self._options.day_first)

    @contextmanager
    def _attempt(self, task: str, outcome: str = "and goes on") -> Iterator[None]:
        """A full disk or a bad file is no reason to stop raising alarms."""
        try:
            yield
        except BrokenPipeError:
            raise
        except (OSError, InputError) as error:
            if isinstance(error, InputError) or not self._failing.get(task):
                log.warning("warning: watch could not %s, %s: %s", task, outcome, error)
            self._failing[task] = True
        else:
            self._failing[task] = False

    def _receivers(self) -> list[Receiver]:
        settings = self._settings
        feed = (settings.state or self._machines.detectors.path).stem
        firing = [told.event for _, told in self._events if told.event and not told.muted]
        return [
            *(
                Alertmanager(_numbered("alertmanager", at), url, feed, firing)
                for at, url in enumerate(settings.alertmanager)
            ),
            *(Webhook(_numbered("webhook", at), url) for at, url in enumerate(settings.webhook)),
        ]


def _numbered(kind: str, at: int) -> str:
    return f"{kind} {at + 1}" if at else kind
