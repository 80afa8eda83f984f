"""``neuroevo fit``."""

import argparse
import time
from functools import partial
from pathlib import Path

from neuroevo._runtime.words import counted
from neuroevo.cli.arguments import (
    FORMATS,
    add_column_options,
    add_fleet_options,
    add_kind_options,
    add_read_options,
    is_setting,
)
from neuroevo.cli.console import command, show
from neuroevo.cli.outputs import check_outputs, refuse_data_files, refuse_detector_files, refuse_devices

SETTINGS = """settings, as KEY=VALUE after the files:
  false_alarm_rate=0.01  the share of normal rows that may be flagged
  false_alarms=1/week    a budget for alarms, or '1/10000 rows'; it can be changed when scoring
  least_duration=5min    leave out briefer alarms; by default none is left out
  effort=1.0             how many windows to learn shapes from, and generations to evolve; 2 is twice as many
  adapt=false            whether the detector keeps learning as it scores
  seed=0                 the same seed gives the same detector
  device=auto            where networks are evolved from labels: cpu, cuda or cuda:N"""

KNOWN = {
    "--cause": ("COLUMN", "explains other columns, and is not judged itself"),
    "--direction": ("COLUMN=SIDE", "the side that matters: high, low or both"),
    "--limit": ("COLUMN=LOW:HIGH", "an alarm beyond these, whatever was learnt; either may be empty"),
    "--least-deviation": ("COLUMN=SIZE", "the least that is worth telling, in the column's units"),
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="neuroevo fit",
        usage="%(prog)s FILE [FILE ...] --out DETECTOR [options] [KEY=VALUE ...]",
        description="Learn what normal data looks like, and save a detector.",
        epilog=SETTINGS,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("files", nargs="+", metavar="FILE", help=f"{FORMATS}; one for each recording")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DETECTOR", help="such as pump.safetensors"
    )
    parser.add_argument("--report", type=Path, metavar="FILE", help="an HTML report on the training data")
    add_kind_options(parser, "the default with a time column", "the default without one")
    add_column_options(parser, "learn from labels: 1 is an anomaly, 0 normal, empty unknown")
    known = parser.add_argument_group("what you already know; all but --exclude may be repeated")
    for flag, (metavar, meaning) in KNOWN.items():
        known.add_argument(flag, action="append", default=[], metavar=metavar, help=meaning)
    known.add_argument(
        "--exclude", type=Path, metavar="FILE", help="a table of the start and end of periods not to learn"
    )
    add_fleet_options(parser, is_new=True, in_parallel=True)
    add_read_options(parser)
    return parser


def main() -> None:
    parser = _parser()
    arguments = parser.parse_intermixed_args()
    paths = [Path(word) for word in arguments.files if not is_setting(word)]
    if not paths:
        parser.error("name a file of normal data")
    with command():
        outputs = {"--out": arguments.out, "--report": arguments.report}
        check_outputs(outputs, [*paths, *filter(None, [arguments.exclude])])
        refuse_data_files(outputs)
        refuse_detector_files({"--report": arguments.report})
        refuse_devices("--out", arguments.out)
        _fit(paths, arguments)


def _fit(paths: list[Path], arguments: argparse.Namespace) -> None:
    from neuroevo._runtime.notices import compile_notice
    from neuroevo._runtime.warnings import collected
    from neuroevo.cli import training
    from neuroevo.monitor import fit
    from neuroevo.monitor.fleet import detector_or_fleet
    from neuroevo.monitor.parallel import Workers
    from neuroevo.tables.recordings import opened

    plan, by = training.from_arguments(arguments, arguments.files, arguments.kind), arguments.by
    plan = training.with_knowledge(plan, arguments)
    with collected() as warnings:
        machines = fit.tables_by_machine(opened(paths, plan.options), by)
    if by:
        show([f"Read {counted(fit.rows_in(machines), 'row')} of {counted(len(machines), 'machine')}."])
    announce, started = None if by else partial(training.announce, plan), time.perf_counter()
    with compile_notice():
        detectors, failed = fit.fit_machines(
            machines, plan, Workers(arguments.jobs, arguments.dask), announce, warnings
        )
    seconds = time.perf_counter() - started
    detector_or_fleet(by, detectors, failed).save(arguments.out)
    show(
        training.fleet_lines(detectors, len(machines), seconds)
        if by
        else training.fitted_lines(detectors[""], seconds)
    )
    show(training.saved_lines(arguments.out))
    if arguments.report:
        fit.report_on_training(machines, plan, detectors, failed, paths, arguments.report)
        print(f"Saved {arguments.report}")
