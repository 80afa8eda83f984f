"""One HTML page that needs no network: the alarms that matter, the rows behind them, and what was learnt."""

import base64
import hashlib
import heapq
import json
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any, NamedTuple, Self

import numpy as np

from neuroevo._runtime.warnings import without_folders
from neuroevo._runtime.words import counted, listed_machines
from neuroevo.detectors.alarms.episodes import SEVERITIES, TimedAlarm
from neuroevo.detectors.fit_notes import WARNED
from neuroevo.reporting import charts
from neuroevo.reporting.evidence import Evidence
from neuroevo.reporting.sentences import sentence, span_in_words
from neuroevo.reporting.traces import MOST_ALARMS, Trace

SPOOLED_BYTES = 2**25
FIRST_ALARMS = 5
# Past these machines, only the channels behind alarms are drawn.
MOST_MACHINES = 50
MOST_NOTES = 30
SCRIPTS = ["uPlot.iife.min.js", "recording.js", "ticks.js", "charts.js", "verdicts.js", "report.js"]


class Report:
    """Gathers scored tables piece by piece, in memory that does not grow with their length."""

    def __init__(self, keeps_rows: bool = True) -> None:
        self.spool = SpooledTemporaryFile(SPOOLED_BYTES) if keeps_rows else None  # noqa: SIM115
        self.traces: list[Trace] = []
        # Why each of a fleet's other machines has no trace.
        self.unscored: Mapping[str, str] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.spool:
            self.spool.close()

    def ranked(self) -> list[tuple[Trace, TimedAlarm]]:
        alarms = ((trace, timed) for trace in self.traces for timed in trace.highest)
        return heapq.nlargest(MOST_ALARMS, alarms, key=lambda pair: pair[0].importance(pair[1]))

    def html(self, paths: Sequence[Path], notes: Sequence[str]) -> str:
        """Of the ``paths`` that were read, only the names are shown."""
        import jinja2

        standings = sorted(map(Standing.of, self.traces), key=lambda standing: standing.trouble, reverse=True)
        traces, page = [standing.trace for standing in standings], files("neuroevo.reporting") / "page"
        recordings, cards = _read_back(standings, self.ranked())
        template, style, script = (
            "\n".join((page / name).read_text("utf-8") for name in names)
            for names in (["report.html"], ["uPlot.min.css", "report.css"], SCRIPTS)
        )
        script = f"/*\n{(page / 'uPlot.LICENSE').read_text('utf-8')}*/\n{script}"
        environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
        environment.filters["shown"] = _shown
        environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
        title, fit_warnings = ", ".join(path.name for path in paths), _fit_warnings(traces)
        notes = [note for note in without_folders(notes, paths) if note not in fit_warnings]
        # The browser keeps marks under this. Times tell two files' alarms apart, and row numbers do not.
        sentences = [] if traces[0].axis.is_dated else [card.sentence for card in cards]
        identity = json.dumps([title, traces[0].schema.features, traces[0].is_scan, sentences])
        return environment.from_string(template).render(
            title=title,
            is_fleet=bool(traces[0].machine),
            noun="unusual stretch" if traces[0].is_scan else "alarm",
            nouns="unusual stretches" if traces[0].is_scan else "alarms",
            counts=_counts(traces),
            notes=_few([*notes, *_warming(traces)]),
            fit_warnings=_few(fit_warnings),
            standings=standings,
            unscored=dict(zip(self.unscored, without_folders(self.unscored.values(), paths), strict=True)),
            cards=cards,
            first_alarms=FIRST_ALARMS,
            warned=WARNED,
            data={
                "key": hashlib.sha256(identity.encode()).hexdigest(),
                "recordings": recordings,
                "alarms": [card.data for card in cards],
            },
            style=style,
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )


class Standing(NamedTuple):
    """How a machine stands: whether it is in alarm, and how severe and how long its worst alarms are."""

    trace: Trace
    spans: np.ndarray  # of its highest alarms
    is_open: bool
    severity: str
    length: float  # of all that are as bad as the worst, on the axis

    @classmethod
    def of(cls, trace: Trace) -> Self:
        spans = trace.spans()
        if not trace.highest:
            return cls(trace, spans, False, "", 0.0)
        (is_open, rank, *_), worst = trace.importance(trace.highest[0]), trace.highest[0].alarm
        as_bad = spans[[trace.importance(timed)[:2] == (is_open, rank) for timed in trace.highest]]
        # Time that two alarms share counts once.
        starts, stops = np.sort(as_bad[:, 0]), np.sort(as_bad[:, 1]) + trace.axis.step
        length = (stops - np.maximum(starts, np.append(-np.inf, stops[:-1]))).sum()
        return cls(trace, spans, bool(is_open), worst.severity, float(length))

    @property
    def trouble(self) -> tuple[float, ...]:
        severity = SEVERITIES.get(self.severity, 0.0) if self.trace.highest else -1.0
        if self.trace.is_scan and self.trace.highest:
            return self.trace.importance(self.trace.highest[0])
        return self.is_open, severity, self.length, self.trace.flagged / max(self.trace.rows, 1)

    @property
    def lasted(self) -> str:
        return span_in_words(self.trace.axis, self.length)


class Card(NamedTuple):
    """An alarm as the page lists it."""

    trace: Trace
    timed: TimedAlarm
    sentence: str
    overlaps: int
    importance: tuple[float, ...]
    data: dict[str, Any]  # for the page's scripts


def _read_back(
    standings: Sequence[Standing], ranked: Sequence[tuple[Trace, TimedAlarm]]
) -> tuple[list[dict[str, Any]], list[Card]]:
    """Each trace's chart, and the cards of the ``ranked`` alarms."""
    traces = [standing.trace for standing in standings]
    channels = [charts.drawn_channels(trace, at < MOST_MACHINES) for at, trace in enumerate(traces)]
    chosen, recordings, cards = {id(timed) for _, timed in ranked}, [], list[Card]()
    for at, allowed in enumerate(charts.rows_allowed(traces, channels)):
        trace, spans = standings[at][:2]
        listed = [
            Evidence(trace, timed, span)
            for timed, span in zip(trace.highest, spans, strict=True)
            if id(timed) in chosen
        ]
        chart = charts.Chart(trace, channels[at], allowed, listed)
        for stretch in trace.stretches():
            chart.add(stretch)
            for evidence in listed:
                evidence.add(stretch)
        recordings.append(chart.to_page())
        cards += (_card(evidence, at, channels[at], spans) for evidence in listed)
    return recordings, sorted(cards, key=lambda card: card.importance, reverse=True)


def _card(evidence: Evidence, recording: int, drawn: list[int], spans: np.ndarray) -> Card:
    trace, timed = evidence.trace, evidence.timed
    overlaps = int(((spans[:, 0] <= evidence.end) & (spans[:, 1] >= evidence.start)).sum()) - 1
    data = {
        "recording": recording,
        "machine": trace.machine,
        "start": timed.start,
        "end": timed.end,
        "from": evidence.start,
        "to": evidence.end,
        "severity": timed.alarm.severity,
        "names": timed.alarm.channels,
        "channels": [drawn.index(own.channel) for own in evidence.channels if own.channel in drawn],
    }
    # By its time, since a gap has hardly any rows.
    importance = trace.importance(timed, evidence.end - evidence.start + trace.axis.step)
    return Card(trace, timed, sentence(evidence), overlaps if trace.is_series else 0, importance, data)


def _counts(traces: Sequence[Trace]) -> dict[str, int]:
    return {
        "alarms": sum(trace.alarm_count for trace in traces),
        "open": sum(trace.open_alarms for trace in traces if trace.has_present),
        "rows": sum(trace.rows for trace in traces),
        "unchecked": sum(trace.unchecked for trace in traces),
    }


def _warming(traces: Sequence[Trace]) -> list[str]:
    rows = max(trace.warming for trace in traces)
    note = "Some checks need earlier readings, so a subtle fault may be missed in the first {}."
    return [note.format(counted(rows, "row"))] if rows else []


def _fit_warnings(traces: Sequence[Trace]) -> list[str]:
    whose: dict[str, list[str]] = {}
    for trace in traces:
        for warning in trace.learnt.get(WARNED, ()):
            whose.setdefault(warning, []).append(trace.machine)
    return [
        f"{listed_machines(names)}: {warning}" if names[0] else warning for warning, names in whose.items()
    ]


def _few(notes: list[str]) -> list[str]:
    if len(notes) <= MOST_NOTES:
        return notes
    return [*notes[:MOST_NOTES], f"and {len(notes) - MOST_NOTES:,} more"]


def _shown(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.4g}"
    return "none" if value is None else str(value)
