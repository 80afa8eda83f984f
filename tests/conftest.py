import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture
def real_data(monkeypatch):
    """Points NEUROEVO_DATA at the public data sets. Without them a test skips, except in CI."""
    folder = Path(os.environ.get("NEUROEVO_DATA") or Path(__file__).parents[2] / "shared" / "data")
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no data sets: set NEUROEVO_DATA")
    monkeypatch.setenv("NEUROEVO_DATA", str(folder))
    return folder
