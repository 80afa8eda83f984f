"""The ``neuroevo`` command, which hands over to a subcommand before anything heavy is imported."""

import argparse
import atexit
import gc
import os
import re
import sys
from importlib import import_module

from neuroevo import __version__

COMMANDS = {
    "fit": "learn from normal data, as in: fit normal.csv --out pump.safetensors",
    "score": "score a file, as in: score pump.safetensors new.csv --out scores.csv",
    "watch": "score lines as they arrive, as in: watch pump.safetensors < live.csv",
    "scan": "rank what is unusual in one file, as in: scan history.csv --report report.html",
    "evaluate": "judge alarms by known incidents, as in: evaluate pump.safetensors new.csv --label fault",
    "learn": "learn from verdicts, as in: learn a.safetensors new.csv --verdicts v.csv --out b.safetensors",
    "evolve": "evolve DPC detectors for a task, as in: evolve task=mackey_glass",
    "export": "write a detector as C or ONNX, as in: export detector.safetensors --to c --out detector.c",
    "merge": "join the shards of a study into one table, as in: merge FOLDER",
    "train": "train a kernel network on a data set, as in: train model=ebfdd task=landsat",
    "benchmark": "run a benchmark suite, as in: benchmark suite=speed",
}
HYDRA_COMMANDS = ("evolve", "train", "benchmark")


def main() -> None:
    if sys.argv[1:2] == ["-sc"] and "COMP_LINE" in os.environ:
        _complete(os.environ["COMP_LINE"])
        return
    parser = argparse.ArgumentParser(
        prog="neuroevo",
        description="Find novelty in data. Each command has its own --help.",
        epilog="commands:\n" + "\n".join(f"  {name:<11}{text}" for name, text in COMMANDS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=__version__)
    parser.add_argument("command", choices=COMMANDS, metavar="command", help="one of those below")
    command = parser.parse_args(sys.argv[1:2]).command
    # Hydra reads its overrides from sys.argv.
    del sys.argv[1]
    run(command)


def _complete(line: str) -> None:
    """The function that Hydra installs in the shell asks the program, and knows nothing of its commands."""
    found = re.match(r"\s*(\S+)\s+(\S+)(\s.*)", line)
    if found is None:
        print(*COMMANDS)
    elif found[2] in HYDRA_COMMANDS:
        os.environ["COMP_LINE"] = f"neuroevo{found[3]}"
        run(found[2])


def run(command: str) -> None:
    # Torch's idle threads would otherwise spin on the cores that our kernels need. Read when torch loads.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    # Imports make a million objects that live to the end. Sweeping them, then and at exit, takes a second.
    gc.set_threshold(100_000, 20, 100)
    atexit.register(_skip_the_last_sweep)
    try:
        module = import_module(f"neuroevo.cli.{command}")
    except ModuleNotFoundError:
        from neuroevo.cli.console import short_errors

        with short_errors():
            raise
    module.main()


def _skip_the_last_sweep() -> None:
    # Triton would report what is left as leaks.
    if "triton" not in sys.modules:
        gc.freeze()
