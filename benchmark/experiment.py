"""Tables, where their records lie and who trains them: what the command line and the Python functions share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from ..datasets import InputError
from ..datasets.files import require_writable
from . import cluster, examples, plugins
from .job import Job
from .machine import default_workers, find_devices
from .plan import Choices, Plan, make_plan
from .records import Store, find_reusable
from .report.files import write_report
from .report.graphs import plot_graphs
from .report.results import collect
from .runner import Runner
from .table import find_tables
from .work import Context


@dataclass(frozen=True)
class Experiment:
    plans: list[Plan]
    runner: Runner

    @classmethod
    def of(
        cls,
        table: str,
        choices: Choices,
        out: Path,
        plugin_files: Sequence[Path],
        reuse: Sequence[str],
        device: str,
        workers: int | None,
        slurm: Mapping[str, str] | None,
    ) -> Experiment:
        """Unless rows are chosen, the methods of the plug-in files join the table."""
        plugins.load(plugin_files)
        if not choices.methods:
            choices = replace(choices, add=[*choices.add, *plugins.trainers_in(plugin_files)])
        plans = [make_plan(each, choices) for each in find_tables(table)]
        store = Store(out.absolute(), [find_reusable(name) for name in reuse])
        for plan in plans:
            if plan.table.figure == "graphs":
                examples.require_drawable(plan)
                if not examples.stored(plan, store):  # records alone cannot be drawn
                    store = replace(store, reuse=[own for own in store.reuse if any(own.glob("records/*/*.pt"))])
            if (store.out / f"{plan.table.name}.csv").resolve() in {
                Path(r.job.request.name).resolve() for r in plan.runs
            }:
                raise InputError(f"The table would overwrite the data set {plan.table.name}.csv. Choose another --out.")
        context = Context(store, tuple(path.resolve() for path in plugin_files), device)
        if slurm is not None:
            cluster.check(slurm)
            find_devices(device, present=False)
            return cls(plans, Runner(context, ["cpu"], 1, slurm))
        devices = find_devices(device)
        return cls(plans, Runner(context, devices, default_workers(devices) if workers is None else workers))

    @property
    def store(self) -> Store:
        return self.runner.context.store

    @property
    def needs(self) -> list[tuple[Job, str]]:
        return [(run.job, run.recipe.readout) for plan in self.plans for run in plan.runs]

    def require_out(self) -> None:
        for folder in (self.store.out, self.store.out / "records"):
            require_writable(folder, "Choose another with --out.")

    def report(self, plan: Plan) -> tuple[pd.DataFrame, list[Path]]:
        results = collect(plan, self.store)
        files = write_report(plan, results, self.store.out)
        if plan.table.figure == "graphs" and (graphs := examples.gather(plan, self.store)):
            files += plot_graphs(plan, results, graphs, self.store.out)
        return results, files
