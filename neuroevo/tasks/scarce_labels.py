"""Making the most of a handful of labelled events, without any data beyond the split's own."""

import zlib
from dataclasses import replace

import numpy as np

from neuroevo.detection.base import Detector
from neuroevo.tasks.labelled import Recording, Split
from neuroevo.tasks.negative_selection import SelfSet

# Generations rotate through this many forms of each recording, so that no synthetic event is learnt by heart.
VARIANTS = 8
# The share of a series' lead-in that stays one. The rest is known to be normal, and is scored.
LEAD_IN_SHARE = 0.2
# A variant of a recording of long units, such as heartbeats, holds this many of the normal ones.
NORMAL_UNITS = 96
THRESHOLDS_TRIED = 200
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
    """The threshold with the best PA on real events, once each kind of score is smoothed into a density."""
    peaks = [
        r.unit_peaks(detector.decision_function(r.rows)) for r in map(_with_lead_in_scored, given.evolve)
    ]
    events, normal = map(np.concatenate, zip(*peaks, strict=True))
    grid = np.linspace(np.median(normal), max(np.median(events), np.median(normal)), THRESHOLDS_TRIED)
    gains = _share_below(grid, normal) - _share_below(grid, events)
    # Across a clear gap every threshold is as good, and its middle is the safest.
    return float(np.median(grid[gains >= gains.max() - 1e-4]))


def _share_below(grid: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Under Gaussian kernels as wide as Silverman's rule makes them."""
    from scipy.special import ndtr

    low, high = np.quantile(scores, [0.25, 0.75])
    width = len(scores) ** -0.2 * min(scores.std(), (high - low) / 1.34) + 1e-9
    return ndtr((grid[:, None] - scores) / width).mean(1)


def _with_lead_in_scored(recording: Recording) -> Recording:
    rows, lead_in = recording.rows, recording.lead_in
    if recording.normal is not None:
        return recording
    if recording.adapts:
        return replace(recording, lead_in=int(LEAD_IN_SHARE * lead_in))
    return replace(recording, rows=np.concatenate([rows, rows[:lead_in]]))


def _variants(split: Split, recording: Recording, missing: int, rng: np.random.Generator) -> list[Recording]:
    lags, variants = max(split.table.lags), []
    normal = np.concatenate([np.arange(*span) for span in recording.normal_stretches()])
    self_set = SelfSet(split.table, recording.rows, normal, rng) if missing else None
    for _ in range(VARIANTS):
        variant = recording if recording.normal is None else _sample_of_units(recording, lags, missing, rng)
        if not recording.adapts:
            # Records have no order, so a network must not depend on the one that it was trained in.
            variant = variant.after(recording.rows[rng.choice(normal, len(normal))])
        if self_set:
            variant, spans = _vacate(variant, missing, rng)
            rows = self_set.pushed_out(variant.rows, spans, lags if variant.normal is None else 0, rng)
            variant = replace(variant, rows=rows, events=np.concatenate([variant.events, spans]))
        variants.append(variant)
    return variants


def _vacate(recording: Recording, count: int, rng: np.random.Generator) -> tuple[Recording, np.ndarray]:
    """Normal spans to turn into events. Records are copied, and a series gives up at most half of its own."""
    spans = rng.permutation(recording.normal_stretches())
    if not recording.adapts and recording.normal is None and (np.diff(spans) == 1).all():
        copies = recording.rows[np.resize(spans[:, 0], count)]
        added = len(recording.rows) + np.arange(count)[:, None] + np.arange(2)
        return replace(recording, rows=np.concatenate([recording.rows, copies])), added
    taken, left = np.split(spans, [min(count, len(spans) // 2)])
    return replace(recording, normal=None if recording.normal is None else left), taken


def _sample_of_units(recording: Recording, lags: int, extra: int, rng: np.random.Generator) -> Recording:
    """The lead-in, every event and some normal units, each with the rows that lead up to it."""
    normal = rng.permutation(recording.normal_units())[: NORMAL_UNITS + extra]
    scored = len(recording.rows) - recording.lead_in
    spacing = scored // (len(recording.normal_units()) + len(recording.events))
    kept = np.arange(len(recording.rows)) < recording.lead_in
    for start, stop in [*recording.events, *normal]:
        kept[max(0, min(start - lags, stop - spacing)) : stop] = True
    place = np.append(0, kept.cumsum())
    return replace(recording, rows=recording.rows[kept], events=place[recording.events], normal=place[normal])
