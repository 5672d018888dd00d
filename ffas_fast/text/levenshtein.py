"""Dispatch of a chunk of token pairs to the edit distance kernels. The less common kernels are imported on use."""

import sys

import numpy as np
from numpy.typing import NDArray

from ffas_fast.batch.tokens import TokenPairs
from ffas_fast.kernels.text.short_pairs import compute_short_distances


def compute_unit_distances(pairs: TokenPairs, max_cells: int = sys.maxsize) -> NDArray[np.int64]:
    """Return each pair's unit-cost distance, in an array that is valid until `pairs` is released.

    Where length times distance exceeds `max_cells`, the result is an upper bound.
    """
    distances = pairs.distances[: pairs.count]
    if compute_short_distances(pairs.tokens, pairs.spans, pairs.count, pairs.masks, pairs.stream, distances):
        from ffas_fast.kernels.text.long_pairs import compute_long_distances
        from ffas_fast.kernels.text.stripes import SweepBuffers

        compute_long_distances(
            pairs.tokens, pairs.spans, pairs.masks, SweepBuffers.allocate(pairs.get_max_length()), max_cells, distances
        )
    return distances


def compute_distances(pairs: TokenPairs, costs: tuple[int, int, int]) -> NDArray[np.int64]:
    if costs[0] == costs[1] == costs[2]:
        return compute_unit_distances(pairs) if costs[0] == 1 else costs[0] * compute_unit_distances(pairs)
    from ffas_fast.kernels.text.weighted import LANES, compute_weighted_distances

    distances = pairs.distances[: pairs.count]
    size = pairs.get_max_length() + 2 * LANES
    savings = np.empty(size, np.int32 if size * sum(costs) < 2**31 else np.int64)
    compute_weighted_distances(pairs.tokens, pairs.spans, costs, savings, distances)
    return distances
