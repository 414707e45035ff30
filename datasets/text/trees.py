"""Parse trees in the file layout of DIG (Yuan et al. 2023), and their split by degree (Chen et al. 2022)."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.errors import InputError, counted
from ..storage.raw import reading

Integers = NDArray[np.int64]
EDGES, NODES, LABELS, TOKENS = "edge_index.txt", "node_indicator.txt", "graph_labels.txt", "sentence_tokens.json"


@dataclass(frozen=True)
class Trees:
    """The dependency trees of many sentences, in flat arrays."""

    node_counts: Integers  # [graphs]
    arcs: Integers  # [arcs, 2], numbered across all graphs, one direction each, grouped by graph
    labels: Integers
    words: list[list[str]] | None

    @property
    def node_starts(self) -> Integers:
        """The number of each tree's first node: [trees]."""
        return self.node_counts.cumsum() - self.node_counts

    @property
    def arc_counts(self) -> Integers:
        """The number of arcs in each tree: [trees]."""
        graph = np.searchsorted(self.node_counts.cumsum(), self.arcs[:, 0], side="right")
        return np.bincount(graph, minlength=len(self.node_counts))


def read_trees(files: Mapping[str, Path], classes: int) -> Trees:
    """The trees from text files in DIG's layout."""
    graph, arcs = _integers(files[NODES], 1).ravel() - 1, _integers(files[EDGES], 2)
    labels = _integers(files[LABELS], 1).ravel()
    steps = np.diff(graph, prepend=-1)
    _require((steps == 1) | ((steps == 0) & (graph >= 0)), files[NODES], "graphs must be numbered 1, 2, 3, … in turn")
    _require((labels >= 0) & (labels < classes), files[LABELS], f"a class must be from 0 to {classes - 1}")
    _require(((arcs >= 0) & (arcs < len(graph))).all(1), files[EDGES], f"{files[NODES].name} has no such node")
    ends = graph[arcs]
    in_turn = (ends[:, 0] == ends[:, 1]) & (np.diff(ends[:, 0], prepend=0) >= 0)
    _require(in_turn, files[EDGES], "an edge must lie within one graph, and the graphs come in turn")
    counts = np.bincount(graph)
    if len(labels) != len(counts):
        raise InputError(
            f"{files[LABELS]} has {len(labels)} labels, but {files[NODES]} {len(counts)} graphs. Get both again."
        )
    trees = Trees(counts, arcs, labels, _words(files[TOKENS], counts) if TOKENS in files else None)
    if counts[-1] > 1 and not trees.arc_counts[-1]:
        raise InputError(
            f"{files[EDGES]} is cut short: it ends in graph {ends[-1, 0] + 1} of {len(counts)}. Get it again."
        )
    return trees


def _integers(path: Path, columns: int) -> Integers:
    with reading(path) as file:
        rows = [line.replace(b",", b" ").split() for line in file.read().rstrip().splitlines()] or [[]]
    fits = [len(row) == columns and all(word.removeprefix(b"-").isdigit() for word in row) for row in rows]
    _require(np.array(fits), path, f"expected {counted(columns, 'whole number')}")
    return np.array(rows).astype(np.int64)


def _require(holds: Any, path: Path, rule: str) -> None:
    if not holds.all():
        raise InputError(f"Line {holds.argmin() + 1} of {path} is wrong: {rule}. Get the file again.")


def _words(path: Path, counts: Integers) -> list[list[str]]:
    with reading(path) as file:
        try:
            by_graph = dict(json.load(file))
        except (ValueError, TypeError) as error:
            raise InputError(f"{path} is cut short or is not a JSON object ({error}). Get it again.") from None
    for graph, count in enumerate(counts):
        if not isinstance(words := by_graph.get(str(graph)), list) or len(words) != count:
            raise InputError(f"{path} lacks the {count} words of graph {graph}. Get it again.")
    return [by_graph[str(graph)] for graph in range(len(counts))]


def split_by_degree(trees: Trees, train_on_low: bool) -> dict[str, Integers]:
    """A tree's mean degree is 2(n − 1)/n, so this is a split by length.

    As in the released code, validation is only the first tenth of all graphs from the middle band.
    """
    edges = 2 * trees.arc_counts
    degree = edges / trees.node_counts
    low, high = np.percentile(degree, (50, 80) if train_on_low else (20, 50))
    lowest, middle, highest = (
        np.flatnonzero(band & (edges > 2)) for band in (degree <= low, (low < degree) & (degree <= high), degree > high)
    )
    train, test = (lowest, highest) if train_on_low else (highest, lowest)
    return {"train": train, "val": middle[: round(0.1 * len(degree))], "test": test}


def split_as_dir(trees: Trees) -> dict[str, Integers]:
    """Wu et al. 2022: trees of 9 nodes or more train, but for their first tenth, and those of 3 or 4 nodes test."""
    edges = 2 * trees.arc_counts
    degree = edges / trees.node_counts
    long, short = np.flatnonzero(degree >= 1.76785714), np.flatnonzero((degree <= 1.57142857) & (edges > 2))
    return {"train": long[len(long) // 10 :], "val": long[: len(long) // 10], "test": short}
