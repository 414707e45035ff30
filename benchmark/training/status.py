"""What a training reports while it runs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..planning.job import Job
from .losses import LossLog


@dataclass(frozen=True)
class EpochEnd:
    """One job after one epoch."""

    key: str
    epoch: int  # counted from 1
    epochs: int
    scores: dict[str, float]  # by validation split: the model's, or the mean of the members'
    losses: dict[str, float]

    @classmethod
    def of(cls, job: Job, done: int, epochs: int, scores: Sequence[dict[str, float]], log: LossLog) -> "EpochEnd":
        """`scores` are each member's."""
        means = {split: sum(each[split] for each in scores) / len(scores) for split in scores[0]}
        losses = {name: last for name, (*_, last) in log.means.items() if last is not None}
        return cls(job.key, done, epochs, means, losses)


OnProgress = Callable[[Sequence[EpochEnd]], None]  # takes the jobs that have just ended an epoch
