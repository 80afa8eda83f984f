"""``neuroevo score``."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from neuroevo._runtime.words import counted
from neuroevo.cli.arguments import (
    FORMATS,
    add_alarm_options,
    add_fleet_options,
    add_read_options,
    add_state_options,
    options_from,
    stream_options,
)
from neuroevo.cli.console import command, tell
from neuroevo.cli.outputs import check_outputs, refuse_data_files, refuse_detector_files, refuse_devices
from neuroevo.tables.options import ReadOptions

if TYPE_CHECKING:
    from neuroevo.monitor.score import Summary


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="neuroevo score",
        description="Score each row of a file of any length. Higher is more novel.",
        allow_abbrev=False,
    )
    parser.add_argument("detector", type=Path, help="a file saved by fit, evolve or train")
    parser.add_argument("file", type=Path, help=f"{FORMATS}; - is standard input")
    for flag, meaning in {
        "--out": "CSV with time or row, score and alarm (default: standard output)",
        "--alarms": "CSV with each alarm's start, end, peak, channels, kind and severity",
        "--report": "an HTML report that works offline",
        "--explain": "CSV with each channel's share of the score, expected value, normal band and reason",
    }.items():
        parser.add_argument(flag, type=Path, metavar="FILE", help=meaning)
    parser.add_argument("--hindsight", action="store_true", help="look ahead too, which places events better")
    add_state_options(parser)
    add_alarm_options(parser)
    add_fleet_options(parser, is_new=False, in_parallel=False)
    add_read_options(parser)
    arguments = parser.parse_args()
    if arguments.hindsight and (arguments.state or arguments.accept):
        parser.error("--hindsight is for a whole recording, so it takes neither --state nor --accept")
    with command():
        outputs = {"--out": arguments.out, "--alarms": arguments.alarms, "--report": arguments.report}
        outputs["--explain"] = arguments.explain
        check_outputs(outputs | {"--state": arguments.state}, [arguments.detector, arguments.file])
        refuse_devices("--state", arguments.state)
        refuse_data_files({"--report": arguments.report})
        refuse_detector_files(outputs)
        options = options_from(arguments, ReadOptions)

        from neuroevo.monitor.fleet import Detectors, open_machines
        from neuroevo.monitor.score import Outputs, score_file

        detectors, state = Detectors(arguments.detector, arguments.by), arguments.state
        files = Outputs(arguments.out or Path("-"), arguments.alarms, arguments.report, arguments.explain)
        with open_machines(detectors, stream_options(arguments), state, arguments.accept) as machines:
            summary = score_file(machines, arguments.file, options, files, state, arguments.hindsight)
        if summary.waiting_for_history:
            advice = "" if state else " --state carries history from one file to the next."
            tell(f"The start of a recording is {summary.waiting_for_history}.{advice}")
        tell(summary_line(summary))


def summary_line(summary: "Summary") -> str:
    rows, alarms = counted(summary.rows, "row"), counted(summary.alarms, "alarm")
    if summary.machines:
        rows += f" of {counted(summary.machines, 'machine')}"
    if summary.open_alarms:
        alarms += f", {summary.open_alarms:,} still open"
    share = summary.flagged / max(summary.rows, 1)
    return f"Scored {rows}: {summary.flagged:,} flagged ({share:.1%}), and {alarms}."
