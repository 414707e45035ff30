"""The small commands. Each returns the exit code."""

from argparse import Namespace

from ...baselines.core import registry
from ...datasets import InputError
from .. import plugins
from ..execution.hardware import find_devices
from ..records import sharing
from ..tools import contracts


def check(args: Namespace) -> int:
    """`sugarbench check FILE.py`."""
    plugins.load([args.file])
    if not (names := plugins.trainable_in([args.file])):
        raise InputError(f'{str(args.file)!r} registers no method or pool. Put @register("name") above your class.')
    if of_links := [name for name in names if registry.find(name, *registry.TRAINABLE).kind == "link method"]:
        raise InputError(
            f"The contracts are for methods on graphs. Try {of_links[0]} with --table dida --profile smoke."
        )
    failures = 0
    for name in names:
        for contract, breach in contracts.check(name):
            print(f"{'FAIL' if breach else 'ok  '}  {name}: {contract}" + (f"\n      {breach}" if breach else ""))
            failures += bool(breach)
        if not failures:
            print(f"note  {name}: {contracts.stacking(name)}")
    return int(failures > 0)


def export(args: Namespace) -> int:
    """`sugarbench export DIR`."""
    count = sharing.export(sharing.find_reusable(str(args.out)), args.target)
    print(f"Copied {count} records to {args.target}")
    return 0


def speed(args: Namespace) -> int:
    """`sugarbench speed`."""
    from ..tools.speed import report

    plugins.load()
    print(report(args.cases, find_devices(args.device)[0], args.rounds, args.graphs, args.data_dir))
    return 0
