"""The plot of a sweep."""

from pathlib import Path

import pandas as pd

from ...datasets.files import atomic_write
from ..measures import MEASURES
from ..plan import Plan

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")  # Okabe and Ito's
MARKERS = "osD^vPX"


def plot_sweep(plan: Plan, results: pd.DataFrame, out: Path) -> list[Path]:
    """A panel per data set and a line per method. The values are evenly spaced, in the order given."""
    from matplotlib.figure import Figure

    sweep, measure = plan.table.sweep, plan.table.measures[0]
    if sweep is None or measure not in results:
        return []
    place = {n: sweep.values.index(row.settings[sweep.setting]) for n, row in enumerate(plan.rows) if row in sweep.rows}
    results = results.assign(place=results.row.map(place)).dropna(subset=["place", measure])
    figure = Figure(figsize=(4.5 * len(plan.columns), 3.6), layout="constrained")
    for axes, column in zip(figure.subplots(1, len(plan.columns), squeeze=False)[0], plan.columns, strict=True):
        for n, (method, runs) in enumerate(results[results.column == column.name].groupby("method", sort=False)):
            points = runs.groupby("place")[measure].agg(["mean", "std"])
            colour, marker = COLOURS[n % len(COLOURS)], MARKERS[n % len(MARKERS)]
            axes.errorbar(points.index, points["mean"], points["std"], label=method, c=colour, marker=marker, capsize=3)
        axes.set_xticks(range(len(sweep.values)), map(str, sweep.values), parse_math=False)
        axes.set_title(column.label, parse_math=False)
        axes.set(xlabel=sweep.setting, ylabel=MEASURES[measure].description if measure in ("test", "val") else measure)
        if axes.has_data():
            axes.legend()
    figure.supxlabel(f"Mean ± sample deviation of {len(plan.seeds)} seeds, profile {plan.profile}", fontsize="small")
    paths = [out / f"{plan.table.name}-sweep.{kind}" for kind in ("png", "pdf")]
    for path in paths:
        with atomic_write(path) as file:
            figure.savefig(file, format=path.suffix[1:], dpi=150)
    return paths
