"""From jobs to trained weights: stacked where they can be, and apart where that fails."""

from __future__ import annotations

import gc
import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from ...datasets import Dataset
from ..planning.job import Job
from ..planning.reading import RULES, Rule
from .checkpoints import Checkpoints
from .data import TrainingData
from .loop import run, start
from .losses import LossLog
from .selection import Selection, Weights
from .stacking.blueprint import blueprint
from .stacking.check import can_stack
from .status import OnProgress
from .training import Training

log = logging.getLogger(__name__)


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


Results = list[tuple[Job, Trained | Exception]]  # of the jobs of one stack


class Trainer:
    """Trains jobs of one method on one data set. A job's fault, divergence or lack of memory harms no other job.

    Args:
        checkpoints_of: gives a job's checkpoints, from which it resumes.
    """

    def __init__(
        self,
        data: Dataset,
        device: str,
        checkpoints_of: Callable[[Job], Checkpoints],
        on_progress: OnProgress = lambda epochs: None,
    ) -> None:
        self.data, self.device, self.checkpoints_of, self.on_progress = data, device, checkpoints_of, on_progress

    def train(self, jobs: Sequence[Job]) -> Iterator[Results]:
        """Each job with its weights or its error, stack by stack."""
        return self._train(jobs, may_stack=True)

    def _train(self, jobs: Sequence[Job], may_stack: bool) -> Iterator[Results]:
        stacks: dict[str, list[Training]] = defaultdict(list)
        for job in jobs:
            try:
                name = self._start(job, stacks, len(jobs) > 1)
            except Exception as error:
                yield [(job, error)]
                continue
            if name == job.key:
                yield from self._run(stacks.pop(name), may_stack)
        for name in list(stacks):
            yield from self._run(stacks.pop(name), may_stack)

    def _start(self, job: Job, stacks: dict[str, list[Training]], has_companions: bool) -> str:
        """Add its training to a stack, and return that one's name. A job that trains alone has its key for that."""
        training = start(TrainingData(job, self.data, self.device), self.checkpoints_of(job))
        model = training.team.members[0]
        name = blueprint(model) if has_companions and can_stack(model, training.team.train) else job.key
        stacks[name].append(training)
        return name

    def _run(self, trainings: list[Training], may_stack: bool) -> Iterator[Results]:
        """After an error, each half of the stack starts again from its checkpoints, down to one model at a time."""
        jobs = [training.data.job for training in trainings]
        try:
            diverged = run(trainings, self.on_progress, may_stack)
        except Exception as error:
            is_one_by_one = len(jobs) == 1 and (jobs[0].members == 1 or not may_stack)
            if is_one_by_one:
                yield [(jobs[0], error)]
                return
            log.debug("A stack of %d jobs is split after %r", len(jobs), error)
        else:
            yield [
                (each.data.job, diverged.get(each) or Trained.of(each.selection, each.log, each.checkpoints.seconds))
                for each in trainings
            ]
            return
        trainings.clear()
        gc.collect()
        torch.cuda.empty_cache()
        if len(jobs) == 1:
            yield from self._train(jobs, may_stack=False)
        else:
            yield from self._train(jobs[: len(jobs) // 2], may_stack)
            yield from self._train(jobs[len(jobs) // 2 :], may_stack)
