"""The two kinds of receiver: a webhook, and Alertmanager by its API v2."""

import json
import time
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any
from urllib.parse import unquote

import urllib3

from neuroevo.errors import InputError
from neuroevo.monitor.live.events import CLOSED, Event
from neuroevo.monitor.live.outbox import Letter

TIMEOUT_SECONDS = 10
ALERTS_PATH = "/api/v2/alerts"
# Alertmanager keeps no alerts over a restart, so it asks for firing ones again and again, and for resolved
# ones for five minutes. One that is not sent again expires, which outlasts a restart of ours.
RESEND_SECONDS, EXPIRY_SECONDS, RESOLVED_SECONDS = 30, 300, 300
# It tells nobody of an alert that is resolved before it has been passed on.
LEAST_FIRING_SECONDS = 2
ANNOTATIONS = ("severity", "kind", "start", "end", "closed_by")


class Undelivered(Exception):
    """Its message never holds the URL."""

    def __init__(self, why: str, status: int = 0) -> None:
        super().__init__(why)
        self.status = status


class Receiver:
    batch = 1

    def __init__(self, name: str, url: str) -> None:
        self.name = name
        try:
            parts = urllib3.util.parse_url(url.strip())
        except ValueError:
            parts = urllib3.util.Url()
        if parts.scheme not in ("http", "https") or not parts.host:
            raise InputError(f"--{name.split()[0]} needs a URL that starts with http:// or https://")
        self._url, self._pool = parts._replace(auth=None), urllib3.PoolManager()
        self._headers = urllib3.make_headers(user_agent="neuroevo") | {"Content-Type": "application/json"}
        if parts.auth:
            self._headers |= urllib3.make_headers(basic_auth=unquote(parts.auth, "latin-1"))

    def send(self, letters: list[Letter]) -> list[Letter]:
        """Gives those that are done with. It is called every so often even with none."""
        raise NotImplementedError

    def _post(self, content: Any, headers: Mapping[str, str] = {}) -> None:
        """A redirect is not followed, since it may turn into a request without the event."""
        try:
            response = self._pool.request(
                "POST",
                self._url.url,
                body=json.dumps(content).encode(),
                headers={**self._headers, **headers},
                timeout=TIMEOUT_SECONDS,
                retries=False,
                preload_content=False,
            )
        except urllib3.exceptions.HTTPError as error:
            raise Undelivered(_reason(error)) from None
        response.close()
        response.release_conn()
        if not 200 <= response.status < 300:
            raise Undelivered(f"it answered with the status {response.status}", response.status)


class Webhook(Receiver):
    def send(self, letters: list[Letter]) -> list[Letter]:
        for letter in letters:
            self._post(letter.event, {"Idempotency-Key": letter.event["id"]})
        return letters


class Alertmanager(Receiver):
    """``feed`` tells this ``watch`` from others. ``firing`` are the events of alarms already open."""

    batch = 500

    def __init__(self, name: str, url: str, feed: str, firing: Iterable[Event]) -> None:
        super().__init__(name, url)
        path = (self._url.path or "").rstrip("/").removesuffix(ALERTS_PATH) + ALERTS_PATH
        self._url, self._feed = self._url._replace(path=path), feed
        # By alarm: its latest event, when it began to fire here, and when Alertmanager first had it.
        self._events = {event["alarm"]: event for event in firing}
        self._starts = dict.fromkeys(self._events, time.time())
        self._fired: dict[str, float] = {}
        self._resolved: dict[str, tuple[float, dict[str, Any]]] = {}
        self._resend_at = 0.0

    def send(self, letters: list[Letter]) -> list[Letter]:
        now, clock = time.time(), time.monotonic()
        done, firing, ending = list[Letter](), dict[str, Event](), dict[str, Event]()
        for letter in letters:
            alarm = letter.event["alarm"]
            if letter.event["event"] != CLOSED:
                firing[alarm] = letter.event
                ending.pop(alarm, None)
                self._starts.setdefault(alarm, letter.unix_time)
            elif (
                alarm in firing
                or clock - self._fired.get(alarm, -LEAST_FIRING_SECONDS) < LEAST_FIRING_SECONDS
            ):
                continue
            else:
                ending[alarm] = letter.event
            done.append(letter)
        is_due = clock >= self._resend_at
        alerts = {alarm: alert for alarm, (_, alert) in self._resolved.items()} if is_due else {}
        for alarm, event in ((self._events if is_due else {}) | firing | ending).items():
            alerts[alarm] = self._alert(event, now, now if alarm in ending else now + EXPIRY_SECONDS)
        if alerts:
            self._post([*alerts.values()])

        clock = time.monotonic()
        self._resend_at = clock + RESEND_SECONDS if is_due else self._resend_at
        self._events |= firing
        self._fired = dict.fromkeys(firing, clock) | self._fired
        for alarm in ending:
            self._resolved[alarm] = clock, alerts[alarm]
            for known in (self._events, self._starts, self._fired):
                known.pop(alarm, None)
        self._resolved = {
            alarm: (at, alert)
            for alarm, (at, alert) in self._resolved.items()
            if clock - at < RESOLVED_SECONDS and alarm not in firing
        }
        return done

    def _alert(self, event: Event, now: float, end: float) -> dict[str, Any]:
        """Labels identify an alert, so whatever may change is an annotation.

        Times are this computer's, since the readings' may have no zone.
        """
        labels = {
            "alertname": "NeuroevoAlarm",
            "feed": self._feed,
            "machine": event["machine"],
            "alarm": event["alarm"],
        }
        notes = {"summary": event["message"], "channels": ", ".join(event["channels"])}
        notes |= {name: event[name] for name in ANNOTATIONS}
        return {
            "labels": {name: text for name, text in labels.items() if text},
            "annotations": {name: text for name, text in notes.items() if text},
            "startsAt": _stamp(min(self._starts.get(event["alarm"], now), now)),
            "endsAt": _stamp(end),
        }


def _stamp(unix_time: float) -> str:
    return datetime.fromtimestamp(unix_time, UTC).isoformat(timespec="milliseconds")


def _reason(error: Exception) -> str:
    if isinstance(cause := error.__cause__, OSError) and cause.strerror:
        return cause.strerror
    if isinstance(error, urllib3.exceptions.TimeoutError):
        return f"there was no answer in {TIMEOUT_SECONDS} s"
    return (
        "its certificate or encryption failed"
        if isinstance(error, urllib3.exceptions.SSLError)
        else "the connection broke"
    )
