"""SRMR, the speech-to-reverberation modulation energy ratio (Falk, Zheng and Chan 2010)."""

from collections.abc import Sequence
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from ffas_fast.audio import screening
from ffas_fast.audio.metric_group import Batch
from ffas_fast.audio.modulation_spectrum import ModulationPlan, build_modulation_plan, compute_modulation_energies
from ffas_fast.audio.scores import OnError, Score, Scores, check_on_error
from ffas_fast.batch.audio import Audio, AudioPairs, Signals, validate_sample_rate, validate_signals
from ffas_fast.errors import InputError
from ffas_fast.kernels.audio import Doubles

_SPEECH_BANDS = 4
_BANDWIDTH_FRACTION = 0.9
_NORMALISED_RANGE = 1e-3
_MAX_CHANNELS = 128
_MIN_CHUNK_SIZE, _MAX_CHUNK_SIZE = 4000, 200_000


def srmr(
    audio: Audio,
    sample_rate: int,
    *,
    n_cochlear_filters: int = 23,
    low_freq: float = 125,
    min_cf: float = 4,
    max_cf: float | None = None,
    norm: bool = False,
    lengths: ArrayLike | None = None,
    on_error: OnError = "raise",
    threads: int | None = None,
) -> Score:
    """Speech-to-reverberation modulation energy ratio, as torchmetrics computes it. It needs no reference.

    Higher is less reverberant. The audio must last 256 ms. The other arguments are those of `signal_ratios`.

    Args:
        n_cochlear_filters: The number of gammatone channels.
        low_freq: The centre of the lowest channel, in hertz.
        min_cf: The centre of the lowest of the eight modulation bands, in hertz.
        max_cf: The centre of the highest. None means 128, or 30 with `norm`.
        norm: Limit the modulation energies to a range of 30 dB.

    This is the measure of Falk et al. (2010), in torchmetrics' form with `fast=False`. The channels' envelopes pass
    through the modulation filters, and their energy is averaged over 256 ms frames with a 64 ms hop. The score is the
    energy of the four lowest bands over that of the higher ones which fit in the signal's bandwidth.

    The channels spread up to half the sample rate, so compare scores only at one rate. Clips over about a second are
    processed in blocks, which moved scores by under 0.001 on LibriSpeech excerpts.

    >>> noise = np.random.default_rng(0).normal(size=16000)
    >>> syllables = noise * np.sin(2 * np.pi * 2 * np.arange(16000) / 16000)
    >>> srmr(syllables, 16000) > 5 * srmr(noise, 16000)
    True
    """
    check_on_error(on_error)
    plan = _build_validated_plan(sample_rate, n_cochlear_filters, low_freq, min_cf, max_cf, norm)
    clips = validate_signals(audio, "audio", lengths)
    return _measure_signals(clips, plan, norm, threads).to_result("srmr", clips.shape, on_error)


def compute_metric_group(batch: Batch, names: Sequence[str]) -> dict[str, Scores]:
    return {
        "srmr": _measure_signals(batch.pairs.estimate, _build_validated_plan(batch.sample_rate), False, batch.threads)
    }


def _build_validated_plan(
    sample_rate: int,
    channels: int = 23,
    low_freq: float = 125,
    min_cf: float = 4,
    max_cf: float | None = None,
    norm: bool = False,
) -> ModulationPlan:
    sample_rate = validate_sample_rate(sample_rate)
    if max_cf is None:
        max_cf = 30 if norm else 128
    if not isinstance(channels, Integral) or not 1 <= channels <= _MAX_CHANNELS:
        raise InputError(f"n_cochlear_filters must be a whole number from 1 to {_MAX_CHANNELS}, not {channels!r}")
    for name, frequency in {"low_freq": low_freq, "min_cf": min_cf, "max_cf": max_cf}.items():
        if not isinstance(frequency, Real) or not 0 < float(frequency) < sample_rate / 2:
            raise InputError(f"{name} must be a number of hertz between 0 and half the sample rate, not {frequency!r}")
    if min_cf >= max_cf:
        raise InputError(f"min_cf must be below max_cf, but they are {min_cf} and {max_cf}")
    return build_modulation_plan(sample_rate, int(channels), float(low_freq), float(min_cf), float(max_cf))


def _measure_signals(clips: Signals, plan: ModulationPlan, norm: bool, threads: int | None) -> Scores:
    values = np.empty(len(clips))
    failures = dict.fromkeys(np.flatnonzero(clips.lengths < plan.frame).tolist(), "the audio is shorter than 256 ms")

    def measure(chunk: screening.Chunk) -> None:
        chunk_failures: dict[int, str] = {}
        peaks = screening.screen_chunk(chunk, chunk_failures)[0]
        failures.update({index: cause.replace("the reference", "the audio") for index, cause in chunk_failures.items()})
        for index, peak in enumerate(peaks.tolist(), chunk.items.start):
            if index in failures:
                continue
            samples = clips.rows[index][: clips.lengths[index]]
            # Signal after the last complete frame would be scored from its leakage alone.
            if not samples[: len(samples) - (len(samples) - plan.frame) % plan.hop].any():
                failures[index] = "the audio is silent"
                continue
            values[index] = _compute_ratio(compute_modulation_energies(samples, 1 / peak, plan), plan, norm)
            if np.isnan(values[index]):
                failures[index] = "the audio's bandwidth is below the upper modulation bands; lower min_cf and max_cf"

    screening.map_chunks(measure, AudioPairs(clips, clips), threads, min_size=_MIN_CHUNK_SIZE, max_size=_MAX_CHUNK_SIZE)
    return Scores.from_values(values, failures)


def _compute_ratio(energies: Doubles, plan: ModulationPlan, norm: bool) -> float:
    """The energy of the slow modulations over that of the fast ones which the signal's bandwidth can carry."""
    if norm:
        peak = energies.mean(axis=2).max()
        energies.clip(_NORMALISED_RANGE * peak, peak, out=energies)
    totals = energies.sum(axis=0)
    cumulative_energy = totals.sum(axis=0).cumsum()
    bandwidth = plan.bandwidths[(cumulative_energy > _BANDWIDTH_FRACTION * cumulative_energy[-1]).argmax()]
    bands = np.count_nonzero(plan.lower_edges <= bandwidth)
    if bands <= _SPEECH_BANDS:
        return np.nan
    return float(totals[:_SPEECH_BANDS].sum() / totals[_SPEECH_BANDS:bands].sum())
