"""``neuroevo scan``."""

import argparse
from pathlib import Path

from neuroevo.cli.arguments import add_column_options, add_fleet_options, add_kind_options, is_setting
from neuroevo.cli.console import command
from neuroevo.cli.outputs import check_outputs, refuse_data_files, refuse_detector_files
from neuroevo.tables.options import add_read_options

SETTINGS = """settings, as KEY=VALUE after the file:
  false_alarm_rate=0.01  the least share of rows to flag
  effort=1.0             how many windows to learn shapes from
  seed=0                 the same seed gives the same result"""


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="neuroevo scan",
        usage="%(prog)s FILE [options] [KEY=VALUE ...]",
        description="Find and rank what is unusual in one file that has no known-normal part.",
        epilog=SETTINGS,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("words", nargs="+", metavar="FILE", help="CSV, TSV, Excel, Parquet or .npy")
    for flag, meaning in {
        "--out": "CSV with time or row, score and alarm",
        "--alarms": "CSV with each unusual stretch's start, end, peak and channels",
        "--report": "an HTML report that works offline",
    }.items():
        parser.add_argument(flag, type=Path, metavar="FILE", help=meaning)
    add_kind_options(parser, "the default", "for a table of independent cases")
    add_column_options(parser)
    add_fleet_options(parser, is_new=True, in_parallel=True)
    add_read_options(parser)
    arguments = parser.parse_intermixed_args()
    paths = [Path(word) for word in arguments.words if not is_setting(word)]
    if len(paths) != 1:
        parser.error("name one file")
    with command():
        outputs = {"--out": arguments.out, "--alarms": arguments.alarms, "--report": arguments.report}
        check_outputs(outputs, paths)
        refuse_data_files({"--report": arguments.report})
        refuse_detector_files(outputs)

        from neuroevo.cli.results import Outputs
        from neuroevo.cli.scan_results import scan_file

        words = [word for word in arguments.words if is_setting(word)]
        scan_file(paths[0], words, arguments, Outputs(*outputs.values()))
