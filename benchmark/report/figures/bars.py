"""A table as bars, as in Figures 3 and 4."""

from pathlib import Path

import pandas as pd

from ...planning.plan import Plan
from .. import captions
from .plotting import grouped_bars, panels, save


def plot_bars(plan: Plan, results: pd.DataFrame, out: Path) -> list[Path]:
    """A panel per data set. A row labelled "GROUP, SERIES" is one bar of a group."""
    parts = {label: label.partition(", ")[::2] for label in map(plan.label, range(len(plan.rows)))}
    groups, series = (list(dict.fromkeys(names)) for names in zip(*parts.values(), strict=True))
    runs = results.assign(
        group=[parts[label][0] for label in results.label],
        series=[parts[label][1] for label in results.label],
        value=results.test.astype(float),
    )
    figure, (row,) = panels(1, len(plan.columns))
    for axes, column in zip(row, plan.columns, strict=True):
        in_column = runs[runs.column == column.name]
        grouped_bars(axes, in_column, groups, series)
        axes.set_title(captions.heading(plan, column), parse_math=False)
        axes.set_ylabel(f"Test {captions.metrics(plan, in_column)}" if len(in_column) else "No run")
        axes.set_ylim(0, 100 if in_column.higher_is_better.all() else None)  # an error has no upper end
    if any(series):
        figure.legend(*row[0].get_legend_handles_labels(), loc="outside upper center", ncols=len(series))
    caption = f"{plan.table.title}. Bars are the mean ± sample deviation over seeds, and dots the seeds."
    return save(figure, captions.of_plot(caption, plan, results), out / plan.table.name)
