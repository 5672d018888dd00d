"""Symmetric block-Toeplitz systems by the generalised Schur algorithm (Kailath and Sayed 1995).

With `Z` the shift by one block, `T - Z T Z'` is `U U' - V V'` for two tall matrices of one block's width.
Rotating a row of `V` to zero leaves a column of the Cholesky factor of `T` in `U`, which is then shifted. So
the factor comes column by column, in quadratic time and linear memory, and is as stable as Cholesky's own
when the hyperbolic rotations are applied in mixed form. Rows for the identity matrix are appended below, and
turn the same steps into the solution.
"""

import math

import numpy as np

from ffas_fast.kernels.audio import Doubles
from ffas_fast.kernels.machine.cpython import check_interrupt
from ffas_fast.kernels.machine.memory import clear, load, read, slice_array, store, write
from ffas_fast.kernels.runtime import kernel

PADDING = 16

_LANES = 16
# Added to a unit diagonal. It starts at the rounding of the correlations and grows until they are definite.
_MIN_LOADING, _LOADING_GROWTH = 1e-14, 16.0


@kernel(inline=True)
def _rotate_columns(first: Doubles, second: Doubles) -> None:
    """Rotate two columns so that `second` starts with zero."""
    norm = math.hypot(read(first, 0), read(second, 0))
    if norm > 0:
        cosine, sine = read(first, 0) / norm, read(second, 0) / norm
        for offset in range(0, first.size - _LANES, _LANES):
            left, right = load(first, offset, _LANES), load(second, offset, _LANES)
            store(first, offset, left * cosine + right * sine)
            store(second, offset, right * cosine - left * sine)


@kernel(inline=True)
def _rotate_hyperbolically(positive: Doubles, negative: Doubles, ratio: float) -> None:
    cosine = math.sqrt((1 - ratio) * (1 + ratio))
    for offset in range(0, positive.size - _LANES, _LANES):
        negative_part = load(negative, offset, _LANES)
        positive_part = (load(positive, offset, _LANES) - negative_part * ratio) * (1 / cosine)
        store(positive, offset, positive_part)
        store(negative, offset, negative_part * cosine - positive_part * ratio)


@kernel(inline=True)
def _subtract_scaled(target: Doubles, column: Doubles, factor: float) -> None:
    for offset in range(0, target.size - _LANES, _LANES):
        store(target, offset, load(target, offset, _LANES) - load(column, offset, _LANES) * factor)


@kernel(inline=True)
def _initialise_generators(
    first_columns: Doubles, width: int, loading: float, generators: Doubles, height: int
) -> bool:
    """`U` is the first block column, with the identity below, over the factor of its top block."""
    size = first_columns.size // width
    for index in range(width):
        column = slice_array(generators, index * height, size + width + 2 * _LANES)
        for row in range(size):
            write(column, row, read(first_columns, index * size + row))
        write(column, index, read(column, index) + loading)
        write(column, size + index, 1.0)
        for earlier in range(index):
            _subtract_scaled(
                column,
                slice_array(generators, earlier * height, column.size),
                read(generators, earlier * height + index),
            )
        if not read(column, index) > 0:
            return False
        scale = 1 / math.sqrt(read(column, index))
        for row in range(size + width):
            write(column, row, read(column, row) * scale)
            if row >= width:
                write(generators, (width + index) * height + row, read(column, row))
    return True


@kernel(inline=True)
def _solve_system(
    first_columns: Doubles, width: int, loading: float, work: Doubles, height: int, energies: Doubles
) -> bool:
    """`work` holds the columns of `U`, `V` and the right-hand sides. False if the matrix is not definite."""
    size = first_columns.size // width
    if not _initialise_generators(first_columns, width, loading, work, height):
        return False
    column_length = size + width + 2 * _LANES
    for row in range(size):
        if size > 2048 and row % 64 == 0:
            check_interrupt()
        # Instead of moving down, a column of U is read at a fixed offset while the others advance.
        index = row % width
        pivot, negative = (
            slice_array(work, index * height + index, column_length),
            slice_array(work, width * height + row, column_length),
        )
        for other in range(width + 1, 2 * width):
            _rotate_columns(negative, slice_array(work, other * height + row, column_length))
        ratio = read(negative, 0) / read(pivot, 0)
        if not abs(ratio) < 1:
            return False
        _rotate_hyperbolically(pivot, negative, ratio)
        for rhs_index in range(energies.size):
            target = slice_array(work, (2 * width + rhs_index) * height + row, column_length)
            coordinate = read(target, 0) / read(pivot, 0)
            write(energies, rhs_index, read(energies, rhs_index) + coordinate * coordinate)
            _subtract_scaled(target, pivot, coordinate)
        # What the shift carries past the matrix's last row must not enter the identity's rows.
        crossing = min(width, size - row)
        clear(pivot, size - row - crossing, crossing)
    return True


@kernel
def solve_toeplitz(
    first_columns: Doubles, right_hand_sides: Doubles, work: Doubles, energies: Doubles, solutions: Doubles
) -> None:
    """Solve `T x = b` for a batch of matrices with unit diagonals, and give each `b' x` in `energies`.

    `first_columns` is `(systems, width, size)`; `right_hand_sides` and `solutions` are `(systems, count, size)`.
    `work` is `(2 * width + count, 2 * (size + width + SPARE))`.
    """
    systems, width, size = first_columns.shape
    count, height = right_hand_sides.shape[1], work.shape[1]
    for system in range(systems):
        matrix = slice_array(first_columns, system * width * size, width * size)
        loading = _MIN_LOADING
        while loading < 1:
            clear(work, 0, work.size)
            clear(energies, system * count, count)
            for rhs_index in range(count):
                for row in range(size):
                    work[2 * width + rhs_index, row] = right_hand_sides[system, rhs_index, row]
            if _solve_system(
                matrix,
                width,
                loading,
                slice_array(work, 0, work.size),
                height,
                slice_array(energies, system * count, count),
            ):
                break
            loading *= _LOADING_GROWTH
        for rhs_index in range(count):
            for row in range(size):
                solutions[system, rhs_index, row] = -work[2 * width + rhs_index, size + row] if loading < 1 else np.nan
