"""``neuroevo evaluate``."""

import argparse
from pathlib import Path

from neuroevo.cli.arguments import add_alarm_options, add_fleet_options, add_truth_options
from neuroevo.cli.console import command
from neuroevo.cli.outputs import check_outputs, refuse_data_files, refuse_detector_files
from neuroevo.tables.options import ReadOptions, add_read_options


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="neuroevo evaluate",
        description="Judge a detector's alarms against known incidents.",
        allow_abbrev=False,
    )
    parser.add_argument("detector", type=Path, help="a file saved by fit, evolve or train")
    parser.add_argument("file", type=Path, help="CSV, TSV, Excel, Parquet or .npy")
    add_truth_options(parser, required=True)
    parser.add_argument(
        "--plot", type=Path, metavar="FILE", help="a PNG of found against false, as the budget moves"
    )
    add_alarm_options(parser)
    add_fleet_options(parser, is_new=False, in_parallel=False)
    add_read_options(parser)
    arguments = parser.parse_args()
    with command():
        outputs = {"--plot": arguments.plot}
        check_outputs(
            outputs,
            filter(None, [arguments.detector, arguments.file, arguments.incidents, arguments.verdicts]),
        )
        refuse_data_files(outputs)
        refuse_detector_files(outputs)
        options = ReadOptions.from_arguments(arguments)

        from neuroevo.cli.evaluation_results import evaluate_file

        evaluate_file(arguments, options)
