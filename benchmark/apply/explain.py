"""`sugarbench explain`: each graph's edge weights, as data and as a picture."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from ...datasets import Classification, InputError
from .drawing import draw_graph, draw_molecule
from .inputs import Inputs
from .model import Model


def undirected_weights(edge_index: NDArray[Any], weights: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each pair of joined nodes once, with its edges' mean weight: [2, edges], [edges, k] -> [pairs, 2], [pairs, k]."""
    pairs, pair_of, counts = np.unique(np.sort(edge_index.T, 1), axis=0, return_inverse=True, return_counts=True)
    sums = np.zeros((len(pairs), weights.shape[1]))
    np.add.at(sums, pair_of.ravel(), weights)
    return pairs, sums / counts[:, None]


def weight_rows(model: Model, inputs: Inputs, folder: Path, pictures: int) -> Iterator[list[Any]]:
    """The header, then one row per bond or edge. On the way, the first `pictures` graphs are drawn into `folder`."""
    if not model.scores_edges:
        raise InputError(f"{model.name} gives no edge weights. Choose a method that does, such as sugar-ens or gsat.")
    members = [f"member_{member.index}" for member in model.members] * (len(model.members) > 1)
    yield ["row", "first", "second", "weight", *members, "problem"]
    kept = {member.index for member in model.predictor.members}
    legends = [f"member {m.index}{' (kept)' * (m.index in kept)}" for m in model.members[: len(members)]]
    blank = [""] * (3 + len(members))
    for chunk in inputs.chunks:
        lines = {row: [[chunk.numbers[row], *blank, reason]] for row, reason in chunk.problems.items()}
        if graphs := chunk.graphs:
            ends = graphs.edge_counts.cumsum()[:-1]
            by_graph = (
                np.split(graphs.fields["edge_index"].numpy(), ends),
                np.split(model.edge_weights(graphs).numpy(), ends),
            )
            for place, (row, edges, directed) in enumerate(zip(chunk.kept, *by_graph, strict=True)):
                number, (pairs, weights) = chunk.numbers[row], undirected_weights(edges.T, directed)
                lines[row] = [
                    [number, *pair, *(f"{w:.6g}" for w in own), ""]
                    for pair, own in zip(pairs.tolist(), weights, strict=True)
                ]
                lines[row] = lines[row] or [[number, *blank, ""]]
                if (pictures := pictures - 1) >= 0:
                    titles = [_answer(model, model.predict(graphs.select([place]))[0][0]), *legends]
                    path = folder / f"row-{number}.png"
                    if chunk.smiles:
                        draw_molecule(chunk.smiles[row], pairs, weights, titles, path)
                    else:
                        draw_graph(int(graphs.node_counts[place]), pairs, weights, titles, path)
        for row in sorted(lines):
            yield from lines[row]


def _answer(model: Model, values: Tensor) -> str:
    if isinstance(model.problem.task, Classification):
        return f"class {model.classes[values.argmax()]}, p = {values.max():.2f}"
    return f"predicted {values[0]:.3g}" if len(values) == 1 else "all labels"
