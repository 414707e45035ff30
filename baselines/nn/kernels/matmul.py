"""Products of C-contiguous float32 matrices, inside compiled code.

At the widths of these networks BLAS spends as long repacking its operands as multiplying them. For those a
tile of the result is kept in registers while the operands are read where they lie. Other sizes go to BLAS.
With AVX-512 the tile takes wide matrices too, since on AMD's processors BLAS may leave those registers unused.
Tiles are given the step between a's neighbouring values as the constant 4, which keeps their addresses in registers.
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
PACE = 16  # bytes fetched ahead with each term
SMALL = 64  # beyond this in all three dimensions, BLAS beats the smaller tile


def is_left_to_blas(inputs: int, outputs: int) -> bool:
    """Whether a layer's matrix is wide, and of a shape that the tile does not speed up."""
    fits_tiles = HAS_AVX512 and inputs % COLUMNS == 0 and outputs % COLUMNS == 0
    return min(inputs, outputs) > SMALL and not fits_tiles


def _typed_tile(context: Any, c: Any, first: Any, a: Any, b: Any, ahead: Any, rows: Any, terms: Any) -> Any:
    """c[i, :COLUMNS] = first[i, :COLUMNS] + Σ_k a[i, k]·b[k, :COLUMNS] for i < rows ≤ ROWS.

    Each matrix is an address and its strides, in bytes. Meanwhile the memory `ahead` is fetched for later tiles.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        *places, rows, terms = args
        (c, c_row), (first, first_row), (a, a_row, a_term), (b, b_term), (ahead, ahead_term) = (
            cgutils.unpack_tuple(builder, place) for place in places
        )
        vector = ir.VectorType(ir.FloatType(), COLUMNS)
        first_lane = ir.Constant(ir.VectorType(ir.IntType(32), COLUMNS), None)

        def at(address: Any, index: Any, stride: Any, kind: Any) -> Any:
            # As an offset from a pointer. Given a sum of integers, LLVM would step a register for each row.
            start = builder.inttoptr(address, cgutils.voidptr_t)
            return builder.bitcast(builder.gep(start, [builder.mul(index, stride)]), kind.as_pointer())

        # A short tile computes row 0 again in place of each row that it lacks.
        numbers = [
            builder.select(builder.icmp_signed(">", rows, rows.type(i)), rows.type(i), rows.type(0))
            for i in range(ROWS)
        ]
        starts = [builder.add(a, builder.mul(i, a_row)) for i in numbers]
        firsts = [builder.load(at(first, i, first_row, vector), align=4) for i in numbers]
        sums = [cgutils.alloca_once_value(builder, value) for value in firsts]
        with cgutils.for_range(builder, terms) as loop:
            right = builder.load(at(b, loop.index, b_term, vector), align=4)
            _prefetch(builder, at(ahead, loop.index, ahead_term, ir.IntType(8)))
            for start, total in zip(starts, sums, strict=True):
                left = builder.load(at(start, loop.index, a_term, ir.FloatType()))
                left = builder.insert_element(ir.Constant(vector, None), left, ir.IntType(32)(0))
                term = builder.fmul(builder.shuffle_vector(left, left, first_lane), right, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        for i, total in zip(numbers, sums, strict=True):
            builder.store(builder.load(total), at(c, i, c_row, vector), align=4)

    return types.void(c, first, a, b, ahead, types.intp, types.intp), generate


def _prefetch(builder: Any, pointer: Any) -> None:
    """Ask for a line of memory to be cached. An address past an array's end does no harm."""
    word = ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [pointer.type, word, word, word])
    for_reading, second_level, as_data = word(0), word(2), word(1)
    prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(prefetch, [pointer, for_reading, second_level, as_data])


_tile: Any = intrinsic(_typed_tile)


@jit
def _address(array: Array) -> Any:
    return np.intp(array.ctypes.data)


@jit
def _suits_tiles(rows: int, terms: int, columns: int) -> bool:
    is_narrow = min(rows, terms, columns) <= SMALL
    return columns % COLUMNS == 0 and (is_narrow or HAS_AVX512)


@jit
def set_affine(c: Array, a: Array, b: Array, bias: Array) -> None:
    """c = a·b + bias: [rows, terms], [terms, columns], [columns] -> [rows, columns]."""
    (rows, terms), columns = a.shape, b.shape[1]
    require(len(b) == terms and c.shape == (rows, columns) and len(bias) == columns)
    require(a.flags.c_contiguous and b.flags.c_contiguous and c.flags.c_contiguous and bias.flags.c_contiguous)
    if a.size and not _suits_tiles(rows, terms, columns):
        np.dot(a, b, c)
        for i in range(rows):
            for j in range(columns):
                c[i, j] += bias[j]
        return
    a_row, row = 4 * terms, 4 * columns
    for i in range(0, rows, ROWS):
        left = _address(a) + i * a_row
        ahead = left + ROWS * a_row
        for j in range(0, row, 4 * COLUMNS):
            result, first, right = (_address(c) + i * row + j, row), (_address(bias) + j, 0), (_address(b) + j, row)
            _tile(result, first, (left, a_row, 4), right, (ahead, PACE), min(ROWS, rows - i), terms)
            ahead += PACE * terms


@jit
def set_product(c: Array, a: Array, b: Array) -> None:
    """c = a·b: [rows, terms], [terms, columns] -> [rows, columns]."""
    set_affine(c, a, b, np.zeros(b.shape[1], np.float32))


@jit
def add_outer_products(c: Array, a: Array, b: Array) -> None:
    """c += aᵀ·b: [terms, rows], [terms, columns] -> [rows, columns]."""
    (terms, rows), columns = a.shape, b.shape[1]
    require(len(b) == terms and c.shape == (rows, columns))
    require(a.flags.c_contiguous and b.flags.c_contiguous and c.flags.c_contiguous)
    if a.size and not _suits_tiles(rows, terms, columns):
        product = np.dot(a.T, b)
        for i in range(rows):
            for j in range(columns):
                c[i, j] += product[i, j]
        return
    a_term, row = 4 * rows, 4 * columns
    for k in range(0, terms, DEPTH):
        left, right, depth = _address(a) + k * a_term, _address(b) + k * row, min(DEPTH, terms - k)
        fetched = 0  # bytes of each of the next DEPTH terms: first of a's, and then of b's
        for i in range(0, rows, ROWS):
            for j in range(0, row, 4 * COLUMNS):
                if fetched < a_term:
                    ahead = left + DEPTH * (a_term + fetched)
                else:
                    ahead = right + DEPTH * (row + min(fetched - a_term, row))
                fetched += PACE
                result, part = (_address(c) + i * row + j, row), (left + 4 * i, 4, a_term)
                if rows - i >= ROWS:  # with a constant number of rows, they all share one address register
                    _tile(result, result, part, (right + j, row), (ahead, PACE), ROWS, depth)
                else:
                    _tile(result, result, part, (right + j, row), (ahead, PACE), rows - i, depth)


@jit
def transposed(a: Array) -> Array:
    """A contiguous copy of aᵀ."""
    out = np.empty((a.shape[1], a.shape[0]), np.float32)
    for i in range(a.shape[1]):
        for j in range(a.shape[0]):
            out[i, j] = a[j, i]
    return out
