"""gcn_stack(h, w, weight, vectors, running, edge_index, scale, members, training, momentum): all layers of a GCN.

h [nodes, d], w [edges] or empty, weight [members, depth, d, d], running [members, depth, 2, d] -> [nodes, d]
vectors [members, depth, 4, d] are each layer's bias, root, and BatchNorm weight and bias.

In a narrow network the calls cost more than the arithmetic. The twin is one call for all layers, and finishes
one member while its rows are in the cache.
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from .aggregate import gcn_aggregate, gcn_own, gcn_own_back, send, send_back
from .bridge import Array, Kernel, Segments, jit, require, require_indices
from .linear import affine_back, linear
from .matmul import set_affine
from .normalise import normalise, standardise, standardise_back

BIAS, ROOT, GAIN, SHIFT = range(4)
MAPPED, SUMMED, NORMED = range(3)


def layer_by_layer(
    h: Tensor,
    w: Tensor,
    weight: Tensor,
    vectors: Tensor,
    running: Tensor,
    edge_index: Tensor,
    scale: Tensor,
    members: Segments,
    training: bool,
    momentum: float,
    edge_terms: Sequence[Tensor] = (),
    dropout: Callable[[Tensor], Tensor] = lambda h: h,
) -> Tensor:
    """The reference. It also serves networks with edge features or dropout."""
    depth = weight.size(1)
    for layer, (matrix, layer_vectors) in enumerate(zip(weight.unbind(1), vectors.unbind(1), strict=True)):
        bias, root, gain, shift = layer_vectors.unbind(1)
        e = edge_terms[layer] if edge_terms else h.new_empty(0, 0)
        h = gcn_aggregate(linear(h, matrix, bias, members), e, w, root, edge_index, scale, members)
        statistics = running[:, layer].clone()
        h = dropout(normalise(h, gain, shift, statistics, members, training, momentum, layer < depth - 1))
        if training:
            with torch.no_grad():
                running[:, layer] = statistics
    return h


@jit
def _member_edges(edge_index: Array, ptr: Array, m: int) -> tuple[int, int, Array]:
    """Where a member's edges start and end, and those edges in its own numbering."""
    first, last = np.searchsorted(edge_index[0], ptr[m]), np.searchsorted(edge_index[0], ptr[m + 1])
    local_edges = np.empty((2, last - first), np.int64)
    for side in range(2):
        for j in range(last - first):
            local_edges[side, j] = edge_index[side, first + j] - ptr[m]
    return first, last, local_edges


@jit
def forward(
    h: Array,
    w: Array,
    weight: Array,
    vectors: Array,
    running: Array,
    edge_index: Array,
    scale: Array,
    ptr: Array,
    training: bool,
    momentum: float,
) -> tuple[Array, Array, Array]:
    """All layers of a GCN in one compiled call, member by member: [nodes, width] -> [nodes, width]."""
    members, depth, width, _ = weight.shape
    require(h.shape == (ptr[-1], width) and len(scale) == len(h) and len(ptr) == members + 1)
    require(len(w) == 0 or len(w) == edge_index.shape[1])
    require_indices(edge_index, len(h))
    out, saved, used = np.empty_like(h), np.empty((3 * depth - 1, len(h), width), np.float32), running.copy()
    no_terms = np.empty((0, 0), np.float32)
    for m in range(members):
        low, high = ptr[m], ptr[m + 1]
        first, last, edges = _member_edges(edge_index, ptr, m)
        x = h[low:high]
        for layer in range(depth):
            layer_vectors, relu = vectors[m, layer], layer < depth - 1
            mapped, summed = saved[3 * layer + MAPPED, low:high], saved[3 * layer + SUMMED, low:high]
            set_affine(mapped, x, weight[m, layer], layer_vectors[BIAS])
            gcn_own(summed, mapped, layer_vectors[ROOT], scale[low:high])
            send(summed, mapped, no_terms, w[first:last], edges, scale[low:high])
            x = saved[3 * layer + NORMED, low:high] if relu else out[low:high]
            standardise(
                x,
                summed,
                layer_vectors[GAIN],
                layer_vectors[SHIFT],
                running[m, layer],
                used[m, layer],
                training,
                momentum,
                relu,
            )
    return out, saved, used


@jit
def backward(
    grad: Array,
    wanted: Array,
    h: Array,
    w: Array,
    weight: Array,
    vectors: Array,
    running: Array,
    edge_index: Array,
    scale: Array,
    ptr: Array,
    training: bool,
    momentum: float,
    saved: Array,
    used: Array,
) -> tuple[Array, ...]:
    """The gradients of `forward` by h, the edge weights and the parameters."""
    members, depth = weight.shape[:2]
    d_h, d_w, d_weight, d_vectors = np.empty_like(h), np.zeros_like(w), np.zeros_like(weight), np.zeros_like(vectors)
    no_terms = np.empty((0, 0), np.float32)
    for m in range(members):
        low, high = ptr[m], ptr[m + 1]
        first, last, edges = _member_edges(edge_index, ptr, m)
        g, d_x = grad[low:high], d_h[low:high]
        d_summed, d_mapped = np.empty_like(d_x), np.empty_like(d_x)
        for layer in range(depth - 1, -1, -1):
            layer_vectors, d_layer_vectors, relu = vectors[m, layer], d_vectors[m, layer], layer < depth - 1
            mapped, summed = saved[3 * layer + MAPPED, low:high], saved[3 * layer + SUMMED, low:high]
            x = saved[3 * (layer - 1) + NORMED, low:high] if layer else h[low:high]
            standardise_back(
                d_summed,
                d_layer_vectors[GAIN],
                d_layer_vectors[SHIFT],
                g,
                summed,
                layer_vectors[GAIN],
                layer_vectors[SHIFT],
                used[m, layer],
                training,
                relu,
            )
            gcn_own_back(d_mapped, d_layer_vectors[ROOT], d_summed, mapped, layer_vectors[ROOT], scale[low:high])
            send_back(
                d_mapped, no_terms, d_w[first:last], d_summed, mapped, no_terms, w[first:last], edges, scale[low:high]
            )
            affine_back(d_x, d_weight[m, layer], d_layer_vectors[BIAS], d_mapped, x, weight[m, layer], True)
            g = d_x
    return d_h, d_w, d_weight, d_vectors


gcn_stack = Kernel(layer_by_layer, forward, backward)
