"""How long jobs will take, from a few timed steps of one job of each kind."""

from ...datasets.storage.files import digest
from ..planning.job import Job
from ..training.procedures import ROUTINES
from .one_job import Context, JobRequest, OnProgress, kernels_for


def kind_of(job: Job) -> str:
    """Jobs of one kind differ only in their seed and in the amount of their data."""
    return digest([job.model_spec.name, job.settings, job.pool_settings, job.source.kind])


def seconds_per_node(request: JobRequest, context: Context, on_progress: OnProgress) -> float:
    """The job's time in training and validation, divided by the nodes of its training graphs."""
    job, data = request.job, request.job.load_data()
    with kernels_for(job):
        seconds = ROUTINES[job.source.procedure].forecast(job, data, context.device)
    return seconds / int(data.train.node_counts.sum())
