"""Our means beside the published ones."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import pandas as pd

from ....datasets import Source
from ...planning.job import RowSpec
from ...planning.plan import Plan
from .. import captions
from .render import Cell, Grid
from .scores import BELOW_CHANCE, MISSING, Summary, average, explain_marks, label_cell, summaries

QUOTED = Path(__file__).with_name("quoted.csv")
NOT_COMPARABLE = ("a substitute", "your own")


def quoted_grids(plan: Plan, results: pd.DataFrame) -> list[Grid]:
    """One for each measure that has quoted numbers."""
    quotes = _quotes(str(plan.table.quoted))
    grids = (_grid(plan, results, measure, quotes[measure]) for measure in plan.table.measures if measure in quotes)
    return [grid for grid in grids if grid]


def quoted_means(plan: Plan, measure: str) -> dict[tuple[int, str], float]:
    """By row and column, where ours can be compared with them."""
    paper = _quotes(str(plan.table.quoted)).get(measure, {})
    columns = [column.name for column in plan.columns if column.provenance.status not in NOT_COMPARABLE]
    cells = {
        (row, column): paper.get((name, column)) for row, name in _quoted_names(plan).items() for column in columns
    }
    return {cell: mean for cell, mean in cells.items() if mean is not None}


@cache
def _quotes(table: str) -> dict[str, dict[tuple[str, str], float]]:
    """By measure, and then by method and data set."""
    frame = pd.read_csv(QUOTED, dtype={"table": str})
    by_measure = frame[frame.table == table].groupby("measure", sort=False)
    return {str(measure): lines.set_index(["method", "dataset"])["mean"].to_dict() for measure, lines in by_measure}


def _quoted_names(plan: Plan) -> dict[int, str]:
    """By row: the name that it declares, or its method if it changes nothing about that."""
    return {
        n: row.quoted or RowSpec.named(row.method).name
        for n, row in enumerate(plan.rows)
        if row.quoted or not (row.settings or row.variant or row.select)
    }


def _grid(plan: Plan, results: pd.DataFrame, measure: str, paper: Mapping[tuple[str, str], float]) -> Grid | None:
    ours, quoted = summaries(plan, results, measure), {dataset for _, dataset in paper}
    left_out = [c for c in plan.columns if c.name in quoted and c.provenance.status in NOT_COMPARABLE]
    compared = [
        c for c in plan.columns if c not in left_out and (c.name in quoted or any(c.name == n for _, n in ours))
    ]
    columns = compared + [column for column in plan.not_run if column.name in quoted]
    names = _quoted_names(plan)
    rows = {n: [paper.get((name, column.name)) for column in columns] for n, name in names.items()}
    rows = {n: theirs for n, theirs in rows.items() if any(theirs)}
    if not rows:
        return None
    averaged = (
        len(columns) > 1
        and compared == columns
        and all(map(all, rows.values()))
        and results.higher_is_better.nunique() < 2
    )
    body = []
    for number, means in rows.items():
        mine = [ours.get((number, column.name)) for column in columns]
        theirs = [None if mean is None else Summary(mean) for mean in means]
        pairs = list(zip(mine, theirs, strict=True))
        if averaged:
            counted = [quote for cell, quote in pairs if not (cell and BELOW_CHANCE in cell.mark)]
            pairs.append((average(mine), average(counted)))
        body.append([label_cell(plan, number), *(_beside(*pair) for pair in pairs)])
    header = [
        "Method",
        *(captions.heading(plan, column) for column in compared),
        *(c.label for c in columns[len(compared) :]),
    ]
    caption = (
        f"{captions.measure_in_words(plan, results, measure)}. "
        f"Each cell is our mean / the mean quoted from {plan.table.quoted_from} (ours minus quoted)."
    )
    notes = _notes(plan, results, averaged, left_out) + captions.data(plan, compared, results)
    name = "" if measure == plan.table.measures[0] else measure
    return Grid(caption, [*header, "Avg"] if averaged else header, body, notes, name)


def _notes(plan: Plan, results: pd.DataFrame, averaged: bool, left_out: list[Source]) -> list[str]:
    sentences = [f"{MISSING} stands for a number that is lacking."]
    if averaged:
        sentences.append("The quoted Avg is the mean of the quoted cells, not the average printed there.")
    sentences += [*captions.protocol(plan, results), *explain_marks(plan, results)]
    if left_out:
        labels = ", ".join(column.label for column in left_out)
        sentences.append(f"Left out, since their data is a substitute that cannot be compared: {labels}.")
    return sentences


def _beside(ours: Summary | None, quoted: Summary | None) -> Cell:
    mine = f"{ours.mean:.2f}{ours.mark}" if ours else MISSING
    return Cell(f"{mine} / {quoted or MISSING}" + (f" ({ours.mean - quoted.mean:+.2f})" if ours and quoted else ""))
