"""Which differences are more than seed noise, and what each row costs."""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.stats import ttest_ind

from ..measures import MEASURES
from ..plan import Plan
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


def holm(p: pd.Series) -> pd.Series:
    """Holm's correction: the k-th smallest of n p-values times (n − k + 1), kept rising."""
    rising = p.dropna().sort_values()
    return (rising * np.arange(len(rising), 0, -1)).cummax().clip(upper=1).reindex(p.index)


def significance_grid(plan: Plan, results: pd.DataFrame) -> Grid | None:
    measure = plan.table.measures[0]
    if measure not in results or not MEASURES[measure].ranked or results.higher_is_better.nunique() != 1:
        return None
    names = [column.name for column in plan.columns]
    by_seed = results.pivot_table(measure, ["row", "seed"], "column").reindex(columns=names)
    samples = [*(by_seed[name] for name in names), by_seed.mean(axis=1, skipna=False)]
    higher = measure not in ("test", "val") or results.higher_is_better.iloc[0]
    columns = [_against_best(sample.dropna(), higher) for sample in samples]
    caption = (
        f"{MEASURES[measure].description}: each row's mean minus the best row's, and the p-value of Welch's t-test "
        "over seeds, corrected by Holm's method for the comparisons in that column. Avg tests each seed's mean over "
        f"the data sets. In bold: more than seed noise (p below {LEVEL}). With few seeds the test misses real "
        "differences, and with one there is no test."
    )
    rows = [
        [Cell(plan.label(row)), *(column.get(row, Cell(MISSING)) for column in columns)]
        for row in range(len(plan.rows))
    ]
    return Grid(caption, ["Method", *(column.label for column in plan.columns), "Avg"], rows)


def _against_best(scores: pd.Series, higher_is_better: bool) -> dict[int, Cell]:
    if scores.empty:
        return {}
    means = scores.groupby("row").mean()
    best = means.idxmax() if higher_is_better else means.idxmin()
    p = holm(pd.Series({row: welch(scores[row], scores[best]) for row in means.index if row != best}, dtype=float))
    cells = {best: Cell("best")}
    for row, value in p.items():
        test = "no test" if np.isnan(value) else f"p = {value:.2g}"
        cells[row] = Cell(f"{means[row] - means[best]:+.2f} ({test})", "best" if value < LEVEL else "plain")
    return cells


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
