"""Dense layers. Their parameters and buffers have a leading member axis, which layout.py explains."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from .kernels import Segments, linear, normalise
from .kernels.matmul import is_left_to_blas
from .layout import MemberAxis, drawn, member_rows


class Linear(MemberAxis):
    """x·W + b, initialised as `torch.nn.Linear` is: [rows, inputs] -> [rows, outputs]."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        bound = inputs**-0.5
        self.weight = nn.Parameter(torch.empty(1, inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(1, outputs).uniform_(-bound, bound))

    def forward(self, x: Tensor, members: Segments | None = None) -> Tensor:
        weight = self.weight
        count, *shape = weight.shape
        # Where one matrix goes to BLAS anyway, PyTorch's call of it is faster than the kernel's.
        apply = linear.reference if count == 1 and is_left_to_blas(*shape) else linear
        return apply(x, weight, self.bias, members or member_rows(x, self))


class Normalising(MemberAxis):
    """A layer with running BatchNorm statistics."""

    running: Tensor

    def __init__(self, *shape: int) -> None:
        super().__init__()
        self.momentum = 0.1
        self.register_buffer("running", torch.stack([torch.zeros(1, *shape), torch.ones(1, *shape)], -2))


class BatchNorm(Normalising):
    """`torch.nn.BatchNorm1d`, with a ReLU after it if asked. Unlike that, it accepts a batch of one row or none."""

    def __init__(self, width: int, relu: bool = False) -> None:
        super().__init__(width)
        self.weight = nn.Parameter(torch.ones(1, width))
        self.bias = nn.Parameter(torch.zeros(1, width))
        self.relu = relu

    def forward(self, x: Tensor, members: Segments | None = None) -> Tensor:
        weight = self.weight
        members = members or member_rows(x, self)
        return normalise(x, weight, self.bias, self.running, members, self.training, self.momentum, self.relu)


def batch_norms(model: nn.Module) -> list[Any]:
    """The modules of `model` that keep running statistics, ours and PyTorch's."""
    return [module for module in model.modules() if isinstance(module, Normalising | nn.BatchNorm1d)]


@contextmanager
def momentum(norms: list[Any], value: float) -> Iterator[None]:
    """Inside this block a batch moves the running statistics by `value`: 0 leaves them, 1 replaces them."""
    before = [norm.momentum for norm in norms]
    for norm in norms:
        norm.momentum = value
    try:
        yield
    finally:
        for norm, old in zip(norms, before, strict=True):
            norm.momentum = old


@torch.no_grad()
def estimate_statistics(model: nn.Module, batches: Iterable[Any]) -> None:
    """Replace the BatchNorm statistics by their cumulative average over `batches`, with dropout off."""
    norms = batch_norms(model.eval())
    for norm in norms:
        norm.train()
    for count, batch in enumerate(batches, 1):
        with momentum(norms, 1 / count):
            model(batch)
    model.eval()


class Dropout(nn.Module):
    """Dropout that takes four decisions from each random number, since drawing them is what costs time on a CPU."""

    LEVELS = 2**16

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.dropped = min(round(rate * self.LEVELS), self.LEVELS - 1)

    @property
    def active(self) -> bool:
        """Whether it drops anything now."""
        return self.training and self.dropped > 0

    def forward(self, x: Tensor, members: Segments | None = None) -> Tensor:
        if not self.active:
            return x
        kept = drawn(_random_shorts, x, members).to(x.dtype).ge_(self.dropped - self.LEVELS // 2)
        return x * kept.mul_(self.LEVELS / (self.LEVELS - self.dropped))


def _random_shorts(like: Tensor) -> Tensor:
    bits = torch.empty((like.numel() + 3) // 4, dtype=torch.int64, device=like.device).random_(-(2**63), None)
    return bits.view(torch.int16)[: like.numel()].view(like.shape)


class MLP(nn.Module):
    """Linear, BatchNorm if asked, ReLU, dropout, linear: [rows, inputs] -> [rows, outputs]."""

    def __init__(self, inputs: int, hidden: int, outputs: int, norm: bool = False, dropout: float = 0.0) -> None:
        super().__init__()
        self.first = Linear(inputs, hidden)
        self.norm = BatchNorm(hidden, relu=True) if norm else None
        self.dropout = Dropout(dropout)
        self.second = Linear(hidden, outputs)

    def forward(self, x: Tensor, members: Segments | None = None) -> Tensor:
        members = members or member_rows(x, self)
        x = self.first(x, members)
        x = self.norm(x, members) if self.norm else x.relu()
        return self.second(self.dropout(x, members), members)
