"""Ways to combine trained members, and to choose among them."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Protocol

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary
from torch_geometric.data import Batch

from ...datasets import Task
from ..core.method import Method
from ..nn import estimate_statistics


@dataclass(frozen=True)
class Prediction:
    """A predictor's answer for one batch, with its edge scores [edges] if it has any."""

    values: Tensor  # [graphs, outputs]: for classes, their probabilities
    edge_scores: Tensor | None = None


class Predictor(Protocol):
    """It must be hashable: predictors that are equal are evaluated once."""

    @property
    def members(self) -> tuple[Member, ...]:
        """The trained models that it uses."""

    def __call__(self, batch: Batch) -> Prediction: ...

    def __hash__(self) -> int: ...


class Member:
    """One trained model. It remembers its answer for a batch as long as that batch lives."""

    def __init__(self, index: int, model: Method) -> None:
        self.index = index
        self.model: Any = model.eval()
        self._answers: Any = WeakIdKeyDictionary()

    @property
    def members(self) -> tuple[Member, ...]:
        """Only itself."""
        return (self,)

    def __call__(self, batch: Batch) -> Prediction:
        if batch not in self._answers:
            out = self.model(batch)
            self._answers[batch] = Prediction(self.model.task.predictions(out.logits), out.edge_scores)
        return self._answers[batch]

    def given(self, batch: Batch, scores: Tensor) -> Tensor:
        """Its prediction from edge scores that are not its own."""
        return self.model.task.predictions(self.model.classify(batch, self.model.embed(batch), scores).logits)


@dataclass(frozen=True)
class TrainedPool:
    """All that a read-out may use: no test split, and of the validation split only scores."""

    members: tuple[Member, ...]
    merit: Callable[[Predictor], float]  # the validation score, turned so that more is better
    training_batches: Callable[[], Iterable[Batch]]  # one shuffled pass of whole training graphs


def vote(predictions: Tensor, hard: bool, task: Task) -> Tensor:
    """Eq. 8, the mean of [members, graphs, outputs]. In a hard vote that mean only breaks ties, as half a ballot."""
    soft = predictions.mean(0)
    return (task.decisions(predictions).sum(0) + soft / 2) / (len(predictions) + 0.5) if hard else soft


def merge_scores(scores: Tensor, how: str) -> Tensor:
    """The mean (Eq. 6) or maximum (Eq. 7) of the raw scores: [members, edges] -> [edges]."""
    return scores.mean(0) if how == "mean" else scores.amax(0)


@dataclass(frozen=True)
class Vote:
    """Each member predicts by itself."""

    members: tuple[Member, ...]
    hard: bool = False

    def __call__(self, batch: Batch) -> Prediction:
        predictions = torch.stack([member(batch).values for member in self.members])
        return Prediction(vote(predictions, self.hard, self.members[0].model.task))


@dataclass(frozen=True)
class Aggregate:
    """The members' edge scores are merged into one subgraph, on which they all predict."""

    members: tuple[Member, ...]
    how: Literal["mean", "max"] = "mean"
    hard: bool = False

    def __call__(self, batch: Batch) -> Prediction:
        members_scores: list[Any] = [member(batch).edge_scores for member in self.members]
        scores = merge_scores(torch.stack(members_scores), self.how)
        predictions = torch.stack([member.given(batch, scores) for member in self.members])
        return Prediction(vote(predictions, self.hard, self.members[0].model.task), scores)


@dataclass(frozen=True)
class Average:
    """One model with the members' mean parameters (Eq. 9). A single member stays as it is."""

    members: tuple[Member, ...]
    pool: TrainedPool = field(compare=False)

    @cached_property
    def averaged(self) -> Member:
        """The one model, with BatchNorm statistics taken anew from the training graphs."""
        if len(self.members) == 1:
            return self.members[0]
        model = average_parameters([member.model for member in self.members])
        estimate_statistics(model, self.pool.training_batches())
        return Member(-1, model)

    def __call__(self, batch: Batch) -> Prediction:
        return self.averaged(batch)


@torch.no_grad()
def average_parameters(models: Sequence[Method]) -> Method:
    """A copy of the first model with the mean of all models' parameters, and of their buffers of real numbers."""
    average = copy.deepcopy(models[0])
    for mean, *parts in zip(*map(_real_tensors, (average, *models)), strict=True):
        mean.copy_(torch.stack(parts).mean(0))
    return average


def _real_tensors(model: Method) -> list[Tensor]:
    return [tensor for tensor in (*model.parameters(), *model.buffers()) if tensor.is_floating_point()]


def greedy(pool: TrainedPool, combine: Callable[[tuple[Member, ...]], Predictor]) -> Predictor:
    """Take the members from best to worst, and keep each one that does not lower the validation score."""
    first, *rest = sorted(pool.members, key=pool.merit, reverse=True)
    best = combine((first,))
    for member in rest:
        candidate = combine((*best.members, member))
        if pool.merit(candidate) >= pool.merit(best):
            best = candidate
    return best
