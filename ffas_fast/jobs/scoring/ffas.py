"""FFAS over conditions, as a column that `compare_systems` takes.

A draw takes an utterance, or a speaker, with all its conditions and for both systems, because conditions are the same
speech and their errors are not independent.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ffas_fast.batch.arrays import has_text_labels, to_numpy
from ffas_fast.errors import InputError
from ffas_fast.farfield import ffas_harmonic, normalize_weights
from ffas_fast.jobs.comparison.metric import Metric
from ffas_fast.jobs.comparison.systems import MetricColumn
from ffas_fast.stats import Bootstrap, Difference, Estimate, Interval, Pair

FFAS = Metric("ffas", "FFAS", ".4f", limits=(0.0, 1.0))
RTFX = Metric("rtfx", "RTFx", ".1f")


def find_cleanest_condition(conditions: list[str]) -> str:
    return next((name for name in conditions if name.lower() in ("near", "anechoic", "clean")), conditions[0])


def resolve_weights(weights: Any, conditions: list[str]) -> list[float]:
    """Validated weights in the conditions' order, from None, a sequence or a mapping."""
    if weights is None:
        return [1.0] * len(conditions)
    if isinstance(weights, Mapping) or has_text_labels(weights):
        by_name = {str(name): weight for name, weight in weights.items()}
        if set(by_name) != set(conditions):
            raise InputError(f"weights are given for {list(by_name)}, but the conditions are {conditions}")
        weights = [by_name[name] for name in conditions]
    normalize_weights(weights, (len(conditions),))
    return [float(weight) for weight in np.atleast_1d(to_numpy(weights, "weights"))]


@dataclass(frozen=True)
class FfasColumn(MetricColumn):
    """Its numerators add up to the weighted mean rate. FFAS falls as that rises, so one test serves for both."""

    conditions: Sequence[Any] = ()
    weights: Sequence[float] = ()

    @classmethod
    def from_conditions(cls, conditions: Sequence[Any], weights: Sequence[float]) -> Self:
        """`conditions` has a `MetricColumn` of errors for each."""
        shares = zip(normalize_weights(weights, (len(weights),)), conditions, strict=True)
        terms: Any = sum(share / column.denominators.sum() * column.numerators for share, column in shares)
        return cls(FFAS, terms, conditions=conditions, weights=weights)

    @classmethod
    def resample(
        cls, columns: Mapping[str, Self], pairs: Sequence[Pair], bootstrap: Bootstrap
    ) -> tuple[dict[str, Estimate], list[Difference]]:
        tests = bootstrap.compare_ratios({name: column.numerators for name, column in columns.items()}, None, pairs)[1]
        differences = [
            replace(test, **vars(columns[test.system].subtract(columns[test.baseline], bootstrap))) for test in tests
        ]
        return {name: column.estimate(bootstrap) for name, column in columns.items()}, differences

    def estimate(self, bootstrap: Bootstrap) -> Estimate:
        """Conditions of one weight and length enter only through their sum, which is far cheaper to resample."""
        if len(self.conditions) == 1:
            rate = bootstrap.rate(self.conditions[0].numerators, self.conditions[0].denominators)
            return replace(rate, value=1 / (1 + rate.value), interval=convert_to_ffas(rate.interval))
        alike = defaultdict(list)
        for column, weight in zip(self.conditions, self.weights, strict=True):
            alike[weight, int(column.denominators.sum())].append(column)
        sums = [replace(group[0], numerators=sum(column.numerators for column in group)) for group in alike.values()]
        sizes = np.array([*map(len, alike.values())])
        shares = normalize_weights([weight for weight, _ in alike], sizes.shape) * sizes
        return resample_jointly(lambda rates: ffas_harmonic(1 / (1 + rates / sizes), shares), sums, bootstrap)

    def subtract(self, baseline: Self, bootstrap: Bootstrap) -> Estimate:
        def subtract_scores(rates: Any) -> Any:
            scores = 1 / (1 + (rates.reshape(len(rates), 2, -1) * shares).sum(axis=2))
            return scores[:, 0] - scores[:, 1]

        shares = normalize_weights(self.weights, (len(self.weights),))
        return resample_jointly(subtract_scores, [*self.conditions, *baseline.conditions], bootstrap)


def resample_jointly(function: Any, columns: Sequence[Any], bootstrap: Bootstrap) -> Estimate:
    """A function of the pooled rates of several `MetricColumn`s."""
    edits = {str(index): column.numerators for index, column in enumerate(columns)}
    return bootstrap.joint(function, edits, {str(index): column.denominators for index, column in enumerate(columns)})


def convert_to_ffas(rates: Interval | None) -> Interval | None:
    return rates and (1 / (1 + rates[1]), 1 / (1 + rates[0]))
