"""One job on its way through its epochs: seeds, batches, the optimiser and checkpoints."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn

from ...baselines import Progress
from ...baselines.core.method import Losses
from ..scoring.evaluation import DivergedError
from .checkpoints import Checkpoints
from .data import TrainingData
from .losses import LossLog
from .optimizer import Adam, Rates
from .selection import Selection
from .status import EpochEnd
from .team import Step, Team

LR_DROP = 0.1


class Training:
    """A team and its optimiser. Every epoch seeds itself, so it depends on earlier ones only through their state.

    Args:
        stage: "main", whose epochs are validated, or the name of one that comes before it.
        epochs: those that it trains.
        total: the epochs that the method is told of, if they are more.
    """

    def __init__(
        self, data: TrainingData, team: Team, checkpoints: Checkpoints, stage: str, epochs: range, total: int = 0
    ) -> None:
        self.data, self.team, self.checkpoints, self.stage = data, team, checkpoints, stage
        self.settings = settings = team.members[0].settings
        self.has_parameters = any(True for _ in team.members[0].parameters())
        if not self.has_parameters:  # `prepare` has fitted it, and one validation is all that is left
            epochs = range(1)
        self.end, self.total = epochs.stop, total or epochs.stop
        self.rates: Rates = team.pool.rates() if team.pool else [(settings.lr, settings.weight_decay)]
        self.optimizer = Adam(team.members, self.rates)
        self.selection, self.log = Selection(data.problem.task, self.rates, self.end), LossLog(len(team.members))
        self.steps_per_epoch = math.ceil(len(team.train) / settings.batch_size)
        self.epoch, self.step = checkpoints.restore(stage, self._parts) or epochs.start, 0
        self.last_epoch: EpochEnd | None = None
        self.helper_seconds = 0.0  # of the helper models that came before it
        self._resting: list[nn.Parameter] = []

    @property
    def is_finished(self) -> bool:
        """Whether all its epochs are done."""
        return self.epoch >= self.end

    def begin_epoch(self) -> None:
        """Seed the epoch, shuffle its graphs, and freeze what the method lets rest."""
        team, stream = self.team, self.stage.rstrip("0123456789")  # all helpers have one order
        team.draws.seed(self.data.job.stream(stream, self.epoch))
        self.thaw()
        with team.draws:
            resting = [parameter for model in team.members for parameter in model.train().frozen(self.epoch)]
        self._resting = [parameter for parameter in resting if parameter.requires_grad]
        for parameter in self._resting:
            parameter.requires_grad_(False)
        members = [0 if team.shares_batches else member for member in range(len(team.members))]
        self._orders = np.stack([self.data.order(len(team.train), stream, self.epoch, member) for member in members])
        self.step = 0

    def begin_step(self) -> Step:
        """Make the optimiser ready, and say what to train on."""
        steps, size = self.steps_per_epoch, self.settings.batch_size
        progress = Progress(self.epoch, self.total, self.epoch * steps + self.step, self.total * steps)
        if self.team.members[0].resets_optimizer(progress):
            self.optimizer.reset()
        self.optimizer.zero_grad()
        return Step(self._orders[:, self.step * size : (self.step + 1) * size], progress)

    def end_step(self, step: Step, terms: Sequence[Losses]) -> None:
        """Move the members along their gradients, and call their hooks."""
        self.log.add(*terms)
        has_dropped = self.epoch >= self.settings.lr_drop_at * self.total
        with self.team.draws, torch.no_grad():
            for model in self.team.members:
                if model.max_gradient_norm:
                    nn.utils.clip_grad_norm_(model.parameters(), model.max_gradient_norm)
            self.optimizer.step(self.team.members[0].own_rates(step.progress), LR_DROP if has_dropped else 1.0)
            for model in self.team.members:
                model.after_step(step.progress)
            self.step += 1
            if self.step == self.steps_per_epoch:
                for model, order in zip(self.team.members, self._orders, strict=True):
                    model.after_epoch(self.epoch, partial(self.team.train.batches, self.settings.batch_size, order))

    def require_finite(self) -> None:
        """After an epoch's steps. Raises `DivergedError` if a loss or a weight is not finite."""
        if self.has_parameters:
            require_finite(self.log.end_epoch(self.epoch), self.team.members, self.epoch)

    def end_epoch(self, scores: Sequence[dict[str, float]]) -> None:
        """Note each member's validation scores, if it has any, and perhaps save a checkpoint."""
        for number, (model, by_split) in enumerate(zip(self.team.members, scores, strict=False)):
            self.selection.note(self.epoch, number, model, by_split)
        self.epoch += 1
        if scores:
            self.last_epoch = EpochEnd.of(self.data.job, self.epoch, self.end, scores, self.log)
        self.checkpoints.offer(self.stage, self.epoch, self._parts)

    def thaw(self) -> None:
        """Let the parameters move again that the method froze for the last epoch."""
        for parameter in self._resting:
            parameter.requires_grad_(True)

    @property
    def _parts(self) -> list[Any]:
        return [*self.team.members, self.optimizer, self.selection, self.log]


def require_finite(losses: Iterable[float], models: Iterable[nn.Module], epoch: int) -> None:
    """Raise `DivergedError` unless an epoch's losses and all weights are finite."""
    weights = [parameter.detach().flatten() for model in models for parameter in model.parameters()]
    if not (all(map(math.isfinite, losses)) and torch.cat(weights).isfinite().all()):
        raise DivergedError(f"The loss or a weight is not finite in epoch {epoch + 1}. Try a lower lr or penalty.")
