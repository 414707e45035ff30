"""edge_mlp(h, w1, b1, w2, b2, edge_index, nodes, edges): s_uv = ReLU([h_u ‖ h_v]·w1 + b1)·w2 + b2.

h [nodes, d], w1 [members, 2d, hidden], b1 [members, hidden], w2 [members, hidden, 1], b2 [members, 1] -> [edges]

The twin never builds the [edges, hidden] activations. It takes blocks of edges that fit the cache, multiplies
each distinct source and target by its half of w1 once, and keeps only which units were active. Its backward pass
skips edges without a gradient, which under top-r is most of them.
"""

import numpy as np
import torch
from torch import Tensor

from .bridge import ZERO, Array, Kernel, Segments, jit, require, require_indices
from .linear import reference as linear
from .matmul import add_outer_products, set_product, transposed

BLOCK = 256


def reference(
    h: Tensor, w1: Tensor, b1: Tensor, w2: Tensor, b2: Tensor, edge_index: Tensor, nodes: Segments, edges: Segments
) -> Tensor:
    """A two-layer MLP on [h_u ‖ h_v] in plain PyTorch: [nodes, width] -> [edges]."""
    for_source, for_target = w1.chunk(2, dim=1)
    hidden = linear(h, for_source, b1, nodes).index_select(0, edge_index[0])
    hidden = hidden + linear(h, for_target, torch.zeros_like(b1), nodes).index_select(0, edge_index[1])
    return linear(hidden.relu(), w2, b2, edges).squeeze(1)


@jit
def _distinct(h: Array, ends: Array, block: Array, scratch: Array) -> tuple[Array, Array, Array]:
    """The distinct nodes among ends[block], their rows of h, and each edge's place among them."""
    nodes, places, count = np.empty(len(block), np.uint64), np.empty(len(block), np.uint64), 0
    for i in range(len(block)):
        node = np.uint64(ends[block[i]])
        if scratch[node] < 0:
            scratch[node], nodes[count] = count, node
            count += 1
        places[i] = scratch[node]
    rows = np.empty((count, h.shape[1]), np.float32)
    for i in range(count):
        node = nodes[i]
        scratch[node] = -1
        for k in range(h.shape[1]):
            rows[i, k] = h[node, k]
    return nodes[:count], rows, places


@jit
def forward(
    h: Array, w1: Array, b1: Array, w2: Array, b2: Array, edge_index: Array, node_ptr: Array, ptr: Array
) -> tuple[Array, Array]:
    """The compiled form of `reference`."""
    width, hidden = h.shape[1], w1.shape[2]
    require(w1.shape[1] == 2 * width and ptr[-1] == edge_index.shape[1] and len(ptr) == len(w1) + 1)
    require_indices(edge_index, len(h))
    scores, active = np.empty(ptr[-1], np.float32), np.empty((ptr[-1], hidden), np.bool_)
    scratch = np.full(len(h), -1)
    left, right = np.empty((BLOCK, hidden), np.float32), np.empty((BLOCK, hidden), np.float32)
    for m in range(len(w1)):
        bias, output = b1[m], w2[m].ravel()
        for start in range(ptr[m], ptr[m + 1], BLOCK):
            block = np.arange(start, min(start + BLOCK, ptr[m + 1]))
            _, sources, source_places = _distinct(h, edge_index[0], block, scratch)
            _, targets, target_places = _distinct(h, edge_index[1], block, scratch)
            set_product(left[: len(sources)], sources, w1[m, :width])
            set_product(right[: len(targets)], targets, w1[m, width:])
            for i in range(len(block)):
                j, u, v, total = np.uint64(block[i]), source_places[i], target_places[i], ZERO
                for k in range(hidden):
                    value = left[u, k] + right[v, k] + bias[k]
                    total += (ZERO if value < ZERO else value) * output[k]
                    active[j, k] = value > ZERO
                scores[j] = total + b2[m, 0]
    return scores, active


@jit
def backward(
    grad: Array,
    wanted: Array,
    h: Array,
    w1: Array,
    b1: Array,
    w2: Array,
    b2: Array,
    edge_index: Array,
    node_ptr: Array,
    ptr: Array,
    active: Array,
) -> tuple[Array, ...]:
    """The gradients of `forward` by h and by the weights and biases."""
    width, hidden = h.shape[1], w1.shape[2]
    d_h, d_w1, d_b1 = np.zeros_like(h), np.zeros_like(w1), np.zeros_like(b1)
    d_w2, d_b2 = np.empty_like(w2), np.empty_like(b2)
    scratch = np.full(len(h), -1)
    for m in range(len(w1)):
        output = w2[m].ravel()
        back = transposed(w1[m, :width] * output), transposed(w1[m, width:] * output)
        live = np.flatnonzero(grad[ptr[m] : ptr[m + 1]]) + ptr[m]
        for start in range(0, len(live), BLOCK):
            block = live[start : start + BLOCK]
            for side in range(2):
                nodes, rows, places = _distinct(h, edge_index[side], block, scratch)
                d_hidden = np.zeros((len(rows), hidden), np.float32)
                for i in range(len(block)):
                    j, place = np.uint64(block[i]), places[i]
                    g = grad[j]
                    for k in range(hidden):
                        d_hidden[place, k] += g * np.float32(active[j, k])
                add_outer_products(d_w1[m, side * width : (side + 1) * width], rows, d_hidden)
                d_rows = np.empty_like(rows)
                set_product(d_rows, d_hidden, back[side])
                for i in range(len(rows)):
                    node = nodes[i]
                    for k in range(width):
                        d_h[node, k] += d_rows[i, k]
                    if side == 0:
                        for k in range(hidden):
                            d_b1[m, k] += d_hidden[i, k]
        # So far d_w1 and d_b1 lack the factor w2. As ReLU(a) = active·a, they also give w2's own gradient.
        d_output = d_b1[m] * b1[m]
        for i in range(2 * width):
            for k in range(hidden):
                d_output[k] += d_w1[m, i, k] * w1[m, i, k]
                d_w1[m, i, k] *= output[k]
        for k in range(hidden):
            d_w2[m, k, 0] = d_output[k]
            d_b1[m, k] *= output[k]
        d_b2[m, 0] = grad[ptr[m] : ptr[m + 1]].sum()
    return d_h, d_w1, d_b1, d_w2, d_b2


edge_mlp = Kernel(reference, forward, backward)
