"""Operations on a batch's structure: the top-r split, and pairing an edge with its reverse."""

from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from .kernels import induce, top_edges


class Graphs(Protocol):
    """The part of a PyG `Batch` that layers read."""

    x: Tensor
    edge_index: Tensor
    edge_attr: Tensor | None
    batch: Tensor
    ptr: Tensor
    num_graphs: int


@dataclass
class Subgraph:
    """Some edges of a batch and their ends. It has all the batch's graphs, though some may be empty."""

    x: Tensor
    edge_index: Tensor
    edge_attr: Tensor | None
    batch: Tensor
    ptr: Tensor
    num_graphs: int
    edges: Tensor  # which edges of the batch these are
    nodes: Tensor


def edge_graph(graphs: Graphs) -> Tensor:
    """The graph that each edge belongs to: [edges]."""
    return graphs.batch.index_select(0, graphs.edge_index[0])


def top_r(graphs: Graphs, scores: Tensor, ratio: float) -> Tensor:
    """Mark each graph's ⌈r·|E|⌉ best edges, ties to the earlier edge: [edges] -> [edges], boolean.

    The product is taken in float64: in float32, r = 0.6 keeps 31 edges of 50.
    """
    graph = edge_graph(graphs)
    sizes = torch.zeros(graphs.num_graphs, dtype=torch.long, device=graph.device)
    sizes.scatter_add_(0, graph, torch.ones_like(graph))
    # The margin is for products such as 0.55·100, which come out a hair above the whole number.
    quota = (sizes.double() * ratio - 1e-9).ceil().long()
    return top_edges(scores.detach(), graph, quota)[0]


def subgraph(graphs: Graphs, chosen: Tensor, x: Tensor) -> Subgraph:
    """The edges marked `chosen`, without the nodes that they leave edgeless, and with `x` as node features."""
    edges, nodes, edge_index = induce(graphs.edge_index, chosen, len(x))
    edge_attr = None if graphs.edge_attr is None else graphs.edge_attr.index_select(0, edges)
    batch, ptr = graphs.batch.index_select(0, nodes), torch.searchsorted(nodes, graphs.ptr)
    return Subgraph(x.index_select(0, nodes), edge_index, edge_attr, batch, ptr, graphs.num_graphs, edges, nodes)


def reverse_edges(edge_index: Tensor, nodes: int) -> Tensor:
    """For graphs that store every edge both ways, the number of each edge's reverse: [2, edges] -> [edges]."""
    source, target = edge_index
    forwards, backwards = (source * nodes + target).argsort(stable=True), (target * nodes + source).argsort(stable=True)
    return torch.empty_like(forwards).index_copy_(0, forwards, backwards)


def both_ways(graphs: Graphs, values: Tensor) -> Tensor:
    """The mean of each edge's value and its reverse's: [edges] -> [edges]."""
    return (values + values.index_select(0, reverse_edges(graphs.edge_index, len(graphs.batch)))) / 2
