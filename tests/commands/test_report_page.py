import base64
import json
from html.parser import HTMLParser
from unittest import mock

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from neuroevo import Alarm
from neuroevo.detectors.alarms.episodes import TimedAlarm
from neuroevo.reporting import envelope
from neuroevo.reporting.html_report import MOST_ALARMS, MOST_CHANNELS, Report

HOSTILE = '</script><img src=x onerror="alert(1)">{{7*7}}'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = [], set(), []
        self.feed(html)
        self.chart = json.loads(next(text for text in self.texts if text.startswith('{"')))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, text):
        self.texts.append(text.strip())


@given(st.lists(st.integers(1, 900), min_size=1, max_size=6))
def test_an_envelope_fed_in_any_pieces_has_each_bins_extremes(sizes):
    values = np.random.default_rng(0).normal(size=(sum(sizes), 3))
    labels = [str(row) for row in range(len(values))]
    with mock.patch.object(envelope, "MOST_BINS", 16):
        outline = envelope.Envelope(3)
    for start, stop in zip(np.cumsum([0, *sizes]), np.cumsum(sizes), strict=False):
        outline.extend(values[start:stop], values[start:stop, 0] > 1, labels[start:stop])
    starts = range(0, len(values), outline.step)
    assert len(starts) <= 16 and outline.labels == labels[:: outline.step]
    shares = [np.mean(values[start : start + outline.step, 0] > 1) for start in starts]
    assert outline.flagged_share.tolist() == shares
    assert np.array_equal(outline.low, [values[start : start + outline.step].min(0) for start in starts])
    assert np.array_equal(outline.high, [values[start : start + outline.step].max(0) for start in starts])


def test_users_text_stays_text_and_nothing_is_fetched():
    report = Report([HOSTILE], 1.0)
    report.extend(
        [HOSTILE] * 2, np.array([[np.nan], [np.inf]]), np.array([0.0, 2.0]), np.array([False, True])
    )
    report.add_alarms([TimedAlarm(Alarm(1, 1, 1, 2.0, (HOSTILE,)), 1, 1, HOSTILE, HOSTILE, HOSTILE)])
    page = Page(report.html(HOSTILE, {HOSTILE: [{HOSTILE: [HOSTILE]}]}, [HOSTILE]))
    assert "img" not in page.tags and page.tags.count("script") == 2
    assert not page.attributes & {"src", "href", "onerror"}
    assert page.texts.count(HOSTILE) == 9
    assert page.chart["series"][1]["name"] == page.chart["labels"][0] == HOSTILE


def test_a_long_wide_table_gives_a_small_page_that_keeps_its_spike():
    names = [f"sensor {at}" for at in range(40)]
    values, scores = np.zeros((100_000, 40)), np.zeros(100_000)
    values[77_777, 39] = 5
    report = Report(names, 1.0)
    report.extend([], values, scores, scores > 1)
    for row in range(MOST_ALARMS + 5):
        report.add_alarms(
            [TimedAlarm(Alarm(row, row, row, float(row), ("sensor 39",)), row, 1, f"at {row}", "", "")]
        )
    html = report.html("long", {}, [])
    page = Page(html)
    named = page.chart["series"][1]
    assert len(html) < 3_000_000 and len(page.chart["series"]) == MOST_CHANNELS + 1
    assert named["name"] == "sensor 39"
    assert np.frombuffer(base64.b64decode(named["high"]), "<f4")[77_777 // page.chart["step"]] == 5
    assert "at 5" in page.texts and "at 4" not in page.texts
