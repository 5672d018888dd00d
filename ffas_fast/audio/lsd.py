"""The log-spectral distance of the URGENT challenge."""

import functools
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ffas_fast.audio import screening
from ffas_fast.audio.framewise import allocate_scratch, compute_matching_gains, measure_at_full_scale
from ffas_fast.audio.metric_group import Batch
from ffas_fast.audio.scores import OnError, Score, Scores, run_metric
from ffas_fast.batch.arrays import allocate_aligned
from ffas_fast.batch.audio import Audio, AudioPairs, validate_sample_rate
from ffas_fast.kernels.audio.fourier import WIDE_FRAMES, build_fourier_plan
from ffas_fast.kernels.audio.spectral import add_log_spectral_distances
from ffas_fast.kernels.audio.spectrogram import Framing, build_framing

_FRAME_SECONDS, _HOP_SECONDS = 0.032, 0.016
_MIN_CHUNK_SIZE, _MAX_CHUNK_SIZE = 100_000, 1_000_000


def lsd(
    reference: Audio,
    estimate: Audio,
    sample_rate: int,
    *,
    lengths: ArrayLike | None = None,
    on_error: OnError = "raise",
    threads: int | None = None,
) -> Score:
    """Log-spectral distance, as in the URGENT challenge. Lower is better.

    The estimate is first scaled to match the reference. The unit is the natural logarithm of power, so
    multiply by 4.343 for decibels. The other arguments are those of `signal_ratios`.

    With reference `s`, the estimate `e` is multiplied by `<s, e> / (<e, e> + 1e-8)`. `S` and `E` are the magnitudes of
    centred, zero-padded Hann frames of 32 ms with a 16 ms hop. The score is the mean over frames of the RMS of
    `ln(S² / (E + 1e-8)² + 1e-8)`. Papers on bandwidth extension often use log10 and other frames.

    The audio must last one frame. The floors assume that full scale is 1, so the reference's peak may be at most 64,
    here and in `mcd`, `mel_distance` and `stft_distance`.

    >>> noise = np.random.default_rng(0).normal(0, 0.1, 16000)
    >>> round(lsd(noise, 0.5 * noise, 16000), 4)
    0.0
    """
    measure = functools.partial(_measure_pairs, sample_rate=sample_rate, threads=threads)
    return run_metric(measure, reference, estimate, lengths, on_error)[0]


def compute_metric_group(batch: Batch, names: Sequence[str]) -> dict[str, Scores]:
    return _measure_pairs(batch.pairs, batch.sample_rate, batch.threads)


def _measure_pairs(pairs: AudioPairs, sample_rate: int, threads: int | None) -> dict[str, Scores]:
    plan = _build_plan(validate_sample_rate(sample_rate))
    frames = 1 + np.maximum(pairs.lengths + 2 * plan.lead - plan.length, 0) // plan.hop

    def measure(chunk: screening.Chunk, usable: NDArray[np.bool]) -> dict[str, NDArray[np.float64]]:
        counts, gains, sums = frames[chunk.items], compute_matching_gains(chunk), np.zeros(len(usable))
        scratch, powers = (
            allocate_scratch(plan, 2),
            allocate_aligned((2, WIDE_FRAMES * (plan.length // 4 + 1)), np.float32),
        )
        add_log_spectral_distances(
            chunk.references, chunk.estimates, counts * usable, gains, plan, scratch, powers, sums
        )
        return {"lsd": sums / counts}

    return measure_at_full_scale(
        measure, pairs, plan.length, threads, min_size=_MIN_CHUNK_SIZE, max_size=_MAX_CHUNK_SIZE
    )


@functools.lru_cache(8)
def _build_plan(sample_rate: int) -> Framing:
    length = int(sample_rate * _FRAME_SECONDS)
    fourier = build_fourier_plan(length if length % 2 else length // 2, np.float64)
    return build_framing(np.hanning(length + 1)[:-1], int(sample_rate * _HOP_SECONDS), fourier, centred=True)
