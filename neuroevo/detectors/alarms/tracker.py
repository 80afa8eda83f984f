"""Opening and closing a series' alarms, so that one fault is one alarm. docs/alarms.md has the rules."""

import math
from collections.abc import Mapping
from typing import NamedTuple, Protocol

import numpy as np

from neuroevo._runtime.jit import Record, hot, of_fixed_types
from neuroevo.detectors.alarms import channels as watching
from neuroevo.detectors.alarms.budget import Budget, note_novelty
from neuroevo.detectors.alarms.calibration import Calibration
from neuroevo.detectors.alarms.channels import BLOCKS, CHANNEL, TOLD, TRAITS, WATCHING
from neuroevo.detectors.alarms.episodes import (
    ACCEPTED,
    ANOMALY,
    BEYOND_LIMIT,
    FROZEN,
    KINDS,
    MISSING,
    NEW_STATE,
    PROMPT_SPAN,
    RECOVERED,
    ROUNDED,
    SEVERITIES,
    Episode,
    Knowledge,
    Policy,
)
from neuroevo.detectors.alarms.gauges import GAUGES, JUMP, LASTING, MEMORY, PREDICTORS
from neuroevo.detectors.alarms.stalls import STALL, STALLING, note_reading, rows_until_missing
from neuroevo.detectors.stored_arrays import as_records, as_table, record_type

ALARM = record_type(
    "status",
    "number",
    "start",
    "end",
    "peak",
    "score",
    "kind",
    "excess",
    "loudest",  # its channels' contributions at the peak
    "active",  # the clock at which it last had any evidence
    "patience",  # the rows that it waits for its cause to show again
    "is_learnt",  # the detector has been updated, and takes the rows of this alarm as normal
    "shown_by",  # the plainest evidence that it has had
)
FREE, OPEN, CLOSED = range(3)
# Long windows hold a fault after it is over, so an alarm ends when its plainest evidence does.
LONG_VIEWS, PROMPT_VIEWS, GAUGE, LASTING_GAUGE = range(4)
# A channel in an alarm, with its ceilings when it joined: only what it shows beyond those is this alarm's.
MEMBER = record_type("is_in", "distance", "novelty", "blame")
PLANT = record_type("local_time", "open", "opened")
MEDIUM = SEVERITIES["medium"]
FOREVER = 1e18


class Tracking(NamedTuple):
    most_open: int = 32  # beyond that, a fault joins the newest alarm
    together_rows: int = 16  # faults that begin this close together are one
    spreading_rows: int = 64  # the longest delay between tied channels
    rising_rows: int = 48  # that the longest gauge takes to fill
    release: float = 0.8  # of the threshold for novelty
    prompt: float = 0.35  # of that threshold: so much in short windows shows that the cause is still there
    named: float = 0.25  # of the most novel channel's novelty, for another to share its alarm
    medium: float = 20.0  # times the novelty at which a row is flagged
    # The third minor alarm with at most so many rows between stays open, and waits as long for more.
    chatter_repeats: int = 3
    chatter_rows: int = 300
    new_state_rows: int = 800  # after which the views have got used to a change
    sticking_rows: int = 4  # equal readings, which noise does not give
    accepting_rows: int = 128  # that show what is normal, once a person has accepted the present


TRACKING = Tracking()


class Fitted(NamedTuple):
    traits: np.ndarray
    thresholds: np.ndarray  # [channels, GAUGES]
    is_due: np.ndarray  # [channels, hours of the week]
    ties: np.ndarray  # [channels, a few], the channels that each is predicted from
    told: np.ndarray
    day: float  # in rows
    window: int  # the longest of the views
    medium_novelty: float
    joins_repeats: bool  # not where blips are to be left out


class Memory(NamedTuple):
    plant: np.ndarray
    alarms: np.ndarray
    members: np.ndarray  # [alarms, channels]
    channels: np.ndarray
    stalls: np.ndarray
    windows: np.ndarray  # [channels, predictors, MEMORY]
    gauges: np.ndarray
    ceilings: np.ndarray


class Seen(NamedTuple):
    """What a run has made of its latest rows."""

    rows: np.ndarray
    local_time: np.ndarray  # or empty
    conditions: np.ndarray  # [rows, channels, predictors, (deviation, expected, spread)]
    evidence: np.ndarray  # of the views


@hot
def _watch(at: int, row: int, now: int, seen: Seen, fitted: Fitted, memory: Memory) -> None:
    """Works out what one channel shows in this row."""
    channel, traits, told, gauges = memory.channels[at], fitted.traits[at], fitted.told[at], memory.gauges[at]
    reading, evidence, found = seen.rows[row, at], seen.evidence[row, at], seen.conditions[row, at]
    times = memory.plant[0].local_time, seen.local_time[row] if len(seen.local_time) else np.nan, fitted.day
    reading = (
        reading
        if traits.lowest <= reading <= traits.highest or not traits.highest > traits.lowest
        else np.nan
    )
    stall = note_reading(reading, now, times, fitted.is_due[at], traits, memory.stalls[at])
    if stall == FROZEN and evidence[ROUNDED] >= traits.usual_step:
        stall = 0
    if stall:
        channel.fault, channel.blind_until = stall, now + fitted.window
        memory.windows[at], gauges[:] = 0.0, 0.0
    elif not math.isnan(reading):
        channel.fault = 0 if told.lowest <= reading <= told.highest else BEYOND_LIMIT
    if not (stall or math.isnan(found[0, 0])):
        watching.measure(found, now, told, channel, memory.windows[at], gauges)
    else:
        gauges[JUMP] = 0.0
    watching.weigh_gauges(gauges, fitted.thresholds[at], traits, channel)
    watching.note_recovery(now + fitted.window, channel)
    watching.weigh_views(now, evidence, traits, told, channel)
    watching.find_rise(now, gauges, fitted.thresholds[at], memory.ceilings[at], memory.windows[at], channel)
    # A sensor that sticks looks wrong before it has been still for long enough to be called frozen.
    if memory.stalls[at].still >= TRACKING.sticking_rows and traits.still_from <= STALLING.least_stillness:
        channel.onset = min(channel.onset, memory.stalls[at].still_since)
    if math.isnan(reading):
        channel.is_off = False
        # Gauges fill by readings, and not by slots.
        channel.rising_until += channel.alarms > 0 and not stall and now <= channel.rising_until


@hot
def _open(start: float, now: int, kind: int, memory: Memory) -> int:
    newest = 0
    for slot in range(len(memory.alarms)):
        alarm, plant = memory.alarms[slot], memory.plant[0]
        if alarm.status == FREE:
            plant.open, plant.opened = plant.open + 1, plant.opened + 1
            alarm.status, alarm.number, alarm.kind, alarm.start = OPEN, plant.opened, kind, start
            alarm.end = alarm.peak = alarm.active = now
            alarm.score, alarm.excess, alarm.loudest, alarm.shown_by = 0.0, 0.0, -1.0, LONG_VIEWS
            alarm.patience = alarm.is_learnt = 0
            for member in memory.members[slot]:
                member.is_in, member.blame = False, 0.0
            return slot
        newest = slot if alarm.number > memory.alarms[newest].number else newest
    return newest


@hot
def _join(slot: int, at: int, fitted: Fitted, memory: Memory) -> None:
    member, channel = memory.members[slot, at], memory.channels[at]
    if not member.is_in:
        member.is_in, channel.alarms = True, channel.alarms + 1
        member.distance, member.novelty = watching.usual_distance(fitted.thresholds[at], memory.ceilings[at])


@hot
def _is_stall(kind: float) -> bool:
    return kind in (MISSING, FROZEN)


@hot
def _raise_fault(at: int, now: int, fitted: Fitted, memory: Memory) -> None:
    """A stall or a broken limit gets an alarm, unless it is the name of one that has just opened."""
    kind, stall, found = memory.channels[at].fault, memory.stalls[at], -1
    onset = stall.silent_since if kind == MISSING else stall.still_since if kind == FROZEN else now
    for slot in range(len(memory.alarms)):
        alarm, is_in = memory.alarms[slot], memory.members[slot, at].is_in
        if alarm.status != OPEN:
            continue
        is_recent = alarm.start >= onset - TRACKING.together_rows
        if alarm.kind == ANOMALY and is_in and is_recent and kind != MISSING:
            alarm.kind = kind
        if alarm.kind == kind and (is_in or (is_recent and alarm.start <= onset + TRACKING.together_rows)):
            found = slot
    _join(found if found >= 0 else _open(onset, now, kind, memory), at, fitted, memory)


@hot
def _has_passed(alarm: Record, now: float) -> bool:
    """Whether it was for something subtle that has stopped showing, and so accounts for no gross fault."""
    return alarm.shown_by < GAUGE and alarm.kind == ANOMALY and now - alarm.end > PROMPT_SPAN


@hot
def _shared_alarm(at: int, fitted: Fitted, memory: Memory) -> int:
    """The open alarm that a channel's new evidence belongs to, or -1: one that began with it, or on a tie."""
    channel, found = memory.channels[at], -1
    for slot in range(len(memory.alarms)):
        alarm, members = memory.alarms[slot], memory.members[slot]
        if alarm.status != OPEN or alarm.kind == MISSING:
            continue
        is_over = members[at].is_in and _has_passed(alarm, channel.onset)
        if abs(alarm.start - channel.onset) <= TRACKING.together_rows and not is_over:
            return slot
        if alarm.patience and members[at].is_in and channel.rise >= 1 and channel.is_minor:
            return slot
        # A fault that is only subtle cannot account for a gross one.
        can_spread = alarm.shown_by >= GAUGE or alarm.kind == FROZEN
        # Nor can an old one account for what comes suddenly.
        can_spread &= channel.window >= LASTING or channel.onset - alarm.start <= TRACKING.spreading_rows
        if not channel.alarms and (channel.rise < 1 or can_spread):
            for source in fitted.ties[at]:
                found = slot if members[source].is_in else found
    return found


@hot
def _note_repeat(now: int, joins_repeats: bool, alarm: Record, channel: Record) -> None:
    """Minor faults that keep coming have one cause, which is not gone between them."""
    channel.is_chattering = False
    if joins_repeats and channel.rise >= 1 and channel.is_minor:
        interval, channel.last_repeat = now - channel.last_repeat, now
        channel.repeats = channel.repeats + 1 if interval <= TRACKING.chatter_rows else 1
        if channel.repeats >= TRACKING.chatter_repeats:
            alarm.patience, channel.is_chattering = TRACKING.chatter_rows, True


@hot
def _raise_alarms(now: int, threshold: float, fitted: Fitted, memory: Memory) -> float:
    """Gives the row's novelty beyond what has had its alarm."""
    fresh = most = 0.0
    for channel in memory.channels:
        fresh, most = fresh + channel.fresh, max(most, channel.fresh)
    for at in range(len(memory.channels)):
        channel = memory.channels[at]
        if channel.fault and channel.fault != channel.told_fault:
            _raise_fault(at, now, fitted, memory)
            channel.rising_until = max(
                channel.rising_until, now + TRACKING.rising_rows * (not _is_stall(channel.fault))
            )
        elif channel.rise >= 1 or (fresh >= threshold and channel.fresh >= TRACKING.named * most):
            slot = _shared_alarm(at, fitted, memory)
            slot = slot if slot >= 0 else _open(channel.onset, now, ANOMALY, memory)
            _join(slot, at, fitted, memory)
            _note_repeat(now, fitted.joins_repeats, memory.alarms[slot], channel)
            channel.rising_until = now + TRACKING.rising_rows
        channel.told_fault = channel.fault
    return fresh


@hot
def _beyond(distance: float) -> float:
    """A factor of blame. Noise reaches the release now and then, and earns none."""
    return 1 + max(distance - WATCHING.release, 0.0)


@hot
def _weigh(
    alarm: Record, members: np.ndarray, threshold: float, fitted: Fitted, memory: Memory
) -> tuple[int, bool]:
    """The alarm's plainest evidence in this row, or -1, and whether its cause may still be there."""
    shown_by, is_active, novelty, prompt = -1, False, 0.0, 0.0
    release = 1.0 if alarm.is_learnt else WATCHING.release
    for at in range(len(members)):
        member, channel = members[at], memory.channels[at]
        if not member.is_in:
            continue
        if channel.fault and channel.fault == alarm.kind:
            shown_by, is_active, alarm.excess = LASTING_GAUGE, True, max(alarm.excess, MEDIUM)
            member.blame = max(member.blame, 10.0)
        if _is_stall(alarm.kind):
            continue
        if channel.is_major and channel.held - member.distance >= 1:
            alarm.patience = channel.repeats = 0
        # Nobody knows that a fault is gone while its sensor is stalled.
        distance = channel.held - member.distance
        is_active |= distance >= release or _is_stall(channel.fault)
        if distance >= release and channel.is_off and (distance >= 1 or alarm.shown_by >= GAUGE):
            shown_by = max(shown_by, LASTING_GAUGE if channel.window >= LASTING and distance >= 1 else GAUGE)
        novelty += max(channel.novelty - member.novelty, 0.0)
        prompt += max(channel.prompt - member.novelty, 0.0)
        parts = _beyond(channel.distance) * _beyond(channel.alone) * (1 + channel.novelty / threshold)
        member.blame, alarm.excess = max(member.blame, math.log(parts)), max(alarm.excess, channel.excess)
        if not fitted.traits[at].is_steady:
            alarm.excess = max(alarm.excess, MEDIUM * channel.novelty / fitted.medium_novelty)
    # The views lag, and may adapt, so they do not prolong a fault that gauges have measured for long.
    if novelty >= TRACKING.release * threshold and alarm.shown_by < LASTING_GAUGE:
        return max(shown_by, PROMPT_VIEWS if prompt >= TRACKING.prompt * threshold else LONG_VIEWS), True
    return shown_by, is_active


@hot
def _follow(
    slot: int,
    now: int,
    score: float,
    contributions: np.ndarray,
    threshold: float,
    fitted: Fitted,
    memory: Memory,
) -> None:
    alarm, members = memory.alarms[slot], memory.members[slot]
    shown_by, is_active = _weigh(alarm, members, threshold, fitted, memory)
    if shown_by >= 0 and now - alarm.end > fitted.window:
        alarm.shown_by = min(alarm.shown_by, shown_by) if shown_by < GAUGE else alarm.shown_by
    if shown_by >= min(alarm.shown_by, GAUGE) or alarm.loudest < 0:
        alarm.end, alarm.shown_by, alarm.is_learnt = now, max(alarm.shown_by, shown_by), False
        loudness = 0.0
        for at in range(len(members)):
            loudness += contributions[at] if members[at].is_in else 0.0
        if loudness > alarm.loudest:
            alarm.loudest, alarm.peak, alarm.score = loudness, now, score
    if alarm.kind == ANOMALY and alarm.end - alarm.start >= TRACKING.new_state_rows:
        alarm.kind = NEW_STATE
    for at in range(len(members) if _has_passed(alarm, now) else 0):
        channel = memory.channels[at]
        if members[at].is_in and channel.alarms == 1 and channel.rising_until > now:
            channel.views_rising_until, channel.rising_until = channel.rising_until, now
    if is_active:
        alarm.active = now
    elif now - alarm.active > max(WATCHING.calm_rows, alarm.patience) or _is_stall(alarm.kind):
        _close(alarm, members, now, fitted, memory)


@hot
def _close(alarm: Record, members: np.ndarray, now: int, fitted: Fitted, memory: Memory) -> None:
    alarm.status = CLOSED
    memory.plant[0].open -= 1
    for at in range(len(members)):
        channel = memory.channels[at]
        if members[at].is_in:
            channel.alarms -= 1
            # Windows still hold the fault, and a baseline that followed it takes about as long to come back.
            echo = alarm.end + fitted.window + (0 if _is_stall(alarm.kind) else 2 * (alarm.end - alarm.start))
            channel.echo_until = max(channel.echo_until, echo, now)
            channel.rising_until = min(channel.rising_until, now)


@of_fixed_types
def _track(
    scores: np.ndarray,
    contributions: np.ndarray,
    first: int,
    clock: int,
    seen: Seen,
    fitted: Fitted,
    memory: Memory,
    budget: np.ndarray,
    peaks: np.ndarray,
) -> tuple[int, bool]:
    """From row ``first`` until an alarm closes or the threshold is due: the next row, and if one closed."""
    plant, block_rows = memory.plant[0], max(WATCHING.ceiling_rows, fitted.window)
    for row in range(first, len(scores)):
        now, threshold, is_calm, has_closed = clock + row, budget[0].threshold, True, False
        if not threshold > 0:
            return row, False
        for at in range(len(memory.channels)):
            _watch(at, row, now, seen, fitted, memory)
        plant.local_time = seen.local_time[row] if len(seen.local_time) else np.nan
        fresh = _raise_alarms(now, threshold, fitted, memory)
        for slot in range(len(memory.alarms) if plant.open else 0):
            if memory.alarms[slot].status == OPEN:
                _follow(slot, now, scores[row], contributions[row], threshold, fitted, memory)
                is_calm, has_closed = False, has_closed or memory.alarms[slot].status == CLOSED
        for at in range(len(memory.channels)):
            channel = memory.channels[at]
            # A stall keeps the ceilings, so that a fault which goes on after it is no new one.
            is_in_use = channel.alarms or now <= max(channel.rising_until, channel.echo_until) + 1
            if is_in_use and not (_is_stall(channel.fault) and channel.alarms > 1):
                watching.move_ceilings(now, block_rows, memory.gauges[at], memory.ceilings[at], channel)
        note_novelty(fresh, is_calm, budget[0], peaks)
        if has_closed:
            return row + 1, True
    return len(scores), False


class Witness(Protocol):
    seen: Seen


class SeriesTracker:
    def __init__(
        self,
        run: Witness,
        calibration: Calibration,
        policy: Policy,
        day: float,
        window: int,
        threshold: float,
    ) -> None:
        """``day`` and the views' longest ``window`` are in rows. A score of ``threshold`` flags a row."""
        count = len(calibration.traits)
        told = np.column_stack(policy.knowledge or Knowledge.blank(count))
        self._run, self._least = run, policy.least_duration
        self._fitted = Fitted(
            as_records(calibration.traits, TRAITS),
            calibration.thresholds,
            calibration.is_due,
            calibration.ties,
            as_records(np.ascontiguousarray(told, float), TOLD),
            float(day),
            # A long window is looked at only now and then, so its score outlasts it a little.
            window + window // 8 + 2 * PROMPT_SPAN,
            TRACKING.medium * max(math.expm1(min(threshold, 700)), 1e-3),
            policy.least_duration <= 1,
        )
        self._memory = memory = Memory(
            np.zeros(1, PLANT),
            np.zeros(TRACKING.most_open, ALARM),
            np.zeros((TRACKING.most_open, count), MEMBER),
            np.zeros(count, CHANNEL),
            np.zeros(count, STALL),
            np.zeros((count, PREDICTORS, MEMORY)),
            np.zeros((count, GAUGES)),
            np.zeros((count, len(BLOCKS), GAUGES + 1)),
        )
        memory.plant["local_time"] = memory.stalls["reading"] = np.nan
        memory.channels["rising_until"] = memory.channels["echo_until"] = -1
        self._budget, self._is_matched = Budget(calibration.peaks, calibration.habit, policy.budget), False
        self._tables = self._fitted, memory, self._budget.record, self._budget.peaks
        self.closed: list[Episode] = []

    def extend(self, scores: np.ndarray, contributions: np.ndarray, clock: int) -> None:
        if not self._is_matched:
            self._budget.match()
            self._is_matched = True
        row, rows = 0, len(scores)
        while row < rows:
            row, has_closed = _track(scores, contributions, row, clock, self._run.seen, *self._tables)
            if has_closed:
                self._take(CLOSED, RECOVERED)
            if row < rows:
                self._budget.renew()

    def open(self) -> list[Episode]:
        return self._episodes(OPEN, None) if self._memory.plant.item()[1] else []

    def pending(self) -> list[int]:
        stalls, alarms = self._memory.stalls, self._memory.alarms
        onsets = stalls["silent_since"][stalls["is_silent"] > 0], stalls["still_since"][stalls["still"] > 0]
        # An alarm that is too brief to tell of may yet last.
        untold = alarms[alarms["status"] == OPEN]
        return (
            np.unique(np.concatenate([*onsets, untold["start"], untold["end"], untold["peak"]]))
            .astype(int)
            .tolist()
        )

    def accept(self, clock: int) -> None:
        """A stall or a broken limit that is accepted is told again only if it ends and comes back."""
        self._take(OPEN, ACCEPTED)
        memory = self._memory
        memory.plant["open"] = memory.channels["alarms"] = memory.windows[:] = memory.gauges[:] = 0
        memory.channels["rising_until"] = clock + TRACKING.accepting_rows + self._fitted.window
        memory.channels["echo_until"] = FOREVER

    def longest_silence(self) -> float:
        fitted, local_time = self._fitted, self._memory.plant["local_time"].item()
        return rows_until_missing(fitted.traits["silent_from"], fitted.is_due, local_time, fitted.day)

    def state(self) -> dict[str, np.ndarray]:
        named = self._memory._asdict().items()
        tables = {f"tracker.{name}": as_table(part) if part.dtype.names else part for name, part in named}
        return tables | self._budget.state()

    def _take(self, status: int, closed_by: str) -> None:
        self.closed += self._episodes(status, closed_by)
        statuses = self._memory.alarms["status"]
        statuses[statuses == status] = FREE

    def _episodes(self, status: int, closed_by: str | None) -> list[Episode]:
        """Those that have lasted long enough to tell of, in the order of their opening."""
        found, alarms = [], self._memory.alarms
        for slot in np.flatnonzero(alarms["status"] == status).tolist():
            _, number, start, end, peak, score, kind, excess, *_, is_learnt, shown_by = alarms[slot].item()
            # To the views, a cause shows for up to a short window longer than it lasts.
            lag = PROMPT_SPAN if shown_by < GAUGE and self._least > 1 else 0
            if end - start + 1 >= self._least + lag:
                blame, kind = self._memory.members["blame"][slot].copy(), int(kind) % len(KINDS)
                why = ACCEPTED if closed_by and is_learnt else closed_by
                found.append(
                    Episode(int(start), int(end), int(peak), score, blame, kind, excess, why, int(number))
                )
        return sorted(found, key=lambda episode: episode.number)


def with_alarms_of(
    saved: Mapping[str, np.ndarray], replayed: Mapping[str, np.ndarray], clock: int
) -> dict[str, np.ndarray]:
    """What a tracker keeps from under an earlier model, which is all but its budget."""
    arrays = {f"tracker.{name}": saved[f"tracker.{name}"].copy() for name in Memory._fields}
    alarms = as_records(arrays["tracker.alarms"], ALARM)
    channels = as_records(arrays["tracker.channels"], CHANNEL)
    is_in = as_records(arrays["tracker.members"], MEMBER)["is_in"] > 0
    is_still_off = as_records(replayed["tracker.channels"], CHANNEL)["alarms"] > 0
    was_showing = np.isin(alarms["kind"], (ANOMALY, NEW_STATE)) & (
        alarms["end"] >= clock - WATCHING.calm_rows
    )
    alarms["is_learnt"] = was_showing & ~(is_in & is_still_off).any(1)
    # The new gauges may read the same fault higher, so the ceilings are measured again.
    channels["rising_until"][channels["alarms"] > 0] = clock + TRACKING.rising_rows
    return arrays
