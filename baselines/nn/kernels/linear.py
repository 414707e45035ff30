"""linear(x, weight, bias, members): each member's rows times its own matrix.

x [rows, in], weight [members, in, out], bias [members, out] -> [rows, out]
"""

import numpy as np
import torch
from torch import Tensor

from .bridge import Array, Kernel, Segments, jit, require
from .matmul import add_outer_products, set_affine, set_product, transposed

BLOCK = 384  # rows of a gradient that stay in the cache while all three of its uses are made


def reference(x: Tensor, weight: Tensor, bias: Tensor, members: Segments) -> Tensor:
    """x·W + b with each member's own W and b, in plain PyTorch: [rows, inputs] -> [rows, outputs]."""
    if members.count == 1:
        return torch.addmm(bias, x, weight[0])
    return members.unpad(torch.baddbmm(bias.unsqueeze(1), members.pad(x), weight))


@jit
def affine_back(d_x: Array, d_weight: Array, d_bias: Array, grad: Array, x: Array, weight: Array, with_x: bool) -> None:
    """Sets d_x if asked, and adds to d_weight and d_bias."""
    back = transposed(weight)
    for start in range(0, len(grad), BLOCK):
        rows = slice(start, start + BLOCK)
        block = grad[rows]
        if with_x:
            set_product(d_x[rows], block, back)
        add_outer_products(d_weight, x[rows], block)
        for i in range(len(block)):
            for k in range(len(d_bias)):
                d_bias[k] += block[i, k]


@jit
def forward(x: Array, weight: Array, bias: Array, ptr: Array) -> tuple[Array]:
    """The compiled form of `reference`."""
    require(x.shape == (ptr[-1], weight.shape[1]) and len(ptr) == len(weight) + 1)
    out = np.empty((len(x), weight.shape[2]), np.float32)
    for m in range(len(weight)):
        set_affine(out[ptr[m] : ptr[m + 1]], x[ptr[m] : ptr[m + 1]], weight[m], bias[m])
    return (out,)


@jit
def backward(grad: Array, wanted: Array, x: Array, weight: Array, bias: Array, ptr: Array) -> tuple[Array, ...]:
    """The gradients of `forward` by x, the weight and the bias."""
    d_x, d_weight, d_bias = np.empty_like(x), np.zeros_like(weight), np.zeros_like(bias)
    for m in range(len(weight)):
        rows = slice(ptr[m], ptr[m + 1])
        affine_back(d_x[rows], d_weight[m], d_bias[m], grad[rows], x[rows], weight[m], wanted[0])
    return d_x, d_weight, d_bias


linear = Kernel(reference, forward, backward)
