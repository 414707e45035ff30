"""What the module of each procedure has."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from torch import Tensor

from ....datasets import Dataset
from ...planning.job import Job
from ...planning.reading import Reading
from ..checkpoints import Checkpoints
from ..status import OnProgress
from ..trainer import Results, Trained

CheckpointsOf = Callable[[Job], Checkpoints]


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


@dataclass(frozen=True)
class Forecast:
    """About how long one job of a bundle takes, and whether the bundle runs as a stack."""

    seconds: float
    stacks: bool = False


class Routine(Protocol):
    """The code that carries out a procedure: a module with these three functions."""

    def train(
        self, jobs: Sequence[Job], data: Dataset, device: str, checkpoints_of: CheckpointsOf, on_progress: OnProgress
    ) -> Iterator[Results]:
        """The jobs' weights or errors, as they end. Each resumes from its checkpoints."""

    def score(self, job: Job, data: Dataset, device: str, trained: Trained, wanted: Wanted) -> Scored:
        """Score trained weights. Only this may touch a test split."""

    def forecast(self, jobs: Sequence[Job], data: Dataset, device: str, wanted: Wanted) -> Forecast:
        """From a few timed steps."""
