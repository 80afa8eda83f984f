"""The thesis suite's results as CSV, Markdown and a figure. Tables hold whichever rows have been measured."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from neuroevo.bench.results import Table, report
from neuroevo.bench.rivals.supervised import CLASSIFIERS
from neuroevo.bench.thesis_methods import Result
from neuroevo.bench.thesis_published import ROWS
from neuroevo.metrics.significance import wilcoxon_counts
from neuroevo.reporting.files import save_figure, write_csv

Results = Mapping[str, Mapping[str, Result]]  # by task, then by method

SEARCHES = {"thesis": "search=thesis", "default": "search=default"}
RIVALS = {"gwr": "GWR", "v_detector": "V-detector", "svm": "1-SVM", "koad": "KOAD"}
TUNED = {f"{name} tuned": f"{label}, tuned" for name, label in (RIVALS | {"neighbours": "k-NN"}).items()}
LABELS = SEARCHES | {"label_free": "NoveltyDetector"} | RIVALS | TUNED | {"coin": "coin flip"}
LABELS |= {name: name for name in CLASSIFIERS}
SIZES = ("hidden", "plastic", "fixed")
ABSENT = "–"


def write_report(results: Results, options: Sequence[str], folder: Path) -> None:
    from neuroevo.reporting.study_figure import study_figure

    write_csv(folder / "runs.csv", _runs(results))
    tables = {
        "Mean PA under the thesis's protocol": _headline(results),
        "Evolved detectors, with the published figure in brackets": _evolved(results),
        "Comparison detectors: published PA, ours with the same thresholds, ours tuned": _rivals(results),
        "Test rows, which no search's fitness used: event AUROC / PA": _unseen(results),
        "Wilcoxon: champions better/level/worse at p = 0.01 (with Bonferroni)": _wilcoxon(results),
        "Options: mean PA (synapses)": _options(results, options),
        "CPU seconds": _seconds(results, options),
    }
    report(folder / "thesis.md", {title: rows for title, rows in tables.items() if rows})
    spreads = {
        task: {
            LABELS[name]: np.mean(by_method[name]["pa"], 1)
            for name in (*SEARCHES, "label_free")
            if name in by_method
        }
        for task, by_method in results.items()
    }
    marks = {task: (ROWS[task].evolved.mean, _best_published(task)) for task in results}
    save_figure(folder / "thesis.png", study_figure(spreads, marks), dpi=110)


def _mean(result: Result | None, key: str = "pa") -> float | str:
    return float(np.mean(result[key])) if result else ABSENT


def _best_published(task: str) -> float:
    return max(pa for _, pa in ROWS[task].rivals.values())


def _runs(results: Results) -> Table:
    return [
        {"task": task, "method": method, "run": run, "pa": np.mean(pairs)}
        | {
            key: result[key][run] if key in result else ""
            for key in ("found", "passed", "unseen_auroc", "unseen_pa", *SIZES)
        }
        for task, by_method in results.items()
        for method, result in by_method.items()
        for run, pairs in enumerate(result["pa"])
    ]


def _headline(results: Results) -> Table:
    return [
        {"task": task, "published": ROWS[task].evolved.mean}
        | {label: _mean(by_method.get(name)) for name, label in SEARCHES.items()}
        | {
            "best rival, published": _best_published(task),
            "best rival, ours": max(
                (_mean(by_method[name]) for name in (*RIVALS, *TUNED) if name in by_method), default=ABSENT
            ),
            "best classifier": max(
                (_mean(by_method[name]) for name in CLASSIFIERS if name in by_method), default=ABSENT
            ),
            "NoveltyDetector": _mean(by_method.get("label_free")),
            "chance": next(iter(by_method.values()))["chance"],
        }
        for task, by_method in results.items()
    ]


def _evolved(results: Results) -> Table:
    def row(task: str, search: str, result: Result) -> dict[str, Any]:
        pa = np.mean(result["pa"], 1)
        ours = {"mean": pa.mean(), "sd": pa.std(ddof=int(len(pa) > 1)), "best": pa.max(), "worst": pa.min()}
        ours |= {"TPR": np.mean(result["found"]), "TNR": np.mean(result["passed"])}
        ours |= {name: np.mean(result[name]) for name in SIZES}
        cells = {"task": task, "search": search}
        for (name, value), published in zip(ours.items(), ROWS[task].evolved, strict=True):
            form = ".1f" if name in SIZES else ".3f"
            cells[name] = f"{value:{form}} ({published:{form}})" if search == "thesis" else f"{value:{form}}"
        return cells

    return [
        row(task, name, by_method[name])
        for task, by_method in results.items()
        for name in SEARCHES
        if name in by_method
    ]


def _rivals(results: Results) -> Table:
    def cell(task: str, name: str) -> str:
        if name not in results[task]:
            return ABSENT
        ours = (_mean(results[task][method]) for method in (name, f"{name} tuned"))
        return ", ".join(f"{value:.3f}" for value in (ROWS[task].rivals[name][1], *ours))

    return [
        {"task": task}
        | {label: cell(task, name) for name, label in RIVALS.items()}
        | {LABELS[name]: _mean(by_method[name]) for name in ("neighbours tuned", "coin")}
        for task, by_method in results.items()
        if "coin" in by_method
    ]


def _unseen(results: Results) -> Table:
    def cell(result: Result | None) -> str:
        return f"{_mean(result, 'unseen_auroc'):.3f} / {_mean(result, 'unseen_pa'):.3f}" if result else ABSENT

    return [
        {"task": task}
        | {
            LABELS[name]: cell(by_method.get(name))
            for name in (*SEARCHES, *CLASSIFIERS, "label_free", *TUNED)
        }
        | {"chance": f"0.500 / {next(iter(by_method.values()))['unseen_chance']:.3f}"}
        for task, by_method in results.items()
    ]


def _wilcoxon(results: Results) -> Table:
    def cell(ours: Result, theirs: Result | None) -> str:
        if not theirs:
            return ABSENT
        counts = wilcoxon_counts(np.array(ours["pa"]), np.array(theirs["pa"]))
        return "{} ({})".format(*("/".join(map(str, count)) for count in counts.values()))

    # The thesis's search meets the thesis's detectors, and ours meets them tuned. One pair allows no test.
    return [
        {"task": task, "search, rivals": f"{search}, {'tuned' if suffix else 'as published'}"}
        | {
            label: cell(by_method[search], by_method.get(name + suffix))
            for name, label in (RIVALS | {"neighbours": "k-NN"}).items()
        }
        for task, by_method in results.items()
        for search, suffix in (("thesis", ""), ("default", " tuned"))
        if search in by_method and "coin" in by_method and len(by_method[search]["pa"][0]) > 1
    ]


def _options(results: Results, options: Sequence[str]) -> Table:
    tasks, table = [task for task, by_method in results.items() if options[0] in by_method], []
    for option in options if tasks else ():
        by_task = [results[task][option] for task in tasks]
        figures = np.array([(np.mean(r["pa"]), np.mean(r["fixed"]) + np.mean(r["plastic"])) for r in by_task])
        cells = [f"{pa:.3f} ({size:.0f})" for pa, size in (*figures, figures.mean(0))]
        table.append({"search=default": option} | dict(zip([*tasks, "mean"], cells, strict=True)))
    return table


def _seconds(results: Results, options: Sequence[str]) -> Table:
    groups = {label: [name] for name, label in SEARCHES.items()}
    groups |= {
        "rivals": [*RIVALS, *TUNED, *CLASSIFIERS, "coin"],
        "NoveltyDetector": ["label_free"],
        "options": list(options),
    }

    def total(tasks: Sequence[str], methods: Sequence[str]) -> int | str:
        seconds = [
            results[task][name]["cpu_seconds"] for task in tasks for name in methods if name in results[task]
        ]
        return round(sum(seconds)) if seconds else ABSENT

    rows = {task: [task] for task in results} | {"total": list(results)}
    return [
        {"task": row} | {group: total(tasks, names) for group, names in groups.items()}
        for row, tasks in rows.items()
    ]
