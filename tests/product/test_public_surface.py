"""What programs may rely on. public_surface.txt may gain lines, and never lose or change one."""

import dataclasses
import inspect
import re
from importlib.resources import files
from pathlib import Path

import pytest
import torch
import yaml

import neuroevo
import neuroevo.tasks
from neuroevo.cli.main import COMMANDS, main
from neuroevo.models import EBFDD, RBFDD, DeepEBFDD, DPCNetwork, DPCPopulation

HERE = Path(__file__).parent
MANUAL = "".join(page.read_text(encoding="utf-8") for page in (HERE.parents[1] / "docs").glob("*.md"))
SHOWN = set(re.findall(r"\w+", " ".join(re.findall(r"```.*?```|`.*?`", MANUAL, re.DOTALL))))


def with_arguments(name, function):
    """A line for each argument, so that a new optional one changes no other."""
    yield name
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if each.name != "self":
            where = place if each.kind is each.POSITIONAL_OR_KEYWORD else each.kind.description
            yield f"{name}({each.replace(annotation=each.empty)}) {where}"


def members(name, kind):
    for base in (base for base in kind.__mro__ if base.__module__.startswith("neuroevo")):
        for member in {*vars(base), *inspect.get_annotations(base)} & {*SHOWN, "forward"}:
            if inspect.isroutine(value := getattr(kind, member, None)):
                yield from with_arguments(f"{name}.{member}", value)
            elif not member.startswith("_"):
                yield f"{name}.{member}"


def python_names():
    for module in (neuroevo, neuroevo.models, neuroevo.tasks):
        for name in module.__all__:
            path, value = f"{module.__name__}.{name}", getattr(module, name)
            built_by_users = (
                name in ("Search", "NoveltyDetector")
                or inspect.isfunction(value)
                or dataclasses.is_dataclass(value)
                or issubclass(value, tuple)
            )
            yield from with_arguments(path, value) if built_by_users else [path]
            yield from members(path, value) if inspect.isclass(value) else ()


def state_keys():
    x = torch.arange(60.0).reshape(20, 3).sin()
    network = DPCNetwork.from_dict(neuroevo.Search(inputs=1, population=1).ask()[0].to_dict())
    deep = DeepEBFDD.from_data(x, torch.nn.Identity())
    for each in (
        network,
        DPCPopulation.from_networks([network]),
        EBFDD.from_data(x),
        RBFDD.from_data(x),
        deep,
    ):
        yield from (f"{type(each).__name__} state: {key}" for key in each.state_dict())


def config_keys():
    folder = Path(str(files("neuroevo.conf")))
    for path in folder.rglob("*.yaml"):
        name = path.relative_to(folder).with_suffix("").as_posix()
        keys = yaml.safe_load(path.read_text(encoding="utf-8")).keys() - {"defaults", "_target_", "hydra"}
        yield from [f"conf/{name}", *(f"conf/{name}: {key}" for key in keys)]


def flags(monkeypatch, capsys):
    yield from (f"neuroevo {command}" for command in COMMANDS)
    for command in ("fit", "score", "watch", "merge"):
        monkeypatch.setattr("sys.argv", ["neuroevo", command, "--help"])
        with pytest.raises(SystemExit):
            main()
        for found in re.findall(r"--[a-z-]+|(?<=\n  )[a-z_]+=", capsys.readouterr().out):
            yield f"neuroevo {command} {found}"


def test_the_public_surface_is_the_listed_one(monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "1000")
    now = {*python_names(), *state_keys(), *config_keys(), *flags(monkeypatch, capsys)}
    listed = set((HERE / "public_surface.txt").read_text(encoding="utf-8").splitlines())
    assert not listed - now, "this would break programs:\n" + "\n".join(sorted(listed - now))
    assert not now - listed, "list these, or make them private:\n" + "\n".join(sorted(now - listed))
