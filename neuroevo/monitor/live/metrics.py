"""What Prometheus may scrape. It is worked out when asked for, so that it costs a line nothing."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from neuroevo.errors import InputError
from neuroevo.monitor.live.delivery import Delivery
from neuroevo.monitor.live.events import Events
from neuroevo.monitor.live.health import Health
from neuroevo.monitor.monitor import REPLAYED, UNKNOWN_MACHINE


@dataclass(eq=False)
class Metrics(Collector):
    health: Health
    events: Events
    delivery: Delivery
    failing: Mapping[str, bool]  # by task, such as saving the state

    def collect(self) -> Iterator[Metric]:
        lines, delivery = self.health.lines.copy(), self.delivery
        yield CounterMetricFamily("neuroevo_lines", "Lines read.", lines.total())
        rejected = {(reason,): lines[reason] for reason in ("unreadable", REPLAYED, UNKNOWN_MACHINE)}
        yield _family(
            CounterMetricFamily, "lines_rejected", "Lines that were not scored.", ["reason"], rejected
        )

        pulses = self.health.pulses.copy().items()
        heard = {(name,): pulse.unix_time for name, pulse in pulses if not math.isnan(pulse.unix_time)}
        about = "When each machine's last reading arrived."
        yield _family(GaugeMetricFamily, "last_reading_timestamp_seconds", about, ["machine"], heard)

        alarms = Counter(
            (name, told.timed.alarm.kind, told.timed.alarm.severity, str(told.muted).lower())
            for name, told in self.events
        )
        yield GaugeMetricFamily("neuroevo_open_alarms", "Alarms that are open.", alarms.total())
        labels = ["machine", "kind", "severity", "muted"]
        yield _family(GaugeMetricFamily, "machine_alarms", "Open alarms, by machine.", labels, alarms)

        for kind, name, about, counts in (
            (CounterMetricFamily, "deliveries", "Events that a receiver has taken.", delivery.delivered),
            (CounterMetricFamily, "failed_deliveries", "Attempts that failed.", delivery.failed),
            (CounterMetricFamily, "dropped_events", "Events that were given up.", delivery.outbox.dropped),
            (
                GaugeMetricFamily,
                "waiting_events",
                "Events that wait for a receiver.",
                delivery.outbox.counts(),
            ),
        ):
            yield _family(
                kind,
                name,
                about,
                ["receiver"],
                {(receiver,): counts[receiver] for receiver in delivery.names},
            )
        failing = {(task,): float(is_failing) for task, is_failing in dict(self.failing).items()}
        yield _family(
            GaugeMetricFamily, "failing", "1 if the last attempt at this task failed.", ["task"], failing
        )


def _family(kind: type, name: str, about: str, labels: list[str], values: Mapping[Any, float]) -> Metric:
    family = kind(f"neuroevo_{name}", about, labels=labels)
    for key, value in values.items():
        family.add_metric(key, value)
    return family


@contextmanager
def serving(metrics: Metrics, host: str, port: int) -> Iterator[None]:
    (registry := CollectorRegistry()).register(metrics)
    ProcessCollector(registry=registry)
    try:
        server, _ = start_http_server(port, host, registry)
    except OSError as error:
        raise InputError(f"--metrics cannot listen on {host}, port {port}: {error.strerror}") from error
    try:
        yield
    finally:
        server.shutdown()
        server.server_close()
