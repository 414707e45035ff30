"""The message passing of GCN and GIN. With m_uv = w_uv·ReLU(x_u + e_uv):

gcn_aggregate(x, e, w, root, edge_index, scale, members)   Σ_u s_u·s_v·m_uv + s_v²·ReLU(x_v + root)
gin_aggregate(x, e, w, eps, edge_index, members)           Σ_u m_uv + (1 + eps)·x_v

x [nodes, d], e [edges, d], w [edges], root [members, d], eps [members, 1], s = scale [nodes] -> [nodes, d]
An empty `e` stands for 0 and an empty `w` for 1.
"""

import numpy as np
from torch import Tensor

from .bridge import ONE, ZERO, Array, Kernel, Segments, jit, require, require_indices


def _messages(x: Tensor, e: Tensor, w: Tensor, source: Tensor) -> Tensor:
    messages = x.index_select(0, source)
    messages = (messages + e if len(e) else messages).relu()
    return messages * w.unsqueeze(1) if len(w) else messages


def gcn_reference(
    x: Tensor, e: Tensor, w: Tensor, root: Tensor, edge_index: Tensor, scale: Tensor, members: Segments
) -> Tensor:
    """The GCN aggregation in plain PyTorch: [nodes, width] -> [nodes, width]."""
    source, target = edge_index
    norm = scale[source] * scale[target]
    from_self = (x + members.spread(root)).relu() * scale.square().unsqueeze(1)
    return from_self.index_add(0, target, _messages(x, e, norm * w if len(w) else norm, source))


def gin_reference(x: Tensor, e: Tensor, w: Tensor, eps: Tensor, edge_index: Tensor, members: Segments) -> Tensor:
    """The GIN aggregation in plain PyTorch: [nodes, width] -> [nodes, width]."""
    source, target = edge_index
    return (x * members.spread(1 + eps)).index_add(0, target, _messages(x, e, w, source))


@jit
def send(out: Array, x: Array, e: Array, w: Array, edge_index: Array, scale: Array) -> None:
    """Add each edge's message to its target's row of `out`."""
    edges, width = edge_index.shape[1], x.shape[1]
    require((len(e) == 0 or e.shape == (edges, width)) and (len(w) == 0 or len(w) == edges))
    require_indices(edge_index, len(x))
    for j in range(edges):
        u, v = np.uint64(edge_index[0, j]), np.uint64(edge_index[1, j])
        factor = scale[u] * scale[v] * (w[j] if len(w) else ONE)
        if len(e):
            for k in range(width):
                out[v, k] += factor * max(x[u, k] + e[j, k], ZERO)
        else:
            for k in range(width):
                out[v, k] += factor * max(x[u, k], ZERO)


@jit
def send_back(
    d_x: Array, d_e: Array, d_w: Array, grad: Array, x: Array, e: Array, w: Array, edge_index: Array, scale: Array
) -> None:
    """Sets d_e, and adds to d_x and d_w."""
    width = x.shape[1]
    for j in range(edge_index.shape[1]):
        u, v = np.uint64(edge_index[0, j]), np.uint64(edge_index[1, j])
        norm = scale[u] * scale[v]
        factor = norm * (w[j] if len(w) else ONE)
        total = ZERO
        if len(e):
            for k in range(width):
                value, g = x[u, k] + e[j, k], grad[v, k]
                g = g if value > ZERO else ZERO
                total += g * value
                d_e[j, k] = factor * g
            for k in range(width):
                d_x[u, k] += d_e[j, k]
        else:
            for k in range(width):
                value, g = x[u, k], grad[v, k]
                g = g if value > ZERO else ZERO
                total += g * value
                d_x[u, k] += factor * g
        if len(w):
            d_w[j] += norm * total


@jit
def gcn_own(out: Array, x: Array, root: Array, scale: Array) -> None:
    """Write each node's message to itself, ReLU(x_v + root)/D_v, into `out`."""
    for v in range(len(x)):
        factor = scale[v] * scale[v]
        for k in range(len(root)):
            out[v, k] = factor * max(x[v, k] + root[k], ZERO)


@jit
def gcn_own_back(d_x: Array, d_root: Array, grad: Array, x: Array, root: Array, scale: Array) -> None:
    """The gradients of `gcn_own`, into `d_x` and `d_root`."""
    for v in range(len(x)):
        factor = scale[v] * scale[v]
        for k in range(len(root)):
            g = factor * grad[v, k]
            g = g if x[v, k] + root[k] > ZERO else ZERO
            d_x[v, k] = g
            d_root[k] += g


@jit
def gcn_forward(x: Array, e: Array, w: Array, root: Array, edge_index: Array, scale: Array, ptr: Array) -> tuple[Array]:
    """The compiled form of `gcn_reference`."""
    require(x.shape == (ptr[-1], root.shape[1]) and len(scale) == len(x) and len(ptr) == len(root) + 1)
    out = np.empty_like(x)
    for m in range(len(root)):
        rows = slice(ptr[m], ptr[m + 1])
        gcn_own(out[rows], x[rows], root[m], scale[rows])
    send(out, x, e, w, edge_index, scale)
    return (out,)


@jit
def gcn_backward(
    grad: Array, wanted: Array, x: Array, e: Array, w: Array, root: Array, edge_index: Array, scale: Array, ptr: Array
) -> tuple[Array, ...]:
    """The gradients of `gcn_forward` by x, e, w and root."""
    d_x, d_e, d_w, d_root = np.empty_like(x), np.empty_like(e), np.zeros_like(w), np.zeros_like(root)
    for m in range(len(root)):
        rows = slice(ptr[m], ptr[m + 1])
        gcn_own_back(d_x[rows], d_root[m], grad[rows], x[rows], root[m], scale[rows])
    send_back(d_x, d_e, d_w, grad, x, e, w, edge_index, scale)
    return d_x, d_e, d_w, d_root


@jit
def gin_forward(x: Array, e: Array, w: Array, eps: Array, edge_index: Array, ptr: Array) -> tuple[Array]:
    """The compiled form of `gin_reference`."""
    require(len(x) == ptr[-1] and len(ptr) == len(eps) + 1)
    out = np.empty_like(x)
    for m in range(len(eps)):
        factor = ONE + eps[m, 0]
        for v in range(np.uint64(ptr[m]), np.uint64(ptr[m + 1])):
            for k in range(x.shape[1]):
                out[v, k] = factor * x[v, k]
    send(out, x, e, w, edge_index, np.ones(len(x), np.float32))
    return (out,)


@jit
def gin_backward(
    grad: Array, wanted: Array, x: Array, e: Array, w: Array, eps: Array, edge_index: Array, ptr: Array
) -> tuple[Array, ...]:
    """The gradients of `gin_forward` by x, e, w and ε."""
    d_x, d_e, d_w, d_eps = np.empty_like(x), np.empty_like(e), np.zeros_like(w), np.empty_like(eps)
    for m in range(len(eps)):
        factor, total = ONE + eps[m, 0], 0.0
        for v in range(np.uint64(ptr[m]), np.uint64(ptr[m + 1])):
            row = ZERO
            for k in range(x.shape[1]):
                row += grad[v, k] * x[v, k]
                d_x[v, k] = factor * grad[v, k]
            total += float(row)
        d_eps[m, 0] = total
    send_back(d_x, d_e, d_w, grad, x, e, w, edge_index, np.ones(len(x), np.float32))
    return d_x, d_e, d_w, d_eps


gcn_aggregate = Kernel(gcn_reference, gcn_forward, gcn_backward)
gin_aggregate = Kernel(gin_reference, gin_forward, gin_backward)
