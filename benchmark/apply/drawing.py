"""Pictures of edge weights: a heading, a panel per column of `weights` [pairs, panels], and a colour bar."""

import io
import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...datasets.molecules.standardise import Standard
from ...datasets.storage.files import atomic_write
from ..report.figures.graphs import COLOUR_MAP, draw_edges, layout

PER_ROW = 4
PANEL = 420, 340  # pixels
DPI = 100


@dataclass(frozen=True)
class Scale:
    """Colours start at a weight of 0, so nearly equal weights look nearly equal."""

    meaning: str
    least_reach: float | None = None  # for signed weights: the bar reaches at least so far to either side

    def placed(self, weights: NDArray[Any]) -> tuple[NDArray[Any], Any]:
        """The weights as the bar measures them, and Matplotlib's mapping from those to colours."""
        from matplotlib import colormaps
        from matplotlib.cm import ScalarMappable
        from matplotlib.colors import ListedColormap, Normalize

        if self.least_reach is not None:
            reach = np.abs(weights).max(initial=self.least_reach)
            return weights, ScalarMappable(Normalize(-reach, reach), "coolwarm")
        # Members' weights differ by orders of magnitude. The darkest colours would hide the bonds drawn over them.
        colours = ListedColormap(colormaps[COLOUR_MAP](np.linspace(0.05, 0.75, 256)))
        return weights / weights.max(0, initial=1e-30), ScalarMappable(Normalize(0, 1), colours)


def draw_molecule(
    standard: Standard,
    pairs: NDArray[Any],
    weights: NDArray[Any],
    heading: str,
    titles: Sequence[str],
    scale: Scale,
    path: Path,
) -> None:
    """Atoms carry their numbers in the SMILES as it was written."""
    from matplotlib.image import imread
    from rdkit import Chem
    from rdkit.Chem.Draw import rdMolDraw2D

    molecule = Chem.Mol(standard.molecule)
    for index, number in enumerate(standard.atoms):
        molecule.GetAtomWithIdx(index).SetProp("atomNote", str(number))
    bonds = [molecule.GetBondBetweenAtoms(*pair).GetIdx() for pair in pairs.tolist()]
    placed, colours = scale.placed(weights)
    figure, panels = _figure(heading, _with_ranges(titles, weights))
    for axes, column in zip(panels, placed.T, strict=True):
        canvas: Any = rdMolDraw2D.MolDraw2DCairo(*PANEL)
        canvas.drawOptions().useBWAtomPalette()
        by_bond = {
            bond: tuple(map(float, colours.to_rgba(value)[:3])) for bond, value in zip(bonds, column, strict=True)
        }
        rdMolDraw2D.PrepareAndDrawMolecule(
            canvas, molecule, highlightAtoms=[], highlightBonds=bonds, highlightBondColors=by_bond
        )
        canvas.FinishDrawing()
        axes.imshow(imread(io.BytesIO(canvas.GetDrawingText())))
    _save(figure, colours, scale, path)


def draw_graph(
    nodes: int,
    pairs: NDArray[Any],
    weights: NDArray[Any],
    heading: str,
    titles: Sequence[str],
    scale: Scale,
    path: Path,
) -> None:
    """Draw a graph that is no molecule, with `pairs` [pairs, 2] as its edges."""
    places, (placed, colours) = layout(nodes, pairs), scale.placed(weights)
    titles = _with_ranges(titles, weights)
    figure, panels = _figure(heading, titles)
    for axes, title, shares in zip(panels, titles, placed.T, strict=True):
        axes.set_aspect("equal")
        draw_edges(axes, places, pairs, shares, title, colours.to_rgba(shares))
    _save(figure, colours, scale, path)


def _with_ranges(titles: Sequence[str], weights: NDArray[Any]) -> list[str]:
    if not len(weights):
        return list(titles)
    return [f"{title}; weights {w.min():.3g} to {w.max():.3g}" for title, w in zip(titles, weights.T, strict=True)]


def _figure(heading: str, titles: Sequence[str]) -> tuple[Any, list[Any]]:
    from matplotlib.figure import Figure

    across = min(len(titles), PER_ROW)
    down = math.ceil(len(titles) / across)
    figure = Figure(figsize=(PANEL[0] * across / DPI, (PANEL[1] / DPI + 0.3) * down + 1), layout="constrained")
    figure.suptitle(heading, parse_math=False)
    panels = [figure.add_subplot(down, across, number + 1) for number in range(len(titles))]
    for axes, title in zip(panels, titles, strict=True):
        axes.set_title(title, fontsize="small", parse_math=False)
        axes.set_axis_off()
    return figure, panels


def _save(figure: Any, colours: Any, scale: Scale, path: Path) -> None:
    bar = figure.colorbar(colours, ax=figure.axes, location="bottom", aspect=30, fraction=0.04, pad=0.02)
    bar.set_label(scale.meaning, fontsize="small", parse_math=False)
    with atomic_write(path) as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a name in a script that the font lacks
        figure.savefig(file, format="png", dpi=DPI, metadata={"Title": figure.get_suptitle()})
