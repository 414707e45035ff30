"""normalise(x, weight, bias, running, runs, training, momentum, relu): BatchNorm within each run of rows, and its ReLU.

x [rows, d], weight and bias [runs, d], running [runs, 2, d] (mean and variance) -> [rows, d]
In training the run's own statistics are used, and `running` is updated in place if it has two rows or more.
"""

import numpy as np
import torch
from torch import Tensor

from .bridge import ONE, ZERO, Array, Kernel, Segments, jit, require

EPSILON = 1e-5


def reference(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    running: Tensor,
    runs: Segments,
    training: bool,
    momentum: float,
    relu: bool,
) -> Tensor:
    if training:
        sizes = runs.sizes.unsqueeze(1).clamp(min=1)
        mean = runs.sum(x) / sizes
        centred = x - runs.spread(mean)
        variance = runs.sum(centred.square()) / sizes
        with torch.no_grad():
            seen = torch.stack([mean, variance * sizes / (sizes - 1).clamp(min=1)], 1)
            running += momentum * (sizes > 1).unsqueeze(2) * (seen - running)
    else:
        centred, variance = x - runs.spread(running[:, 0]), running[:, 1]
    out = torch.addcmul(runs.spread(bias), centred, runs.spread(weight * (variance + EPSILON).rsqrt()))
    return out.relu() if relu else out


@jit
def _measure(rows: Array, mean: Array, variance: Array) -> None:
    count, width = rows.shape
    mean[:], variance[:] = 0, 0
    for i in range(count):
        for k in range(width):
            mean[k] += rows[i, k]
    mean /= np.float32(max(count, 1))
    for i in range(count):
        for k in range(width):
            deviation = rows[i, k] - mean[k]
            variance[k] += deviation * deviation
    variance /= np.float32(max(count, 1))


@jit
def forward(
    x: Array, weight: Array, bias: Array, running: Array, ptr: Array, training: bool, momentum: float, relu: bool
) -> tuple[Array, Array]:
    require(x.shape == (ptr[-1], weight.shape[1]) and len(ptr) == len(weight) + 1)
    width = x.shape[1]
    out, used, scale = np.empty_like(x), running.copy(), np.empty(width, np.float32)
    floor = ZERO if relu else np.float32(-np.inf)
    for m in range(len(weight)):
        rows, result, mean, variance = x[ptr[m] : ptr[m + 1]], out[ptr[m] : ptr[m + 1]], used[m, 0], used[m, 1]
        count = len(rows)
        if training:
            _measure(rows, mean, variance)
        for k in range(width):
            scale[k] = weight[m, k] / np.sqrt(variance[k] + np.float32(EPSILON))
        if training and count > 1:
            for k in range(width):
                running[m, 0, k] += momentum * (mean[k] - running[m, 0, k])
                running[m, 1, k] += momentum * (variance[k] * count / (count - 1) - running[m, 1, k])
        for i in range(count):
            for k in range(width):
                value = (rows[i, k] - mean[k]) * scale[k] + bias[m, k]
                result[i, k] = floor if value < floor else value
    return out, used


@jit
def backward(
    grad: Array,
    wanted: Array,
    x: Array,
    weight: Array,
    bias: Array,
    running: Array,
    ptr: Array,
    training: bool,
    momentum: float,
    relu: bool,
    used: Array,
) -> tuple[Array, ...]:
    width = x.shape[1]
    d_x, d_weight, d_bias = np.empty_like(x), np.zeros_like(weight), np.zeros_like(bias)
    scale, offset, slope = np.empty(width, np.float32), np.zeros(width, np.float32), np.zeros(width, np.float32)
    floor = ZERO if relu else np.float32(-np.inf)
    for m in range(len(weight)):
        rows, above, result = x[ptr[m] : ptr[m + 1]], grad[ptr[m] : ptr[m + 1]], d_x[ptr[m] : ptr[m + 1]]
        mean, count = used[m, 0], len(rows)
        for k in range(width):
            scale[k] = weight[m, k] / np.sqrt(used[m, 1, k] + np.float32(EPSILON))
        for i in range(count):
            for k in range(width):
                g = above[i, k]
                result[i, k] = g if (rows[i, k] - mean[k]) * scale[k] + bias[m, k] > floor else ZERO
            for k in range(width):
                g, centred = result[i, k], rows[i, k] - mean[k]
                d_bias[m, k] += g
                d_weight[m, k] += g * centred
        for k in range(width):
            inverse = ONE / np.sqrt(used[m, 1, k] + np.float32(EPSILON))
            d_weight[m, k] *= inverse
            if training:
                offset[k] = d_bias[m, k] / count
                slope[k] = d_weight[m, k] * inverse / count
        for i in range(count):
            for k in range(width):
                result[i, k] = scale[k] * (result[i, k] - offset[k] - (rows[i, k] - mean[k]) * slope[k])
    return d_x, d_weight, d_bias


normalise = Kernel(reference, forward, backward)
