"""The usual procedure: train on one split, choose by a second, and score on the others."""

from collections.abc import Iterator, Sequence

from ....datasets import Dataset
from ....datasets.core.dataset import ID_VAL
from ...planning.job import MEAN_MEMBER, SINGLE, Job
from ...planning.measures import TRAINING_SAMPLE
from ..data import TrainingData
from ..selection import weights_of
from ..status import OnProgress
from ..trainer import Results, Trained, Trainer
from .routine import CheckpointsOf, Forecast, Scored, Wanted
from .scorer import Scorer, Splits
from .timing import SAMPLE_GRAPHS, forecast_training, timed


def train(
    jobs: Sequence[Job], data: Dataset, device: str, checkpoints_of: CheckpointsOf, on_progress: OnProgress
) -> Iterator[Results]:
    """Train on the training split, and keep each member's weights for every selection rule."""
    return Trainer(data, device, checkpoints_of, on_progress).train(jobs)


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


def forecast(jobs: Sequence[Job], data: Dataset, device: str, wanted: Wanted) -> Forecast:
    """Training, and the read-outs of untrained members, which cost about as much as those of trained ones."""
    training, job, sample = forecast_training(jobs, data, device), jobs[0], data.capped(SAMPLE_GRAPHS, SAMPLE_GRAPHS)
    model = TrainingData(job, sample, device).new_model()
    if not any(True for _ in model.parameters()):
        return training
    weights = [weights_of(model)] * job.members
    untrained = Trained(
        weights, [], 0, {"id": weights, "last": weights} if ID_VAL in data.splits else {"last": weights}
    )
    seconds = timed(lambda: score(job, sample, device, untrained, wanted), device)
    return Forecast(
        training.seconds + seconds * _nodes_scored(data, wanted) / _nodes_scored(sample, wanted), training.stacks
    )


def _nodes_scored(data: Dataset, wanted: Wanted) -> int:
    splits = [data.sample(data.train, TRAINING_SAMPLE), *data.validations.values()]
    return sum(
        int(graphs.node_counts.sum()) for graphs in [*splits, *(data.tests.values() if wanted.with_test else ())]
    )
