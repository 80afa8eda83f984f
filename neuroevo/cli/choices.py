"""Which settings of a search the user has chosen. A task may prefer others for the rest."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from omegaconf import OmegaConf

from neuroevo.cli.resuming import key_of
from neuroevo.evolve import checkpoint
from neuroevo.neat.settings import SearchSettings


def with_choices(given: SearchSettings, overrides: Sequence[str], earlier: Path) -> SearchSettings:
    """A search with a checkpoint in ``earlier`` keeps what it began with, whatever its task now prefers."""
    if (earlier / checkpoint.NAME).is_file():
        stored = checkpoint.read(earlier).fields
        overrides = [given for given in overrides if given not in stored["overrides"]]
        then = stored["config"]
        # A setting that is newer than the checkpoint was at its default.
        chosen = [key for key, value in asdict(given).items() if then.get(f"search.{key}", value) == value]
    else:
        chosen = list(_keys_of_preset(HydraConfig.get().runtime.choices["search"]))
    chosen += [key.removeprefix("search.") for key in map(key_of, overrides) if key.startswith("search.")]
    return given.keeping(chosen)


def _keys_of_preset(name: str) -> Iterator[str]:
    """Those in a preset of the user's own, and in any other of theirs that it starts from."""
    for source in HydraConfig.get().runtime.config_sources:
        if source.schema == "file" and (path := Path(source.path, "search", f"{name}.yaml")).is_file():
            preset = OmegaConf.load(path)
            yield from map(str, preset)
            for parent in OmegaConf.select(preset, "defaults", default=()):
                if isinstance(parent, str) and parent != name:
                    yield from _keys_of_preset(parent)
