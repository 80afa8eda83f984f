"""One HTML page that needs no network: the alarms that matter, the rows behind them, and what was learnt."""

import base64
import hashlib
import heapq
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any, Self

from neuroevo._runtime.warnings import without_folders
from neuroevo._runtime.words import listed_machines
from neuroevo.detectors.alarms.episodes import SEVERITIES, TimedAlarm
from neuroevo.detectors.fit_notes import WARNED
from neuroevo.reporting import charts
from neuroevo.reporting.sentences import sentence
from neuroevo.reporting.traces import MOST_ALARMS, Trace, importance

SPOOLED_BYTES = 2**25
FIRST_ALARMS = 5
# The outlines share this many values. Past these machines, only the score has one.
MOST_VALUES, FEWEST_BINS, MOST_BINS, MOST_MACHINES = 400_000, 64, 32_768, 50
MOST_NOTES = 30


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
        return heapq.nlargest(MOST_ALARMS, alarms, key=lambda pair: importance(pair[1]))

    def html(self, paths: Sequence[Path], notes: Sequence[str]) -> str:
        """Of the ``paths`` that were read, only the names are shown."""
        import jinja2

        traces, page = sorted(self.traces, key=_trouble, reverse=True), files("neuroevo.reporting") / "page"
        outlines, alarms = _drawn(traces, self.ranked())
        template, style, script = (
            "\n".join((page / name).read_text("utf-8") for name in names)
            for names in (
                ["report.html"],
                ["uPlot.min.css", "report.css"],
                ["uPlot.iife.min.js", "panels.js", "verdicts.js", "report.js"],
            )
        )
        script = f"/*\n{(page / 'uPlot.LICENSE').read_text('utf-8')}*/\n{script}"
        environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
        environment.filters["shown"] = _shown
        environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
        fit_warnings = _fit_warnings(traces)
        return environment.from_string(template).render(
            title=", ".join(path.name for path in paths),
            is_fleet=bool(traces[0].machine),
            figures=_figures(traces),
            notes=_few([note for note in without_folders(notes, paths) if note not in fit_warnings]),
            fit_warnings=_few(fit_warnings),
            traces=traces,
            unscored=dict(zip(self.unscored, without_folders(self.unscored.values(), paths), strict=True)),
            severities=list(SEVERITIES),
            alarms=alarms,
            alarm_count=sum(trace.alarm_count for trace in traces),
            first_alarms=FIRST_ALARMS,
            warned=WARNED,
            data={"recordings": outlines, "alarms": [alarm["data"] for alarm in alarms]},
            style=style,
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )


def _drawn(
    traces: Sequence[Trace], ranked: Sequence[tuple[Trace, TimedAlarm]]
) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """Each trace's outline, and what the page has of each alarm."""
    channels = [
        charts.ranked_channels(recording) if at < MOST_MACHINES else [] for at, recording in enumerate(traces)
    ]
    bins = min(max(MOST_VALUES // sum(len(shown) + 4 for shown in channels), FEWEST_BINS), MOST_BINS)
    windows, outlines, alarms = charts.windows(ranked), [], [dict[str, Any]() for _ in ranked]
    for place, trace in enumerate(traces):
        places = [at for at, (owner, _) in enumerate(ranked) if owner is trace]
        outline, stretches = charts.read_back(trace, [windows[at] for at in places], channels[place], bins)
        outlines.append(
            outline | {"alarms": [(timed.first, timed.first + timed.rows) for timed in trace.highest]}
        )
        for at, rows in zip(places, stretches, strict=True):
            timed, window = ranked[at][1], windows[at]
            during = slice(*(max(timed.first + end - window.start, 0) for end in (0, timed.rows)))
            data: dict[str, Any] = {
                "recording": place,
                "first": timed.first,
                "stop": timed.first + timed.rows,
            }
            data |= {"start": timed.start, "end": timed.end, "named": len(timed.alarm.channels)}
            data |= {"window": charts.exactly(trace, window, rows)} if window.is_drawn else {}
            words = sentence(trace, timed, rows.cut(during, [0]))
            alarms[at] = {"trace": trace, "timed": timed, "sentence": words, "data": data}
    return outlines, alarms


def _trouble(trace: Trace) -> tuple[float, ...]:
    """By the count of the most severe alarms, then of the next, and so on."""
    counts = [trace.severities.get(name, 0) for name in (*SEVERITIES, "")]
    return *counts, max((timed.alarm.score for timed in trace.highest), default=0), trace.flagged / trace.rows


def _figures(traces: Sequence[Trace]) -> dict[str, str]:
    rows, flagged, alarms, unjudged = (
        sum(getattr(trace, name) for trace in traces)
        for name in ("rows", "flagged", "alarm_count", "unjudged")
    )
    figures = {"machines": f"{len(traces):,}"} if len(traces) > 1 else {}
    figures |= {"alarm" if alarms == 1 else "alarms": f"{alarms:,}", "rows": f"{rows:,}"}
    figures |= {"rows flagged": f"{flagged:,} ({flagged / rows:.1%})"}
    return figures | ({"rows not judged": f"{unjudged:,}"} if unjudged else {})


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
