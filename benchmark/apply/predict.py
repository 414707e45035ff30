"""`sugarbench predict`: one output row per input row."""

import logging
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
from torch import Tensor
from tqdm import tqdm

from ...datasets import Classification, GraphSet, Regression
from .inputs import Chunk, Inputs
from .model import Model
from .similarity import LEAST_SIMILARITY, Neighbours

Columns = dict[str, list[Any]]  # each with a value per readable row

log = logging.getLogger(__name__)


def prediction_rows(model: Model, inputs: Inputs) -> Iterator[list[Any]]:
    """The header, then each input row with its answer. `problem`, the last column, is empty for a readable row."""
    neighbours = None if model.fingerprints is None else Neighbours(model.fingerprints)
    names = _answer_names(model)
    if neighbours:
        names += ["similarity", "in_domain"]
    if inputs.are_molecules:
        names += ["standardised_smiles"]
    taken = {name.casefold() for name in ("row", *names, "problem")}
    yield ["row", *(f"input_{name}" if name.casefold() in taken else name for name in inputs.header), *names, "problem"]

    counts: Counter[str] = Counter()
    with tqdm(total=inputs.count, desc="Predicting", leave=False, delay=2, disable=None) as bar:
        for chunk in inputs.chunks:
            answers = {row: [""] * len(names) + [reason] for row, reason in chunk.problems.items()}
            if chunk.graphs is not None:
                columns = _columns(model, chunk, neighbours)
                counts["outside"] += columns.get("in_domain", []).count(False)
                counts["changed"] += sum(map(bool, columns["standardised_smiles"]))
                answers |= {row: [*(columns[name][n] for name in names), ""] for n, row in enumerate(chunk.kept)}
            for row, (number, cells) in enumerate(zip(chunk.numbers, chunk.cells, strict=True)):
                yield [number, *cells, *answers[row]]
            bar.update(len(chunk.cells))
    if counts["changed"]:
        log.info(
            "%d of %d were standardised first, as the column standardised_smiles shows.",
            counts["changed"],
            inputs.count,
        )
    if counts["outside"]:
        log.warning(
            "%d of %d are unlike every training molecule (in_domain is False). Do not rely on their predictions.",
            *(counts["outside"], inputs.count),
        )


def _answer_names(model: Model) -> list[str]:
    task = model.problem.task
    if isinstance(task, Regression):
        names = [f"predicted_{name}" for name in model.classes]
    elif isinstance(task, Classification):
        names = ["prediction", *(f"p_{name}" for name in model.classes)]
    else:
        names = [f"{start}_{name}" for start in ("prediction", "p") for name in model.classes]
    return [*names, "disagreement"] if len(model.members) > 1 else names


def _columns(model: Model, chunk: Chunk, neighbours: Neighbours | None) -> Columns:
    assert chunk.graphs is not None
    values, disagreement = _predict_each_once(model, chunk, chunk.graphs)
    answers: list[list[Any]] = list(map(_numbers, values.T))
    if isinstance(model.problem.task, Classification):
        answers.insert(0, [model.classes[k] for k in model.decide(values).tolist()])
    elif not isinstance(model.problem.task, Regression):
        answers = model.decide(values).T.int().tolist() + answers
    if disagreement is not None:
        answers.append(_numbers(disagreement))
    columns = dict(zip(_answer_names(model), answers, strict=True))
    if neighbours:
        fingerprints = chunk.graphs.fields.get("fingerprint")
        similarities = [] if fingerprints is None else [round(s, 4) for s in neighbours.nearest(fingerprints).tolist()]
        columns["similarity"] = similarities or [""] * len(values)
        columns["in_domain"] = [similarity >= LEAST_SIMILARITY for similarity in similarities] or [""] * len(values)
    columns["standardised_smiles"] = [reading.smiles if reading.changes else "" for reading in chunk.readings]
    return columns


def _predict_each_once(model: Model, chunk: Chunk, graphs: GraphSet) -> tuple[Tensor, Tensor | None]:
    """A graph's place in its batch changes the last digit, and two spellings of one molecule should not differ."""
    if not (model.standardised and chunk.readings):
        return model.predict(graphs)
    _, firsts, places = np.unique([each.smiles for each in chunk.readings], return_index=True, return_inverse=True)
    values, disagreement = model.predict(graphs.select(firsts))
    return values[places], None if disagreement is None else disagreement[places]


def _numbers(values: Tensor) -> list[str]:
    return [f"{value:.6g}" for value in values.tolist()]
