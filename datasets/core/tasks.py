"""Tasks: what a data set asks of a model, and how an answer is scored."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from statistics import fmean
from typing import ClassVar, Literal

import torch
import torch.nn.functional as F
from torch import Tensor

# A sum over nodes makes logits that one step of Adam moves by more than 1, which is all the spread that z has.
GAIN = 0.03
LUCK = 3  # how many standard errors a guesser's score may stray
FLOOR = 1e-9  # keeps the logarithm of a probability of 0 finite


@dataclass(frozen=True)
class Task(ABC):
    """What a model with so many `outputs` is trained for and scored by. A method calls `loss(logits, y)`."""

    outputs: int
    metric: str
    metrics: ClassVar[tuple[str, ...]]
    higher_is_better: ClassVar[bool] = True

    @abstractmethod
    def losses(self, logits: Tensor, y: Tensor) -> Tensor:
        """One loss per graph: [graphs, outputs], labels -> [graphs]."""

    @abstractmethod
    def gradients(self, logits: Tensor, y: Tensor) -> Tensor:
        """The derivative of each graph's loss by its logits: [graphs, outputs]."""

    @abstractmethod
    def predictions(self, logits: Tensor) -> Tensor:
        """What `score` takes and an ensemble averages: [graphs, outputs] -> [graphs, outputs]."""

    @abstractmethod
    def score(self, predictions: Tensor, y: Tensor) -> float:
        """The metric, as tables print it."""

    @abstractmethod
    def alike(self, y: Tensor) -> Tensor:
        """Which pairs of graphs have the same label, or as good as the same: boolean [graphs, graphs]."""

    @abstractmethod
    def logits_of(self, predictions: Tensor) -> Tensor:
        """Logits that give these predictions, so that an ensemble has a loss too."""

    @abstractmethod
    def chance(self, y: Tensor) -> tuple[float, float] | None:
        """The lowest and highest score that guessing may plausibly get on these labels, if the metric has such."""

    def loss(self, logits: Tensor, y: Tensor) -> Tensor:
        return self.losses(logits, y).mean()

    def decisions(self, predictions: Tensor) -> Tensor:
        """What a hard vote counts: […, outputs] -> […, outputs]."""
        return predictions

    def other_scores(self, predictions: Tensor, y: Tensor) -> dict[str, float]:
        """Further measures to record on the test split."""
        return {}

    def scores_by_label(self, predictions: Tensor, y: Tensor) -> dict[int, dict[str, float]]:
        """With several labels: the measures of each one that the split can score, by its number."""
        return {}

    def answers(self, predictions: Tensor, y: Tensor) -> list[tuple[Tensor, Tensor]]:
        """For each yes-or-no question that needs a cut-off: the probabilities of yes and the truth, where known."""
        return []

    def merit(self, score: float) -> float:
        """`score` turned so that more is better."""
        return score if self.higher_is_better else -score


@dataclass(frozen=True)
class Classification(Task):
    """One of `outputs` classes per graph. Scores are in percent; ROC-AUC is that of class 1."""

    metric: Literal["accuracy", "roc-auc"] = "accuracy"
    metrics: ClassVar[tuple[str, ...]] = ("accuracy", "roc-auc")

    def losses(self, logits: Tensor, y: Tensor) -> Tensor:
        if y.shape != logits.shape[:-1]:  # such as a method's soft labels
            return F.cross_entropy(logits, y, reduction="none")
        # The same, in a form that `torch.vmap` need not take apart in Python at every call.
        return -logits.log_softmax(-1).gather(-1, y.unsqueeze(-1)).squeeze(-1)

    def gradients(self, logits: Tensor, y: Tensor) -> Tensor:
        is_class = y.unsqueeze(-1) == torch.arange(logits.size(-1), device=y.device)
        return logits.softmax(-1) - is_class.to(logits.dtype)

    def predictions(self, logits: Tensor) -> Tensor:
        return logits.softmax(-1)

    def logits_of(self, predictions: Tensor) -> Tensor:
        return predictions.clamp(min=FLOOR).log()

    def chance(self, y: Tensor) -> tuple[float, float]:
        """For accuracy, from a uniform guess to always naming the commonest class."""
        if self.metric == "roc-auc":
            return _chance_of_ranking(y.unsqueeze(1))
        uniform, commonest = 1 / self.outputs, int(y.bincount().max()) / len(y)
        low, high = (LUCK * math.sqrt(share * (1 - share) / len(y)) for share in (uniform, commonest))
        return 100 * (uniform - low), 100 * (commonest + high)

    def decisions(self, predictions: Tensor) -> Tensor:
        return F.one_hot(predictions.argmax(-1), predictions.size(-1))

    def score(self, predictions: Tensor, y: Tensor) -> float:
        if self.metric == "accuracy":
            return 100 * int((predictions.argmax(-1) == y).sum()) / len(y)
        return roc_auc(predictions[:, 1], y)

    def alike(self, y: Tensor) -> Tensor:
        return y.unsqueeze(0) == y.unsqueeze(1)

    def other_scores(self, predictions: Tensor, y: Tensor) -> dict[str, float]:
        return {"pr_auc": pr_auc(predictions[:, 1], y)} if self.outputs == 2 else {}

    def answers(self, predictions: Tensor, y: Tensor) -> list[tuple[Tensor, Tensor]]:
        return [(predictions[:, 1], y == 1)] if self.metric == "roc-auc" else []


@dataclass(frozen=True)
class Balanced(Classification):
    """Classes of unequal size, scored by 100 times the Matthews correlation. A loss counts `weights[y]` times."""

    metric: Literal["mcc"] = "mcc"  # type: ignore[assignment]
    weights: tuple[float, ...] = ()
    metrics = ("mcc",)

    @classmethod
    def weighted_for(cls, y: Tensor, classes: int) -> "Balanced":
        """Each class by the inverse of its share of the training labels `y`, so that the mean weight is 1."""
        counts = y.bincount(minlength=classes).clamp(min=1)
        return cls(classes, weights=tuple((len(y) / classes / counts).tolist()))

    def losses(self, logits: Tensor, y: Tensor) -> Tensor:
        weights = logits.new_tensor(self.weights)
        if y.shape != logits.shape[:-1]:
            return F.cross_entropy(logits, y, weights, reduction="none")
        return weights[y] * super().losses(logits, y)

    def gradients(self, logits: Tensor, y: Tensor) -> Tensor:
        return logits.new_tensor(self.weights)[y].unsqueeze(-1) * super().gradients(logits, y)

    def chance(self, y: Tensor) -> tuple[float, float]:
        """A correlation of n independent pairs has the standard error 1/√n."""
        margin = 100 * LUCK / math.sqrt(len(y))
        return -margin, margin

    def score(self, predictions: Tensor, y: Tensor) -> float:
        from sklearn.metrics import matthews_corrcoef

        return 100 * float(matthews_corrcoef(y.cpu().numpy(), predictions.argmax(-1).cpu().numpy()))


@dataclass(frozen=True)
class MultiLabel(Task):
    """`outputs` yes-or-no labels per graph: y is [graphs, outputs] of 0, 1 and, where a label is missing, NaN.

    A graph's loss is the mean over the labels that it has. ROC-AUC is the mean over the labels that have both answers.
    """

    metric: Literal["roc-auc", "micro-f1"] = "roc-auc"
    metrics = ("roc-auc", "micro-f1")

    def losses(self, logits: Tensor, y: Tensor) -> Tensor:
        return (F.binary_cross_entropy_with_logits(logits, y.nan_to_num(), reduction="none") * _shares(y)).sum(-1)

    def gradients(self, logits: Tensor, y: Tensor) -> Tensor:
        return (logits.sigmoid() - y.nan_to_num()) * _shares(y)

    def predictions(self, logits: Tensor) -> Tensor:
        return logits.sigmoid()

    def logits_of(self, predictions: Tensor) -> Tensor:
        return predictions.double().logit(FLOOR).float()

    def chance(self, y: Tensor) -> tuple[float, float] | None:
        return _chance_of_ranking(y) if self.metric == "roc-auc" else None

    def decisions(self, predictions: Tensor) -> Tensor:
        return predictions > 0.5

    def score(self, predictions: Tensor, y: Tensor) -> float:
        known = ~y.isnan()
        if self.metric == "micro-f1":
            said, true = self.decisions(predictions)[known], y[known] == 1
            return 200 * int((said & true).sum()) / max(int(said.sum() + true.sum()), 1)
        return fmean(roc_auc(predictions[known[:, k], k], y[known[:, k], k]) for k in two_sided(y))

    def alike(self, y: Tensor) -> Tensor:
        return _within(y, 0.0)

    def other_scores(self, predictions: Tensor, y: Tensor) -> dict[str, float]:
        return {"pr_auc": fmean(pr_auc(*_known(predictions, y, k)) for k in two_sided(y))}

    def scores_by_label(self, predictions: Tensor, y: Tensor) -> dict[int, dict[str, float]]:
        pairs = {k: _known(predictions, y, k) for k in two_sided(y)} if self.outputs > 1 else {}
        return {k: {"roc_auc": roc_auc(*pair), "pr_auc": pr_auc(*pair)} for k, pair in pairs.items()}

    def answers(self, predictions: Tensor, y: Tensor) -> list[tuple[Tensor, Tensor]]:
        pairs = [_known(predictions, y, k) for k in range(self.outputs)] if self.metric == "roc-auc" else []
        return [(probabilities, truth == 1) for probabilities, truth in pairs]


def _chance_of_ranking(y: Tensor) -> tuple[float, float]:
    """Random scores have a ROC-AUC of ½, with the variance (p + n + 1)/(12·p·n) (Mann and Whitney 1947)."""
    labels = y[:, two_sided(y)]
    positives, negatives = (labels == 1).sum(0), (labels == 0).sum(0)
    margin = LUCK * float(((positives + negatives + 1) / (12 * positives * negatives)).mean().sqrt())
    return 100 * (0.5 - margin), 100 * (0.5 + margin)


def _known(predictions: Tensor, y: Tensor, label: int) -> tuple[Tensor, Tensor]:
    known = ~y[:, label].isnan()
    return predictions[known, label], y[known, label]


def _within(y: Tensor, tolerance: Tensor | float) -> Tensor:
    """The pairs that share a label, and differ by at most `tolerance` in each that they share: -> [graphs, graphs]."""
    gaps = (y.unsqueeze(0) - y.unsqueeze(1)).abs()  # NaN where either lacks the label
    return (~gaps.isnan()).any(-1) & ~(gaps > tolerance).any(-1)


def _shares(y: Tensor) -> Tensor:
    known = ~y.isnan()
    return known / known.sum(-1, keepdim=True).clamp(min=1)


def two_sided(y: Tensor) -> list[int]:
    """The labels with both a yes and a no among [graphs, labels]."""
    return ((y == 0).any(0) & (y == 1).any(0)).nonzero().flatten().tolist()


@dataclass(frozen=True)
class Regression(Task):
    """y is [graphs, outputs], with NaN where a label is missing. The score is the RMSE, in the labels' unit.

    The loss is the squared error of z = (y − centre)/spread, so that the labels' unit does not matter to training.
    A model's estimate of z is `gain` times its logits. Without these three, the logits estimate y itself.
    """

    metric: Literal["rmse"] = "rmse"
    centre: tuple[float, ...] = (0.0,)
    spread: tuple[float, ...] = (1.0,)
    gain: float = 1.0
    metrics = ("rmse",)
    higher_is_better = False

    @classmethod
    def scaled_to(cls, y: Tensor) -> "Regression":
        """With each label's mean and standard deviation over the training graphs' y."""
        centre = y.double().nanmean(0)
        spread = (y - centre).square().nanmean(0).sqrt()
        spread = spread.where(spread > 0, 1)
        return cls(y.size(1), centre=tuple(centre.nan_to_num().tolist()), spread=tuple(spread.tolist()), gain=GAIN)

    def losses(self, logits: Tensor, y: Tensor) -> Tensor:
        return (self._errors(logits, y).square() * _shares(y)).sum(-1)

    def gradients(self, logits: Tensor, y: Tensor) -> Tensor:
        return 2 * self.gain * self._errors(logits, y) * _shares(y)

    def predictions(self, logits: Tensor) -> Tensor:
        centre, spread = self._scale(logits)
        return centre + spread * self.gain * logits

    def score(self, predictions: Tensor, y: Tensor) -> float:
        return float((predictions.double() - y)[~y.isnan()].square().mean().sqrt())

    def logits_of(self, predictions: Tensor) -> Tensor:
        return self.scaled(predictions)

    def chance(self, y: Tensor) -> tuple[float, float]:
        """Around the error of always answering the mean, whose standard error is about 1/√(2n) of itself."""
        error = self.score(y.nanmean(0).expand_as(y), y)
        margin = LUCK * error / math.sqrt(2 * len(y))
        return error - margin, error + margin

    def alike(self, y: Tensor) -> Tensor:
        """Within a quarter of each label's standard deviation among these graphs."""
        deviation = (y - y.nanmean(0)).square().nanmean(0).sqrt()
        return _within(y, deviation / 4)

    def other_scores(self, predictions: Tensor, y: Tensor) -> dict[str, float]:
        """MAE is taken over all known values, and R² is the mean over the labels that vary."""
        scores = {"mae": float((predictions.double() - y)[~y.isnan()].abs().mean())}
        if shares := [each["r2"] for each in self._each_label(predictions, y).values() if "r2" in each]:
            scores["r2"] = fmean(shares)
        return scores

    def scores_by_label(self, predictions: Tensor, y: Tensor) -> dict[int, dict[str, float]]:
        return self._each_label(predictions, y) if self.outputs > 1 else {}

    def scaled(self, y: Tensor) -> Tensor:
        """The logits that predict `y`."""
        centre, spread = self._scale(y)
        return (y - centre) / (spread * self.gain)

    def _each_label(self, predictions: Tensor, y: Tensor) -> dict[int, dict[str, float]]:
        pairs = {k: _known(predictions.double(), y.double(), k) for k in range(self.outputs)}
        return {k: errors(said, true) for k, (said, true) in pairs.items() if len(true)}

    def _errors(self, logits: Tensor, y: Tensor) -> Tensor:
        return self.gain * (logits - self.scaled(y).nan_to_num())

    def _scale(self, like: Tensor) -> Tensor:
        return torch.tensor([self.centre, self.spread], dtype=like.dtype, device=like.device)


@dataclass(frozen=True)
class LinkPrediction(MultiLabel):
    """One yes-or-no label per pair of nodes. In a bipartite graph, the first side has the nodes below `first_side`."""

    first_side: int = 0


def roc_auc(scores: Tensor, positive: Tensor) -> float:
    """The area under the ROC curve in percent: scores [graphs], and whether each is positive."""
    from sklearn.metrics import roc_auc_score

    return 100 * float(roc_auc_score(positive.cpu().numpy(), scores.cpu().numpy()))


def pr_auc(scores: Tensor, positive: Tensor) -> float:
    """The average precision in percent: scores [graphs], and whether each is positive."""
    from sklearn.metrics import average_precision_score

    return 100 * float(average_precision_score(positive.cpu().numpy(), scores.cpu().numpy()))


def errors(said: Tensor, true: Tensor) -> dict[str, float]:
    """RMSE, MAE and, unless the truth is constant, R² = 1 − MSE/Var(true): [graphs], [graphs]."""
    squared, variance = (said - true).square().mean(), true.var(correction=0)
    scores = {"rmse": float(squared.sqrt()), "mae": float((said - true).abs().mean())}
    return scores | ({"r2": float(1 - squared / variance)} if variance > 0 else {})


TASKS: dict[str, type[Task]] = {
    task.__name__: task for task in (Classification, Balanced, MultiLabel, Regression, LinkPrediction)
}
