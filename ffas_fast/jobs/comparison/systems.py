"""Comparing systems on one metric: estimates, intervals, paired tests, the best, and the verdict."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ffas_fast.jobs.comparison.metric import Metric
from ffas_fast.jobs.comparison.resampling import Resampling
from ffas_fast.stats import Bootstrap, Difference, Estimate, Interval, Pair, list_pairs

_MAX_NAMES_LISTED = 3


@dataclass(frozen=True)
class MetricColumn:
    """One system's per-item results. Its value is the sum of the valid numerators over that of their denominators."""

    metric: Metric
    numerators: NDArray[Any]
    denominators: NDArray[Any] | None = None
    """None for a mean."""
    valid: NDArray[np.bool] | None = None
    """None if every item is."""
    coverage: str = ""
    """Such as "5 of 20" or "3 missing", if the system has no result for some items."""
    is_complete: bool = True
    """False if it lacks an item that another system has, which keeps it from being the best."""

    @property
    def has_value(self) -> bool:
        """False without a valid item, if one is NaN, or if there are errors but no reference tokens."""
        rows = slice(None) if self.valid is None else self.valid
        numerators = self.numerators[rows]
        has_tokens = self.denominators is None or self.denominators[rows].any() or not numerators.any()
        return bool(len(numerators) and has_tokens and not np.isnan(numerators).any())

    @property
    def totals(self) -> tuple[Any, Any]:
        """Of the valid numerators, and of their denominators."""
        rows = slice(None) if self.valid is None else self.valid
        numerators = self.numerators[rows]
        return numerators.sum(), len(numerators) if self.denominators is None else self.denominators[rows].sum()

    @property
    def value(self) -> float:
        numerator, denominator = self.totals
        return float(numerator / denominator) if denominator else math.nan

    def mask(self, values: Any) -> NDArray[np.float64]:
        """As floats, with NaN for the items that are not valid."""
        return np.asarray(values if self.valid is None else np.where(self.valid, values, np.nan), np.float64)

    @classmethod
    def resample(
        cls, columns: Mapping[str, Self], pairs: Sequence[Pair], bootstrap: Bootstrap
    ) -> tuple[dict[str, Estimate], list[Difference]]:
        """A metric that is not a ratio of sums overrides this."""
        numerators = {name: column.mask(column.numerators) for name, column in columns.items()}
        denominators = {
            name: column.mask(column.denominators)
            for name, column in columns.items()
            if column.denominators is not None
        }
        return bootstrap.compare_ratios(numerators, denominators or None, pairs)


@dataclass(frozen=True)
class SystemResult:
    """One system's estimate. A result that was saved without its items enters a comparison in this form."""

    metric: Metric
    value: float
    interval: Interval | None = None
    confidence: float | None = None
    item_count: int = 0
    coverage: str = ""
    is_complete: bool = True

    def format(self) -> str:
        """A value that omits items says so, since this cell may be all that is copied."""
        return self.metric.format_value(self.value) + (f" ({self.coverage})" if self.coverage else "")


@dataclass(frozen=True)
class Comparison:
    metric: Metric
    results: Mapping[str, SystemResult]
    resampling: Resampling | None = None
    tests: Mapping[Pair, Difference] = field(default_factory=dict)
    baseline: str | None = None
    """What a table's significance marks refer to. None, in a ranking, is each system's successor."""
    columns: Mapping[str, MetricColumn] = field(default_factory=dict)
    is_tested: bool = False
    """Whether tests were requested. There may still be none, if systems have no value."""

    @cached_property
    def ranked(self) -> list[str]:
        """The systems that can be best, the best first."""
        names = [name for name, result in self.results.items() if result.is_complete and not math.isnan(result.value)]
        return sorted(names, key=lambda name: -self.metric.sign * self.results[name].value)

    @cached_property
    def best(self) -> list[str]:
        """Several systems on a tie, and none where there is nothing to compare."""
        if self.metric.better is None or len(self.results) < 2 or not self.ranked:
            return []
        best_value = self.results[self.ranked[0]].value
        return [name for name in self.ranked if math.isclose(self.results[name].value, best_value, rel_tol=1e-12)]

    @property
    def interval_heading(self) -> str:
        levels = sorted({result.confidence for result in self.results.values() if result.confidence})
        return f"{' or '.join(f'{100 * level:g}%' for level in levels)} interval".lstrip()

    @property
    def test_name(self) -> str:
        assert self.resampling is not None
        correction = " after Holm's correction" * (len(self.tests) > 1)
        return f"paired test over {self.resampling.unit}, p < {self.resampling.significance_level:g}{correction}"

    def get_test(self, system: str, other: str) -> Difference | None:
        """`system` minus `other`, whichever order was tested."""
        if reverse := self.tests.get((other, system)):
            interval = reverse.interval and (-reverse.interval[1], -reverse.interval[0])
            return replace(reverse, system=system, baseline=other, value=-reverse.value, interval=interval)
        return self.tests.get((system, other))

    def is_significant(self, test: Difference | None) -> bool:
        """The one rule of every output."""
        return bool(test and self.resampling and test.p_adjusted < self.resampling.significance_level)

    def has_too_few_units(self, test: Difference) -> bool:
        """Whether no data on so few units could be significant: the smallest exact p is 2 / 2 ** units."""
        smallest = replace(test, p_adjusted=math.ldexp(len(self.tests), 1 - test.units))
        return not (self.is_significant(test) or self.is_significant(smallest))

    def get_marked_test(self, system: str) -> Difference | None:
        """The test that a table marks on this system's row."""
        names = list(self.results)
        others = [self.baseline] if self.baseline is not None else names[names.index(system) + 1 :]
        return self.get_test(system, others[0]) if others else None

    def summarize_test(self, test: Difference) -> dict[str, Any]:
        summary = {
            "system": test.system,
            "baseline": test.baseline,
            "difference": test.value,
            "interval": test.interval,
        }
        return summary | {
            "p_value": test.p_value,
            "p_adjusted": test.p_adjusted,
            "significant": self.is_significant(test),
        }

    @property
    def verdict(self) -> str:
        """One sentence, without its full stop."""
        title = self.metric.title
        if len(self.results) == 1:
            [(name, result)] = self.results.items()
            if math.isnan(result.value):
                return f"{name} has no result for {title}"
            interval = f", with a {self.interval_heading} of {self.metric.format_interval(result.interval)}"
            return f"{name} has {title} {result.format()}{interval * bool(result.interval)}"
        if self.metric.better is None:
            return f"No system is marked best, since {title} does not say whether higher or lower is better"
        if not self.ranked:
            return f"No system is marked best, since none has a complete result for {title}"
        excluded = [name for name in self.results if name not in self.ranked]
        prefix = f"Leaving out {join_names(excluded)} for failed or missing items, " if excluded else ""
        leader, *rivals = self.ranked
        value, extreme = self.results[leader].format(), "highest" if self.metric.better == "higher" else "lowest"
        if not rivals:
            return f"{prefix}only {leader} remains, with {title} {value}"
        if len(self.best) > 1:
            return f"{prefix}{join_names(self.best)} tie for the {extreme} {title}, {value}"
        return f"{prefix}{leader} has the {extreme} {title}, {value}, {self._describe_lead(leader, rivals)}"

    def describe_too_few_units(self, test: Difference) -> str:
        assert self.resampling is not None
        return f"there are too few {self.resampling.unit} ({test.units}) for any difference to reach significance"

    def _describe_lead(self, leader: str, rivals: list[str]) -> str:
        tests = {rival: test for rival in rivals if (test := self.get_test(leader, rival))}
        if not tests:
            return f"but its lead over {rivals[0]} was not tested for significance"
        if all(map(self.has_too_few_units, tests.values())):
            return f"but {self.describe_too_few_units(next(iter(tests.values())))}"
        beaten = [
            name for name, test in tests.items() if self.is_significant(test) and self.metric.sign * test.value > 0
        ]
        clauses = [f"and is significantly better than {join_names(beaten)} ({self.test_name})"] if beaten else []
        if close := [name for name in tests if name not in beaten]:
            min_p = min(tests[name].p_adjusted for name in close)
            p_value = f"{'adjusted ' * (len(self.tests) > 1)}p {'=' if len(close) == 1 else '≥'} {min_p:.2g}"
            clauses.append(f"but its lead over {join_names(close)} is not significant ({p_value})")
        if untested := [name for name in rivals if name not in tests]:
            clauses.append(f"{'and' if close else 'but'} it was not tested against {join_names(untested)}")
        return ", ".join(clauses)


def compare_systems(
    columns: Mapping[str, MetricColumn | SystemResult],
    resampling: Resampling | None = None,
    *,
    baseline: str | None = None,
    pairs: Sequence[Pair] | None = None,
) -> Comparison:
    """Estimate every system, and test `pairs`. None tests each system against `baseline`, or else every pair.

    A value is over the items that its system scored, and a difference over those that both systems scored.
    """
    metric, pairs = next(iter(columns.values())).metric, list_pairs(list(columns), baseline) if pairs is None else pairs
    is_tested = bool(pairs)
    measured = {name: column for name, column in columns.items() if isinstance(column, MetricColumn)}
    estimates: dict[str, Estimate] = {}
    differences: list[Difference] = []
    if defined := {name: column for name, column in measured.items() if column.has_value}:
        assert resampling is not None
        pairs = [pair for pair in pairs if set(pair) <= defined.keys() and _can_test(*map(defined.__getitem__, pair))]
        estimates, differences = next(iter(defined.values())).resample(defined, pairs, resampling.bootstrap)
    confidence = resampling.bootstrap.confidence if resampling else None
    results = {
        name: _build_result(column, estimates.get(name), confidence) if isinstance(column, MetricColumn) else column
        for name, column in columns.items()
    }
    tests = {(test.system, test.baseline): test for test in differences}
    return Comparison(metric, results, resampling, tests, baseline or next(iter(columns)), measured, is_tested)


def _can_test(system: MetricColumn, baseline: MetricColumn) -> bool:
    if system.valid is None or baseline.valid is None:
        return True
    return all(replace(column, valid=system.valid & baseline.valid).has_value for column in (system, baseline))


def _build_result(column: MetricColumn, estimate: Estimate | None, confidence: float | None) -> SystemResult:
    if estimate is None:
        return SystemResult(column.metric, math.nan, None, confidence, 0, "", column.is_complete)
    # The interval of a few items can exceed the metric's range, and rounding can take the value past it too.
    low, high = min(column.metric.limits[0], estimate.value), max(column.metric.limits[1], estimate.value)
    interval = estimate.interval and (max(estimate.interval[0], low), min(estimate.interval[1], high))
    return SystemResult(
        column.metric, estimate.value, interval, confidence, estimate.n, column.coverage, column.is_complete
    )


def join_names(names: Sequence[str]) -> str:
    """Such as "a, b and c", or "a, b and 5 others"."""
    if len(names) > _MAX_NAMES_LISTED:
        names = [*names[: _MAX_NAMES_LISTED - 1], f"{len(names) - _MAX_NAMES_LISTED + 1:,} others"]
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]


def format_count(count: int, plural: str) -> str:
    return f"{count:,} {plural.removesuffix('s') if count == 1 else plural}"


def format_coverage(scored_count: int, item_count: int) -> str:
    return f"{scored_count:,} of {item_count:,}" if 0 < scored_count < item_count else ""
