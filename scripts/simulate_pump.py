"""Writes the manual's example data into the current folder: normal.csv, and new.csv with two faults."""

import sys

import numpy as np
import pandas as pd

NORMAL_ROWS, NEW_ROWS = 3000, 1200


def simulate() -> pd.DataFrame:
    minutes, rng = np.arange(NORMAL_ROWS + NEW_ROWS), np.random.default_rng(0)
    cycle = 2 * np.pi * minutes / 120
    load, noise = np.sin(cycle) + np.sin(3 * cycle) / 4, rng.normal(size=(3, len(minutes)))
    flow, pressure = 30 + 4 * load + 0.3 * noise[0], 2.4 - 0.3 * load + 0.02 * noise[1]
    # The flow sensor sticks, and later the vibration grows.
    flow[NORMAL_ROWS + 380 : NORMAL_ROWS + 450] = flow[NORMAL_ROWS + 380]
    noise[2, NORMAL_ROWS + 850 : NORMAL_ROWS + 930] *= 4
    readings = pd.DataFrame({"flow": flow, "pressure": pressure, "vibration": 1 + 0.05 * noise[2]})
    return readings.round(3).set_index(pd.date_range("2024-03-01", periods=len(minutes), freq="min"))


if __name__ == "__main__":
    table = simulate()
    for name, part in {"normal.csv": table[:NORMAL_ROWS], "new.csv": table[NORMAL_ROWS:]}.items():
        try:
            part.to_csv(name, index_label="time", mode="x")
        except FileExistsError:
            print(f"{name} exists, and is left as it is", file=sys.stderr)
