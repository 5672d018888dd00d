"""One level of FastDTW (Salvador and Chan 2007), with a radius of 1, for two sequences of the same length.

A path is stored as the first and the last column that it visits in each row. It is searched for only near the
path of the sequences at half their resolution, so time and memory are linear.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ffas_fast.kernels.audio import Doubles, Integers, Singles
from ffas_fast.kernels.machine.memory import read
from ffas_fast.kernels.runtime import kernel

CELLS_PER_ROW = 20
"""A bound on the mean width of the searched window."""

_UP, _LEFT, _DIAGONAL = range(3)


@kernel(inline=True)
def _compute_distance(rows: Singles, row: int, columns: Singles, column: int) -> float:
    size, squares = rows.shape[1], 0.0
    for index in range(size):
        difference = float(read(rows, row * size + index) - read(columns, column * size + index))
        squares += difference * difference
    return math.sqrt(squares)


@kernel(inline=True)
def _get_search_window(coarse_path: Integers, row: int, length: int) -> tuple[int, int]:
    """The range of columns to search. Without a coarser path that is all of them."""
    if not coarse_path.size:
        return 0, length
    above, below = max(row // 2 - 1, 0), min(row // 2 + 1, len(coarse_path) - 1)
    return max(2 * coarse_path[above, 0] - 2, 0), min(2 * coarse_path[below, 1] + 4, length)


@kernel
def refine_path(
    rows: Singles, columns: Singles, coarse_path: Integers, costs: Doubles, moves: NDArray[np.int8], path: Integers
) -> float:
    """Fill `path`, and return the mean Euclidean distance along it.

    `costs` is `(2, length)`, for this row and the one above. `moves` has `CELLS_PER_ROW * length` elements.
    """
    length, cell = len(rows), 0
    above_start = above_stop = 0
    for row in range(length):
        start, stop = _get_search_window(coarse_path, row, length)
        current_row, above = row & 1, ~row & 1
        for column in range(start, stop):
            distance = _compute_distance(rows, row, columns, column)
            # Ties go to the first of up, left and diagonal, as in the fastdtw package.
            best, move = (distance, _DIAGONAL) if cell == 0 else (math.inf, _UP)
            if column < above_stop:
                best = costs[above, column] + distance
            if column > start and costs[current_row, column - 1] + distance < best:
                best, move = costs[current_row, column - 1] + distance, _LEFT
            if above_start < column <= above_stop and costs[above, column - 1] + distance < best:
                best, move = costs[above, column - 1] + distance, _DIAGONAL
            costs[current_row, column], moves[cell] = best, move
            cell += 1
        above_start, above_stop = start, stop
    column, steps = length - 1, 0
    for row in range(length - 1, -1, -1):
        start, stop = _get_search_window(coarse_path, row, length)
        cell -= stop - start
        path[row, 1] = column
        while moves[cell + column - start] == _LEFT:
            column -= 1
        path[row, 0] = column
        steps += path[row, 1] - column + 1
        if moves[cell + column - start] == _DIAGONAL:
            column -= 1
    return float(costs[(length - 1) & 1, length - 1] / steps)
