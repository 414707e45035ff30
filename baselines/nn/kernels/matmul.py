"""add_product(c, a, b): c += a·b inside compiled code, for float32 matrices; `a` may be a transposed view.

At the widths of these networks BLAS spends as long repacking its operands as multiplying them. For those a
tile of the result is kept in registers while the operands are read where they lie. Other sizes go to BLAS.
With AVX-512 the tile takes wide matrices too, since on AMD's processors BLAS may leave those registers unused.
"""

from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .bridge import Array, jit, require

HAS_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
ROWS, COLUMNS = (12, 32) if HAS_AVX512 else (6, 16)  # a tile fills three quarters of the vector registers
DEPTH = 128  # terms summed at a time, so that their part of b stays in the first-level cache
SMALL = 64  # beyond this in all three dimensions, BLAS beats the smaller tile


def is_left_to_blas(inputs: int, outputs: int) -> bool:
    """Whether a layer's matrix is wide, and of a shape that the tile does not speed up."""
    fits_tiles = HAS_AVX512 and inputs % COLUMNS == 0 and outputs % COLUMNS == 0
    return min(inputs, outputs) > SMALL and not fits_tiles


def _typed_tile(
    context: Any, c: Any, c_row: Any, a: Any, a_row: Any, a_term: Any, b: Any, b_term: Any, rows: Any, terms: Any
) -> Any:
    """c[i, :COLUMNS] += Σ_k a[i, k]·b[k, :COLUMNS] for i < rows ≤ ROWS, given addresses and strides in bytes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        c, c_row, a, a_row, a_term, b, b_term, rows, terms = args
        vector = ir.VectorType(ir.FloatType(), COLUMNS)
        first_lane = ir.Constant(ir.VectorType(ir.IntType(32), COLUMNS), None)

        def at(address: Any, index: Any, stride: Any, kind: Any) -> Any:
            return builder.inttoptr(builder.add(address, builder.mul(index, stride)), kind.as_pointer())

        # A short tile computes row 0 again in place of each row that it lacks.
        numbers = [
            builder.select(builder.icmp_signed(">", rows, rows.type(i)), rows.type(i), rows.type(0))
            for i in range(ROWS)
        ]
        starts = [builder.add(a, builder.mul(i, a_row)) for i in numbers]
        results = [at(c, i, c_row, vector) for i in numbers]
        sums = [cgutils.alloca_once_value(builder, builder.load(result, align=4)) for result in results]
        with cgutils.for_range(builder, terms) as loop:
            right = builder.load(at(b, loop.index, b_term, vector), align=4)
            for start, total in zip(starts, sums, strict=True):
                left = builder.load(at(start, loop.index, a_term, ir.FloatType()))
                left = builder.insert_element(ir.Constant(vector, None), left, ir.IntType(32)(0))
                term = builder.fmul(builder.shuffle_vector(left, left, first_lane), right, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        for total, result in zip(sums, results, strict=True):
            builder.store(builder.load(total), result, align=4)

    return types.void(*[types.intp] * 9), generate


_tile: Any = intrinsic(_typed_tile)


@jit
def _suits_tiles(a: Array, b: Array) -> bool:
    is_narrow = min(a.shape[0], a.shape[1], b.shape[1]) <= SMALL
    return b.shape[1] % COLUMNS == 0 and (is_narrow or HAS_AVX512)


@jit
def set_product(c: Array, a: Array, b: Array) -> None:
    """c = a·b, which spares BLAS a temporary."""
    if a.size and not _suits_tiles(a, b):
        np.dot(a, b, c)
    else:
        c.fill(0)
        add_product(c, a, b)


@jit
def add_product(c: Array, a: Array, b: Array) -> None:
    """`b` and `c` are C-contiguous."""
    (rows, terms), columns = a.shape, b.shape[1]
    require(len(b) == terms and c.shape == (rows, columns))
    if rows == 0 or terms == 0:
        return
    if not _suits_tiles(a, b):
        product = np.dot(a, b)
        for i in range(rows):
            for j in range(columns):
                c[i, j] += product[i, j]
        return
    (a_row, a_term), row = a.strides, 4 * columns
    at_a, at_b, at_c = np.intp(a.ctypes.data), np.intp(b.ctypes.data), np.intp(c.ctypes.data)
    for k in range(0, terms, DEPTH):
        for i in range(0, rows, ROWS):
            for j in range(0, row, 4 * COLUMNS):
                left, right = at_a + i * a_row + k * a_term, at_b + k * row + j
                _tile(
                    at_c + i * row + j, row, left, a_row, a_term, right, row, min(ROWS, rows - i), min(DEPTH, terms - k)
                )


@jit
def transposed(a: Array) -> Array:
    """A contiguous copy of aᵀ."""
    out = np.empty((a.shape[1], a.shape[0]), np.float32)
    for i in range(a.shape[1]):
        for j in range(a.shape[0]):
            out[i, j] = a[j, i]
    return out
