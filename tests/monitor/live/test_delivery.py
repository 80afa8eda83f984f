"""Webhooks, Alertmanager and metrics, against a server of the test's own on loopback."""

import base64
import time
import urllib.request
from datetime import datetime
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from neuroevo.monitor.live import delivery, outbox, receivers
from neuroevo.monitor.live import watch as service

SECRET = "s3cr3t"


@pytest.fixture(autouse=True)
def briskly(monkeypatch):
    monkeypatch.setattr(delivery, "FIRST_PAUSE", 0.005)
    monkeypatch.setattr(delivery, "LONGEST_PAUSE", 0.02)
    monkeypatch.setattr(delivery, "IDLE_SECONDS", 0.01)
    monkeypatch.setattr(receivers, "LEAST_FIRING_SECONDS", 0.1)


@pytest.fixture
def feed(pumps):
    return pumps[1].to_json(orient="records", lines=True)


def test_a_webhook_gets_each_event_as_it_is_written(watch, fleet_file, feed, receiver):
    Path("url").write_text(receiver.url.replace("//", f"//me:{SECRET}%21@") + "/hook?key=1\n")
    events = watch(fleet_file, "--webhook", "@url", stdin=feed).events
    assert receiver.taken == events and len({event["id"] for event in events}) == len(events) > 3
    path, headers = receiver.requests[0]
    assert (path, headers["Idempotency-Key"]) == ("/hook?key=1", events[0]["id"])
    assert base64.b64decode(headers["Authorization"].split()[1]).decode() == f"me:{SECRET}!"


@pytest.mark.parametrize("status", [500, 401, 302, None])
def test_events_wait_through_a_restart_and_no_secret_is_kept(
    watch, fleet_file, feed, receiver, free_port, monkeypatch, status
):
    receiver.status, url = status, receiver.url if status else f"http://127.0.0.1:{free_port()}"
    with monkeypatch.context() as patch:
        patch.setattr(service, "LAST_WAIT_SECONDS", 0.05)
        url = url.replace("//", f"//{SECRET}:{SECRET}@") + f"/{SECRET}?key={SECRET}"
        first = watch(fleet_file, "--state", "s", "--webhook", url, stdin=feed)
    assert (
        first.status == 0 and first.err.count("takes no events") == 1 and "They wait in s.outbox" in first.err
    )
    assert SECRET not in first.err and all(
        SECRET.encode() not in path.read_bytes() for path in Path().iterdir()
    )
    with Path("s.outbox").open("a") as journal:
        journal.write('["webhook", 1, {"event": "op')
    receiver.status = 200
    assert not watch(fleet_file, "--state", "s", "--webhook", receiver.url, stdin="").out
    assert receiver.taken == first.events and not Path("s.outbox").exists()


def test_a_receiver_that_hangs_stalls_no_scoring(live, watch, fleet_file, feed, receiver):
    expected = watch(fleet_file, stdin=feed).events
    receiver.may_answer.clear()

    def script(watched):
        watched.send(feed)
        watched.wait_until(lambda: watched.so_far().events == expected, receivers.TIMEOUT_SECONDS)
        assert not receiver.taken
        receiver.may_answer.set()

    live(script, fleet_file, "--events", "--webhook", receiver.url)
    assert receiver.taken == expected


def test_an_event_that_is_always_refused_holds_up_no_other(watch, fleet_file, feed, receiver):
    receiver.status = lambda event: 422 if event["event"] == "opened" else 200
    result = watch(fleet_file, "--webhook", receiver.url, stdin=feed)
    assert receiver.taken == [event for event in result.events if event["event"] != "opened"]
    assert "keeps refusing" in result.err


def test_the_queue_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(outbox, "MOST_WAITING", 3)
    box = outbox.Outbox(tmp_path / "journal")
    for number in range(5):
        box.add(outbox.Letter("webhook", 0, {"id": str(number)}))
    box.write()
    for found in (box, outbox.Outbox(tmp_path / "journal")):
        assert [letter.event["id"] for letter in found.first("webhook", 9)] == ["2", "3", "4"]
    assert box.dropped["webhook"] == 2 and len((tmp_path / "journal").read_text().splitlines()) == 3


@pytest.mark.parametrize(
    "url", [f"ftp://127.0.0.1/{SECRET}", f"127.0.0.1/{SECRET}", f"http://{SECRET}@:x", ""]
)
def test_a_wrong_url_is_refused_without_being_shown(watch, fleet_file, url):
    result = watch(fleet_file, "--alertmanager", url, stdin="")
    assert result.status == 2 and "--alertmanager needs a URL" in result.err and SECRET not in result.err


def alerts_of(receiver):
    return [alert for request in [*receiver.taken] for alert in request]


def is_firing(alert):
    return datetime.fromisoformat(alert["endsAt"]).timestamp() > time.time()


def test_an_alert_keeps_its_labels_is_sent_again_and_resolves_after_a_restart(
    live, watch, fleet_file, feed, receiver, monkeypatch
):
    monkeypatch.setattr(receivers, "RESEND_SECONDS", 0.05)
    lines, flags = (
        feed.splitlines(keepends=True),
        [fleet_file, "--state", "hall.state", "--alertmanager", receiver.url],
    )

    def sending(part):
        def script(watched):
            count = len(receiver.taken)
            watched.send("".join(part))
            watched.wait_until(lambda: len(receiver.taken) > count + 3)

        return script

    (opened, *_) = live(sending(lines[:280]), *flags, "--events").events
    assert not live(sending([]), *flags, "--events").events
    assert all(map(is_firing, alerts_of(receiver)))
    watch(*flags, stdin="".join(lines[280:600]))
    alerts = alerts_of(receiver)
    labels = {"alertname": "NeuroevoAlarm", "feed": "hall", "machine": "=west", "alarm": opened["alarm"]}
    assert all(alert["labels"] == labels and alert["startsAt"] <= alert["endsAt"] for alert in alerts)
    assert not is_firing(alerts[-1]) and alerts[-1]["annotations"]["closed_by"] == "recovered"
    assert {path for path, _ in receiver.requests} == {"/api/v2/alerts"}


def test_an_alarm_that_is_over_before_alertmanager_is_back_still_fires_first(
    live, fleet_file, feed, receiver
):
    receiver.status = 503

    def script(watched):
        watched.send(feed)
        watched.wait_until(lambda: watched.so_far().out.count('"event": "closed"') == 2)
        receiver.status = 200

    live(script, fleet_file, "--events", "--alertmanager", receiver.url + "/api/v2/alerts")
    assert [[*map(is_firing, alerts)] for alerts in receiver.taken] == [[True, True], [False, False]]


def test_metrics_count_lines_alarms_and_failures(live, pumps, fleet_file, feed, receiver, free_port):
    port, receiver.status, started = free_port(), 500, time.time()

    def scrape():
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as response:
            families = text_string_to_metric_families(response.read().decode())
        return {
            (sample.name.removeprefix("neuroevo_"), *sample.labels.values()): sample.value
            for family in families
            for sample in family.samples
        }

    def script(watched):
        lines = feed.splitlines(keepends=True)
        watched.send("".join([*lines[:280], "x\n", lines[0], '{"unit": "new", "flow": 1}\n']))
        watched.wait_until(lambda: receiver.attempts > 1 and scrape()["lines_total",] == 283)
        found, receiver.status = scrape(), 200
        assert [
            found["lines_rejected_total", why] for why in ("unreadable", "replayed", "unknown machine")
        ] == [1, 1, 1]
        assert all(
            started < found["last_reading_timestamp_seconds", name] < time.time()
            for name in set(pumps[1]["unit"])
        )
        assert found["open_alarms",] == 1 and any(
            key[0] == "machine_alarms" and "=west" in key for key in found
        )
        assert found["failed_deliveries_total", "webhook"] >= 1 and found["waiting_events", "webhook"] >= 1

    assert live(script, fleet_file, "--metrics", port, "--webhook", receiver.url).status == 0


def test_a_port_in_use_is_named(watch, fleet_file, receiver):
    result = watch(fleet_file, "--metrics", receiver.server_port, stdin="")
    assert result.status == 2 and f"cannot listen on 127.0.0.1, port {receiver.server_port}" in result.err
