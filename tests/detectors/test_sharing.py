"""A detector's file holds no rows and no unused cells. What learning needs is in a private file."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import neuroevo
from neuroevo import InputError, NoveltyDetector

SECRET = "Schmidt"


def logbook(rows=600):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(rows, 2)), columns=["flow", "heat"])
    table.insert(0, "time", pd.date_range("2024-01-01", periods=rows, freq="min").astype(str))
    table.loc[9, "time"] = f"when {SECRET} came"
    return table.assign(operator=[f"{SECRET} {row % 30}" for row in range(rows)], unit=np.arange(rows) // 300)


@pytest.mark.parametrize("flags", [[], ["kind=records"], ["--by", "unit", "--jobs", 1]])
def test_a_detectors_file_holds_no_cell_and_hardly_a_reading(run, flags):
    table = logbook()
    if "--by" in flags:
        # This machine cannot be fitted, and the fleet's file says why.
        table = pd.concat([table, table[:300].assign(unit=2, heat=[f"ask {SECRET}", *range(299)])])
    table.to_csv("log.csv", index=False)
    result = run("fit", "log.csv", "--out", "shared", "effort=0.1", *flags)
    assert result.status == 0 and "shared.private" in result.out
    shared, private = Path("shared").read_bytes(), Path("shared.private").read_bytes()
    held = [
        sum(reading.tobytes() in file for reading in table["flow"][:600].to_numpy())
        for file in (shared, private)
    ]
    # A median or an extreme may be one.
    assert held[0] <= 4 and held[1] >= 599 and SECRET.encode() not in shared + private
    assert os.name != "posix" or Path("shared.private").stat().st_mode & 0o077 == 0


def test_without_its_rows_it_scores_alike_and_says_why_it_cannot_learn(detector, later, tmp_path):
    detector.save(tmp_path / "detector")
    (tmp_path / "detector.private").unlink()
    shared = neuroevo.load(tmp_path / "detector")
    assert shared.alarms(later + 1) == detector.alarms(later + 1)
    with pytest.raises(InputError, match=r"detector\.private cannot be read"):
        shared.update(later)


def test_the_rows_of_another_detector_or_of_an_earlier_one_are_not_used(tmp_path):
    rows = np.random.default_rng(0).normal(size=(3, 1000, 1))
    NoveltyDetector(effort=0.1).fit(rows[0]).save(tmp_path / "other")
    (first := NoveltyDetector(effort=0.1).fit(rows[1])).save(tmp_path / "first")
    first.update(rows[2]).save(tmp_path / "second")
    for name in ("other", "first"):
        (tmp_path / f"{name}.private").replace(tmp_path / "second.private")
        with pytest.raises(InputError, match="holds the rows of another detector"):
            neuroevo.load(tmp_path / "second").update(rows[2])
