"""Every sentence of a report, parsed and held against the file that it is about."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest
from pages import ABSENT, DEAD, LASTING, PAST_LIMIT, SETTINGS, SHIFTS, STEP, STUCK, cards_in, plant

import neuroevo
from neuroevo.tables import lines

NUMBER = r"-?\d[\d.]*(?<!\.)(?:e[-+]\d+)?"
LENGTH = (
    r"(?P<when>for|at times during|once in|within) (?P<length>\d+ (?:d|h|min|s)\b(?: \d+ (?:h|min|s)\b)?)"
)
QUOTE = rf"At ([-\d: ]+) it read ({NUMBER}), where about ({NUMBER}) \(({NUMBER}) to ({NUMBER})\) was expected"


def number_after(words, sentence):
    return float(re.search(f"{words} ({NUMBER})", sentence)[1])


def check(card, rows, why, step):
    """Gives the channel and the kind of sentence. One that it cannot check fails."""
    sentence, name = card.sentence, re.match(r"\w+", card.sentence)[0]
    start, end = pd.Timestamp(card.start), pd.Timestamp(card.end)
    read, before = rows[name][start:end], rows[name][: start - step / 2].dropna()
    expected, low, high = (why[part][name][start:end] for part in ("expected", "low", "high"))
    told = re.search(LENGTH, sentence)
    is_silence = "sent no readings" in sentence
    true_length = end - start + (0 * step if is_silence and read.notna().any() else step)
    least_unit = pd.Timedelta("1h" if " d" in told["length"] else "1min")
    assert 0 * step <= true_length - pd.Timedelta(told["length"].replace(" d", " days")) < least_unit
    assert ("so far" in sentence) == ("still open" in card.heading)

    quotes = re.findall(QUOTE, sentence)
    for time, *numbers in quotes:
        value, *band = map(float, numbers)
        truth = [part[[pd.Timestamp(time)]].to_numpy() for part in (read, expected, low, high)]
        at = np.abs(truth[0] - value).argmin()
        assert value == pytest.approx(truth[0][at], rel=1e-6) and not band[1] <= value <= band[2]
        assert band == pytest.approx([part[at] for part in truth[1:]], abs=0.03 * (band[2] - band[1]))
        for cause, shown in re.findall(rf"expected with (\w+) at ({NUMBER})", sentence)[:1] * (
            len(quotes) == 1
        ):
            assert float(shown) == pytest.approx(rows[cause][time], rel=1e-3)
    for other, way in re.findall(r"(?:With it,|,| and) (\w+) was too (high|low)", sentence):
        beyond = (rows[other] - why[way][other])[start:end] * (1 if way == "high" else -1)
        assert beyond.max() > 0

    if is_silence:
        for silent in re.split(", | and ", sentence.partition(" sent")[0]):
            assert rows[silent][start + step / 2 : end - step / 2].isna().all()
        return name, "silent"
    if "was stuck at" in sentence:
        assert (read == number_after("stuck at", sentence)).mean() >= (
            0.75 if told["when"] == "for" else 0.01
        )
        return name, "stuck"
    if "above its limit" in sentence:
        excess = read.max() - number_after("limit of", sentence)
        assert number_after("by(?: up to)?", sentence) == pytest.approx(excess, rel=0.01)
        return name, "past limit"
    if ways := re.findall(rf"too (high|low) by(?: up to)? ({NUMBER})", sentence):
        away = {"high": (read - expected)[read > high], "low": (expected - read)[read < low]}
        for (way, size), quote in zip(ways, quotes, strict=True):
            assert float(size) == pytest.approx(away[way].max(), rel=0.01)
            assert (float(quote[1]) > float(quote[4])) == (way == "high")
        if told["when"] == "for":
            assert len(away[ways[0][0]]) >= 0.75 * read.count()
        assert told["when"] != "once in" or len(away[ways[0][0]]) == 1
        if "and then" in sentence:
            assert away[ways[0][0]].index[-1] < away[ways[1][0]].index[0]
        return name, " and ".join(way for way, _ in ways)

    extent = re.search(rf"It read ({NUMBER})(?: to ({NUMBER}))?", sentence)
    assert [float(extent[1]), float(extent[2] or extent[1])] == pytest.approx(
        [read.min(), read.max()], rel=1e-6
    )
    assert ("within its normal range" in sentence) == read.dropna().between(low, high).all()
    steps = pd.concat([before[-1:], read.dropna()]).diff().dropna()
    if jump := re.search(rf"(rose|fell) by ({NUMBER}) in one step", sentence):
        size = float(jump[2]) * (1 if jump[1] == "rose" else -1)
        assert size == pytest.approx(max(steps, key=abs), rel=0.01)
        return name, jump[1]
    if moved := re.search("moved (more|less) than usual", sentence):
        now, then = number_after(": by", sentence), number_after("against", sentence)
        assert now == pytest.approx(steps.abs().mean(), rel=0.01) and (now > then) == (moved[1] == "more")
        assert then == pytest.approx(before[-min(max(len(read), 60), 2000) :].diff().abs().mean(), rel=0.02)
        return name, moved[1]
    if side := re.search(rf"on the (high|low) side by ({NUMBER})", sentence):
        size = float(side[2]) * (1 if side[1] == "high" else -1)
        assert size == pytest.approx((read - expected).mean(), rel=0.01)
        return name, side[1]
    assert "followed an unusual pattern" in sentence
    return name, "pattern"


def reported(run, normal, new, step, **settings):
    """Each card with its channel and kind, all of them checked."""
    with warnings.catch_warnings(action="ignore"):
        detector = neuroevo.NoveltyDetector(**settings).fit(normal)
        why = detector.explain(new)
    detector.save("detector")
    new.to_csv("new.csv")
    result = run("score", "detector", "new.csv", "--report", "report.html", "--alarms", "alarms.csv")
    assert result.status == 0, result.err
    cards = cards_in("report.html")
    assert sorted(card.start for card in cards) == sorted(pd.read_csv("alarms.csv")["start"])
    return [(card, *check(card, new, why, step)) for card in cards]


@pytest.mark.parametrize(
    "seed", [0, pytest.param(1, marks=pytest.mark.slow), pytest.param(2, marks=pytest.mark.slow)]
)
def test_each_planted_fault_is_told_as_it_was_planted(run, seed):
    normal, healthy, new = plant(seed)
    found, times = reported(run, normal, new, STEP, **SETTINGS), healthy.index
    planted = [(name, slice(at, at + rows), "high" if size > 0 else "low") for name, at, rows, size in SHIFTS]
    planted += [("level", STUCK, "stuck"), ("bearing", DEAD, "silent"), ("bearing", PAST_LIMIT, "past limit")]
    planted += [("level", LASTING, "high"), (None, slice(ABSENT.start - 1, ABSENT.stop + 1), "silent")]
    for name, rows, kind in planted:
        first, last = times[rows][[0, -1]]
        (card,) = [
            card
            for card, *told in found
            if told == [name or told[0], kind] and abs(pd.Timestamp(card.start) - first) <= 3 * STEP
        ]
        assert abs(pd.Timestamp(card.end) - last) <= 4 * STEP
        assert ("still open" if rows == LASTING else "back to normal") in card.heading
        for time, _, _, low, high in re.findall(QUOTE, card.sentence):
            assert float(low) < healthy[name][time] < float(high)
    assert "still open" in found[0][0].heading
    overlapping = [card.sentence.split()[0] for card, *_ in found if "overlaps 1 other alarm" in card.heading]
    assert sorted(overlapping) == ["bearing", "power"]
    assert all("with wind at" in card.sentence for card, *told in found if told == ["power", "low"])


def test_sentences_do_not_depend_on_how_the_file_is_cut(run, monkeypatch):
    normal, _, new = plant(0)
    whole = [card for card, *_ in reported(run, normal, new, STEP, **SETTINGS)]
    monkeypatch.setattr(lines, "READ_BYTES", 1500)
    run("score", "detector", "new.csv", "--report", "pieces.html")
    assert cards_in("pieces.html") == whole

    # An alarm that an earlier file opened keeps its true start and length.
    new[:-100].to_csv("first.csv")
    new[-120:].to_csv("second.csv")
    for name in ("first.csv", "second.csv"):
        run("score", "detector", name, "--state", "state", "--report", "later.html")
    (card,) = cards_in("later.html")
    assert card[:3] == whole[0][:3] and re.search(LENGTH, card.sentence)[0] in whole[0].sentence


def test_a_fault_inside_the_normal_range_is_told_by_how_it_moved(run):
    random, times = (
        np.random.default_rng(0),
        pd.date_range("2024-01-01", periods=5000, freq=STEP, name="time"),
    )
    wander = np.convolve(random.normal(size=5199), np.hanning(200), "valid") / 9
    rows = pd.DataFrame({"tank": 50 + wander.clip(-2, 2) + random.normal(0, 0.01, 5000)}, times)
    rows.iloc[4000:4060, 0] += random.normal(0, 0.15, 60)
    found = reported(run, rows[:3500], rows[3500:].round(4), STEP, effort=0.1)
    assert [kind for card, _, kind in found if card.start <= str(times[4010]) <= card.end] == ["more"]


def test_a_scan_expects_what_the_plant_reads_when_healthy(run):
    normal, *_ = plant(0)
    normal.loc[normal.index[1500:1600], "level"] -= 15
    normal.to_csv("history.csv")
    run("scan", "history.csv", "--report", "scan.html", "effort=0.1")
    first = cards_in("scan.html")[0]
    _, value, expected, low, high = re.search(QUOTE, first.sentence).groups()
    assert first.sentence.startswith("level was too low") and float(value) < 26
    assert 37 < float(low) < float(expected) < float(high) < 43


@pytest.mark.slow
def test_every_sentence_on_the_nab_files(run, real_data):
    found = {}
    for path in sorted(real_data.glob("nab/data/*/*.csv")):
        rows = pd.read_csv(path, index_col=0, parse_dates=True).sort_index(kind="stable")
        cut = int(0.15 * len(rows))
        step = rows.index[cut:].unique().to_series().diff().quantile(0.5, "lower")
        found[path.stem] = reported(run, rows[:cut], rows[cut:], step)
    assert sum(map(len, found.values())) > 30

    def during(name, time):
        return next(card.sentence for card, *_ in found[name] if card.start <= time <= card.end)

    failure = during("machine_temperature_system_failure", "2014-02-08 14:30:00")
    assert "too low" in failure and 80 < number_after("about", failure) < 92
    assert during("ambient_temperature_system_failure", "2014-04-07") == "value sent no readings for 7 d 6 h."
    assert during("nyc_taxi", "2014-11-02 01:00:00").startswith("value was too high")
    assert during("nyc_taxi", "2015-01-01 01:00:00").startswith("value was too high")
    assert during("nyc_taxi", "2015-01-27 08:00:00").startswith("value was too low")
