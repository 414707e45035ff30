"""`sugarbench data`."""

from argparse import Namespace

from tabulate import tabulate

from ...datasets import Dataset, InputError, Request, Source, dataset_names
from .. import plugins
from ..table import find_tables
from .arguments import data_options

ACTIONS = ("list", "describe", "prepare", "download")


def data(args: Namespace) -> int:
    plugins.load(args.plugin)
    words = args.words or ["list"]
    action, names = (words[0].lower(), words[1:]) if words[0].lower() in ACTIONS else ("describe", words)
    if not names and action != "list":
        raise InputError(f"Say which data set to {action}, such as ec50-assay, or 'all'.")
    if names in ([], ["all"]):
        names = [name for number in "12" for name in find_tables(number)[0].datasets]
    sources = [Request(name, args.data_dir, data_options(args)).source for name in names]
    if action == "list":
        print(tabulate([(s.name, _status(s), s.provenance.status) for s in sources], ["Data set", "Status", "Data"]))
        print(f"\nAll names: {', '.join(dataset_names())}")
        return 0
    for source in sources:
        built = source.load() if action != "describe" or source.is_cached or not source.lacks else None
        print(_description(source, built), end="\n\n")
    return 0


def _status(source: Source) -> str:
    if source.is_cached:
        return "ready"
    return f"needs {', '.join(source.lacks)}" if source.lacks else "can be prepared from what is here"


def _description(source: Source, data: Dataset | None) -> str:
    provenance = "; ".join(filter(None, (source.provenance.status, source.provenance.difference)))
    facts = {"name": source.name, "status": _status(source), "data": provenance, **source.about}
    if data is None:
        return f"{tabulate(facts.items(), tablefmt='plain')}\nFor its sizes, run: sugarbench data prepare {source.name}"
    problem = data.problem
    facts |= {
        "metric": data.task.metric,
        "features": f"{problem.node_features} per node, {problem.edge_features} per edge",
    }
    sizes = [
        (name, len(s), s.node_counts.mean(), s.edge_counts.mean(), *s.y.bincount(minlength=data.task.outputs).tolist())
        for name, s in data.splits.items()
    ]
    header = ["Split", "Graphs", "Mean nodes", "Mean edges", *(f"Class {name}" for name in data.class_names)]
    return "\n\n".join(
        [tabulate(facts.items(), tablefmt="plain"), tabulate(sizes, header, floatfmt=".1f"), *data.notes]
    )
