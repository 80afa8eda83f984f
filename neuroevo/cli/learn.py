"""``neuroevo learn``."""

import argparse
from pathlib import Path

from neuroevo.cli.arguments import add_fleet_options, add_truth_options
from neuroevo.cli.console import command
from neuroevo.cli.outputs import check_outputs, refuse_data_files, refuse_devices
from neuroevo.tables.options import ReadOptions, add_read_options


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="neuroevo learn",
        description="Teach a detector which alarms were real, or just give it more normal data.",
        allow_abbrev=False,
    )
    parser.add_argument("detector", type=Path, help="a file saved by fit or learn")
    parser.add_argument("file", type=Path, help="CSV, TSV, Excel, Parquet or .npy")
    parser.add_argument("--out", type=Path, required=True, metavar="DETECTOR", help="the new detector")
    add_truth_options(parser, required=False)
    parser.add_argument("--device", default="auto", help="where networks are evolved: cpu, cuda or cuda:N")
    add_fleet_options(parser, is_new=False, in_parallel=True)
    add_read_options(parser)
    arguments = parser.parse_args()
    with command():
        outputs, truth = {"--out": arguments.out}, arguments.incidents or arguments.verdicts
        check_outputs(outputs, filter(None, [arguments.detector, arguments.file, truth]))
        refuse_data_files(outputs)
        refuse_devices("--out", arguments.out)
        options = ReadOptions.from_arguments(arguments)

        from neuroevo.cli.learning_results import learn_file

        learn_file(arguments, options)
