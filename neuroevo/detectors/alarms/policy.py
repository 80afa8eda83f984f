"""Budgets and durations as users write them, turned into rows."""

import re
from numbers import Real

from neuroevo.detectors.alarms.episodes import Policy
from neuroevo.errors import InputError
from neuroevo.tables.grid import DAY, Clock

SECONDS = {
    **dict.fromkeys(("s", "sec", "second"), 1.0),
    **dict.fromkeys(("min", "minute"), 60.0),
    **dict.fromkeys(("h", "hr", "hour"), 3600.0),
    **dict.fromkeys(("d", "day"), DAY),
    **dict.fromkeys(("w", "wk", "week"), 7 * DAY),
    "month": 365.25 * DAY / 12,
    "year": 365.25 * DAY,
}
NUMBER = r"(?:[1-9]\d{0,2}(?:[,_ ]\d{3})+|\d+)(?:\.\d+)?(?:e\d+)?"
SPAN = re.compile(rf"(?P<count>{NUMBER})? *(?P<unit>[a-z]*)")
BUDGET = re.compile(rf"(?:(?P<alarms>{NUMBER}) *(?:/|per|in|an?) *)?(?P<span>.+)")
EXAMPLES = {"false_alarms": '"1/week" or "1/10000 rows"', "least_duration": '"5 min" or "10 rows"'}
MOST_ROWS = 1e12

Setting = str | float | None


def check_policy(false_alarms: Setting, least_duration: Setting) -> None:
    """Whatever can be told without the data."""
    _budget(false_alarms)
    _span("least_duration", least_duration, least_duration)


def policy_of(false_alarms: Setting, least_duration: Setting, clock: Clock | None) -> Policy:
    budget = _rows("false_alarms", false_alarms, _budget(false_alarms), clock)
    least = _rows(
        "least_duration", least_duration, _span("least_duration", least_duration, least_duration), clock
    )
    if budget is not None and budget < 2:
        raise InputError(
            f"false_alarms={false_alarms!r} is one in {budget:.2g} rows: ask for fewer, as in 1/10000 rows"
        )
    return Policy(budget and min(budget, MOST_ROWS), round(min(least or 1, MOST_ROWS)))


def _budget(setting: Setting) -> tuple[float, bool] | None:
    found = BUDGET.fullmatch(setting.strip().casefold()) if isinstance(setting, str) else None
    alarms, span = _number(found["alarms"]) if found else 1, found["span"] if found else setting
    between = _span("false_alarms", setting, span if alarms else "")
    return between and (between[0] / alarms, between[1])


def _span(name: str, setting: Setting, span: Setting) -> tuple[float, bool] | None:
    """A size, and whether that is in seconds rather than rows."""
    if span is None:
        return None
    if isinstance(span, Real) and not isinstance(span, bool) and float(span) > 0:
        return float(span), False
    if isinstance(span, str) and span.strip() and (found := SPAN.fullmatch(span.strip().casefold())):
        count, unit = _number(found["count"]), found["unit"]
        unit = unit.removesuffix("s") if len(unit) > 2 else unit
        if count and (unit in ("", "row") or unit in SECONDS):
            return count * SECONDS.get(unit, 1), unit in SECONDS
    raise InputError(f"{name} must be like {EXAMPLES[name]}, not {setting!r}")


def _number(text: str | None) -> float:
    return float(re.sub("[,_ ]", "", text or "1"))


def _rows(name: str, setting: Setting, span: tuple[float, bool] | None, clock: Clock | None) -> float | None:
    if span is None or not span[1]:
        return span and span[0]
    if not (clock and clock.dated):
        raise InputError(
            f"{name}={setting!r} needs a series whose training data had evenly spaced dates or times: "
            'count in rows instead, as in "1/10000 rows" or "10 rows"'
        )
    return span[0] / clock.step
