"""`sugarbench predict`: one output row per input row."""

from collections.abc import Iterator
from typing import Any

from tqdm import tqdm

from ...datasets import Classification, Regression
from .inputs import Inputs
from .model import Model


def prediction_rows(model: Model, inputs: Inputs) -> Iterator[list[Any]]:
    """The header, then each input row with its answer. `problem`, the last column, is empty for a readable row."""
    task = model.problem.task
    has_classes, prefix = isinstance(task, Classification), "predicted_" if isinstance(task, Regression) else "p_"
    answer = ["prediction"] * has_classes + [prefix + name for name in model.classes]
    answer += ["disagreement"] * (len(model.members) > 1)
    taken = {name.casefold() for name in ("row", *answer, "problem")}
    yield [
        "row",
        *(f"input_{name}" if name.casefold() in taken else name for name in inputs.header),
        *answer,
        "problem",
    ]
    with tqdm(total=inputs.count, desc="Predicting", leave=False, delay=2, disable=None) as bar:
        for chunk in inputs.chunks:
            answers = {row: [""] * len(answer) + [reason] for row, reason in chunk.problems.items()}
            if chunk.graphs is not None:
                probabilities, disagreement = model.predict(chunk.graphs)
                spreads = [[]] * len(chunk.kept) if disagreement is None else disagreement.unsqueeze(1).tolist()
                for row, own, spread in zip(chunk.kept, probabilities.tolist(), spreads, strict=True):
                    chosen = [model.classes[own.index(max(own))]] * has_classes
                    answers[row] = [*chosen, *(f"{p:.6f}" for p in own + spread), ""]
            for row, (number, cells) in enumerate(zip(chunk.numbers, chunk.cells, strict=True)):
                yield [number, *cells, *answers[row]]
            bar.update(len(chunk.cells))
