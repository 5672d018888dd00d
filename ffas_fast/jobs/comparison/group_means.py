"""Each system's value in each resampled group, such as each speaker."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ffas_fast.jobs.comparison.metric import Metric
from ffas_fast.jobs.comparison.systems import Comparison


class GroupMeans(NamedTuple):
    """One metric, with the hardest group first. The last three arrays have shape (groups, systems)."""

    metric: Metric
    systems: list[str]
    names: list[str]
    sizes: list[int]
    values: NDArray[np.float64]
    denominators: NDArray[np.float64]
    scored_counts: NDArray[np.int64]


def compute_group_means(comparison: Comparison) -> GroupMeans | None:
    if comparison.resampling is None or (groups := comparison.resampling.groups) is None:
        return None
    names, sizes = np.array(list(map(str, groups.labels)), object), np.bincount(groups.codes)
    sums: list[Any] = []
    for column in comparison.columns.values():
        rows = slice(None) if column.valid is None else column.valid
        parts = column.numerators[rows], None if column.denominators is None else column.denominators[rows], None
        sums.append([np.bincount(groups.codes[rows], part, len(names)) for part in parts])
    numerators, denominators, counts = np.array(sums, np.float64).transpose(1, 2, 0)
    with np.errstate(all="ignore"):
        values = np.where(denominators > 0, numerators / denominators, np.where(numerators + (counts == 0), np.nan, 0))
        pooled = np.nansum(numerators, axis=1) / denominators.sum(axis=1)
    pooled[(denominators.sum(axis=1) == 0) & numerators.any(axis=1)] = np.nan  # sorts last
    order = np.lexsort((np.argsort(np.argsort(names)), comparison.metric.sign * pooled))
    arrays = values[order], denominators[order], counts[order].astype(np.int64)
    return GroupMeans(
        comparison.metric, list(comparison.columns), names[order].tolist(), sizes[order].tolist(), *arrays
    )
