"""Detection of a positive or negative delay between an estimate and its reference. One sample of delay can cost SI-SDR
10 dB.

By waveform: a whitened cross-correlation of a loud excerpt approximates the impulse response from reference to
estimate. Its peak is a delay unless there is also a path at zero lag, as in a room whose reflections are louder than
its direct path.

By envelope, for vocoders, which do not preserve phase: the level changes in each band are correlated instead.
That is coarser, and reverberation smears it, so it counts only where the waveforms have nothing in common. The weaker
or wider the peak, the further from zero it must lie.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ffas_fast.audio.ratios import measure_ratios
from ffas_fast.batch.audio import as_floats, build_pairs

type Signal = NDArray[Any]
type Singles = NDArray[np.float32]

MIN_COST_DB = 1.0
"""A delay that costs SI-SDR less than this is harmless."""

_ASSUMED_RATE = 48_000
_MIN_SAMPLES = 256
_THOROUGH_SECONDS, _QUICK_SECONDS, _ENVELOPE_SECONDS = 3.5, 0.5, 6.0
_NEAR_SECONDS, _FAR_SECONDS = 0.26, 1.0
_ALIGNED_SECONDS, _ALIGNED_DB = 1.5, -5.0
_MIN_PROMINENCE = 12.0
"""A peak over the correlation's root mean square. Unrelated waveforms stay below it."""
_MIN_PEAK_RATIO, _MIN_PEAK_RATIO_IF_WEAK, _WEAK_DB = 1.5, 2.5, -10.0
"""The ratio of a peak to the next highest. Vocoders have a second peak one pitch period later, and halls many."""
_ZERO_LAG_FRACTION, _ZERO_LAG_PROMINENCE = 0.08, 3.0
_PEAK_WIDTH_SECONDS, _ECHO_WIDTHS = 0.001, 20
_SAME_PEAK_FRACTION, _DRY_DB, _FAIRLY_DRY_DB = 0.6, 20.0, 0.0

_FRAME_SECONDS, _HOP_SECONDS = 0.016, 0.002
_BAND_EDGES_HZ = np.geomspace(180, 3900, 13)
_MAX_HOPS = round(_FAR_SECONDS / _HOP_SECONDS)
_MIN_ENVELOPE_SECONDS, _PRECISE_SECONDS = 0.5, 20.0
"""The minimum duration of one item, and the minimum total duration that resolves the shape of a peak."""
_STRONG, _MODERATE, _WEAK = 0.5, 0.25, 0.1
"""The correlation of a good vocoder, of a rough or noisy one, and of speech in a hall."""
_MIN_HOPS_IF_STRONG, _MIN_HOPS_IF_MODERATE, _MIN_HOPS_IF_WEAK = 2, 6, 30
_CHANCE_CORRELATION = 0.7
"""Unrelated envelopes correlate by less than this over the square root of their length in seconds."""
_TAIL_START, _TAIL_END, _ROOM_TAIL = 8, 20, 0.2
_MAX_ZERO_LAG_FRACTION = 0.85


class DelayInput(NamedTuple):
    """An estimate, and the references that it may correspond to: one, or the sources of a mixture."""

    references: Sequence[Signal]
    estimate: Signal
    sample_rate: int


class Delay(NamedTuple):
    seconds: float
    """Positive if the estimate is late."""
    cost: float
    """The SI-SDR that it loses, in dB. NaN if it was found by envelope."""


class _Match(NamedTuple):
    strength: float
    delay: Delay


_NO_DELAY = Delay(0.0, 0.0)


def convert_delay_to_samples(seconds: float, sample_rate: int) -> int:
    """A `sample_rate` of 0 is an unknown one, here and throughout this module."""
    return round(seconds * (sample_rate or _ASSUMED_RATE))


def estimate_constant_delay(items: Sequence[DelayInput]) -> Delay | None:
    """The delay that most of one system's estimates share, if they have one."""
    usable = [item for item in items if all(map(_is_usable, (*item.references, item.estimate)))]
    if not usable:
        return None
    usable = [item._replace(sample_rate=item.sample_rate or _ASSUMED_RATE) for item in usable]
    delay = _estimate_from_waveforms(usable, _NEAR_SECONDS) or _estimate_from_envelopes(usable)
    if delay is not None and abs(delay.seconds) > _NEAR_SECONDS:
        far = _estimate_from_waveforms(usable, _FAR_SECONDS)  # more exact, if the waveforms match at all
        return far if far is not None and far.seconds else delay
    return delay if delay is not None and delay.seconds else None


def find_harmful_delays(
    references: Sequence[Signal], estimates: Sequence[Signal], sample_rate: int
) -> dict[int, Delay]:
    """By pair, its own delay from a quick search of the waveform, if that costs more than `MIN_COST_DB`."""
    rate, delays = sample_rate or _ASSUMED_RATE, {}
    for index in np.flatnonzero(~_are_aligned(references, estimates, rate)).tolist():
        match = _search_waveform(references[index], estimates[index], rate, _QUICK_SECONDS, _NEAR_SECONDS)
        if match is not None and match.delay.cost > MIN_COST_DB:
            delays[index] = match.delay
    return delays


def _are_aligned(references: Sequence[Signal], estimates: Sequence[Signal], rate: int) -> NDArray[np.bool]:
    """Whether each pair's middle matches well, and worse when shifted either way. Most pairs then need no search."""
    reference_excerpts, estimate_excerpts, max_size = [], [], round(_ALIGNED_SECONDS * rate)
    for reference, estimate in zip(references, estimates, strict=True):
        inner = max(min(len(reference), len(estimate)) - 2, 0)
        size = min(inner, max_size)
        start = 1 + (inner - size) // 2
        reference_excerpts += [reference[start : start + size]] * 3
        estimate_excerpts += [estimate[offset : offset + size] for offset in (start - 1, start, start + 1)]
    early, zero_lag, late = _compute_si_sdr(reference_excerpts, estimate_excerpts).reshape(-1, 3).T
    return np.asarray((zero_lag > early) & (zero_lag > late) & (zero_lag > _ALIGNED_DB))


def _compute_si_sdr(references: Sequence[Signal], estimates: Sequence[Signal]) -> NDArray[np.float64]:
    return measure_ratios(build_pairs(references, estimates), ["si_sdr"], threads=1)["si_sdr"].values


def _remove_delay(reference: Signal, estimate: Signal, delay: int) -> tuple[Signal, Signal]:
    """The parts that overlap once an estimate that is `delay` samples late is moved back."""
    reference, estimate = reference[max(-delay, 0) :], estimate[max(delay, 0) :]
    size = min(len(reference), len(estimate))
    return reference[:size], estimate[:size]


def _is_usable(signal: Signal) -> bool:
    return len(signal) >= _MIN_SAMPLES and bool(signal.any())


def _estimate_from_waveforms(items: Sequence[DelayInput], max_delay: float) -> Delay | None:
    """The delay on which a majority of the items agree, to within one sample."""
    tolerance = 1.5 / min(item.sample_rate for item in items)
    delays: list[Delay] = []
    for references, estimate, rate in items:
        matches = [_match_waveform(reference, estimate, rate, max_delay) for reference in references]
        if best := max(filter(None, matches), default=None):
            delays.append(best.delay)
        if 2 * delays.count(_NO_DELAY) > len(items):
            return _NO_DELAY
    clusters = ([other for other in delays if abs(other.seconds - item.seconds) <= tolerance] for item in delays)
    majority = max(clusters, key=len, default=[])
    if 2 * len(majority) <= len(items):
        return None
    seconds, costs = (sorted(column) for column in zip(*majority, strict=True))
    return Delay(seconds[len(majority) // 2], costs[len(majority) // 2])


def _match_waveform(reference: Signal, estimate: Signal, rate: int, max_delay: float) -> _Match | None:
    if _are_aligned([reference], [estimate], rate)[0]:
        return _Match(np.inf, _NO_DELAY)
    return _search_waveform(reference, estimate, rate, _THOROUGH_SECONDS, max_delay)


def _search_waveform(reference: Signal, estimate: Signal, rate: int, seconds: float, max_delay: float) -> _Match | None:
    """Search for an excerpt of `seconds` from the reference, at lags of up to `max_delay` seconds either way."""
    if min(len(reference), len(estimate)) < _MIN_SAMPLES:
        return None
    max_lag = min(round(max_delay * rate), len(reference) // 2)
    with np.errstate(all="ignore"):  # non-finite samples give NaN, which fails every comparison
        start, size = _locate_loud_excerpt(reference, round(seconds * rate))
        response = _cross_correlate(
            _read_excerpt(reference, start, size), _read_excerpt(estimate, start - max_lag, size + 2 * max_lag)
        )
        lag, peak = int(response.argmax()) - max_lag, response.max()
        prominence = float(peak / _compute_rms(response))
        if not prominence > _MIN_PROMINENCE:
            return None
    if not lag:
        return _Match(prominence, _NO_DELAY)
    unshifted, shifted = _remove_delay(reference, estimate, 0), _remove_delay(reference, estimate, lag)
    before, after = _compute_si_sdr(*zip(unshifted, shifted, strict=True)).tolist()
    width = round(_PEAK_WIDTH_SECONDS * rate)
    if not after > before or _has_zero_lag_path(response, lag, width, after):
        return _Match(prominence, _NO_DELAY)
    response[max(max_lag + lag - width, 0) : max_lag + lag + width + 1] = 0
    min_ratio = _MIN_PEAK_RATIO if after > _WEAK_DB else _MIN_PEAK_RATIO_IF_WEAK
    return _Match(prominence, Delay(lag / rate, after - before)) if peak > min_ratio * response.max() else None


def _has_zero_lag_path(response: Singles, lag: int, width: int, shifted_si_sdr: float) -> bool:
    """Whether there is a direct path at no lag, the middle of `response`, although its peak is at `lag`."""
    middle = len(response) // 2
    zero_lag, peak = response[middle], response[middle + lag]
    # An early estimate's own reverberation goes on past zero, so there the floor is taken close by.
    floor = _compute_rms(response[:middle] if lag > 0 else response[middle + 1 :][width : _ECHO_WIDTHS * width])
    if zero_lag < max(_ZERO_LAG_FRACTION * peak, _ZERO_LAG_PROMINENCE * floor):
        return False
    # This close, it may be a side lobe of the peak. It is, if the shifted SI-SDR is too high for reverberation.
    min_db = _DRY_DB if zero_lag > _SAME_PEAK_FRACTION * peak else _FAIRLY_DRY_DB
    return abs(lag) > width or shifted_si_sdr < min_db


def _compute_rms(values: Singles) -> Any:
    return np.sqrt(np.square(values).mean())


def _locate_loud_excerpt(reference: Signal, size: int) -> tuple[int, int]:
    """The start and length of a segment around a loud sample."""
    size, step = min(size, len(reference)), len(reference) // 512 + 1
    centre = int(reference[::step].argmax()) * step
    return max(min(centre - size // 2, len(reference) - size), 0), size


def _read_excerpt(signal: Signal, start: int, size: int) -> Singles:
    """With zeros outside the signal."""
    excerpt = as_floats(signal[max(start, 0) : max(start + size, 0)])
    if len(excerpt) == size:
        return excerpt
    padded, before = np.zeros(size, np.float32), max(-start, 0)
    padded[before : before + len(excerpt)] = excerpt
    return padded


def _cross_correlate(reference: Singles, estimate: Singles) -> Singles:
    """The magnitude of the whitened cross-correlation, at each position of `reference` within `estimate`."""
    points = 1 << (len(estimate) - 1).bit_length()
    fade = min(len(reference) // 8, 256)
    faded = reference.copy()
    faded[:fade] *= np.linspace(0, 1, fade, dtype=np.float32)
    faded[-fade:] *= np.linspace(1, 0, fade, dtype=np.float32)
    cross = np.fft.rfft(estimate, points) * np.fft.rfft(faded, points).conj()
    size = np.abs(cross)
    # The floor keeps bands that hold only rounding noise from getting equal weight.
    cross /= size + np.float32(1e-3) * size.mean()
    return np.asarray(np.abs(np.fft.irfft(cross)[: len(estimate) - len(reference) + 1]), np.float32)


def _estimate_from_envelopes(items: Sequence[DelayInput]) -> Delay | None:
    usable = [item for item in items if len(item.references[0]) >= _MIN_ENVELOPE_SECONDS * item.sample_rate]
    if not usable:
        return None
    curves = [
        max((_correlate_envelopes(reference, estimate, rate) for reference in references), key=np.max)
        for references, estimate, rate in usable
    ]
    correlation = np.mean(curves, axis=0)
    best = int(correlation[_TAIL_END:-_TAIL_END].argmax()) + _TAIL_END
    before, peak, after = correlation[best - 1 : best + 2].tolist()
    seconds = sum(min(len(item.references[0]) / item.sample_rate, _ENVELOPE_SECONDS) for item in usable)
    if not peak > max(_WEAK, min(_CHANCE_CORRELATION / seconds**0.5, _STRONG), before, after):
        return None
    if 2 * sum(curve[best] > peak / 2 for curve in curves) <= len(curves):  # a minority of the items causes the peak
        return None
    hops = best - _MAX_HOPS + (after - before) / (2 * (2 * peak - before - after))  # parabolic interpolation
    if abs(hops) < _get_min_hops(correlation, best, seconds > _PRECISE_SECONDS):
        return None
    rate = usable[0].sample_rate
    return Delay(hops * round(_HOP_SECONDS * rate) / rate, np.nan)


def _get_min_hops(correlation: Singles, best: int, is_precise: bool) -> float:
    """How far from zero a peak must lie to be a delay. A room moves the peak later, and gives it a long tail."""
    peak = correlation[best]
    after, before = (correlation[best::step][_TAIL_START:_TAIL_END].mean() for step in (1, -1))
    tail = np.sign(best - _MAX_HOPS) * (after - before) / peak  # negative lags, if the reference is reverberant
    if peak > _STRONG:
        return _MIN_HOPS_IF_MODERATE if tail > _ROOM_TAIL else _MIN_HOPS_IF_STRONG
    if correlation[_MAX_HOPS] > _MAX_ZERO_LAG_FRACTION * peak:
        return np.inf
    return _MIN_HOPS_IF_MODERATE if peak > _MODERATE and tail < _ROOM_TAIL and is_precise else _MIN_HOPS_IF_WEAK


def _correlate_envelopes(reference: Signal, estimate: Signal, rate: int) -> Singles:
    """At each lag of up to `_MAX_HOPS` either way. Non-finite samples give zeros."""
    hop = round(_HOP_SECONDS * rate)
    with np.errstate(all="ignore"):
        start, size = _locate_loud_excerpt(reference, round(_ENVELOPE_SECONDS * rate))
        reference_changes, estimate_changes = (
            _compute_level_changes(_read_excerpt(signal, start, size), rate, hop) for signal in (reference, estimate)
        )
        points = 1 << (max(len(reference_changes), _MAX_HOPS) + _MAX_HOPS).bit_length()
        cross = (
            np.fft.rfft(estimate_changes, points, axis=0) * np.fft.rfft(reference_changes, points, axis=0).conj()
        ).sum(axis=1)
        correlation = np.roll(np.fft.irfft(cross), _MAX_HOPS)[: 2 * _MAX_HOPS + 1]
        correlation /= np.sqrt(np.square(reference_changes).sum() * np.square(estimate_changes).sum())
    return np.asarray(np.nan_to_num(correlation, posinf=0, neginf=0), np.float32)


def _compute_level_changes(signal: Singles, rate: int, hop: int) -> Singles:
    """By frame and band, how far the compressed level moves within one frame's length."""
    length = round(_FRAME_SECONDS * rate)
    frames = np.lib.stride_tricks.sliding_window_view(signal / np.abs(signal).max(), length)[::hop]
    power = np.square(np.abs(np.fft.rfft(frames * np.hanning(length).astype(np.float32))))
    edges = np.unique(np.minimum(_BAND_EDGES_HZ * length // rate, length // 2).astype(np.int64))
    levels = np.add.reduceat(power, edges, axis=1)[:, :-1] ** 0.15
    return np.asarray(levels[length // hop :] - levels[: -(length // hop)], np.float32)
