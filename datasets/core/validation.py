"""The checks that every data set passes once, when it is built, whichever way it came."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .dataset import Dataset
from .errors import InputError
from .graphs import GraphSet
from .tasks import TASKS, Classification, LinkPrediction, MultiLabel, Task

ENVIRONMENT = "env"  # the field that holds the true environments, unless the data set names another


class GraphError(Exception):
    """The message completes "Graph 3 of train …"."""

    def __init__(self, number: int, fault: str) -> None:
        super().__init__(fault)
        self.number = number


@contextmanager
def _naming(split: str) -> Iterator[None]:
    try:
        yield
    except GraphError as error:
        raise InputError(f"Graph {error.number} of {split} {error}. Correct it or leave it out.") from None


def checked(data: Dataset) -> Dataset:
    """`data` with its labels in the shape and type of its task. Raises `InputError` for what would spoil a score."""
    if not isinstance(data, Dataset):
        raise InputError(f"The data set was built as a {type(data).__name__}. Return a Dataset(splits, task).")
    _require_known(data.task)
    data.require_graphs()
    splits = {}
    for name, graphs in data.splits.items():
        graphs = checked_structure(graphs, name)
        with _naming(name):
            splits[name] = graphs.with_fields(y=_labels(graphs, data.task))
            if data.undirected:
                _require_both_directions(graphs)
    for name, graphs in splits.items():
        with _naming(name):
            _require_same_widths(graphs, splits["train"])
    data = replace(data, splits=splits, environment=_environment(data))
    data.require_both_answers()
    return data


def checked_structure(graphs: GraphSet, where: str) -> GraphSet:
    """`graphs` with whole node numbers, finite features, and any `edge_weight` as the last edge feature."""
    with _naming(where):
        if graphs.fault:
            raise GraphError(*graphs.fault)
        _require(graphs.node_counts > 0, "has no nodes")
        fields = graphs.fields | {"edge_index": _edges(graphs)}
        for name, counts in (("x", graphs.node_counts), ("edge_attr", graphs.edge_counts)):
            if name in fields:
                fields[name] = _features(fields[name], name, counts)
        if "edge_weight" in fields:
            weight = _features(fields.pop("edge_weight"), "edge_weight", graphs.edge_counts)
            fields["edge_attr"] = torch.cat([fields.get("edge_attr", weight[:, :0]), weight], 1)
    return replace(graphs, fields=fields)


def is_undirected(graphs: GraphSet) -> bool:
    """Whether every edge is stored in both directions."""
    return not len(_one_way_sources(graphs))


def _require(holds: Tensor | NDArray[np.bool_], fault: str, counts: NDArray[np.int64] | None = None) -> None:
    """`holds` has a value for each graph or, with `counts`, so many for each."""
    failing = np.flatnonzero(~np.asarray(holds))
    if len(failing):
        raise GraphError(int(failing[0]) if counts is None else _graph_of(int(failing[0]), counts), fault)


def _graph_of(row: int, counts: NDArray[np.int64]) -> int:
    return int(np.searchsorted(counts.cumsum(), row, side="right"))


def _require_known(task: Task) -> None:
    if type(task) not in TASKS.values():
        raise InputError(f"The task {task!r} is not known. Give Classification(n), MultiLabel(n) or Regression(n).")
    if task.metric not in task.metrics:
        raise InputError(f"{task!r} has no metric {task.metric!r}. Choose from: {', '.join(task.metrics)}.")
    if isinstance(task, Classification) and task.metric == "roc-auc" and task.outputs != 2:
        raise InputError(f"ROC-AUC needs two classes, and the task has {task.outputs}. Use the metric 'accuracy'.")


def _edges(graphs: GraphSet) -> Tensor:
    edges = graphs.fields["edge_index"]
    nodes = torch.from_numpy(graphs.node_counts.repeat(graphs.edge_counts)).unsqueeze(1)
    is_node = (edges >= 0) & (edges < nodes) & (edges == edges.long())
    if not is_node.all():
        row, end = (~is_node).nonzero()[0].tolist()
        fault = (
            f"has an edge to node {edges[row, end].item()}, but its nodes are numbered from 0 to {int(nodes[row]) - 1}"
        )
        raise GraphError(_graph_of(row, graphs.edge_counts), fault)
    return edges.long()


def _features(field: Tensor, name: str, counts: NDArray[np.int64]) -> Tensor:
    """[rows] or [rows, features] -> [rows, features]"""
    if field.dim() == 1:
        field = field.unsqueeze(1)
    field = field.float()
    _require(field.isfinite().all(1), f"has a value in {name} that is not finite", counts)
    return field


def _require_same_widths(graphs: GraphSet, train: GraphSet) -> None:
    if graphs.widths != train.widths:
        raise GraphError(0, f"has {graphs.widths} node and edge features, but those of train have {train.widths}")


def _labels(graphs: GraphSet, task: Task) -> Tensor:
    """A class number for each graph, [graphs], or numbers, [graphs, outputs]."""
    if "y" not in graphs.fields:
        raise GraphError(0, "has no label y")
    if isinstance(task, LinkPrediction):  # its y only marks the snapshots that are predicted
        return graphs.y
    wanted = 1 if isinstance(task, Classification) else task.outputs
    if graphs.y.numel() != wanted * len(graphs):
        raise GraphError(0, f"has {graphs.y.numel() / len(graphs):g} values in y, but its task takes {wanted}")
    y = graphs.y.reshape(len(graphs), wanted)
    if isinstance(task, Classification):
        is_class = (y >= 0) & (y < task.outputs) & (y == y.long())
        _require_labels(y, is_class, f"is not a class number from 0 to {task.outputs - 1}")
        return y[:, 0].long()
    y = y.float()
    if isinstance(task, MultiLabel):
        _require_labels(y, (y == 0) | (y == 1) | y.isnan(), "is not 0, 1 or, for a missing label, NaN")
    else:
        _require_labels(y, ~y.isinf() & ~y.isnan().all(1, keepdim=True), "is not finite")
    return y


def _require_labels(y: Tensor, is_valid: Tensor, complaint: str) -> None:
    if not is_valid.all():
        graph, place = (~is_valid).nonzero()[0].tolist()
        raise GraphError(graph, f"has the label {y[graph, place].item()}, which {complaint}")


def _one_way_sources(graphs: GraphSet) -> Tensor:
    """The first nodes of the edges whose reverse is lacking, numbered through all graphs."""
    source, target = graphs.only().batch(range(len(graphs))).edge_index
    nodes = int(graphs.node_counts.sum())
    forward, backward = (source * nodes + target).sort().values, (target * nodes + source).sort().values
    return forward[forward != backward] // nodes


def _require_both_directions(graphs: GraphSet) -> None:
    if len(sources := _one_way_sources(graphs)):
        fault = "has an edge without its reverse, though the data set says undirected=True"
        raise GraphError(_graph_of(int(sources[0]), graphs.node_counts), fault)


def _environment(data: Dataset) -> str | None:
    fields = data.train.fields
    if data.environment is None and ENVIRONMENT not in fields:
        return None
    name = data.environment or ENVIRONMENT
    if name not in fields or fields[name].numel() != len(data.train) or not fields[name].isfinite().all():
        raise InputError(f"The environment {name!r} is not a number on each graph of train. Give every graph one.")
    return name
