"""The plot of a sweep."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from ...planning.job import RowSpec
from ...planning.plan import Plan
from .. import captions
from .plotting import COLOURS, MARKERS, chance_of, draw_chance, panels, save


def plot_sweep(plan: Plan, results: pd.DataFrame, out: Path) -> list[Path]:
    """A panel per sweep and data set, and a line per method."""
    table, measure = plan.table, plan.table.measures[0]
    if not table.sweep or measure not in results:
        return []
    across = len(table.sweep) * len(plan.columns)
    figure, (line,) = panels(1, across, sharey=len(plan.columns) == 1)
    for axes, (column, sweep) in zip(line, product(plan.columns, table.sweep), strict=True):
        swept = {n: row.settings[sweep.setting] for n, row in enumerate(plan.rows) if row in sweep.rows}
        runs = results[results.column == column.name]
        place = runs.row.map({n: sweep.values.index(value) for n, value in swept.items()})
        draw_chance(axes, chance_of(runs, measure))
        labels = runs.method.map(lambda name: RowSpec.named(name).label)
        draw_lines(axes, runs.assign(place=place, series=labels, value=runs[measure]), sweep.values)
        axes.set_title(captions.heading(plan, column), parse_math=False)
        axes.set_xlabel(sweep.setting)
        axes.set_ylabel(captions.measure_in_words(plan, runs, measure) if measure in ("test", "val") else measure)
    caption = captions.of_plot(f"{table.title}. Points are the mean ± sample deviation over seeds.", plan, results)
    return save(figure, caption, out / (table.name if table.figure == "sweeps" else f"{table.name}-sweep"))


def draw_lines(axes: Any, runs: pd.DataFrame, ticks: Sequence[Any]) -> None:
    """`runs` has the columns series, place (among the evenly spaced `ticks`) and value."""
    lines = runs.dropna(subset=["place", "value"]).groupby("series", sort=False)
    for n, (name, in_series) in enumerate(lines):
        points = in_series.groupby("place").value.agg(["mean", "std"])
        places = points.index + 0.06 * (n - (len(lines) - 1) / 2)  # apart, so that error bars do not hide each other
        colour, marker = COLOURS[n % len(COLOURS)], MARKERS[n % len(MARKERS)]
        axes.errorbar(places, points["mean"], points["std"], label=name, c=colour, marker=marker, capsize=3)
    axes.set_xticks(range(len(ticks)), map(str, ticks), parse_math=False)
    if axes.has_data():
        for text in axes.legend().get_texts():
            text.set_parse_math(False)
