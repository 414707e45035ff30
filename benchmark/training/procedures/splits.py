"""The usual procedure: train on one split, choose by a second, and score on the others."""

import time
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from ....datasets import Dataset
from ...clock import wait_for
from ...planning.job import Job
from .. import loop
from ..loop import Trained, TrainingData
from .routine import OnProgress, Scored
from .scorer import Scorer

SAMPLE_BATCHES, SAMPLE_VALIDATION = 12, 128
ENOUGH_SECONDS = 1.0


def train(job: Job, data: Dataset, device: str, on_progress: OnProgress, stem: Path | None) -> Trained:
    """Train on the training split, and keep each member's best epoch by validation."""
    return loop.train(TrainingData(job, data, device), on_progress, stem)


def score(job: Job, data: Dataset, device: str, trained: Trained) -> Scored:
    """Choose each read-out on validation, and score it on the test splits."""
    scorer = Scorer(TrainingData(job, data, device), data, trained.weights)
    readouts, predictions = scorer.read_all()
    more: dict[str, Any] = {}
    if traits := scorer.traits_by_base():
        more["traits_by_base"] = traits
    if any(scorer.details.values()):
        more["details"] = scorer.details
    return Scored(readouts, scorer.member_scores(), predictions, scorer.for_predicting(), more)


def forecast(job: Job, data: Dataset, device: str) -> float:
    """Helper models and read-outs, about a tenth, are left out."""
    size = job.settings["batch_size"]
    sample = data.capped(SAMPLE_BATCHES * size, SAMPLE_VALIDATION)
    started = TrainingData(replace(job, settings=job.settings | {"epochs": 2}), sample, device).start()
    if not started.has_parameters:
        return 0.0
    started.validate()  # the first pass and the first step compile or load the kernels
    steps = chain(started.steps(0), started.steps(1))
    next(steps)
    began, count = time.perf_counter(), 0
    for _ in steps:
        wait_for(device)
        count += 1
        if (stepping := time.perf_counter() - began) > ENOUGH_SECONDS:
            break
    started.validate()
    validating = time.perf_counter() - began - stepping
    epoch = stepping / count * max(len(data.train) / size, 1) + validating * len(data.val) / len(sample.val)
    return epoch * job.settings["epochs"]
