"""Which differences are more than seed noise, and what each row costs."""

import warnings
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from scipy.stats import ttest_ind

from ..measures import MEASURES
from ..plan import Plan
from .render import Cell, Grid
from .results import direction
from .scores import MISSING

LEVEL = 0.05


def welch(first: Sequence[float], second: Sequence[float]) -> float:
    """The two-sided p-value of Welch's t-test, or NaN where seed noise cannot be estimated."""
    if min(len(first), len(second)) < 2 or np.ptp(first) == np.ptp(second) == 0:
        return np.nan
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Precision loss")  # said of any constant sample
        return float(ttest_ind(first, second, equal_var=False).pvalue)


def holm(p: pd.Series) -> pd.Series:
    """Holm's correction: the k-th smallest of n p-values times (n − k + 1), kept rising."""
    rising = p.dropna().sort_values()
    return (rising * np.arange(len(rising), 0, -1)).cummax().clip(upper=1).reindex(p.index)


def significance_grid(plan: Plan, results: pd.DataFrame) -> Grid | None:
    measure = plan.table.measures[0]
    if measure not in results or not MEASURES[measure].ranked:
        return None
    columns = []
    for merits, sign in _samples(plan, results):
        best = merits.groupby("row").mean().idxmax() if len(merits) else None
        cells = {row: _cell(sign * gap, p) for row, (gap, p) in _against(merits, best).items()}
        columns.append(cells | {best: Cell("best")})
    return _grid(plan, columns, range(len(plan.rows)), "each row's mean minus the best row's")


def comparison_grid(plan: Plan, results: pd.DataFrame, own: int) -> Grid:
    """The row `own` against each of the others that have records."""
    columns = [
        {
            row: _cell(-sign * gap, p, "behind " if gap > 0 else "ahead ")
            for row, (gap, p) in _against(merits, own).items()
        }
        for merits, sign in _samples(plan, results)
    ]
    return _grid(plan, columns, sorted(set(results.row) - {own}), f"the mean of {plan.label(own)} minus each row's")


def _samples(plan: Plan, results: pd.DataFrame) -> list[tuple[pd.Series, int]]:
    """For each column and for Avg: the scores by row and seed, times the sign that makes more better, and that sign."""
    measure, names = plan.table.measures[0], [column.name for column in plan.columns]
    by_seed = results.reindex(columns=["row", "seed", "column", measure])
    by_seed = by_seed.pivot(index=["row", "seed"], columns="column", values=measure).reindex(columns=names)
    samples = [(by_seed[name], direction(results, measure, [name])) for name in names]
    samples.append((by_seed.mean(axis=1, skipna=False), direction(results, measure, names)))
    return [(sign * sample.dropna(), sign) for sample, sign in samples if sign]


def _against(merits: pd.Series, reference: int | None) -> dict[int | None, tuple[float, float]]:
    """For each other row: its mean minus the reference's, and the corrected p-value."""
    means = merits.groupby("row").mean()
    if reference not in means.index:
        return {}
    p = holm(
        pd.Series({row: welch(merits[row], merits[reference]) for row in means.index.drop(reference)}, dtype=float)
    )
    return {row: (means[row] - means[reference], value) for row, value in p.items()}


def _cell(difference: float, p: float, verdict: str = "") -> Cell:
    text = f"{difference:+.2f} ({'no test' if np.isnan(p) else f'p = {p:.2g}'})"
    return Cell(verdict + text, "best") if p < LEVEL else Cell(text)


def _grid(plan: Plan, columns: Sequence[dict[int | None, Cell]], rows: Iterable[int], difference: str) -> Grid:
    caption = (
        f"{MEASURES[plan.table.measures[0]].description}: {difference}, and the p-value of Welch's t-test over seeds, "
        "corrected by Holm's method for the comparisons in that column. Avg tests each seed's mean over the data sets. "
        f"In bold: more than seed noise (p below {LEVEL}). With few seeds the test misses real differences, and with "
        "one there is no test."
    )
    body = [[Cell(plan.label(row)), *(column.get(row, Cell(MISSING)) for column in columns)] for row in rows]
    return Grid(caption, ["Method", *[*(column.label for column in plan.columns), "Avg"][: len(columns)]], body)


def cost_grid(plan: Plan, results: pd.DataFrame) -> Grid:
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
