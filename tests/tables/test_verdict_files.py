"""The report's verdicts, as it saves them and as spreadsheets save them again."""

import datetime

import openpyxl
import pytest

from neuroevo.tables.incidents import Span, read_incidents
from neuroevo.tables.options import ReadOptions

START, END = "2024-03-06 18:40:17.500", "2024-03-06 18:41:05"
REPORTED, HEADER = f"from {START} until {END}", "machine,start,end,verdict,reported"
FORMS = {
    "as saved": (f"{HEADER}\nÖl 1,{START},{END},false,{REPORTED}\n", "utf-8-sig"),
    "German": (
        f"{HEADER.replace(',', ';')}\r\nÖl 1;06.03.2024 18:40;06.03.2024 18:41;FALSCH;{REPORTED}\r\n",
        "cp1252",
    ),
    "American": (f"{HEADER}\r\nÖl 1,40:17.5,3/6/24 6:41 PM,FALSE,{REPORTED}\r\n", "utf-8"),
    "one cell a line": (f'"{HEADER}"\n"Öl 1,{START},{END},false,{REPORTED}"\n', "utf-8"),
    "with empty cells": (f"{HEADER};;\nÖl 1,{START},{END},false,{REPORTED};;\n", "utf-8"),
    "Unicode text": (f"{HEADER}\nÖl 1,{START},{END},false,{REPORTED}\n".replace(",", "\t"), "utf-16"),
}


def read(path, options):
    return read_incidents(path, options, needs_verdicts=True, by="machine")


@pytest.mark.parametrize("options", [ReadOptions(), ReadOptions(";", ",", "cp1252"), ReadOptions("tab")])
@pytest.mark.parametrize("form", FORMS)
def test_verdicts_are_read_whatever_the_readings_flags_say(tmp_path, form, options):
    text, encoding = FORMS[form]
    (tmp_path / "verdicts.csv").write_bytes(text.encode(encoding))
    assert read(tmp_path / "verdicts.csv", options) == [Span(START, END, 0.0, "Öl 1")]


def test_verdicts_in_a_workbook(tmp_path):
    book, times = openpyxl.Workbook(), map(datetime.datetime.fromisoformat, (START, END))
    book.active.append(HEADER.split(","))
    book.active.append(["Öl 1", *times, False, REPORTED])
    book.save(tmp_path / "verdicts.xlsx")
    assert read(tmp_path / "verdicts.xlsx", ReadOptions(";", ",")) == [Span(START, END, 0.0, "Öl 1")]


@pytest.mark.parametrize(
    "edited", ["06.03.2024 18:45", "07.03.2024 18:41", "3/6/24 6:41 AM", "2024-03-06 18:41:50"]
)
def test_a_time_that_a_person_changed_stands(tmp_path, edited):
    (tmp_path / "verdicts.csv").write_text(f"{HEADER}\nA,{START},{edited},real,{REPORTED}\n")
    assert read(tmp_path / "verdicts.csv", ReadOptions())[0].end == edited


def test_unix_times_that_a_spreadsheet_rounded_come_back(tmp_path):
    line = "A;1,70975E+12;1,70975E+12;real;from 1709750417500 until 1709750465000"
    (tmp_path / "verdicts.csv").write_text(f"{HEADER.replace(',', ';')}\n{line}\n")
    assert read(tmp_path / "verdicts.csv", ReadOptions())[0][:2] == ("1709750417500", "1709750465000")


def test_a_list_that_needs_the_flags_still_gets_them(tmp_path):
    (tmp_path / "incidents.csv").write_text("10,5;20,5\n30,5;40,5\n")
    spans = read_incidents(tmp_path / "incidents.csv", ReadOptions(";", ","))
    assert [span[:2] for span in spans] == [("10,5", "20,5"), ("30,5", "40,5")]
