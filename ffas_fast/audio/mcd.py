"""The mel-cepstral distortion of the URGENT challenge and ESPnet."""

import functools
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ffas_fast.audio import screening
from ffas_fast.audio.framewise import CEPSTRAL_DECIBELS, allocate_scratch, compute_matching_gains, measure_at_full_scale
from ffas_fast.audio.metric_group import Batch
from ffas_fast.audio.scores import OnError, Score, Scores, run_metric
from ffas_fast.batch.audio import Audio, AudioPairs, validate_sample_rate
from ffas_fast.errors import InputError
from ffas_fast.kernels.audio.fourier import build_fourier_plan
from ffas_fast.kernels.audio.mel_cepstrum import BLOCK, SCRATCH_ROWS, MelCepstrumPlan, compute_mel_cepstra
from ffas_fast.kernels.audio.spectrogram import build_framing
from ffas_fast.kernels.audio.time_warping import CELLS_PER_ROW, refine_path

_ORDER_AND_ALPHA = {
    8000: (13, 0.31),
    16_000: (23, 0.42),
    22_050: (34, 0.45),
    24_000: (34, 0.46),
    32_000: (36, 0.50),
    44_100: (39, 0.53),
    48_000: (39, 0.55),
}
_FRAME, _HOP = 1024, 256
_MIN_FRAMES_TO_HALVE = 3
_MIN_CHUNK_SIZE, _MAX_CHUNK_SIZE = 5000, 200_000


def mcd(
    reference: Audio,
    estimate: Audio,
    sample_rate: int,
    *,
    lengths: ArrayLike | None = None,
    on_error: OnError = "raise",
    threads: int | None = None,
) -> Score:
    """Mel-cepstral distortion in dB, as in the URGENT challenge. Lower is better.

    The estimate is scaled to match the reference, frames are aligned by FastDTW, and c0 is included. The sample
    rate is 8, 16, 22.05, 24, 32, 44.1 or 48 kHz. The other arguments are those of `signal_ratios`.

    The gain is that of `lsd`. SPTK's mel-cepstra come from unpadded Hamming frames of 1,024 samples with a hop of 256,
    with 1e-6 added to the power spectrum. The audio must last one frame. FastDTW has a radius of 1, and the score is
    the mean of `10 / ln 10 · sqrt(2 Σ d²)` along its path. Forms that use WORLD's envelope or MFCCs, or drop c0, give
    other numbers.

    At the seven rates in turn, the order is 13, 23, 34, 34, 36, 39 and 39, and the all-pass constant is 0.31, 0.42,
    0.45, 0.46, 0.50, 0.53 and 0.55.

    >>> noise = np.random.default_rng(0).normal(0, 0.1, 16000)
    >>> round(mcd(noise, 0.5 * noise, 16000), 4)
    0.0
    """
    measure = functools.partial(_measure_pairs, sample_rate=sample_rate, threads=threads)
    return run_metric(measure, reference, estimate, lengths, on_error)[0]


def compute_metric_group(batch: Batch, names: Sequence[str]) -> dict[str, Scores]:
    return _measure_pairs(batch.pairs, batch.sample_rate, batch.threads)


def _measure_pairs(pairs: AudioPairs, sample_rate: int, threads: int | None) -> dict[str, Scores]:
    plan = _build_plan(validate_sample_rate(sample_rate))
    coefficients = len(plan.flat)

    def measure(chunk: screening.Chunk, usable: NDArray[np.bool]) -> dict[str, NDArray[np.float64]]:
        frames, gains = 1 + (pairs.lengths[chunk.items] - _FRAME) // _HOP, compute_matching_gains(chunk)
        scratch, values = allocate_scratch(plan.framing, SCRATCH_ROWS, (coefficients + 1) ** 2), np.zeros(len(usable))
        for item in np.flatnonzero(usable).tolist():
            reference_cepstra, estimate_cepstra = np.empty((2, frames[item], coefficients), np.float32)
            compute_mel_cepstra(chunk.references, item, 1.0, plan, scratch, reference_cepstra)
            compute_mel_cepstra(chunk.estimates, item, float(gains[item]), plan, scratch, estimate_cepstra)
            values[item] = CEPSTRAL_DECIBELS * align_frames(reference_cepstra, estimate_cepstra)[0]
        return {"mcd": values}

    return measure_at_full_scale(measure, pairs, _FRAME, threads, min_size=_MIN_CHUNK_SIZE, max_size=_MAX_CHUNK_SIZE)


def align_frames(rows: NDArray[np.float32], columns: NDArray[np.float32]) -> tuple[float, NDArray[np.int64]]:
    """The mean distance along FastDTW's path, and the path's first and last column in each row."""
    length = len(rows)
    if length < _MIN_FRAMES_TO_HALVE:
        coarse_path = np.empty((0, 2), np.int64)
    else:
        _, coarse_path = align_frames(*((sequence[:-1:2] + sequence[1::2]) / 2 for sequence in (rows, columns)))
    moves, path = np.empty(CELLS_PER_ROW * length, np.int8), np.empty((length, 2), np.int64)
    return refine_path(rows, columns, coarse_path, np.empty((2, length)), moves, path), path


@functools.lru_cache(len(_ORDER_AND_ALPHA))
def _build_plan(sample_rate: int) -> MelCepstrumPlan:
    if sample_rate not in _ORDER_AND_ALPHA:
        rates = ", ".join(map(str, _ORDER_AND_ALPHA))
        raise InputError(f"MCD is defined for a sample_rate of {rates}, not {sample_rate}; resample the audio")
    order, alpha = _ORDER_AND_ALPHA[sample_rate]
    delay = np.exp(-2j * np.pi * np.fft.rfftfreq(_FRAME))
    warped_angle = np.angle((delay - alpha) / (1 - alpha * delay))
    warped_slope = (1 - alpha**2) / abs(1 - alpha * delay) ** 2
    cosines = np.cos(np.outer(np.arange(2 * order + 1), warped_angle))
    # Weights that take the mean over the whole circle from the bins of its upper half.
    mean = np.pad(np.full(_FRAME // 2 - 1, 2.0), 1, constant_values=1) / _FRAME
    start = np.vstack([cosines[: order + 1] * warped_slope, np.ones(len(mean))]) * mean
    start[[0, -1]] /= 2
    window = np.hamming(_FRAME)
    return MelCepstrumPlan(
        build_framing(window / np.linalg.norm(window), _HOP, build_fourier_plan(_FRAME // 2, np.float64)),
        _to_block_layout(start),
        _to_block_layout(-2 * cosines[: order + 1].T),
        _to_block_layout(cosines * mean),
        np.power(-alpha, np.arange(order + 1), dtype=np.float64),
    )


def _to_block_layout(matrix: NDArray[np.float64]) -> NDArray[np.float64]:
    padded = np.pad(matrix, ((0, -len(matrix) % BLOCK), (0, 0)))
    return np.ascontiguousarray(padded.reshape(-1, BLOCK, matrix.shape[1]).swapaxes(1, 2))
