"""Giving version 2 series detectors conditions and today's alarm rules, and their streams' states too."""

import hashlib
import json
from typing import Any

import numpy as np

from neuroevo._runtime import storage
from neuroevo.detectors.alarms.channels import CHANNEL
from neuroevo.detectors.alarms.episodes import FROZEN, MISSING
from neuroevo.detectors.alarms.stalls import STALL
from neuroevo.detectors.alarms.tracker import ALARM, MEMBER, OPEN, PLANT, TRACKING
from neuroevo.detectors.conditions.assembly import Assembly
from neuroevo.detectors.conditions.counters import find_counters
from neuroevo.detectors.context import Context, ContextModel
from neuroevo.detectors.feedback.kept import KeptRows
from neuroevo.detectors.model import MAX_EFFORT, Settings
from neuroevo.detectors.series.fitting import held_out_novelty, hold_out
from neuroevo.detectors.series.model import SeriesModel
from neuroevo.detectors.series.training_rows import training_rows
from neuroevo.detectors.stored_arrays import as_table
from neuroevo.errors import InputError, require_between
from neuroevo.tables.columns import Columns
from neuroevo.tables.grid import Clock

# The scaling had the limits of stalls in these columns, which are now the tracker's.
STALL_COLUMNS = [14, 15]
# And its memory had the last reading, the rows since, and how often it had come, in these.
HELD, AGE, STILL = 4, 5, 6


def upgraded(stored: storage.Stored) -> storage.Stored:
    """Its views stay as they are, so its scores do. This takes about as long as a fit."""
    fields, arrays = stored.fields, dict(stored.arrays)
    arrays["scaling.table"] = np.delete(arrays["scaling.table"], STALL_COLUMNS, 1)
    series, columns = SeriesModel.from_stored(fields["model"], arrays), Columns.from_fields(fields["columns"])
    if (kept := KeptRows.from_arrays(arrays, series.channels)) is None or len(
        columns.features
    ) != series.channels:
        raise InputError("its kept rows or its columns do not fit its views")
    given, at = kept.recordings(Clock.from_fields(fields["clock"])), columns.context_at
    context = None if at is None else Context.from_arrays(arrays, at, series.channels)
    views = ContextModel(context, series) if context else series
    require_between("effort", effort := fields["settings"]["effort"], 0, MAX_EFFORT)
    require_between("the threshold", threshold := fields["threshold"], 0, 700)
    settings = Settings(0.0, effort, int(fields["settings"]["random_state"] or 0), context=at)
    learnt = training_rows(context.measured(given, True) if context else given)
    held_out = hold_out(learnt, settings, [type(view) for view in series.views])
    assembly = Assembly(given, learnt, find_counters(given.tables), settings)
    digest = _digest(stored, [*views.to_stored()[1]], columns.features)
    model, model_arrays = assembly.model(
        views, held_out_novelty(held_out), kept, threshold, digest
    ).to_stored()
    return storage.Stored(stored.kind, fields | {"model": model}, model_arrays | kept.to_arrays(), 3)


def upgraded_state(stored: storage.Stored) -> storage.Stored:
    """The views go on as they were, and so does an open alarm. Conditions and the budget's count start afresh."""
    scaling, clock = stored.arrays["scaling"], stored.fields["clock"]
    (start, end, peak, score, kind, excess), (blame, is_stalled) = (
        stored.arrays["pager"][:6],
        stored.arrays["pager.channels"][:2],
    )
    plant, alarms, stalls = (
        np.zeros(1, PLANT),
        np.zeros(TRACKING.most_open, ALARM),
        np.zeros(len(blame), STALL),
    )
    members, channels = np.zeros((len(alarms), len(blame)), MEMBER), np.zeros(len(blame), CHANNEL)
    stalls["reading"], stalls["silent"], stalls["still"] = scaling[:, [HELD, AGE, STILL]].T
    stalls["is_silent"], stalls["silent_since"], stalls["still_since"] = stalls["silent"] > 0, clock, clock
    plant["local_time"], channels["rising_until"], channels["echo_until"] = np.nan, -1, -1
    if start >= 0:
        is_in = (blame >= TRACKING.named * blame.max()) | (is_stalled > 0)
        plant["open"] = plant["opened"] = 1
        # The gauges are given time to fill before it may close, or before they may open another.
        alarms[0] = (
            OPEN,
            1,
            start,
            end,
            peak,
            score,
            kind,
            excess,
            np.expm1(score),
            clock + TRACKING.rising_rows,
            0,
            0,
        )
        members["is_in"][0], members["blame"][0] = is_in, is_in * blame / max(blame.max(), 1e-12)
        channels["alarms"], channels["rising_until"] = (
            is_in,
            np.where(is_in, clock + TRACKING.rising_rows, -1),
        )
        channels["told_fault"] = channels["fault"] = (is_stalled > 0) * (
            kind if kind in (FROZEN, MISSING) else 0
        )
    tables = {"plant": plant, "alarms": alarms, "members": members, "channels": channels, "stalls": stalls}
    arrays = {f"tracker.{name}": as_table(table) for name, table in tables.items()}
    return stored._replace(arrays=stored.arrays | arrays | {"scaling": np.delete(scaling, STILL, 1)})


def _digest(stored: storage.Stored, keys: list[str], features: Any) -> str:
    """As version 2 worked it out, to tie a stream's state to its detector. ``keys`` are the arrays that remain."""
    after_blend = keys.index("blend.bands") + 1
    keys[after_blend:after_blend] = "peaks", "paging"
    if "lessons" in stored.fields["model"]:
        end = next((at for at, key in enumerate(keys) if key.startswith("context.")), len(keys))
        keys[end:end] = "lessons.false", "lessons.real"
    digest = hashlib.sha256(json.dumps([stored.fields["model"], features], sort_keys=True).encode())
    for key in keys:
        digest.update(stored.arrays[key].tobytes())
    return digest.hexdigest()
