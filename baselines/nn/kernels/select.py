"""Choosing edges, and the subgraph that they form.

top_edges(scores, graph, quota)   marks the quota[g] best edges of each graph g, ties to the earlier edge
induce(edge_index, chosen, nodes) numbers of the chosen edges and of their ends, and those edges renumbered
"""

import numpy as np
import torch
from torch import Tensor

from .bridge import Array, Kernel, jit, require, require_indices


def top_reference(scores: Tensor, graph: Tensor, quota: Tensor) -> tuple[Tensor]:
    """Which edges are among their graph's `quota` best, in plain PyTorch: [edges] -> boolean [edges]."""
    order = scores.argsort(descending=True, stable=True)
    graph, by_graph = graph[order].sort(stable=True)
    rank = torch.arange(len(graph), device=graph.device) - torch.searchsorted(graph, graph)
    return (torch.empty_like(graph, dtype=torch.bool).index_copy_(0, order[by_graph], rank < quota[graph]),)


@jit
def top_forward(scores: Array, graph: Array, quota: Array) -> tuple[Array]:
    """The compiled form of `top_reference`."""
    require(len(scores) == len(graph))
    require_indices(graph, len(quota))
    ptr = np.zeros(len(quota) + 1, np.int64)
    for g in graph:
        ptr[g + 1] += 1
    ptr = ptr.cumsum()
    order, values, filled = np.empty_like(graph), np.empty_like(scores), ptr.copy()
    for j, g in enumerate(graph):
        order[filled[g]], values[filled[g]] = j, scores[j]
        filled[g] += 1

    chosen = np.zeros(len(scores), np.bool_)
    for g in range(len(quota)):
        scores, edges = values[ptr[g] : ptr[g + 1]], order[ptr[g] : ptr[g + 1]]
        left = min(quota[g], len(scores))
        if left > 0:
            bar = _largest(scores.copy(), left - 1)
            for value in scores:
                left -= value > bar
            for i in range(len(scores)):
                tied = scores[i] == bar and left > 0
                left -= tied
                chosen[edges[i]] = (scores[i] > bar) | tied
    return (chosen,)


@jit
def _largest(values: Array, rank: int) -> float:
    """Quickselect without branches on the data, which for a graph's few edges is several times np.partition's speed."""
    low, high = 0, len(values)
    while True:
        pivot, above = values[(low + high) // 2], low
        for i in range(low, high):
            value = values[i]
            values[i], values[above] = values[above], value
            above += value > pivot
        if rank < above:
            high = above
            continue
        low = above
        for i in range(above, high):
            value = values[i]
            values[i], values[low] = values[low], value
            low += not value < pivot
        if rank < low:
            return pivot


def induce_reference(edge_index: Tensor, chosen: Tensor, nodes: int) -> tuple[Tensor, Tensor, Tensor]:
    """The chosen edges and the nodes that they touch, numbered anew, in plain PyTorch."""
    edges = chosen.nonzero().squeeze(1)
    ends = edge_index[:, edges]
    used = chosen.new_zeros(nodes).index_fill_(0, ends.flatten(), True)
    return edges, used.nonzero().squeeze(1), (used.cumsum(0) - 1)[ends]


@jit
def induce_forward(edge_index: Array, chosen: Array, nodes: int) -> tuple[Array, Array, Array]:
    """The compiled form of `induce_reference`."""
    require(len(chosen) == edge_index.shape[1])
    require_indices(edge_index, nodes)
    edges, number = np.flatnonzero(chosen), np.zeros(nodes, np.int64)
    for j in edges:
        number[edge_index[0, j]] = number[edge_index[1, j]] = 1
    used = np.flatnonzero(number)
    for i, node in enumerate(used):
        number[node] = i
    ends = np.empty((2, len(edges)), np.int64)
    for i, j in enumerate(edges):
        ends[0, i], ends[1, i] = number[edge_index[0, j]], number[edge_index[1, j]]
    return edges, used, ends


top_edges = Kernel(top_reference, top_forward)
induce = Kernel(induce_reference, induce_forward)
