"""What the module of each procedure has."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from torch import Tensor

from ....datasets import Dataset
from ...planning.job import Job
from ...planning.reading import Reading
from ..loop import Trained

OnProgress = Callable[[float], None]  # takes the share of the job that is done


@dataclass(frozen=True)
class Wanted:
    """What is to be scored of a job."""

    readings: frozenset[Reading]
    with_test: bool = True  # False for a trial of a search


@dataclass
class Scored:
    """What scoring gives, for the record and the files beside it. The first four are by the names of readings."""

    readouts: dict[str, dict[str, Any]] = field(default_factory=dict)  # the measures
    predictions: dict[str, dict[str, Tensor]] = field(default_factory=dict)  # for each test split
    details: dict[str, dict[str, Any]] = field(default_factory=dict)  # each label's scores, and the cut-offs
    replays: dict[str, dict[str, Any]] = field(default_factory=dict)  # what rebuilds a pool's choice without the data
    members: list[dict[str, float]] = field(default_factory=list)  # each member's own measures
    chance: dict[str, tuple[float, float]] = field(default_factory=dict)
    traits_by_base: dict[str, dict[str, float]] = field(default_factory=dict)


class Routine(Protocol):
    """The code that carries out a procedure: a module with these three functions."""

    def train(self, job: Job, data: Dataset, device: str, on_progress: OnProgress, stem: Path | None) -> Trained:
        """With a `stem`, it saves checkpoints under that name and resumes from them."""

    def score(self, job: Job, data: Dataset, device: str, trained: Trained, wanted: Wanted) -> Scored:
        """Score trained weights. Only this may touch a test split."""

    def forecast(self, job: Job, data: Dataset, device: str) -> float:
        """About how many seconds `train` takes, from a few timed steps."""
