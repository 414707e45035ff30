"""The choice between a kernel's reference and its compiled twin, and the twin's link to autograd."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from platformdirs import user_cache_path
from torch import Tensor

Array = NDArray[Any]
ZERO = np.float32(0)  # a bare 0.0 would turn compiled arithmetic into float64
ONE = np.float32(1)
LONG_RUN = 100  # rows

_numba_config: Any = numba.config
_reference_only = ContextVar("reference_only", default=False)


@contextmanager
def reference_kernels(only: bool = True) -> Iterator[None]:
    """Run plain PyTorch inside this block."""
    token = _reference_only.set(only or _reference_only.get())
    try:
        yield
    finally:
        _reference_only.reset(token)


@cache
def _cache_dir() -> str:
    """Numba would miss a change to a function that is called from another file, so the folder is named by all."""
    sources = b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py")))
    root = Path(_numba_config.CACHE_DIR or user_cache_path("sugarbench"))
    return str(root / f"kernels-{hashlib.sha256(sources).hexdigest()[:16]}")


def jit(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function` with Numba, with the options and the cache that all kernels share."""
    options: dict[str, Any] = {
        # Sums may be reordered, but NaN keeps its meaning, so that a run that diverges is noticed.
        "fastmath": {"reassoc", "contract", "nsz", "arcp"},
        # A helper left as a call has two copies that order their sums differently, and which of them runs
        # depends on whether this process compiled it or loaded it from the cache.
        "forceinline": True,
        "error_model": "numpy",
    }
    before, _numba_config.CACHE_DIR = _numba_config.CACHE_DIR, _cache_dir()
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # no folder can be written
        return numba.njit(**options)(function)
    finally:
        _numba_config.CACHE_DIR = before


@jit
def require(condition: bool) -> None:
    """Compiled loops do not check their indices, so each kernel checks its arguments first."""
    if not condition:
        raise ValueError("A tensor's shape does not fit the graphs or the layer, or an index is out of range.")


@jit
def require_indices(index: Array, count: int) -> None:
    """Raise unless every index is from 0 to `count` − 1, since compiled code does not check."""
    inside = True
    for value in index.ravel():
        inside &= (value >= 0) & (value < count)
    require(inside)


@dataclass(frozen=True, eq=False)
class Segments:
    """Consecutive runs of a tensor's rows: run s is rows ptr[s] to ptr[s + 1]. Usually a run is one member's."""

    ptr: Tensor
    rows: int
    known_counts: tuple[int, ...] | None = None  # the rows in each run, where asking a GPU can be spared

    @classmethod
    def whole(cls, like: Tensor) -> Segments:
        """All rows of `like` as one run."""
        return cls(_ends(len(like), like.device), len(like), (len(like),))

    @property
    def count(self) -> int:
        """The number of runs."""
        return len(self.ptr) - 1

    @cached_property
    def sizes(self) -> Tensor:
        """The rows in each run: [runs]."""
        return self.ptr.diff()

    @cached_property
    def index(self) -> Tensor:
        """The run that each row belongs to: [rows]."""
        return torch.repeat_interleave(self.sizes, output_size=self.rows)

    @cached_property
    def counts(self) -> tuple[int, ...]:
        """`sizes` as plain numbers. Unless they were known, this waits for a GPU."""
        return self.known_counts or tuple(self.sizes.tolist())

    def pad(self, x: Tensor) -> Tensor:
        """[rows, d] -> [runs, longest run, d], with zeros after the shorter runs. Equal runs need no copy."""
        longest = max(self.counts)
        if longest * self.count > self.rows:
            x = x.new_zeros(self.count * longest, x.size(1)).index_copy(0, self._places, x)
        return x.reshape(self.count, longest, x.size(1))

    def unpad(self, x: Tensor) -> Tensor:
        """The inverse of `pad`."""
        x = x.flatten(0, 1)
        return x.index_select(0, self._places) if len(x) > self.rows else x

    def sum(self, x: Tensor) -> Tensor:
        """[rows, d] -> [runs, d]"""
        if self.count == 1:
            return x.sum(0, keepdim=True)
        if self._are_long:
            return self.pad(x).sum(1)
        return x.new_zeros(self.count, x.size(1)).index_add(0, self.index, x)

    def spread(self, x: Tensor) -> Tensor:
        """[runs, d] -> something that broadcasts to [rows, d]"""
        if self.count == 1:
            return x
        if self._are_long:
            return self.unpad(x.unsqueeze(1).expand(-1, max(self.counts), -1))
        return x.index_select(0, self.index)

    @property
    def _are_long(self) -> bool:
        """On a GPU, adding many rows to one place makes them queue. Padding lets them be summed as a tree."""
        return self.rows > LONG_RUN * self.count

    @cached_property
    def _places(self) -> Tensor:
        shifts = torch.arange(self.count, device=self.ptr.device) * max(self.counts) - self.ptr[:-1]
        return torch.arange(self.rows, device=self.ptr.device) + shifts.index_select(0, self.index)


@lru_cache(maxsize=4096)
def _ends(rows: int, device: torch.device) -> Tensor:
    return torch.arange(2, device=device) * rows


@dataclass(frozen=True)
class Kernel:
    """A function with two implementations, whose differentiable arguments come first.

    `forward(*arrays)` returns the result and whatever else its backward pass needs.
    `backward(grad, wanted, *arrays, *extras)` returns the gradients of the leading arguments, and may leave out
    the work for those not `wanted`. A kernel without `backward` is not differentiable and returns a tuple.
    """

    reference: Callable[..., Any]
    forward: Callable[..., Any]
    backward: Callable[..., Any] | None = None

    def __call__(self, *args: Any) -> Any:
        first = args[0]
        if not first.is_cpu or first.dtype not in (torch.float32, torch.int64) or _reference_only.get():
            return self.reference(*args)
        if self.backward is None:
            return tuple(map(torch.from_numpy, self.forward(*_arrays(args))))
        if torch.is_grad_enabled():
            return _Compiled.apply(self, *args)
        return torch.from_numpy(self.forward(*_arrays(args))[0])


def _arrays(args: tuple[Any, ...]) -> list[Any]:
    return [
        arg.contiguous().numpy() if isinstance(arg, Tensor) else arg.ptr.numpy() if isinstance(arg, Segments) else arg
        for arg in args
    ]


class _Compiled(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, kernel: Kernel, *args: Any) -> Tensor:
        arrays = _arrays(args)
        result, *extras = kernel.forward(*arrays)
        ctx.call = kernel, args, arrays + extras
        # Saved only so that autograd notices if they are changed in place before the backward pass.
        ctx.save_for_backward(*(arg for arg, wanted in zip(args, ctx.needs_input_grad[1:], strict=True) if wanted))
        return torch.from_numpy(result)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Any:
        kernel, args, arrays = ctx.call
        wanted, inputs = ctx.needs_input_grad[1:], ctx.saved_tensors
        if torch.is_grad_enabled():
            found = _differentiable_gradients(kernel, args, wanted, grads[0])
        else:
            found = kernel.backward(grads[0].contiguous().numpy(), np.array(wanted), *arrays)
            found = [torch.from_numpy(grad) for grad, needed in zip(found, wanted, strict=False) if needed]
        assert len(found) == len(inputs), "a gradient was asked of an argument that has none"
        remaining = iter(found)
        return None, *(next(remaining) if needed else None for needed in wanted)


def _differentiable_gradients(kernel: Kernel, args: tuple[Any, ...], wanted: tuple[bool, ...], grad: Tensor) -> Any:
    """For second derivatives. The copies keep the reference from updating running statistics a second time."""
    copies = [arg.clone() if isinstance(arg, Tensor) else arg for arg in args]
    inputs = [copy for copy, needed in zip(copies, wanted, strict=True) if needed]
    return torch.autograd.grad(kernel.reference(*copies), inputs, grad, create_graph=True, materialize_grads=True)
