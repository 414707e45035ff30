"""The one training loop: seeds, batches, the optimiser and the choice of epoch."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..baselines import Method, Progress
from ..baselines.pools import Member, Pool
from ..baselines.pools.teams import Team, assemble
from ..baselines.settings import settings_class
from ..datasets import Dataset, InputError
from .evaluation import Split
from .job import Job
from .machine import clock
from .optimizer import Rates, make_optimizer


class DivergedError(RuntimeError):
    pass


@dataclass(frozen=True)
class Trained:
    weights: list[dict[str, Tensor]]  # each member at its best epoch
    members: list[dict[str, Any]]  # each member's rates, validation curve and best epoch, counted from 1
    seconds: float


class Setup:
    """What a job may train on. It holds no test split, and of the training graphs no ground truth but the label."""

    def __init__(self, job: Job, data: Dataset, device: str) -> None:
        self.job, self.device = job, device
        env = environments(job, data)
        self.problem = replace(data.problem, environments=max(int(env.max()) + 1, 2))
        self.train = data.train.only("y").with_fields(env=env).to(device)
        self.val = Split(data.val, data.task, device)

    def new_model(self) -> Method:
        torch.manual_seed(self.job.stream("initialisation"))
        return self.job.trainer.method(self.job.method_settings, self.problem).to(self.device)

    def new_pool(self) -> Pool | None:
        cls = self.job.trainer.pool
        if cls is None:
            return None
        return cls(settings_class(cls)(**self.job.pool_settings), self.job.method_settings, self.problem)

    def order(self, graphs: int, *purpose: str | int) -> NDArray[np.int64]:
        generator = torch.Generator().manual_seed(self.job.stream("order", *purpose))
        return torch.randperm(graphs, generator=generator, device="cpu").numpy()

    def start(self) -> Training:
        model = self.new_model()
        torch.manual_seed(self.job.stream("preparation"))
        train = model.prepare(self.train, self._fit_helper)
        torch.manual_seed(self.job.stream("pool"))
        return Training(self, assemble(model, train, self.new_pool()), self.job.method_settings.epochs, "main")

    def _fit_helper(self, model: Method, epochs: int) -> None:
        training = Training(self, Team([model.to(self.device)], self.train), epochs, "helper")
        for epoch in range(epochs):
            training.run_epoch(epoch)
        model.eval()


def environments(job: Job, data: Dataset) -> Tensor:
    """Each training graph's environment, numbered from 0."""
    if not job.is_oracle:
        return torch.randint(2, (len(data.train),), generator=torch.Generator().manual_seed(job.stream("coin")))
    if data.environment is None:
        raise InputError(f"{job} needs true environments, which that data set lacks. Choose another, or leave it out.")
    return data.train.fields[data.environment].unique(return_inverse=True)[1]


class Training:
    """A team and its optimiser. Every epoch seeds itself, so it depends on earlier ones only through their state."""

    def __init__(self, setup: Setup, team: Team, epochs: int, stage: str) -> None:
        self.setup, self.team, self.epochs, self.stage = setup, team, epochs, stage
        self.settings = settings = team.members[0].settings
        self.rates: Rates = team.pool.rates() if team.pool else [(settings.lr, settings.weight_decay)]
        self.optimizer = make_optimizer(team, self.rates)
        self._resting: list[torch.nn.Parameter] = []

    def steps(self, epoch: int) -> Iterator[Tensor]:
        """Train for one epoch, yielding the loss of each step."""
        team, size = self.team, self.settings.batch_size
        torch.manual_seed(self.setup.job.stream(self.stage, epoch))
        self._freeze(epoch)
        shared = team.pool is None or team.pool.shares_batches
        streams = [0 if shared else member for member in range(len(team.members))]
        orders = np.stack([self.setup.order(len(team.train), self.stage, epoch, stream) for stream in streams])
        steps = math.ceil(len(team.train) / size)
        for step in range(steps):
            progress = Progress(epoch, self.epochs, epoch * steps + step, self.epochs * steps)
            if team.members[0].resets_optimizer(progress):
                self.optimizer.state.clear()
            self.optimizer.zero_grad()
            loss = team.loss(orders[:, step * size : (step + 1) * size], progress)
            loss.backward()
            self.optimizer.step()
            yield loss.detach()

    def run_epoch(self, epoch: int) -> None:
        losses = torch.stack(list(self.steps(epoch)))
        weights = [parameter.detach().flatten() for model in self.team.models for parameter in model.parameters()]
        if not torch.cat([losses, *weights]).isfinite().all():
            raise DivergedError(f"The loss or a weight is not finite in epoch {epoch + 1}. Try a lower lr or penalty.")

    def validate(self) -> list[float]:
        return [self.setup.val.score(Member(index, model)) for index, model in enumerate(self.team.members)]

    def _freeze(self, epoch: int) -> None:
        for parameter in self._resting:
            parameter.requires_grad_(True)
        self._resting = [parameter for model in self.team.models for parameter in model.train().frozen(epoch)]
        for parameter in self._resting:
            parameter.requires_grad_(False)


def train(setup: Setup, on_epoch: Callable[[float], None] = lambda share: None) -> Trained:
    """Each member keeps its epoch with the best validation score, the earliest on a tie."""
    began = clock(setup.device)
    training = setup.start()
    merit, members = setup.problem.task.merit, training.team.members
    history: list[dict[str, Any]] = [{"lr": lr, "weight_decay": decay, "curve": []} for lr, decay in training.rates]
    weights: list[dict[str, Tensor]] = [{} for _ in members]
    for epoch in range(training.epochs):
        training.run_epoch(epoch)
        for index, score in enumerate(training.validate()):
            curve = history[index]["curve"]
            if all(merit(score) > merit(earlier) for earlier in curve):
                history[index]["epoch"] = epoch + 1
                weights[index] = {name: t.to("cpu", copy=True) for name, t in members[index].state_dict().items()}
            curve.append(score)
        on_epoch((epoch + 1) / training.epochs)
    return Trained(weights, history, clock(setup.device) - began)
