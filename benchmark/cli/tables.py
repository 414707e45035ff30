"""The commands that make tables. Each returns the exit code."""

import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from tabulate import tabulate

from ..experiment import Experiment, Report, Tuning
from ..planning.plan import Choices
from ..planning.profiles import DEFAULT_TRIALS
from ..planning.settings_files import TRIALS
from ..report.captions import missing_jobs
from ..report.comparison import Comparison
from ..report.page.build import PAGE
from .arguments import data_options

SHAPING = (
    "profile",
    "methods",
    "add",
    "datasets",
    "seeds",
    "set",
    "settings",
    "untuned",
    "select",
    "measures",
    "plugin",
    "reuse",
)
REPORT_SECONDS = 15  # kept back from a time limit, but at most a tenth of it


def make(args: Namespace) -> int:
    """`sugarbench --table …`, also with --tune, --dry-run or --report-only."""
    experiment, trials = _experiment(args, args.add), args.trials or DEFAULT_TRIALS
    if args.dry_run:
        print(experiment.forecast(trials if args.tune else None, args.search))
        return 0
    if args.tune:
        return _show_tuning(experiment.tune(trials, args.search, train=not args.report_only))
    reports, failed = experiment.fill(train=not args.report_only)
    are_complete = [_show_table(report, experiment.store.out) for report in reports]
    print(f"To explore the results, open {experiment.store.out / PAGE}")
    return 0 if all(are_complete) and not failed else 1


def compare(args: Namespace) -> int:
    """`sugarbench compare NAME`. Without options that shape a table, it is of the tables that were made in --out."""
    shaping = [getattr(args, name) for name in SHAPING]
    comparisons = []
    if not any([*shaping, *data_options(args)]):
        comparisons = Comparison.all_in(args.out, args.name, _named_table(args))
    for comparison in comparisons or _experiment(args, [args.name, *args.add]).compare(args.name):
        files = comparison.write(args.out)
        print(files[0].read_text(encoding="utf-8"))
        print(f"Wrote {' and '.join(file.name for file in files)} in {args.out}")
    return 0


def settings(args: Namespace) -> int:
    """`sugarbench settings NAME`."""
    name = args.name.strip().lower()
    for plan in _experiment(args, [name, *args.add]).plans:
        for run in plan.runs:
            if run.row_spec.name == name and run.job.seed == plan.seeds[0]:
                print(f"{plan.label(run.row)} on {run.job.dataset}, at the profile {plan.profile}")
                print(
                    tabulate(run.settings_with_origins(), ["Setting", "Value", "From"], disable_numparse=True),
                    end="\n\n",
                )
    return 0


def _experiment(args: Namespace, add: Sequence[str]) -> Experiment:
    choices = Choices(
        profile=args.profile,
        methods=args.methods,
        datasets=args.datasets,
        seeds=args.seeds,
        set=dict(args.set),
        settings_file=args.settings,
        add=add,
        data_dir=args.data_dir,
        data_options=data_options(args),
        select=args.select,
        untuned=args.untuned,
        measures=args.measures,
    )
    return Experiment.of(
        _named_table(args) or ("comparison" if args.datasets else "1"),
        choices,
        out=args.out,
        plugin_files=args.plugin,
        reuse=args.reuse,
        device=args.device,
        workers=args.workers,
        slurm=None if args.slurm is None else dict(args.slurm),
        stack=args.stack,
        tensorboard=args.tensorboard,
        deadline=_deadline(args),
    )


def _named_table(args: Namespace) -> str | None:
    return f"figure{args.figure}" if args.figure else args.table


def _deadline(args: Namespace) -> float | None:
    """When training must stop, so that the tables are written within the time limit."""
    if args.time_limit is None:
        return None
    return args.began + 60 * args.time_limit - min(REPORT_SECONDS, 6 * args.time_limit)


def _show_table(report: Report, out: Path) -> bool:
    """Returns whether it is complete."""
    plan, name = report.plan, report.plan.table.name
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


def _show_tuning(tuning: Tuning) -> int:
    for finding in tuning.findings:
        print(finding, end="\n\n")
    if tuning.lacking == tuning.trials:
        print(f"None of the {tuning.trials} trials has a record, so nothing was chosen.", file=sys.stderr)
        return 1
    print(f"Wrote {TRIALS} and {tuning.path}. To make the table with it, replace --tune by --settings {tuning.path}")
    if tuning.lacking:
        print(
            f"{tuning.lacking} of {tuning.trials} trials have no record; the choices rest on the others.",
            file=sys.stderr,
        )
    return 1 if tuning.lacking else 0
