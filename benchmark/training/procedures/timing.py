"""About how long jobs on graphs take, from a small sample of their data."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean

from ....datasets import Dataset
from ...clock import wait_for
from ...planning.job import Job
from ..data import TrainingData
from ..loop import engine_for, start, step
from ..stacking.check import can_stack
from ..training import Training
from .routine import Forecast

SAMPLE_BATCHES, SAMPLE_GRAPHS = 12, 128
SAMPLE_EPOCHS = 2
ENOUGH_SECONDS = 1.0


def sample_of(job: Job, data: Dataset) -> Dataset:
    """A few batches to train on, and a few graphs of each other split."""
    return data.capped(SAMPLE_BATCHES * job.settings["batch_size"], SAMPLE_GRAPHS)


def timed(action: Callable[[], object], device: str) -> float:
    """The seconds that it takes."""
    began = time.perf_counter()
    action()
    wait_for(device)
    return time.perf_counter() - began


def forecast_training(jobs: Sequence[Job], data: Dataset, device: str, with_epochs: bool = True) -> Forecast:
    """One job's share of the time in helper models, steps and validation."""
    job, sample = jobs[0], sample_of(jobs[0], data)
    trainings = [_started(job, sample, device)]  # the first also compiles or loads the kernels
    first = trainings[0]
    stacks = len(jobs) > 1 and can_stack(first.team.members[0], first.team.train)
    trainings += [_started(other, sample, device) for other in (jobs[1:] if stacks else jobs[:1])]
    # Helper models train for epochs in proportion to the job's.
    scale = len(data.train) / len(sample.train) * job.settings["epochs"] / SAMPLE_EPOCHS
    seconds = trainings[-1].checkpoints.seconds + trainings[-1].helper_seconds * (scale - 1)
    if not (with_epochs and first.has_parameters):
        return Forecast(seconds, stacks)

    trainings = trainings if stacks else [first]
    per_step, per_validation = _time_parts(trainings, device)
    steps = max(len(first.team.train) / job.settings["batch_size"], 1) * len(data.train) / len(sample.train)
    validation = sum(
        per_validation[name] * len(graphs) / len(sample.splits[name]) for name, graphs in data.validations.items()
    )
    return Forecast(seconds + (per_step * steps + validation) * job.settings["epochs"] / len(trainings), stacks)


def _started(job: Job, sample: Dataset, device: str) -> Training:
    pool_settings = job.pool_settings | {"shared_epochs": 0} if job.pool_settings else {}
    short = replace(job, settings=job.settings | {"epochs": SAMPLE_EPOCHS}, pool_settings=pool_settings)
    return start(TrainingData(short, sample, device))


def _time_parts(trainings: Sequence[Training], device: str) -> tuple[float, dict[str, float]]:
    """The seconds of a step, and of a pass over each validation split."""
    teams = [training.team for training in trainings]
    engine, times = engine_for(teams), list[float]()
    while len(times) < 2 or (len(times) < 2 * SAMPLE_BATCHES and sum(times[1:]) < ENOUGH_SECONDS):
        for training in trainings:
            if not times or training.step == training.steps_per_epoch:
                training.begin_epoch()
        times.append(timed(lambda: step(trainings, engine), device))
    splits = trainings[0].data.validations
    engine.validate(splits["val"], teams)  # which also makes its batches
    validations = {name: timed(partial(engine.validate, split, teams), device) for name, split in splits.items()}
    return fmean(times[1:]), validations
