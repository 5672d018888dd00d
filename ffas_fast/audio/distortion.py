"""The measures of Hu and Loizou (2008) on 30 ms frames: segmental SNRs, LLR, cepstral distance and WSS."""

import functools
import math
from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ffas_fast.audio import screening
from ffas_fast.audio.framewise import CEPSTRAL_DECIBELS, allocate_scratch
from ffas_fast.audio.metric_group import Batch
from ffas_fast.audio.scales import find_scale_errors
from ffas_fast.audio.scores import OnError, Score, Scores, run_metric
from ffas_fast.batch.arrays import allocate_aligned
from ffas_fast.batch.audio import Audio, AudioPairs, validate_sample_rate
from ffas_fast.errors import InputError
from ffas_fast.kernels.audio.distortion import LAGS, ROWS, DistortionPlan, compute_frame_distortions
from ffas_fast.kernels.audio.fourier import FRAMES, WIDE_FRAMES, build_fourier_plan
from ffas_fast.kernels.audio.spectral import add_weighted_snrs
from ffas_fast.kernels.audio.spectrogram import FilterBank, Framing, build_filter_bank, build_framing

UNCLIPPED_LLR = "unclipped llr"
"""The form that the composite measures were fitted to."""

_FRAME_MILLISECONDS = 30
_SNR_RANGE_DB = -10.0, 35.0
_MAX_FRAME_LLR, _MAX_CEPSTRAL_DISTANCE = 2.0, 10.0
_KEPT_FRACTION = 0.95
_MIN_CHUNK_SIZE, _MAX_CHUNK_SIZE = 20_000, 500_000
_MIN_SAMPLE_RATE = 8000
# Klatt's (1982) 25 critical bands, in hertz. The first is centred at 50 Hz, and each next one lies one bandwidth
# higher, rounded as published.
_CENTRES = (
    50.0, 120.0, 190.0, 260.0, 330.0, 400.0, 470.0, 540.0, 617.372, 703.378, 798.717, 904.128, 1020.38,
    1148.30, 1288.72, 1442.54, 1610.70, 1794.16, 1993.93, 2211.08, 2446.71, 2701.97, 2978.04, 3276.17, 3597.63,
)  # fmt: skip
_BANDWIDTHS = (
    70.0, 70.0, 70.0, 70.0, 70.0, 70.0, 70.0, 77.3724, 86.0056, 95.3398, 105.411, 116.256, 127.914,
    140.423, 153.823, 168.154, 183.457, 199.776, 217.153, 235.631, 255.255, 276.072, 298.126, 321.465, 346.136,
)  # fmt: skip
_MIN_GAIN = math.exp(-30 / 4.606)


def ssnr(
    reference: Audio,
    estimate: Audio,
    sample_rate: int,
    *,
    lengths: ArrayLike | None = None,
    on_error: OnError = "raise",
    threads: int | None = None,
) -> Score:
    """Segmental SNR: the mean over 30 ms frames of the SNR, each clipped to between -10 and 35 dB.

    The other arguments are those of `signal_ratios`.

    Frames have a Hann window and 75% overlap, here and in `fwssnr`, `llr`, `cepstral_distance` and `wss`. All five are
    Loizou's forms, as in pysepm (Hu and Loizou 2008). A frame of digital silence in the reference scores -10 dB.

    >>> noise = np.random.default_rng(0).normal(size=16000)
    >>> round(ssnr(noise, 1.1 * noise, 16000), 5)
    20.0
    """
    measure = functools.partial(measure_distortion, names=["ssnr"], sample_rate=sample_rate, threads=threads)
    return run_metric(measure, reference, estimate, lengths, on_error)[0]


def fwssnr(
    reference: Audio,
    estimate: Audio,
    sample_rate: int,
    *,
    lengths: ArrayLike | None = None,
    on_error: OnError = "raise",
    threads: int | None = None,
) -> Score:
    """Frequency-weighted segmental SNR over 25 critical bands, with each frame clipped to between -10 and 35 dB.

    Each frame's spectrum is normalised, so level does not matter.

    The bands' SNRs come from magnitude spectra scaled to unit area, and are weighted by the reference's band to the
    power 0.2. Digital silence has the spectrum of a constant, as in Loizou's code. The bands end near 3.8 kHz, so the
    sample rate must be 8 kHz or more.

    >>> noise = np.random.default_rng(0).normal(size=16000)
    >>> fwssnr(noise, 0.5 * noise, 16000)
    35.0
    """
    measure = functools.partial(measure_distortion, names=["fwssnr"], sample_rate=sample_rate, threads=threads)
    return run_metric(measure, reference, estimate, lengths, on_error)[0]


def cepstral_distance(
    reference: Audio,
    estimate: Audio,
    sample_rate: int,
    *,
    lengths: ArrayLike | None = None,
    on_error: OnError = "raise",
    threads: int | None = None,
) -> Score:
    """The distance in dB between the cepstra of the two linear predictors, over the best 95% of frames.

    Each frame is clipped at 10, as in Loizou's code and pysepm. Lower is better.

    c0 is left out. The predictors, and the rules for silence, are those of `llr`.

    >>> noise = np.random.default_rng(0).normal(size=16000)
    >>> cepstral_distance(noise, 0.5 * noise, 16000)
    0.0
    """
    names = ["cepstral_distance"]
    measure = functools.partial(measure_distortion, names=names, sample_rate=sample_rate, threads=threads)
    return run_metric(measure, reference, estimate, lengths, on_error)[0]


def llr(
    reference: Audio,
    estimate: Audio,
    sample_rate: int,
    *,
    lengths: ArrayLike | None = None,
    on_error: OnError = "raise",
    threads: int | None = None,
) -> Score:
    """Log-likelihood ratio of the two linear predictors, over the best 95% of frames. Lower is better.

    Each frame is clipped at 2, as in Loizou's code and pysepm. The composite measures use the unclipped form.

    A frame's value is the log of how much worse the estimate's predictor fits the reference. The order is 16, or 10
    below 10 kHz. A frame of digital silence is left out if it is the reference's, and has a flat spectrum if it is the
    estimate's. In float audio that was upsampled, the predictors fit the rounding noise of the empty band, so score
    this and `cepstral_distance` at the original rate.

    >>> noise = np.random.default_rng(0).normal(size=16000)
    >>> llr(noise, 0.5 * noise, 16000)
    0.0
    """
    measure = functools.partial(measure_distortion, names=["llr"], sample_rate=sample_rate, threads=threads)
    return run_metric(measure, reference, estimate, lengths, on_error)[0]


def wss(
    reference: Audio,
    estimate: Audio,
    sample_rate: int,
    *,
    lengths: ArrayLike | None = None,
    on_error: OnError = "raise",
    threads: int | None = None,
) -> Score:
    """Klatt's weighted spectral slope distance, over the best 95% of frames. Lower is better.

    A frame's value is the weighted squared difference of the slopes between 25 critical bands (Klatt 1982). The bands
    end near 3.8 kHz, so the sample rate must be 8 kHz or more. Digital silence is flat at -100 dB.

    >>> noise = np.random.default_rng(0).normal(size=16000)
    >>> wss(noise, noise, 16000)
    0.0
    """
    measure = functools.partial(measure_distortion, names=["wss"], sample_rate=sample_rate, threads=threads)
    return run_metric(measure, reference, estimate, lengths, on_error)[0]


def compute_metric_group(batch: Batch, names: Sequence[str]) -> dict[str, Scores]:
    return measure_distortion(batch.pairs, names, batch.sample_rate, threads=batch.threads)


def measure_distortion(
    pairs: AudioPairs, names: Collection[str], sample_rate: int, *, threads: int | None
) -> dict[str, Scores]:
    sample_rate = validate_sample_rate(sample_rate)
    if sample_rate < _MIN_SAMPLE_RATE and ("wss" in names or "fwssnr" in names):
        title = "WSS" if "wss" in names else "fwSSNR"
        raise InputError(f"the bands of {title} need a sample_rate of {_MIN_SAMPLE_RATE} or more, not {sample_rate}")
    plan = _build_plan(sample_rate)
    frames = np.maximum((pairs.lengths - _get_frame_length(sample_rate)) // plan.hop, 0)
    values = {name: np.empty(len(pairs)) for name in names}
    failures = dict.fromkeys(np.flatnonzero(frames == 0).tolist(), "the audio is shorter than 38 ms")
    pooled = [name for name in names if name != "fwssnr"]
    with_predictors = not {"llr", UNCLIPPED_LLR, "cepstral_distance"}.isdisjoint(names)
    peaks = np.empty((2, len(pairs)))
    silent_frames: dict[int, str] = {}

    def measure(chunk: screening.Chunk) -> None:
        peaks[:, chunk.items] = screening.screen_chunk(chunk, failures)
        counts = frames[chunk.items]
        if "fwssnr" in names:
            values["fwssnr"][chunk.items] = _compute_weighted_snrs(
                chunk, counts, 1 / peaks[:, chunk.items], sample_rate
            )
        if not pooled:
            return
        scratch = allocate_aligned((3, FRAMES * (2 * len(plan.fourier.output_offsets) + 2 * LAGS)), np.float64)
        by_frame = np.empty((len(ROWS), counts.sum() + FRAMES))
        compute_frame_distortions(
            chunk.references, chunk.estimates, counts, plan, with_predictors, "wss" in names, scratch, by_frame
        )
        for index, rows in enumerate(np.split(by_frame, counts.cumsum(), axis=1)[:-1], chunk.items.start):
            if not rows[0].any():
                silent_frames[index] = screening.SILENT[0]
            elif index not in failures:
                for name in pooled:
                    values[name][index] = _aggregate_frames(name, *rows)

    screening.map_chunks(measure, pairs, threads, min_size=_MIN_CHUNK_SIZE, max_size=_MAX_CHUNK_SIZE)
    # SSNR subtracts the signals, and WSS has a floor at a fixed level. The others do not depend on level.
    scale_errors = {
        name: find_scale_errors(pairs, absolute=name == "wss", levels=peaks)
        for name in ("ssnr", "wss")
        if name in names
    }
    metric_failures = {name: scale_errors.get(name, {}) | silent_frames for name in pooled}
    return {
        name: Scores.from_values(scores, metric_failures.get(name, {}) | failures) for name, scores in values.items()
    }


def _compute_weighted_snrs(
    chunk: screening.Chunk, frames: NDArray[np.int64], gains: NDArray[np.float64], sample_rate: int
) -> NDArray[np.float64]:
    plan, bands = _build_float32_plan(sample_rate)
    sums = np.zeros(len(frames))
    add_weighted_snrs(chunk.references, chunk.estimates, frames, gains, plan, bands, allocate_scratch(plan, 4), sums)
    return sums / np.maximum(frames, 1)


def _aggregate_frames(
    name: str,
    signal: NDArray[np.float64],
    noise: NDArray[np.float64],
    ratios: NDArray[np.float64],
    cepstral_squares: NDArray[np.float64],
    slopes: NDArray[np.float64],
) -> float:
    """One item's score from its frames."""
    if name == "ssnr":
        lowest, highest = (10 ** (decibels / 10) for decibels in _SNR_RANGE_DB)
        clipped = np.minimum(np.maximum(signal / np.maximum(noise, signal / highest + 1e-300), lowest), highest)
        return float(10 * np.log10(clipped).sum() / len(clipped))
    if name == "wss":
        distances = slopes
    elif name == "cepstral_distance":
        distances = np.minimum(CEPSTRAL_DECIBELS * np.sqrt(cepstral_squares[signal > 0]), _MAX_CEPSTRAL_DISTANCE)
    else:
        distances = np.minimum(np.log(ratios[signal > 0]), _MAX_FRAME_LLR if name == "llr" else np.inf)
    kept_count = round(_KEPT_FRACTION * len(distances))
    return float(np.sort(distances)[:kept_count].sum() / kept_count)


def _get_frame_length(sample_rate: int) -> int:
    return round(sample_rate * _FRAME_MILLISECONDS / 1000)


@functools.lru_cache(8)
def _build_plan(sample_rate: int) -> DistortionPlan:
    length = _get_frame_length(sample_rate)
    points = 2 ** math.ceil(math.log2(length))
    prediction_order = 10 if sample_rate < 10_000 else 16
    return DistortionPlan(
        np.pad(np.hanning(length + 2)[1:-1], (0, -length % 8)),
        length // 4,
        prediction_order,
        build_fourier_plan(points, np.float64),
        build_filter_bank(_build_band_filters(2 * points, sample_rate), np.float64),
    )


@functools.lru_cache(8)
def _build_float32_plan(sample_rate: int) -> tuple[Framing, FilterBank]:
    """The same frames and bands for fwSSNR, which is accurate in float32 and so fits twice as many per vector."""
    plan = _build_plan(sample_rate)
    fourier = build_fourier_plan(len(plan.fourier.output_offsets) - 1, np.float32, WIDE_FRAMES)
    return build_framing(plan.window, plan.hop, fourier), build_filter_bank(plan.bands.gains, np.float32)


def _build_band_filters(fft_size: int, sample_rate: int) -> NDArray[np.float64]:
    """Each band's gain at each bin below the Nyquist frequency, as `(bands, fft_size // 2)`."""
    bins = np.arange(fft_size // 2)
    filters = np.empty((len(_CENTRES), len(bins)))
    for gains, centre, bandwidth in zip(filters, _CENTRES, _BANDWIDTHS, strict=True):
        distance = (bins - math.floor(centre * fft_size / sample_rate)) / (bandwidth * fft_size / sample_rate)
        gains[:] = _BANDWIDTHS[0] / bandwidth * np.exp(-11 * distance**2)
    filters[filters <= _MIN_GAIN] = 0
    return filters
