"""``neuroevo export``."""

import argparse
from pathlib import Path

from neuroevo.cli.console import command
from neuroevo.cli.outputs import check_outputs, refuse_data_files, refuse_detector_files, refuse_devices


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="neuroevo export",
        description="Write a detector in a form that runs without neuroevo.",
        allow_abbrev=False,
    )
    parser.add_argument("detector", type=Path, help="a file saved by evolve or, for ONNX, by train")
    parser.add_argument("--to", required=True, type=str.lower, choices=("c", "onnx"), help="the form")
    parser.add_argument("--out", required=True, type=Path, metavar="FILE", help="such as detector.c")
    arguments = parser.parse_args()
    with command():
        outputs = {"--out": arguments.out}
        check_outputs(outputs, [arguments.detector])
        refuse_data_files(outputs)
        refuse_detector_files(outputs)
        refuse_devices("--out", arguments.out)

        from neuroevo.cli.opening import Detectors, open_detector
        from neuroevo.export.files import export_model

        export_model(Detectors(open_detector(arguments.detector), None).any, arguments.out, arguments.to)
        print(f"Saved {arguments.out}")
