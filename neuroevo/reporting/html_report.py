"""One HTML page that needs no network: the score and the channels, the alarms, and what was learnt."""

import base64
import hashlib
import heapq
from collections import Counter
from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np

from neuroevo.detectors.alarms.episodes import TimedAlarm
from neuroevo.detectors.streams import Judged
from neuroevo.reporting.envelope import Envelope

MOST_CHANNELS = 24
MOST_ALARMS = 1_000
# Room for the difference of two values in float32, which the page reads.
LARGEST = 1e37


class Report:
    """Gathers a scored table piece by piece, in memory that does not grow with its length."""

    def __init__(self, channels: Sequence[str], threshold: float) -> None:
        self._channels, self._threshold = list(channels), threshold
        self._envelope = Envelope(len(channels) + 1)
        self.highest: list[TimedAlarm] = []
        self.alarm_count = self.flagged = 0

    def extend(self, times: Sequence[str], values: np.ndarray, scores: np.ndarray, flags: np.ndarray) -> None:
        """``times`` is empty for a table without them."""
        self._envelope.extend(np.column_stack([scores, values]), flags, times)
        self.flagged += int(flags.sum())

    def add_judged(self, labels: Sequence[str], values: np.ndarray, judged: Judged) -> None:
        """In time order."""
        order = judged.order
        if len(order):
            self.extend(
                labels and [labels[at] for at in order],
                values[order],
                judged.scores[order],
                judged.flags[order],
            )

    def add_alarms(self, alarms: Sequence[TimedAlarm], offset: int = 0) -> None:
        """``offset`` takes an alarm's place in its stream to its place on the page."""
        self.alarm_count += len(alarms)
        moved = [*self.highest, *(timed._replace(first=timed.first + offset) for timed in alarms)]
        self.highest = heapq.nlargest(MOST_ALARMS, moved, key=lambda timed: timed.alarm.score)

    def html(self, title: str, learnt: Mapping[str, Any], notes: Sequence[str]) -> str:
        envelope, drawn = self._envelope, self._drawn_channels()
        page = files("neuroevo.reporting") / "page"
        template, style, script = (
            (page / f"report.{suffix}").read_text("utf-8") for suffix in ("html", "css", "js")
        )
        environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
        environment.filters["shown"] = _shown
        return environment.from_string(template).render(
            title=title,
            figures={
                "rows": f"{envelope.rows:,}",
                "alarm" if self.alarm_count == 1 else "alarms": f"{self.alarm_count:,}",
                "rows flagged": f"{self.flagged:,} ({self.flagged / max(envelope.rows, 1):.1%})",
                "threshold": _shown(self._threshold),
            },
            notes=notes,
            step=envelope.step,
            hidden_channels=len(self._channels) - len(drawn),
            alarms=self.highest,
            alarm_count=self.alarm_count,
            learnt=learnt,
            chart={
                "step": envelope.step,
                "threshold": self._threshold,
                "labels": [label[:60] for label in envelope.labels],
                "flagged": _packed(envelope.flagged_share),
                "alarms": [(timed.first, timed.first + timed.rows) for timed in self.highest],
                "series": [
                    self._series("score", 0),
                    *(self._series(self._channels[at], at + 1) for at in drawn),
                ],
            },
            style=style,
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )

    def _drawn_channels(self) -> Sequence[int]:
        everything = range(len(self._channels))
        if len(everything) <= MOST_CHANNELS:
            return everything
        named = Counter(name for timed in self.highest for name in timed.alarm.channels)
        return sorted(everything, key=lambda at: -named[self._channels[at]])[:MOST_CHANNELS]

    def _series(self, name: str, column: int) -> dict[str, Any]:
        """Less its median, so that float32 keeps small changes in a large reading."""
        low, high = (
            np.clip(end[:, column], -LARGEST, LARGEST) for end in (self._envelope.low, self._envelope.high)
        )
        offset = 0.0 if np.isnan(low).all() else float(np.nanmedian(low))
        series = {"name": name, "offset": offset, "low": _packed(low - offset)}
        return series | ({"high": _packed(high - offset)} if self._envelope.step > 1 else {})


def _packed(values: np.ndarray) -> str:
    return base64.b64encode(values.astype("<f4").tobytes()).decode()


def _shown(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.4g}"
    return "none" if value is None else str(value)
