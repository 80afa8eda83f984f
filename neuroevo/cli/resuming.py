"""What ``resume=FOLDER`` brings back: that run's settings, and its folder."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from neuroevo.errors import InputError

# A run folder may come from anyone, and an override can make Hydra import and call anything. So only plain
# settings come back: no target, interpolation, mapping, config outside its group or key of Hydra's own.
PLAIN_SETTING = re.compile(
    r"(?:task|search)=[\w-]+(?:/[\w-]+)*"
    r"|\+{0,2}(?:(?:task|search)(?:\.[a-zA-Z]\w*)+|seed|runs|start|protocol|checkpoint_seconds|shards?)=[^${}]*"
)


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def remembered(overrides: Iterable[object]) -> list[str]:
    return [text for text in overrides if isinstance(text, str) and PLAIN_SETTING.fullmatch(text)]


def with_remembered(arguments: list[str]) -> list[str]:
    """What is given anew wins."""
    given = {key_of(argument): argument for argument in arguments}
    if "resume" not in given:
        return arguments
    try:
        folder = OverridesParser.create().parse_override(given["resume"]).value()
    except HydraException as error:
        raise InputError(
            f"cannot read {given['resume']}: quote the folder, as in \"resume='a, b'\""
        ) from error
    if folder is None:
        return arguments
    earlier, has_checkpoint = _overrides_of(Path(str(folder)))
    implied = [*remembered(earlier), f"hydra.run.dir={given['resume'].partition('=')[2]}"]
    # Beside `resume`, because Hydra takes no override after one of its flags.
    place = arguments.index(given["resume"])
    before, after = arguments[:place], arguments[place if has_checkpoint else place + 1 :]
    return [*before, *(text for text in implied if key_of(text) not in given), *after]


def _overrides_of(folder: Path) -> tuple[list[object], bool]:
    """A search that was killed before it saved anything has only Hydra's record, and starts again."""
    from neuroevo.evolve import checkpoint

    record = folder / ".hydra" / "overrides.yaml"
    if record.is_file() and not any(folder.glob("*.safetensors")):
        with suppress(yaml.YAMLError):
            if isinstance(overrides := yaml.safe_load(record.read_bytes()), list):
                return overrides, False
    return checkpoint.read(folder).fields["overrides"], True
