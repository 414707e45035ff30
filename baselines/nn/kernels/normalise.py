"""normalise(x, weight, bias, running, runs, training, momentum, relu): BatchNorm within each run of rows, and its ReLU.

x [rows, d], weight and bias [runs, d], running [runs, 2, d] (mean and variance) -> [rows, d]
In training the run's own statistics are used, and `running` is updated in place if it has two rows or more.
"""

import numpy as np
import torch
import torch.nn.functional as F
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
    """BatchNorm within each run of rows, in plain PyTorch: [rows, width] -> [rows, width]."""
    if runs.count == 1 and len(x) > 1:
        out = F.batch_norm(x, running[0, 0], running[0, 1], weight[0], bias[0], training, momentum, EPSILON)
        return out.relu() if relu else out
    if training:
        sizes = runs.sizes.unsqueeze(1).clamp(min=1)
        mean = runs.sum(x) / sizes
        centred = x - runs.spread(mean)
        variance = runs.sum(centred.square()) / sizes
        with torch.no_grad():
            seen = torch.stack([mean, variance * sizes / (sizes - 1).clamp(min=1)], 1)
            # Unseen by autograd, as in `F.batch_norm`, which may have saved `running` earlier in this step.
            running.data.add_(momentum * (sizes > 1).unsqueeze(2) * (seen - running))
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
def standardise(
    out: Array,
    x: Array,
    weight: Array,
    bias: Array,
    running: Array,
    used: Array,
    training: bool,
    momentum: float,
    relu: bool,
) -> None:
    """One run. `used` comes as a copy of `running`, and leaves with the statistics that were applied."""
    count, width = x.shape
    mean, variance = used[0], used[1]
    if training:
        _measure(x, mean, variance)
    if training and count > 1:
        for k in range(width):
            running[0, k] += momentum * (mean[k] - running[0, k])
            running[1, k] += momentum * (variance[k] * count / (count - 1) - running[1, k])
    scale, floor = weight * _inverse_deviation(variance), ZERO if relu else np.float32(-np.inf)
    for i in range(count):
        for k in range(width):
            value = (x[i, k] - mean[k]) * scale[k] + bias[k]
            out[i, k] = floor if value < floor else value


@jit
def standardise_back(
    d_x: Array,
    d_weight: Array,
    d_bias: Array,
    grad: Array,
    x: Array,
    weight: Array,
    bias: Array,
    used: Array,
    training: bool,
    relu: bool,
) -> None:
    """d_weight and d_bias come as zeros."""
    count, width = x.shape
    mean, inverse = used[0], _inverse_deviation(used[1])
    scale, floor = weight * inverse, ZERO if relu else np.float32(-np.inf)
    for i in range(count):
        for k in range(width):
            g = grad[i, k]
            d_x[i, k] = g if (x[i, k] - mean[k]) * scale[k] + bias[k] > floor else ZERO
        for k in range(width):
            g, centred = d_x[i, k], x[i, k] - mean[k]
            d_bias[k] += g
            d_weight[k] += g * centred
    offset, slope, share = np.empty_like(mean), np.empty_like(mean), np.float32(training / max(count, 1))
    for k in range(width):
        d_weight[k] *= inverse[k]
        offset[k], slope[k] = share * d_bias[k], share * d_weight[k] * inverse[k]
    for i in range(count):
        for k in range(width):
            d_x[i, k] = scale[k] * (d_x[i, k] - offset[k] - (x[i, k] - mean[k]) * slope[k])


@jit
def _inverse_deviation(variance: Array) -> Array:
    return ONE / np.sqrt(variance + np.float32(EPSILON))


@jit
def forward(
    x: Array, weight: Array, bias: Array, running: Array, ptr: Array, training: bool, momentum: float, relu: bool
) -> tuple[Array, Array]:
    """The compiled form of `reference`."""
    require(x.shape == (ptr[-1], weight.shape[1]) and len(ptr) == len(weight) + 1)
    out, used = np.empty_like(x), running.copy()
    for m in range(len(weight)):
        rows = slice(ptr[m], ptr[m + 1])
        standardise(out[rows], x[rows], weight[m], bias[m], running[m], used[m], training, momentum, relu)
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
    """The gradients of `forward` by x, the weight and the bias."""
    d_x, d_weight, d_bias = np.empty_like(x), np.zeros_like(weight), np.zeros_like(bias)
    for m in range(len(weight)):
        rows = slice(ptr[m], ptr[m + 1])
        standardise_back(
            d_x[rows], d_weight[m], d_bias[m], grad[rows], x[rows], weight[m], bias[m], used[m], training, relu
        )
    return d_x, d_weight, d_bias


normalise = Kernel(reference, forward, backward)
