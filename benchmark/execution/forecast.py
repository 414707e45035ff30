"""How long jobs will take, from a few timed steps of one bundle of each kind."""

from ..training.procedures import ROUTINES, Forecast
from ..training.status import OnProgress
from .one_job import Bundle, Context, kernels_for


def forecast(bundle: Bundle, context: Context, on_progress: OnProgress) -> Forecast:
    """For each job of the bundle, per node of its training graphs."""
    jobs, data = [request.job for request in bundle], bundle[0].job.load_data()
    with kernels_for(jobs[0]):
        found = ROUTINES[jobs[0].source.procedure].forecast(jobs, data, context.device, bundle[0].wanted)
    return Forecast(found.seconds / int(data.train.node_counts.sum()), found.stacks)
