"""`--tune`: the same number of trials for every method, on a seed of their own, judged by validation alone."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, product
from typing import Any

from ..baselines.core.settings import grids
from ..datasets import DataRequest, Source
from ..datasets.storage.files import digest
from .planning.job import Job, RowSpec
from .planning.overrides import Override, make_job
from .planning.plan import Plan
from .planning.tuned import Effort, Pair
from .records.store import Store


@dataclass(frozen=True)
class Search:
    """One method on one data set. A method's plain pool uses the method's choice."""

    row_spec: RowSpec
    source: Source
    trials: list[tuple[dict[str, Any], Job]]

    def finished(self, store: Store) -> list[tuple[dict[str, Any], float]]:
        """The settings of each finished trial, and its validation score, turned so that more is better."""
        readout, trials = self.row_spec.readout, []
        for values, job in self.trials:
            if found := store.find(job, readout):
                trials.append((values, found[1].merit(readout)))
        return trials


def tuning_seed(plan: Plan) -> int:
    """A seed that the table itself does not use."""
    return 0 if 0 not in plan.seeds else next(seed for seed in count(1000) if seed not in plan.seeds)


def searches(plan: Plan, trials: int) -> Iterator[Search]:
    """One search for each method and data set of the table, with at most so many trials."""
    seed = tuning_seed(plan)
    requests = {(run.job.model_spec.name, run.job.dataset): run.job.data_request for run in plan.runs}
    for (name, _), request in requests.items():
        row_spec = RowSpec.named(name)
        drawn = _draw(plan, row_spec, request, trials)
        jobs = [make_job(row_spec, request, seed, plan.overrides + _as_overrides(values)) for values in drawn]
        yield Search(row_spec, request.source, list(zip(drawn, jobs, strict=True)))


def _draw(plan: Plan, row_spec: RowSpec, request: DataRequest, trials: int) -> list[dict[str, Any]]:
    """Points of the grid in a fixed random order, with the defaults first. What the user has set is not searched."""
    fixed = {override.name for override in plan.given if override.applies(row_spec, request.source)}
    grid = {
        name: values
        for cls in row_spec.model_spec.settings_classes
        for name, values in grids(cls, request.source.kind).items()
        if name not in fixed
    }
    default = make_job(row_spec, request, 0, plan.overrides)
    defaults = {name: (default.settings | default.pool_settings)[name] for name in grid}
    points = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    return sorted(points, key=lambda point: (point != defaults, digest([row_spec.name, point])))[:trials]


def _as_overrides(values: dict[str, Any]) -> list[Override]:
    return [Override((), name, value) for name, value in values.items()]


def best_settings(plan: Plan, found: list[Search], store: Store) -> dict[Pair, tuple[dict[str, Any], Effort]]:
    """For each search with a finished trial: the best settings, and what was spent on them."""
    budget = ", ".join([plan.profile, *map(str, plan.given)])
    chosen = {}
    for search in found:
        if trials := search.finished(store):
            best = max(trials, key=lambda trial: trial[1])[0]  # the earliest on a tie
            chosen[search.source.name, search.row_spec.name] = best, Effort(len(trials), tuning_seed(plan), budget)
    return chosen
