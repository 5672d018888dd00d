"""Conditions that a report must meet, for continuous integration. This module imports no NumPy."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ffas_fast.errors import InputError

if TYPE_CHECKING:
    from ffas_fast.jobs.comparison.systems import Comparison

_REQUIREMENT = re.compile(r"\s*([\w-]+)\s*(<=|>=)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*(%?)\s*", re.IGNORECASE)


class Requirement(NamedTuple):
    text: str
    metric: str
    is_maximum: bool
    limit: float
    is_percent: bool


def parse_requirement(text: str) -> Requirement:
    if not (match := _REQUIREMENT.fullmatch(text)):
        raise InputError(f'`require` is {text!r}, but must be METRIC<=VALUE or METRIC>=VALUE, in quotes: "wer<=5%"')
    name, operator, number, percent = match.groups()
    return Requirement(text, name, operator == "<=", float(number) / (100 if percent else 1), bool(percent))


def find_unmet_requirements(requirement: Requirement, comparisons: Sequence["Comparison"]) -> Iterator[str]:
    """A reason for each system that does not meet it. The first comparison with the metric's name counts."""
    text, name, is_maximum, limit, is_percent = requirement
    matches = [item for item in comparisons if item.metric.name.lower() == name.lower().replace("-", "_")]
    if not matches:
        names = ", ".join(dict.fromkeys(comparison.metric.name for comparison in comparisons))
        raise InputError(f"`require` is {text!r}, but this report's metrics are {names}")
    metric = matches[0].metric
    if metric.is_rate and limit > 1 and not is_percent:
        raise InputError(f"`require` is {text!r}, but rates are fractions; write {limit:g}% or {limit / 100:g}")
    if is_percent and not (metric.is_rate or metric.limits[1] == 1):
        raise InputError(f"`require` is {text!r}, but {metric.title} is not a rate; remove the %")
    for system, result in matches[0].results.items():
        is_met = result.value <= limit if is_maximum else result.value >= limit
        if not (is_met or math.isclose(result.value, limit, rel_tol=1e-12)):
            value = f"no {metric.title}" if math.isnan(result.value) else f"{metric.title} {result.format()}"
            yield f"{system} has {value}, which does not meet {text}"


def find_regressions(comparisons: Sequence["Comparison"], baseline: str) -> Iterator[str]:
    """A reason for each system and metric on which it is significantly worse than `baseline`, or has no result."""
    directed = [comparison for comparison in comparisons if comparison.metric.better]
    if not directed or len(directed[0].results) < 2:
        raise InputError(
            "fail_if_worse needs a baseline, another system, and a metric for which higher or lower is better"
        )
    for comparison in directed:
        metric = comparison.metric
        for system, result in comparison.results.items():
            if system == baseline or math.isnan(comparison.results[baseline].value):
                continue
            if math.isnan(result.value):
                yield f"{system} has no {metric.title}, and {baseline} has"
            elif (test := comparison.get_test(system, baseline)) is None:
                raise InputError(f"fail_if_worse needs a paired test of {system} against {baseline}, and there is none")
            elif comparison.is_significant(test) and metric.sign * test.value < 0:
                values = f"{result.format()} against {comparison.results[baseline].format()}"
                values += f" (adjusted p = {test.p_adjusted:.2g})"
                yield f"{system} is significantly worse than {baseline} in {metric.title}: {values}"


def check_testable(comparisons: Sequence["Comparison"], baseline: str) -> None:
    """A gate must not pass a worse system only because no data on so few units could be significant."""
    for comparison in (comparison for comparison in comparisons if comparison.metric.better):
        for system in comparison.results:
            test = comparison.get_test(system, baseline)
            if test and comparison.metric.sign * test.value < 0 and comparison.has_too_few_units(test):
                raise InputError(
                    f"fail_if_worse cannot test {system}, which has a worse {comparison.metric.title} than {baseline}: "
                    f"{test.units} resampling units are too few for significance. Add units, or use `require`"
                    + "; with `baseline`, fewer pairs are tested"
                    * (len(comparison.tests) >= len(comparison.results))
                )
