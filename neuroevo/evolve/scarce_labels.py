"""Making the most of a handful of labelled events, without any data beyond the split's own."""

import zlib
from dataclasses import replace

import numpy as np

from neuroevo.detectors.alarms.thresholds import smoothed_threshold
from neuroevo.detectors.base import Detector
from neuroevo.evolve.negative_selection import SelfSet
from neuroevo.tasks.labelled import Recording, Split

# Generations rotate through this many forms of each recording, so that no synthetic event is learnt by heart.
VARIANTS = 8
# The share of a series' lead-in that stays one. The rest is known to be normal, and is scored.
LEAD_IN_SHARE = 0.2
# A variant of a recording of long units, such as heartbeats, holds this many of the normal ones.
NORMAL_UNITS = 96
# Where events are single rows, scored rows get noise so that no boundary fits one row alone.
# It is this many standard deviations up to that many events, and shrinks as there are more.
JITTER, JITTER_EVENTS = 0.5, 16
# Few labels cover too short a time to show a plastic weight drifting, so it counts as this many synapses.
PLASTIC_COST = 4


def stretched(split: Split, events: int, seed: int) -> Split:
    """The split in several variants, with synthetic events where a generation sees under ``events``."""
    # Keyed by the data, so that a run's variants do not depend on the runs beside it.
    rng = np.random.default_rng([seed, zlib.crc32(split.evolve[0].rows.tobytes())])
    variants = []
    for recording in split.evolve:
        missing = max(0, -(-events // split.per_generation) - len(recording.events))
        # A series' early rows, with no events among them, would reward a score that merely rises with time.
        scored = _with_lead_in_scored(recording) if missing or not recording.adapts else recording
        variants.append(_variants(split, scored, missing, rng))
    rotation = [variant for turn in zip(*variants, strict=True) for variant in turn]
    return replace(split, evolve=rotation, validation=rotation)


def calibrated_threshold(detector: Detector, given: Split) -> float:
    """From real events only, against every row that is known to be normal."""
    peaks = [
        r.unit_peaks(detector.decision_function(r.rows)) for r in map(_with_lead_in_scored, given.evolve)
    ]
    return smoothed_threshold(*map(np.concatenate, zip(*peaks, strict=True)))


def _with_lead_in_scored(recording: Recording) -> Recording:
    rows, lead_in = recording.rows, recording.lead_in
    if recording.normal is not None:
        return recording
    if recording.adapts:
        return replace(recording, lead_in=int(LEAD_IN_SHARE * lead_in))
    return replace(recording, rows=np.concatenate([rows, rows[:lead_in]]))


def _variants(split: Split, recording: Recording, missing: int, rng: np.random.Generator) -> list[Recording]:
    lags, variants, by_row = max(split.table.lags), [], (np.diff(recording.events) == 1).all()
    normal = np.concatenate([np.arange(*span) for span in recording.normal_stretches()])
    self_set = SelfSet(split.table, recording.rows, normal, rng) if missing else None
    for _ in range(VARIANTS):
        variant = recording if recording.normal is None else sample_of_units(recording, lags, missing, rng)
        if not recording.adapts:
            # Records have no order, so a network must not depend on the one that it was trained in.
            variant = variant.after(recording.rows[rng.choice(normal, len(normal))])
        variant, spans = _vacate(variant, missing, rng) if self_set else (variant, np.empty(0))
        if self_set and len(spans):
            rows = self_set.pushed_out(variant.rows, spans, lags if variant.normal is None else 0, rng)
            variant = replace(variant, rows=rows, events=np.concatenate([variant.events, spans]))
        variants.append(_jittered(variant, split.table.scale, rng) if by_row else variant)
    return variants


def _jittered(recording: Recording, scale: np.ndarray, rng: np.random.Generator) -> Recording:
    rows, size = recording.rows.astype(np.float64), JITTER * min(1, JITTER_EVENTS / len(recording.events))
    rows[recording.lead_in :] += size * scale * rng.normal(size=rows[recording.lead_in :].shape)
    return replace(recording, rows=rows)


def _vacate(recording: Recording, count: int, rng: np.random.Generator) -> tuple[Recording, np.ndarray]:
    """Normal spans to turn into events. Records are copied, and a series gives up at most half of its own."""
    spans = rng.permutation(recording.normal_stretches())
    if not recording.adapts and recording.normal is None and (np.diff(spans) == 1).all():
        copies = recording.rows[np.resize(spans[:, 0], count)]
        added = len(recording.rows) + np.arange(count)[:, None] + np.arange(2)
        return replace(recording, rows=np.concatenate([recording.rows, copies])), added
    taken, left = np.split(spans, [min(count, len(spans) // 2)])
    return replace(recording, normal=None if recording.normal is None else left), taken


def sample_of_units(recording: Recording, lags: int, extra: int, rng: np.random.Generator) -> Recording:
    """The lead-in, every event and some normal units, each with the rows that lead up to it."""
    normal = rng.permutation(recording.normal_units())[: NORMAL_UNITS + extra]
    scored = len(recording.rows) - recording.lead_in
    spacing = scored // (len(recording.normal_units()) + len(recording.events))
    kept = np.arange(len(recording.rows)) < recording.lead_in
    for start, stop in [*recording.events, *normal]:
        kept[max(0, min(start - lags, stop - spacing)) : stop] = True
    place = np.append(0, kept.cumsum())
    return replace(recording, rows=recording.rows[kept], events=place[recording.events], normal=place[normal])
