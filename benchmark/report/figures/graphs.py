"""Graphs drawn with their edges' weights, as in Figure 5."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...planning.plan import Plan
from .. import captions
from .plotting import panels, save

COLOUR_MAP = "Oranges"
LARGEST_FOR_STRESS_LAYOUT = 300


def layout(nodes: int, pairs: NDArray[Any]) -> NDArray[Any]:
    """[pairs, 2] -> [nodes, 2]"""
    import networkx as nx

    graph = nx.empty_graph(nodes)
    graph.add_edges_from(pairs.tolist())
    small = nodes <= LARGEST_FOR_STRESS_LAYOUT and nx.is_connected(graph)
    places = nx.kamada_kawai_layout(graph) if small else nx.spring_layout(graph, seed=0)
    return np.array([places[node] for node in range(nodes)])


def spread(weights: NDArray[Any]) -> NDArray[Any]:
    """Scaled to [0, 1]."""
    return (weights - weights.min()) / (np.ptp(weights) or 1)


def draw_edges(
    axes: Any, places: NDArray[Any], pairs: NDArray[Any], shares: NDArray[Any], title: str, colours: Any = None
) -> None:
    """Draw `pairs` [pairs, 2] between `places` [nodes, 2], thicker for larger `shares` [pairs] from 0 to 1."""
    from matplotlib import colormaps
    from matplotlib.collections import LineCollection

    if colours is None:
        colours = colormaps[COLOUR_MAP](0.25 + 0.75 * shares)
    axes.add_collection(LineCollection(list(places[pairs]), colors=colours, linewidths=0.5 + 3 * shares))
    axes.scatter(places[:, 0], places[:, 1], s=6, c="black", zorder=2)
    axes.set_title(title, fontsize="small", parse_math=False)
    axes.set_axis_off()


def plot_graphs(plan: Plan, results: pd.DataFrame, examples: Mapping[str, Any], out: Path) -> list[Path]:
    """A line of panels per graph: its true motifs, then each row's weights."""
    figure, grid = panels(len(examples["graphs"]), 1 + len(plan.rows), (3.8, 3.2))
    for line, graph in zip(grid, examples["graphs"], strict=True):
        pairs = np.array(graph["edges"])
        places = layout(graph["nodes"], pairs)
        title = f"Test graph {graph['number']}: true class {graph['class']}\ntrue motifs"
        draw_edges(line[0], places, pairs, np.array(graph["true"], float), title)
        for row, (axes, answer) in enumerate(zip(line[1:], graph["rows"], strict=True)):
            weights = np.array(answer["weights"])
            title = f"{plan.label(row)}: predicted class {answer['predicted']}"
            title += f"\nweights {weights.min():.2g} to {weights.max():.2g}"
            draw_edges(axes, places, pairs, spread(weights), title)
    caption = (
        f"{plan.table.title} on {plan.columns[0].label}. Edges are thicker and darker by weight, over each panel's own "
        f"range. {examples['rule']}"
    )
    return save(figure, captions.of_plot(caption, plan, results), out / plan.table.name)
