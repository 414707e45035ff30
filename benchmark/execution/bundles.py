"""Which jobs go to one worker together, to be trained as one stack."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ...baselines import Settings
from ...baselines.core.settings import names
from ...datasets.storage.files import digest
from ..planning.job import Job
from ..training.loop import CPU_MAX_WIDTH
from .one_job import Bundle, JobRequest

CPU_MAX_VALUES = 300_000  # a CPU loses the gain of stacking once a step's node embeddings no longer fit the cache
FREE_SETTINGS = ("lr", "weight_decay")  # those that all methods have, and that may differ within a stack


@dataclass(frozen=True)
class Size:
    """Of a job's training split."""

    graphs: int
    nodes: int


def kind_of(job: Job) -> str:
    """Jobs of one kind may be stacked if they also have one data set. Seeds and methods' own settings may differ."""
    common = {name: job.settings.get(name) for name in names(Settings) if name not in FREE_SETTINGS}
    return digest([job.model_spec.name, job.model_spec.pooled, job.members, common, job.source.kind])


def most_jobs(job: Job, size: Size, on_gpu: bool) -> float:
    """How many jobs like this one it pays to stack. On a GPU it is all, and a stack that does not fit is halved."""
    if not (job.source.follows.stacks and job.settings["fast"]):
        return 1
    if on_gpu:
        return math.inf
    nodes = size.nodes / size.graphs * min(job.settings["batch_size"], size.graphs)
    if job.settings["width"] > CPU_MAX_WIDTH:
        return 1
    return max(CPU_MAX_VALUES // (nodes * job.settings["width"] * job.members), 1)


def bundled(
    requests: Sequence[JobRequest], sizes: Mapping[str, Size], *, on_gpu: bool, limit: int | None, workers: int
) -> list[Bundle]:
    """Bundles of at most `limit` jobs, and enough of them that no worker is idle from the start."""
    alike = defaultdict(list)
    for request in sorted(requests, key=lambda request: request.job.seed):
        alike[kind_of(request.job), request.job.dataset].append(request)
    bundles = []
    for group in alike.values():
        job = group[0].job
        most = min(most_jobs(job, sizes[job.key], on_gpu), limit or math.inf, len(group))
        bundles += divided(tuple(group), math.ceil(len(group) / most))
    while len(bundles) < min(workers, len(requests)):
        largest = max(bundles, key=len)
        bundles.remove(largest)
        bundles += divided(largest, 2)
    return bundles


def divided(bundle: Bundle, count: int) -> list[Bundle]:
    """In so many parts of nearly one size."""
    return [bundle[len(bundle) * part // count : len(bundle) * (part + 1) // count] for part in range(count)]
