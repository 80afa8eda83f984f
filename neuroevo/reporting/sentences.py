"""An alarm in the words of the plant: which way a channel went, by how much, and for how long.

Every word is worked out from the readings, and none from the part of the detector that objected.
"""

import math
from collections.abc import Sequence

from neuroevo._runtime.words import counted
from neuroevo.detectors.alarms.episodes import BEYOND_LIMIT, KINDS, MISSING
from neuroevo.reporting.axis import Axis
from neuroevo.reporting.evidence import ChannelEvidence, Evidence, Reading, Side

# What holds for this share of an alarm's readings holds "for" its length, and anything else "at times".
MOSTLY = 0.75
# The lesser side is told too if it has this share of the greater one's energy.
LESSER_SHARE = 0.2
# Steps are told of if they are this many times larger or smaller than at least so many just before.
OTHER_STEPS, LEAST_STEPS = 2.0, 8
# A step is a jump if it is the largest lately, and this many times the usual one.
JUMP = 5.0
MOST_CAUSES = 3
THROUGHOUT, AT_TIMES, ONCE, WITHIN = "for", "at times during", "once in", "within"
UNITS = {"d": 86_400, "h": 3600, "min": 60, "s": 1}
HIGH_OR_LOW = {1: "high", -1: "low"}


def sentence(evidence: Evidence) -> str:
    if not evidence.channels and evidence.timed.alarm.kind == KINDS[MISSING]:
        return f"No reading has come since {evidence.timed.start}, while other machines went on."
    if not evidence.channels:
        return f"The readings were unusual{_lasting(evidence)}."
    if evidence.timed.alarm.kind == KINDS[MISSING]:
        return _silence(evidence)
    first, *others = evidence.channels
    words = f"{_name(evidence, first)} {_account(evidence, first)}"
    ways = {_name(evidence, other): _briefly(evidence, other) for other in others}
    told = [f"{name} was {way}" for name, way in ways.items() if way]
    untold = [name for name, way in ways.items() if not way]
    words += f" With it, {_listed(told)}." if told else ""
    return f"{words} Also involved: {', '.join(untold)}." if untold else words


def span_in_words(axis: Axis, length: float) -> str:
    return duration(length) if axis.is_dated else counted(max(round(length / axis.step), 1), "row")


def duration(seconds: float) -> str:
    """In its two largest units."""
    parts, left = list[str](), round(seconds)
    for unit, size in UNITS.items():
        count, left = divmod(left, size)
        if count or parts:
            parts.append(f"{count} {unit}" if count else "")
    return " ".join(parts[:2]).strip() if seconds >= 10 else f"{seconds:.3g} s"


def _account(evidence: Evidence, own: ChannelEvidence) -> str:
    """What follows the channel's name."""
    trace, kind = evidence.trace, evidence.timed.alarm.kind
    if own.lowest is None or own.highest is None:
        return f"was in alarm{_lasting(evidence)}{', before these rows' if evidence.stop <= 0 else ''}."
    sides = _plain_sides(own)
    if own.counts_values:
        ((value, count),) = own.commonest.most_common(1)
        lasting = _lasting(evidence, _share(count, own))
        if own.channel == trace.schema.context_at:
            return f"was in a state that training never had{lasting}."
        quotes = "".join(_quoted(evidence, own, side.worst) for side in sides[:1] if side.worst)
        stuck = f"{_exact(value)}{_unit(evidence, own)}"
        return f"was stuck at {stuck}{lasting}, so its sensor may have frozen.{quotes}"
    if kind == KINDS[BEYOND_LIMIT] and (words := _beyond_limit(evidence, own, own.lowest, own.highest)):
        return words
    if sides:
        return _outside(evidence, own, sides)
    extent = " to ".join(dict.fromkeys(_exact(end.value) for end in (own.lowest, own.highest)))
    within = ", which is within its normal range" if own.sums[0] == own.count and not _is_outside(own) else ""
    return f"{_movement(evidence, own)} It read {extent}{_unit(evidence, own)}{within}."


def _plain_sides(own: ChannelEvidence) -> list[Side]:
    """Those on which it left its band, the greater first. A stray reading on the other does not count."""
    greater, lesser = sorted(own.sides, key=lambda side: -side.energy)
    return [side for side in (greater, lesser) if side.worst and side.energy >= LESSER_SHARE * greater.energy]


def _is_outside(own: ChannelEvidence) -> bool:
    return any(side.outside for side in own.sides)


def _outside(evidence: Evidence, own: ChannelEvidence, sides: list[Side]) -> str:
    in_turn = sorted(sides, key=lambda side: side.first)
    is_in_turn = len(sides) == 2 and in_turn[0].last < in_turn[1].first
    told = [(side, side.worst) for side in (in_turn if is_in_turn else sides) if side.worst]
    ways = [
        f"too {HIGH_OR_LOW[side.sign]}{_by(evidence, own, worst.distance, side.outside > 1)}"
        for side, worst in told
    ]
    quotes = "".join(_quoted(evidence, own, worst) for _, worst in told)
    if len(sides) == 1:
        is_once = sides[0].outside == 1 < own.count
        when = ONCE if is_once else _share(sides[0].outside, own)
        return f"was {ways[0]}{_lasting(evidence, when)}.{quotes}"
    joined = " and then ".join(ways) if is_in_turn else f"both {' and '.join(ways)}"
    return f"was {joined}{_lasting(evidence, WITHIN)}.{quotes}"


def _beyond_limit(evidence: Evidence, own: ChannelEvidence, lowest: Reading, highest: Reading) -> str:
    if (known := evidence.trace.knowledge) is None:
        return ""
    floor, ceiling = known.lowest[own.channel], known.highest[own.channel]
    breaches = [
        (highest.value - ceiling, "above", ceiling, highest),
        (floor - lowest.value, "below", floor, lowest),
    ]
    if not (breaches := [breach for breach in breaches if breach[0] > 0]):
        return ""
    excess, way, limit, worst = max(breaches, key=lambda breach: breach[0])
    is_always = lowest.value > ceiling or highest.value < floor
    by, lasting = (
        _by(evidence, own, excess, own.count > 1),
        _lasting(evidence, THROUGHOUT if is_always else AT_TIMES),
    )
    unit = _unit(evidence, own)
    read = f"{_when(evidence, worst)} it read {_exact(worst.value)}{unit}"
    return f"was {way} its limit of {limit:.15g}{unit}{by}{lasting}. {read}."


def _movement(evidence: Evidence, own: ChannelEvidence) -> str:
    """Of a channel that did not plainly leave its band."""
    now, before, lasting = own.steps, own.steps_before, _lasting(evidence)
    can_compare, is_long = before.count >= LEAST_STEPS, now.count >= LEAST_STEPS
    if can_compare and is_long and max(now.mean, before.mean) > OTHER_STEPS * min(now.mean, before.mean):
        way = "more" if now.mean > before.mean else "less"
        steps = f"{_amount(now.mean)} a step, against {_amount(before.mean)} just before"
        return f"moved {way} than usual{lasting}: by {steps}."
    if can_compare and abs(now.largest) > max(abs(before.largest), JUMP * before.mean):
        way, by = "rose" if now.largest > 0 else "fell", _by(evidence, own, abs(now.largest), False)
        return f"{way}{by} in one step, and was unusual{lasting}."
    count, read, expected = own.sums
    for side in own.sides:
        if count and side.count >= MOSTLY * own.count and side.sign * (read - expected) > 0:
            by = _by(evidence, own, abs(read - expected) / count, False) + (
                " on average" if count > 1 else ""
            )
            return f"was on the {HIGH_OR_LOW[side.sign]} side{by}{lasting}."
    return (
        f"followed an unusual pattern{lasting}."
        if evidence.trace.is_series
        else "was unusual for its record."
    )


def _briefly(evidence: Evidence, own: ChannelEvidence) -> str:
    """Nothing for a channel that is expected from the first, whose fault could make it look wrong."""
    if evidence.channels[0].channel in evidence.trace.ties.get(own.channel, ()):
        return ""
    ways = [f"too {HIGH_OR_LOW[side.sign]}" for side in _plain_sides(own)]
    return f"both {' and '.join(ways)}" if len(ways) > 1 else "".join(ways)


def _silence(evidence: Evidence) -> str:
    silent = [_name(evidence, own) for own in evidence.channels if own.count == own.at_ends]
    partly = [_name(evidence, own) for own in evidence.channels if own.count > own.at_ends]
    told = [f"{_listed(silent)} sent no readings{_lasting(evidence)}."] if silent else []
    told += [f"{_listed(partly)} gave no usable readings{_lasting(evidence, AT_TIMES)}."] if partly else []
    return " ".join(told)


def _quoted(evidence: Evidence, own: ChannelEvidence, reading: Reading) -> str:
    trace, (_, value, expected, width, row) = evidence.trace, reading
    # To about a hundredth of the band, and finely enough to show the reading outside it.
    gap = min(width, 10 * (reading.distance - width)) if width > 0 else math.inf
    decimals = 1 - math.floor(math.log10(gap)) if gap < math.inf else 12
    low, middle, high = (f"{round(expected + side * width, decimals) + 0:.15g}" for side in (-1, 0, 1))
    causes = [
        f"{trace.schema.features[at]} at "
        + (repr(trace.states[int(row[at])]) if at == trace.schema.context_at else _exact(row[at], 4))
        for at in trace.causes.get(own.channel, ())[:MOST_CAUSES]
        if math.isfinite(row[at])
    ]
    digits = decimals + 1 + math.floor(math.log10(abs(value))) if 0 < abs(value) < math.inf else 0
    read = (
        f"{_when(evidence, reading)} it read {_exact(value, min(max(digits, 7), 15))}{_unit(evidence, own)}"
    )
    conditions = f" with {_listed(causes)}" if causes else ""
    return f" {read}, where about {middle} ({low} to {high}) was expected{conditions}."


def _share(count: int, own: ChannelEvidence) -> str:
    return THROUGHOUT if count >= MOSTLY * own.count else AT_TIMES


def _lasting(evidence: Evidence, when: str = THROUGHOUT) -> str:
    if not evidence.trace.is_series:
        return ""
    so_far = " so far" if evidence.timed.alarm.is_open and evidence.trace.has_present else ""
    axis, is_gap = evidence.trace.axis, evidence.timed.alarm.kind == KINDS[MISSING]
    # A row stands for one step. A gap is timed from the reading before it to the one after.
    outer = max(own.at_ends for own in evidence.channels) if is_gap and evidence.channels else 0
    steps = 1 - (min(outer, 1) if axis.is_dated else outer)
    length = span_in_words(axis, evidence.end - evidence.start + steps * axis.step)
    return f" {when} {length}{so_far}"


def _by(evidence: Evidence, own: ChannelEvidence, size: float, is_most: bool) -> str:
    amount = f"{'up to ' if is_most else ''}{_amount(size)}{_unit(evidence, own)}"
    return f" by {amount}" if math.isfinite(size) else ""


def _when(evidence: Evidence, reading: Reading) -> str:
    return f"At {reading.label}" if evidence.trace.has_times else f"In row {reading.label}"


def _name(evidence: Evidence, own: ChannelEvidence) -> str:
    return evidence.trace.schema.features[own.channel]


def _unit(evidence: Evidence, own: ChannelEvidence) -> str:
    unit = evidence.trace.schema.units.get(_name(evidence, own))
    return f" {unit}" if unit else ""


def _amount(size: float) -> str:
    return _exact(size, 3)


def _exact(value: float, digits: int = 7) -> str:
    """Without an exponent, unless it would be very long."""
    return f"{float(f'{value:.{digits}g}') + 0:.15g}"


def _listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
