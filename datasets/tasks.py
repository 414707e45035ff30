"""Tasks: what a data set asks of a model, and how an answer is scored."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal

import torch.nn.functional as F
from torch import Tensor


@dataclass(frozen=True)
class Task(ABC):
    outputs: int
    metric: str
    higher_is_better: ClassVar[bool] = True

    @abstractmethod
    def losses(self, logits: Tensor, y: Tensor) -> Tensor:
        """One loss per graph: [graphs, outputs], [graphs] -> [graphs]."""

    @abstractmethod
    def gradients(self, logits: Tensor, y: Tensor) -> Tensor:
        """The derivative of each graph's loss by its logits: [graphs, outputs]."""

    @abstractmethod
    def predictions(self, logits: Tensor) -> Tensor:
        """What `score` takes and an ensemble averages: [graphs, outputs] -> [graphs, outputs]."""

    @abstractmethod
    def score(self, predictions: Tensor, y: Tensor) -> float:
        """The metric, as tables print it."""

    def loss(self, logits: Tensor, y: Tensor) -> Tensor:
        return self.losses(logits, y).mean()

    def other_scores(self, predictions: Tensor, y: Tensor) -> dict[str, float]:
        """Further measures to record on the test split."""
        return {}

    def merit(self, score: float) -> float:
        """`score` turned so that more is better."""
        return score if self.higher_is_better else -score


@dataclass(frozen=True)
class Classification(Task):
    """One of `outputs` classes per graph. Scores are in percent; ROC-AUC is that of class 1."""

    metric: Literal["accuracy", "roc-auc"] = "accuracy"

    def losses(self, logits: Tensor, y: Tensor) -> Tensor:
        return F.cross_entropy(logits, y, reduction="none")

    def gradients(self, logits: Tensor, y: Tensor) -> Tensor:
        return logits.softmax(-1) - F.one_hot(y, logits.size(-1))

    def predictions(self, logits: Tensor) -> Tensor:
        return logits.softmax(-1)

    def score(self, predictions: Tensor, y: Tensor) -> float:
        if self.metric == "accuracy":
            return 100 * int((predictions.argmax(-1) == y).sum()) / len(y)
        return roc_auc(predictions[:, 1], y)

    def other_scores(self, predictions: Tensor, y: Tensor) -> dict[str, float]:
        from sklearn.metrics import average_precision_score

        return {"pr_auc": 100 * float(average_precision_score(y, predictions[:, 1]))} if self.outputs == 2 else {}


def roc_auc(scores: Tensor, positive: Tensor) -> float:
    from sklearn.metrics import roc_auc_score

    return 100 * float(roc_auc_score(positive.cpu().numpy(), scores.cpu().numpy()))


TASKS: dict[str, type[Task]] = {"Classification": Classification}
