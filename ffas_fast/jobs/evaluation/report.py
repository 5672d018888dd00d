"""The report of `evaluate`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ffas_fast.jobs.comparison.breakdown import compute_breakdown
from ffas_fast.jobs.comparison.systems import Comparison, format_count, join_names
from ffas_fast.jobs.evaluation.metrics import METRICS
from ffas_fast.jobs.evaluation.summary import Evaluation, summarize_evaluation
from ffas_fast.jobs.reports.redaction import redact_paths, redact_reason
from ffas_fast.jobs.reports.render import ReportTable, TableColumn
from ffas_fast.jobs.reports.report import Report
from ffas_fast.jobs.reports.tables import Overview, build_difference_table, build_group_table, build_value_column
from ffas_fast.text.normalisers import get_normaliser_signature

_MAX_GROUPS_SHOWN = 50
_ZERO_MEAN_FAMILIES = METRICS["si_sdr"].metric_group, METRICS["si_sdri"].metric_group


class AudioReport(Report):
    """The result of `evaluate`. Its items are the utterances or mixtures of each system in turn.

    The summary, which `ffas audio --json` prints, has:

    - `systems.NAME.METRIC`: `mean`, `n`, and an `interval` that stays within the metric's range.
    - `differences.NAME.METRIC`: the same for NAME minus `baseline`, with `p_value`, `p_adjusted` (corrected over
      systems) and `significant`.
    - `best.METRIC`: the systems with the best mean. One that failed an item that another scored is never the best.
    - `groups[]`: `name`, `items`, the means as `METRIC.NAME` and their counts as `scored.METRIC.NAME`.
    - `resampled`: the `unit` of the intervals, its `count`, and where speakers came `from`.
    - `worst.NAME.METRIC`: `items[]` with `id` and `value`, and `fell[]`, also with `difference`.
    - `failures[]`: `system`, `id`, `metrics` and `reason`.
    - By system: `trimmed`; `aligned`, the delays that were undone, with null for one that varies; `delays`, those that
      were left; `silent`, the ids of silent or non-finite estimates; and `unpaired`, the estimates that have no
      reference and were left out.
    - `items`, the count; `notes`, the notes under the table; `asr_reference`, "transcripts" or "clean_audio".

    Among the per-item columns, `delay` is in samples and positive if late, and `delay_cost` is in dB. `permutation`
    gives each reference's estimate in a separation set, counted from 0.
    """

    job = "audio"

    def __init__(
        self,
        evaluation: Evaluation,
        diagnostics: dict[str, Any],
        align: bool | None,
        worst_count: int,
        render_examples: Callable[[], str],
    ) -> None:
        settings = _build_settings(evaluation, align, diagnostics.get("asr_reference"))
        super().__init__(diagnostics, settings, _list_failures(evaluation))
        self._evaluation, self._worst_count, self._render_players = evaluation, worst_count, render_examples

    def _build_overview(self) -> Overview:
        evaluation, resampling = self._evaluation, self._evaluation.resampling
        self._results = summarize_evaluation(evaluation, self._worst_count) | dict(self._results)
        names = list(dict.fromkeys([evaluation.main_metric.name, *evaluation.comparisons]))
        main, *others = comparisons = [evaluation.comparisons[name] for name in names]
        test_set = format_count(len(evaluation.ids), "items")
        test_set += f" from {format_count(resampling.unit_count, resampling.unit)}" * bool(resampling.groups)
        titles = ", ".join(metric.title for metric in evaluation.settings.metrics)
        scope = f"{format_count(len(evaluation.systems), 'systems')} on {test_set}, scored with {titles}."
        has_gaps = any(result.coverage for comparison in comparisons for result in comparison.results.values())
        groups = [evaluation.group_means[name] for name in names if name in evaluation.group_means]
        notes = ["In parentheses: how many items were scored."] * has_gaps
        breakdown = compute_breakdown([item.columns for item in comparisons], resampling, evaluation.labels)
        return Overview(
            scope, comparisons, main.verdict + _describe_other_metrics(main, others), groups, notes, breakdown
        )

    def _build_tables(self) -> list[ReportTable]:
        assert self._overview is not None
        evaluation, comparisons = self._evaluation, list(self._evaluation.comparisons.values())
        columns = [build_value_column(comparison, best_mark="*") for comparison in comparisons]
        legend = ["* The best mean among the systems that failed no item that another scored."]
        legend *= any(comparison.best for comparison in comparisons)
        rows = [
            [
                item.metric.title,
                system,
                result.format(),
                item.metric.format_interval(result.interval),
                f"{result.item_count:,}",
            ]
            for item in comparisons
            for system, result in item.results.items()
        ]
        notes = [f"Items: {len(evaluation.ids):,}.", evaluation.resampling.note, *self._results["notes"]]
        scope = "A mean is over the n items that its system scored, and a difference over those that both scored."
        return [
            ReportTable([TableColumn("System", evaluation.systems, is_label=True), *columns], legend),
            ReportTable.from_rows(
                ["Metric", "System", "Mean", comparisons[0].interval_heading, "n"], rows, notes, labels=2
            ),
            build_difference_table(comparisons, scope),
            build_group_table(self._overview.groups, _MAX_GROUPS_SHOWN),
            *self._build_worst_tables(),
        ]

    def _build_worst_tables(self) -> list[ReportTable]:
        metric, baseline, lowest, fallen = self._evaluation.main_metric, self._evaluation.baseline, [], []
        for system, by_metric in self._results.get("worst", {}).items() if metric.better else ():
            worst = by_metric[metric.name]
            lowest += [[system, str(item["id"]), metric.format_value(item["value"])] for item in worst["items"]]
            fallen += [
                [
                    system,
                    str(item["id"]),
                    metric.format_value(item["value"]),
                    metric.format_difference(item["difference"]),
                ]
                for item in worst["fell"]
            ]
        header = ["System", "Item", metric.title]
        return [
            ReportTable.from_rows(header, lowest, (), 2, f"Worst items by {metric.title}"),
            ReportTable.from_rows([*header, f"Minus {baseline}"], fallen, (), 2, f"Largest falls against {baseline}"),
        ]

    def _render_examples(self) -> str:
        return self._render_players()

    def _build_item_columns(self) -> dict[str, NDArray[Any]]:
        evaluation = self._evaluation
        columns = evaluation.resampling.build_label_columns("system", evaluation.systems)
        columns |= {name: evaluation.get_column(name).flatten() for name in evaluation.results.columns}
        reasons = np.full((len(evaluation.ids), len(evaluation.systems)), "", object)
        for row, causes in evaluation.results.failures.items():
            reasons.flat[row] = "; ".join(
                redact_reason(cause, self._inputs) for cause in dict.fromkeys(causes.values())
            )
        return columns | {"failure": reasons.T.ravel()}


def _build_settings(evaluation: Evaluation, align: bool | None, asr_reference: str | None) -> dict[str, object]:
    options = evaluation.settings
    settings: dict[str, object] = {"metrics": [metric.name for metric in options.metrics]}
    settings["max_trim"] = int(options.max_trim) if options.max_trim.is_integer() else options.max_trim
    if options.sources > 1 or any(metric.metric_group in _ZERO_MEAN_FAMILIES for metric in options.metrics):
        settings["zero_mean"] = options.zero_mean
    optional = {"channel": options.channel, "resample": options.resample, "align": align}
    settings |= {name: value for name, value in optional.items() if value is not None}
    if options.sources > 1:
        settings |= {"sources": options.sources, "permutation": "si_sdr"}
    if evaluation.resampling.groups:
        settings["groups"] = evaluation.resampling.unit_count
    if (transcriber := options.transcriber) is not None:
        signature = getattr(transcriber, "signature", None)
        name = getattr(transcriber, "__qualname__", type(transcriber).__qualname__)
        settings["transcriber"] = redact_paths(signature).replace("|", ";") if isinstance(signature, str) else name
        settings |= {"asr_reference": asr_reference, "normalize": get_normaliser_signature(options.normalize)}
        settings["delimiter"] = options.delimiter
    return settings


def _list_failures(evaluation: Evaluation) -> list[dict[str, Any]]:
    """One for each system, item and reason."""
    systems, by_row, failures = evaluation.systems, evaluation.results.failures, []
    for row in sorted(by_row, key=lambda row: (row % len(systems), row)):
        item, system = divmod(row, len(systems))
        causes = {
            metric.name: by_row[row][metric.name]
            for metric in evaluation.settings.metrics
            if metric.name in by_row[row]
        }
        for reason in dict.fromkeys(causes.values()):
            names = ",".join(name for name, cause in causes.items() if cause == reason)
            failures.append({"system": systems[system], "id": evaluation.ids[item], "metrics": names, "reason": reason})
    return failures


def _describe_other_metrics(main: Comparison, others: list[Comparison]) -> str:
    """The verdict must not hide that the metrics disagree."""
    ranked = [comparison for comparison in others if comparison.best]
    if len(main.best) != 1 or len(main.ranked) < 2 or not ranked:
        return ""
    if lost := [comparison.metric.title for comparison in ranked if main.best[0] not in comparison.best]:
        return f"; another system is best on {join_names(lost)}"
    titles = ranked[0].metric.title if len(ranked) == 1 else f"the {len(ranked)} other metrics"
    return f"; its mean is also the best on {titles}"
