"""One table of systems by test sets, from saved reports."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ffas_fast.errors import InputError, InputTypeError
from ffas_fast.jobs.comparison.metric import Metric
from ffas_fast.jobs.comparison.systems import Comparison, SystemResult, compare_systems, format_count, format_coverage
from ffas_fast.jobs.evaluation.metrics import METRICS
from ffas_fast.jobs.reports.loading import TEXT_SETTINGS, load_summary, require_equal
from ffas_fast.jobs.reports.render import ReportTable, TableColumn
from ffas_fast.jobs.reports.report import Report
from ffas_fast.jobs.reports.tables import Overview, build_value_column
from ffas_fast.jobs.scoring.ffas import FFAS
from ffas_fast.jobs.scoring.metrics import METRIC_BY_UNIT, TEXT_METRICS, describe_missing

_JOBS = "compare", "audio", "benchmark", "leaderboard", "score"
_SHARED_SETTINGS = (
    *TEXT_SETTINGS,
    "remove_delimiter",
    "conditions",
    "weights",
    "zero_mean",
    "transcriber",
    "asr_reference",
)
"""Those that change what a number means."""


class SummaryReport(Report):
    """The result of `summarize_reports`. Its items are the test sets of each system in turn.

    The summary, which `ffas summarize --json` prints, has the `metric`, the names of the `test_sets`, and for each
    system its value as `systems.NAME.test_sets.NAME`, that value's `intervals.NAME`, and the macro `average`.
    """

    job = "summarize"

    def __init__(self, test_sets: dict[str, Comparison], average: Comparison, settings: Mapping[str, object]) -> None:
        systems = {
            system: {
                "test_sets": {name: comparison.results[system].value for name, comparison in test_sets.items()},
                "intervals": {name: comparison.results[system].interval for name, comparison in test_sets.items()},
                "average": result.value,
            }
            for system, result in average.results.items()
        }
        super().__init__({"metric": average.metric.name, "test_sets": list(test_sets), "systems": systems}, settings)
        self._test_sets, self._average = test_sets, average

    def _build_overview(self) -> Overview:
        average, metric = self._average, next(iter(self._test_sets.values())).metric
        scope = f"{metric.title} of {format_count(len(average.results), 'systems')}"
        scope += f" on {format_count(len(self._test_sets), 'test sets')}."
        charts = [
            replace(item, metric=replace(metric, title=f"{metric.title}: {name}"))
            for name, item in self._test_sets.items()
        ]
        return Overview(
            scope, [average, *charts], average.verdict, paper_notes=["The average weights test sets equally."]
        )

    def _build_tables(self) -> list[ReportTable]:
        columns = [
            build_value_column(item, name) for name, item in [*self._test_sets.items(), ("Average", self._average)]
        ]
        names = TableColumn("System", list(self._average.results), is_label=True)
        return [ReportTable([names, *columns], ["The average weights test sets equally."])]

    def _build_item_columns(self) -> dict[str, NDArray[Any]]:
        rows = [
            (system, name, value)
            for system, row in self._results["systems"].items()
            for name, value in row["test_sets"].items()
        ]
        dtypes = {"system": object, "test_set": object, self._results["metric"]: float}
        return {
            key: np.array(values, dtype)
            for (key, dtype), values in zip(dtypes.items(), zip(*rows, strict=True), strict=True)
        }


def summarize_reports(reports: Any, *, metric: str | None = None, encoding: str = "utf-8") -> SummaryReport:
    """Tabulate systems by test sets, with a macro average.

    Args:
        reports: A mapping from each test set's name to a report of `compare`, `evaluate`, `score`, `benchmark` or
            `leaderboard`: the report, its summary, or the path where it was saved. A list of paths takes the names of
            their directories.
        metric: One that every report has. None is the first report's WER or CER, or its first audio metric.

    The reports must have the same systems, and the same settings where those change what a number means. The systems
    of a `score` report are its conditions, and the WER of a ranking is the mean over its conditions.

    >>> from ffas_fast import compare
    >>> clean = compare(["lights off"], {"old": ["light off"], "new": ["lights off"]})
    >>> noisy = compare(["lights off"], {"old": ["like of"], "new": ["light off"]})
    >>> summarize_reports({"clean": clean, "noisy": noisy}).summary["systems"]["old"]["average"]
    0.75
    """
    sources = _name_reports(reports)
    summaries = {name: load_summary(name, source, _JOBS, encoding) for name, source in sources.items()}
    try:
        available = {name: _read_results(summary) for name, summary in summaries.items()}
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"one of {list(sources)} is not as ffas wrote it: {error!r}") from None
    first_name, first_results = next(iter(available.items()))
    metric = next(iter(first_results)) if metric is None else metric
    for name, results in available.items():
        if metric not in results:
            raise InputError(f"{name!r} has no metric {metric!r}; choose `metric` among its {', '.join(results)}")
        if differing := results[metric].keys() ^ first_results[metric].keys():
            raise InputError(
                f"{first_name!r} and {name!r} have different systems: only one has {sorted(differing)}; "
                "give each system the same name in every report, as NAME=PATH"
            )
    settings = {
        name: {key: item["settings"].get(key) or None for key in _SHARED_SETTINGS} for name, item in summaries.items()
    }
    require_equal(settings, "summarized", "score both with the same settings")
    systems = list(first_results[metric])
    test_sets = {
        name: compare_systems({key: results[metric][key] for key in systems}) for name, results in available.items()
    }
    average_metric = replace(test_sets[first_name].metric, title=f"average {test_sets[first_name].metric.title}")
    averages = {}
    for system in systems:
        row = [comparison.results[system] for comparison in test_sets.values()]
        mean = sum(sorted(result.value for result in row)) / len(row)
        averages[system] = SystemResult(average_metric, mean, is_complete=all(result.is_complete for result in row))
    shared = {"metric": metric} | {key: value for key, value in settings[first_name].items() if value is not None}
    return SummaryReport(test_sets, compare_systems(averages), shared).made_from(*sources.values())


def _name_reports(reports: Any) -> dict[str, Any]:
    if isinstance(reports, Mapping):
        named = {str(name): source for name, source in reports.items()}
    elif (
        isinstance(reports, Sequence)
        and not isinstance(reports, str)
        and all(isinstance(item, str | os.PathLike) for item in reports)
    ):
        named = {(path.parent if path.is_file() else path).resolve().name: path for path in map(Path, reports)}
    else:
        raise InputTypeError("reports must map each test set's name to a report or a path, or be a list of paths")
    if not named or len(named) < len(reports):
        raise InputError("reports needs at least one test set, each with a name of its own")
    return named


def _read_results(summary: Mapping[str, Any]) -> dict[str, dict[str, SystemResult]]:
    """By metric, the default one first, and then by system."""
    job = summary["settings"]["job"]
    if job == "audio":
        return {name: _read_audio_results(summary, name) for name in next(iter(summary["systems"].values()))}
    rate = METRIC_BY_UNIT["char" if summary.get("unit", summary["settings"].get("unit")) == "char" else "word"]
    if job in ("benchmark", "leaderboard"):
        rows = {model["name"]: {**model, rate.name: model["mean_wer"]} for model in summary["models"]}
    else:
        rows = summary["systems" if job == "compare" else "conditions"]
    keyword_metrics = [
        replace(rate, name=f"{part}_wer", title=f"{part.capitalize()} WER") for part in ("keyword", "other")
    ]
    missing_counts = {name: row.get("missing", 0) + row.get("failed", 0) for name, row in rows.items()}
    results: dict[str, dict[str, SystemResult]] = {}
    for metric in dict.fromkeys([rate, *TEXT_METRICS.values(), FFAS, *keyword_metrics]):
        interval_key = "interval" if metric is rate else f"{metric.name.removesuffix('_wer')}_interval"
        for name, row in rows.items() if all(metric.name in row for row in rows.values()) else ():
            gaps = describe_missing(name, missing_counts, is_skipped=bool(summary.get("skipped")))
            estimate = (
                _parse_number(row[metric.name]),
                row.get(interval_key),
                row.get("confidence", summary.get("confidence")),
            )
            results.setdefault(metric.name, {})[name] = SystemResult(metric, *estimate, 0, *gaps)
    return results


def _read_audio_results(summary: Mapping[str, Any], name: str) -> dict[str, SystemResult]:
    metric, rows = (
        METRICS.get(name, Metric(name, name, ".4g", None)),
        {key: row[name] for key, row in summary["systems"].items()},
    )
    max_count, results = max(row["n"] for row in rows.values()), {}
    for system, row in rows.items():
        gaps = format_coverage(row["n"], summary["items"]), row["n"] == max_count
        results[system] = SystemResult(metric, _parse_number(row["mean"]), row["interval"], 0.95, row["n"], *gaps)
    return results


def _parse_number(value: Any) -> float:
    return math.nan if value is None else float(value)
