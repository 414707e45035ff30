"""`sugarbench explain`: each graph's edge weights, as data and as a picture."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...baselines.fingerprint_rf import FingerprintForest, unpack
from ...datasets import Classification, InputError, Regression
from ...datasets.molecules.features import bits_of_bonds
from .drawing import Scale, draw_graph, draw_molecule
from .inputs import Chunk, Inputs
from .model import Model

LEAST_FULL_EFFECT = 0.1  # of a probability or a label's deviation; smaller effects stay pale
MOST_PANELS = 16

Weights = tuple[NDArray[Any], NDArray[Any]]  # pairs of nodes [pairs, 2], and their weights [pairs, panels]


def undirected_weights(edge_index: NDArray[Any], weights: NDArray[Any]) -> Weights:
    """Each pair of joined nodes once, with its edges' mean weight: [2, edges], [edges, k] -> [pairs, 2], [pairs, k]."""
    pairs, pair_of, counts = np.unique(np.sort(edge_index.T, 1), axis=0, return_inverse=True, return_counts=True)
    sums = np.zeros((len(pairs), weights.shape[1]))
    np.add.at(sums, pair_of.ravel(), weights)
    return pairs, sums / counts[:, None]


@torch.no_grad()
def bond_effects(model: Model, fingerprint: Tensor, molecule: Any) -> NDArray[Any]:
    """How far a forest's prediction falls without the bits of each bond (after Riniker and Landrum 2013).

    Returns [bonds, 1] for the positive class, the predicted one of several, or the only label. Several labels give
    [bonds, 1 + labels], with their mean first.
    """
    bits = unpack(fingerprint[None]).repeat(1 + molecule.GetNumBonds(), 1)
    for bond, covering in enumerate(bits_of_bonds(molecule), 1):
        bits[bond, covering] = 0
    task, forests = model.problem.task, [member.model for member in model.predictor.members]
    values = torch.stack([task.predictions(forest.logits(bits.to(model.device))) for forest in forests]).mean(0).cpu()
    effects = values[0] - values[1:]
    if isinstance(task, Classification):
        return effects[:, [1 if task.outputs == 2 else int(values[0].argmax())]].numpy()
    return (torch.cat([effects.mean(1, keepdim=True), effects], 1) if task.outputs > 1 else effects).numpy()


def weight_rows(model: Model, inputs: Inputs, folder: Path, pictures: int) -> Iterator[list[Any]]:
    """The header, then one row per bond or edge. On the way, the first `pictures` graphs are drawn into `folder`."""
    if _is_forest(model) and not inputs.are_molecules:
        raise InputError(f"{model.name} explains only a file of molecules. Give one, or choose a method such as gsat.")
    if not (model.scores_edges or _is_forest(model)):
        raise InputError(f"{model.name} gives no edge weights. Choose a method that does, such as sugar-ens or gsat.")
    panels = _further_panels(model)
    yield ["row", "first", "second", "weight", *panels, "problem"]
    blank = [""] * (3 + len(panels))
    for chunk in inputs.chunks:
        lines = {row: [[chunk.numbers[row], *blank, reason]] for row, reason in chunk.problems.items()}
        for place, (row, (pairs, weights)) in enumerate(zip(chunk.kept, _weights(model, chunk), strict=True)):
            as_written = np.array(chunk.readings[place].more.atoms)[pairs] if chunk.readings else pairs
            bonds = sorted(zip(np.sort(as_written, 1).tolist(), weights.tolist(), strict=True))
            number = chunk.numbers[row]
            lines[row] = [[number, *pair, *(f"{weight:.6g}" for weight in each), ""] for pair, each in bonds]
            lines[row] = lines[row] or [[number, *blank, ""]]
            if pictures > 0:
                pictures -= 1
                _draw(model, chunk, place, (pairs, weights), folder / f"row-{number}.png")
        for row in sorted(lines):
            yield from lines[row]


def _is_forest(model: Model) -> bool:
    return isinstance(model.members[0].model, FingerprintForest)


def _further_panels(model: Model) -> dict[str, str]:
    """Each one's column and title."""
    task = model.problem.task
    if _is_forest(model):
        has_several = not isinstance(task, Classification) and task.outputs > 1
        return {f"weight_{name}": name for name in model.classes} if has_several else {}
    kept = {member.index for member in model.predictor.members}
    members = [member.index for member in model.members] if len(model.members) > 1 else []
    return {f"member_{index}": f"member {index}{' (kept)' if index in kept else ''}" for index in members}


def _weights(model: Model, chunk: Chunk) -> Iterator[Weights]:
    if (graphs := chunk.graphs) is None:
        return
    ends = graphs.edge_counts.cumsum()[:-1]
    if _is_forest(model):
        both = zip(graphs.fields["fingerprint"], chunk.readings, strict=True)
        directed = [bond_effects(model, bits, reading.more.molecule).repeat(2, 0) for bits, reading in both]
    else:
        directed = np.split(model.edge_weights(graphs).numpy(), ends)
    for edges, weights in zip(np.split(graphs.fields["edge_index"].numpy(), ends), directed, strict=True):
        yield undirected_weights(edges.T, weights)


def _draw(model: Model, chunk: Chunk, place: int, weighted: Weights, path: Path) -> None:
    assert chunk.graphs is not None
    row, (pairs, weights) = chunk.kept[place], weighted
    values = model.predict(chunk.graphs.select([place]))[0]
    heading = f"Row {chunk.numbers[row]}" + (f": {chunk.names[row][:80]}" if chunk.names[row] else "")
    titles = [_answer(model, values), *_further_panels(model).values()][:MOST_PANELS]
    weights, scale = weights[:, :MOST_PANELS], _scale(model, values)
    if chunk.readings:
        draw_molecule(chunk.readings[place].more, pairs, weights, heading, titles, scale, path)
    else:
        draw_graph(int(chunk.graphs.node_counts[place]), pairs, weights, heading, titles, scale, path)


def _scale(model: Model, values: Tensor) -> Scale:
    task = model.problem.task
    if not _is_forest(model):
        return Scale("Weight, as a share of the panel's largest")
    if isinstance(task, Regression):
        return Scale("What the bond adds to the prediction", LEAST_FULL_EFFECT * min(task.spread))
    if isinstance(task, Classification):
        name = model.classes[1 if task.outputs == 2 else int(values.argmax())]
        return Scale(f"What the bond adds to the probability of {name}", LEAST_FULL_EFFECT)
    return Scale("What the bond adds to the probability", LEAST_FULL_EFFECT)


def _answer(model: Model, values: Tensor) -> str:
    if isinstance(model.problem.task, Classification):
        decided = int(model.decide(values))
        shown = 1 if model.cutoffs else decided
        return f"class {model.classes[decided]}, p({model.classes[shown]}) = {values[0, shown]:.2f}"
    return f"predicted {values[0, 0]:.3g}" if values.size(1) == 1 else "all labels"
