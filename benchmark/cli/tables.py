"""The commands that make tables. Each returns the exit code."""

import sys
from argparse import Namespace
from collections.abc import Sequence

from ...datasets import InputError
from ...datasets.storage.files import require_writable
from ..execution.slurm import require_slurm
from ..experiment import Experiment
from ..planning import tuned
from ..planning.job import Job, RowSpec
from ..planning.plan import Choices, Plan
from ..planning.profiles import DEFAULT_TRIALS
from ..records.freshness import require_same_data
from ..report.captions import missing_jobs
from ..report.results import collect
from ..report.tables.render import markdown
from ..report.tables.uncertainty import comparison_grid
from ..tuning import choices, searches
from .arguments import data_options


def make(args: Namespace) -> int:
    experiment = _experiment(args, args.add)
    if args.slurm is not None and not (args.dry_run or args.report_only):
        require_slurm()
    if args.report_only:
        require_writable(experiment.store.out, "Choose another with --out.")
    elif not args.dry_run:
        experiment.require_out()
    if args.tune:
        return _tune(args, experiment)
    if not args.dry_run:
        experiment.require_own_files()
    failed = _train(args, experiment, experiment.needs)
    if args.dry_run:
        return 0
    if not args.report_only or any(experiment.store.find(*need) for need in experiment.needs):
        experiment.remember()
    complete = [_report(experiment, plan) for plan in experiment.plans]
    return int(failed > 0 or not all(complete))


def compare(args: Namespace) -> int:
    experiment = _experiment(args, [args.name, *args.add])
    name = RowSpec.named(args.name).name
    for plan in experiment.plans:
        require_same_data(plan, experiment.store)
        results = collect(plan, experiment.store)
        rows = results.row[results.method == name]
        if rows.empty:
            raise InputError(
                f"There are no records of {name!r} at the {plan.profile} profile. Train it with these options first."
            )
        print(
            markdown(f"{plan.label(rows.min())} against the other rows", [comparison_grid(plan, results, rows.min())])
        )
    return 0


def _experiment(args: Namespace, add: Sequence[str]) -> Experiment:
    chosen = Choices(
        args.profile,
        args.methods,
        args.datasets,
        args.seeds,
        dict(args.set),
        args.settings,
        add,
        args.data_dir,
        data_options(args),
    )
    slurm = None if args.slurm is None else dict(args.slurm)
    table = f"figure{args.figure}" if args.figure else args.table
    return Experiment.of(table, chosen, args.out, args.plugin, args.reuse, args.device, args.workers, slurm)


def _train(args: Namespace, experiment: Experiment, needs: Sequence[tuple[Job, str]]) -> int:
    if args.report_only:
        return 0
    scheduler, profile = experiment.scheduler, experiment.plans[0].profile
    requests = experiment.missing(needs)
    total, models = len({job.key for job, _ in needs}), sum(request.job.members for request in requests)
    message = f"Profile {profile}: {len(requests)} of {total} jobs to train ({models} models)."
    if requests and profile == "paper":
        message += " A whole table takes hours on a CPU; --profile quick takes minutes."
    print(message, file=sys.stdout if args.dry_run else sys.stderr, flush=True)
    if requests and args.dry_run:
        print(scheduler.forecast(requests))
    return scheduler.run(requests) if requests and not args.dry_run else 0


def _report(experiment: Experiment, plan: Plan) -> bool:
    report, name, out = experiment.report(plan), plan.table.name, experiment.store.out
    if report.files:
        print(report.files[0].read_text(encoding="utf-8"))
        print(f"Wrote {', '.join(file.name for file in report.files)} in {out}")
    else:
        print(
            f"No run of {name} has a record at the profile {plan.profile}, so the earlier table in {out} stays. "
            "To rebuild that one, give the options that made it.",
            file=sys.stderr,
        )
    if lacking := len(plan.runs) - len(report.results):
        jobs = "".join(f"\n  {jobs}" for jobs in missing_jobs(plan, report.results))
        print(f"{name} is incomplete: {lacking} of its {len(plan.runs)} runs have no record:{jobs}", file=sys.stderr)
    return not lacking


def _tune(args: Namespace, experiment: Experiment) -> int:
    if len(experiment.plans) > 1:
        raise InputError(f"--tune takes one table, not {args.table!r}. Name one, such as --table 1.")
    (plan,), trials, store = experiment.plans, args.trials or DEFAULT_TRIALS, experiment.store
    tuned.require_ours(store.out)
    found = list(searches(plan, trials))
    needs = [(job, search.row_spec.readout) for search in found for _, job in search.trials]
    _train(args, experiment, needs)
    if args.dry_run:
        return 0
    path = tuned.add_choices(store.out, choices(plan, found, store))
    print(f"Wrote {path}. To make the table with it, replace --tune by --settings {path}")
    if lacking := len(experiment.scheduler.missing(needs)):
        print(f"{lacking} of {len(needs)} trials have no record; the choices rest on the others.", file=sys.stderr)
    return int(lacking > 0)
