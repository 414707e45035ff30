"""For a user's own data: the score of each label, and the confusion matrices."""

import pandas as pd

from ....datasets.core.source import OWN
from ...planning.plan import Plan
from .render import Cell, Grid
from .scores import MISSING, summarise

BY_LABEL = {"roc_auc": "ROC-AUC (%)", "rmse": "RMSE"}


def label_grids(plan: Plan, results: pd.DataFrame) -> list[Grid]:
    """One for each data set with several labels, with a line per label."""
    grids = []
    for column in (column for column in plan.columns if column.provenance == OWN):
        runs = results[results.column == column.name].dropna(axis=1, how="all")
        for measure, words in BY_LABEL.items():
            if names := [name for name in runs.columns if name.startswith(f"{measure}:")]:
                rows = sorted(set(runs.row))
                body = [
                    [Cell(name.partition(":")[2]), *(_cell(runs[name][runs.row == row], plan) for row in rows)]
                    for name in names
                ]
                caption = (
                    f"Test {words} of each label of {column.label} that its test split can score, over the same seeds."
                )
                grids.append(Grid(caption, ["Label", *map(plan.label, rows)], body, name=f"labels {column.name}"))
    return grids


def _cell(scores: pd.Series, plan: Plan) -> Cell:
    known = list(scores.dropna())
    return Cell(str(summarise(known, len(plan.seeds))) if known else MISSING)


def confusion_grids(plan: Plan, results: pd.DataFrame) -> list[Grid]:
    """One for each data set with two classes, for the seed that `predict` uses."""
    grids, seed = [], min(plan.seeds)
    for column in (column for column in plan.columns if column.provenance == OWN):
        runs = results[(results.column == column.name) & (results.seed == seed)]
        found = [(run.label, run.details["cutoffs"]) for run in runs.itertuples() if "cutoffs" in run.details]
        if found and len(found[0][1]) == 1:
            body = [
                [Cell(label), Cell(f"{each['cutoff']:.4g}"), *(Cell(str(each[n])) for n in ("tp", "fp", "tn", "fn"))]
                for label, (each,) in found
            ]
            caption = (
                f"Confusion matrix on the test split of {column.label}, for seed {seed}. A graph is called "
                f"{found[0][1][0]['label']!r} if its probability reaches the cut-off, which is chosen on validation."
            )
            header = ["Method", "Cut-off", "True positive", "False positive", "True negative", "False negative"]
            grids.append(Grid(caption, header, body, name=f"confusion {column.name}"))
    return grids
