"""Abnormal beats in a record of the MIT-BIH Arrhythmia Database (Moody and Mark, PhysioNet)."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from neuroevo.detectors.input_table import MAX_LAG, InputTable
from neuroevo.errors import InputError, require_between, require_library, require_one_of
from neuroevo.neat.settings import SearchSettings
from neuroevo.tasks.download import data_folder, fetch
from neuroevo.tasks.labelled import LabelledTask, Recording, Split

PUBLISHER = "https://physionet.org/files/mitdb/1.0.0"
RECORDS = (
    *(*range(100, 110), *range(111, 120), *range(121, 125)),
    *(
        *range(200, 204),
        205,
        *range(207, 211),
        *range(212, 216),
        217,
        *range(219, 224),
        228,
        *range(230, 235),
    ),
)
BEAT_SYMBOLS = list("NLRBAaJSVrFejnE/fQ?")
# A patient's usual beat is normal, a bundle branch block or paced: the commonest in the first annotations.
USUAL_SYMBOLS, USUAL_SAMPLE = "NLR/", 500
TRAINING, BEAT_SAMPLES, EVOLVED_SHARE = 3000, 150, 0.7
# Electrodes shift and dry, so a lead's level and gain wander. These are their standard deviations, in the
# lead's own and on a log scale, and the samples between independent draws: about one breath.
LEVEL_WANDER, GAIN_WANDER, WANDER_SAMPLES = 0.5, 0.15, 1000
# A beat's shape is spread over many lags, whose weights must move together.
WIDE: dict[str, Any] = {"population": 400, "start_inputs": None, "start_fixed": True, "differential": 0.3}


def read_record(record: int) -> tuple[Recording, list[str]]:
    """The record, with each beat as a unit and the unusual ones as events, and the channel names."""
    wfdb = require_library("wfdb", "wfdb")
    for name in (f"{record}.{suffix}" for suffix in ("hea", "dat", "atr")):
        if not (data_folder() / "mitdb" / name).exists():
            fetch(f"mitdb/{name}", f"{PUBLISHER}/{name}", _published_checksum(name))
    stem = str(data_folder() / "mitdb" / str(record))
    try:
        signals, notes = wfdb.rdrecord(stem), wfdb.rdann(stem, "atr")
    except (ValueError, IndexError) as error:
        raise InputError(f"cannot read the record {stem}: {error}") from error
    symbols, spans = np.array(notes.symbol), notes.sample[:, None] + np.array([-1, 1]) * BEAT_SAMPLES // 2
    usual = max(USUAL_SYMBOLS, key=lambda symbol: np.sum(symbols[:USUAL_SAMPLE] == symbol))
    abnormal = np.isin(symbols, BEAT_SYMBOLS) & (symbols != usual)
    whole = Recording(signals.p_signal, 0, spans[abnormal], spans[symbols == usual])
    return whole.excerpt(0, len(whole.rows), TRAINING), signals.sig_name


def _published_checksum(name: str) -> str:
    listing = fetch("mitdb/SHA256SUMS.txt", f"{PUBLISHER}/SHA256SUMS.txt", None)
    for line in listing.read_text(errors="replace").splitlines():
        if line.split()[1:] == [name]:
            return line.split()[0]
    raise InputError(f"{listing} has no checksum for {name}: delete it and try again")


def wandering(recording: Recording, table: InputTable, rng: np.random.Generator) -> Recording:
    """With each lead's level and gain wandering after the lead-in."""
    time, leads = recording.rows.shape
    knots = np.arange(recording.lead_in, time + WANDER_SAMPLES, WANDER_SAMPLES)
    draws = rng.normal(size=(2 * leads, len(knots))) * (knots > recording.lead_in)
    level, gain = np.split(np.column_stack([np.interp(np.arange(time), knots, draw) for draw in draws]), 2, 1)
    moved = (recording.rows - table.offset) * np.expm1(
        GAIN_WANDER * gain
    ) + LEVEL_WANDER * table.scale * level
    return replace(recording, rows=recording.rows + moved)


@dataclass
class ECG(LabelledTask):
    record: int = 201
    lags: list[int] = field(default_factory=lambda: [0, 2, 4, 8, 12, 16, 24, 32, 48, 64])

    def __post_init__(self) -> None:
        require_one_of("record", self.record, RECORDS)
        require_between("lags' count", len(self.lags), 1)
        for lag in self.lags:
            require_between("lags", lag, 0, MAX_LAG)

    def search_settings(self, given: SearchSettings, thesis: bool) -> SearchSettings:
        return given if thesis else given.preferring(WIDE)

    def augmented(self, split: Split, seed: int) -> Split:
        rng = np.random.default_rng(seed)
        evolve = [wandering(recording, split.table, rng) for recording in split.evolve]
        validation = [wandering(recording, split.table, rng) for recording in split.validation]
        return replace(split, evolve=evolve, validation=validation)

    def splits(self, seed: int, runs: Sequence[int], thesis: bool) -> list[Split]:
        whole, channels = read_record(self.record)
        rows = len(whole.rows)
        seen = whole.excerpt(0, TRAINING + (rows - TRAINING) // 4 if thesis else rows // 2, TRAINING)
        # The lead-in comes from the first half, so that every beat of the second is scored.
        tested = whole.excerpt(rows // 2 - TRAINING, rows, TRAINING)
        for part, recording in (("that the search sees", seen), ("kept for testing", tested)):
            normal, abnormal = len(recording.normal_units()), len(recording.events)
            if not (normal and abnormal):
                raise InputError(
                    f"the part of record {self.record} {part} has {normal} normal and {abnormal} "
                    "abnormal beats, and needs some of both"
                )
        table = InputTable.standardising(seen.rows, self.lags)
        if thesis:
            min_max = InputTable.min_max(whole.rows, [0])
            return [Split(table, channels, [seen], 1, [], [tested], [whole], min_max)] * len(runs)
        evolve, validation = _parted(seen)
        return [Split(table, channels, evolve, 1, validation, [tested])] * len(runs)


def _parted(seen: Recording) -> tuple[list[Recording], list[Recording]]:
    """The later abnormal beats are for validation. Where they are too few to part, labels are scarce."""
    cut = int(seen.events[int(len(seen.events) * EVOLVED_SHARE), 0])
    parts = seen.excerpt(0, cut, TRAINING), seen.excerpt(cut - TRAINING, len(seen.rows), TRAINING)
    if all(len(part.events) and len(part.normal_units()) for part in parts):
        return [parts[0]], [parts[1]]
    return [seen], []
