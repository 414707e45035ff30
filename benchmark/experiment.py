"""Tables, where their records lie and who trains them: what the command line and the Python functions share."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from ..datasets import InputError
from ..datasets.storage.files import require_writable
from . import plugins
from .apply import examples
from .apply.candidates import remember_table
from .execution.hardware import default_workers, find_devices
from .execution.one_job import Context, JobRequest
from .execution.scheduler import Scheduler
from .execution.slurm import check_options, require_slurm
from .outputs import replacing
from .planning import tuned
from .planning.job import Job, RowSpec
from .planning.plan import Choices, Plan, make_plan
from .planning.profiles import PROFILES
from .planning.table import find_tables
from .records.freshness import reasons_to_retrain, require_same_data
from .records.store import Store, find_reusable
from .report.figures.graphs import plot_graphs
from .report.files import table_files, write_report
from .report.results import collect
from .report.tables.render import markdown
from .report.tables.splits import splits_files, write_splits
from .report.tables.uncertainty import comparison_grid
from .tuning import Search, best_settings, searches

Needs = list[tuple[Job, str]]  # jobs, each with a read-out that is wanted of it

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Report:
    """One table, as far as it has records."""

    plan: Plan
    results: pd.DataFrame
    files: list[Path]  # the main Markdown table first


@dataclass(frozen=True)
class Tuning:
    """What `Experiment.tune` did."""

    path: Path  # of the settings file
    trials: int
    lacking: int  # trials without a record


@dataclass(frozen=True)
class Experiment:
    """Some tables, the folder of their records, and the scheduler that trains what they lack."""

    plans: list[Plan]
    scheduler: Scheduler

    @classmethod
    def of(
        cls,
        table: str,
        choices: Choices,
        *,
        out: Path,
        plugin_files: Sequence[Path],
        reuse: Sequence[str],
        device: str,
        workers: int | None,
        slurm: Mapping[str, str] | None = None,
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
        """Where the records lie."""
        return self.scheduler.context.store

    @property
    def needs(self) -> Needs:
        """The job and read-out of every run of every table."""
        return [(run.job, run.row_spec.readout) for plan in self.plans for run in plan.runs]

    def fill(self, *, train: bool = True) -> tuple[list[Report], int]:
        """Train what the tables lack, and write their files. Returns the reports, and how many jobs failed."""
        self._require_writable(train)
        for plan in self.plans:
            table_files(plan, self.store.out)
            splits_files(plan, self.store.out)
        failed = self._train(self.needs) if train else 0
        if train or any(self.store.find(*need) for need in self.needs):
            remember_table(self.plans, self.store)
        return [self._report(plan) for plan in self.plans], failed

    def tune(self, trials: int, *, train: bool = True) -> Tuning:
        """Run the trials that lack a record, and add the best settings to OUT/tuned.toml."""
        self._require_writable(train)
        tuned.require_ours(self.store.out)
        found, needs = self._searches(trials)
        if train:
            self._train(needs)
        path = tuned.add_choices(self.store.out, best_settings(self.plans[0], found, self.store))
        return Tuning(path, len(needs), len(self.scheduler.missing(needs)))

    def forecast(self, trials: int | None = None) -> str:
        """In words: how many jobs the tables lack, or tuning with so many `trials`, and how long they would take."""
        needs = self.needs if trials is None else self._searches(trials)[1]
        requests = self._missing(needs)
        summary = self._summary(needs, requests)
        return f"{summary}\n{self.scheduler.forecast(requests)}" if requests else summary

    def compare(self, method: str) -> list[str]:
        """For each table, in Markdown: where `method` is ahead of or behind each row by more than seed noise."""
        name, texts = RowSpec.named(method).name, []
        for plan in self.plans:
            require_same_data(plan, self.store)
            results = collect(plan, self.store)
            rows = results.row[results.method == name]
            if rows.empty:
                raise InputError(
                    f"There are no records of {name!r} at the {plan.profile} profile. "
                    "Train it with these options first."
                )
            title = f"{plan.label(rows.min())} against the other rows"
            texts.append(markdown(title, [comparison_grid(plan, results, rows.min())]))
        return texts

    def _require_writable(self, train: bool) -> None:
        if train and self.scheduler.slurm is not None:
            require_slurm()
        require_writable(self.store.out, "Choose another with --out.")
        if train:
            require_writable(self.store.out / "records", "Choose another with --out.")

    def _searches(self, trials: int) -> tuple[list[Search], Needs]:
        if len(self.plans) > 1:
            raise InputError(f"--tune takes one table, not {len(self.plans)}. Name one, such as --table 1.")
        found = list(searches(self.plans[0], trials))
        return found, [(job, search.row_spec.readout) for search in found for _, job in search.trials]

    def _train(self, needs: Needs) -> int:
        requests = self._missing(needs)
        log.info("%s", self._summary(needs, requests))
        return self.scheduler.run(requests) if requests else 0

    def _missing(self, needs: Needs) -> list[JobRequest]:
        """Also says why, where an earlier record no longer serves."""
        requests = self.scheduler.missing(needs)
        jobs = [request.job for request in requests]
        for reason in reasons_to_retrain(jobs, self.store):
            log.warning("%s", reason)
        for plan in self.plans:
            require_same_data(plan, self.store, jobs)
        return requests

    def _summary(self, needs: Needs, requests: Sequence[JobRequest]) -> str:
        profile, total = self.plans[0].profile, len({job.key for job, _ in needs})
        models = sum(request.job.members for request in requests)
        summary = f"Profile {profile}: {len(requests)} of {total} jobs to train ({models} models)."
        return f"{summary} {PROFILES[profile].advice}".strip() if requests else summary

    def _report(self, plan: Plan) -> Report:
        """Write the table's files. A table without a single run leaves an earlier one in place."""
        out, results = self.store.out, collect(plan, self.store)
        require_same_data(plan, self.store)
        old_files = table_files(plan, out)
        if results.empty and old_files:
            return Report(plan, results, [])
        with replacing(out, old_files) as folder:
            files = write_report(plan, results, folder)
            if plan.table.figure == "graphs" and (graphs := examples.gather(plan, self.store, folder)):
                files += plot_graphs(plan, results, graphs, folder)
        return Report(plan, results, [out / file.name for file in files] + write_splits(plan, self.store))
