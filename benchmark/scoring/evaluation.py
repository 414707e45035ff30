"""Scoring a predictor on a split."""

import copy
from functools import cached_property

import torch
from torch import Tensor
from torch_geometric.data import Batch

from ...baselines.pools import Prediction, Predictor
from ...datasets import GraphSet, Task
from ..clock import clock

BATCH_SIZE = 256  # changes no prediction


class DivergedError(RuntimeError):
    """A loss, weight or prediction is not finite."""


def require_finite(predictions: Tensor) -> Tensor:
    """A NaN would count as a vote for class 0, and so give a score that looks real."""
    if not predictions.isfinite().all():
        raise DivergedError("A prediction is not finite. Look for a division by 0 outside training, or try a lower lr.")
    return predictions


class EvaluationSet:
    """Batches without labels or ground truth, made once."""

    def __init__(self, graphs: GraphSet, task: Task, device: str, inputs: tuple[str, ...]) -> None:
        self.y, self.task, self.device = graphs.y, task, device
        self._unlabelled = graphs.only(*inputs)

    @cached_property
    def graphs(self) -> GraphSet:
        """Its graphs on the device."""
        return self._unlabelled.to(self.device)

    @cached_property
    def batches(self) -> list[Batch]:
        """The same objects every time, so that a member can remember its answers."""
        return list(self.graphs.batches(BATCH_SIZE))

    def predict(self, predictor: Predictor) -> Prediction:
        """The predictor's answers for all graphs, on the CPU. Raises unless they are finite and of the right shape."""
        prediction = self.unchecked(predictor)
        require_finite(prediction.values)
        if prediction.edge_scores is not None:
            require_finite(prediction.edge_scores)
        return prediction

    @torch.no_grad()
    def unchecked(self, predictor: Predictor) -> Prediction:
        """The same, though they may not be finite."""
        parts = [predictor(batch) for batch in self.batches]
        scores = [part.edge_scores for part in parts if part.edge_scores is not None]
        values = torch.cat([part.values for part in parts]).cpu()
        if values.shape != (shape := (len(self.y), self.task.outputs)):
            raise ValueError(
                f"The logits have the shape {tuple(values.shape)}, not [graphs, outputs], which is {shape}."
            )
        return Prediction(values, torch.cat(scores).cpu() if scores else None)

    def score(self, predictor: Predictor) -> float:
        """The task's metric for those answers."""
        return self.task.score(self.predict(predictor).values, self.y)

    @torch.no_grad()
    def time(self, predictor: Predictor) -> float:
        """Seconds per 1,000 graphs, from the first batch."""
        batch = copy.copy(self.batches[0])  # a new object, for which no member remembers an answer
        began = clock(self.device)
        predictor(batch)
        return 1000 * (clock(self.device) - began) / batch.num_graphs
