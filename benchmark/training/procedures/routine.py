"""What the module of each procedure has."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from torch import Tensor

from ....datasets import Dataset
from ...planning.job import Job
from ..loop import Trained

OnProgress = Callable[[float], None]  # takes the share of the job that is done


@dataclass(frozen=True)
class Scored:
    """What scoring gives, for the record and the files beside it."""

    readouts: dict[str, dict[str, Any]]  # by read-out, its measures
    members: list[dict[str, float]]  # each member's own
    predictions: dict[str, dict[str, Tensor]]  # by read-out and test split
    for_predicting: dict[str, Any] | None = None
    more: dict[str, Any] = field(default_factory=dict)  # further fields of the record


class Routine(Protocol):
    """The code that carries out a procedure: a module with these three functions."""

    def train(self, job: Job, data: Dataset, device: str, on_progress: OnProgress, stem: Path | None) -> Trained:
        """With a `stem`, it saves checkpoints under that name and resumes from them."""

    def score(self, job: Job, data: Dataset, device: str, trained: Trained) -> Scored:
        """Score trained weights. Only this may touch a test split."""

    def forecast(self, job: Job, data: Dataset, device: str) -> float:
        """About how many seconds `train` takes, from a few timed steps."""
