"""The mel and STFT distances that codec papers report, with the defaults of descript-audiotools."""

import functools
import math
from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ffas_fast.audio import screening
from ffas_fast.audio.framewise import allocate_scratch, measure_at_full_scale
from ffas_fast.audio.metric_group import Batch
from ffas_fast.audio.scores import OnError, Score, Scores, run_metric
from ffas_fast.batch.audio import Audio, AudioPairs, validate_sample_rate
from ffas_fast.kernels.audio.fourier import WIDE_FRAMES, build_fourier_plan
from ffas_fast.kernels.audio.spectral import add_codec_distances
from ffas_fast.kernels.audio.spectrogram import FilterBank, Framing, build_filter_bank, build_framing

_MEL_BANDS_BY_FRAME = {2048: 150, 512: 80}
# Slaney's mel scale is linear up to the knee, and logarithmic above.
_KNEE_HERTZ, _KNEE_MELS, _LOG_STEP = 1000.0, 15.0, math.log(6.4) / 27
_MIN_CHUNK_SIZE, _MAX_CHUNK_SIZE = 50_000, 1_000_000


def mel_distance(
    reference: Audio,
    estimate: Audio,
    sample_rate: int,
    *,
    lengths: ArrayLike | None = None,
    on_error: OnError = "raise",
    threads: int | None = None,
) -> Score:
    """The distance between mel spectrograms at two scales, as audiotools' `MelSpectrogramLoss()`. Lower is better.

    It depends on level, and needs 2,048 samples. The other arguments are those of `signal_ratios`.

    It is `stft_distance` after the magnitudes are summed into 150 and 80 Slaney mel bands.

    >>> noise = np.random.default_rng(0).normal(0, 0.1, 16000)
    >>> mel_distance(noise, noise, 16000)
    0.0
    """
    measure = functools.partial(_measure_pairs, names=["mel_distance"], sample_rate=sample_rate, threads=threads)
    return run_metric(measure, reference, estimate, lengths, on_error)[0]


def stft_distance(
    reference: Audio,
    estimate: Audio,
    sample_rate: int,
    *,
    lengths: ArrayLike | None = None,
    on_error: OnError = "raise",
    threads: int | None = None,
) -> Score:
    """The distance between spectrograms at two scales, as audiotools' `MultiScaleSTFTLoss()`. Lower is better.

    It depends on level, and needs 2,048 samples. The other arguments are those of `signal_ratios`.

    The scales are centred, reflected Hann frames of 2,048 and 512 samples, with a hop of a quarter frame. Each adds the
    mean absolute difference of the magnitudes, and that of `log10(max(magnitude, 1e-5)²)`. These are audiotools'
    defaults, for one clip at a time; a training recipe's own list of scales gives other numbers.

    >>> noise = np.random.default_rng(0).normal(0, 0.1, 16000)
    >>> stft_distance(noise, -noise, 16000)
    0.0
    """
    measure = functools.partial(_measure_pairs, names=["stft_distance"], sample_rate=sample_rate, threads=threads)
    return run_metric(measure, reference, estimate, lengths, on_error)[0]


def compute_metric_group(batch: Batch, names: Sequence[str]) -> dict[str, Scores]:
    return _measure_pairs(batch.pairs, names, batch.sample_rate, batch.threads)


def _measure_pairs(
    pairs: AudioPairs, names: Collection[str], sample_rate: int, threads: int | None
) -> dict[str, Scores]:
    scales = _build_scales(validate_sample_rate(sample_rate))

    def measure(chunk: screening.Chunk, usable: NDArray[np.bool]) -> dict[str, NDArray[np.float64]]:
        values = {name: np.zeros(len(usable)) for name in names}
        for plan, mel in scales:
            frames = 1 + pairs.lengths[chunk.items] // plan.hop
            sums = {name: np.zeros(len(usable) if name in names else 0) for name in ("stft_distance", "mel_distance")}
            scratch = allocate_scratch(plan, 4)
            add_codec_distances(chunk.references, chunk.estimates, frames * usable, plan, mel, scratch, *sums.values())
            for name in names:
                values[name] += sums[name] / frames
        return values

    return measure_at_full_scale(
        measure, pairs, max(_MEL_BANDS_BY_FRAME), threads, min_size=_MIN_CHUNK_SIZE, max_size=_MAX_CHUNK_SIZE
    )


@functools.lru_cache(8)
def _build_scales(sample_rate: int) -> list[tuple[Framing, FilterBank]]:
    scales = []
    for length, bands in _MEL_BANDS_BY_FRAME.items():
        fourier = build_fourier_plan(length // 2, np.float32, WIDE_FRAMES)
        plan = build_framing(np.hanning(length + 1)[:-1], length // 4, fourier, centred=True, reflects=True)
        scales.append((plan, build_filter_bank(build_mel_filters(length, bands, sample_rate), np.float32)))
    return scales


def build_mel_filters(fft_size: int, bands: int, sample_rate: int) -> NDArray[np.float64]:
    """Triangles of unit area in hertz, evenly spaced in mels up to the Nyquist frequency."""
    mels = np.linspace(0, _KNEE_MELS + math.log(sample_rate / 2 / _KNEE_HERTZ) / _LOG_STEP, bands + 2)
    corners = _KNEE_HERTZ * np.where(mels < _KNEE_MELS, mels / _KNEE_MELS, np.exp((mels - _KNEE_MELS) * _LOG_STEP))
    frequencies = np.fft.rfftfreq(fft_size, 1 / sample_rate)
    triangles = np.lib.stride_tricks.sliding_window_view(corners, 3)
    return np.array([np.interp(frequencies, points, [0, 2 / (points[2] - points[0]), 0]) for points in triangles])
