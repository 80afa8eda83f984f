"""Writes long exports of three pumps here: fleet_normal.csv, and fleet_new.csv with faults."""

import sys

import numpy as np
import pandas as pd

NORMAL_ROWS, NEW_ROWS = 2000, 800


def simulate(number: int) -> pd.DataFrame:
    steps, rng = np.arange(NORMAL_ROWS + NEW_ROWS), np.random.default_rng(number)
    load, noise = np.sin(2 * np.pi * steps / 144 + number), rng.normal(size=(2, len(steps)))
    flow, pressure = 20 + 10 * number + 4 * load + 0.3 * noise[0], 2.4 - 0.3 * load + 0.02 * noise[1]
    if number == 2:
        # It leaks twice.
        for start in (NORMAL_ROWS + 200, NORMAL_ROWS + 600):
            pressure[start : start + 30] -= 0.3
    if number == 3:
        flow[NORMAL_ROWS + 420 : NORMAL_ROWS + 423] += 3
    times = pd.date_range("2024-03-01", periods=len(steps), freq="10min", name="time")
    wide = pd.DataFrame({"machine": f"pump {number}", "flow": flow, "pressure": pressure}, times).round(3)
    return wide.melt("machine", var_name="tag", ignore_index=False)


if __name__ == "__main__":
    table = pd.concat(map(simulate, (1, 2, 3))).sort_index(kind="stable")
    is_new = table.index >= table.index.unique()[NORMAL_ROWS]
    for name, part in {"fleet_normal.csv": table[~is_new], "fleet_new.csv": table[is_new]}.items():
        try:
            part.to_csv(name, mode="x")
        except FileExistsError:
            print(f"{name} exists, and is left as it is", file=sys.stderr)
