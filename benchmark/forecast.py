"""How long jobs will take, from a few timed steps. Helper models and read-outs, about a tenth, are left out."""

import time
from dataclasses import replace
from itertools import chain

from ..baselines.nn import reference_kernels
from ..datasets.files import digest
from .job import Job
from .machine import wait_for
from .training import Setup
from .work import Context, Order, Report, load_data

SAMPLE_BATCHES, SAMPLE_VALIDATION = 12, 128
ENOUGH_SECONDS = 1.0


def kind_of(job: Job) -> str:
    """Jobs of one kind differ only in their seed and in the amount of their data."""
    return digest([job.trainer.name, job.settings, job.pool_settings, job.source.kind])


def seconds_per_node(order: Order, context: Context, report: Report) -> float:
    """The job's time in training and validation, divided by the nodes of its training graphs."""
    job, data = order.job, load_data(order.job)
    size = job.settings["batch_size"]
    sample = data.capped(SAMPLE_BATCHES * size, SAMPLE_VALIDATION)
    with reference_kernels(not job.settings["fast"]):
        training = Setup(replace(job, settings=job.settings | {"epochs": 2}), sample, context.device).start()
        if not training.has_parameters:
            return 0.0
        training.validate()  # the first pass and the first step compile or load the kernels
        steps = chain(training.steps(0), training.steps(1))
        next(steps)
        began, count = time.perf_counter(), 0
        for _ in steps:
            wait_for(context.device)
            count += 1
            if (stepping := time.perf_counter() - began) > ENOUGH_SECONDS:
                break
        training.validate()
        validating = time.perf_counter() - began - stepping
    epoch = stepping / count * max(len(data.train) / size, 1) + validating * len(data.val) / len(sample.val)
    return epoch * job.settings["epochs"] / int(data.train.node_counts.sum())
