"""Models in order of FFAS, with the Pareto front and, where there are per-utterance counts, paired tests."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ffas_fast.errors import InputError, InputTypeError
from ffas_fast.farfield import ffas_harmonic, normalize_weights
from ffas_fast.jobs.comparison.breakdown import LabelResult, compute_breakdown
from ffas_fast.jobs.comparison.metric import Metric
from ffas_fast.jobs.comparison.resampling import Grouping, Resampling
from ffas_fast.jobs.comparison.systems import Comparison, MetricColumn, SystemResult, compare_systems
from ffas_fast.jobs.scoring.ffas import FFAS, RTFX, FfasColumn
from ffas_fast.jobs.scoring.metrics import METRIC_BY_UNIT, describe_missing
from ffas_fast.stats import Interval

_MAX_MODELS_FOR_ALL_PAIRS = 10
_TIE_DECIMALS = 12
"""Means that agree to this many decimals differ only by rounding."""


@dataclass(frozen=True)
class ModelResult:
    """One model, whatever it was read from. Rates are fractions."""

    conditions: Mapping[str, MetricColumn | SystemResult]
    rtfx: float | None = None
    ffas_interval: Interval | None = None
    """The saved one, for a model without per-utterance counts."""
    missing: int = 0
    """How many utterances it lacked, over all conditions."""
    skipped: int = 0
    failed: int = 0

    @property
    def has_counts(self) -> bool:
        return all(isinstance(column, MetricColumn) for column in self.conditions.values())


class Ranking(NamedTuple):
    results: dict[str, Any]
    """The summary's keys."""
    ffas: Comparison
    mean_rate: Comparison
    conditions: dict[str, Comparison]
    speed: Comparison
    breakdown: list[LabelResult]
    """Of the mean rate, for the models with per-utterance counts."""
    first_model: str


def validate_conditions(conditions: Sequence[str] | None) -> list[str] | None:
    if isinstance(conditions, str):
        raise InputTypeError("conditions must be a list of names, not one str")
    names = None if conditions is None else list(map(str, conditions))
    if names is not None and (not names or not all(names) or len(set(names)) < len(names)):
        raise InputError(f"conditions must name at least one condition, and each once, not {names}")
    return names


def rank_models(
    models: Mapping[str, ModelResult],
    weights: list[float],
    unit: str,
    resampling: Resampling | None,
    labels: Grouping | None,
) -> Ranking:
    """Every model has a rate for the same conditions. `resampling` is for those with per-utterance counts."""
    metric, conditions = METRIC_BY_UNIT[unit], list(next(iter(models.values())).conditions)
    rates = {name: np.array([column.value for column in model.conditions.values()]) for name, model in models.items()}
    shares = normalize_weights(weights, (len(weights),))
    means = {name: float(np.round((rates[name] * shares).sum(), _TIE_DECIMALS)) for name in models}
    names = sorted(models, key=lambda name: (means[name], name))
    # Not through ffas(), whose warning about percentages cannot apply once the unit is known.
    scores = {name: ffas_harmonic(1 / (1 + rates[name]), weights) for name in names}
    gaps = {name: _describe_gaps(name, models) for name in names}

    def compare_columns(
        columns: Mapping[str, Any], pairs: Sequence[Any] = (), *, shows_gaps: bool = False
    ) -> Comparison:
        marked = {
            name: replace(columns[name], coverage=gaps[name][0] * shows_gaps, is_complete=gaps[name][1])
            for name in names
        }
        return replace(compare_systems(marked, resampling, pairs=pairs), baseline=None)

    by_condition = {key: compare_columns({name: models[name].conditions[key] for name in names}) for key in conditions}
    confidences = {name: result.confidence for name, result in by_condition[conditions[0]].results.items()}
    ffas_columns = {
        name: FfasColumn.from_conditions(list(model.conditions.values()), weights)
        if model.has_counts
        else SystemResult(FFAS, scores[name], model.ffas_interval, confidences[name])
        for name, model in models.items()
    }
    testable = [name for name in names if models[name].has_counts]
    pairs = combinations(testable, 2) if len(testable) <= _MAX_MODELS_FOR_ALL_PAIRS else pairwise(testable)
    ffas = compare_columns(ffas_columns, list(pairs), shows_gaps=True)
    mean_metric = replace(metric, title=f"Mean {metric.title}")
    mean_rate = compare_columns({name: SystemResult(mean_metric, means[name]) for name in names})
    speed = compare_columns({name: SystemResult(RTFX, models[name].rtfx or math.nan) for name in names})
    sorted_means = np.array([means[name] for name in names])
    front = _find_pareto_front(sorted_means, np.array([result.value for result in speed.results.values()]))
    rows = [
        {
            "rank": int(np.searchsorted(sorted_means, means[name])) + 1,
            "name": name,
            "ffas": scores[name],
            "ffas_interval": ffas.results[name].interval,
            "tied_with_next": (test := ffas.get_marked_test(name)) and not ffas.is_significant(test),
            "missing": models[name].missing,
            "mean_wer": means[name],
            "worst_condition": conditions[rates[name].argmax()],
            "rtfx": models[name].rtfx,
            "pareto": is_on_front,
            "confidence": confidences[name],
            "conditions": {
                key: {"wer": comparison.results[name].value, "interval": comparison.results[name].interval}
                for key, comparison in by_condition.items()
            },
        }
        for name, is_on_front in zip(names, front.tolist(), strict=True)
    ]
    results = {"models": rows, "differences": list(map(ffas.summarize_test, ffas.tests.values()))}
    summary = {**results, "conditions": conditions, "unit": unit, "resampled": resampling and resampling.summary}
    mean_columns = {name: _average_conditions(models[name], mean_metric, shares) for name in testable if labels}
    breakdown = compute_breakdown([mean_columns], resampling, labels)
    return Ranking(summary, ffas, mean_rate, by_condition, speed, breakdown, next(iter(models)))


def _average_conditions(model: ModelResult, metric: Metric, shares: NDArray[np.float64]) -> MetricColumn:
    columns: list[Any] = list(model.conditions.values())
    counts = np.array([[column.numerators, column.denominators] for column in columns])
    return MetricColumn(metric, *(counts * shares[:, None, None]).sum(axis=0))


def _describe_gaps(name: str, models: Mapping[str, ModelResult]) -> tuple[str, bool]:
    """A column's `coverage` and `is_complete`."""
    model, missing_counts = models[name], {key: other.missing for key, other in models.items()}
    coverage, is_complete = describe_missing(name, missing_counts, is_skipped=bool(model.skipped))
    gaps = [f"{model.failed:,} failed"] * bool(model.failed) + [coverage] * bool(coverage)
    return ", ".join(gaps), is_complete and not model.failed


def _find_pareto_front(wers: NDArray[np.float64], speeds: NDArray[np.float64]) -> NDArray[np.bool_]:
    """In order of WER, a model is on the front if it is faster than all before it, or ties with the last."""
    front, last = np.zeros(len(wers), bool), (np.nan, 0.0)
    for index in np.lexsort((-speeds, wers)):
        if speeds[index] > last[1] or (wers[index], speeds[index]) == last:
            front[index], last = True, (wers[index], speeds[index])
    return front
