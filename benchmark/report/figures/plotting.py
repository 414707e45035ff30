"""What all plots share."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ....datasets.storage.files import atomic_write

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")  # Okabe and Ito's
MARKERS = "osD^vPX"
HATCHES = ("", "//", "..")
CHARACTERS_PER_INCH = 16


def panels(down: int, across: int, size: tuple[float, float] = (4.5, 3.6), **shared: Any) -> tuple[Figure, Any]:
    """A figure and its [down, across] axes, each of `size` inches."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(size[0] * across, size[1] * down + 0.5), layout="constrained")
    return figure, figure.subplots(down, across, squeeze=False, **shared)


def grouped_bars(axes: Any, runs: pd.DataFrame, groups: Sequence[str], series: Sequence[str]) -> None:
    """`runs` has the columns group, series and value. Bars are mean ± sample deviation, and dots are the runs."""
    width = 0.8 / len(series)
    for number, name in enumerate(series):
        in_series = runs[runs.series == name]
        places = pd.Series(np.arange(len(groups)) + (number - (len(series) - 1) / 2) * width, groups)
        bars = in_series.groupby("group").value.agg(["mean", "std"]).reindex(groups)
        look = {
            "color": COLOURS[number % len(COLOURS)],
            "hatch": HATCHES[number % len(HATCHES)],
            "edgecolor": "white",
            "capsize": 3,
        }
        axes.bar(places, bars["mean"], width, yerr=bars["std"], label=name, **look)
        axes.scatter(
            in_series.group.map(places) + width / 4,
            in_series.value,
            s=8,
            c="white",
            edgecolors="black",
            lw=0.6,
            zorder=3,
        )
    axes.set_xticks(range(len(groups)), groups, parse_math=False)
    axes.set_xlim(-0.6, len(groups) - 0.4)  # also where the outer groups have no runs


def save(figure: Figure, caption: str, stem: Path) -> list[Path]:
    """As PNG and PDF. Neither holds a date, so the same records give the same bytes."""
    lines = textwrap.fill(caption, int(CHARACTERS_PER_INCH * figure.get_figwidth()))
    figure.set_figheight(figure.get_figheight() + 0.14 * lines.count("\n"))
    figure.supxlabel(lines, fontsize=8, parse_math=False)
    paths = [stem.with_name(f"{stem.name}.{kind}") for kind in ("png", "pdf")]
    for path, metadata in zip(paths, ({}, {"CreationDate": None}), strict=True):
        with atomic_write(path) as file:
            figure.savefig(file, format=path.suffix[1:], dpi=150, metadata=metadata)
    return paths
