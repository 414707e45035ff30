"""Tables, where their records lie and who trains them: what the command line and the Python functions share."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from ..datasets.storage.files import require_writable
from . import plugins
from .apply import examples
from .apply.choice import remember_table
from .execution.hardware import default_workers, find_devices
from .execution.one_job import Context, JobRequest
from .execution.scheduler import Scheduler
from .execution.slurm import check_options
from .outputs import replacing
from .planning.job import Job
from .planning.plan import Choices, Plan, make_plan
from .planning.table import find_tables
from .records.freshness import reasons_to_retrain, require_same_data
from .records.store import Store, find_reusable
from .report.figures.graphs import plot_graphs
from .report.files import table_files, write_report
from .report.results import collect
from .report.tables.splits import splits_files, write_splits

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Report:
    results: pd.DataFrame
    files: list[Path]  # the main Markdown table first


@dataclass(frozen=True)
class Experiment:
    plans: list[Plan]
    scheduler: Scheduler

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
            choices = replace(choices, add=[*choices.add, *plugins.trainable_in(plugin_files)])
        plans = [make_plan(each, choices) for each in find_tables(table)]
        store = Store(out.absolute(), [find_reusable(name) for name in reuse])
        for plan in plans:
            if plan.table.figure == "graphs":
                examples.require_drawable(plan)
                if not examples.stored(plan, store):  # records alone cannot be drawn
                    store = replace(
                        store, reuse=[folder for folder in store.reuse if any(folder.glob("records/*/*.pt"))]
                    )
        context = Context(store, tuple(path.resolve() for path in plugin_files), device)
        if slurm is not None:
            check_options(slurm)
            find_devices(device, present=False)
            return cls(plans, Scheduler(context, ["cpu"], 1, slurm))
        devices = find_devices(device)
        return cls(plans, Scheduler(context, devices, default_workers(devices) if workers is None else workers))

    @property
    def store(self) -> Store:
        return self.scheduler.context.store

    @property
    def needs(self) -> list[tuple[Job, str]]:
        return [(run.job, run.row_spec.readout) for plan in self.plans for run in plan.runs]

    def require_out(self) -> None:
        for folder in (self.store.out, self.store.out / "records"):
            require_writable(folder, "Choose another with --out.")

    def require_own_files(self) -> None:
        for plan in self.plans:
            table_files(plan, self.store.out)
            splits_files(plan, self.store.out)

    def missing(self, needs: Sequence[tuple[Job, str]]) -> list[JobRequest]:
        """What must be trained. Says why, where an earlier record no longer serves."""
        requests = self.scheduler.missing(needs)
        for reason in reasons_to_retrain([request.job for request in requests], self.store):
            log.info("%s", reason)
        for plan in self.plans:
            require_same_data(plan, self.store, [request.job for request in requests])
        return requests

    def report(self, plan: Plan) -> Report:
        """Write the table's files. A table without a single run leaves an earlier one in place."""
        out, results = self.store.out, collect(plan, self.store)
        require_same_data(plan, self.store)
        old_files = table_files(plan, out)
        if results.empty and old_files:
            return Report(results, [])
        with replacing(out, old_files) as folder:
            files = write_report(plan, results, folder)
            if plan.table.figure == "graphs" and (graphs := examples.gather(plan, self.store, folder)):
                files += plot_graphs(plan, results, graphs, folder)
        return Report(results, [out / file.name for file in files] + write_splits(plan, self.store))

    def remember(self) -> None:
        """Make these tables the ones whose models `predict` uses."""
        remember_table(self.plans, self.store)
