"""Which differences are more than seed noise, and what each row costs."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import ttest_ind, ttest_rel

from ...planning.measures import find_measure
from ...planning.plan import Plan
from .. import captions
from ..results import below_chance, direction, mixes_test_graphs
from .render import Cell, Grid
from .scores import MISSING

LEVEL = 0.05


def welch(first: Sequence[float], second: Sequence[float]) -> float:
    """The two-sided p-value of Welch's t-test, or NaN where seed noise cannot be estimated."""
    if min(len(first), len(second)) < 2 or np.ptp(first) == np.ptp(second) == 0:
        return np.nan
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Precision loss")  # said of any constant sample
        return float(ttest_ind(first, second, equal_var=False).pvalue)


def paired(first: pd.Series, second: pd.Series) -> float:
    """The two-sided p-value of the t-test on the differences between runs of one seed, which share their batches."""
    first, second = first.align(second, join="inner")
    if len(first) < 2 or np.ptp(first) == np.ptp(second) == 0 or first.equals(second):
        return np.nan
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Precision loss")
        return float(ttest_rel(first, second).pvalue)


def holm(p: pd.Series) -> pd.Series:
    """Holm's correction: the k-th smallest of n p-values times (n − k + 1), kept rising."""
    rising = p.dropna().sort_values()
    return (rising * np.arange(len(rising), 0, -1)).cummax().clip(upper=1).reindex(p.index)


@dataclass(frozen=True)
class Column:
    """One data set's scores, or their average over the data sets."""

    merits: pd.Series  # by row and seed, times `sign`
    sign: int  # the one that makes more better
    samples: pd.Series  # by row, a name for the graphs that it was scored on

    def peers(self, row: int) -> list[int]:
        """The rows that were scored on the same graphs, itself included."""
        return list(self.samples.index[self.samples == self.samples.get(row)])

    def against(self, reference: int, test: Callable[..., float] = welch) -> dict[int, tuple[float, float]]:
        """For each of its peers: that row's mean minus the reference's, and the corrected p-value."""
        merits, rows = self.merits, [row for row in self.peers(reference) if row != reference]
        p = holm(pd.Series({row: test(merits[row], merits[reference]) for row in rows}, dtype=float))
        return {row: (merits[row].mean() - merits[reference].mean(), p[row]) for row in rows}


def significance_grid(plan: Plan, results: pd.DataFrame) -> Grid | None:
    """Each row against the best of its column. None if the table's measure has no best."""
    measure = plan.table.measures[0]
    if measure not in results or not find_measure(measure).ranked:
        return None
    cells = [_against_the_best(column, len(plan.seeds)) for column in _columns(plan, results)]
    content = "Each cell is the row's mean minus the best row's, with the p-value of Welch's t-test over seeds,"
    return _grid(plan, results, cells, range(len(plan.rows)), content)


def _against_the_best(column: Column, seeds: int) -> dict[int, Cell]:
    """Rows with different test graphs each have their own best, which has all its seeds."""
    cells = {}
    for first in column.samples.drop_duplicates().index:
        complete = [row for row in column.peers(first) if len(column.merits[row]) == seeds]
        if complete:
            best = max(complete, key=lambda row: column.merits[row].mean())
            cells[best] = Cell("best")
            cells |= {row: _cell(column.sign * gap, p) for row, (gap, p) in column.against(best).items()}
    return cells


def comparison_grid(plan: Plan, results: pd.DataFrame, subject: int) -> Grid:
    """The row `subject` against each of the others that have records."""
    columns = []
    for column in _columns(plan, results):
        cells = dict.fromkeys(column.samples.index, Cell("other test graphs")) if column.peers(subject) else {}
        unpaired = column.against(subject)
        for row, (gap, p) in column.against(subject, paired).items():
            text = f"{-column.sign * gap:+.2f} (paired: {_p_value(p)}; Welch: {_p_value(unpaired[row][1])})"
            cells[row] = Cell(f"{'behind' if gap > 0 else 'ahead'} {text}", "best") if p < LEVEL else Cell(text)
        columns.append(cells)
    content = (
        f"Each cell is the mean of {plan.label(subject)} minus the row's. Runs of one seed share their batches, so the "
        "paired t-test over seeds decides, and Welch's is given beside it. Both p-values are"
    )
    return _grid(plan, results, columns, sorted(set(results.row) - {subject}), content)


def _columns(plan: Plan, results: pd.DataFrame) -> list[Column]:
    """One for each data set, and Avg where all agree on which way is better."""
    measure, names = plan.table.measures[0], [column.name for column in plan.columns]
    runs = results.reindex(columns=["row", "seed", "column", "sample", measure])
    flagged = below_chance(results)
    runs = runs.loc[[cell not in flagged for cell in zip(runs.row, runs.column, strict=True)]]
    scores = runs.pivot(index=["row", "seed"], columns="column", values=measure).reindex(columns=names)
    columns = []
    for among in [*([name] for name in names), names]:
        if sign := direction(results, measure, among):
            merits = sign * scores[among].mean(axis=1, skipna=False).dropna()
            scored = runs[runs.column.isin(among) & runs.row.isin(merits.index.get_level_values("row"))]
            samples = scored.groupby("row")["sample"].agg(lambda each: str(sorted(set(each))))
            columns.append(Column(merits, sign, samples))
    return columns


def _cell(difference: float, p: float) -> Cell:
    return Cell(f"{difference:+.2f} ({_p_value(p)})", "best" if p < LEVEL else "plain")


def _p_value(p: float) -> str:
    return "no test" if np.isnan(p) else f"p = {p:.2g}"


def _grid(
    plan: Plan, results: pd.DataFrame, columns: Sequence[dict[int, Cell]], rows: Iterable[int], content: str
) -> Grid:
    sentences = [
        f"{captions.measure_in_words(plan, results, plan.table.measures[0])}.",
        f"{content} corrected by Holm's method for the comparisons in that column. "
        f"Avg tests each seed's mean over the data sets. In bold: more than seed noise "
        f"(p below {LEVEL}). With few seeds the test misses real differences, and with one there is no test.",
        *captions.incomplete(plan, results),
    ]
    if mixes_test_graphs(results):
        sentences.append("Only rows that were scored on the same test graphs are compared.")
    if below_chance(results):
        sentences.append("A cell with a run that is below chance on its own training graphs is left out.")
    caption = " ".join(sentences)
    body = [[Cell(plan.label(row)), *(column.get(row, Cell(MISSING)) for column in columns)] for row in rows]
    return Grid(caption, ["Method", *[*(column.label for column in plan.columns), "Avg"][: len(columns)]], body)


def cost_grid(plan: Plan, results: pd.DataFrame) -> Grid:
    """Each row's number of models, and its time in training and in prediction."""
    formats = {"models": "{:.0f}", "kept": "{:.1f}", "seconds": "{:.1f}", "inference_seconds": "{:.3f}"}
    means = results.reindex(columns=["row", *formats]).fillna({"kept": 1}).groupby("row").mean()
    rows = [
        [Cell(plan.label(row)), *(Cell(text.format(costs[name])) for name, text in formats.items())]
        for row, costs in means.iterrows()
    ]
    caption = (
        "Cost, as the mean over a row's runs. Training includes per-epoch validation, and rows that read one pool "
        "share it. A weight average predicts with one model, however many members it kept. Times are those of the "
        "machines that made the records."
    )
    return Grid(caption, ["Method", "Models trained", "Members kept", "Training (s)", "Inference (s per 1,000)"], rows)
