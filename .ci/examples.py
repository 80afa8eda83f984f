"""Runs every example in the manual, each page in an empty folder. Name pages to run only those."""

import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# A block under a line such as `name.py`: is a file to write.
BLOCK = re.compile(r"(?:^`(?P<file>\S+)`:\n\n)?^```(?P<language>\w*)\n(?P<text>.*?)^```", re.M | re.S)

# Added to a command that matches, to cut it short. A later override wins.
SHORTER = {
    r"evolve(?!.*(task=csv|--cfg))": "search.generations=3",
    r"evolve.* runs=": "runs=4",
    r"suite=(thesis|visual)": "suite.quick=true",
    r"suite=ebfdd(?!.*suite\.parts)": "suite.quick=true 'suite.data_sets=[magic]'",
    r"suite=thesis(?!.*suite\.tasks)": "'suite.tasks=[biomed]'",
    r"suite=speed": "suite.networks=100 suite.repeats=1",
    r"suite=series": "suite.seeds=1 suite.stationary_seeds=1 suite.effort=0.05 suite.most_files=1",
    r"suite=series(?!.*suite\.parts)": "'suite.parts=[accuracy,mackey_glass,skab,stationary,drift]'",
    r"suite=labels": "suite.effort=0.05 suite.most_files=1 'suite.parts=[rivals,records]'",
    r"suite=held_out": "suite.seeds=1 suite.generations=2 'suite.tasks=[biomed,mackey_glass]'",
    r"suite=control": "suite.seeds=1 suite.generations=3",
    r"suite=growth": "suite.runs=1 suite.tasks.mackey_glass=2 suite.tasks.ecg=0 suite.tasks.visual=2",
    r"suite=fleet": "suite.fitted=2 suite.rows=1000 suite.watched=4 suite.lines=60",
    r"suite=tables": "suite.seeds=1",
}
# What needs a cluster, a card or a browser, and the two commands that .ci/run has already called.
STAND_INS = {
    r"submitit_slurm(.*) hydra.launcher.max_num_timeout=\d+": r"submitit_local\1",
    r"^tensorboard ": "tensorboard --inspect ",
    r"^make ": f"make --dry-run --directory '{ROOT}' ",
}


def adapted(line: str) -> str:
    command = re.sub(r"\s+#.*", "", line)
    for pattern, stand_in in STAND_INS.items():
        command = re.sub(pattern, stand_in, command)
    return " ".join([command, *(more for pattern, more in SHORTER.items() if re.search(pattern, command))])


def run(title: str, command: list[str], folder: Path) -> None:
    started, path = time.monotonic(), f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        command, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    print(f"{time.monotonic() - started:5.0f} s  {title}", flush=True)
    if done.returncode:
        sys.exit(f"{done.stdout[-3000:]}{done.stderr[-3000:]}\nThat example ended with {done.returncode}.")


def run_page(page: Path, folder: Path) -> None:
    """Python blocks run last, as one program."""
    (folder / "scripts").symlink_to(ROOT / "scripts")
    program = ""
    for block in BLOCK.finditer(page.read_text(encoding="utf-8")):
        if block["file"]:
            (folder / block["file"]).parent.mkdir(parents=True, exist_ok=True)
            (folder / block["file"]).write_text(block["text"], encoding="utf-8")
        elif block["language"] == "python":
            program += block["text"]
        elif block["language"] == "sh":
            for line in map(adapted, re.sub(r"\\\n\s*", "", block["text"]).splitlines()):
                run(f"{page.name}: {line}", ["bash", "-eo", "pipefail", "-c", line], folder)
        elif block["language"] != "text":
            sys.exit(f"{page.name}: mark each block as sh, python or text, or name its file")
    if program:
        run(f"{page.name}: Python", [sys.executable, "-c", program], folder)


def run_apart(page: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        run_page(page, Path(scratch))


if __name__ == "__main__":
    pages = [*map(Path, sys.argv[1:] or [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))])]
    # Two at a time, since most of an example is one process starting up.
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(run_apart, pages))
