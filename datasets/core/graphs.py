"""Many graphs in a few flat tensors, from which batches are gathered on the tensors' own device."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

if TYPE_CHECKING:
    from torch_geometric.data import Batch, Data


@dataclass(frozen=True, eq=False, repr=False)
class GraphSet(Sequence["Data"]):
    """A sequence of PyG `Data`.

    `x` has a row per node, fields named `edge_…` a row per edge, and all others a row per graph.
    `edge_index` is stored as [edges, 2], numbered within each graph. The counts stay on the host,
    so that gathering a batch never waits for a GPU.
    """

    fields: dict[str, Tensor]
    node_counts: NDArray[np.int64]
    edge_counts: NDArray[np.int64]
    # The number of a graph that could not be packed, and why. The data set's check reports it, with the split's name.
    fault: tuple[int, str] | None = None

    @classmethod
    def from_graphs(cls, graphs: Iterable[Any]) -> GraphSet:
        """Pack PyG `Data` objects, or dicts of arrays with the same names."""
        arrays = [_arrays(graph) for graph in graphs]
        for number, graph in enumerate(arrays):
            if fault := _misfit(graph, arrays[0]):
                return cls({}, np.zeros(0, np.int64), np.zeros(0, np.int64), (number, fault))
        fields = {}
        for name in arrays[0] if arrays else ():
            if all(_has_its_rows(graph, name) for graph in arrays):  # not so a name, or a node's position
                parts = [graph[name].T if name == "edge_index" else graph[name] for graph in arrays]
                if len({part.shape[1:] for part in parts}) == 1:
                    field = np.concatenate(parts, dtype=np.float32 if name in ("x", "edge_attr") else None)
                    fields[name] = torch.from_numpy(field).contiguous()
        node_counts = np.array([len(graph["x"]) for graph in arrays], np.int64)
        edge_counts = np.array([graph["edge_index"].shape[1] for graph in arrays], np.int64)
        return cls(fields, node_counts, edge_counts)

    @classmethod
    def concatenate(cls, parts: Sequence[GraphSet]) -> GraphSet:
        """The graphs of all `parts`, one after the other."""
        fields = {name: torch.cat([part.fields[name] for part in parts]) for name in parts[0].fields}
        nodes, edges = zip(*((part.node_counts, part.edge_counts) for part in parts), strict=True)
        return cls(fields, np.concatenate(nodes), np.concatenate(edges))

    def __len__(self) -> int:
        return len(self.node_counts)

    def __repr__(self) -> str:
        return f"GraphSet({len(self)} graphs with {', '.join(self.fields)})"

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return self.select(np.arange(len(self))[index])
        from torch_geometric.data import Data

        fields = self.select([range(len(self))[index]]).fields
        return Data(**fields | {"edge_index": fields["edge_index"].T.contiguous()})

    @property
    def device(self) -> torch.device:
        """Where its tensors lie."""
        return self.fields["x"].device

    @property
    def y(self) -> Tensor:
        """The labels: class numbers [graphs], or numbers [graphs, outputs]."""
        return self.fields["y"]

    @property
    def graph_fields(self) -> dict[str, Tensor]:
        """The fields with a row for each graph, such as `y`."""
        return {name: field for name, field in self.fields.items() if name != "x" and not name.startswith("edge_")}

    @property
    def widths(self) -> tuple[int, int]:
        """The numbers of node features and of edge features."""
        return self.fields["x"].size(1), self.fields["edge_attr"].size(1) if "edge_attr" in self.fields else 0

    def to(self, device: torch.device | str) -> GraphSet:
        """The same graphs on another device."""
        return replace(self, fields={name: field.to(device) for name, field in self.fields.items()})

    def only(self, *names: str) -> GraphSet:
        """The same graphs with their structure, their features and no other field but `names`."""
        kept = ("x", "edge_index", "edge_attr", *names)
        return replace(self, fields={name: field for name, field in self.fields.items() if name in kept})

    def with_fields(self, **fields: Tensor) -> GraphSet:
        """The same graphs with these fields added or replaced."""
        return replace(self, fields=self.fields | fields)

    def select(self, ids: ArrayLike) -> GraphSet:
        """The graphs `ids`, in that order; one may occur several times."""
        ids = np.asarray(ids, dtype=np.int64)
        return GraphSet(self._gather(ids)[0], self.node_counts[ids], self.edge_counts[ids])

    def batch(self, ids: ArrayLike) -> Batch:
        """The PyG `Batch` of the graphs `ids`."""
        fields, nodes, edges = self._gather(np.asarray(ids, dtype=np.int64))
        shift = nodes.ptr.index_select(0, edges.graph)
        fields["edge_index"] = torch.stack([end + shift for end in fields["edge_index"].unbind(1)])
        return _as_batch(fields, nodes.graph, nodes.ptr, edges.ptr)

    def batches(self, size: int, order: ArrayLike | None = None) -> Iterator[Batch]:
        """PyG batches of `size` graphs, in their own order or in the one given."""
        ids = np.arange(len(self)) if order is None else np.asarray(order)
        return (self.batch(ids[start : start + size]) for start in range(0, len(ids), size))

    @cached_property
    def _starts(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        return self.node_counts.cumsum() - self.node_counts, self.edge_counts.cumsum() - self.edge_counts

    def _gather(self, ids: NDArray[np.int64]) -> tuple[dict[str, Tensor], _Rows, _Rows]:
        node_counts, edge_counts = self.node_counts[ids], self.edge_counts[ids]
        plans = [
            _plan(self._starts[0][ids], node_counts),
            _plan(self._starts[1][ids], edge_counts),
            np.append(ids, 0)[None],
        ]
        plan = torch.from_numpy(np.concatenate(plans)).to(self.device, non_blocking=True)  # in one upload
        nodes, edges, graphs = (
            _rows(plan[:3], int(node_counts.sum())),
            _rows(plan[3:6], int(edge_counts.sum())),
            plan[6, :-1],
        )
        fields = {
            name: field.index_select(0, _by_level(name, nodes.index, edges.index, graphs))
            for name, field in self.fields.items()
        }
        return fields, nodes, edges


def _arrays(graph: Any) -> dict[str, NDArray[Any]]:
    """A graph's numeric fields. Whatever shape its label has, it becomes [1], or [1, values] if it is several."""
    arrays = {}
    for name, value in graph.items():
        if isinstance(value, Tensor):
            value = value.detach().cpu().numpy()
        with suppress(ValueError):  # a ragged list
            if (array := np.atleast_1d(value)).dtype.kind in "biuf":
                arrays[name] = array
    if "y" in arrays:
        arrays["y"] = arrays["y"].reshape(1 if arrays["y"].size == 1 else (1, arrays["y"].size))
    if "edge_index" in arrays and not arrays["edge_index"].size:
        arrays["edge_index"] = np.zeros((2, 0), np.int64)
    return arrays


def _has_its_rows(graph: Mapping[str, NDArray[Any]], name: str) -> bool:
    if name in ("x", "edge_index"):
        return True
    return name in graph and len(graph[name]) == (graph["edge_index"].shape[1] if name.startswith("edge_") else 1)


def _misfit(graph: Mapping[str, NDArray[Any]], first: Mapping[str, NDArray[Any]]) -> str | None:
    """Why `graph` cannot be packed with `first`."""
    if "x" not in graph or graph["x"].ndim > 2:
        return "has no node features x of the shape [nodes, features]"
    if "edge_index" not in graph or graph["edge_index"].shape[:-1] != (2,):
        return "has no edge_index of the shape [2, edges]"
    for name in ("x", "edge_attr", "edge_weight", "y"):
        if (name in graph) != (name in first):
            return f"{'has' if name in graph else 'lacks'} {name}, unlike graph 0"
        if name in graph and not (_has_its_rows(graph, name) and graph[name].ndim <= 2):
            return f"has an {name} that is not of the shape [edges] or [edges, features]"
        if name in graph and graph[name].shape[1:] != first[name].shape[1:]:
            return f"differs from graph 0 in the width of {name}"
    return None


def one_hot_degrees(graphs: GraphSet, most: int | None = None) -> Tensor:
    """Node features from the number of edges that leave each node: [nodes, most], where the last is "or more"."""
    batch = graphs.only().batch(range(len(graphs)))
    degrees = torch.bincount(batch.edge_index[0], minlength=len(batch.batch))
    width = most or int(degrees.max()) + 1
    return torch.eye(width)[degrees.clamp(max=width - 1)]


def keep_edges(batch: Batch, kept: Tensor) -> Batch:
    """`batch` with all its nodes and only the edges numbered `kept`, which must be in ascending order."""
    fields = {name: field for name, field in batch.items() if name not in ("batch", "ptr")}
    for name, field in fields.items():
        if name == "edge_index":
            fields[name] = field.gather(1, kept.expand(2, -1))
        elif name.startswith("edge_"):
            fields[name] = field.index_select(0, kept)
    return _as_batch(fields, batch.batch, batch.ptr, torch.searchsorted(kept, batch._slice_dict["edge_index"]))


@dataclass(frozen=True)
class _Rows:
    index: Tensor  # [rows] where each row of the batch lies in the set
    graph: Tensor  # [rows] which graph of the batch it belongs to
    ptr: Tensor  # [graphs + 1] where each graph starts in the batch


def _plan(starts: NDArray[np.int64], counts: NDArray[np.int64]) -> NDArray[np.int64]:
    """Each graph's start in the batch, its rows, and how far they move: [3, graphs + 1]."""
    plan = np.zeros((3, len(counts) + 1), dtype=np.int64)
    plan[0, 1:], plan[1, :-1] = counts.cumsum(), counts
    plan[2, :-1] = starts - plan[0, :-1]
    return plan


def _rows(plan: Tensor, total: int) -> _Rows:
    ptr, sizes, shifts = plan
    graph = torch.repeat_interleave(sizes, output_size=total)
    return _Rows(shifts.index_select(0, graph).add_(torch.arange(total, device=plan.device)), graph, ptr)


def _by_level(name: str, node: Tensor, edge: Tensor, graph: Tensor) -> Tensor:
    return node if name == "x" else edge if name.startswith("edge_") else graph


def _as_batch(fields: dict[str, Tensor], graph: Tensor, node_ptr: Tensor, edge_ptr: Tensor) -> Batch:
    batch = _new_batch()()
    batch.stores[0].update(fields, batch=graph, ptr=node_ptr)
    # What `Batch.from_data_list` leaves behind, so that `to_data_list` and indexing work.
    batch._num_graphs = count = len(node_ptr) - 1
    graph_ptr = torch.arange(count + 1, device=graph.device)
    batch._slice_dict = {name: _by_level(name, node_ptr, edge_ptr, graph_ptr) for name in fields}
    batch._inc_dict = dict.fromkeys(fields) | {"edge_index": node_ptr[:-1]}
    return batch


@cache
def _new_batch() -> Callable[[], Batch]:
    """`Batch()` defines a class at every call; copying an empty one is several times faster."""
    from torch_geometric.data import Batch

    empty = Batch()
    return lambda: copy.copy(empty)
