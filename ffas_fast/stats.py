"""Bootstrap intervals and paired tests, by item or by group.

Everything here is a ratio of two sums over *units*: the items, or their groups. A pooled rate is edits over
lengths, a mean is values over ones, and a paired difference is differences over either.
"""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ffas_fast.batch.arrays import check_label_order, is_series
from ffas_fast.batch.item_values import encode_groups, validate_columns, validate_counts, validate_values
from ffas_fast.batch.threads import resolve_thread_count
from ffas_fast.errors import InputError

__all__ = ["Bootstrap", "Difference", "Estimate", "holm"]

Floats = NDArray[np.float64]
Interval = tuple[float, float]
Pair = tuple[str, str]
"""A system and the baseline that is subtracted from it."""
Lengths = ArrayLike | Mapping[str, ArrayLike]
"""The references' lengths, or each system's own if they differ, as with sclite's alternatives."""

_MAX_REPLICATIONS = 10_000_000
_TAIL_REPLICATIONS = 5
"""The replications expected beyond the significance level, even after Holm's correction."""
_RELATIVE_TOLERANCE = 1e-12
"""Sums that agree to this relative difference differ only by rounding."""
_TOKENS_PER_UTTERANCE = 30
"""A longer recording counts as several utterances."""
_NORMAL_DEGREES_OF_FREEDOM = 10**12
# Above 15 pairs, one set of draws for all systems costs less than one for each pair. With very many units it costs
# more, because a single pair has few distinct rows, and those are drawn in bulk.
_MAX_SEPARATE_PAIRS, _MAX_SHARED_UNITS_PER_PAIR = 15, 2000


@dataclass(frozen=True)
class Estimate:
    """A value and its confidence interval, which is None where the data cannot support one.

    `n` counts the items used, and `units` what was resampled: those items, or their groups.
    """

    value: float
    interval: Interval | None
    n: int
    units: int


@dataclass(frozen=True)
class Difference(Estimate):
    """`system` minus `baseline`, on the items that both have, with two-sided p-values.

    `p_adjusted` is `p_value` after Holm's correction for all the comparisons of the same call.
    """

    system: str
    baseline: str
    p_value: float
    p_adjusted: float


class Bootstrap:
    """Seeded intervals and paired tests on one test set.

    Args:
        groups: A label for each item, such as its speaker. Whole groups are then resampled.
        confidence: The share of intervals that should hold the true value.
        replications: How many times to resample.
        seed: The same seed and data give the same result, in any order and on any number of threads.

    In `joint` and `compare_rates`, `lengths` may be a mapping like `edits`. `replications` runs from
    `5 / (1 - confidence)`, which leaves a few beyond each end of an interval, to 10,000,000. Paired tests use at least
    that minimum times the number of pairs, so that Holm's correction cannot put significance out of reach. More than
    15 pairs may share their draws.

    Special cases:

    - One unit gives no interval, and p is 1. Nor is there an interval for a mean, difference or joint value that is the
      same in every replication.
    - A NaN score is left out, and a difference uses the items that both systems have. With nothing left, the value is
      NaN.
    - An infinite score gives an infinite mean with no interval, or NaN if both signs occur. An item on which one system
      is infinite gives an infinite difference with no interval, and p then uses only the differences' signs. Equal
      infinities tie.
    - The bootstrap cannot draw errors that it has not seen. So at 95% a rate's upper limit is at least
      `1 - 0.025 ** (1 / n)`, with `n` the utterances, or the tokens over 30 if that is more. If all units agree, that
      share may be all right or all wrong. Rates are kept at 0 or above.
    - A replication that draws only empty references is dropped.

    >>> bootstrap = Bootstrap(groups=["ann", "ann", "bo", "bo", "cy", "cy"])
    >>> rate = bootstrap.rate([1, 0, 2, 1, 0, 2], [10, 8, 12, 9, 11, 10])
    >>> rate.value, rate.units, rate.interval[0] < 0.1 < rate.interval[1]
    (0.1, 3, True)
    """

    def __init__(
        self,
        *,
        groups: Sequence[Any] | ArrayLike | None = None,
        confidence: float = 0.95,
        replications: int = 10_000,
        seed: int = 0,
        threads: int | None = None,
    ) -> None:
        if not isinstance(confidence, float | np.floating) or not 0.5 <= confidence < 1:
            raise InputError(f"confidence must be at least 0.5 and below 1, such as 0.95, not {confidence!r}")
        # Each end of an interval needs a few replications beyond it.
        minimum = _compute_min_replications(confidence, 1)
        if not isinstance(replications, int | np.integer) or not minimum <= replications <= _MAX_REPLICATIONS:
            raise InputError(
                f"replications must be a whole number from {minimum} to {_MAX_REPLICATIONS} "
                f"at a confidence of {confidence}, not {replications!r}"
            )
        if not isinstance(seed, int | np.integer) or seed < 0:
            raise InputError(f"seed must be a whole number, 0 or more, not {seed!r}")
        self.confidence, self.replications, self.seed = float(confidence), int(replications), int(seed)
        self.threads = resolve_thread_count(threads)
        self._groups = None if groups is None else encode_groups(groups)
        self._group_series = [groups] if is_series(groups) else []

    def rate(self, edits: ArrayLike, lengths: ArrayLike) -> Estimate:
        """A pooled rate such as WER, from each item's edits and reference length.

        >>> Bootstrap().rate([1], [4])
        Estimate(value=0.25, interval=None, n=1, units=1)
        """
        self._check_labels(edits, lengths)
        edits = validate_counts(edits, "edits")
        lengths = validate_counts(lengths, "lengths", len(edits))
        return self._estimate(edits, lengths)

    def mean(self, values: ArrayLike) -> Estimate:
        """The mean of per-item scores. NaN marks an item that failed, which is left out.

        >>> Bootstrap().mean([12.5, float("inf"), float("nan")])
        Estimate(value=inf, interval=None, n=2, units=2)
        """
        self._check_labels(values)
        return self._estimate(validate_values(values, "values"), None)

    def joint(
        self, function: Callable[[Floats], ArrayLike], edits: Mapping[str, ArrayLike], lengths: Lengths
    ) -> Estimate:
        """A function of several conditions' pooled rates, such as `ffas`, with the same draws for all.

        `function` takes a `(replications, conditions)` array of rates and returns one number for each row.

        >>> edits = {"near": [0, 1, 0, 1], "far": [2, 3, 1, 4]}
        >>> Bootstrap().joint(lambda rates: rates[:, 1] / 2 + rates[:, 0] / 2, edits, [4, 4, 4, 4]).value
        0.375
        """
        self._check_labels(edits, lengths)
        columns, shared = _check_rate_columns(edits, lengths)
        units = self._sum_by_unit([*columns.values(), shared])

        def apply_function(rates: Floats) -> Floats:
            return validate_values(function(rates), "the result of function", len(rates))

        value, rates = float(apply_function(_pool_columns(units)[None])[0]), self._resample(units)
        with np.errstate(invalid="ignore"):
            interval = None if rates is None else self._compute_interval(apply_function(np.maximum(rates, 0)))
        return Estimate(value, interval, len(shared), len(units))

    def compare_rates(
        self, edits: Mapping[str, ArrayLike], lengths: Lengths, *, baseline: str | None = None
    ) -> list[Difference]:
        """Paired differences of pooled rates: each system against `baseline`, or else every pair.

        >>> [change] = Bootstrap().compare_rates({"old": [2, 1, 3, 2], "new": [1, 0, 1, 1]}, [5, 5, 5, 5])
        >>> change.system, change.baseline, change.value, change.p_value
        ('new', 'old', -0.25, 0.125)
        """
        self._check_labels(edits, lengths)
        columns, shared = _check_rate_columns(edits, lengths)
        return self._compare(columns, shared, list_pairs(list(columns), baseline))[0]

    def compare_means(self, values: Mapping[str, ArrayLike], *, baseline: str | None = None) -> list[Difference]:
        """Paired differences of means: each system against `baseline`, or else every pair.

        >>> [change] = Bootstrap().compare_means({"noisy": [5, 7, 6], "clean": [9, 8, float("nan")]})
        >>> change.value, change.n, change.p_value
        (2.5, 2, 0.5)
        """
        self._check_labels(values)
        columns = validate_columns(values, "values", counts=False)
        weights = np.ones_like(next(iter(columns.values())))
        return self._compare(columns, weights, list_pairs(list(columns), baseline))[0]

    def compare_ratios(
        self, numerators: Mapping[str, Floats], denominators: Mapping[str, Floats] | None, pairs: Sequence[Pair]
    ) -> tuple[dict[str, Estimate], list[Difference]]:
        """Every system's estimate and the differences of `pairs`, from float64 arrays, which are not validated.

        With `denominators` these are pooled rates, and with None they are means. A NaN numerator excludes its item.
        """
        differences: list[Difference] = []
        resampled: dict[str, Floats] = {}
        if pairs and denominators is None:
            differences, resampled = self._compare(numerators, np.ones_like(numerators[pairs[0][0]]), pairs)
        elif pairs and denominators is not None:
            columns, shared = _share_denominators(numerators, denominators)
            differences, resampled = self._compare(columns, shared, pairs)
            resampled = {name: rates for name, rates in resampled.items() if np.array_equal(denominators[name], shared)}
        estimates = {
            name: self._estimate(column, denominators[name] if denominators else None, resampled.get(name))
            for name, column in numerators.items()
        }
        return estimates, differences

    def count_test_replications(self, pair_count: int) -> int:
        """The replications of each paired test, when `pair_count` of them are corrected together."""
        minimum = _compute_min_replications(self.confidence, pair_count)
        if minimum > _MAX_REPLICATIONS:
            raise InputError(
                f"{pair_count:,} paired tests need {minimum:,} replications at a confidence of {self.confidence}, "
                f"and the limit is {_MAX_REPLICATIONS:,}; name a `baseline`, or compare fewer systems"
            )
        return max(self.replications, minimum)

    def _check_labels(self, *arguments: Any) -> None:
        columns = [column for item in arguments for column in (item.values() if isinstance(item, Mapping) else [item])]
        for first, second in pairwise(filter(is_series, columns + self._group_series)):
            check_label_order(first, second, "two of the Series")

    def _estimate(self, values: Floats, lengths: Floats | None, resampled: Floats | None = None) -> Estimate:
        """A pooled rate, or a mean if `lengths` is None. `resampled` has its replications, if they are drawn."""
        units = self._sum_by_unit([values, np.ones_like(values) if lengths is None else lengths])
        if lengths is None:
            return self._estimate_ratio(values, units, resampled)
        estimate = self._estimate_ratio(values, units, resampled, minimum=0)
        if np.count_nonzero(units[:, -1]) < 2:
            return estimate
        # The bootstrap cannot draw errors that were never observed. This share of utterances could still be all wrong.
        value, lengths = estimate.value, lengths if estimate.n == len(values) else lengths[~np.isnan(values)]
        utterance_count = max(int(np.count_nonzero(lengths)), float(lengths.sum()) / _TOKENS_PER_UTTERANCE)
        unobserved = 1 - ((1 - self.confidence) / 2) ** (1 / utterance_count)
        zero_variance_interval = value * (1 - unobserved), value + unobserved * (1 - value if value < 1 else value)
        low, high = estimate.interval or zero_variance_interval
        return replace(estimate, interval=(low, max(high, unobserved)))

    def _estimate_ratio(
        self, values: Floats, units: Floats, resampled: Floats | None = None, minimum: float = -math.inf
    ) -> Estimate:
        value = float(_pool_columns(units)[0]) if len(units) else math.nan
        if resampled is None and math.isfinite(value):
            resampled = self._resample(units)
        interval = None if resampled is None else self._compute_interval(np.maximum(resampled.ravel(), minimum))
        return Estimate(value, interval, int(np.count_nonzero(~np.isnan(values))), len(units))

    def _compare(
        self, columns: Mapping[str, Floats], weights: Floats, pairs: Sequence[Pair]
    ) -> tuple[list[Difference], dict[str, Floats]]:
        """The differences, and each system's resampled ratios if the draws were shared."""
        replications = self.count_test_replications(len(pairs))
        unit_count = len(weights) if self._groups is None else int(self._groups.max()) + 1
        is_cheaper_shared = len(pairs) > _MAX_SEPARATE_PAIRS and unit_count <= _MAX_SHARED_UNITS_PER_PAIR * len(pairs)
        resampled: dict[str, Floats] = {}
        if is_cheaper_shared and all(np.isfinite(column).all() for column in columns.values()):
            tests, resampled = self._test_with_shared_draws(columns, weights, pairs, replications)
        else:
            tests = [self._test_pair(columns[system], columns[base], weights, replications) for system, base in pairs]
        adjusted = holm([p_value for _, p_value in tests]).tolist() if tests else []
        return [
            Difference(**vars(estimate), system=system, baseline=baseline, p_value=p_value, p_adjusted=p_adjusted)
            for (system, baseline), (estimate, p_value), p_adjusted in zip(pairs, tests, adjusted, strict=True)
        ], resampled

    def _test_pair(
        self, system: Floats, baseline: Floats, weights: Floats, replications: int
    ) -> tuple[Estimate, float]:
        # Two infinite scores of the same sign are a tie.
        changes = np.subtract(system, baseline, out=np.zeros_like(weights), where=system != baseline)
        units = self._sum_by_unit([changes, weights])
        estimate = self._estimate_ratio(changes, units)
        if not np.isfinite(units).all():
            units = self._sum_by_unit([np.sign(changes), weights])
        return estimate, self._run_sign_flip_test(units[:, 0], replications)

    def _test_with_shared_draws(
        self, columns: Mapping[str, Floats], weights: Floats, pairs: Sequence[Pair], replications: int
    ) -> tuple[list[tuple[Estimate, float]], dict[str, Floats]]:
        from ffas_fast.batch.shared_resampling import compute_sign_flip_p_values

        units = np.column_stack([self._sum_by_unit([column])[:, 0] for column in (*columns.values(), weights)])
        ratios, totals = self._resample(units, is_shared=True), np.sort(units.T).sum(axis=1).tolist()
        resampled = {} if ratios is None else dict(zip(columns, np.ascontiguousarray(ratios.T), strict=True))
        index = {name: column for column, name in enumerate(columns)}
        pair_columns = np.array([[index[name] for name in pair] for pair in pairs])
        p_values = compute_sign_flip_p_values(
            units[:, :-1], pair_columns, self.replications, replications, self.seed
        ).tolist()
        tests = []
        for (system, baseline), p_value in zip(pairs, p_values, strict=True):
            value = (totals[index[system]] - totals[index[baseline]]) / (totals[-1] or 1)
            interval = self._compute_interval(resampled[system] - resampled[baseline]) if resampled else None
            tests.append((Estimate(value, interval, len(weights), len(units)), p_value))
        return tests, resampled

    def _sum_by_unit(self, columns: list[Floats]) -> Floats:
        """A row of sums for each unit, without the items that failed."""
        rows = np.stack(columns, axis=1)
        is_scored = ~np.isnan(columns[0])
        if self._groups is None:
            return rows if is_scored.all() else rows[is_scored]
        if len(self._groups) != len(rows):
            raise InputError(f"groups has {len(self._groups)} labels, but there are {len(rows)} items")
        if np.abs(rows).sum() < 2**53 and (rows == np.floor(rows)).all():  # counts add up exactly in any order
            return np.stack([np.bincount(self._groups, column) for column in columns], axis=1)
        rows, groups = rows[is_scored], self._groups[is_scored]
        # Adding in order of size makes the rounding independent of the items' order.
        order = np.lexsort((rows[:, 0], groups))
        with np.errstate(invalid="ignore"):
            return np.add.reduceat(rows[order], np.flatnonzero(np.diff(groups[order], prepend=-1)))

    def _resample(self, units: Floats, *, is_shared: bool = False) -> Floats | None:
        """Each replication's ratios, with their spread widened to that of Student's t. None under two units."""
        unit_count = int(np.count_nonzero(units[:, -1]))
        if unit_count < 2:
            return None
        if is_shared:
            from ffas_fast.batch.shared_resampling import draw_bootstrap_sums

            sums = draw_bootstrap_sums(units, self.replications, self.seed)
        else:
            from ffas_fast.batch.resampling import draw_resampled_sums

            sums = draw_resampled_sums(units, self.replications, self.seed, self.threads)
        sums = sums[sums[:, -1] > 0]  # a draw of empty references alone has no rate
        upper = (1 + self.confidence) / 2
        scale = math.sqrt(unit_count / (unit_count - 1)) * _compute_t_quantile(unit_count - 1, upper)
        scale /= _compute_t_quantile(_NORMAL_DEGREES_OF_FREEDOM, upper)
        centre = _pool_columns(units)
        return centre + scale * (sums[:, :-1] / sums[:, -1:] - centre)

    def _compute_interval(self, resampled: Floats) -> Interval | None:
        """The percentile interval. np.quantile would import numpy.ma."""
        values, upper = np.sort(resampled), (1 + self.confidence) / 2
        low, high = np.interp([1 - upper, upper], _build_quantile_grid(len(values)), values).tolist()
        return (low, high) if high - low > _RELATIVE_TOLERANCE * abs(high) and not np.isnan(values[-1]) else None

    def _run_sign_flip_test(self, changes: Floats, replications: int) -> float:
        """The probability of a total this far from zero if each unit's change is as likely as its negative."""
        sizes = np.sort(np.abs(changes[changes != 0]))
        is_exhaustive = len(sizes) <= math.log2(replications)
        if is_exhaustive:
            positive_sums = np.zeros(1)
            for size in sizes:
                positive_sums = np.append(positive_sums, positive_sums + size)
        else:
            from ffas_fast.batch.resampling import draw_random_half_sums

            positive_sums = draw_random_half_sums(sizes, replications, self.seed, self.threads)
        observed = abs(np.sort(changes).sum()) - _RELATIVE_TOLERANCE * sizes.sum()
        extreme_count = int(np.count_nonzero(np.abs(2 * positive_sums - sizes.sum()) >= observed))
        # The observed signs count as one of the random draws, so p is never 0.
        return extreme_count / len(positive_sums) if is_exhaustive else (extreme_count + 1) / (len(positive_sums) + 1)


def list_pairs(systems: Sequence[str], baseline: str | None) -> list[Pair]:
    """Each system with `baseline`, or with every earlier system if that is None."""
    if baseline is None:
        return [(later, earlier) for earlier, later in combinations(systems, 2)]
    if baseline not in systems:
        raise InputError(f"baseline is {baseline!r}, but the systems are {', '.join(systems)}")
    return [(name, baseline) for name in systems if name != baseline]


def holm(p_values: ArrayLike) -> Floats:
    """Holm's correction for several comparisons, in the order given.

    >>> holm([0.01, 0.04, 0.03]).tolist()
    [0.03, 0.06, 0.06]
    """
    values = validate_values(p_values, "p_values")
    for index in np.flatnonzero(~((values >= 0) & (values <= 1)))[:1]:
        raise InputError(f"p_values[{index}] is {values[index]}, outside 0 to 1")
    order = np.argsort(values)
    values[order] = np.maximum.accumulate(values[order] * np.arange(len(values), 0, -1))
    return np.minimum(values, 1)


def _compute_min_replications(confidence: float, pair_count: int) -> int:
    return math.ceil(round(_TAIL_REPLICATIONS * pair_count / (1 - confidence), 4))


@functools.lru_cache(1)
def _build_quantile_grid(size: int) -> Floats:
    return np.linspace(0, 1, size)


@functools.lru_cache(256)
def _compute_t_quantile(freedom: int, probability: float) -> float:
    """Student's quantile above the median. Importing SciPy for it would take longer than most jobs do.

    The angle atan(t / sqrt(freedom)) has a density in proportion to its cosine to the power freedom - 1.
    """
    angles = np.linspace(0, min(math.pi / 2, 9 / math.sqrt(freedom)), 8192)
    density = np.exp((1 - freedom) / 2 * np.log1p(np.tan(angles) ** 2))
    areas = np.append(0, (density[1:] + density[:-1]).cumsum())
    return math.sqrt(freedom) * math.tan(np.interp((2 * probability - 1) * areas[-1], areas, angles))


def _check_rate_columns(edits: Mapping[str, ArrayLike], lengths: Lengths) -> tuple[dict[str, Floats], Floats]:
    """Validated edits, on one set of lengths."""
    if not isinstance(lengths, Mapping):
        shared = validate_counts(lengths, "lengths")
        return validate_columns(edits, "edits", counts=True, size=len(shared)), shared
    system_lengths = validate_columns(lengths, "lengths", counts=True)
    columns = validate_columns(edits, "edits", counts=True, size=len(next(iter(system_lengths.values()))))
    if system_lengths.keys() != columns.keys():
        raise InputError(f"lengths are given for {list(system_lengths)}, but edits for {list(columns)}")
    return _share_denominators(columns, system_lengths)


def _share_denominators(
    numerators: Mapping[str, Floats], denominators: Mapping[str, Floats]
) -> tuple[dict[str, Floats], Floats]:
    """Each item's first known denominator, and the numerators scaled so that every system keeps its pooled ratio."""
    shared = functools.reduce(lambda known, other: np.where(np.isnan(known), other, known), denominators.values())
    columns = {}
    for name, column in numerators.items():
        is_scored = ~np.isnan(column)
        scale = (shared.sum(where=is_scored) or 1) / (denominators[name].sum(where=is_scored) or 1)
        columns[name] = column if scale == 1 else column * scale
    return columns, shared


def _pool_columns(units: Floats) -> Floats:
    """Each column's total over the last column's total."""
    with np.errstate(invalid="ignore"):
        totals: Floats = np.sort(units.T).sum(axis=1)
    if totals[-1] == 0 and totals.any():
        raise InputError("lengths are all 0 but there are edits, so the rate is undefined")
    return totals[:-1] / (float(totals[-1]) or 1)
