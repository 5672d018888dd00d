"""Checks before the long work: of the options, and of a few items for a system-wide delay or scale."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from ffas_fast.audio.delay import MIN_COST_DB, Delay, DelayInput, convert_delay_to_samples, estimate_constant_delay
from ffas_fast.audio.scales import find_scale_errors
from ffas_fast.batch.audio import build_pairs
from ffas_fast.errors import InputError, import_extra
from ffas_fast.jobs.evaluation.items import VARYING_DELAY, Item, PairedDataset
from ffas_fast.jobs.evaluation.loading import describe_length_mismatch, load_clip
from ffas_fast.jobs.evaluation.metrics import DEFAULT, METRICS, RECOGNITION, AudioMetric
from ffas_fast.jobs.evaluation.results import Results
from ffas_fast.jobs.evaluation.settings import Settings

# The names of other columns, and of the keys that stand beside metrics in a summary.
_RESERVED = {"system", "id", "group", "failure", "failures", "name", "items", "scored"}
_RESERVED |= Settings(RECOGNITION, sources=2).columns.keys()
_SAMPLE_SIZE = 11
_MAX_SAMPLE_COUNT = 30_000_000


class SystemDelay(NamedTuple):
    delay: Delay
    sample_rate: int

    @property
    def samples(self) -> int | None:
        """None if the delay varies between items."""
        return (
            None
            if self.delay.seconds == VARYING_DELAY
            else convert_delay_to_samples(self.delay.seconds, self.sample_rate)
        )

    @property
    def description(self) -> str:
        """Such as "312 samples (19.5 ms) late"."""
        if self.samples is None:
            return "late or early by varying amounts"
        time = f" ({1000 * abs(self.delay.seconds):.3g} ms)" if self.sample_rate else ""
        return f"{format_sample_count(abs(self.samples))}{time} {'late' if self.samples > 0 else 'early'}"


def format_sample_count(count: int) -> str:
    return f"{count:,} sample{'' if count == 1 else 's'}"


def check_inputs(metrics: Sequence[AudioMetric], dataset: PairedDataset, *, has_transcripts: bool) -> None:
    """Whether the audio that was given has what each metric needs."""
    for metric in metrics:
        if metric.function and metric.name in _RESERVED:
            raise InputError(f"a report uses the name {metric.name!r} itself; give the function another __name__")
        if dataset.reference is None and metric.needs_reference and not (metric.error_rate and has_transcripts):
            others = ", ".join(entry.name for entry in METRICS.values() if not entry.needs_reference)
            raise InputError(f"{metric.name} needs a reference; without one, choose from {others}")
        if metric.needs_sources and dataset.sources == 1:
            raise InputError(
                f"{metric.name} needs several sources for each item: directories s1, s2, ... that hold the same names, "
                "or (batch, sources, time) arrays"
            )
    if has_transcripts and dataset.sources > 1:
        raise InputError(
            "transcripts give one text for each item, but a separation set has several speakers; "
            "leave them out, and each source is scored against the transcript of its reference"
        )


def check_requirements(settings: Settings) -> None:
    """The sample rate, the extras and the normaliser."""
    rate = settings.resample or settings.sample_rate
    for metric in settings.metrics:
        if rate:
            metric.get_working_rate(rate)
        if metric.extra:
            for module in metric.extra.modules:
                import_extra(module, extra=metric.extra.name, purpose=metric.title)
    if any(metric.error_rate for metric in settings.metrics):
        from ffas_fast.text.rates import count_edits

        count_edits(["a"], ["a"], **settings.text_options)


def check_arrays(dataset: PairedDataset, settings: Settings) -> None:
    """A system none of whose items has the right length was given in the wrong shape."""
    if dataset.reference is None or not settings.compares_signals:
        return
    for estimates in dataset.estimates:
        errors = (
            _find_length_error(reference, estimate, settings)
            for reference, estimate in zip(dataset.reference.recordings, estimates, strict=True)
            if estimate is not None
        )
        if (first := next(errors)) and all(errors):
            raise InputError(f"no estimate has the length of its reference: in the first pair, {first}")


def _find_length_error(reference: Any, estimate: Any, settings: Settings) -> str | None:
    reference_length, estimate_length = (
        len(recordings[0] if isinstance(recordings, tuple) else recordings) for recordings in (reference, estimate)
    )
    advice = describe_length_mismatch(
        abs(reference_length - estimate_length), settings.sample_rate or 0, settings.max_trim
    )
    return advice and f"the reference has {reference_length} samples and the estimate {estimate_length}{advice}"


def check_sample_items(
    items: Sequence[Item], systems: Sequence[str], settings: Settings, align: bool | None, check_delay: bool | None
) -> dict[str, SystemDelay]:
    """Stop for a system on the wrong scale or, if `align` is None, a misaligned one. Gives the delays to undo."""
    searches_delays = settings.compares_signals and (check_delay is not False if align is None else align)
    if items[0].reference is None or not (searches_delays or any(metric.level for metric in settings.metrics)):
        return {}
    delays, alternative = {}, "align=False"
    for position, system in enumerate(systems):
        comparisons = _load_sample(items, position, settings)
        _check_scale(system, comparisons, settings)
        check_common_scale(settings, (comparison.sample_rate for comparison in comparisons))
        if searches_delays and (
            delay := estimate_constant_delay(comparisons) or _find_varying_delay(comparisons, align)
        ):
            delays[system] = SystemDelay(delay, comparisons[0].sample_rate)
            if any(_differ_in_length(entry, settings.max_trim) for entry in comparisons):
                alternative = "align=False max_trim=inf"
    if align:
        return delays
    if harmful := [f"{name} is {entry.description}" for name, entry in delays.items() if _is_harmful(entry.delay)]:
        raise _build_delay_error(harmful, alternative)
    return {}


def _find_varying_delay(comparisons: Sequence[DelayInput], align: bool | None) -> Delay | None:
    """To stop a run, most items must have a harmful delay of their own. To be aligned on request, a quarter."""
    required_count, delayed_count = len(comparisons) // (4 if align else 2) + 1, 0
    for index, comparison in enumerate(comparisons):
        if delayed_count + len(comparisons) - index < required_count:
            break
        delayed_count += (delay := estimate_constant_delay([comparison])) is not None and _is_harmful(delay)
    return Delay(VARYING_DELAY, math.nan) if delayed_count >= required_count else None


def check_remaining_delays(results: Results, systems: Sequence[str]) -> None:
    """After the run, since the few items that were checked before it may not be typical."""
    shares = (results.columns["delay"].reshape(-1, len(systems)) != 0).mean(axis=0)
    if delayed := [f"{systems[index]} is late or early" for index in np.flatnonzero(shares > 0.5).tolist()]:
        raise _build_delay_error(delayed, "align=False")


def _build_delay_error(descriptions: list[str], alternative: str) -> InputError:
    return InputError(
        f"{' and '.join(descriptions)} in most of the items checked, so the scores would measure the delay. "
        f"Pass align=True to undo it, or {alternative} to score the audio as it is"
    )


def check_common_scale(settings: Settings, sample_rates: Iterable[int]) -> None:
    """Narrowband and wideband PESQ, or spectral distances over different bandwidths, have no common mean."""
    all_rates = set(sample_rates)
    for metric in settings.metrics:
        rates = sorted(rate for rate in all_rates if rate >= min(metric.fixed_rates, default=max(metric.min_rate, 1)))
        if metric.depends_on_rate and len(set(map(metric.get_working_rate, rates))) > 1:
            raise InputError(
                f"{metric.name} has one scale for the audio at {rates[0]} Hz and another for that at {rates[-1]} Hz, "
                f"so there is no common mean; pass resample={rates[0]}, or evaluate each rate separately"
            )


def _differ_in_length(comparison: DelayInput, max_trim: float) -> bool:
    references, estimate, sample_rate = comparison
    return describe_length_mismatch(abs(len(references[0]) - len(estimate)), sample_rate, max_trim) is not None


def _is_harmful(delay: Delay) -> bool:
    """One that was found by envelope has no cost in SI-SDR, but is always long enough to matter."""
    return not delay.cost <= MIN_COST_DB


def _load_sample(items: Sequence[Item], position: int, settings: Settings) -> list[DelayInput]:
    """A few of one system's items, spread over the set. The run itself reports those that cannot be read."""
    present = [item for item in items if item.estimates[position] is not None]
    if isinstance(items[0].id, str):
        present.sort(key=lambda item: item.id)
    count = min(_SAMPLE_SIZE, len(present))
    comparisons: list[DelayInput] = []
    for item in (present[index * len(present) // count] for index in range(count)):
        with suppress(InputError):
            reference = load_clip(item.reference, "reference", settings)
            estimate = load_clip(item.estimates[position], "estimate", settings)
            if reference.sample_rate == estimate.sample_rate:
                comparisons.append(DelayInput(reference.signals, estimate.signals[0], reference.sample_rate))
        if sum(len(entry.estimate) for entry in comparisons) > _MAX_SAMPLE_COUNT:
            break
    return comparisons


def _check_scale(system: str, comparisons: Sequence[DelayInput], settings: Settings) -> None:
    if not comparisons:
        return
    sizes = [min(len(entry.references[0]), len(entry.estimate)) for entry in comparisons]
    references = [entry.references[0][:size] for entry, size in zip(comparisons, sizes, strict=True)]
    pairs = build_pairs(references, [entry.estimate[:size] for entry, size in zip(comparisons, sizes, strict=True)])
    for levels in ("relative", "absolute"), ("absolute",):
        names = [metric.name for metric in settings.metrics if metric.level in levels]
        errors = find_scale_errors(pairs, absolute="relative" not in levels) if names else {}
        if 2 * len(errors) > len(comparisons):
            level_independent = [metric.name for metric in settings.metrics if metric.name not in names] or DEFAULT
            raise InputError(
                f"{system} cannot be scored with {', '.join(names)}: {errors[min(errors)]}. "
                f'Or choose metrics that do not depend on level, as in metrics="{",".join(level_independent)}"'
            )
