"""Izmailov et al. 2018, Averaging Weights Leads to Wider Optima and Better Generalization."""

import copy
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import ClassVar

from torch_geometric.data import Batch

from ..datasets import Problem
from .core.method import Method, Output, Progress
from .core.registry import register
from .core.settings import KINDS, Probability, Settings, setting
from .erm import ERM
from .nn import estimate_statistics


@dataclass(frozen=True)
class SWASettings(Settings):
    """SWA's settings.

    Args:
        average_from: the share of the epochs that pass before the averaging starts.
    """

    presets: ClassVar = {kind: {"lr_drop_at": 1} for kind in KINDS}  # tiny steps would leave nothing to average

    average_from: Probability = setting(0.75, grid=(0.5, 0.75))


@register("swa", "SWA", version=1)
class SWA(Method):
    """ERM, which predicts with the mean of its weights over the last steps of training."""

    settings: SWASettings

    def __init__(self, settings: SWASettings, problem: Problem) -> None:
        super().__init__(settings, problem)
        self.model = ERM(settings, problem)
        self.average = copy.deepcopy(self.model).requires_grad_(False)

    @property
    def first_epoch(self) -> int:
        """The first that is averaged, counted from 0."""
        return int(self.settings.average_from * self.settings.epochs)

    def forward(self, batch: Batch) -> Output:
        return self.model(batch) if self.training else self.average(batch)

    def after_step(self, progress: Progress) -> None:
        count = progress.step - self.first_epoch * progress.steps // progress.epochs + 1
        if count > 0:
            for mean, weight in zip(self.average.parameters(), self.model.parameters(), strict=True):
                mean.lerp_(weight, 1 / count)

    def after_epoch(self, epoch: int, batches: Callable[[], Iterable[Batch]]) -> None:
        if self.is_selectable(epoch):
            estimate_statistics(self.average, batches())
            self.average.train()
        else:  # so that the validation curve is ERM's until then
            self.average.load_state_dict(self.model.state_dict())

    def is_selectable(self, epoch: int) -> bool:
        return epoch >= self.first_epoch
