"""pool(x, graph, graphs, how): the "sum", "mean" or "max" of each graph's rows, and zeros for a graph without any.

x [nodes, d], graph [nodes] -> [graphs, d]. Tied maxima share their gradient.
"""

import numpy as np
import torch
from torch import Tensor

from .bridge import ONE, ZERO, Array, Kernel, jit, require, require_indices

POOLINGS = ("sum", "mean", "max")
SUM, MEAN, MAX = range(3)


def reference(x: Tensor, graph: Tensor, graphs: int, how: int) -> Tensor:
    """Pooling in plain PyTorch."""
    sizes = x.new_zeros(graphs, 1).index_add(0, graph, x.new_ones(len(x), 1))
    if how == MAX:
        peaks = x.new_full((graphs, x.size(1)), -torch.inf)
        return peaks.scatter_reduce(0, graph.unsqueeze(1).expand_as(x), x, "amax").masked_fill(sizes == 0, 0)
    sums = x.new_zeros(graphs, x.size(1)).index_add(0, graph, x)
    return sums if how == SUM else sums / sizes.clamp(min=1)


@jit
def forward(x: Array, graph: Array, graphs: int, how: int) -> tuple[Array, Array, Array]:
    """The compiled form of `reference`."""
    require(len(graph) == len(x))
    require_indices(graph, graphs)
    width = x.shape[1]
    out, sizes = np.zeros((graphs, width), np.float32), np.zeros(graphs, np.float32)
    for v in range(len(x)):
        g = np.uint64(graph[v])
        if how == MAX and sizes[g]:
            for k in range(width):
                out[g, k] = np.maximum(out[g, k], x[v, k])
        else:
            for k in range(width):
                out[g, k] += x[v, k]
        sizes[g] += ONE
    if how == MEAN:
        for i in range(graphs):
            for k in range(width):
                out[i, k] /= max(sizes[i], ONE)
    return out.copy(), out, sizes


@jit
def backward(
    grad: Array, wanted: Array, x: Array, graph: Array, graphs: int, how: int, out: Array, sizes: Array
) -> tuple[Array]:
    """The gradient of `forward` by x. Nodes that tie for a maximum share it."""
    width = x.shape[1]
    d_x, ties = np.empty_like(x), np.zeros_like(out)
    if how == MAX:
        for v in range(len(x)):
            g = np.uint64(graph[v])
            for k in range(width):
                ties[g, k] += np.float32(x[v, k] == out[g, k])
    for v in range(len(x)):
        g = np.uint64(graph[v])
        if how == MAX:
            for k in range(width):
                share = grad[g, k] / ties[g, k]
                d_x[v, k] = share if x[v, k] == out[g, k] else ZERO
        else:
            factor = ONE / sizes[g] if how == MEAN else ONE
            for k in range(width):
                d_x[v, k] = factor * grad[g, k]
    return (d_x,)


_kernel = Kernel(reference, forward, backward)


def pool(x: Tensor, graph: Tensor, graphs: int, how: str) -> Tensor:
    """The "sum", "mean" or "max" of each graph's rows: x [nodes, width], graph [nodes] -> [graphs, width]."""
    return _kernel(x, graph, graphs, POOLINGS.index(how))
