import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neuroevo import InputError
from neuroevo.tables.dataframe import table_of
from neuroevo.tables.options import ColumnOptions, ReadOptions
from neuroevo.tables.recordings import training_data
from neuroevo.tables.schema import Schema

NOISE = np.random.default_rng(0).normal(size=(30, 6))
MEASURED = ["x", "y", "T", "response time", "target speed", "Id current"]
FRAME = pd.DataFrame(NOISE, columns=MEASURED).assign(
    when=pd.date_range("2024-01-01", periods=30).strftime("%d/%m/%Y"),
    machineID=7,
    n=range(30),
    is_fault=[0, 1] * 15,
    Label="ok",
    site="Köln",
    spare=None,
)


def told(**roles):
    with table_of(FRAME, ReadOptions()) as table:
        return training_data([table], ReadOptions(), ColumnOptions(**roles)).schema


def test_only_measurements_are_features():
    columns = Schema.of(FRAME)
    assert (columns.features, columns.time) == (tuple(MEASURED), "when")
    assert columns.left_out == {
        "machineID": "looks like an id",
        "n": "counts the rows",
        "is_fault": "looks like a label",
        "Label": "looks like a label",
        "site": "text",
        "spare": "empty",
    }


def test_the_user_overrides_each_choice():
    columns = told(time="n", use=["MACHINEID"], ignore=["x,y"])
    assert (columns.time, columns.features) == ("n", (*MEASURED[2:], "machineID"))
    with pytest.raises(InputError, match="both use and ignore"):
        told(use=["x"], ignore=["x"])


def test_times_are_found_in_an_index_and_among_numbers():
    assert Schema.of(FRAME.set_index("when")).time == "when"
    assert Schema.of(FRAME[["x"]].assign(t=np.arange(30) / 8)).time == "t"
    for clock in (np.arange(30) / 8, 1.7e9 + np.arange(30) ** 2):
        assert Schema.of(pd.DataFrame(np.column_stack([clock, NOISE]))).time == "x0"


@given(st.permutations(list(FRAME.columns)))
def test_order_letter_case_and_spaces_do_not_matter(order):
    table = FRAME[order].rename(columns=lambda name: f" {name.upper()} ")
    np.testing.assert_array_equal(Schema.of(FRAME).values(table), NOISE)


def test_a_missing_column_is_named_and_never_stood_in_for():
    columns = Schema.of(pd.DataFrame(NOISE[:, :2], columns=["p", "P"]))
    with pytest.raises(InputError, match="no column 'P'"):
        columns.values(pd.DataFrame(NOISE[:, :2], columns=["p", "q"]))


def test_arrays_and_single_rows():
    columns = Schema.of(FRAME)
    assert Schema.of(np.arange(40).reshape(20, 2)).features == ("x0", "x1")
    np.testing.assert_array_equal(columns.values(NOISE), NOISE)
    for row in (NOISE[3], FRAME.iloc[3], FRAME.iloc[3:4], FRAME.iloc[3, ::-1].to_dict()):
        np.testing.assert_array_equal(columns.row(row), NOISE[3])
    with pytest.raises(InputError, match="has 5 columns and the detector reads 6"):
        columns.values(NOISE[:, :5])


def test_a_word_among_numbers_is_named():
    table = pd.DataFrame({"v": ["1.5", "n/a", "2.5", "ERR", "3"]})
    columns = Schema.of(table)
    np.testing.assert_array_equal(columns.values(table[:3])[:, 0], [1.5, np.nan, 2.5])
    with pytest.raises(InputError, match="row 3, column 'v': 'ERR'"):
        columns.values(table)


@pytest.mark.parametrize("damage", [{"features": []}, {"features": ["z"]}, {"features": "x"}, {"time": 3}])
def test_stored_fields_come_back_and_are_checked(damage):
    columns = Schema.of(FRAME)
    fields = json.loads(json.dumps(columns.to_fields()))
    assert Schema.from_fields(fields) == columns
    with pytest.raises(InputError):
        Schema.from_fields(fields | damage)
