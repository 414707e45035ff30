"""The tables of significance and of cost."""

from collections.abc import Iterable, Sequence

import pandas as pd

from ...planning.plan import Plan
from .render import Cell, Grid
from .scores import MISSING, label_cell
from .standings import LEVEL, Standings, paired


def significance_grid(standings: Standings) -> Grid:
    """Each row against the best of its column."""
    columns = []
    for column in standings.columns:
        cells = {}
        for row, gap in column.against_the_best(standings.seeds).items():
            if gap is None:
                cells[row] = Cell("best")
            else:
                cells[row] = Cell(
                    f"{gap.difference:+z.{standings.digits}f} ({gap.p_in_words})",
                    "best" if gap.is_significant else "plain",
                )
        columns.append(cells)
    content = "Each cell is the row's mean minus the best row's, with the p-value of Welch's t-test over seeds."
    return _grid(standings, columns, range(len(standings.labels)), content, "significance")


def comparison_grid(standings: Standings, subject: int) -> Grid:
    """The row `subject` against each of the others that have records."""
    columns = []
    for column in standings.columns:
        cells = dict.fromkeys(column.samples, Cell("other test graphs")) if column.peers(subject) else {}
        unpaired = column.against(subject)
        for row, gap in column.against(subject, paired).items():
            tests = f"paired: {gap.p_in_words}; Welch: {unpaired[row].p_in_words}"
            text = f"{-gap.difference:+z.{standings.digits}f} ({tests})"
            verdict = "behind" if column.sign * gap.difference > 0 else "ahead"
            cells[row] = Cell(f"{verdict} {text}", "best") if gap.is_significant else Cell(text)
        columns.append(cells)
    content = (
        f"Each cell is the mean of {standings.labels[subject]} minus the row's. Runs of one seed share their batches, "
        "so the paired t-test over seeds decides, and Welch's is given beside it."
    )
    return _grid(standings, columns, [row for row in standings.rows if row != subject], content, "comparison")


def _grid(
    standings: Standings, columns: Sequence[dict[int, Cell]], rows: Iterable[int], content: str, name: str
) -> Grid:
    notes = [
        "The p-values are corrected by Holm's method for the comparisons in their column.",
        f"In bold: more than seed noise (p below {LEVEL}).",
        "With few seeds the test misses real differences. One seed, or scores that do not vary, allow no test.",
    ]
    if standings.columns[-1].name is None:
        notes.append("Avg tests each seed's mean over the data sets.")
    body = [
        [
            Cell(standings.maths.get(row, standings.labels[row]), maths=row in standings.maths),
            *(column.get(row, Cell(MISSING)) for column in columns),
        ]
        for row in rows
    ]
    header = ["Method", *(column.label for column in standings.columns)]
    return Grid(f"{standings.measure}. {content}", header, body, notes + standings.notes, name)


def cost_grid(plan: Plan, results: pd.DataFrame) -> Grid:
    """Each row's number of models, and its time in training and in prediction."""
    formats = {"models": "{:.0f}", "kept": "{:.1f}", "seconds": "{:.1f}", "inference_seconds": "{:.3f}"}
    means = results.reindex(columns=["row", *formats]).fillna({"kept": 1}).groupby("row").mean()
    rows = [
        [label_cell(plan, row), *(Cell(text.format(costs[name])) for name, text in formats.items())]
        for row, costs in means.iterrows()
    ]
    notes = [
        "Training includes per-epoch validation, and rows that read one pool share it.",
        "A weight average predicts with one model, however many members it kept.",
        "Times are those of the machines that made the records. A stacked job has its share of the stack's.",
    ]
    header = ["Method", "Models trained", "Members kept", "Training (s)", "Inference (s per 1,000)"]
    return Grid("Cost, as the mean over a row's runs.", header, rows, notes, "cost")
