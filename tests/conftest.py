import dataclasses
import os
import signal
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch
from hypothesis import settings

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

# Under nohup or in the background these are ignored, and the commands that tests signal would inherit that.
for name, handler in {"SIGINT": signal.default_int_handler, "SIGHUP": signal.SIG_DFL}.items():
    if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_IGN:
        signal.signal(getattr(signal, name), handler)


def quicken_interpreter():
    """Drops two overheads of Triton's interpreter that change no result and take most of its time.

    It works out overflow checks that it then ignores, and patches the whole language again at each call of a
    device function, where once a launch is enough.
    """
    from triton.runtime import interpreter

    builder, function, patched = interpreter.interpreter_builder, interpreter.InterpretedFunction, set()
    builder.options = dataclasses.replace(builder.options, sanitize_overflow=False)
    launch, call = function.run, function.__call__

    def launch_afresh(self, *args, **kwargs):
        patched.clear()
        return launch(self, *args, **kwargs)

    def call_patching_once(self, *args, **kwargs):
        if self.fn.__module__ in patched:
            return self.rewrite()(*args, **kwargs)
        patched.add(self.fn.__module__)
        return call(self, *args, **kwargs)

    function.run, function.__call__ = launch_afresh, call_patching_once


# Without a card, the cuda back end runs in Triton's interpreter and as plain C++. Both read this on import.
if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"
    if find_spec("triton"):
        quicken_interpreter()


@pytest.fixture
def real_data(monkeypatch):
    """Points NEUROEVO_DATA at the public data sets. Without them a test skips, except in CI."""
    folder = Path(os.environ.get("NEUROEVO_DATA") or Path(__file__).parents[2] / "shared" / "data")
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no data sets: set NEUROEVO_DATA")
    monkeypatch.setenv("NEUROEVO_DATA", str(folder))
    return folder
