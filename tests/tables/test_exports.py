"""Files as loggers and dashboards export them."""

import bz2
import datetime
import gzip
import io
import json
import lzma
import warnings
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import neuroevo
from neuroevo import InputError, NoveltyDetector
from neuroevo.tables.options import ColumnOptions, ReadOptions
from neuroevo.tables.recordings import opened, training_data

EXPORTS = Path(__file__).parents[1] / "samples" / "exports"
CLEAN = pd.read_csv(EXPORTS / "clean.csv", parse_dates=["time"])
SECONDS = (CLEAN["time"] - pd.Timestamp(0)).dt.total_seconds().to_numpy()
VALUES = CLEAN[["flow", "pressure"]].to_numpy()
LONG = CLEAN.melt("time", var_name="tag")
TEXT = CLEAN.to_csv(index=False)
BODY = TEXT.split("\n", 1)[1]

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def read(path, content=None, roles=None, kind=None, **options):
    """The columns, and the values and times in time order."""
    if isinstance(content, pd.DataFrame):
        content = content.to_csv(index=False)
    if content is not None:
        path.write_text(content, "utf-8")
    given = ReadOptions(**options)
    data = training_data(opened([path], given), given, roles or ColumnOptions(), kind)
    rows = data.recordings[0].rows
    order = rows.times.order() if rows.times else slice(None)
    return data.schema, rows.values[order], rows.times and rows.times.seconds[order]


def is_clean(found, names=("flow", "pressure")):
    columns, values, seconds = found
    return columns.features == names and np.array_equal(values, VALUES) and np.array_equal(seconds, SECONDS)


def scores_of(result):
    assert result.status == 0, result.err
    return pd.read_csv(io.StringIO(result.out))


@pytest.fixture(scope="module")
def detector(tmp_path_factory):
    path = tmp_path_factory.mktemp("clean") / "clean.safetensors"
    NoveltyDetector(effort=0.1).fit(CLEAN).save(path)
    return path


@pytest.mark.parametrize("path", sorted(EXPORTS.iterdir()), ids=lambda path: path.stem)
def test_each_export_gives_the_clean_sensors_as_a_series(run, detector, path):
    columns, values, seconds = read(path)
    gaps = {"state_history": 4, "short_rows": 4, "bad_quality": 25, "undefined_cells": 5}.get(path.stem, 0)
    assert [name.removeprefix("sensor.") for name in columns.features] == ["flow", "pressure"]
    assert np.array_equal(seconds, SECONDS) and (values != VALUES).sum() == np.isnan(values).sum() == gaps
    assert "576 rows, to be fitted as a series" in run("fit", path, "--out", "own", "effort=0.1").out
    expected = neuroevo.load(detector).decision_function(
        CLEAN.assign(flow=values[:, 0], pressure=values[:, 1])
    )
    assert np.sort(scores_of(run("score", detector, path))["score"]) == pytest.approx(np.sort(expected))
    table = neuroevo.read_table(path)
    table = table.sort_values(table.columns[0])
    assert table.iloc[:, 0].tolist() == CLEAN["time"].tolist()
    np.testing.assert_array_equal(table.iloc[:, 1:3], values)


def dated(spelling, **options):
    return CLEAN.to_csv(index=False, date_format=spelling, **options)


def halves(date, hour, spelling="%d/%m/%Y"):
    return {date: CLEAN["time"].dt.strftime(spelling), hour: CLEAN["time"].dt.strftime("%H:%M")}


SENSORS = CLEAN.drop(columns="time")
ANNOTATED = (EXPORTS / "annotated_long.csv").read_text().splitlines(keepends=True)
SAME = {
    "long, by sensor": LONG,
    "long, shuffled": LONG.sample(frac=1, random_state=0).sort_values("tag", kind="stable"),
    "long, with odd names": LONG.set_axis(["czas", "co", "ile"], axis=1),
    "long, with units and quality": LONG.assign(
        unit=LONG["tag"].map({"flow": "l/s", "pressure": "bar"}),
        quality=192 - (LONG.index % 97 == 0),
        high=LONG["tag"].str.len(),
    ),
    "long, twice over": pd.concat([LONG, LONG[100:200]]),
    "long, a tag in capitals": LONG.assign(tag=LONG["tag"].where(LONG.index != 5, " FLOW")),
    "long, without a header": LONG.to_csv(index=False, header=False),
    "long, annotated twice": "".join([*ANNOTATED[:580], "\n", *ANNOTATED[:4], *ANNOTATED[580:]]),
    "a time that stands still": pd.concat(
        [CLEAN[["time"]].assign(time="2025-04-01 08:00").add_prefix("export "), CLEAN], axis=1
    ),
    "a date beside the time": pd.concat([CLEAN["time"].dt.date.rename("day"), CLEAN], axis=1),
    "spanish halves": SENSORS.assign(**halves("Fecha", "Hora")),
    "japanese halves, the hour first": SENSORS.assign(**halves("日付", "時刻", "%Y/%m/%d")).iloc[
        :, [3, 0, 1, 2]
    ],
    "spaces, the year first": dated("%Y %m %d %H:%M"),
    "points and spaces": dated("%d. %m. %Y %H:%M"),
    "spaces and decimal commas": dated("%d %m %Y %H:%M", sep=";", decimal=","),
    "a short year": dated("%d/%m/%y %H:%M"),
    "spaces and a short year": dated("%d %m %y %H:%M"),
    "names over statistics": ",flow,pressure\nTime,Mean,Max\n" + BODY,
    "names over units": ",flow,pressure\nTime,bar,bar\n" + BODY,
    "names under groups": ",Pump,Pipe\nTime,flow,pressure\n" + BODY,
    "time in the middle": "flow,,pressure\nMean,Time,Mean\n"
    + CLEAN.iloc[:, [1, 0, 2]].to_csv(index=False, header=False),
    "a zone's name and its offset": dated("%a %b %d %Y %H:%M:%S GMT+0000 (Greenwich Mean Time)"),
    "a web server's log": dated("%d/%b/%Y:%H:%M:%S +0000"),
    "a database's points": dated("%d-%b-%y %I.%M.%S.000 %p"),
    "without separators": dated("%Y%m%dT%H%M%SZ"),
    "french": dated("%d mars %Y %H:%M"),
    "spanish, with the weekday": dated("mar, %d de marzo de %Y %H:%M", sep=";"),
    "russian": dated("%d марта %Y %H:%M"),
    "german as Windows shortens it": dated("%d. Mrz %y %H:%M"),
    "japanese": dated("%Y年%m月%d日 %H:%M"),
    "a sheet's days under any name": SENSORS.set_axis(
        pd.Index((SECONDS / 86400 + 25569).round(6), name="Tid")
    ).to_csv(),
    "unix time under any name": SENSORS.set_axis(pd.Index(SECONDS.astype(int), name="czas")).to_csv(),
    "a footer": TEXT + "End of export\n",
    "joined exports, in another order": CLEAN[:300].to_csv(index=False)
    + CLEAN.iloc[300:, ::-1].to_csv(index=False),
    "percent and degrees": CLEAN.assign(
        flow=CLEAN["flow"].astype(str) + "%", pressure=CLEAN["pressure"].astype(str) + " °C"
    ),
    "long, with a unit for each sensor": LONG.assign(
        value=LONG["value"].astype(str) + LONG["tag"].map({"flow": " l/s", "pressure": " bar"})
    ),
    "JSON lines": CLEAN.to_json(orient="records", lines=True, date_format="iso"),
    "Telegraf, with a measurement for each sensor": "".join(
        json.dumps(
            {
                "metrics": [
                    {"fields": {name: row[name]}, "name": f"{name} meter", "timestamp": int(time)}
                    for name in SENSORS
                ]
            }
        )
        + "\n"
        for time, row in zip(SECONDS, SENSORS.to_dict("records"), strict=True)
    ),
    "InfluxDB, with a table for each sensor": "\n".join(
        "#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,double\n"
        + pd.DataFrame(
            {"": "", "result": "_result", "table": at, "_start": "2025-03-01T00:00:00Z"}
            | dict(CLEAN[["time", name]])
        ).to_csv(index=False)
        for at, name in enumerate(SENSORS)
    ),
    "an index that starts again": CLEAN.set_axis(CLEAN.index % 7 * 3).to_csv(),
}


@pytest.mark.parametrize("name", SAME)
def test_other_files_of_those_kinds(tmp_path, name):
    assert is_clean(read(tmp_path / "data.csv", SAME[name]))


@pytest.mark.parametrize("zone", ["%Z", "%z", "Europe/Berlin"])
def test_a_zone_is_followed_through_a_change_of_clocks(tmp_path, zone):
    times = pd.date_range("2025-03-29", periods=len(CLEAN), freq="10min", tz="Europe/Berlin")
    _, _, seconds = read(tmp_path / "data.csv", CLEAN.assign(time=times.strftime(f"%d.%m.%Y %H:%M {zone}")))
    assert seconds.tolist() == [time.timestamp() for time in times]


@pytest.mark.parametrize(
    ("good", "bad"), [("Good", "Bad_CommFailure"), (192, 24), (0, 2**31 + 5), ("ok", "invalid")]
)
def test_a_reading_of_bad_quality_is_missing(tmp_path, good, bad):
    is_bad = CLEAN.index % 100 == 3
    qualities, expected = (
        np.where(is_bad, bad, good),
        np.where(is_bad[:, None] & [True, False], np.nan, VALUES),
    )
    long = LONG.assign(Quality=[*qualities, *[good] * len(CLEAN)])
    np.testing.assert_array_equal(read(tmp_path / "data.csv", long)[1], expected)
    if good:
        np.testing.assert_array_equal(
            read(tmp_path / "data.csv", CLEAN.assign(flow_quality=qualities))[1], expected
        )


def test_a_products_quality_hides_no_reading(tmp_path):
    assert is_clean(
        read(tmp_path / "data.csv", CLEAN.assign(quality=np.where(CLEAN.index % 9, "good", "bad")))
    )


def test_an_event_log_is_named_as_one(run):
    random = np.random.default_rng(0)
    times = pd.Timestamp("2025-01-01") + pd.to_timedelta(random.exponential(600, 300).cumsum().round(), "s")
    codes = random.choice([101, 205, 4012], 300)
    pd.DataFrame(
        {"time": times, "Fehlernummer": codes, "message": [f"fault {code} raised" for code in codes]}
    ).to_csv("log.csv", index=False)
    result = run("fit", "log.csv", "--out", "pump")
    assert result.status == 2 and "looks like an event log" in result.err and "'Fehlernummer'" in result.err
    assert read(Path("log.csv"), roles=ColumnOptions(use=["Fehlernummer"]))[0].features == ("Fehlernummer",)
    assert read(Path("counts.csv"), pd.DataFrame({"time": times, "visitors": codes}))[0].features == (
        "visitors",
    )


def test_two_columns_of_one_name_are_refused_everywhere(run, detector):
    Path("data.csv").write_text(pd.concat([CLEAN, CLEAN["flow"] + 1], axis=1).to_csv(index=False))
    message = "columns 2 and 4 are both named 'flow'"
    for command in (
        ["fit", "data.csv", "--out", "pump"],
        ["scan", "data.csv"],
        ["score", detector, "data.csv"],
        ["watch", detector],
    ):
        assert message in run(*command, stdin=Path("data.csv").read_text()).err
    frame = pd.concat([CLEAN, CLEAN["flow"] + 1], axis=1)
    for call in (neuroevo.read_table, NoveltyDetector().fit, neuroevo.load(detector).predict):
        with pytest.raises(InputError, match=message):
            call(frame)


def test_names_that_need_both_header_rows(tmp_path):
    found = read(tmp_path / "data.csv", ",Pump,Motor\nTime,Mean,Mean\n" + BODY)
    assert is_clean(found, ("Pump", "Motor"))
    four = pd.concat([CLEAN, SENSORS], axis=1).to_csv(index=False, header=False)
    columns, *_ = read(tmp_path / "data.csv", ",Pump,,Motor,\nTime,flow,heat,flow,heat\n" + four)
    assert columns.features == ("Pump flow", "Pump heat", "Motor flow", "Motor heat")


def test_sensors_named_by_number(tmp_path):
    numbered = LONG.assign(tag=LONG["tag"].map({"flow": 101, "pressure": 102})).rename(
        columns={"tag": "sensor_id"}
    )
    assert is_clean(read(tmp_path / "data.csv", numbered), ("101", "102"))


FLEET = pd.concat([LONG.assign(site="a"), LONG.assign(site="b")])
AMBIGUOUS = {
    "--by site for a detector each, or --tag site,tag": (FLEET, {"tag": ["site,tag"]}, 4),
    "--tag tag --value COLUMN": (LONG.assign(top=LONG["value"] + 1), {"tag": ["tag"], "value": "top"}, 2),
    "--by site if those are machines": (
        pd.concat([CLEAN.assign(site="a"), CLEAN.assign(site="b")]),
        {"tag": ["site"], "value": "flow"},
        2,
    ),
}


@pytest.mark.parametrize("advice", AMBIGUOUS)
def test_an_ambiguous_table_names_the_flag_that_settles_it(tmp_path, advice):
    table, flags, channels = AMBIGUOUS[advice]
    with pytest.raises(InputError, match=advice):
        read(tmp_path / "data.csv", table)
    assert read(tmp_path / "data.csv", **flags)[1].shape == (len(CLEAN), channels)
    assert len(read(tmp_path / "data.csv", kind="records")[1]) == len(table)


@pytest.mark.parametrize("name", ["mode", "sensor status"])
@pytest.mark.parametrize(
    "states", [CLEAN.index // 50 % 2, np.random.default_rng(0).integers(2, size=576), CLEAN.index % 20 // 19]
)
def test_a_series_with_a_state_is_not_taken_for_a_long_table(tmp_path, name, states):
    table = CLEAN[["time"]].assign(
        value=CLEAN["flow"] + 50 * states, **{name: np.array(["idle", "busy"])[states]}
    )
    assert read(tmp_path / "data.csv", table)[0].features == ("value",)


@pytest.mark.parametrize("sensors", [["flow"], ["flow", "pressure"]])
@pytest.mark.parametrize("late", ["0s", "7s"])
def test_machines_are_not_mixed_or_taken_for_sensors(tmp_path, sensors, late):
    rows = CLEAN[["time", *sensors]]
    table = pd.concat(
        [rows.assign(device="a"), rows.assign(device="b", time=rows["time"] + pd.Timedelta(late))]
    )
    with pytest.raises(InputError, match="--by device if those are machines"):
        read(tmp_path / "data.csv", table)


def test_a_bad_cell_of_a_long_table_is_named_by_its_own_line(tmp_path):
    with pytest.raises(InputError, match="line 702, column 'pressure': 'ERR'"):
        read(
            tmp_path / "data.csv",
            LONG.astype(object).mask((LONG.index == 700)[:, None] & [False, False, True], "ERR"),
        )
    with pytest.raises(InputError, match="line 702: its time cannot be read"):
        read(tmp_path / "data.csv", LONG.assign(time=LONG["time"].where(LONG.index != 700)))


@given(st.integers(0, 10**6), st.integers(1, 12), st.integers(0, 599), st.booleans())
def test_readings_at_their_own_times_land_in_the_nearest_row(tmp_path_factory, seed, slower, phase, is_wide):
    kept = LONG[(LONG["tag"] == "flow") | ((LONG.index - len(CLEAN)) % slower == 0)]
    late = phase + np.random.default_rng(seed).uniform(-40, 40, len(kept))
    table = kept.assign(time=kept["time"] + pd.to_timedelta(late.round(3), unit="s"))
    table = table.pivot(index="time", columns="tag", values="value").reset_index() if is_wide else table
    _, values, seconds = read(tmp_path_factory.getbasetemp() / "own.csv", table)
    assert np.array_equal(values[:, 0], VALUES[:, 0]) and set(np.diff(seconds)) == {600}
    assert np.array_equal(values[::slower, 1], VALUES[::slower, 1])
    assert np.isfinite(values[:, 1]).sum() == len(VALUES[::slower])


def test_a_sensor_that_reports_on_change_holds_its_reading(run):
    steps = np.arange(2600)
    setting = np.array([40.0, 60, 50])[steps // 170 % 3]
    heat = setting + np.random.default_rng(0).normal(0, 0.3, len(steps)) + 10 * (abs(steps - 2450) < 20)
    wide = pd.DataFrame(
        {
            "time": pd.date_range("2025-01-01", periods=len(steps), freq="min"),
            "heat": heat.round(2),
            "setting": setting,
        }
    )
    long = wide.melt("time", var_name="tag")
    long = long[long["value"].diff().ne(0)].sort_values("time", kind="stable")
    long[long["time"] < wide["time"][2040]].to_csv("normal.csv", index=False)
    long[long["time"] >= wide["time"][2040]].to_csv("new.csv", index=False)
    run("fit", "normal.csv", "--out", "own")
    written_out = NoveltyDetector().fit(wide[:2040]).decision_function(wide[2040:])
    scored = run("score", "own", "new.csv")
    # A minute in which neither sensor changed has no row.
    assert scores_of(scored)["score"].to_numpy() == pytest.approx(
        written_out[wide["time"][2040:].isin(long["time"])], abs=0.01
    )
    assert run("watch", "own", stdin=Path("new.csv").read_text()).out == scored.out
    long[(long["time"] >= wide["time"][2041]) & (long["time"] < wide["time"][2200])].to_csv(
        "quiet.csv", index=False
    )
    assert "there is no reading of 'setting'" in run("score", "own", "quiet.csv").err


@pytest.mark.parametrize(
    "word",
    [
        "undefined",
        "Unknown",
        "unavailable",
        "#DIV/0!",
        "#VALUE!",
        "#NAME?",
        "#WERT!",
        "#NV",
        "Err:502",
        "####",
    ],
)
def test_words_for_no_value(tmp_path, word):
    _, values, _ = read(tmp_path / "data.csv", TEXT.replace(",30.13,", f",{word},", 1))
    assert np.argwhere(np.isnan(values)).tolist() == [[1, 0]]


def zipped(content, *more):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in ("export/data.csv", "__MACOSX/._data.csv", *more):
            archive.writestr(name, content)
    return buffer.getvalue()


PACKERS = {
    "csv.gz": gzip.compress,
    "CSV.BZ2": bz2.compress,
    "csv.xz": lzma.compress,
    "csv.zst": lambda content: pa.compress(content, "zstd", asbytes=True),
    "zip": zipped,
    "parquet.gz": lambda _: gzip.compress(CLEAN.to_parquet()),
}


@pytest.mark.parametrize("suffix", PACKERS)
def test_compressed_files(tmp_path, suffix):
    path, content = tmp_path / f"data.{suffix}", PACKERS[suffix](TEXT.encode("utf-16"))
    path.write_bytes(content)
    assert is_clean(read(path))
    path.write_bytes(content[: len(content) // 2])
    with pytest.raises(InputError, match=f"data.{suffix}: this is damaged"):
        read(path)


def test_an_archive_of_several_files_is_refused(tmp_path):
    (tmp_path / "data.zip").write_bytes(zipped(TEXT, "other.csv"))
    with pytest.raises(InputError, match="holds 2 files"):
        read(tmp_path / "data.zip")


@pytest.mark.parametrize(
    "index", [pd.Index(np.arange(576) % 50 * 3), pd.Index(np.sqrt(np.arange(576)), name="depth")]
)
def test_a_stored_index_is_no_sensor(tmp_path, index):
    CLEAN.set_axis(index).to_parquet(tmp_path / "data.parquet")
    assert is_clean(read(tmp_path / "data.parquet"))
    assert neuroevo.read_table(tmp_path / "data.parquet").columns.tolist() == ["time", "flow", "pressure"]


@pytest.mark.parametrize("suffix", ["parquet", "csv", "xlsx"])
def test_durations_are_time(tmp_path, suffix):
    table = CLEAN.assign(time=CLEAN["time"] - CLEAN["time"][0]).rename(columns={"time": "run"})
    path = tmp_path / f"data.{suffix}"
    if suffix == "xlsx":
        book = openpyxl.Workbook()
        for row in [table.columns, *((own.run.to_pytimedelta(), *own[2:]) for own in table.itertuples())]:
            book.active.append(list(row))
        book.save(path)
    else:
        getattr(table, f"to_{suffix}")(path, index=False)
    columns, values, seconds = read(path)
    assert (
        columns.time == "run"
        and np.array_equal(values, VALUES)
        and np.array_equal(seconds, SECONDS - SECONDS[0])
    )
    assert (
        read(
            tmp_path / "mixed.csv", table.assign(run=table["run"].sample(frac=1, random_state=0).to_numpy())
        )[0].time
        is None
    )


def test_a_workbook_with_a_hidden_sheet_two_halves_of_time_and_uncomputed_formulas(run, detector):
    book = openpyxl.Workbook()
    book.active.append(["a", "b"])
    book.active.append([1.5, 2.5])
    book.active.sheet_state, sheet = "hidden", book.create_sheet("readings")
    sheet.append(["Jour", "Heure", "flow", "pressure", "twice"])
    for at, (time, *values) in enumerate(CLEAN.itertuples(index=False), 2):
        sheet.append([time.date(), datetime.time(time.hour, time.minute), *values, f"=2*C{at}"])
    book.active = 1
    book.save("data.xlsx")
    found = read(Path("data.xlsx"))
    assert is_clean(found) and found[0].left_out["twice"].startswith("formulas with no stored value")
    sheet["D9"] = "=D8"
    book.save("data.xlsx")
    assert (
        "row 9, column 'pressure': this is a formula with no stored value"
        in run("score", detector, "data.xlsx").err
    )


FRAMES = {
    "pyarrow": pa.Table.from_pandas,
    "a record batch": pa.RecordBatch.from_pandas,
    "polars": pl.from_pandas,
    "lazy polars": lambda frame: pl.from_pandas(frame).lazy(),
}


@pytest.mark.parametrize("library", FRAMES)
def test_any_data_frame_goes_by_name(detector, library):
    own, frame = neuroevo.load(detector), FRAMES[library](CLEAN.iloc[::-1, ::-1].reset_index(drop=True))
    expected = own.decision_function(CLEAN)[::-1]
    assert np.array_equal(own.decision_function(frame), expected)
    assert np.array_equal(own.stream().extend(frame)[0], expected)
    assert (
        own.explain(frame).shape == (len(CLEAN), 10)
        and neuroevo.evaluate(own, frame, y=np.zeros(576)).found == []
    )
    assert NoveltyDetector(effort=0.01).fit(frame).feature_names_in_.tolist() == ["pressure", "flow"]
    assert neuroevo.read_table(FRAMES[library](LONG)).iloc[:, 1:].equals(SENSORS)


def test_python_does_not_fit_a_long_table_or_a_fleet_as_one_channel():
    with pytest.raises(InputError, match="read_table"):
        NoveltyDetector().fit(LONG)
    with pytest.raises(InputError, match="fit_fleet"):
        neuroevo.scan(pd.concat([CLEAN.assign(site="a"), CLEAN.assign(site="b")]))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert neuroevo.read_table(FLEET, by="site").shape == (2 * len(CLEAN), 4)


@pytest.mark.parametrize("far", ["0001-01-01T00:00:00", "1600-02-29T12:00:00", "9999-12-31T23:59:59"])
def test_any_year_is_read(tmp_path, far):
    texts = ["2025-03-13T23:40:04", far]
    expected = np.array(texts, "datetime64[s]").astype(float)
    np.testing.assert_array_equal(
        read(tmp_path / "data.csv", pd.DataFrame({"time": texts, "v": 1.5}))[2], np.sort(expected)
    )


def test_a_time_that_stands_for_never_gets_a_row_of_its_own(tmp_path):
    content = (EXPORTS / "state_history.csv").read_text() + "sensor.flow,30,9999-12-31T23:59:59.000Z\n"
    assert len(read(tmp_path / "data.csv", content)[1]) == len(CLEAN) + 1


def test_labels_beside_readings_at_their_own_times_mark_their_rows(tmp_path):
    table = pd.read_csv(EXPORTS / "state_history.csv").assign(fault=0)
    table.loc[[40, 576 + 90], "fault"] = 1
    table.to_csv(tmp_path / "data.csv", index=False)
    data = training_data(
        opened([tmp_path / "data.csv"], ReadOptions()), ReadOptions(), ColumnOptions(label="fault")
    )
    assert np.flatnonzero(data.recordings[0].truth).tolist() == [40, 90]
