"""Measuring a group of items: decoding, pairing and the metric families on any thread, then users' functions.

No result depends on the rest of the group.
"""

import pkgutil
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ffas_fast.audio.delay import DelayInput, convert_delay_to_samples, estimate_constant_delay, find_harmful_delays
from ffas_fast.audio.metric_group import Batch, MetricGroup
from ffas_fast.audio.scores import Scores
from ffas_fast.batch.arrays import to_numpy
from ffas_fast.batch.audio import AudioPairs, as_floats, build_pairs, build_signals
from ffas_fast.errors import InputError, InputTypeError
from ffas_fast.jobs.evaluation.items import VARYING_DELAY, Item
from ffas_fast.jobs.evaluation.loading import Clip, Signal, find_overlap, load_clip
from ffas_fast.jobs.evaluation.metrics import AudioMetric, MetricFunction
from ffas_fast.jobs.evaluation.results import Results
from ffas_fast.jobs.evaluation.settings import Settings
from ffas_fast.jobs.running.inference import is_fatal
from ffas_fast.kernels.interrupts import check_cancelled

_MIN_PEAK, _MAX_PEAK = 1e-30, 1e30
"""Beyond these, the metrics treat a signal as silent or as overflowing."""


@dataclass
class RowAudio:
    """One row's audio, for the work that comes after the families."""

    row: int
    reference: Clip | None
    estimate: Clip
    """Whole, with its sources in the references' order once they are matched."""
    transcript: str | None
    pairs: list[tuple[Signal | None, Signal]] = field(default_factory=list)
    """For each source, the parts that are compared. Empty if the two cannot be compared."""


class Measured(NamedTuple):
    results: Results
    entries: list[RowAudio]


@dataclass
class _Paired:
    """The rows of one sample rate, with their signals end to end."""

    rows: list[int] = field(default_factory=list)
    references: list[Signal] = field(default_factory=list)
    estimates: list[Signal] = field(default_factory=list)
    mixtures: list[Signal] = field(default_factory=list)
    entries: list[RowAudio] = field(default_factory=list)


def measure_group(settings: Settings, items: Sequence[Item], threads: int = 1) -> Measured:
    results = Results(settings.columns, [len(item.estimates) for item in items])
    if in_memory := _pair_in_memory(settings, items):
        results.columns["sample_rate"][:] = rate = settings.sample_rate or 0
        _measure_pairs(settings, in_memory, rate, threads, results)
        # A non-finite sample fails every metric, so other rows need only a test for silence, which is quick.
        for row, (reference, estimate) in enumerate(zip(in_memory.references, in_memory.estimates, strict=True)):
            if row in results.failures or not (len(estimate) and estimate[len(estimate) // 2]):
                results.columns["silent"][row] = _is_silent([estimate], settings) and not _is_silent(
                    [reference], settings
                )
        return Measured(results, [])
    entries: list[RowAudio] = []
    by_rate: dict[int, _Paired] = defaultdict(_Paired)
    row = 0
    for item in items:
        entries += _load_item(settings, item, row, by_rate, results)
        row += len(item.estimates)
    for rate, paired in by_rate.items():
        _measure_pairs(settings, paired, rate, threads, results)
    _measure_without_reference(settings, entries, threads, results)
    return Measured(results, [] if all(metric.metric_group for metric in settings.metrics) else entries)


def measure_metrics(batch: Batch, metrics: Sequence[AudioMetric]) -> dict[str, Scores]:
    """Each family is called once for each rate. A metric that refuses the batch's rate fails every item."""
    scores: dict[str, Scores] = {}
    calls: dict[tuple[str, int], list[str]] = defaultdict(list)
    for metric in metrics:
        try:
            calls[metric.metric_group, metric.get_working_rate(batch.sample_rate)].append(metric.name)
        except InputError as error:
            scores[metric.name] = _fail_all_items(batch, error)
    for (family, rate), names in calls.items():
        check_cancelled()
        try:
            scores |= batch.resample_to(rate).get_scores(_import_metric_group(family), names)
        except InputError as error:
            scores |= dict.fromkeys(names, _fail_all_items(batch, error))
    return scores


def record_scores(results: Results, name: str, rows: Sequence[int], scores: Scores) -> None:
    """Save each row's mean over its sources. A source without a score fails its row, and a failed row stays so."""
    sources = len(scores.values) // len(rows)
    values: NDArray[np.float64] = scores.values
    if sources > 1:
        with np.errstate(invalid="ignore"):
            values = values.reshape(-1, sources).mean(axis=1)
    results.columns[name][rows] = values
    results.columns[name][[row for row, causes in results.failures.items() if name in causes]] = np.nan
    for signal, cause in sorted(scores.failures.items()):
        index, source = divmod(signal, sources)
        results.fail(rows[index], [name], f"source {source + 1}: {cause}" if sources > 1 else cause)
    for index in np.flatnonzero(np.isnan(values)).tolist():
        results.fail(rows[index], [name], "the score is undefined for these signals")


def add_own_metric(name: str, function: MetricFunction, entries: Sequence[RowAudio], results: Results) -> None:
    """The function gets float64 copies of one pair at a time. An error fails that item alone."""
    compared = [entry for entry in entries if entry.pairs]
    calls = [(pair, entry.estimate.sample_rate or None) for entry in compared for pair in entry.pairs]
    scores = Scores(np.full(len(calls), np.nan), {})
    for index, (pair, sample_rate) in enumerate(calls):
        reference, estimate = (
            None if samples is None else np.array(as_floats(samples, np.float64)) for samples in pair
        )
        try:
            returned = function(reference, estimate, sample_rate)
        except Exception as error:
            if is_fatal(error):
                raise
            scores.failures[index] = f"{name} raised {type(error).__name__}: {error}"
        else:
            scores.values[index] = _validate_number(returned, name)
    if compared:
        record_scores(results, name, [entry.row for entry in compared], scores)


def _validate_number(returned: Any, name: str) -> float:
    array = to_numpy(returned, f"the result of {name}")
    if array.size != 1 or array.dtype.kind not in "biuf":
        raise InputTypeError(f"the metric {name} must return one number, but gave {returned!r:.80}")
    return float(array.item())


@cache
def _import_metric_group(name: str) -> MetricGroup:
    family: MetricGroup = pkgutil.resolve_name(f"ffas_fast.audio.{name}")
    return family


def _fail_all_items(batch: Batch, error: InputError) -> Scores:
    count = len(batch.pairs)
    return Scores(np.full(count, np.nan), dict.fromkeys(range(count), str(error)))


def _pair_in_memory(settings: Settings, items: Sequence[Item]) -> _Paired | None:
    """Arrays that need no loading, trimming or shifting, on which work for each item would cost as much as SI-SDR."""
    are_pairwise = all(
        metric.metric_group and metric.needs_reference and not metric.needs_mixture for metric in settings.metrics
    )
    if not are_pairwise or settings.resample or items[0].shifts:
        return None
    references: list[Signal] = [item.reference for item in items for _ in item.estimates]  # type: ignore[misc]
    estimates: list[Signal] = [estimate for item in items for estimate in item.estimates]  # type: ignore[misc]
    if {*map(type, references), *map(type, estimates)} != {np.ndarray}:
        return None
    if list(map(len, references)) != list(map(len, estimates)):
        return None
    return _Paired(list(range(len(references))), references, estimates)


def _load_item(
    settings: Settings, item: Item, first_row: int, by_rate: dict[int, _Paired], results: Results
) -> list[RowAudio]:
    """Decode an item, and add the rows whose signals can be compared to `by_rate`."""
    rows, metrics = range(first_row, first_row + len(item.estimates)), settings.metrics
    reference = mixture = None
    if item.reference is not None:
        try:
            reference = load_clip(item.reference, "reference", settings)
        except InputError as error:
            for row in rows:
                results.fail(
                    row,
                    (
                        entry_metric.name
                        for entry_metric in metrics
                        if entry_metric.needs_reference or entry_metric.function
                    ),
                    str(error),
                )
            if all(metric.needs_reference or metric.function for metric in metrics):
                return []
    if reference is not None and (improvements := [metric.name for metric in metrics if metric.needs_mixture]):
        try:
            mixture = _fit_mixture(reference, load_clip(item.mixture, "mixture", settings), settings)
        except InputError as error:
            mixture = reference  # a stand-in that keeps the batch whole
            for row in rows:
                results.fail(row, improvements, str(error))
    entries = []
    for row, recordings, shift in zip(rows, item.estimates, item.shifts or [0.0] * len(rows), strict=True):
        try:
            estimate = load_clip(recordings, "estimate", settings)
        except InputError as error:
            results.fail(row, (metric.name for metric in metrics), str(error))
            continue
        results.columns["sample_rate"][row] = estimate.sample_rate
        entries.append(entry := RowAudio(row, reference, estimate, item.transcript))
        if item.reference is None:
            entry.pairs = [(None, signal) for signal in estimate.signals]
        elif reference is not None and settings.compares_signals:
            _pair_signals(settings, entry, reference, mixture, shift, by_rate, results)
        has_reference = item.reference is None or reference is not None
        if (
            has_reference
            and _is_silent(estimate.signals, settings)
            and not (reference and _is_silent(reference.signals, settings))
        ):
            results.columns["silent"][row] = 1
            if any(metric.error_rate and metric.penalises_silence for metric in metrics):  # models refuse NaN
                entry.estimate = estimate._replace(
                    signals=[np.zeros(max(estimate.length, 1)) for _ in estimate.signals]
                )
    return entries


def _is_silent(signals: Sequence[Signal], settings: Settings) -> bool:
    """Whether any signal is empty, silent or not finite. With `zero_mean`, a constant one is silent."""
    ranges = ((float(signal.min()), float(signal.max())) if len(signal) else (0.0, 0.0) for signal in signals)
    return not all(
        _MIN_PEAK < (high - low if settings.zero_mean else max(high, -low)) < _MAX_PEAK for low, high in ranges
    )


def apply_worst_values(settings: Settings, results: Results) -> None:
    """A silent or non-finite estimate is its system's result. As a failure, it would be left out and raise the mean."""
    for row in np.flatnonzero(results.columns["silent"]).tolist():
        causes = results.failures.pop(row, {})
        for metric in (metric for metric in settings.metrics if metric.penalises_silence):
            if (rate := metric.error_rate) and metric.name not in causes:  # every word counts as an error, at least
                edits, length = results.columns[rate.edits], results.columns[rate.length][row]
                edits[row] = max(edits[row], length)
                results.columns[metric.name][row] = edits[row] / length if length else np.nan
            elif metric.metric_group or (metric.function and metric.name in causes):
                results.columns[metric.name][row] = metric.worst_value
                causes.pop(metric.name, None)
        results.failures |= {row: causes} if causes else {}


def _fit_mixture(reference: Clip, mixture: Clip, settings: Settings) -> Clip:
    """The mixture at the reference's length, once for each source."""
    find_overlap(reference, mixture, "mixture", settings.max_trim)
    signal = mixture.signals[0][: reference.length]
    if len(signal) < reference.length:
        signal = np.pad(signal, (0, reference.length - len(signal)))
    return Clip([signal] * len(reference.signals), mixture.sample_rate)


def _pair_signals(
    settings: Settings,
    entry: RowAudio,
    reference: Clip,
    mixture: Clip | None,
    shift: float,
    by_rate: dict[int, _Paired],
    results: Results,
) -> None:
    if shift == VARYING_DELAY:
        delay = estimate_constant_delay(
            [DelayInput(reference.signals, entry.estimate.signals[0], reference.sample_rate)]
        )
        shift = delay.seconds if delay else 0.0
    try:
        region = find_overlap(reference, entry.estimate, "estimate", settings.max_trim, shift)
    except InputError as error:
        # A transcript needs no common length, but matching sources does.
        unaffected = [
            entry_metric for entry_metric in settings.metrics if entry_metric.error_rate and settings.sources == 1
        ]
        unaffected += [
            entry_metric
            for entry_metric in settings.metrics
            if entry_metric.metric_group and not entry_metric.needs_reference
        ]
        results.fail(
            entry.row,
            (entry_metric.name for entry_metric in settings.metrics if entry_metric not in unaffected),
            str(error),
        )
        return
    references = reference.cut(region.reference_start, region.size)
    estimates = entry.estimate.cut(region.estimate_start, region.size)
    entry.pairs = list(zip(references, estimates, strict=True))
    results.columns["trimmed"][entry.row] = region.trimmed
    paired = by_rate[reference.sample_rate]
    paired.rows.append(entry.row)
    paired.entries.append(entry)
    paired.references += references
    paired.estimates += estimates
    if mixture is not None:
        paired.mixtures += mixture.cut(region.reference_start, region.size)


def _measure_pairs(settings: Settings, paired: _Paired, rate: int, threads: int, results: Results) -> None:
    pairs = build_pairs(paired.references, paired.estimates)
    mixture = build_signals(paired.mixtures) if paired.mixtures else None
    batch = Batch(pairs, rate, threads, settings.zero_mean, settings.sources, mixture)
    if settings.sources > 1:
        batch = _match_batch_sources(batch, paired, results)
    metrics = [metric for metric in settings.metrics if metric.metric_group and metric.needs_reference]
    for name, scores in measure_metrics(batch, metrics).items():
        record_scores(results, name, paired.rows, scores)
    if settings.check_delay:
        _record_delays(batch, paired.rows, results)


def _match_batch_sources(batch: Batch, paired: _Paired, results: Results) -> Batch:
    from ffas_fast.audio.separation import match_sources, permute_estimates

    permutations = match_sources(batch)
    for entry, order in zip(paired.entries, permutations.tolist(), strict=True):
        results.columns["permutation"][entry.row] = " ".join(map(str, order))
        entry.estimate = entry.estimate._replace(signals=[entry.estimate.signals[index] for index in order])
        entry.pairs = [(pair[0], entry.pairs[index][1]) for pair, index in zip(entry.pairs, order, strict=True)]
    return replace(batch, pairs=permute_estimates(batch.pairs, permutations))


def _record_delays(batch: Batch, rows: list[int], results: Results) -> None:
    references, estimates = (
        list(samples.rows[:: batch.sources]) for samples in (batch.pairs.reference, batch.pairs.estimate)
    )
    for index, delay in find_harmful_delays(references, estimates, batch.sample_rate).items():
        results.columns["delay"][rows[index]] = convert_delay_to_samples(delay.seconds, batch.sample_rate)
        results.columns["delay_cost"][rows[index]] = delay.cost


def _measure_without_reference(settings: Settings, entries: list[RowAudio], threads: int, results: Results) -> None:
    """Metrics that need no reference get the whole estimate, whatever became of its reference."""
    metrics = [metric for metric in settings.metrics if metric.metric_group and not metric.needs_reference]
    by_rate = defaultdict(list)
    for entry in entries if metrics else ():
        by_rate[entry.estimate.sample_rate].append(entry)
    for rate, rate_entries in by_rate.items():
        estimates = build_signals([signal for entry in rate_entries for signal in entry.estimate.signals])
        batch = Batch(AudioPairs(estimates, estimates), rate, threads, settings.zero_mean, settings.sources)
        for name, scores in measure_metrics(batch, metrics).items():
            record_scores(results, name, [entry.row for entry in rate_entries], scores)
