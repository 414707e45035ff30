"""The trials of `--tune`: equally many for every method, drawn at random as in Gulrajani and Lopez-Paz 2021."""

from __future__ import annotations

import random
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

from ...baselines.core.settings import grids
from ...datasets import DataRequest, InputError, Source
from ...datasets.core.errors import unknown
from .job import Job, RowSpec
from .overrides import Override, make_job
from .plan import Plan
from .profiles import DEFAULT_TRIALS
from .reading import Reading, rule_on
from .shipped import authors_settings

STRATA = DEFAULT_TRIALS - 1
LR_FACTOR = 5  # how far above and below its default a learning rate is drawn


@dataclass(frozen=True)
class LogUniform:
    """Numbers from `low` to `high`, with every factor of ten equally likely."""

    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g}"

    def at(self, quantile: float) -> float:
        """The value, to two digits, below which lies this share of the draws."""
        value = float(f"{self.low * (self.high / self.low) ** quantile:.2g}")
        return min(max(value, self.low), self.high)


@dataclass(frozen=True)
class OneOf:
    """A few values, all equally likely."""

    values: Sequence[Any]

    def __str__(self) -> str:
        return ", ".join(map(str, self.values))

    def at(self, quantile: float) -> Any:
        """The value that this share of the draws comes before."""
        return self.values[int(quantile * len(self.values))]


Range = LogUniform | OneOf
WEIGHT_DECAY, DROPOUT = LogUniform(1e-6, 1e-3), OneOf((0.1, 0.3, 0.5))
FURTHER: dict[str, Range] = {  # what --search takes
    "pooling": OneOf(("sum", "mean", "max")),
    "layer": OneOf(("gcn", "gin")),
    "depth": OneOf((2, 3, 4, 5)),
    "width": OneOf((32, 64, 128, 256)),
    "dropout": DROPOUT,
    "batch_size": OneOf((32, 64, 128, 256)),
    "ratio": OneOf((0.25, 0.5, 0.65, 0.8)),
}


@dataclass(frozen=True)
class Trial:
    """The values that it tries, and its job."""

    values: dict[str, Any]
    job: Job


@dataclass(frozen=True)
class Search:
    """One method on one data set. A method's plain pool uses the method's choice."""

    row_spec: RowSpec
    source: Source
    reading: Reading
    trials: list[Trial]


def range_of(grid: Sequence[Any], default: Any) -> Range:
    """A grid of a real-valued setting that spans a factor of ten stands for all the values between its ends."""
    is_real = isinstance(default, float) and all(isinstance(value, int | float) for value in grid)
    if is_real and 0 < 10 * min(grid) <= max(grid):
        return LogUniform(min(grid), max(grid))
    return OneOf(grid)


def quantile(name: str, draw: int) -> float:
    """A seeded number in [0, 1) for a setting's draw, counted from 0. It is the same for every method.

    Each run of seven draws has one in each seventh of the range, so that no search misses a whole end of it.
    """
    generator = random.Random(f"{name} {draw // STRATA}")  # only random() is promised never to change
    places = [(generator.random(), (stratum + generator.random()) / STRATA) for stratum in range(STRATA)]
    return sorted(places)[draw % STRATA][1]


def tuning_seed(plan: Plan) -> int:
    """A seed that the table itself does not use."""
    return 0 if 0 not in plan.seeds else next(seed for seed in count(1000) if seed not in plan.seeds)


def searches(plan: Plan, trials: int, further: Sequence[str] = ()) -> list[Search]:
    """One search for each method and data set of the table. All also search the `further` settings."""
    if trials < 1:
        raise InputError(f"trials={trials} is not valid. Give 1 or more.")
    for name in further:
        if name not in FURTHER:
            raise unknown("setting to search", name, FURTHER)
    requests = {(run.job.model_spec.name, run.job.dataset): run.job.data_request for run in plan.runs}
    found = [_search(plan, RowSpec.named(name), request, trials, further) for (name, _), request in requests.items()]
    for name in further:
        if not any(name in search.trials[0].values for search in found):
            raise InputError(f"{name} cannot be searched, since it is set or no chosen method has it. Leave it out.")
    return found


def _search(plan: Plan, row_spec: RowSpec, request: DataRequest, trials: int, further: Sequence[str]) -> Search:
    """The first trial is the authors' setting, or else the default. What the user has set is not searched."""
    source, seed = request.source, tuning_seed(plan)
    fixed = {override.name for override in plan.given if override.applies(row_spec, source)}
    untuned = [*plan.budget, *plan.given]
    default = make_job(row_spec, request, seed, untuned)
    defaults = default.settings | default.pool_settings

    space = {name: values for name, values in _space(default, further).items() if name not in fixed}
    published = {} if plan.untuned else authors_settings(row_spec.model_spec, source).values
    first = {name: defaults[name] for name in space} | {k: v for k, v in published.items() if k not in fixed}
    points = [first]
    for draw in range(trials - 1):
        points.append(first | {name: values.at(quantile(name, draw)) for name, values in space.items()})

    def trial(values: dict[str, Any]) -> Trial:
        overrides = [Override((), name, value) for name, value in values.items()]
        return Trial(values, make_job(row_spec, request, seed, untuned + overrides))

    return Search(row_spec, source, Reading(row_spec.readout, rule_on(source, plan.select)), list(map(trial, points)))


def _space(default: Job, further: Sequence[str]) -> dict[str, Range]:
    """The settings that all methods share, then the method's own."""
    defaults = default.settings | default.pool_settings
    space: dict[str, Range] = {
        "lr": LogUniform(defaults["lr"] / LR_FACTOR, defaults["lr"] * LR_FACTOR),
        "weight_decay": WEIGHT_DECAY,
    }
    if defaults.get("dropout"):
        space["dropout"] = DROPOUT
    space |= {name: FURTHER[name] for name in further if name in defaults}
    for cls in default.model_spec.settings_classes:
        space |= {name: range_of(grid, defaults[name]) for name, grid in grids(cls, default.source.kind).items()}
    return space
