"""A benchmark's results for each clip, and the clips on which a model's output ran away."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ffas_fast.jobs.reports.render import ReportTable
from ffas_fast.jobs.scoring.metrics import ERROR_KINDS, METRIC_BY_UNIT
from ffas_fast.jobs.scoring.system_errors import SystemErrors
from ffas_fast.text.rates import compute_item_rates

RUNAWAY_LENGTHS = {"word": 20, "char": 60}
"""A clip with this many insertions in a row is a runaway."""
_MAX_RUNAWAYS_SHOWN = 10

type Columns = dict[str, NDArray[Any]]


def build_clip_columns(errors: Mapping[str, Mapping[str, SystemErrors]], ids: list[str], unit: str) -> Columns:
    """`errors` is by model, then by condition."""
    metric, parts = METRIC_BY_UNIT[unit], defaultdict(list)
    for model, conditions in errors.items():
        for condition, result in conditions.items():
            columns = {"model": [model] * len(ids), "condition": [condition] * len(ids), "id": ids}
            for key, labels in columns.items():
                parts[key].append(np.array(labels, object))
            counts = {metric.name: compute_item_rates(result.edits, result.lengths), metric.error_key: result.edits}
            counts |= {metric.token_key: result.lengths} | {kind: getattr(result.counts, kind) for kind in ERROR_KINDS}
            for key, values in (counts | {"runaway": result.measure_insertion_runs(RUNAWAY_LENGTHS[unit])}).items():
                parts[key].append(values)
    return {key: np.concatenate(values) for key, values in parts.items()}


def list_runaways(clips: Columns, unit: str) -> list[dict[str, Any]]:
    """The most insertions first."""
    indices = sorted(np.flatnonzero(clips["runaway"]), key=lambda index: -clips["insertions"][index])
    keys = {"name": "model", "condition": "condition", "id": "id", "insertions": "insertions"}
    keys["reference_length"] = METRIC_BY_UNIT[unit].token_key
    return [{key: clips[column][index] for key, column in keys.items()} for index in indices]


def build_runaway_table(runaways: list[dict[str, Any]], unit: str) -> ReportTable:
    rows = [list(map(str, runaway.values())) for runaway in runaways[:_MAX_RUNAWAYS_SHOWN]]
    note = (
        f"Clips with {RUNAWAY_LENGTHS[unit]} or more insertions in a row: {len(runaways):,}. They count in the scores."
    )
    header = ["Model", "Condition", "Id", "Insertions", "Reference length"]
    return ReportTable.from_rows(header, rows, [note], labels=3, title="Runaway output")
