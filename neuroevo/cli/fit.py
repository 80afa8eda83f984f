"""``neuroevo fit``."""

import argparse
import re
from pathlib import Path

from neuroevo.cli.console import command
from neuroevo.cli.outputs import check_outputs, refuse_data_files, refuse_detector_files, refuse_devices
from neuroevo.tables.options import ColumnOptions, ReadOptions, add_read_options

SETTINGS = """settings, as KEY=VALUE after the files:
  false_alarm_rate=0.01  the share of normal rows that may be flagged
  effort=1.0             how long to search; 2 is twice as long
  adapt=false            whether the detector keeps learning as it scores
  seed=0                 the same seed gives the same detector"""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="neuroevo fit",
        usage="%(prog)s FILE [FILE ...] --out DETECTOR [options] [KEY=VALUE ...]",
        description="Learn what normal data looks like, and save a detector.",
        epilog=SETTINGS,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument(
        "files", nargs="+", metavar="FILE", help="CSV, TSV, Excel, Parquet or .npy; one for each recording"
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DETECTOR", help="such as pump.safetensors"
    )
    parser.add_argument("--report", type=Path, metavar="FILE", help="an HTML report on the training data")
    kind = parser.add_mutually_exclusive_group()
    for name, meaning in {
        "series": "rows follow each other in time (the default with a time column)",
        "records": "rows stand alone (the default without one)",
    }.items():
        kind.add_argument(f"--{name}", dest="kind", action="store_const", const=name, help=meaning)
    columns = parser.add_argument_group("columns, where the defaults do not fit")
    columns.add_argument("--time", metavar="COLUMN", help="the time column")
    columns.add_argument(
        "--label", metavar="COLUMN", help="learn from labels: 1 is an anomaly, 0 normal, empty unknown"
    )
    for flag, meaning in {
        "--use": "use a column that would be left out",
        "--ignore": "leave a column out",
    }.items():
        columns.add_argument(
            flag, action="append", default=[], metavar="COLUMN", help=f"{meaning}; may be repeated"
        )
    add_read_options(parser)
    return parser


def _is_setting(word: str) -> bool:
    return re.match(r"[\w.]+=", word) is not None and not Path(word).exists()


def main() -> None:
    parser = _parser()
    arguments = parser.parse_intermixed_args()
    paths = [Path(word) for word in arguments.files if not _is_setting(word)]
    if not paths:
        parser.error("name a file of normal data")
    with command() as notes:
        outputs = {"--out": arguments.out, "--report": arguments.report}
        check_outputs(outputs, paths)
        refuse_data_files(outputs)
        refuse_detector_files({"--report": arguments.report})
        refuse_devices("--out", arguments.out)

        from neuroevo.cli import training
        from neuroevo.cli.training_data import read_training_data

        settings = training.parse_settings(
            [word for word in arguments.files if _is_setting(word)], arguments.kind
        )
        roles = ColumnOptions(arguments.time, arguments.label, arguments.use, arguments.ignore)
        data = read_training_data(paths, ReadOptions.from_arguments(arguments), roles)
        detector = training.fit(data, settings)
        detector.save(arguments.out)
        print(f"Saved {arguments.out}")
        if arguments.report:
            training.report_on_training(detector, data, arguments.report, notes)
            print(f"Saved {arguments.report}")
