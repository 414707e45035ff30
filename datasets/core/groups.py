"""Groups of test graphs, for the score of the worst one (Sagawa et al. 2020)."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from .dataset import Dataset
from .graphs import GraphSet
from .tasks import Task

LEAST_OF_AN_ANSWER = 5  # for a group's ROC-AUC: so many graphs with a yes, and so many with a no


@dataclass(frozen=True)
class Groups:
    """How a data set divides its test graphs. Where the metric is accuracy, each class in each group counts apart.

    Args:
        of: gives each graph's group as a number, [graphs].
        least: the fewest graphs that a group needs, since the worst of many small groups is only noise.
    """

    of: Callable[[GraphSet], Tensor]
    least: int = 20


def by_environment(data: Dataset) -> Groups | None:
    """The groups of a data set that declares none: its environments, if its test graphs have any."""
    name = data.environment
    if name is None or name not in data.test.fields:
        return None
    return Groups(lambda graphs: graphs.fields[name])


def worst_group(predictions: Tensor, graphs: GraphSet, task: Task, groups: Groups) -> float | None:
    """The task's score on the worst group that is large enough, or None if there is no such group."""
    keys = groups.of(graphs).reshape(len(graphs), 1)
    if task.metric == "accuracy":
        keys = torch.cat([keys, graphs.y.unsqueeze(1)], 1)
    _, group, sizes = keys.unique(dim=0, return_inverse=True, return_counts=True)
    scores = []
    for number in (sizes >= groups.least).nonzero().flatten():
        y = graphs.y[group == number]
        if task.metric != "roc-auc" or _has_both_answers(y):
            scores.append(task.score(predictions[group == number], y))
    return min(scores, key=task.merit, default=None)


def _has_both_answers(y: Tensor) -> bool:
    return bool((torch.minimum((y == 0).sum(0), (y == 1).sum(0)) >= LEAST_OF_AN_ANSWER).any())
