"""``neuroevo watch``."""

import argparse
from pathlib import Path

from neuroevo.cli.arguments import (
    add_alarm_options,
    add_fleet_options,
    add_read_options,
    add_state_options,
    options_from,
    stream_options,
)
from neuroevo.cli.console import command, tell
from neuroevo.cli.outputs import check_outputs, refuse_devices
from neuroevo.tables.options import ReadOptions


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="neuroevo watch",
        description="Answer each line of standard input, CSV or JSON, with its time or row, score and alarm.",
        allow_abbrev=False,
    )
    parser.add_argument("detector", type=Path, help="a file saved by fit, evolve or train")
    parser.add_argument(
        "--alarms", type=Path, metavar="FILE", help="CSV that each alarm is added to as it closes"
    )
    parser.add_argument(
        "--events",
        action="store_true",
        help="in place of scores, write JSON as alarms open, worsen and close",
    )
    add_state_options(parser)
    parser.add_argument(
        "--adapt",
        action=argparse.BooleanOptionalAction,
        help="follow slow drift (default: frozen, unless fitted with adapt=true)",
    )
    add_alarm_options(parser)
    add_fleet_options(parser, is_new=False, in_parallel=False)
    add_read_options(parser, sheets=False)
    arguments = parser.parse_args()
    with command(closed_pipe=0):
        check_outputs(
            {"--state": arguments.state, "--alarms": arguments.alarms}, [arguments.detector, Path("-")]
        )
        refuse_devices("--state", arguments.state)
        options = options_from(arguments, ReadOptions)

        from neuroevo.monitor.fleet import Detectors, open_machines
        from neuroevo.monitor.watch import watch

        detectors = Detectors(arguments.detector, arguments.by)
        with open_machines(
            detectors, stream_options(arguments), arguments.state, arguments.accept
        ) as machines:
            if waiting := watch(machines, options, arguments.state, arguments.alarms, arguments.events):
                tell(f"The rows so far were {waiting}.")
