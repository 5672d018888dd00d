"""A breakdown by any label, with intervals. It changes neither the resampling unit nor the tests."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ffas_fast.errors import InputError
from ffas_fast.jobs.comparison.resampling import BootstrapOptions, Grouping, ItemSet, Resampling, plan_resampling
from ffas_fast.jobs.comparison.systems import Comparison, MetricColumn, compare_systems, format_coverage

_MAX_LABELS = 1000


class LabelResult(NamedTuple):
    label: str
    item_count: int
    unit: str
    """What its intervals resample."""
    comparisons: list[Comparison]

    @property
    def summary(self) -> dict[str, Any]:
        systems: dict[str, dict[str, Any]] = {}
        for name, first in self.comparisons[0].results.items():
            results = {comparison.metric.name: comparison.results[name] for comparison in self.comparisons}
            systems[name] = {key: result.value for key, result in results.items()} | {"interval": first.interval}
            if len(results) > 1:
                systems[name]["intervals"] = {key: result.interval for key, result in results.items()}
        return {"label": self.label, "items": self.item_count, "resampled": self.unit, "systems": systems}


def read_breakdown_labels(by: Any, items: ItemSet) -> Grouping | None:
    """`by` is a column of the reference, a file of labels, a mapping from id, or a label for each item."""
    if by is None:
        return None
    is_column = isinstance(by, str) and items.table is not None and items.table.resolve_column(by) is not None
    if isinstance(by, str) and not is_column and not os.path.exists(by):  # noqa: PTH110 (Path raises on a long name)
        columns = f"; its columns are {items.table.header}" if items.table and items.table.header else ""
        raise InputError(f"`by` is {by!r}, which is neither a file of labels nor a column of {items.source}{columns}")
    labels = Grouping.from_labels(
        items.read_column(by) if is_column else items.align_values(by, "by", "label"), items, "by"
    )
    if len(labels.labels) > _MAX_LABELS:
        raise InputError(f"`by` gives {len(labels.labels):,} different labels, and the limit is {_MAX_LABELS:,}")
    return labels


def compute_breakdown(
    metrics: Sequence[Mapping[str, MetricColumn]], resampling: Resampling | None, labels: Grouping | None
) -> list[LabelResult]:
    """Sorted by label. `metrics` has each metric's columns by system."""
    if labels is None or resampling is None:
        return []
    bootstrap, breakdown = resampling.bootstrap, []
    for rows in np.split(np.argsort(labels.codes, kind="stable"), np.bincount(labels.codes).cumsum()[:-1]):
        codes = resampling.groups.codes[rows] if resampling.groups else None
        # A label with one speaker, such as that speaker's own name, has only its items to resample.
        has_groups = codes is not None and codes.min() < codes.max()
        options = BootstrapOptions(
            codes if has_groups else False,
            None,
            None,
            bootstrap.confidence,
            bootstrap.replications,
            bootstrap.seed,
            bootstrap.threads,
        )
        subset = plan_resampling(ItemSet(resampling.items.noun, "", len(rows)), options)
        comparisons = [
            compare_systems({name: _select_rows(column, rows) for name, column in columns.items()}, subset, pairs=())
            for columns in metrics
        ]
        unit = resampling.unit if has_groups else resampling.items.noun
        breakdown.append(LabelResult(str(labels.labels[labels.codes[rows[0]]]), len(rows), unit, comparisons))
    try:
        return sorted(breakdown, key=lambda result: (float(result.label), result.label))
    except ValueError:
        return sorted(breakdown, key=lambda result: result.label)


def _select_rows(column: MetricColumn, rows: NDArray[np.int64]) -> MetricColumn:
    valid = None if column.valid is None else column.valid[rows]
    return replace(
        column,
        numerators=column.numerators[rows],
        denominators=None if column.denominators is None else column.denominators[rows],
        valid=valid,
        coverage="" if valid is None else format_coverage(int(valid.sum()), len(rows)),
    )
