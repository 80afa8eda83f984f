"""What programs may rely on. public_surface.txt may gain lines, and never lose or change one."""

import dataclasses
import inspect
import json
import re
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml

import neuroevo
import neuroevo.tasks
from neuroevo.cli.events import CLOSED, OPENED, WORSENED, event_line
from neuroevo.cli.main import COMMANDS, main
from neuroevo.cli.results import ALARM_COLUMNS, MACHINE, SCORE_COLUMNS
from neuroevo.detectors.alarms.episodes import KINDS, TimedAlarm
from neuroevo.detectors.scan import Scan
from neuroevo.models import EBFDD, RBFDD, DeepEBFDD, DPCNetwork, DPCPopulation
from neuroevo.models.dpc.stepper import Stepper
from neuroevo.monitor.evaluation import Evaluation, Incident

HERE = Path(__file__).parent
LISTED = set((HERE / "public_surface.txt").read_text(encoding="utf-8").splitlines())


def with_arguments(name, function):
    """A line for each argument, so that a new optional one changes no other."""
    yield name
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if each.name != "self":
            where = place if each.kind is each.POSITIONAL_OR_KEYWORD else each.kind.description
            yield f"{name}({each.replace(annotation=each.empty)}) {where}"


def members(name, kind):
    """A member is public only if it is listed, and then with all its arguments."""
    for base in (base for base in kind.__mro__ if base.__module__.startswith("neuroevo")):
        for member in {*vars(base), *inspect.get_annotations(base)}:
            if (path := f"{name}.{member}") in LISTED:
                value = getattr(kind, member, None)
                yield from with_arguments(path, value) if inspect.isroutine(value) else [path]


def returned_objects():
    """What users get from a call, and never import."""
    detector = neuroevo.load(HERE.parent / "samples" / "novelty-series-v2.safetensors")
    yield from members("stream", type(detector.stream()))
    yield "stream.rows_seen"
    yield from (f"scan result.{name}" for name in Scan._fields)
    yield from (f"evaluation.{field.name}" for field in dataclasses.fields(Evaluation))
    yield from members("evaluation", Evaluation)
    yield from members("stepper", Stepper)
    yield from (f"incident.{name}" for name in Incident._fields)
    yield from (f"alarm kind: {kind}" for kind in KINDS)
    yield from (f"explanation: {part}" for part in detector.explain([[0, 0]]).columns.levels[0])
    yield from (f"scores file: {at} {name}" for at, name in enumerate(SCORE_COLUMNS, 1))
    yield from (f"alarms file: {at} {name}" for at, name in enumerate(ALARM_COLUMNS))
    yield f"a fleet's files: 0 {MACHINE}"
    yield from (f"event: {name}" for name in (OPENED, WORSENED, CLOSED))
    timed = TimedAlarm(neuroevo.Alarm(0, 0, 0, 1.0, ()), 0, 1, "", "", "")
    yield from (
        f"event key: {key}"
        for key in json.loads(event_line(OPENED, "", "", timed, [], (np.empty(0),) * 2, []))
    )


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
    for command in ("fit", "score", "watch", "scan", "evaluate", "learn", "export", "merge"):
        monkeypatch.setattr("sys.argv", ["neuroevo", command, "--help"])
        with pytest.raises(SystemExit):
            main()
        for found in re.findall(r"--[a-z-]+|(?<=\n  )[a-z_]+=", capsys.readouterr().out):
            yield f"neuroevo {command} {found}"


def test_the_public_surface_is_the_listed_one(monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "1000")
    now = {*python_names(), *returned_objects(), *state_keys(), *config_keys(), *flags(monkeypatch, capsys)}
    assert not LISTED - now, "this would break programs:\n" + "\n".join(sorted(LISTED - now))
    assert not now - LISTED, "list these, or make them private:\n" + "\n".join(sorted(now - LISTED))
