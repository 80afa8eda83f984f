"""``suite=fleet``: fitting many machines, and serving them from one ``watch``. For Linux."""

import json
import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from neuroevo.bench.results import Table, report
from neuroevo.bench.speed.commands import NEUROEVO
from neuroevo.detectors.estimator import NoveltyDetector
from neuroevo.detectors.fleet import Fleet
from neuroevo.detectors.store import load
from neuroevo.errors import require_between

CHANNELS, DAY_ROWS = 8, 144
FAULT_ROWS, FAULTY_EVERY = 15, 4
SAMPLE_SECONDS = 0.05
# The last run of watch is this many times as long, to show whether memory grows.
LONGER = 10


def readings(number: int, rows: int) -> pd.DataFrame:
    """A daily load that each channel follows by its own amount, every ten minutes."""
    random, turns = np.random.default_rng(number), 2 * np.pi * np.arange(rows)[:, None] / DAY_ROWS
    signal = 10 + (np.sin(turns) + 0.3 * np.sin(3 * turns)) * random.normal(size=CHANNELS)
    table = pd.DataFrame(signal + random.normal(0, 0.1, signal.shape)).round(3).add_prefix("sensor ")
    table.insert(0, "time", pd.date_range("2025-01-01", periods=rows, freq="10min").astype(str))
    return table


@dataclass
class FleetSuite:
    fitted: int
    rows: int
    watched: int
    lines: int

    def __post_init__(self) -> None:
        for name, least in {"fitted": 1, "rows": 100, "watched": 1, "lines": 2 * FAULT_ROWS}.items():
            require_between(name, getattr(self, name), least)

    def run(self, folder: Path) -> None:
        (scratch := folder / "scratch").mkdir(exist_ok=True)
        machines = {f"m{at}": readings(at, self.rows + LONGER * self.lines) for at in range(self.fitted)}
        tables = {"fit --by": self._fit(machines, scratch)} | self._watch(machines, scratch)
        report(folder / "fleet.md", tables, digits=2)
        shutil.rmtree(scratch)

    def _fit(self, machines: dict[str, pd.DataFrame], folder: Path) -> Table:
        wide = pd.concat(
            {name: readings[: self.rows] for name, readings in machines.items()}, names=["machine"]
        )
        wide, table = wide.reset_index("machine"), Table()
        alone = {
            name: NoveltyDetector().fit(readings[: self.rows]).decision_function(readings)
            for name, readings in machines.items()
        }
        for shape, rows in {"wide": wide, "long": wide.melt(["machine", "time"], var_name="tag")}.items():
            rows.to_csv(folder / "rows.csv", index=False)
            seconds, peak = _timed(["fit", "rows.csv", "--by", "machine", "--out", "fitted"], folder)
            fleet = load(folder / "fitted")
            gaps = [
                np.abs(fleet[name].decision_function(readings) - alone[name]).max()
                for name, readings in machines.items()
            ]
            table.append(
                {
                    "table": shape,
                    "seconds": seconds,
                    "peak GB": peak,
                    "furthest from alone": f"{max(gaps):.1g}",
                }
            )
        return table

    def _watch(self, machines: dict[str, pd.DataFrame], folder: Path) -> dict[str, Table]:
        """The fitted machines, over again under new names. Each copy is opened as a detector of its own."""
        fitted, random, parts, detectors = load(folder / "fitted"), np.random.default_rng(0), [], {}
        for at in range(self.watched):
            readings = machines[f"m{at % self.fitted}"][self.rows :].copy()
            starts = self.lines * np.arange(LONGER) + random.integers(self.lines - FAULT_ROWS, size=LONGER)
            for start in starts if at % FAULTY_EVERY == 0 else ():
                readings.iloc[start : start + FAULT_ROWS, 1 + at % CHANNELS] += 2.0
            parts.append(readings.assign(machine=f"w{at}"))
            detectors[f"w{at}"] = fitted[f"m{at % self.fitted}"]
        Fleet("machine", detectors, {}).save(folder / "fleet")
        lines = pd.concat(parts).sort_values("time", kind="stable")
        lines.to_json(folder / "longer.json", orient="records", lines=True)
        lines = lines[: self.watched * self.lines]
        lines.to_csv(folder / "lines.csv", index=False)
        lines.to_json(folder / "lines.json", orient="records", lines=True)
        with socket.create_server(("127.0.0.1", 0)) as free:
            state, events = folder / "state", ["--events", "--metrics", str(free.getsockname()[1])]

        def watch(source: str, flags: Sequence[str], until: Callable[[], bool] = bool) -> tuple[float, float]:
            return _timed(["watch", "fleet", "--state", "state", *flags], folder, folder / source, until)

        (folder / "nothing").touch()
        opening, table = watch("nothing", [])[0], Table()
        for name, source, flags, times in (
            ("CSV, scores", "lines.csv", [], 1),
            (f"JSON, events, metrics, {LONGER} times as long", "longer.json", events, LONGER),
            ("JSON, events, metrics", "lines.json", events, 1),
        ):
            state.unlink(missing_ok=True)
            seconds, peak = watch(source, flags)
            table.append(
                {
                    "lines": name,
                    "start, s": opening,
                    "lines a second": round(times * len(lines) / (seconds - opening)),
                    "peak GB": peak,
                }
            )
        whole = _events(folder)
        state.unlink()
        # Some while after the first save, so that there are lines both to skip and to score again.
        watch("lines.json", events, lambda: state.exists() and time.time() - state.stat().st_mtime > 2)
        before = _events(folder)
        watch("lines.json", events)
        after = _events(folder)
        killed = {
            "events": len(whole),
            "before the kill": len(before),
            "twice": len(before & after),
            "lost": len(whole - before - after),
        }
        return {"watch": table, "kill -9, and a replay": [killed]}


def _events(folder: Path) -> set[str]:
    return {json.dumps(json.loads(line)) for line in (folder / "out").read_text().splitlines()}


def _timed(
    arguments: Sequence[str], folder: Path, source: Path | None = None, until: Callable[[], bool] = bool
) -> tuple[float, float]:
    """Seconds, and the most GB that the command and its workers held together. ``until`` kills it."""
    started, peak = time.perf_counter(), 0.0
    with (
        (source or Path("/dev/null")).open() as stdin,
        (folder / "out").open("w") as out,
        (folder / "err").open("w") as err,
    ):
        child = subprocess.Popen([*NEUROEVO, *arguments], cwd=folder, stdin=stdin, stdout=out, stderr=err)
        while child.poll() is None:
            peak = max(peak, _resident(child.pid))
            if until():
                child.kill()
            time.sleep(SAMPLE_SECONDS)
    if child.returncode > 0:
        raise RuntimeError(f"{' '.join(arguments)} failed:\n{(folder / 'err').read_text()[-2000:]}")
    return time.perf_counter() - started, peak


def _resident(pid: int) -> float:
    with suppress(OSError):
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
        children = " ".join(
            listing.read_text() for listing in Path(f"/proc/{pid}/task").glob("*/children")
        ).split()
        resident = sum(int(line.split()[1]) for line in lines if line.startswith("VmRSS")) * 1024 / 1e9
        return resident + sum(_resident(int(child)) for child in children)
    return 0.0
