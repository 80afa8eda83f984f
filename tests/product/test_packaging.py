import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_every_package_is_listed_for_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    found = {
        ".".join([name, *path.parent.relative_to(ROOT / folder).parts])
        for name, folder in listed["package-dir"].items()
        for path in (ROOT / folder).rglob("__init__.py")
    }
    assert set(listed["packages"]) == found


def test_the_install_for_scoring_asks_for_the_packages_own_versions():
    everything = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    some = [line for line in (ROOT / "requirements-scoring.txt").read_text().splitlines() if line[0] != "#"]
    assert set(some) < set(everything) and not any("torch" in line for line in some)
