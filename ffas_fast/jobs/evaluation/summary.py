"""From an evaluation's per-item results to comparisons and the summary's keys. Nothing here is formatted."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ffas_fast.jobs.comparison.group_means import GroupMeans, compute_group_means
from ffas_fast.jobs.comparison.resampling import Grouping, Resampling
from ffas_fast.jobs.comparison.systems import Comparison, MetricColumn, compare_systems, format_coverage
from ffas_fast.jobs.evaluation.metrics import AudioMetric
from ffas_fast.jobs.evaluation.results import Results
from ffas_fast.jobs.evaluation.settings import Settings


@dataclass(frozen=True)
class Evaluation:
    """A finished run. Intervals can cost more than the scores, so they are computed on first use."""

    settings: Settings
    systems: list[str]
    ids: Sequence[str | int]
    results: Results
    baseline: str
    resampling: Resampling
    labels: Grouping | None
    """For the breakdown."""

    @property
    def main_metric(self) -> AudioMetric:
        """The one that decides the verdict and the worst items: the first with a direction, if any has one."""
        return next((metric for metric in self.settings.metrics if metric.better), self.settings.metrics[0])

    def get_column(self, name: str) -> NDArray[Any]:
        """As `(systems, items)`."""
        return self.results.columns[name].reshape(len(self.ids), -1).T

    @cached_property
    def comparisons(self) -> dict[str, Comparison]:
        return {
            metric.name: compare_systems(self._build_columns(metric), self.resampling, baseline=self.baseline)
            for metric in self.settings.metrics
        }

    @cached_property
    def group_means(self) -> dict[str, GroupMeans]:
        return {name: means for name, item in self.comparisons.items() if (means := compute_group_means(item))}

    def _build_columns(self, metric: AudioMetric) -> dict[str, MetricColumn]:
        is_scored = np.ones((len(self.ids), len(self.systems)), bool)
        is_scored.flat[[row for row, causes in self.results.failures.items() if metric.name in causes]] = False
        # Failing on hard items would raise a mean, so only a system that scored all that any did can be best.
        scorable, rate = (is_scored & (self.get_column("silent").T == 0)).any(axis=1), metric.error_rate
        numerators = self.get_column(rate.edits if rate else metric.name)
        return {
            system: MetricColumn(
                metric,
                numerators[index],
                self.get_column(rate.length)[index] if rate else None,
                valid,
                format_coverage(int(valid.sum()), len(valid)),
                bool(valid[scorable].all()),
            )
            for index, (system, valid) in enumerate(zip(self.systems, is_scored.T, strict=True))
        }


def summarize_evaluation(evaluation: Evaluation, worst_count: int) -> dict[str, Any]:
    metrics, comparisons, baseline = evaluation.settings.metrics, evaluation.comparisons, evaluation.baseline

    def summarize_mean(system: str, metric: AudioMetric) -> dict[str, Any]:
        result = comparisons[metric.name].results[system]
        pooled = {"pooled": True} if metric.error_rate else {}
        return {"mean": result.value, "interval": result.interval, "n": result.item_count, **pooled}

    def summarize_difference(system: str, metric: AudioMetric) -> dict[str, Any]:
        summary: dict[str, Any] = {
            "mean": math.nan,
            "interval": None,
            "n": 0,
            "p_value": math.nan,
            "p_adjusted": math.nan,
        }
        if test := comparisons[metric.name].get_test(system, baseline):
            summary = dict(
                zip(summary, (test.value, test.interval, test.n, test.p_value, test.p_adjusted), strict=True)
            )
        return summary | {"significant": comparisons[metric.name].is_significant(test)}

    def summarize_worst(system: str, metric: AudioMetric) -> dict[str, Any]:
        values = dict(zip(evaluation.systems, evaluation.get_column(metric.name), strict=True))
        with np.errstate(invalid="ignore"):
            scores, changes = values[system], values[system] - values[baseline]
        lowest, fallen = (
            np.argsort(metric.sign * row, kind="stable")[:worst_count] for row in (scores, changes)
        )  # NaN last
        return {
            "items": [{"id": evaluation.ids[i], "value": scores[i]} for i in lowest if not np.isnan(scores[i])],
            "fell": [
                {"id": evaluation.ids[i], "value": scores[i], "difference": changes[i]}
                for i in fallen
                if metric.sign * changes[i] < 0
            ],
        }

    def tabulate(function: Any, systems: list[str], metrics: Sequence[AudioMetric]) -> dict[str, Any]:
        return {system: {metric.name: function(system, metric) for metric in metrics} for system in systems}

    summary: dict[str, Any] = {
        "systems": tabulate(summarize_mean, evaluation.systems, metrics),
        "items": len(evaluation.ids),
    }
    if others := [system for system in evaluation.systems if system != baseline]:
        summary |= {"baseline": baseline, "differences": tabulate(summarize_difference, others, metrics)}
        summary["best"] = {name: comparison.best for name, comparison in comparisons.items()}
    groups: dict[str, dict[str, Any]] = {}
    for key, means in evaluation.group_means.items():
        for name, size, values, counts in zip(means.names, means.sizes, means.values, means.scored_counts, strict=True):
            group = groups.setdefault(name, {"name": name, "items": size, "scored": {}})
            group[key], group["scored"][key] = (dict(zip(means.systems, row, strict=True)) for row in (values, counts))
    summary |= {"resampled": evaluation.resampling.summary, "groups": [groups[name] for name in sorted(groups)]}
    if worst_count:
        summary["worst"] = tabulate(summarize_worst, evaluation.systems, [item for item in metrics if item.better])
    return summary
