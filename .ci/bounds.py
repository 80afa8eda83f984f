"""Prints the oldest Python and libraries that pyproject.toml allows, one pin a line."""

import re
import sys
import tomllib
from pathlib import Path

LOWER_BOUND = re.compile(r"(?P<name>[\w.-]+)>=(?P<version>[\d.]+)(,<[\d.]+)?")


def pin(requirement: str) -> str:
    if not (bound := LOWER_BOUND.fullmatch(requirement)):
        sys.exit(f"{requirement} needs a lower bound, as in name>=1.2")
    return f"{bound['name']}=={bound['version']}"


if __name__ == "__main__":
    settings = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))
    project = settings["project"]
    python = "python" + project["requires-python"]
    print(*map(pin, [python, *settings["build-system"]["requires"], *project["dependencies"]]), sep="\n")
