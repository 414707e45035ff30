"""The one training loop: seeds, batches, the optimiser and the choice of epoch."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ...baselines import Method, Progress
from ...baselines.core.settings import settings_class
from ...baselines.pools import Member, Pool
from ...baselines.pools.teams import Team, assemble, total_loss
from ...datasets import Classification, Dataset, InputError, Problem
from ..planning.job import Job
from ..planning.reading import RULES, Rule
from ..scoring.evaluation import DivergedError, EvaluationSet
from .checkpoints import Checkpoints
from .losses import LossLog
from .optimizer import Rates, make_optimizer, set_own_rates
from .selection import Selection, Weights


@dataclass(frozen=True)
class Trained:
    """What training gives, before anything is scored on a test split."""

    weights: list[Weights]  # each member at its best epoch by `val`
    members: list[dict[str, Any]]  # each member's rates, validation curves and best epochs, counted from 1
    seconds: float
    # The weights of release 0.1 lack these.
    other_weights: dict[Rule, list[Weights]] = field(default_factory=dict)
    losses: dict[str, list[float | None]] = field(default_factory=dict)

    @classmethod
    def of(cls, selection: Selection, log: LossLog, seconds: float) -> Trained:
        """From a training that has ended."""
        others: dict[Rule, list[Weights]] = {
            rule: selection.weights[rule] for rule in RULES if rule != "val" and rule in selection.weights
        }
        return cls(selection.weights["val"], selection.histories, seconds, others, log.means)

    @property
    def by_rule(self) -> dict[Rule, list[Weights]]:
        """The members' weights that each selection rule kept."""
        return {"val": self.weights, **self.other_weights}


class TrainingData:
    """What a job may train on. It holds no test split, and of the training graphs no ground truth but the label."""

    def __init__(self, job: Job, data: Dataset, device: str) -> None:
        self.job, self.device = job, device
        require_suitable(job, data)
        env, inputs = environments(job, data), job.model_spec.method.inputs
        self.problem = problem_of(job, data)
        self.train = data.train.only("y", *inputs).with_fields(env=env).to(device)
        self.validations = {
            name: EvaluationSet(graphs, data.task, device, inputs) for name, graphs in data.validations.items()
        }

    def new_model(self) -> Method:
        """The job's model with its seed's starting weights."""
        torch.manual_seed(self.job.stream("initialisation"))
        return self.job.model_spec.method(self.job.method_settings, self.problem).to(self.device)

    def new_pool(self) -> Pool | None:
        """The job's pool, or None for a single model."""
        cls = self.job.model_spec.pool
        if cls is None:
            return None
        return cls(settings_class(cls)(**self.job.pool_settings), self.job.method_settings, self.problem)

    def order(self, graphs: int, *purpose: str | int) -> NDArray[np.int64]:
        """A shuffle of so many graphs that depends only on the seed and the `purpose`."""
        generator = torch.Generator().manual_seed(self.job.stream("order", *purpose))
        return torch.randperm(graphs, generator=generator, device="cpu").numpy()

    def start(self, checkpoints: Checkpoints | None = None) -> Training:
        """Build the model, let it prepare, and return the training that is ready for its first epoch."""
        kept, helpers = checkpoints or Checkpoints(None, self.device), count()

        def fit(helper: Method, epochs: int) -> None:
            training = Training(self, Team([helper.to(self.device)], self.train), epochs, "helper")
            for _ in training.remaining_epochs(kept, f"helper{next(helpers)}"):
                pass
            helper.eval()

        model = self.new_model()
        torch.manual_seed(self.job.stream("preparation"))
        train = model.prepare(self.train, fit)
        epochs, shared_epochs = self.job.settings["epochs"], self.job.pool_settings.get("shared_epochs", 0)
        if shared_epochs:
            together = Training(self, Team([model], train), epochs, "shared")
            for _ in together.remaining_epochs(kept, "shared", shared_epochs):
                pass
            together.thaw()
        torch.manual_seed(self.job.stream("pool"))
        return Training(self, assemble(model, train, self.new_pool()), epochs, "main", shared_epochs)


def require_suitable(job: Job, data: Dataset) -> None:
    """Refuse a method that needs what the data lacks."""
    lacking = [name for name in job.model_spec.method.inputs if name not in data.train.fields]
    if job.is_oracle and data.environment is None:
        lacking.append("true environments")
    if job.model_spec.method.needs_classes and not isinstance(data.task, Classification):
        lacking.append("one class per graph")
    if lacking:
        raise InputError(f"{job.model_spec.name} needs what {job.dataset} lacks: {lacking[0]}. Leave one of them out.")


def problem_of(job: Job, data: Dataset) -> Problem:
    """What the job's method is told about its data."""
    return replace(data.problem, environments=max(int(environments(job, data).max()) + 1, 2))


def environments(job: Job, data: Dataset) -> Tensor:
    """Each training graph's environment, numbered from 0."""
    if job.is_oracle and data.environment:
        return data.train.fields[data.environment].flatten().unique(return_inverse=True)[1]
    return torch.randint(2, (len(data.train),), generator=torch.Generator().manual_seed(job.stream("coin")))


class Training:
    """A team and its optimiser. Every epoch seeds itself, so it depends on earlier ones only through their state."""

    def __init__(self, training_data: TrainingData, team: Team, epochs: int, stage: str, first_epoch: int = 0) -> None:
        self.training_data, self.team, self.epochs, self.stage = training_data, team, epochs, stage
        self.settings = settings = team.members[0].settings
        self.rates: Rates = team.pool.rates() if team.pool else [(settings.lr, settings.weight_decay)]
        self.optimizer = make_optimizer(team, self.rates)
        self.has_parameters = any(True for _ in team.members[0].parameters())
        if not self.has_parameters:  # `prepare` has fitted it, and one validation is all that is left
            self.epochs = 1
            first_epoch = 0
        self.first_epoch = first_epoch
        self.selection = Selection(training_data.problem.task, self.rates, self.epochs)
        self.log = LossLog(len(team.members))
        self._resting: list[nn.Parameter] = []

    def steps(self, epoch: int) -> Iterator[Tensor]:
        """Train for one epoch, yielding the loss of each step."""
        team, size = self.team, self.settings.batch_size
        torch.manual_seed(self.training_data.job.stream(self.stage, epoch))
        self._freeze(epoch)
        shared = team.pool is None or team.pool.shares_batches
        streams = [0 if shared else member for member in range(len(team.members))]
        orders = np.stack([self.training_data.order(len(team.train), self.stage, epoch, stream) for stream in streams])
        steps = math.ceil(len(team.train) / size)
        for step in range(steps):
            progress = Progress(epoch, self.epochs, epoch * steps + step, self.epochs * steps)
            if team.members[0].resets_optimizer(progress):
                self.optimizer.state.clear()
            set_own_rates(self.optimizer, team.members[0].own_rates(progress))
            self.optimizer.zero_grad()
            losses = team.losses(orders[:, step * size : (step + 1) * size], progress)
            self.log.add(losses)
            loss = total_loss(losses)
            del losses
            loss.backward()
            loss = loss.detach()  # frees the step's tensors before the next step makes its own
            self.optimizer.step()
            with torch.no_grad():
                for model in team.models:
                    model.after_step(progress)
            yield loss

    def remaining_epochs(self, checkpoints: Checkpoints, name: str, until: int | None = None) -> Iterator[int]:
        """Resume, and yield each epoch once it is trained."""
        parts = [*self.team.models, self.optimizer, self.selection, self.log]
        for epoch in checkpoints.epochs(name, range(self.first_epoch, until or self.epochs), parts):
            self.run_epoch(epoch)
            yield epoch

    def run_epoch(self, epoch: int) -> None:
        """Train for one epoch. Raises `DivergedError` if a loss or a weight is then not finite."""
        if self.has_parameters:
            for _ in self.steps(epoch):
                pass
            require_finite(self.log.end_epoch(epoch), self.team.models, epoch)

    def validate(self) -> list[dict[str, float]]:
        """Each member's score on each validation split."""
        return [
            {name: split.score(Member(index, model)) for name, split in self.training_data.validations.items()}
            for index, model in enumerate(self.team.members)
        ]

    def thaw(self) -> None:
        """Let the parameters move again that the method froze for the last epoch."""
        for parameter in self._resting:
            parameter.requires_grad_(True)

    def _freeze(self, epoch: int) -> None:
        self.thaw()
        resting = (parameter for model in self.team.models for parameter in model.train().frozen(epoch))
        self._resting = [parameter for parameter in resting if parameter.requires_grad]
        for parameter in self._resting:
            parameter.requires_grad_(False)


def require_finite(losses: Iterable[float], models: Iterable[nn.Module], epoch: int) -> None:
    """Raise `DivergedError` unless an epoch's losses and all weights are finite."""
    weights = [parameter.detach().flatten() for model in models for parameter in model.parameters()]
    if not (all(map(math.isfinite, losses)) and torch.cat(weights).isfinite().all()):
        raise DivergedError(f"The loss or a weight is not finite in epoch {epoch + 1}. Try a lower lr or penalty.")


def train(
    training_data: TrainingData, on_epoch: Callable[[float], None] = lambda share: None, stem: Path | None = None
) -> Trained:
    """Each member keeps its epoch with the best validation score, the earliest on a tie.

    With a `stem`, checkpoints are saved under that name, and training resumes from them.
    """
    checkpoints = Checkpoints(stem, training_data.device)
    training = training_data.start(checkpoints)
    for epoch in training.remaining_epochs(checkpoints, "main"):
        for index, (model, scores) in enumerate(zip(training.team.members, training.validate(), strict=True)):
            training.selection.note(epoch, index, model, scores)
        on_epoch((epoch + 1) / training.epochs)
    return Trained.of(training.selection, training.log, checkpoints.seconds)
