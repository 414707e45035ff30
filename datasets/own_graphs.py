"""A user's own PyG graphs as a data set."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from .catalogue import register_dataset
from .dataset import Dataset
from .errors import InputError
from .graphs import GraphSet
from .source import Source
from .tasks import Classification

MAX_FILE_BYTES = 2**30
MAX_NODES, MAX_EDGES = 100_000, 2_000_000  # in one graph
MAX_CLASSES = 100


def from_graphs(name: str, train: Sequence[Any], val: Sequence[Any], test: Sequence[Any]) -> str:
    """Store lists of PyG `Data` in the cache, and return the name under which any process finds them.

    Each graph has `x`, `edge_index`, a class number `y`, and optionally `edge_attr`.
    """
    splits = {"train": train, "val": val, "test": test}
    data = assemble({split: pack(graphs, split, labelled=True) for split, graphs in splits.items()})
    _source(name, data.content_hash, lambda: data).load()
    return f"{name}@{data.content_hash}"


@register_dataset("NAME@HASH", r"(.+)@([0-9a-f]{16})")
def stored_source(name: str, content_hash: str) -> Source:
    def gone() -> Dataset:
        raise InputError(f"The graphs {name}@{content_hash} are no longer in the cache. Call from_graphs again.")

    return _source(name, content_hash, gone)


def _source(name: str, content_hash: str, build: Any) -> Source:
    return Source(name.strip().lower(), name, build, version=1, checksums={"graphs": content_hash})


def pack(graphs: Iterable[Any], where: str, labelled: bool) -> GraphSet:
    packed: list[dict[str, Any]] = []
    for number, graph in enumerate(graphs):
        given = {name: getattr(graph, name, None) for name in ("x", "edge_index", "edge_attr", *["y"] * labelled)}
        fields = {name: torch.as_tensor(field).detach().cpu() for name, field in given.items() if field is not None}
        if fault := _fault(fields, packed[0] if packed else fields, labelled):
            raise InputError(f"Graph {number} of {where} {fault}. Correct it or leave it out.")
        kinds = {name: torch.long if name in ("y", "edge_index") else torch.float32 for name in fields}
        packed.append({name: (t.reshape(1) if name == "y" else t).to(kinds[name]) for name, t in fields.items()})
    if not packed:
        raise InputError(f"There are no graphs in {where}. Give at least one.")
    return GraphSet.from_graphs(packed)


def _fault(graph: Mapping[str, Any], first: Mapping[str, Any], labelled: bool) -> str | None:
    x, edges, y = graph.get("x"), graph.get("edge_index"), graph.get("y")
    if x is None or x.dim() != 2 or not len(x):
        return "has no node features x of the shape [nodes, features]"
    if edges is None or edges.dim() != 2 or len(edges) != 2 or ((edges < 0) | (edges >= len(x))).any():
        return f"has no edge_index of the shape [2, edges] with numbers from 0 to {len(x) - 1}"
    if labelled and (y is None or y.numel() != 1 or y % 1 != 0 or not 0 <= y < MAX_CLASSES):
        return f"has no class number y from 0 to {MAX_CLASSES - 1}"
    if "edge_attr" in graph and graph["edge_attr"].shape[:-1] != edges.shape[1:]:
        return "has an edge_attr that is not of the shape [edges, features]"
    for name in ("x", "edge_attr"):
        if (name in graph) != (name in first) or (name in graph and graph[name].size(1) != first[name].size(1)):
            return f"differs from graph 0 in the width of {name}"
        if name in graph and not graph[name].isfinite().all():
            return f"has a value in {name} that is not finite"
    return None


def assemble(splits: dict[str, GraphSet]) -> Dataset:
    """Two classes are scored by ROC-AUC, and more by accuracy."""
    for name, graphs in splits.items():
        if len(large := np.flatnonzero((graphs.node_counts > MAX_NODES) | (graphs.edge_counts > MAX_EDGES))):
            raise InputError(
                f"Graph {large[0]} of {name} is over the limit of {MAX_NODES:,} nodes or {MAX_EDGES:,} edges. "
                "Leave it out."
            )
    classes = int(torch.cat([graphs.y for graphs in splits.values()]).max()) + 1
    task = Classification(classes, "roc-auc" if classes == 2 else "accuracy")
    return Dataset(splits, task, undirected=all(map(is_undirected, splits.values())))


def is_undirected(graphs: GraphSet) -> bool:
    source, target = graphs.only().batch(range(len(graphs))).edge_index
    nodes = int(graphs.node_counts.sum())
    return torch.equal((source * nodes + target).sort().values, (target * nodes + source).sort().values)
