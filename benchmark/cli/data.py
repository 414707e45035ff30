"""`sugarbench data`."""

from argparse import Namespace

from tabulate import tabulate

from ...datasets import Classification, DataRequest, Dataset, InputError, Regression, Source, dataset_names
from ...datasets.text.vectors import bert_on
from .. import plugins
from ..execution.hardware import find_devices
from ..planning.table import find_tables
from .arguments import data_options

ACTIONS = ("list", "describe", "prepare", "download")

TASK_NAMES = {Classification: "classification", Regression: "regression"}


def data(args: Namespace) -> int:
    """List, describe or prepare data sets, and return the exit code."""
    plugins.load(args.plugin)
    words = args.words or ["list"]
    action, names = (words[0].lower(), words[1:]) if words[0].lower() in ACTIONS else ("describe", words)
    if not names and action != "list":
        raise InputError(f"Say which data set to {action}, such as ec50-assay, or 'all'.")
    if names in ([], ["all"]):
        names = list(dict.fromkeys(name for table in find_tables("all") for name in table.datasets))
    requests = [DataRequest(name, args.data_dir, data_options(args)) for name in names]
    if action == "list":
        sources = [request.declared for request in requests]
        print(tabulate([(s.name, _status(s), s.provenance.status) for s in sources], ["Data set", "Status", "Data"]))
        print(f"\nAll names: {', '.join(dataset_names())}")
        return 0
    device = find_devices(args.device)[0]
    for request in requests:
        if action == "describe" and request.declared.lacks and not request.declared.is_cached:
            print(_description(request.declared, None), end="\n\n")
        else:
            with bert_on(device):
                print(_description(request.source, request.source.load()), end="\n\n")
    return 0


def _status(source: Source) -> str:
    if source.is_cached:
        return "ready"
    return f"needs {', '.join(source.lacks)}" if source.lacks else "can be prepared from what is here"


def _description(source: Source, data: Dataset | None) -> str:
    provenance = "; ".join(filter(None, (source.provenance.status, source.provenance.difference)))
    facts = {"name": source.name, "status": _status(source), "data": provenance, **source.about}
    facts["validation"] = source.validation.words
    if data is None:
        return f"{tabulate(facts.items(), tablefmt='plain')}\nFor its sizes, run: sugarbench data prepare {source.name}"
    problem = data.problem
    facts |= {
        "task": next((words for kind, words in TASK_NAMES.items() if isinstance(data.task, kind)), "yes-or-no labels"),
        "metric": data.task.metric,
        "features": f"{problem.node_features} per node, {problem.edge_features} per edge",
    }
    if data.label_rule:
        facts["labels"] = data.label_rule
    classes = data.class_names if isinstance(data.task, Classification) else ()
    sizes = [
        (
            name,
            len(s),
            s.node_counts.mean(),
            s.edge_counts.mean(),
            *(int((s.y == y).sum()) for y in range(len(classes))),
        )
        for name, s in data.splits.items()
    ]
    unit = "Graphs" if source.follows.has_separate_graphs else "Snapshots, with the past"
    header = ["Split", unit, "Mean nodes", "Mean edges", *(f"Class {name}" for name in classes)]
    return "\n\n".join(
        [tabulate(facts.items(), tablefmt="plain"), tabulate(sizes, header, floatfmt=".1f"), *data.notes]
    )
