"""Pictures of edge weights: a panel per column of `weights` [pairs, panels], darker where the weight is higher.

Members' weights have very different ranges, so each panel spans its own, which its title gives.
"""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from ...datasets.files import atomic_write
from ...datasets.molecules.features import parse, rdkit_session
from ..report.graphs import COLOUR_MAP, draw_edges, layout, spread

PER_ROW = 4
PANEL = 420, 340  # pixels


def _panels(weights: NDArray[Any], titles: Sequence[str]) -> list[tuple[str, NDArray[Any]]]:
    """Each title with its range, and the weights scaled to [0, 1]."""
    if not len(weights):
        return [(title, own) for title, own in zip(titles, weights.T, strict=True)]
    return [
        (f"{title}; weights {own.min():.3g} to {own.max():.3g}", spread(own))
        for title, own in zip(titles, weights.T, strict=True)
    ]


def draw_molecule(smiles: str, pairs: NDArray[Any], weights: NDArray[Any], titles: Sequence[str], path: Path) -> None:
    from matplotlib import colormaps
    from rdkit.Chem.Draw import rdMolDraw2D

    with rdkit_session():
        molecule = parse(smiles)
        bonds = [molecule.GetBondBetweenAtoms(*pair).GetIdx() for pair in pairs.tolist()]
        panels, across = _panels(weights, titles), min(len(titles), PER_ROW)
        canvas: Any = rdMolDraw2D.MolDraw2DCairo(PANEL[0] * across, PANEL[1] * math.ceil(len(panels) / across), *PANEL)
        canvas.drawOptions().useBWAtomPalette()
        canvas.drawOptions().addAtomIndices = True
        canvas.DrawMolecules(
            [molecule] * len(panels),
            highlightAtoms=[[]] * len(panels),
            highlightBonds=[bonds] * len(panels),
            highlightBondColors=[
                {bond: colormaps[COLOUR_MAP](0.75 * share)[:3] for bond, share in zip(bonds, shares, strict=True)}
                for _, shares in panels
            ],
            legends=[title for title, _ in panels],
        )
    canvas.FinishDrawing()
    with atomic_write(path) as file:
        file.write(canvas.GetDrawingText())


def draw_graph(nodes: int, pairs: NDArray[Any], weights: NDArray[Any], titles: Sequence[str], path: Path) -> None:
    from matplotlib.figure import Figure

    places = layout(nodes, pairs)
    across = min(len(titles), PER_ROW)
    down = math.ceil(len(titles) / across)
    figure = Figure(figsize=(PANEL[0] * across / 100, PANEL[1] * down / 100), layout="constrained")
    for number, (title, shares) in enumerate(_panels(weights, titles), 1):
        draw_edges(figure.add_subplot(down, across, number, aspect="equal"), places, pairs, shares, title)
    with atomic_write(path) as file:
        figure.savefig(file, format="png", dpi=100)
