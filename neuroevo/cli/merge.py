"""``neuroevo merge``."""

import argparse
from pathlib import Path

from neuroevo.cli.config import short_errors
from neuroevo.runs.summary import merge_shards, table


def main() -> None:
    parser = argparse.ArgumentParser(prog="neuroevo merge", description="Join the shards of a study.")
    parser.add_argument("folder", type=Path, help="the sweep's folder, with a subfolder for each shard")
    with short_errors():
        print(table(merge_shards(parser.parse_args().folder)))
