"""One set of random draws for many systems, as matrix products.

`rows` has a row for each resampling unit and a column for each system. Rows are sorted, and values are rounded so
that every sum is exact. So neither the items' order nor BLAS's thread count can change a result.
"""

import functools
import math
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]

_DRAWS_PER_BLOCK = 1 << 19
_MIN_BLOCK_SIZE, _MAX_BLOCK_SIZE = 16, 256
_PART_COUNT = 8
_SUFFICIENT_EXTREME_COUNT = 100
"""With so many extreme draws, a p-value is known to within about 10%, and its test stops."""
_NEGLIGIBLE_EXTREME_COUNT = 1e-3


def draw_bootstrap_sums(rows: Floats, replications: int, seed: int) -> Floats:
    """Column sums of `len(rows)` rows drawn with replacement: (rows, columns) to (replications, columns)."""
    table, generator = _build_exact_table(rows), np.random.default_rng(seed)
    sums = []
    for block_size in _split_replications(replications, len(rows)):
        draws = generator.integers(
            len(rows), size=(block_size, len(rows)), dtype=np.min_scalar_type(max(len(rows), 256))
        )
        counts = np.empty(draws.shape, table.dtype)
        for index, drawn_rows in enumerate(draws):
            counts[index] = np.bincount(drawn_rows, minlength=len(rows))
        sums.append(counts @ table)
    return np.concatenate(sums, dtype=np.float64)


def compute_sign_flip_p_values(
    rows: Floats, pairs: NDArray[np.int64], min_replications: int, max_replications: int, seed: int
) -> Floats:
    """The two-sided p-value of the difference between each pair of columns. `pairs` has shape (pair count, 2).

    Every pair gets `min_replications`. Only those whose p-value is still imprecise continue to `max_replications`.
    """
    table, generator = _build_exact_table(rows), np.random.default_rng(seed)
    totals, (first, second) = table.sum(axis=0), pairs.T
    # The margin keeps sums that differ only by the table's rounding tied.
    observed = np.abs(totals[first] - totals[second]) - 1e-12 * float(np.abs(table).sum(axis=0).max())
    extreme_counts = np.zeros(len(pairs))

    def count_extreme(signed_sums: NDArray[Any], active: NDArray[np.int64]) -> None:
        by_column = np.ascontiguousarray(signed_sums.T)
        differences = np.abs(by_column[first[active]] - by_column[second[active]])
        extreme_counts[active] += np.count_nonzero(differences >= observed[active, None], axis=1)

    if len(rows) <= math.log2(max_replications):
        for patterns in np.array_split(np.arange(2 ** len(rows)), 2 ** len(rows) // _MAX_BLOCK_SIZE + 1):
            bits = patterns[:, None] >> np.arange(len(rows)) & 1
            count_extreme((2 * bits - 1).astype(table.dtype) @ table, np.arange(len(pairs)))
        return extreme_counts / 2.0 ** len(rows)
    # By Hoeffding's inequality, p <= 2 exp(-observed ** 2 / (2 * sum of squared differences)). Where that leaves no
    # realistic chance of one extreme draw, the count is 0 without drawing.
    products = rows.T @ rows
    squares = products[first, first] + products[second, second] - 2 * products[first, second]
    limit = 2 * (squares + 1e-9 * products.max()) * math.log(2 * max_replications / _NEGLIGIBLE_EXTREME_COUNT)
    active = np.flatnonzero(observed.astype(np.float64) ** 2 <= limit)
    # A signed sum is the sum of independent parts. Recombining each part's draws at random gives many more
    # replications, each with the exact null distribution, for a few additions each.
    parts = [
        _draw_signed_sums(table[start::_PART_COUNT], min_replications, generator)
        for start in range(min(_PART_COUNT, len(rows)))
    ]
    replication_counts, drawn = np.full(len(pairs), max_replications), 0
    while drawn < max_replications and len(active):
        size = min(4 * _MAX_BLOCK_SIZE, max_replications - drawn)
        draws = (part.take(generator.integers(len(part), size=size), axis=0) for part in parts)
        count_extreme(functools.reduce(operator.iadd, draws), active)
        if (drawn := drawn + size) >= min_replications:
            is_precise = extreme_counts[active] >= _SUFFICIENT_EXTREME_COUNT
            replication_counts[active[is_precise]], active = drawn, active[~is_precise]
    p_values: Floats = (extreme_counts + 1) / (replication_counts + 1)  # the observed signs count as one draw
    return p_values


def _draw_signed_sums(table: NDArray[Any], replications: int, generator: np.random.Generator) -> NDArray[Any]:
    """Column sums with a random sign for each row, then the same with the opposite signs."""
    sums = []
    for block_size in _split_replications(replications // 2, len(table)):
        words = generator.bit_generator.random_raw((block_size, -(-len(table) // 64)))
        sums.append(np.unpackbits(words.view(np.uint8), axis=1, count=len(table)).astype(table.dtype) @ table)
    signed_sums = 2 * np.concatenate(sums) - table.sum(axis=0)
    return np.concatenate([signed_sums, -signed_sums])


def _split_replications(replications: int, row_count: int) -> Iterator[int]:
    block_size = min(max(_DRAWS_PER_BLOCK // row_count, _MIN_BLOCK_SIZE), _MAX_BLOCK_SIZE)
    return (min(block_size, replications - start) for start in range(0, replications, block_size))


def _build_exact_table(rows: Floats) -> NDArray[Any]:
    """Sorted rows in the narrowest type in which any sum of `4 * len(rows)` values is exact."""
    rows = rows[np.lexsort(rows.T)]
    max_sum = 4 * len(rows) * float(np.abs(rows).max())
    if max_sum < 2**24 and (rows == np.floor(rows)).all():
        return rows.astype(np.float32)
    step = 2.0 ** (math.frexp(max_sum)[1] - 52)
    return np.round(rows / step) * step
