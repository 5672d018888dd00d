"""The models on a leaderboard, from results of `score` and the per-utterance counts behind them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ffas_fast.errors import InputError
from ffas_fast.io.delimited import parse_table
from ffas_fast.io.files import read_text
from ffas_fast.jobs.comparison.systems import MetricColumn, SystemResult
from ffas_fast.jobs.ranking.ranking import ModelResult
from ffas_fast.jobs.reports.loading import TEXT_SETTINGS, find_summary_file, require_equal
from ffas_fast.jobs.reports.render import escape_spreadsheet_cell
from ffas_fast.jobs.reports.report import Report
from ffas_fast.jobs.scoring.metrics import METRIC_BY_UNIT


class UtteranceCounts(NamedTuple):
    """Utterances are sorted by id, so that the counts of two models are aligned."""

    ids: list[str]
    groups: list[str] | None
    conditions: dict[str, MetricColumn]

    def is_paired_with(self, other: "UtteranceCounts") -> bool:
        """Ids may be mere row numbers, so the references' lengths must agree as well."""
        lengths: list[Any] = [next(iter(counts.conditions.values())).denominators for counts in (self, other)]
        return self.ids == other.ids and np.array_equal(*lengths)


def select_conditions(summaries: Mapping[str, Any], conditions: list[str] | None) -> list[str]:
    """The conditions to rank on, after checking that the results are comparable."""
    settings = {name: {key: item["settings"].get(key) for key in TEXT_SETTINGS} for name, item in summaries.items()}
    require_equal(settings, "ranked", "score both with the same options")
    size_keys = ["utterances", "words"] + ["characters"] * (next(iter(summaries.values()))["unit"] == "char")
    sizes = {name: {key: summary.get(key) for key in size_keys} for name, summary in summaries.items()}
    require_equal(sizes, "ranked", "score both with the same references, in the same version")
    conditions = conditions or list(dict.fromkeys(key for item in summaries.values() for key in item["conditions"]))
    for name, summary in summaries.items():
        if absent := [key for key in conditions if key not in summary["conditions"]]:
            available = list(summary["conditions"])
            raise InputError(f"{name!r} has no condition {absent[0]!r}; choose `conditions` among its {available}")
    return conditions


def build_model_result(
    summary: Mapping[str, Any], counts: UtteranceCounts | None, conditions: list[str], weights: list[float]
) -> ModelResult:
    metric, rows = METRIC_BY_UNIT[summary["unit"]], [summary["conditions"][name] for name in conditions]
    columns = {
        name: counts.conditions[name]
        if counts
        else SystemResult(metric, float(row[metric.name]), row.get("interval"), summary.get("confidence"))
        for name, row in zip(conditions, rows, strict=True)
    }
    rtfx = None
    if all("time" in row for row in rows):
        rtfx = sum(row["duration"] for row in rows) / sum(row["time"] for row in rows)
    has_same_terms = len(rows) == len(summary["conditions"]) and [row.get("weight", 1) for row in rows] == weights
    ffas_interval = summary.get("ffas_interval") if has_same_terms else None
    missing = sum(row.get("missing", 0) for row in rows)
    return ModelResult(columns, rtfx, ffas_interval, missing, summary.get("skipped", 0))


def load_all_counts(
    sources: Mapping[str, Any], summaries: Mapping[str, Any]
) -> tuple[dict[str, UtteranceCounts], list[str]]:
    """The counts that can be paired, and a note for each model that is ranked without tests."""
    counts: dict[str, UtteranceCounts] = {}
    notes = []
    for name in sorted(sources):
        try:
            own_counts = _load_counts(sources[name], summaries[name])
            if counts and not own_counts.is_paired_with(counts[first := next(iter(counts))]):
                raise InputError(f"its utterances are not those of {first}")
            counts[name] = own_counts
        except InputError as error:
            notes.append(f"{name} has no paired tests: {error}.")
    return counts, notes


def _load_counts(source: Any, summary: Mapping[str, Any]) -> UtteranceCounts:
    metric = METRIC_BY_UNIT[summary["unit"]]
    count_keys = metric.error_key, metric.token_key
    if isinstance(source, Report):
        columns: dict[str, Any] = source.columns
    elif (
        isinstance(source, Mapping) or not (path := find_summary_file(source, ["score"]).with_suffix(".csv")).is_file()
    ):
        raise InputError("they need the per-utterance counts that ffas score --out saves")
    else:
        table = parse_table(read_text(path), path.name, ["condition", "id", *count_keys], quoted=True)
        columns = {key: table.parse_numbers(table.require_column(key)) for key in count_keys}
        for key in ["condition", "id"] + ["group"] * (table.find(["group"]) is not None):
            cells = table.columns[table.require_column(key)]
            columns[key] = [cell[1:] if escape_spreadsheet_cell(cell[1:]) == cell else cell for cell in cells]
    labels, ids = np.array(columns["condition"], object), list(map(str, columns["id"]))
    conditions, first_rows = {}, list[int]()
    for name, totals in summary["conditions"].items():
        rows = sorted(np.flatnonzero(labels == name).tolist(), key=ids.__getitem__)
        first_rows = first_rows or rows
        edits, lengths = (np.asarray(columns[key])[rows].astype(np.int64) for key in count_keys)
        has_totals = len(rows) == summary.get("utterances") and edits.sum() == totals.get(metric.error_key)
        if (
            not has_totals
            or min(edits.min(), lengths.min()) < 0
            or [ids[i] for i in rows] != [ids[i] for i in first_rows]
        ):
            raise InputError("its CSV file does not add up to the totals that were saved with it")
        conditions[name] = MetricColumn(metric, edits, lengths)
    groups = [str(columns["group"][row]) for row in first_rows] if "group" in columns else None
    return UtteranceCounts([ids[row] for row in first_rows], groups, conditions)
