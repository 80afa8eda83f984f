"""Opening and closing alarms, so that one incident is one alarm. docs/alarms.md has the rules.

``SeriesTracker`` weighs the evidence of a series' views. ``MergingTracker`` only joins the rows over a
threshold: for records, scans, and detectors with no views.
"""

import math
from typing import Protocol

import numpy as np

from neuroevo._runtime.jit import compiled, hot
from neuroevo.detectors.alarms import thresholds
from neuroevo.detectors.alarms.episodes import (
    ABSORBED,
    ANOMALY,
    MISSING,
    NEW_STATE,
    PROMPT,
    PROMPT_SPAN,
    SEASONAL,
    STALLED,
    WINDOWED,
    Episode,
    Policy,
)
from neuroevo.detectors.alarms.thresholds import alarm_threshold

# A detector's file holds these: four shares of the threshold, a factor, four counts of rows, and the share of
# novelty in short windows that is left out, since a blip matters less to a person than what lasts.
RELEASE, FAINT, CLEAR, CLIP, WORSE, HOLD, GAP, GRACE, LONGEST, BLIP = range(10)
RULES = np.array([0.8, 0.35, 0.7, 2.0, 1.25, 20, 30, 32, 1500, 0.4])
# After those come a stream's own settings.
BUDGET, REACH, BLOCK, WINDOW, ECHO = range(10, 15)
KEPT_BLOCKS, ROWS_PER_THRESHOLD = 4096, 200
# What an alarm has shown reaches HEARD after one to two periods. What is tolerated rests on the last kind.
LAG_ROWS, PROMPT_LAG_ROWS, RECENT_ROWS = 16, 4, 200
TOLERANCE = 1.5

# The memory. An alarm's start is -1 while none is open.
START, END, PEAK, SCORE, KIND, EXCESS, HIGHEST, ACTIVE, LAST_PROMPT, LOUDEST_PROMPT, CALM_UNTIL = range(11)
ABSORBED_BEFORE, THRESHOLD, BLOCKS, BLOCK_PEAK, BLOCK_FILL, THRESHOLD_BUDGET, BLOCK_ROWS = range(11, 18)
# Rows of the table of channels. HEARD and HEARD_PROMPT are each followed by two periods not yet heard.
BLAME, HOLDS, HEARD, HEARD_PROMPT, TOLD, TOLERATED, RECENT = 0, 1, 2, 5, 8, 9, 10

# In a series, rows with at most this many quiet ones between them are one alarm.
MERGE_GAP = 10


@hot
def _open(memory: np.ndarray, channels: np.ndarray, now: int, absorbed: float, grace: float) -> None:
    memory[:ABSORBED_BEFORE], channels[:TOLD] = 0.0, 0.0
    memory[START] = memory[END] = memory[PEAK] = memory[ACTIVE] = memory[LAST_PROMPT] = now
    memory[CALM_UNTIL], memory[ABSORBED_BEFORE] = now + grace, absorbed


@hot
def _hear(channels: np.ndarray, channel: int, first: int, value: float, turns: bool) -> None:
    if turns:
        channels[first, channel] = max(channels[first, channel], channels[first + 1, channel])
        channels[first + 1, channel], channels[first + 2, channel] = channels[first + 2, channel], 0.0
    channels[first + 2, channel] = max(channels[first + 2, channel], value)


@hot
def _tolerable(channels: np.ndarray, channel: int) -> float:
    return TOLERANCE * max(channels[RECENT, channel], channels[RECENT + 1, channel])


@hot
def _remember(channels: np.ndarray, parts: np.ndarray, now: int, release: float) -> None:
    """Keeps each channel's recent peak, and tolerates little more than that."""
    turns, tolerated = now % RECENT_ROWS == 0, 0.0
    for channel in range(len(parts)):
        if turns:
            peak = _tolerable(channels, channel)
            channels[TOLERATED, channel] = min(channels[TOLERATED, channel], peak)
            channels[RECENT, channel], channels[RECENT + 1, channel] = channels[RECENT + 1, channel], 0.0
            tolerated += channels[TOLERATED, channel]
        channels[RECENT + 1, channel] = max(channels[RECENT + 1, channel], parts[channel])
    if turns and tolerated < release:
        channels[TOLERATED] = 0.0


@compiled
def _page(
    scores: np.ndarray,
    contributions: np.ndarray,
    evidence: np.ndarray,
    first: int,
    clock: int,
    rules: np.ndarray,
    memory: np.ndarray,
    channels: np.ndarray,
    peaks: np.ndarray,
) -> int:
    """Stops at the row before which the open alarm must be closed, or at the end."""
    for row in range(first, len(scores)):
        now, parts, told = clock + row, contributions[row], evidence[row]
        if not memory[THRESHOLD]:
            known = int(min(max(memory[BLOCKS], 1), len(peaks)))
            budget = min(rules[BUDGET], rules[REACH] * max(memory[BLOCKS], 1) * rules[BLOCK])
            memory[THRESHOLD] = alarm_threshold(peaks[:known], rules[BLOCK] / budget)
        threshold, is_open = memory[THRESHOLD], memory[START] >= 0
        novelty = prompt = windowed = seasonal = absorbed = rise = held = loudest = 0.0
        is_held, is_wild, stalling = False, False, -1
        # A fault has not shown its worst until it has met every part of a cycle.
        worse = rules[WORSE] ** (3 if now - memory[START] < rules[WINDOW] else 1)
        for channel in range(len(parts)):
            signs, tolerated = told[channel], channels[TOLERATED, channel]
            part, quick = max(parts[channel] - tolerated, 0.0), max(signs[PROMPT] - tolerated, 0.0)
            novelty, prompt, absorbed = (
                novelty + part - rules[BLIP] * quick,
                prompt + quick,
                absorbed + signs[ABSORBED],
            )
            seasonal += max(signs[SEASONAL] - tolerated, 0.0)
            windowed += max(signs[WINDOWED] - tolerated, 0.0)
            if signs[STALLED] and not channels[TOLD, channel]:
                stalling = channel
            if is_open and channels[HOLDS, channel]:
                is_held, held = True, held + part
                # A silent sensor that comes back with a wild reading has a fault of another kind.
                is_wild |= memory[KIND] == MISSING and not signs[STALLED] and part >= 2 * threshold
            elif is_open:
                # Long windows go on filling after a fault has begun, so they must rise much further.
                sudden = 2 * (quick - worse * channels[HEARD_PROMPT, channel])
                rise += max(sudden, part - 4 * rules[WORSE] * channels[HEARD, channel], 0.0)
            loudest = max(loudest, channels[BLAME, channel])
        if is_open:
            is_calm = now <= memory[CALM_UNTIL]
            is_other = rise >= max(threshold, held, novelty / 10)
            # A lasting fault may show in only a part of each season.
            pause = max(2 * rules[GAP], min(memory[END] - memory[START], rules[WINDOW]))
            is_again = memory[LOUDEST_PROMPT] >= rules[CLEAR] * threshold and now - memory[END] > pause
            is_again = is_again and prompt >= rules[CLEAR] * threshold and novelty >= threshold
            is_new_stall = stalling >= 0 and channels[BLAME, stalling] < loudest / 4
            if is_wild or (not is_calm and (is_other or is_again or is_new_stall)):
                return row
            if now - memory[ACTIVE] > rules[HOLD]:
                return row
            if now - memory[START] >= rules[LONGEST] and not is_held:
                for channel in range(len(parts)):
                    channels[TOLERATED, channel] = _tolerable(channels, channel)
                memory[KIND] = memory[KIND] or NEW_STATE
                return row
        elif novelty >= threshold or stalling >= 0:
            _open(memory, channels, now, absorbed, rules[GRACE])
            is_open = True
        if is_open:
            for channel in range(len(parts)):
                stall, tolerated = told[channel, STALLED], channels[TOLERATED, channel]
                if stall and not channels[TOLD, channel]:
                    channels[HOLDS, channel], memory[KIND], is_held = 1, stall, True
                elif channels[HOLDS, channel] and not stall:
                    # A sensor that comes back jumps, which is no new fault.
                    channels[HOLDS, channel], memory[CALM_UNTIL] = 0, now + rules[GRACE]
                part, turns = max(parts[channel] - tolerated, 0.0), now % LAG_ROWS == 0
                channels[BLAME, channel] += part * (novelty >= rules[FAINT] * threshold)
                channels[BLAME, channel] += channels[HOLDS, channel] * max(novelty, threshold)
                _hear(channels, channel, HEARD, part, turns)
                _hear(
                    channels,
                    channel,
                    HEARD_PROMPT,
                    told[channel, PROMPT] - tolerated,
                    now % PROMPT_LAG_ROWS == 0,
                )
            memory[EXCESS] = max(memory[EXCESS], novelty / threshold, 2.0 * is_held)
            prompt += seasonal * (now - memory[START] < rules[ECHO])
            memory[LOUDEST_PROMPT] = max(memory[LOUDEST_PROMPT], prompt)
            # Ordinary noise should not draw out a loud alarm.
            usual = min(max(threshold, memory[LOUDEST_PROMPT] / 2), 2 * threshold)
            is_prompt = prompt >= rules[FAINT if now - memory[END] <= rules[GAP] else CLEAR] * usual
            memory[LAST_PROMPT] = now if is_prompt or is_held else memory[LAST_PROMPT]
            # Once the cause has shown in short windows, long ones count only when they no longer hold it.
            if memory[LOUDEST_PROMPT] >= rules[CLEAR] * threshold:
                shows = windowed >= rules[RELEASE] * threshold and now - memory[LAST_PROMPT] > rules[WINDOW]
            else:
                shows = novelty >= rules[RELEASE] * threshold
            if is_held or is_prompt or shows or memory[START] == now:
                memory[END] = now
                if novelty > memory[HIGHEST]:
                    memory[HIGHEST], memory[PEAK], memory[SCORE] = novelty, now, scores[row]
            if is_held or novelty >= rules[RELEASE] * threshold:
                memory[ACTIVE] = now
            is_lasting = memory[KIND] == ANOMALY and memory[END] - memory[START] > rules[LONGEST] / 3
            if is_lasting and absorbed - memory[ABSORBED_BEFORE] >= max(threshold / 2, novelty):
                memory[KIND] = NEW_STATE
        for channel in range(len(parts)):
            channels[TOLD, channel] = told[channel, STALLED]
        _remember(channels, parts, now, rules[RELEASE] * threshold)
        # However long and loud, an alarm adds one peak of bounded size, so it cannot lift the threshold far.
        memory[BLOCK_PEAK] = max(memory[BLOCK_PEAK], min(novelty, rules[CLIP] * threshold))
        memory[BLOCK_FILL] += not is_open or memory[START] == now
        if memory[BLOCK_FILL] >= rules[BLOCK] and not is_open:
            sign = -1 if memory[BLOCK_PEAK] >= rules[CLIP] * threshold else 1
            peaks[int(memory[BLOCKS]) % len(peaks)] = sign * memory[BLOCK_PEAK]
            memory[BLOCKS] += 1
            memory[BLOCK_PEAK] = memory[BLOCK_FILL] = 0.0
            memory[THRESHOLD] = (
                threshold if memory[BLOCKS] % math.ceil(ROWS_PER_THRESHOLD / rules[BLOCK]) else 0.0
            )
    return len(scores)


class EvidenceSource(Protocol):
    evidence: np.ndarray


class SeriesTracker:
    """``window`` is the longest of the model's, and ``echo`` the soonest that a season may give, in rows."""

    def __init__(
        self,
        run: EvidenceSource,
        held_out: np.ndarray,
        rules: np.ndarray,
        policy: Policy,
        window: int,
        echo: int,
    ) -> None:
        budget, reach = (
            (policy.budget, math.inf) if policy.budget else (thresholds.LARGEST_DEFAULT, thresholds.REACH)
        )
        stretches = thresholds.block_stretches(budget)
        self._run, self._least = run, policy.least_duration
        # A long window is looked at only now and then, so its score outlasts it a little.
        self._rules = np.append(
            rules,
            [
                budget,
                reach,
                stretches * thresholds.STRETCH_ROWS,
                window + window // 8 + 2 * PROMPT_SPAN,
                echo,
            ],
        )
        self._held_out = thresholds.stretch_peaks(held_out, stretches)[-KEPT_BLOCKS:]
        self._memory, self._peaks = np.zeros(BLOCK_ROWS + 1), np.zeros(KEPT_BLOCKS)
        self._channels = np.zeros((RECENT + 2, run.evidence.shape[1]))
        self._memory[START], self._is_checked = -1, False
        self.closed: list[Episode] = []

    def extend(self, scores: np.ndarray, contributions: np.ndarray, clock: int) -> bool:
        if not self._is_checked:
            self._match_budget()
        row, tables = 0, (self._rules, self._memory, self._channels, self._peaks)
        while (row := _page(scores, contributions, self._run.evidence, row, clock, *tables)) < len(scores):
            self.close()
        return bool(self.closed) or self._memory.item(START) >= 0

    def current(self) -> Episode | None:
        start, end, peak, score, kind, excess = self._memory[:HIGHEST].tolist()
        if start < 0:
            return None
        return Episode(
            int(start), int(end), int(peak), score, self._channels[BLAME].copy(), int(kind), excess
        )

    def lasted(self, episode: Episode) -> bool:
        """A cause shows for up to a short window longer than it lasts."""
        return self._least <= 1 or episode.end - episode.start + 1 >= self._least + PROMPT_SPAN

    def close(self) -> None:
        if episode := self.current():
            self.closed.append(episode)
        self._memory[START] = -1

    def state(self) -> dict[str, np.ndarray]:
        return {"pager": self._memory, "pager.channels": self._channels, "pager.peaks": self._peaks}

    def _match_budget(self) -> None:
        """A state may have been saved under another budget, and its blocks may then be of another length."""
        if self._memory[BLOCK_ROWS] != self._rules[BLOCK]:
            self._peaks[: len(self._held_out)], self._memory[BLOCKS] = self._held_out, len(self._held_out)
            self._memory[BLOCK_ROWS] = self._rules[BLOCK]
        if self._memory[THRESHOLD_BUDGET] != self._rules[BUDGET]:
            self._memory[THRESHOLD_BUDGET], self._memory[THRESHOLD] = self._rules[BUDGET], 0
        self._is_checked = True


class MergingTracker:
    """Each record is an alarm of its own. Scores that are ``graded`` are ``log(1 + novelty)``."""

    def __init__(
        self, kind: str, channels: int, threshold: float, warmup: int = 0, graded: bool = True
    ) -> None:
        self._reach, self._threshold, self._warmup = (
            MERGE_GAP + 1 if kind == "series" else 0,
            threshold,
            warmup,
        )
        self._unit = math.expm1(min(threshold, 700)) if graded and threshold > 0 else math.nan
        # The open alarm's start, or -1, and its end, peak and score.
        self._memory, self._blame = np.array([-1.0, 0, 0, 0]), np.zeros(channels)
        self.closed: list[Episode] = []

    def extend(self, scores: np.ndarray, contributions: np.ndarray, clock: int) -> bool:
        memory = self._memory
        for at in (scores >= self._threshold).nonzero()[0].tolist():
            if (row := clock + at) < self._warmup:
                continue
            if row - memory[1] > self._reach:
                self.close()
            if memory[0] < 0 or scores[at] > memory[3]:
                memory[2:] = row, scores[at]
            memory[:2] = row if memory[0] < 0 else memory[0], row
            self._blame += contributions[at]
        if memory[0] >= 0 and clock + len(scores) - memory[1] > self._reach:
            self.close()
        return bool(self.closed) or memory[0] >= 0

    def current(self) -> Episode | None:
        start, end, peak, score = self._memory.tolist()
        excess = math.expm1(min(score, 700)) / self._unit
        return (
            None
            if start < 0
            else Episode(int(start), int(end), int(peak), score, self._blame.copy(), ANOMALY, excess)
        )

    def lasted(self, episode: Episode) -> bool:
        return True

    def close(self) -> None:
        if episode := self.current():
            self.closed.append(episode)
        self._memory[0], self._blame[:] = -1, 0

    def state(self) -> dict[str, np.ndarray]:
        return {"pager": self._memory, "pager.blame": self._blame}
