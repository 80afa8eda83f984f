"""The report, in headless Chromium."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import neuroevo
from neuroevo.reporting import charts, envelope

HOSTILE = '</script><img src=x onerror="alert(1)">{{7*7}}'
NAMES = [
    f"hall B/line 2/pump station/sensor_{at:02}_outlet_temperature_in_degrees_celsius" for at in range(30)
]
# The start, the channel and the size of each fault. The largest is not the first.
FAULTS = [(3000, 29, 9), (7000, 27, 30), (11_000, 25, 14), (15_000, 28, 6), (17_000, 26, 5), (19_000, 24, 4)]


@given(st.lists(st.integers(1, 900), min_size=1, max_size=6))
def test_an_envelope_fed_in_any_pieces_has_each_bins_extremes(sizes):
    values = np.random.default_rng(0).normal(size=(sum(sizes), 3))
    labels = [str(row) for row in range(len(values))]
    outline = envelope.Envelope(3, 16)
    for start, stop in zip(np.cumsum([0, *sizes]), np.cumsum(sizes), strict=False):
        outline.extend(values[start:stop], values[start:stop, 0] > 1, labels[start:stop])
    starts = range(0, len(values), outline.step)
    assert len(starts) <= 16 and outline.labels == labels[:: outline.step]
    shares = [np.mean(values[start : start + outline.step, 0] > 1) for start in starts]
    assert outline.flagged_share.tolist() == shares
    assert np.array_equal(outline.low, [values[start : start + outline.step].min(0) for start in starts])
    assert np.array_equal(outline.high, [values[start : start + outline.step].max(0) for start in starts])


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    """A folder with a detector of 30 channels, and 20,000 rows with six faults and an outage."""
    folder, random = tmp_path_factory.mktemp("private"), np.random.default_rng(0)
    rows = pd.DataFrame((1000 + random.normal(size=(20_800, 30))).round(4), columns=NAMES)
    rows.index = pd.date_range("2024-01-01", periods=len(rows), freq="min", name="time")
    normal, new = rows[:800], rows[800:].copy()
    for start, channel, size in FAULTS:
        new.iloc[start : start + 40, channel] += size
    new.iloc[6970:6975] = np.nan
    with warnings.catch_warnings(action="ignore"):
        neuroevo.NoveltyDetector(effort=0.01).fit(normal).save(folder / "detector")
    new.to_csv(folder / "new.csv")
    return folder, new


@pytest.fixture
def report(run, plant):
    path = plant[0] / "report.html"
    if not path.exists():
        assert run("score", plant[0] / "detector", plant[0] / "new.csv", "--report", path).status == 0
    return path


def reading(page):
    return page.locator("#around .moment output").inner_text(), page.locator(
        "#around .panel output"
    ).first.inner_text()


def test_it_opens_on_the_worst_alarms_and_each_shows_its_own_channel_first(open_page, report):
    page = open_page(report)
    assert page.locator(".alarm:visible").count() == 5
    assert page.locator("#around h3").first.inner_text() == NAMES[27]
    worst_first = [*map(NAMES.index, page.locator("#outline h3").all_inner_texts()[1:7])]
    assert sorted(worst_first) == sorted(fault[1] for fault in FAULTS) and worst_first[0] == 27
    page.click("#more")
    for card, channel in zip(page.locator(".choose").all(), worst_first, strict=False):
        card.click()
        assert card.locator(".sentence").inner_text().startswith(f"{NAMES[channel]} was too high for ")
        assert (
            "was expected" in card.inner_text()
            and page.locator("#around h3").first.inner_text() == NAMES[channel]
        )


@pytest.mark.parametrize("way", ["mouse", "touch", "keyboard"])
def test_values_are_read_exactly_around_an_alarm(open_page, report, plant, way):
    page = open_page(report, has_touch=way == "touch")
    at_first, chart = reading(page), page.locator("#around .u-over").first
    if way == "keyboard":
        page.locator(".choose").first.press("Enter")
        page.keyboard.press("Shift+ArrowRight")
        page.keyboard.press("ArrowLeft")
        assert pd.Timestamp(reading(page)[0]) - pd.Timestamp(at_first[0]) == pd.Timedelta(minutes=9)
    else:
        (chart.hover if way == "mouse" else chart.tap)(position={"x": 60, "y": 40})
    time, values = reading(page)
    why = neuroevo.load(plant[0] / "detector").explain(plant[1][:7300]).loc[time].xs(NAMES[27], level=1)
    actual, _, expected, low, _, high = values.translate(str.maketrans("", "", "(),")).split()
    assert time != at_first[0] and float(actual) == plant[1][NAMES[27]][time]
    assert [*map(float, (expected, low, high))] == pytest.approx(
        why[["expected", "low", "high"]].tolist(), abs=0.02
    )


def test_unjudged_rows_and_warnings_from_fit_are_shown_and_no_folder_is(open_page, report, plant):
    page = open_page(report)
    page.locator("#around").focus()
    for _ in range(3):
        page.keyboard.press("Shift+ArrowLeft")
    assert reading(page) == (f"{plant[1].index[6970]}, not judged", reading(page)[1]) and reading(page)[
        1
    ].startswith("no value")
    page.locator("#outline").press("Home")
    assert page.locator("#outline .moment output").inner_text().endswith("judged in part")
    told = page.inner_text("#warnings")
    assert "800 rows are too few" in told and "new.csv: 150 missing" in told
    assert plant[0].name not in report.read_text() and report.stat().st_size < 5e6


@pytest.mark.parametrize(("media", "width"), [("screen", 390), ("print", 718)])
def test_no_name_is_cut_off_on_a_phone_or_on_a4(open_page, report, media, width):
    page = open_page(report, viewport={"width": width, "height": 800})
    page.emulate_media(media=media)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    overflows = """all => all.map(
        own => own.scrollWidth > own.clientWidth + 1 || own.getBoundingClientRect().right > innerWidth
    )"""
    assert set(page.locator("h3, .sentence, .uplot").evaluate_all(overflows)) == {False}


def test_zooming_the_whole_recording(open_page, report, plant):
    page = open_page(report)

    def first_time():
        page.locator("#outline").press("Home")
        return pd.Timestamp(page.locator("#outline .moment output").inner_text().split(",")[0])

    page.click("#closer")
    assert abs(first_time() - plant[1].index[5000]) < pd.Timedelta(minutes=5)
    page.click("#whole")
    page.locator("#outline .u-over").first.drag_to(
        page.locator("#outline .u-over").first, target_position={"x": 900, "y": 40}
    )
    assert abs(first_time() - plant[1].index[10_000]) < pd.Timedelta(minutes=60)


def test_alarms_past_the_pages_room_keep_their_sentences(run, open_page, plant, monkeypatch):
    monkeypatch.setattr(charts, "MOST_CELLS", 2500)
    plant[1][:12_000].to_csv("new.csv")
    run("score", plant[0] / "detector", "new.csv", "--report", "report.html")
    page = open_page("report.html")
    page.locator(".choose").nth(2).click()
    assert (
        "was too high" in page.locator(".choose").nth(2).inner_text() and page.locator("#chosen").is_hidden()
    )


def test_users_text_stays_text(run, open_page, pumps):
    names = {"pressure": HOSTILE, "label": "state"}
    for name, rows in zip(("normal.csv", "new.csv"), pumps, strict=True):
        rows.assign(label=HOSTILE).replace({"unit": {"=west": f"={HOSTILE}"}}).rename(columns=names).to_csv(
            name, index=False
        )
    run(
        "fit",
        "normal.csv",
        "--by",
        "unit",
        "--context",
        "state",
        "--jobs",
        1,
        "--out",
        "fleet",
        "effort=0.01",
    )
    run("score", "fleet", "new.csv", "--report", "report.html")
    page = open_page("report.html")
    assert page.locator("img").count() == 0 and page.locator("#around h3").first.inner_text() == HOSTILE
    assert HOSTILE in page.locator("#around .panel output").all_inner_texts()
    page.locator(".verdict [value=real]").first.click()
    with page.expect_download() as saving:
        page.click("#save")
    assert pd.read_csv(saving.value.path())["machine"].tolist() == [f"'={HOSTILE}"]


@pytest.mark.parametrize("sample", ["novelty-records-v2", "novelty-series-v1", "dpc-v1", "ebfdd-v1"])
def test_every_kind_of_detector_gets_a_page(run, open_page, sample):
    path = Path(__file__).parents[1] / "samples" / f"{sample}.safetensors"
    rows = np.random.default_rng(0).normal(0, 50, (300, neuroevo.load(path).n_features_in_))
    np.save("rows.npy", rows)
    assert run("score", path, "rows.npy", "--report", "report.html").status == 0
    page = open_page("report.html")
    assert page.locator("#around canvas").count() >= 2 and page.locator(
        ".choose"
    ).first.inner_text().endswith(".")
