"""linear(x, weight, bias, members): each member's rows times its own matrix.

x [rows, in], weight [members, in, out], bias [members, out] -> [rows, out]
"""

import numpy as np
import torch
from torch import Tensor

from .bridge import Array, Kernel, Segments, jit, require


def reference(x: Tensor, weight: Tensor, bias: Tensor, members: Segments) -> Tensor:
    if members.count == 1:
        return torch.addmm(bias, x, weight[0])
    longest, places = members.padding
    padded = x.new_zeros(members.count * longest, x.size(1)).index_copy(0, places, x)
    out = torch.baddbmm(bias.unsqueeze(1), padded.view(members.count, longest, x.size(1)), weight)
    return out.flatten(0, 1).index_select(0, places)


@jit
def forward(x: Array, weight: Array, bias: Array, ptr: Array) -> tuple[Array]:
    require(x.shape == (ptr[-1], weight.shape[1]) and len(ptr) == len(weight) + 1)
    out = np.empty((len(x), weight.shape[2]), np.float32)
    for m in range(len(weight)):
        rows = out[ptr[m] : ptr[m + 1]]
        if len(rows):
            np.dot(x[ptr[m] : ptr[m + 1]], weight[m], rows)
        for i in range(len(rows)):
            for k in range(rows.shape[1]):
                rows[i, k] += bias[m, k]
    return (out,)


@jit
def backward(grad: Array, wanted: Array, x: Array, weight: Array, bias: Array, ptr: Array) -> tuple[Array, ...]:
    d_x, d_weight, d_bias = np.empty_like(x), np.zeros_like(weight), np.zeros_like(bias)
    for m in range(len(weight)):
        rows = grad[ptr[m] : ptr[m + 1]]
        if len(rows) and wanted[0]:
            np.dot(rows, weight[m].T, d_x[ptr[m] : ptr[m + 1]])
        if len(rows) and wanted[1]:
            np.dot(x[ptr[m] : ptr[m + 1]].T, rows, d_weight[m])
        for i in range(len(rows)):
            for k in range(rows.shape[1]):
                d_bias[m, k] += rows[i, k]
    return d_x, d_weight, d_bias


linear = Kernel(reference, forward, backward)
