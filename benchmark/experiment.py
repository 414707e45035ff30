"""Tables, where their records lie and who trains them: what the command line and the Python functions share."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from ..datasets import InputError
from ..datasets.core.errors import counted
from ..datasets.storage.files import require_writable
from . import plugins, tuning
from .apply import examples
from .apply.candidates import remember_table
from .execution.hardware import default_workers, find_devices
from .execution.one_job import Context, JobRequest
from .execution.scheduler import Scheduler
from .execution.slurm import check_options, require_slurm
from .execution.tensorboard import require_tensorboard
from .outputs import replacing
from .planning.job import Job, RowSpec
from .planning.plan import Choices, Plan
from .planning.profiles import PROFILES
from .planning.reading import Reading
from .planning.search import Search, searches
from .planning.table import find_tables
from .records.copies import plan_for_records
from .records.freshness import reasons_to_retrain, require_same_data
from .records.sharing import find_reusable
from .records.store import Store
from .report.comparison import Comparison, set_aside_comparisons
from .report.figures.graphs import plot_graphs
from .report.files import table_files, write_report
from .report.origins import lapsed
from .report.page import build as page
from .report.page.command import Invocation
from .report.page.summary import summarise
from .report.results import collect
from .report.tables.splits import splits_files, write_splits
from .report.tables.standings import Standings
from .tuning import Finding

Needs = list[tuple[Job, Reading]]  # jobs, each with a reading that is wanted of it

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
    findings: list[Finding]

    @property
    def trials(self) -> int:
        """How many were planned."""
        return sum(len(finding.search.trials) for finding in self.findings)

    @property
    def lacking(self) -> int:
        """How many of them have no record."""
        return self.trials - sum(len(finding.records) for finding in self.findings)


@dataclass(frozen=True)
class Experiment:
    """Some tables, the folder of their records, and the scheduler that trains what they lack."""

    plans: list[Plan]
    scheduler: Scheduler
    invocation: Invocation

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
        stack: int | None = None,
        deadline: float | None = None,
        tensorboard: bool = False,
    ) -> Experiment:
        """Unless rows and measures are chosen, those of the plug-in files join the table."""
        if stack is not None and stack < 1:
            raise InputError(f"stack={stack} is not valid. Give 1 or more.")
        if tensorboard:
            require_tensorboard()
        plugins.load(plugin_files)
        if not choices.methods:
            choices = replace(choices, add=[*choices.add, *plugins.trainable_in(plugin_files)])
        if not choices.measures:
            choices = replace(choices, add_measures=plugins.measures_in(plugin_files))
        store = Store(out.absolute(), [find_reusable(name) for name in reuse])
        plans = [plan_for_records(each, choices, store) for each in find_tables(table)]
        for plan in plans:
            if plan.table.figure == "graphs":
                examples.require_drawable(plan)
                if not examples.stored(plan, store):  # records alone cannot be drawn
                    store = replace(
                        store, reuse=[folder for folder in store.reuse if any(folder.glob("records/*/*.pt"))]
                    )
        context = Context(store, tuple(path.resolve() for path in plugin_files), device, deadline, tensorboard)
        invocation = Invocation(table, choices, plugin_files)
        if slurm is not None:
            check_options(slurm)
            find_devices(device, present=False)
            return cls(plans, Scheduler(context, ["cpu"], 1, slurm, stack), invocation)
        devices = find_devices(device)
        workers = default_workers(devices) if workers is None else workers
        return cls(plans, Scheduler(context, devices, workers, stack=stack), invocation)

    @property
    def store(self) -> Store:
        """Where the records lie."""
        return self.scheduler.context.store

    @property
    def needs(self) -> Needs:
        """The job and reading of every run of every table."""
        return [(run.job, run.reading) for plan in self.plans for run in plan.runs]

    def fill(self, *, train: bool = True) -> tuple[list[Report], int]:
        """Train what the tables lack, and write their files. Returns the reports, and how many jobs failed."""
        self._require_writable(train)
        for plan in self.plans:
            table_files(plan, self.store.out)
            splits_files(plan, self.store.out)
        for sentence in dict.fromkeys(sentence for plan in self.plans for sentence in lapsed(plan)):
            log.warning("%s", sentence)
        failed = self._train(self.needs) if train else 0
        if train or any(self.store.find(*need) for need in self.needs):
            remember_table(self.plans, self.store)
        reports = [self._report(plan) for plan in self.plans]
        page.write_page(self.store.out)
        return reports, failed

    def tune(self, trials: int, further: Sequence[str] = (), *, train: bool = True) -> Tuning:
        """Run the trials that lack a record, and add them to OUT/tuning.csv and the best to OUT/tuned.toml."""
        self._require_writable(train)
        tuning.require_ours(self.store.out)
        found, needs = self._searches(trials, further)
        if train:
            self._train(needs, with_test=False)
        findings = [Finding.of(search, self.store) for search in found]
        path = tuning.write_choices(self.plans[0], findings, further, self.store.out)
        page.write_page(self.store.out)
        return Tuning(path, findings)

    def forecast(self, trials: int | None = None, further: Sequence[str] = ()) -> str:
        """In words: how many jobs the tables lack, or tuning with so many `trials`, and how long they would take."""
        needs = self.needs if trials is None else self._searches(trials, further)[1]
        _, to_train, summary = self._missing(needs, with_test=trials is None)
        return f"{summary}\n{self.scheduler.forecast(to_train)}" if to_train else summary

    def compare(self, method: str) -> list[Comparison]:
        """For each table: where `method` is ahead of or behind each row by more than seed noise."""
        name, found = RowSpec.named(method).name, []
        for plan in self.plans:
            require_same_data(plan, self.store)
            standings = Standings.of(plan, collect(plan, self.store), plan.table.measures[0])
            if not (comparison := Comparison.of(name, plan.table.name, plan.profile, standings)):
                raise InputError(
                    f"There are no records of {name!r} at the {plan.profile} profile. "
                    "Train it with these options first, or give only --out to compare the tables that were made there."
                )
            found.append(comparison)
        return found

    def _require_writable(self, train: bool) -> None:
        if train and self.scheduler.slurm is not None:
            require_slurm()
        require_writable(self.store.out, "Choose another with --out.")
        page.require_ours(self.store.out)
        if train:
            require_writable(self.store.out / "records", "Choose another with --out.")

    def _searches(self, trials: int, further: Sequence[str]) -> tuple[list[Search], Needs]:
        if len(self.plans) > 1:
            raise InputError(f"--tune takes one table, not {len(self.plans)}. Name one, such as --table 1.")
        found = searches(self.plans[0], trials, further)
        return found, [(trial.job, search.reading) for search in found for trial in search.trials]

    def _train(self, needs: Needs, with_test: bool = True) -> int:
        requests, _, summary = self._missing(needs, with_test)
        log.info("%s", summary)
        return self.scheduler.run(requests) if requests else 0

    def _missing(self, needs: Needs, with_test: bool) -> tuple[list[JobRequest], list[JobRequest], str]:
        """The requests, those of them that must be trained, and a summary. Logs why a record no longer serves."""
        requests = self.scheduler.missing(needs, with_test)
        to_train = [request for request in requests if not request.has_weights(self.store)]
        for reason in reasons_to_retrain([request.job for request in to_train], self.store):
            log.warning("%s", reason)
        for plan in self.plans:
            require_same_data(plan, self.store, [request.job for request in requests])

        profile, total = self.plans[0].profile, len({job.key for job, _ in needs})
        models = sum(request.job.members for request in to_train)
        sentences = [f"Profile {profile}: {len(to_train)} of {total} jobs to train ({models} models)."]
        if len(requests) > len(to_train):
            sentences.append(f"{counted(len(requests) - len(to_train), 'job')} to score from saved weights.")
        if to_train:
            sentences.append(PROFILES[profile].advice)
        return requests, to_train, " ".join(sentences).strip()

    def _require_measures(self, plan: Plan, results: pd.DataFrame) -> None:
        """A table's own measures are shown where they apply. Of one that the user named, say if no run has it."""
        choices = self.invocation.choices
        scores = results.reindex(columns=[*choices.measures, *choices.add_measures])
        lacking = [name for name in scores.columns.unique() if not results.empty and scores[name].isna().all(axis=None)]
        problem = f"No run of {plan.table.name} has the measure {' or '.join(lacking)} (see docs/tables.md)."
        if lacking and set(lacking) == set(plan.table.measures):
            raise InputError(f"{problem} The records are kept, so choose other --measures.")
        if lacking:
            log.warning("%s", problem)

    def _report(self, plan: Plan) -> Report:
        """Write the table's files. A table without a single run leaves an earlier one in place."""
        out, results = self.store.out, collect(plan, self.store)
        require_same_data(plan, self.store)
        old_files = table_files(plan, out)
        if results.empty and old_files:
            return Report(plan, results, [])
        self._require_measures(plan, results)
        before = [file.read_bytes() for file in old_files if file.suffix == ".csv"]
        with replacing(out, old_files) as folder:
            files = write_report(plan, results, folder)
            if plan.table.figure == "graphs" and (graphs := examples.gather(plan, self.store, folder)):
                files += plot_graphs(plan, results, graphs, folder)
        if before != [(out / f"{plan.table.name}.csv").read_bytes()]:
            set_aside_comparisons(out, plan.table.name)
        if not results.empty:
            pictures = [file for file in files if file.suffix == ".png"]
            page.save_summary(out, summarise(plan, results, self.store, self.invocation, pictures))
        return Report(plan, results, [out / file.name for file in files] + write_splits(plan, self.store))
