"""A search's checkpoint: its state, the settings that made it, and where it ran."""

import json
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from neuroevo._runtime import storage
from neuroevo.errors import InputError

NAME = "checkpoint.safetensors"
MAX_BYTES = 8192 * storage.MIB
FIELDS = {"config": dict, "platform": dict, "overrides": list}

log = logging.getLogger(__name__)


def save(
    folder: Path,
    state: Mapping[str, np.ndarray],
    config: Mapping[str, Any],
    platform: Mapping[str, str],
    overrides: Sequence[str],
) -> None:
    fields = {"config": config, "platform": platform, "overrides": overrides}
    storage.write(folder / NAME, "checkpoint", fields, state, max_bytes=MAX_BYTES)


def read(folder: Path) -> storage.Stored:
    if not (folder / NAME).is_file():
        raise InputError(f"resume: {folder} has no {NAME}; name the folder of an earlier run")
    stored = storage.read(folder / NAME, MAX_BYTES)
    whole = all(isinstance(stored.fields.get(name), kind) for name, kind in FIELDS.items())
    if stored.kind != "checkpoint" or not whole:
        raise InputError(f"{folder / NAME} is not a search's checkpoint")
    return stored


def state_to_resume(
    folder: Path, config: Mapping[str, Any], platform: Mapping[str, str]
) -> dict[str, np.ndarray]:
    """Only the number of generations may differ from the checkpoint's settings."""
    stored, config = read(folder), json.loads(json.dumps(config))
    then = stored.fields["config"] | {"search.generations": config["search.generations"]}
    if changed := differences(then, config):
        raise InputError(
            f"{folder} holds a search with other settings: {changed}. "
            "Repeat its settings to go on with it, or start in another folder."
        )
    if changed := differences(stored.fields["platform"], platform):
        log.warning("%s, so the result may differ from an unbroken run's", changed)
    return stored.arrays


def differences(then: Mapping[str, Any], now: Mapping[str, Any]) -> str:
    keys = [key for key in then if key in now and then[key] != now[key]]
    shown = [f"{key} was {then[key]} and is now {now[key]}" for key in keys[:4]]
    if len(keys) > 4:
        shown.append(f"and {len(keys) - 4} more")
    return "; ".join(shown)
