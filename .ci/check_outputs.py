"""Checks an installed package, and what its evolve, fit and score have left in this folder."""

import json
from importlib.metadata import files
from pathlib import Path

import pandas as pd

import neuroevo

assert "site-packages" in neuroevo.__file__, neuroevo.__file__
assert {"py.typed", "LICENSE"} <= {path.name for path in files("neuroevo-novelty")}
assert json.loads(Path("run/summary.json").read_text())["test"]["event_auroc"] > 0.8
assert neuroevo.load("run/detector.safetensors").decision_function([0.9, 1.1, 0.7]).shape == (3,)
alarm = pd.read_csv("scores.csv")["alarm"]
assert alarm[:380].mean() < 0.05 and alarm[380:450].any() and alarm[850:930].mean() > 0.8
