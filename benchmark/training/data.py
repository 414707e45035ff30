"""What a job may train on."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...baselines import Method
from ...baselines.core.settings import settings_class
from ...baselines.pools import Pool
from ...datasets import Classification, Dataset, GraphSet, InputError, Problem
from ..planning.job import Job
from ..scoring.evaluation import EvaluationSet


class TrainingData:
    """It holds no test split, and of the training graphs no ground truth but the label."""

    def __init__(self, job: Job, data: Dataset, device: str) -> None:
        self.job, self.device = job, device
        require_suitable(job, data)
        env, inputs = environments(job, data), job.model_spec.method.inputs
        self.problem = problem_of(job, data)
        self.train = _on_device(data.train, inputs, device).with_fields(env=env.to(device))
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


@lru_cache(maxsize=1)
def _on_device(train: GraphSet, inputs: tuple[str, ...], device: str) -> GraphSet:
    """One copy for all jobs of a stack."""
    return train.only("y", *inputs).to(device)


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
