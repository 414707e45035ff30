"""One function per command. Each returns the exit code."""

import sys
from argparse import Namespace
from collections.abc import Sequence

from ...datasets import InputError
from ...datasets.catalogue import raw_data_dir
from ...datasets.files import require_writable, write_text
from .. import contracts, plugins, records
from ..job import Job
from ..machine import default_workers, find_devices
from ..plan import Choices, Plan, make_plan
from ..profiles import DEFAULT_TRIALS
from ..records import Store, find_reusable
from ..report.files import write_report
from ..report.results import collect
from ..runner import Runner
from ..table import find_tables
from ..tuning import searches, tuned_settings
from ..work import Context
from .listing import listing


def show_registry(args: Namespace) -> int:
    plugins.load(args.plugin)
    print(listing())
    return 0


def tables(args: Namespace) -> int:
    plugins.load(args.plugin)
    choices = Choices(args.profile, args.methods, args.datasets, args.seeds, dict(args.set), args.settings)
    plans = [make_plan(table, choices) for table in find_tables(args.table)]
    store = Store(args.out.absolute(), [find_reusable(name) for name in args.reuse])
    context = Context(store, raw_data_dir(args.data_dir), tuple(path.resolve() for path in args.plugin))
    devices = find_devices(args.device)
    runner = Runner(context, devices, args.workers or default_workers(devices))
    if not args.dry_run:
        for folder in (store.out, *([] if args.report_only else [store.out / "records"])):
            require_writable(folder, "Choose another with --out.")
    if args.tune:
        return _tune(args, plans, runner)

    failed = _train(args, plans[0], runner, [(run.job, run.recipe.readout) for plan in plans for run in plan.runs])
    if args.dry_run:
        return 0
    complete = [_report(plan, store) for plan in plans]
    return int(failed > 0 or not all(complete))


def _train(args: Namespace, plan: Plan, runner: Runner, needs: Sequence[tuple[Job, str]]) -> int:
    if args.report_only:
        return 0
    orders = runner.missing(needs)
    total, models = len({job.key for job, _ in needs}), sum(order.job.members for order in orders)
    message = f"Profile {plan.profile}: {len(orders)} of {total} jobs to train ({models} models)."
    if orders and plan.profile == "paper":
        message += " A whole table takes hours on a CPU; --profile quick takes about ten minutes."
    print(message, file=sys.stdout if args.dry_run else sys.stderr, flush=True)
    if orders and args.dry_run:
        print(runner.forecast(orders))
    return runner.run(orders) if orders and not args.dry_run else 0


def _report(plan: Plan, store: Store) -> bool:
    results = collect(plan, store)
    files = write_report(plan, results, store.out)
    print(files[0].read_text(encoding="utf-8"))
    print(f"Wrote {', '.join(file.name for file in files)} in {store.out}")
    if lacking := len(plan.runs) - len(results):
        print(
            f"{plan.table.name} is incomplete: {lacking} of its {len(plan.runs)} runs have no record.", file=sys.stderr
        )
    return not lacking


def _tune(args: Namespace, plans: list[Plan], runner: Runner) -> int:
    if len(plans) > 1:
        raise InputError(f"--tune takes one table, not {args.table!r}. Name one, such as --table 1.")
    (plan,), trials, store = plans, args.trials or DEFAULT_TRIALS, runner.context.store
    found = list(searches(plan, trials))
    needs = [(job, search.recipe.readout) for search in found for _, job in search.trials]
    _train(args, plan, runner, needs)
    if args.dry_run:
        return 0
    path = store.out / "tuned.toml"
    write_text(path, tuned_settings(plan, found, trials, store))
    print(f"Wrote {path}. To make the table with it, replace --tune by --settings {path}")
    if lacking := len(runner.missing(needs)):
        print(f"{lacking} of {len(needs)} trials have no record; the choices rest on the others.", file=sys.stderr)
    return int(lacking > 0)


def check(args: Namespace) -> int:
    names = plugins.trainers_in(args.file)
    failures = 0
    for name in names:
        for contract, breach in contracts.check(name):
            print(f"{'FAIL' if breach else 'ok  '}  {name}: {contract}" + (f"\n      {breach}" if breach else ""))
            failures += bool(breach)
    return int(failures > 0)


def export(args: Namespace) -> int:
    count = records.export(find_reusable(str(args.out)), args.target)
    print(f"Copied {count} records to {args.target}")
    return 0


def speed(args: Namespace) -> int:
    from ..speed.cases import report

    plugins.load()
    print(report(args.cases, find_devices(args.device)[0], args.rounds, args.graphs, raw_data_dir(args.data_dir)))
    return 0
