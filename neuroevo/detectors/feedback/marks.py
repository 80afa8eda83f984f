"""What is known of each training row. Users give a verdict or none, and an update adds three marks."""

from collections.abc import Iterable

import numpy as np

from neuroevo.metrics.ranges import runs_of

# A doubtful row was in an alarm that got no verdict: it is learnt neither as normal nor as a fault. An oddity
# is a false alarm that was loud and brief. It is not learnt, since that would dull the views. A planned row
# was meant: it is not learnt either, and an alarm on it is neither right nor wrong.
MARKS = ODDITY, FALSE_ALARM, NORMAL, INCIDENT, DOUBTFUL, PLANNED = -2.0, -1.0, 0.0, 1.0, 2.0, 3.0
VERDICTS = {"real": INCIDENT, "false": NORMAL, "planned": PLANNED}
LONGEST_ODDITY, WIDEST_MARGIN = 200, 100


def is_left_out(marks: np.ndarray) -> np.ndarray:
    return (marks >= INCIDENT) | (marks == ODDITY)


def is_false(marks: np.ndarray) -> np.ndarray:
    return marks < NORMAL


def is_telling(marks: np.ndarray) -> np.ndarray:
    return is_false(marks) | (marks == INCIDENT)


def with_margins(marks: np.ndarray) -> np.ndarray:
    """Where views should not learn a series: labels come late and end early, so around each incident too."""
    left_out = is_left_out(marks)
    widened = left_out.copy()
    for start, stop in runs_of(marks == INCIDENT):
        margin = min((stop - start) // 2, WIDEST_MARGIN)
        widened[max(start - margin, 0) : stop + margin] = True
    # Among dense incidents, margins would leave too little to learn from.
    return widened if 2 * (~widened).sum() >= (~left_out).sum() else left_out


def with_verdicts(
    labels: np.ndarray, flags: np.ndarray, alarms: Iterable[tuple[int, int, bool]], leeway: int
) -> np.ndarray:
    """From the labels of rows in time order, and what the detector made of them.

    An alarm is its start, its stop, and whether it was a loud anomaly in a series.
    Labels are often late or short, so an alarm within ``leeway`` rows of an incident is no false one.
    """
    marks = labels.copy()
    # A verdict may be on an alarm that was raised under another budget.
    vouched = [
        (start, stop, False) for start, stop in runs_of(labels == NORMAL) if flags[start:stop].mean() > 0.5
    ]
    for start, stop, is_loud in [*vouched, *alarms]:
        within, is_normal = marks[start:stop], labels[start:stop] == NORMAL
        is_near = (labels[max(start - leeway, 0) : stop + leeway] == INCIDENT).any()
        is_singled_out = np.isnan(labels[max(start - 1, 0) : stop + 1 + leeway]).any()
        # Alarms overlap, so a few rows marked 0 may be another's.
        if 2 * is_normal.sum() >= (~(labels[start:stop] >= INCIDENT)).sum() > 0 and (
            is_singled_out or not is_near
        ):
            within[~(within >= INCIDENT)] = (
                ODDITY if is_loud and len(within) <= LONGEST_ODDITY else FALSE_ALARM
            )
        else:
            within[np.isnan(within)] = DOUBTFUL
    return marks
