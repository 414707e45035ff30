"""Which epoch's weights each selection rule keeps."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn

from ...baselines.core.method import Trainable
from ...datasets import Task
from ...datasets.core.dataset import ID_VAL
from .optimizer import Rates

Weights = dict[str, Tensor]
# By validation split: its rule, and the fields of a member's history that hold its scores and the epoch that it chose.
FIELDS = {"val": ("val", "curve", "epoch"), ID_VAL: ("id", "id_curve", "id_epoch")}


class Selection:
    """Each member's history and, for each rule, its best weights so far. Epochs are counted from 1 in a history."""

    def __init__(self, task: Task, rates: Rates, epochs: int) -> None:
        self.task, self.epochs = task, epochs
        self.histories: list[dict[str, Any]] = [{"lr": lr, "weight_decay": decay} for lr, decay in rates]
        self.weights: dict[str, list[Weights]] = {}

    def note(self, epoch: int, member: int, model: Trainable, scores: Mapping[str, float]) -> None:
        """Add a member's scores on the validation splits after `epoch`, counted from 0. The earlier wins a tie."""
        history, rules = self.histories[member], []
        for split, score in scores.items():
            rule, curve_field, epoch_field = FIELDS[split]
            curve, kept = history.setdefault(curve_field, [None] * epoch), history.get(epoch_field)
            curve.append(score)
            if model.is_selectable(epoch):
                is_best = not kept or self.task.merit(score) > self.task.merit(curve[kept - 1])
            else:
                is_best = not kept and epoch + 1 == self.epochs
            if is_best:
                history[epoch_field] = epoch + 1
                rules.append(rule)
        self.keep(member, model, *rules, *(["last"] if epoch + 1 == self.epochs else []))

    def keep(self, member: int, model: nn.Module, *rules: str) -> None:
        """Keep the model's present weights for these rules. They share one copy, also in a file."""
        weights = weights_of(model) if rules else {}
        for rule in rules:
            self.weights.setdefault(rule, [{} for _ in self.histories])[member] = weights

    def state_dict(self) -> dict[str, Any]:
        """For a checkpoint."""
        return {"histories": self.histories, "weights": self.weights}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """From a checkpoint."""
        self.histories, self.weights = state["histories"], state["weights"]


def weights_of(model: nn.Module) -> Weights:
    """A copy of the model's state on the CPU."""
    return {name: tensor.to("cpu", copy=True) for name, tensor in model.state_dict().items()}
