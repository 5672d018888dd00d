"""Mel-cepstral distortion, as the URGENT challenge computes it.

Tokuda et al., "Mel-generalized cepstral analysis" (1994), with SPTK's starting point and stopping rule;
Salvador and Chan, "Toward accurate dynamic time warping in linear time and space" (2007).
"""

import functools
import itertools
import math

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter

from ffas_fast.reference.spectral import match_gain

Floats = NDArray[np.float64]
Cell = tuple[int, int]

FRAME, HOP = 1024, 256
ORDER_AND_ALPHA = {
    8000: (13, 0.31), 16000: (23, 0.42), 22050: (34, 0.45), 24000: (34, 0.46),
    32000: (36, 0.50), 44100: (39, 0.53), 48000: (39, 0.55),
}  # fmt: skip


def mcd(reference: Floats, estimate: Floats, sample_rate: int) -> float:
    clean, processed = (
        compute_mel_cepstra(sequence, sample_rate) for sequence in (reference, match_gain(reference, estimate))
    )
    distances = [math.dist(clean[row], processed[column]) for row, column in run_fast_dtw(clean, processed)]
    return float(10 / np.log(10) * np.sqrt(2) * np.mean(distances))


def compute_mel_cepstra(signal: Floats, sample_rate: int) -> Floats:
    window = np.hamming(FRAME) / np.linalg.norm(np.hamming(FRAME))
    frames = np.lib.stride_tricks.sliding_window_view(signal, FRAME)[::HOP]
    return np.array([fit_mel_cepstrum(window * frame, *ORDER_AND_ALPHA[sample_rate]) for frame in frames])


def fit_mel_cepstrum(frame: Floats, order: int, alpha: float) -> Floats:
    """The coefficients whose spectrum leaves the least residual energy, by Newton's method."""
    power = abs(np.fft.rfft(frame)) ** 2 + 1e-6
    cepstrum = np.fft.irfft(np.log(power))[: FRAME // 2 + 1]
    cepstrum[[0, -1]] /= 2
    coefficients = cepstrum @ compute_all_pass_powers(-alpha, FRAME // 2 + 1, order + 1)
    unwarp, lags = compute_all_pass_powers(alpha, 2 * order + 1, FRAME // 2 + 1), np.arange(order + 1)
    previous = cepstrum[0]
    for iteration in range(30):
        log_magnitude = np.fft.rfft(coefficients @ unwarp[: order + 1], FRAME).real
        correlation = unwarp @ np.fft.irfft(power / np.exp(2 * log_magnitude))[: FRAME // 2 + 1]
        if iteration:
            if abs(1 - previous / correlation[0]) < 1e-3:
                break
            previous = correlation[0]
        hessian = correlation[abs(lags[:, None] - lags)] + correlation[lags[:, None] + lags]
        coefficients += np.linalg.solve(hessian, correlation[lags] - (-alpha) ** lags)
    return np.asarray(coefficients)


@functools.cache
def compute_all_pass_powers(alpha: float, powers: int, length: int) -> Floats:
    """Row m is the impulse response of m all-pass sections, each of which warps frequency by `alpha`."""
    responses = [np.eye(length)[0]]
    while len(responses) < powers:
        responses.append(lfilter([-alpha, 1], [1, -alpha], responses[-1]))
    return np.array(responses)


def run_fast_dtw(rows: Floats, columns: Floats) -> list[Cell]:
    """The best path among the cells within one coarse cell of the path at half the resolution."""
    length = len(rows)
    if length < 3:
        return find_best_path(rows, columns, set(itertools.product(range(length), range(length))))
    halves = (sequence[: length // 2 * 2].reshape(length // 2, 2, -1).mean(axis=1) for sequence in (rows, columns))
    offsets = list(itertools.product(range(-2, 4), range(-2, 4)))
    cells = {(2 * row + down, 2 * column + right) for row, column in run_fast_dtw(*halves) for down, right in offsets}
    return find_best_path(rows, columns, {cell for cell in cells if min(cell) >= 0 and max(cell) < length})


def find_best_path(rows: Floats, columns: Floats, cells: set[Cell]) -> list[Cell]:
    costs, predecessors = {(-1, -1): 0.0}, {}
    for row, column in sorted(cells):
        distance = math.dist(rows[row], columns[column])
        neighbours = (row - 1, column), (row, column - 1), (row - 1, column - 1)
        totals = [costs.get(cell, math.inf) + distance for cell in neighbours]
        costs[row, column], predecessors[row, column] = min(totals), neighbours[totals.index(min(totals))]
    path = [max(cells)]
    while path[-1] != (0, 0):
        path.append(predecessors[path[-1]])
    return path[::-1]
