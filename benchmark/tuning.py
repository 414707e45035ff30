"""`--tune`: the same number of trials for every method, on a seed of their own, judged by validation alone."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, product
from typing import Any

import tomli_w

from ..baselines.settings import grids
from ..datasets import Request, Source
from ..datasets.files import digest
from .job import Job, Recipe
from .overrides import Override, make_job
from .plan import Plan
from .records import Store

HEADER = "# Written by --tune, from validation scores alone. To apply it, give this file to --settings.\n\n"


@dataclass(frozen=True)
class Search:
    """One method on one data set. A method's plain pool uses the method's choice."""

    recipe: Recipe
    source: Source
    trials: list[tuple[dict[str, Any], Job]]

    def choose(self, store: Store) -> dict[str, Any] | None:
        """The finished trial with the best validation score, the earliest on a tie."""
        readout = self.recipe.readout
        found = [(values, store.find(job, readout)) for values, job in self.trials]
        scored = [(values, hit[1]) for values, hit in found if hit]
        if not scored:
            return None
        sign = 1 if scored[0][1]["higher_is_better"] else -1
        return max(scored, key=lambda trial: sign * trial[1]["readouts"][readout]["val"])[0]


def tuning_seed(plan: Plan) -> int:
    return 0 if 0 not in plan.seeds else next(seed for seed in count(1000) if seed not in plan.seeds)


def searches(plan: Plan, trials: int) -> Iterator[Search]:
    seed = tuning_seed(plan)
    for (name, _), request in {(run.job.trainer.name, run.job.dataset): run.job.request for run in plan.runs}.items():
        recipe = Recipe.named(name)
        drawn = _draw(plan, recipe, request, trials)
        jobs = [make_job(recipe, request, seed, plan.overrides + _as_overrides(values)) for values in drawn]
        yield Search(recipe, request.source, list(zip(drawn, jobs, strict=True)))


def _draw(plan: Plan, recipe: Recipe, request: Request, trials: int) -> list[dict[str, Any]]:
    """Points of the grid in a fixed random order, with the defaults first. What the user has set is not searched."""
    fixed = {override.name for override in plan.given if override.applies(recipe, request.source)}
    grid = {
        name: values
        for cls in recipe.trainer.settings_classes
        for name, values in grids(cls, request.source.kind).items()
        if name not in fixed
    }
    default = make_job(recipe, request, 0, plan.overrides)
    defaults = {name: (default.settings | default.pool_settings)[name] for name in grid}
    points = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    return sorted(points, key=lambda point: (point != defaults, digest([recipe.name, point])))[:trials]


def _as_overrides(values: dict[str, Any]) -> list[Override]:
    return [Override((), name, value) for name, value in values.items()]


def tuned_settings(plan: Plan, found: list[Search], trials: int, store: Store) -> str:
    """The text of tuned.toml."""
    chosen: dict[str, dict[str, Any]] = {}
    searched: dict[str, list[str]] = {}
    for search in found:
        if (values := search.choose(store)) is not None:
            searched.setdefault(search.source.name, []).append(search.recipe.name)
            if values:
                chosen.setdefault(search.source.name, {})[search.recipe.name] = values
    budget = ", ".join([plan.profile, *map(str, plan.given)])
    tuning = {"trials": trials, "seed": tuning_seed(plan), "profile": budget, "searched": searched}
    return HEADER + tomli_w.dumps(chosen | {"tuning": tuning})
