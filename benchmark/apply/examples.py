"""The graphs of Figure 5, with each row's edge weights. They are kept as JSON, as records hold no weights."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from ...baselines import SubgraphMethod
from ...datasets import GraphSet, InputError
from ...datasets.storage.files import write_text
from ..planning.job import MEAN_MEMBER
from ..planning.plan import Plan
from ..records.store import Store
from .model import rebuild

Examples = dict[str, Any]
RULE = "Shown for each class: its smallest test graph (the first on a tie) on the base that the next class favours."


def require_drawable(plan: Plan) -> None:
    """Refuse a table whose graphs and edge weights cannot be drawn."""
    if len(plan.seeds) > 1 or [column.kind for column in plan.columns] != ["motif"]:
        raise InputError(f"{plan.table.name} draws one seed on one motif set. Give just one of each.")
    for run in plan.runs:
        if not issubclass(run.job.model_spec.method, SubgraphMethod) or run.row_spec.readout == MEAN_MEMBER:
            raise InputError(
                f"{run.row_spec.name} gives no edge weights to draw. Choose another, such as ciga or gsat."
            )


def stored(plan: Plan, store: Store) -> Examples | None:
    """The graphs and weights from an earlier JSON file, if it was made from this plan's runs."""
    for folder in (store.out, *store.reuse):
        try:
            examples = json.loads((folder / f"{plan.table.name}.json").read_bytes())
        except (FileNotFoundError, ValueError):
            continue
        if isinstance(examples, dict) and examples.get("runs") == _runs(plan):
            return examples
    return None


def gather(plan: Plan, store: Store, folder: Path) -> Examples | None:
    """From the JSON file or else the weights, and written to `folder`. None if neither is there."""
    if examples := stored(plan, store) or _from_weights(plan, store):
        write_text(folder / f"{plan.table.name}.json", json.dumps(examples, separators=(",", ":")) + "\n")
    return examples


def choose(graphs: GraphSet) -> list[int]:
    """The numbers of the graphs to draw, by `RULE`."""
    y, base = graphs.y.numpy(), graphs.fields["base"].numpy()
    return [
        int(min(np.flatnonzero(y == label), key=lambda n: (base[n] != (y[n] + 1) % 3, graphs.node_counts[n])))
        for label in np.unique(y)
    ]


def _runs(plan: Plan) -> list[list[Any]]:
    entries = (run.job.model_spec.readouts.get(run.row_spec.readout) for run in plan.runs)
    return [
        [run.job.key, run.reading.name, entry and entry.version] for run, entry in zip(plan.runs, entries, strict=True)
    ]


def _from_weights(plan: Plan, store: Store) -> Examples | None:
    models = []
    for run in plan.runs:
        if not (found := store.find(run.job, run.reading)):
            return None
        models.append(rebuild(run.row_spec, run.reading.rule, *found, "cpu"))
    test, graphs = plan.runs[0].job.load_data().test, []
    for number in choose(test):
        one = test.select([number])
        rows = [
            {"predicted": int(model.predict(one)[0].argmax()), "weights": model.edge_weights(one)[:, 0].tolist()}
            for model in models
        ]
        edges = {"edges": one.fields["edge_index"].tolist(), "true": one.fields["edge_gt"].int().tolist()}
        graphs.append({"number": number, "class": int(one.y), "nodes": int(one.node_counts[0]), **edges, "rows": rows})
    return {"runs": _runs(plan), "rule": RULE, "graphs": graphs}
