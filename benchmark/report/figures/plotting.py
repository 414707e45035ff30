"""What all plots share."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ....datasets.storage.files import atomic_write, write_text
from ...planning.measures import find_measure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")  # Okabe and Ito's
MARKERS = "osD^vPX"
HATCHES = ("", "//", "..")


def panels(down: int, across: int, size: tuple[float, float] = (4.5, 3.6), **shared: Any) -> tuple[Figure, Any]:
    """A figure and its [down, across] axes, each of `size` inches."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(size[0] * across, size[1] * down + 0.5), layout="constrained")
    return figure, figure.subplots(down, across, squeeze=False, **shared)


def grouped_bars(axes: Any, runs: pd.DataFrame, groups: Sequence[str], series: Sequence[str], base: float = 0) -> None:
    """`runs` has the columns group, series and value. Bars go from `base` to the mean ± deviation; dots are runs."""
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
        axes.bar(places, bars["mean"] - base, width, base, yerr=bars["std"], label=name, **look)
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


def chance_of(runs: pd.DataFrame, measure: str) -> float | None:
    """What guessing scores in these runs of one column, if that is known."""
    known = runs.chance.dropna()
    return float(known.iloc[0]) if len(known) and find_measure(measure).of_task else None


def draw_chance(axes: Any, chance: float | None) -> None:
    """A dashed line, which also keeps that score on the axis."""
    if chance is not None:
        axes.axhline(chance, color="0.35", linestyle="--", linewidth=1, label="Chance")


def caption_file(picture: Path) -> Path:
    """Where its caption lies. It is not drawn in, so that a paper can set its own."""
    return picture.with_name(f"{picture.stem}-caption.txt")


def save(figure: Figure, caption: str, stem: Path) -> list[Path]:
    """As PNG and PDF, with room for a wide legend. Neither holds a date, so the same records give the same bytes."""
    paths = [stem.with_name(f"{stem.name}.{kind}") for kind in ("png", "pdf")]
    for path, metadata in zip(paths, ({}, {"CreationDate": None}), strict=True):
        with atomic_write(path) as file:
            figure.savefig(file, format=path.suffix[1:], dpi=150, bbox_inches="tight", metadata=metadata)
    write_text(caption_file(paths[0]), f"{caption}\n")
    return [*paths, caption_file(paths[0])]
