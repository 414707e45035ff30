"""The plot of a method's traits for each shape of base, such as the operations that GRACES chooses."""

from pathlib import Path

import pandas as pd

from ...datasets.motifs import BASES
from ..plan import Plan
from . import captions
from .plotting import grouped_bars, panels, save


def plot_traits(plan: Plan, results: pd.DataFrame, out: Path) -> list[Path]:
    """A column of panels for each cell that has traits. Traits named "PANEL: BAR" share a panel."""
    lines = [
        (run.label, run.column, *name.rpartition(": ")[::2], base, value)
        for run in results.itertuples()
        for name, by_base in run.traits.items()
        for base, value in by_base.items()
    ]
    if not lines:
        return []
    frame = pd.DataFrame(lines, columns=["label", "column", "panel", "group", "series", "value"])
    cells, names = frame.groupby(["label", "column"], sort=False), list(frame.panel.unique())
    figure, grid = panels(len(names), len(cells), (4.8, 2.8), sharey=True)
    labels = {column.name: column.label for column in plan.columns}
    for across, ((label, column), runs) in enumerate(cells):
        for axes, name in zip(grid[:, across], names, strict=True):
            own = runs[runs.panel == name]
            grouped_bars(axes, own, list(own.group.unique()), BASES)
            axes.set_title(f"{label} on {labels[column]}" + f": {name}" * bool(name), size=10, parse_math=False)
            axes.tick_params(labelsize=8)
    for axes in grid[:, 0]:
        axes.set_ylabel("Mean over test graphs")
    grid[0, 0].legend(title="Base", fontsize=8)
    caption = f"Bars are the mean ± sample deviation over seeds, and dots the seeds. {captions.protocol(plan, results)}"
    return save(figure, caption, out / f"{plan.table.name}-by-base")
