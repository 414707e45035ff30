"""A table as bars, as in Figures 3 and 4."""

from pathlib import Path

import pandas as pd

from ...planning.plan import Plan
from .. import captions
from .plotting import chance_of, draw_chance, grouped_bars, panels, save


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
        chance = chance_of(in_column, "test")
        axes.use_sticky_edges = chance is None  # or the line would lie on the frame
        grouped_bars(axes, in_column, groups, series, chance or 0)
        draw_chance(axes, chance)
        axes.set_title(captions.heading(plan, column), parse_math=False)
        axes.set_ylabel(f"Test {captions.metrics(plan, in_column)}" if len(in_column) else "No run")
    if any(series):
        legend = figure.legend(*row[0].get_legend_handles_labels(), loc="outside upper center", ncols=len(series) + 1)
        for text in legend.get_texts():
            text.set_parse_math(False)
    caption = (
        f"{plan.table.title}. Bars go from chance, or else from 0, to the mean ± sample deviation over seeds. "
        "Dots are the seeds."
    )
    return save(figure, captions.of_plot(caption, plan, results), out / plan.table.name)
