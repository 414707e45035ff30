"""A user's own PyG graphs as a data set."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch

from ..core.catalogue import register_dataset
from ..core.dataset import ID_VAL, Dataset
from ..core.errors import InputError, unknown
from ..core.graphs import GraphSet
from ..core.limits import MAX_CLASSES, MAX_EDGES, MAX_NODES
from ..core.source import CONTENT, Source
from ..core.tasks import Classification, MultiLabel, Regression, Task
from ..core.validation import ENVIRONMENT, checked, checked_structure, is_undirected

TASK_NAMES = ("classification", "regression")


def from_graphs(
    name: str,
    train: Sequence[Any],
    val: Sequence[Any],
    test: Sequence[Any],
    *,
    task: str | Task | None = None,
    environment: str | None = None,
    id_val: Sequence[Any] | None = None,
) -> str:
    """Store lists of PyG `Data` in the cache, and return the name under which any process finds them.

    Each graph has `x`, `edge_index` and `y`, and perhaps `edge_attr` and `edge_weight`, both read as edge features.

    Args:
        task: "classification", "regression" or a `Task`. It is needed only where the labels leave it open.
        environment: the attribute that holds a training graph's true environment. By default it is `env`, if any.
            If the test graphs have it too, it gives the groups of the measure `worst_group`.
        id_val: further validation graphs, drawn like those of `train`, for `select="id"`.
    """
    if environment is None and any(getattr(graph, ENVIRONMENT, None) is not None for graph in train):
        environment = ENVIRONMENT
    fields = ("y", environment) if environment else ("y",)
    splits = {
        "train": pack(train, "train", *fields),
        "val": pack(val, "val", "y"),
        "test": pack(test, "test", *fields),
    }
    if id_val is not None:
        splits[ID_VAL] = pack(id_val, ID_VAL, "y")
    data = checked(assemble(splits, task, environment))
    is_told_by_content = data.task == _classification(data.task.outputs) and not environment and id_val is None
    stamp = data.content_hash if is_told_by_content else data.full_hash
    _source(name, stamp, lambda: data).load()
    return f"{name}@{stamp}"


@register_dataset("NAME@HASH", r"(.+)@([0-9a-f]{16})")
def stored_source(name: str, stamp: str) -> Source:
    """The graphs that `from_graphs` put in the cache."""

    def gone() -> Dataset:
        raise InputError(f"The graphs {name}@{stamp} are no longer in the cache. Call from_graphs again.")

    return _source(name, stamp, gone)


def _source(name: str, stamp: str, build: Any) -> Source:
    return Source(name.strip().lower(), name, build, version=1, checksums={CONTENT: stamp})


def pack(graphs: Iterable[Any], where: str, *more: str) -> GraphSet:
    """Checked graphs with their structure, their features and the attributes `more`."""
    names = ("x", "edge_index", "edge_attr", "edge_weight", *more)
    packed = GraphSet.from_graphs({name: getattr(graph, name, None) for name in names} for graph in graphs)
    if not (len(packed) or packed.fault):
        raise InputError(f"There are no graphs in {where}. Give at least one.")
    return checked_structure(packed, where)


def assemble(splits: dict[str, GraphSet], task: str | Task | None = None, environment: str | None = None) -> Dataset:
    """A data set from a user's splits. Unless `task` says otherwise, the labels decide the task."""
    for name, graphs in splits.items():
        if len(large := np.flatnonzero((graphs.node_counts > MAX_NODES) | (graphs.edge_counts > MAX_EDGES))):
            raise InputError(
                f"Graph {large[0]} of {name} is over the limit of {MAX_NODES:,} nodes or {MAX_EDGES:,} edges. "
                "Leave it out."
            )
        if len(graphs) and "y" not in graphs.fields:
            raise InputError(f"The graphs of {name} have no label y. Give every graph one.")
    if not isinstance(task, Task):
        task = _task_of(splits, task)
    return Dataset(splits, task, all(map(is_undirected, splits.values())), environment)


def _task_of(splits: dict[str, GraphSet], name: str | None) -> Task:
    if name is not None and name not in TASK_NAMES:
        raise unknown("task", str(name), TASK_NAMES)
    train_labels = splits["train"].y.reshape(len(splits["train"]), -1)
    values = torch.cat([graphs.y.flatten().double() for graphs in splits.values()])
    values = values[values.isfinite()]
    if name is None:
        name = _evident_task(values, are_floats=train_labels.is_floating_point())
    if name == "regression":
        return Regression.scaled_to(train_labels)
    if train_labels.size(1) > 1:
        return MultiLabel(train_labels.size(1))
    classes = int(values.max()) + 1 if len(values) else 2
    if classes > MAX_CLASSES:
        raise InputError(
            f"The label {classes - 1} is past the limit of {MAX_CLASSES} classes. "
            "If the labels are measurements, give task='regression'."
        )
    return _classification(classes)


def _evident_task(values: torch.Tensor, are_floats: bool) -> str:
    if not are_floats and len(values) and 2 * len(values.unique()) <= values.max():
        raise InputError(
            f"The labels y go up to {int(values.max())}, but most numbers below that never occur. "
            "Number the classes from 0, or give task='regression'."
        )
    if not are_floats or ((values == 0) | (values == 1)).all():
        return "classification"
    if (values == values.round()).all():
        raise InputError(
            "The labels y are floats, but all are whole, so they may be classes or measurements. "
            "Give task='classification' or task='regression'."
        )
    return "regression"


def _classification(classes: int) -> Classification:
    return Classification(classes, "roc-auc" if classes == 2 else "accuracy")
