"""Segmental SNRs, log-likelihood ratio, cepstral distance and weighted spectral slope.

Hu and Loizou, "Evaluation of objective quality measures for speech enhancement" (2008); Loizou,
"Speech Enhancement: Theory and Practice"; Klatt, "Prediction of perceived phonetic distance from
critical-band spectra" (1982). Samples are floats in [-1, 1], and the reference has at least one frame
that is not digital silence.
"""

import math

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

FRAME_MILLISECONDS = 30
SNR_RANGE_DB = -10.0, 35.0
KEPT_FRACTION = 0.95
"""LLR, cepstral distance and WSS average this fraction of the frames, the least distorted ones."""
NARROWBAND_BELOW_HZ, NARROWBAND_LPC_ORDER, WIDEBAND_LPC_ORDER = 10_000, 10, 16

# Klatt's 25 critical bands: centre and bandwidth in hertz. They end near 3.8 kHz at every sample rate.
BANDS = np.array([
    (50.0, 70.0), (120.0, 70.0), (190.0, 70.0), (260.0, 70.0), (330.0, 70.0),
    (400.0, 70.0), (470.0, 70.0), (540.0, 77.3724), (617.372, 86.0056), (703.378, 95.3398),
    (798.717, 105.411), (904.128, 116.256), (1020.38, 127.914), (1148.30, 140.423), (1288.72, 153.823),
    (1442.54, 168.154), (1610.70, 183.457), (1794.16, 199.776), (1993.93, 217.153), (2211.08, 235.631),
    (2446.71, 255.255), (2701.97, 276.072), (2978.04, 298.126), (3276.17, 321.465), (3597.63, 346.136),
])  # fmt: skip
FILTER_SHARPNESS = 11.0
MIN_FILTER_GAIN = math.exp(-30 / (2 * 2.303))
MIN_BAND_ENERGY = 1e-10
EPSILON = 2.0**-52
GLOBAL_PEAK_DB, LOCAL_PEAK_DB = 20.0, 1.0
"""Klatt's K_max and K_locmax: a band this far below the peak has half the weight."""


def ssnr(reference: Floats, estimate: Floats, sample_rate: int) -> float:
    """The mean over frames of the SNR in dB, each clipped to its range."""
    low, high = SNR_RANGE_DB
    ratios = []
    for clean, processed in zip(split_frames(reference, sample_rate), split_frames(estimate, sample_rate), strict=True):
        signal, noise = np.sum(clean**2), np.sum((clean - processed) ** 2)
        if signal == 0:  # digital silence in the reference is the floor, as published, whatever the estimate
            ratios.append(low)
        elif noise == 0:
            ratios.append(high)
        else:
            ratios.append(np.clip(10 * np.log10(signal / noise), low, high))
    return float(np.mean(ratios))


def fwssnr(reference: Floats, estimate: Floats, sample_rate: int) -> float:
    """The mean over frames of the bands' SNRs in dB, weighted towards the reference's strong bands."""
    clean, processed = compute_band_fractions(reference, sample_rate), compute_band_fractions(estimate, sample_rate)
    snrs = 10 * np.log10(clean**2 / np.maximum((clean - processed) ** 2, EPSILON))
    return float(np.average(snrs, weights=clean**0.2, axis=1).clip(*SNR_RANGE_DB).mean())


def cepstral_distance(reference: Floats, estimate: Floats, sample_rate: int) -> float:
    """The distance in dB between the cepstra of the two all-pole spectra, each frame clipped at 10."""
    order = get_prediction_order(sample_rate)
    distances = []
    for clean, processed in zip(split_frames(reference, sample_rate), split_frames(estimate, sample_rate), strict=True):
        if clean.any():  # as for LLR
            difference = compute_cepstrum(fit_prediction_filter(clean, order)) - compute_cepstrum(
                fit_prediction_filter(processed, order)
            )
            distances.append(min(10 / np.log(10) * np.sqrt(2 * np.sum(difference**2)), 10.0))
    return compute_trimmed_mean(distances)


def llr(reference: Floats, estimate: Floats, sample_rate: int, ceiling: float = 2.0) -> float:
    """The log of how much worse the estimate's linear predictor fits the reference than its own does.

    Each frame is clipped at `ceiling`. For the composite measures that is infinite.
    """
    order = get_prediction_order(sample_rate)
    lags = np.arange(order + 1)
    distances = []
    for clean, processed in zip(split_frames(reference, sample_rate), split_frames(estimate, sample_rate), strict=True):
        if not clean.any():  # digital silence has no spectrum to match, so the frame is left out
            continue
        covariance = autocorrelate(clean, order)[abs(lags[:, None] - lags)]
        clean_taps, processed_taps = fit_prediction_filter(clean, order), fit_prediction_filter(processed, order)
        distances.append(
            min(
                np.log((processed_taps @ covariance @ processed_taps) / (clean_taps @ covariance @ clean_taps)), ceiling
            )
        )
    return compute_trimmed_mean(distances)


def wss(reference: Floats, estimate: Floats, sample_rate: int) -> float:
    """The squared difference of the slopes between critical bands, weighted towards spectral peaks."""
    distances = []
    for clean, processed in zip(
        compute_band_levels(reference, sample_rate), compute_band_levels(estimate, sample_rate), strict=True
    ):
        weights = (compute_slope_weights(clean) + compute_slope_weights(processed)) / 2
        distances.append(np.sum(weights * (np.diff(clean) - np.diff(processed)) ** 2) / np.sum(weights))
    return compute_trimmed_mean(distances)


def split_frames(signal: Floats, sample_rate: int) -> Floats:
    """Hann-windowed frames with 75% overlap. As published, the last full frame is left out."""
    length = round(sample_rate * FRAME_MILLISECONDS / 1000)
    hop = length // 4
    window = np.hanning(length + 2)[1:-1]
    count = (len(signal) - length) // hop
    return np.array([window * signal[index * hop : index * hop + length] for index in range(count)])


def compute_trimmed_mean(distances: list[float]) -> float:
    return float(np.mean(sorted(distances)[: round(KEPT_FRACTION * len(distances))]))


def get_prediction_order(sample_rate: int) -> int:
    return NARROWBAND_LPC_ORDER if sample_rate < NARROWBAND_BELOW_HZ else WIDEBAND_LPC_ORDER


def autocorrelate(frame: Floats, order: int) -> Floats:
    correlation = np.array([frame[lag:] @ frame[: len(frame) - lag] for lag in range(order + 1)])
    correlation[0] *= 1 + 1e-13  # diagonal loading keeps the equations solvable for a pure tone
    return correlation


def fit_prediction_filter(frame: Floats, order: int) -> Floats:
    """The filter `[1, -a1, ..., -ap]` that leaves the least energy of the frame."""
    if not frame.any():  # digital silence predicts nothing: a flat spectrum, as faint white noise has
        return np.append(1.0, np.zeros(order))
    correlation, lags = autocorrelate(frame, order), np.arange(order)
    return np.append(1.0, -np.linalg.solve(correlation[abs(lags[:, None] - lags)], correlation[1:]))


def compute_cepstrum(taps: Floats) -> Floats:
    """Coefficient n of a minimum-phase all-pole filter is the sum of the poles' nth powers, over n."""
    orders = np.arange(1, len(taps))
    return np.asarray((np.roots(taps)[:, None] ** orders).sum(axis=0).real / orders)


def compute_magnitudes(signal: Floats, sample_rate: int) -> Floats:
    """Each frame's spectrum below the Nyquist frequency."""
    windowed = split_frames(signal, sample_rate)
    size = 2 ** math.ceil(math.log2(2 * windowed.shape[1]))
    return np.abs(np.fft.rfft(windowed, size)[:, : size // 2])


def compute_band_fractions(signal: Floats, sample_rate: int) -> Floats:
    """The bands of spectra of unit area. As published, a tiny offset gives digital silence the window's spectrum."""
    spectra = compute_magnitudes(signal + EPSILON, sample_rate)
    return np.asarray(
        spectra / spectra.sum(axis=1, keepdims=True) @ build_band_filters(2 * spectra.shape[1], sample_rate).T
    )


def compute_band_levels(signal: Floats, sample_rate: int) -> Floats:
    """Each frame's energy in each band, in dB. Digital silence is flat, at the minimum energy."""
    power = compute_magnitudes(signal, sample_rate) ** 2
    return 10 * np.log10(np.maximum(power @ build_band_filters(2 * power.shape[1], sample_rate).T, MIN_BAND_ENERGY))


def build_band_filters(size: int, sample_rate: int) -> Floats:
    """Gaussian filters of equal area over the lower half of an FFT's bins, as `(bands, size // 2)`."""
    centres, widths = BANDS.T[:, :, None] * size / sample_rate
    offsets = (np.arange(size // 2) - np.floor(centres)) / widths
    gains = np.exp(-FILTER_SHARPNESS * offsets**2) * widths[0] / widths
    return np.where(gains > MIN_FILTER_GAIN, gains, 0.0)


def compute_slope_weights(levels: Floats) -> Floats:
    """The weight of the slope from each band to the next."""
    peaks = np.array([find_nearest_peak(levels, band) for band in range(len(levels) - 1)])
    by_global_peak = GLOBAL_PEAK_DB / (GLOBAL_PEAK_DB + levels.max() - levels[:-1])
    by_local_peak = LOCAL_PEAK_DB / (LOCAL_PEAK_DB + peaks - levels[:-1])
    return np.asarray(by_global_peak * by_local_peak)


def find_nearest_peak(levels: Floats, band: int) -> float:
    """The level of the local maximum up the slope. Published scores stop one band early towards higher bands."""
    if levels[band + 1] > levels[band]:
        while band + 2 < len(levels) and levels[band + 2] > levels[band + 1]:
            band += 1
    else:
        while band > 0 and levels[band] <= levels[band - 1]:
            band -= 1
    return float(levels[band])
