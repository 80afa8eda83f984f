"""A series and its scores, with the labelled events and the alarms."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from neuroevo.detectors.base import Detector
from neuroevo.tasks.labelled import Recording

EVENT, ALARM = "#fdb863", "#b2182b"
EVENTS_SHOWN, ROW_EVENTS_SHOWN, CHANNELS_SHOWN = 6, 40, 4
MOST_ROWS = 12_000


def timeline_figure(
    detector: Detector,
    recording: Recording,
    channels: Sequence[str],
    title: str,
    read: Sequence[int] = (),
    scores: np.ndarray | None = None,
) -> Figure:
    """The stretch that holds the first few events, in the first few of the channels that are ``read``."""
    shown = recording.events[: EVENTS_SHOWN if np.diff(recording.events).max() > 1 else ROW_EVENTS_SHOWN]
    drawn = list(read or range(len(channels)))[:CHANNELS_SHOWN]
    channels = [channels[at] for at in drawn]
    margin = 10 * int(np.diff(shown).max())
    start = max(recording.lead_in, shown[0, 0] - margin)
    stop = min(len(recording.rows), shown[-1, 1] + margin, start + MOST_ROWS)
    scores = detector.decision_function(recording.rows[:stop]) if scores is None else scores
    scores, time = scores[start:stop], np.arange(start, stop)

    figure = Figure(figsize=(11, 2.4 + 1.4 * len(channels)), layout="constrained")
    panels = figure.subplots(len(channels) + 1, sharex=True, height_ratios=[1] * len(channels) + [1.4])
    for panel, name, values in zip(panels, channels, recording.rows[start:stop, drawn].T, strict=False):
        panel.plot(time, values, color="#444444", linewidth=0.6)
        panel.set_ylabel(name, parse_math=False)
    events = recording.events[(recording.events[:, 0] < stop)]
    for panel in panels:
        spans = [(first - 0.5, last - first) for first, last in events]
        bands = panel.broken_barh(
            spans, (0, 1), transform=panel.get_xaxis_transform(), color=EVENT, alpha=0.6
        )
    bands.set_label("labelled event")
    alarms, bottom = scores >= detector.threshold_, panels[-1]
    bottom.plot(time, scores, color="#2166ac", linewidth=0.6, label="score")
    bottom.axhline(detector.threshold_, color=ALARM, linestyle="--", linewidth=0.8, label="threshold")
    bottom.plot(time[alarms], scores[alarms], ".", color=ALARM, markersize=4, label="flagged")
    bottom.set(xlabel="row", ylabel="score", xlim=(start, stop))
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    figure.suptitle(title)
    return figure
