"""What an engineer does with a report, in Chromium and in Firefox."""

import io
import warnings
from pathlib import Path

import pandas as pd
import pytest
from pages import ABSENT, SETTINGS, STEP, cards_in, plant

import neuroevo
from neuroevo.detectors.stream import StreamOptions
from neuroevo.monitor.fleet import Detectors, Machines
from neuroevo.monitor.score import Outputs, score_file
from neuroevo.tables.options import ReadOptions

pytestmark = pytest.mark.slow
CHART = ".panel.main .u-over"
NORMAL, HEALTHY, NEW = plant(0)
# Notes where each label of an axis lands, in shares of its canvas.
SPY = """(draw => {
    window.labels = [];
    CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
        const size = this.measureText(text), {width, height} = this.canvas, {e, f} = this.getTransform();
        labels.push({
            text,
            left: (e + x - size.actualBoundingBoxLeft) / width,
            right: (e + x + size.actualBoundingBoxRight) / width,
            top: (f + y - size.actualBoundingBoxAscent) / height,
            bottom: (f + y + size.actualBoundingBoxDescent) / height,
        });
        draw.call(this, text, x, y);
    };
})(CanvasRenderingContext2D.prototype.fillText)"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """With a detector, a file as a German logger writes it, and their report."""
    path = tmp_path_factory.mktemp("plant")
    with warnings.catch_warnings(action="ignore"):
        neuroevo.NoveltyDetector(**SETTINGS).fit(NORMAL).save(path / "detector")
        NEW.to_csv(path / "new.csv", sep=";", decimal=",")
        machines = Machines(Detectors(path / "detector", None), StreamOptions(), False)
        outputs = Outputs(None, None, path / "report.html")
        score_file(machines, path / "new.csv", ReadOptions(";", ","), outputs, None, False)
    return path


def time_at(browser, along):
    browser.click(CHART, along=along)
    return pd.Timestamp(browser.texts(".moment output")[0].removesuffix(", not checked"))


def assert_shows(browser, first, last):
    slack = (last - first) / 50 + STEP
    assert abs(time_at(browser, 0.1) - (first + 0.1 * (last - first))) < slack
    assert abs(time_at(browser, 0.9) - (first + 0.9 * (last - first))) < slack


@pytest.mark.parametrize(("pointer", "width"), [("mouse", 1200), ("touch", 390)])
def test_a_drag_zooms_and_one_step_goes_back(browser, folder, pointer, width):
    browser.open(folder / "report.html", width)
    browser.click("#whole")
    first, span = NEW.index[0], NEW.index[-1] - NEW.index[0]
    assert_shows(browser, first, first + span)
    browser.drag(CHART, 0.1, 0.5, pointer=pointer)
    assert_shows(browser, first + 0.1 * span, first + 0.5 * span)
    browser.drag(CHART, 0.75, 0.25, pointer=pointer)
    assert_shows(browser, first + 0.2 * span, first + 0.4 * span)
    browser.click("#back")
    assert_shows(browser, first + 0.1 * span, first + 0.5 * span)
    browser.click("#back")
    assert_shows(browser, first, first + span)


def test_values_are_exact_at_any_zoom_and_a_gap_takes_its_room(browser, folder):
    browser.open(folder / "report.html")
    browser.click("#whole")
    with warnings.catch_warnings(action="ignore"):
        why = neuroevo.load(folder / "detector").explain(NEW)
    edges = [time_at(browser, row / len(HEALTHY)) for row in (ABSENT.start + 100, ABSENT.stop - 100)]
    assert edges == [HEALTHY.index[ABSENT.start - 1], HEALTHY.index[ABSENT.stop]]
    for _ in range(3):
        time, names = time_at(browser, 0.3), browser.texts(".panel:not(.overview) h3")
        shown = dict(zip(names, browser.texts(".panel output"), strict=True))
        assert float(shown["wind"]) == NEW["wind"][time]
        value, _, expected, low, _, high = shown["power"].translate(str.maketrans("", "", "(),")).split()
        assert float(value) == NEW["power"][time]
        truth = [why[part]["power"][time] for part in ("expected", "low", "high")]
        assert [*map(float, (expected, low, high))] == pytest.approx(truth, abs=1)
        browser.drag(CHART, 0.3, 0.4)


@pytest.mark.parametrize("width", [320, 1200])
def test_every_label_fits(browser, folder, width):
    browser.open(folder / "report.html", width)
    browser.evaluate(SPY)
    for button in ["#whole", *["#closer"] * 8]:
        browser.click(button)
    labels = pd.DataFrame(browser.evaluate("labels"))
    assert labels["text"].str.contains("Feb").any() and labels["text"].str.contains(":").any()
    assert labels[["left", "top"]].min(axis=None) >= 0 and labels[["right", "bottom"]].max(axis=None) <= 1
    assert browser.evaluate("document.documentElement.scrollWidth") <= width


def test_overlapping_alarms_get_lanes_and_a_cause_stands_beside_its_channel(browser, folder):
    browser.open(folder / "report.html")
    browser.click("#more")
    cards = cards_in(folder / "report.html")
    browser.click(
        ".choose", next(at for at, own in enumerate(cards) if own.sentence.startswith("power was too low"))
    )
    assert browser.texts(".panel:not(.overview) h3")[:2] == ["power", "wind"]
    assert browser.texts(".panel.cause .about") == ["explains power"]
    assert browser.texts(".lanes button") == ["power", "bearing"]
    assert (
        len(
            set(browser.evaluate("[...document.querySelectorAll('.lanes button')].map(own => own.offsetTop)"))
        )
        == 2
    )
    browser.click(".lanes button", 1)
    assert browser.texts("#chosen .sentence")[0].startswith("bearing was too high")


def test_marks_outlive_a_reload_and_say_whether_they_are_saved(browser, folder):
    browser.open(folder / "report.html")
    for card, verdict in enumerate(["real", "false", "planned"]):
        browser.click(f".verdict [value={verdict}]", card)
    browser.reload()
    assert browser.texts(".verdict [aria-pressed=true]") == ["Real", "False", "Planned"]
    assert len(browser.texts(".unsaved")) == 3 and "not saved" in browser.texts("#marked")[0]
    browser.download("#save")
    browser.reload()
    assert not browser.texts(".unsaved") and browser.texts("#marked") == [
        "3 marked, and saved as verdicts.csv."
    ]
    browser.click(".verdict [value=false]", 1)
    browser.reload()
    assert browser.texts(".verdict [aria-pressed=true]") == ["Real", "Planned"]
    assert len(browser.texts(".unsaved")) == 1


def test_paper_lists_every_alarm(browser, folder):
    browser.open(folder / "report.html")
    browser.click(".verdict [value=planned]")
    cards, printed = cards_in(folder / "report.html"), browser.printed()
    assert len(browser.texts(".alarm")) == 5 < len(cards)
    assert all(" ".join(card.sentence.split()[:7]) in printed and card.start in printed for card in cards)
    assert "Planned" in printed and "False" not in printed and "Zoom" not in printed


def test_verdicts_get_through_learn_as_saved_and_as_a_spreadsheet_saves_them(browser, folder, run):
    browser.open(folder / "report.html")
    browser.click(".verdict [value=planned]", 0)
    browser.click(".verdict [value=real]", 1)
    Path("saved.csv").write_bytes(saved := browser.download("#save"))
    sheet = pd.read_csv(io.BytesIO(saved), parse_dates=["start", "end"])
    sheet.to_csv("sheet.csv", sep=";", index=False, date_format="%d.%m.%Y %H:%M", lineterminator="\r\n")
    planned, real = (len(NEW[card.start : card.end]) for card in cards_in(folder / "report.html")[:2])
    for name in ("saved.csv", "sheet.csv"):
        flags = "--sep", ";", "--decimal", ",", "--verdicts", name, "--out", "taught"
        result = run("learn", folder / "detector", folder / "new.csv", *flags)
        assert result.status == 0, result.err
        assert f"{planned} rows were planned" in result.out
        assert neuroevo.load("taught").describe()["rows labelled anomalous"] == real
