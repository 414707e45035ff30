"""The usual procedure: train on one split, choose by a second, and score on the others."""

import time
from dataclasses import replace
from itertools import chain
from pathlib import Path

from ....datasets import Dataset
from ...clock import wait_for
from ...planning.job import MEAN_MEMBER, SINGLE, Job
from .. import loop
from ..loop import Trained, TrainingData
from .routine import OnProgress, Scored, Wanted
from .scorer import Scorer, Splits

SAMPLE_BATCHES, SAMPLE_VALIDATION = 12, 128
ENOUGH_SECONDS = 1.0


def train(job: Job, data: Dataset, device: str, on_progress: OnProgress, stem: Path | None) -> Trained:
    """Train on the training split, and keep each member's weights for every selection rule."""
    return loop.train(TrainingData(job, data, device), on_progress, stem)


def score(job: Job, data: Dataset, device: str, trained: Trained, wanted: Wanted) -> Scored:
    """All read-outs by `val`, and the wanted ones by every rule. A trial gets only what is wanted."""
    splits = Splits(TrainingData(job, data, device), data, wanted.with_test)
    scored = Scored(chance=splits.chance())
    if not wanted.with_test:
        for reading in sorted(wanted.readings):
            Scorer(splits, trained.by_rule[reading.rule], reading.rule).read([reading.readout], scored)
        return scored
    scorer = Scorer(splits, trained.weights, "val")
    scorer.read([*job.model_spec.readouts, MEAN_MEMBER] if job.model_spec.pooled else [SINGLE], scored)
    scored.members, scored.traits_by_base = scorer.member_scores(), scorer.traits_by_base()
    for rule, weights in trained.other_weights.items():
        scorer = Scorer(splits, weights, rule)
        scorer.read(sorted({reading.readout for reading in wanted.readings}), scored)
    return scored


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
