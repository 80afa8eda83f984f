"""From Hydra's composed config to typed objects, with short messages for mistakes."""

import dataclasses
from pkgutil import resolve_name
from typing import Any, TypeVar, cast

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from neuroevo.errors import InputError

T = TypeVar("T")


def typed(schema: type[T], node: DictConfig, prefix: str = "", skip: tuple[str, ...] = ()) -> T:
    """The dataclass ``schema`` filled from ``node``, whose keys messages name under ``prefix``."""
    values = {key: node[key] for key in node if key not in skip}
    try:
        return cast(T, OmegaConf.to_object(OmegaConf.merge(OmegaConf.structured(schema), values)))
    except OmegaConfBaseException as error:
        raise InputError(f"{prefix}{error.full_key}: {str(error).splitlines()[0]}") from error
    except InputError as error:
        raise InputError(f"{prefix}{error}") from error


def build(config: DictConfig, group: str) -> Any:
    """The dataclass that a config group names in ``_target_``, filled from the group's other keys."""
    target = config[group].get("_target_")
    try:
        schema = resolve_name(str(target))
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"{group}._target_: cannot import {target}: {error}") from error
    if not (isinstance(schema, type) and dataclasses.is_dataclass(schema)):
        raise InputError(f"{group}._target_: {target} must be a dataclass")
    return typed(schema, config[group], f"{group}.", skip=("_target_",))
