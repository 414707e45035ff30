"""Attention along a list of pairs (i, j), with several heads. No compiled twin builds a [pairs, heads, d] tensor.

pair_dots(a, b, pairs)   a_i·b_j for each pair and head: 2 × [rows, heads, d], [2, pairs] -> [pairs, heads]
pair_sums(w, b, pairs)   Σ w·b_j over the pairs of each i: [pairs, heads], [rows, heads, d] -> [rows, heads, d]
pair_softmax(s, pairs, rows)   the softmax over the pairs of each i: [pairs, heads] -> the same
"""

import numpy as np
import torch
from torch import Tensor

from .bridge import ZERO, Array, Kernel, jit, require, require_indices

LOWEST = np.finfo(np.float32).min


def dots_reference(a: Tensor, b: Tensor, pairs: Tensor) -> Tensor:
    """a_u·b_v for each pair and head: [rows, heads, width] twice -> [pairs, heads]."""
    return (a.index_select(0, pairs[0]) * b.index_select(0, pairs[1])).sum(2)


def sums_reference(w: Tensor, b: Tensor, pairs: Tensor) -> Tensor:
    """Σ w_uv·b_v for each row u: [pairs, heads], [rows, heads, width] -> [rows, heads, width]."""
    return torch.zeros_like(b).index_add(0, pairs[0], w.unsqueeze(2) * b.index_select(0, pairs[1]))


def softmax_reference(scores: Tensor, pairs: Tensor, rows: int) -> Tensor:
    """The softmax over each row's pairs: [pairs, heads] -> the same."""
    from torch_geometric.utils import softmax

    return softmax(scores, pairs[0], num_nodes=rows)


@jit
def _dots(a: Array, b: Array, first: Array, second: Array) -> Array:
    out = np.empty((len(first), a.shape[1]), np.float32)
    for p in range(len(first)):
        i, j = np.uint64(first[p]), np.uint64(second[p])
        for head in range(a.shape[1]):
            total = ZERO
            for k in range(a.shape[2]):
                total += a[i, head, k] * b[j, head, k]
            out[p, head] = total
    return out


@jit
def _sums(w: Array, b: Array, first: Array, second: Array) -> Array:
    out = np.zeros_like(b)
    for p in range(len(first)):
        i, j = np.uint64(first[p]), np.uint64(second[p])
        for head in range(b.shape[1]):
            weight = w[p, head]
            for k in range(b.shape[2]):
                out[i, head, k] += weight * b[j, head, k]
    return out


@jit
def dots_forward(a: Array, b: Array, pairs: Array) -> tuple[Array]:
    """The compiled form of `dots_reference`."""
    require(a.shape == b.shape)
    require_indices(pairs, len(a))
    return (_dots(a, b, pairs[0], pairs[1]),)


@jit
def dots_backward(grad: Array, wanted: Array, a: Array, b: Array, pairs: Array) -> tuple[Array, Array]:
    """The gradients of `dots_forward` by a and b."""
    return _sums(grad, b, pairs[0], pairs[1]), _sums(grad, a, pairs[1], pairs[0])


@jit
def sums_forward(w: Array, b: Array, pairs: Array) -> tuple[Array]:
    """The compiled form of `sums_reference`."""
    require(w.shape == (pairs.shape[1], b.shape[1]))
    require_indices(pairs, len(b))
    return (_sums(w, b, pairs[0], pairs[1]),)


@jit
def sums_backward(grad: Array, wanted: Array, w: Array, b: Array, pairs: Array) -> tuple[Array, Array]:
    """The gradients of `sums_forward` by w and b."""
    return _dots(grad, b, pairs[0], pairs[1]), _sums(w, grad, pairs[1], pairs[0])


@jit
def softmax_forward(scores: Array, pairs: Array, rows: int) -> tuple[Array, Array]:
    """The compiled form of `softmax_reference`. The result is also what its backward pass needs."""
    require(len(scores) == pairs.shape[1])
    require_indices(pairs[0], rows)
    heads, first, out = scores.shape[1], pairs[0], np.empty_like(scores)
    peaks, totals = np.full((rows, heads), LOWEST, np.float32), np.zeros((rows, heads), np.float32)
    for p in range(len(first)):
        for head in range(heads):
            peaks[first[p], head] = max(peaks[first[p], head], scores[p, head])
    for p in range(len(first)):
        for head in range(heads):
            out[p, head] = np.exp(scores[p, head] - peaks[first[p], head])
            totals[first[p], head] += out[p, head]
    for p in range(len(first)):
        for head in range(heads):
            out[p, head] /= totals[first[p], head]
    return out, out


@jit
def softmax_backward(grad: Array, wanted: Array, scores: Array, pairs: Array, rows: int, out: Array) -> tuple[Array]:
    """The gradient of `softmax_forward`: out·(grad − Σ out·grad)."""
    heads, first, result = scores.shape[1], pairs[0], np.empty_like(scores)
    means = np.zeros((rows, heads), np.float32)
    for p in range(len(first)):
        for head in range(heads):
            means[first[p], head] += out[p, head] * grad[p, head]
    for p in range(len(first)):
        for head in range(heads):
            result[p, head] = out[p, head] * (grad[p, head] - means[first[p], head])
    return (result,)


pair_softmax = Kernel(softmax_reference, softmax_forward, softmax_backward)
pair_dots = Kernel(dots_reference, dots_forward, dots_backward)
pair_sums = Kernel(sums_reference, sums_forward, sums_backward)
