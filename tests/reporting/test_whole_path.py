import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

SCRIPTS = Path(__file__).parents[2] / "scripts"


def neuroevo(*arguments, **options):
    done = subprocess.run(
        [sys.executable, "-m", "neuroevo", *arguments], capture_output=True, text=True, **options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.slow
def test_from_a_long_export_to_a_service_that_has_learnt_from_verdicts(open_page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    subprocess.run([sys.executable, SCRIPTS / "simulate_fleet.py"], check=True)
    neuroevo("fit", "fleet_normal.csv", "--by", "machine", "--out", "fleet.safetensors")
    neuroevo(
        "score", "fleet.safetensors", "fleet_new.csv", "--alarms", "alarms.csv", "--report", "report.html"
    )
    assert set(pd.read_csv("alarms.csv")["machine"]) == {"pump 2", "pump 3"}

    page = open_page("report.html")
    assert page.locator("#machines button").all_inner_texts() == ["pump 2", "pump 3", "pump 1"]
    for leak in page.locator(".alarm", has_text="pressure was too low").all():
        leak.get_by_text("Real", exact=True).click()
    page.locator("#machines").get_by_text("pump 3").click()
    page.locator(".alarm:visible").get_by_text("False", exact=True).click()
    with page.expect_download() as saving:
        page.click("#save")
    saving.value.save_as(saving.value.suggested_filename)
    verdicts = pd.read_csv("verdicts.csv")
    assert verdicts[["machine", "verdict"]].to_numpy().tolist() == [["pump 2", "real"]] * 2 + [
        ["pump 3", "false"]
    ]

    neuroevo(
        "learn",
        "fleet.safetensors",
        "fleet_new.csv",
        "--verdicts",
        "verdicts.csv",
        "--out",
        "taught.safetensors",
    )
    events = neuroevo("watch", "taught.safetensors", "--events", input=Path("fleet_new.csv").read_text())
    opened = [own for own in map(json.loads, events.splitlines()) if own["event"] == "opened"]
    # The third pump's alarm is ten times its noise, so it pages whatever the verdict.
    assert {own["machine"] for own in opened} == {"pump 2", "pump 3"}
    assert pd.read_csv("alarms.csv").query("machine == 'pump 3'")["severity"].tolist() == ["medium"]
    assert set(verdicts["start"][:2]) <= {own["time"] for own in opened}
