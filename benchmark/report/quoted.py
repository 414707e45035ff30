"""Our means beside those that Liu et al. 2025 print."""

from pathlib import Path

import pandas as pd

from ..job import Recipe
from ..plan import Plan
from . import captions
from .render import Cell, Grid
from .scores import MISSING, Summary, average, summaries

QUOTED = Path(__file__).with_name("quoted.csv")


def quoted_grid(plan: Plan, results: pd.DataFrame) -> Grid | None:
    frame = pd.read_csv(QUOTED)
    paper = frame[frame.table == plan.table.quoted].set_index(["method", "dataset"])["mean"].to_dict()
    ours = summaries(plan, results, "test")
    named = [column for column in plan.columns if any(column.name == dataset for _, dataset in paper)]
    columns = [column for column in named if column.provenance.status not in ("a substitute", "your own")]
    body = []
    for number, row in enumerate(plan.rows):
        name = Recipe.named(row.method).name
        if columns and not (row.settings or row.variant) and all((name, column.name) in paper for column in columns):
            pairs = [(ours.get((number, column.name)), Summary(paper[name, column.name])) for column in columns]
            means = average([own for own, _ in pairs]), average([theirs for _, theirs in pairs])
            body.append([Cell(plan.label(number)), *(_beside(*pair) for pair in (*pairs, means))])
    caption = (
        "Each cell is our mean test score / the mean quoted from Liu et al. 2025 (ours minus quoted). The quoted Avg "
        "is the mean of the quoted cells, as some of the paper's averages are misprinted. "
    ) + captions.protocol(plan, results)
    if left_out := [column.label for column in named if column not in columns]:
        caption += f" Left out, since their data is a substitute that cannot be compared: {', '.join(left_out)}."
    caption = " ".join([caption, *captions.data(plan, columns, results)])
    return (
        Grid(caption, ["Method", *(captions.heading(plan, column) for column in columns), "Avg"], body)
        if body
        else None
    )


def _beside(ours: Summary | None, quoted: Summary | None) -> Cell:
    assert quoted is not None
    if ours is None:
        return Cell(f"{MISSING} / {quoted}")
    return Cell(f"{ours.mean:.2f}{ours.mark} / {quoted} ({ours.mean - quoted.mean:+.2f})")
