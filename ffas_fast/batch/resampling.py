"""Replications of a sum over random draws, run on threads.

Input is sorted first, and each block of replications has its own generator and a size that depends on the
data alone. So neither the order of the items nor the number of threads can change a result.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ffas_fast.batch.threads import run_chunks
from ffas_fast.kernels.resampling import add_drawn_rows, add_random_half

Floats = NDArray[np.float64]

# With this many copies of a row, one binomial count is cheaper than drawing the copies one by one.
_MIN_COMMON_COUNT = 96
_DRAWS_PER_BLOCK = 1 << 22
_MAX_BLOCK_SIZE = 2048
_MAX_PACKED_COLUMNS = 32  # NumPy limits the number of axes in an index


def draw_resampled_sums(rows: Floats, replications: int, seed: int, threads: int) -> Floats:
    """Column sums of `len(rows)` rows drawn with replacement: (rows, columns) to (replications, columns)."""
    common, copies, rare = _split_by_frequency(rows)
    columns = rows.shape[1]
    # The kernel takes two columns at a time; the same counters make it draw the same rows for each pair.
    pairs = [[column, min(column + 1, columns - 1)] for column in range(0, columns, 2)]
    tables = [np.ascontiguousarray(rare[:, pair]) for pair in pairs]
    # The last probability absorbs the rounding error, so it must not be that of an empty set of rare rows.
    probabilities = np.append(len(rare), copies) / len(rows)

    def replicate(rng: np.random.Generator, counters: NDArray[np.uint64]) -> Floats:
        counts = rng.multinomial(len(rows), probabilities, size=len(counters))
        rare_draws = np.ascontiguousarray(counts[:, 0])
        sums = np.zeros((len(tables), len(counters), 2))
        for table, pair_sums in zip(tables, sums, strict=True):
            add_drawn_rows(table, rare_draws, counters, pair_sums)
        return np.hstack(list(sums))[:, :columns] + _compute_weighted_sums(counts[:, 1:], common)

    return _run_blocks(replicate, len(rare) + _MIN_COMMON_COUNT * len(common), replications, seed, threads)


def draw_random_half_sums(values: Floats, replications: int, seed: int, threads: int) -> Floats:
    """For each replication, the sum of a subset that holds each value with probability one half."""
    common, copies, rare = _split_by_frequency(values[:, None])

    def replicate(rng: np.random.Generator, counters: NDArray[np.uint64]) -> Floats:
        counts = rng.binomial(copies, 0.5, size=(len(counters), len(copies)))
        sums = _compute_weighted_sums(counts, common).ravel()
        add_random_half(rare.ravel(), counters, sums)
        return sums

    return _run_blocks(replicate, len(rare) + _MIN_COMMON_COUNT * len(common), replications, seed, threads)


def _split_by_frequency(rows: Floats) -> tuple[Floats, NDArray[np.int64], Floats]:
    """The distinct common rows, the number of copies of each, and all the other rows; all sorted."""
    distinct, copies = _count_distinct_rows(rows)
    is_common = copies >= _MIN_COMMON_COUNT
    return distinct[is_common], copies[is_common], np.repeat(distinct[~is_common], copies[~is_common], axis=0)


def _count_distinct_rows(rows: Floats) -> tuple[Floats, NDArray[np.int64]]:
    """In order of the last column, then the one before. Rows of small counts sort much faster as packed keys."""
    sizes = [float(column.max(initial=0)) + 1 for column in rows.T[::-1]]
    are_small = len(sizes) <= _MAX_PACKED_COLUMNS and rows.min(initial=0) >= 0 and math.prod(sizes) < 2**53
    if are_small and ((counts := rows.astype(np.int64)) == rows).all():
        shape = [*map(int, sizes)]
        keys, copies = np.unique(np.ravel_multi_index(tuple(counts.T[::-1]), shape), return_counts=True)
        return np.stack(np.unravel_index(keys, shape)[::-1], axis=1, dtype=np.float64), copies
    rows = rows[np.lexsort(rows.T)]
    first_indices = np.flatnonzero(np.append(True, (rows[1:] != rows[:-1]).any(axis=1)))
    return rows[first_indices], np.diff(first_indices, append=len(rows))


def _compute_weighted_sums(counts: NDArray[np.int64], rows: Floats) -> Floats:
    # A matrix product would go to BLAS, whose rounding can vary with its number of threads.
    return np.stack([(counts * column).sum(axis=1) for column in rows.T], axis=1)


def _run_blocks(
    replicate: Callable[[np.random.Generator, NDArray[np.uint64]], Floats],
    cost: int,
    replications: int,
    seed: int,
    threads: int,
) -> Floats:
    size = min(_DRAWS_PER_BLOCK // cost + 1, _MAX_BLOCK_SIZE)

    def run_block(first: int) -> Floats:
        rng = np.random.default_rng([first, seed])
        counters = rng.integers(2**64, size=min(size, replications - first), dtype=np.uint64)
        return replicate(rng, counters)

    return np.concatenate(run_chunks(run_block, range(0, replications, size), threads))
