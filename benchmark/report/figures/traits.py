"""The plot of a method's traits for each shape of base, such as the operations that GRACES chooses."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...planning.plan import Plan
from .. import captions
from .plotting import COLOURS, HATCHES, panels, save


def plot_traits(plan: Plan, results: pd.DataFrame, out: Path) -> list[Path]:
    """A column of panels for each cell that has traits. Those named "PANEL: PART" are stacked in one panel."""
    lines = [
        (run.label, run.column, run.seed, *name.rpartition(": ")[::2], base, value)
        for run in results.itertuples()
        for name, by_base in run.traits.items()
        for base, value in by_base.items()
    ]
    if not lines:
        return []
    frame = pd.DataFrame(lines, columns=["label", "column", "seed", "panel", "part", "base", "value"])
    cells, names = frame.groupby(["label", "column"], sort=False), list(frame.panel.unique())
    figure, grid = panels(len(names), len(cells), (max(1.6 * len(plan.seeds), 4.8), 2.8), sharey=True)
    labels = {column.name: column.label for column in plan.columns}
    for across, ((label, column), runs) in enumerate(cells):
        for axes, name in zip(grid[:, across], names, strict=True):
            _stack(axes, runs[runs.panel == name])
            title = f"{label} on {labels[column]}"
            axes.set_title(f"{title}: {name}" if name else title, size=10, parse_math=False)
    for axes in grid[:, 0]:
        axes.set_ylabel("Mean over test graphs")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=len(COLOURS))
    caption = captions.of_plot("Each bar is one seed's mean over the test graphs on one shape of base.", plan, results)
    return save(figure, caption, out / f"{plan.table.name}-by-base")


def _stack(axes: Any, runs: pd.DataFrame) -> None:
    """A bar for each seed and base. Seeds settle on unrelated operations, so their mean would show nothing."""
    bars = runs.pivot_table("value", ["seed", "base"], "part", sort=False)
    group, seeds = bars.index.get_level_values("seed").factorize()
    places, bottoms = np.arange(len(bars)) + 0.6 * group, bars.cumsum(axis=1) - bars
    for n, part in enumerate(bars):
        look = {"color": COLOURS[n % len(COLOURS)], "hatch": HATCHES[n % len(HATCHES)], "edgecolor": "white"}
        axes.bar(places, bars[part], 0.9, bottom=bottoms[part], label=part, **look)
    axes.set_xticks(places, bars.index.get_level_values("base"), size=8)
    for number, seed in enumerate(seeds):
        middle = places[group == number].mean()
        axes.text(middle, -0.18, f"seed {seed}", transform=axes.get_xaxis_transform(), ha="center", size=8)
