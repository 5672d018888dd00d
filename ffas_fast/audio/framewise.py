"""Shared steps of the metrics that compare spectra frame by frame."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ffas_fast.audio import screening
from ffas_fast.audio.scales import find_scale_errors
from ffas_fast.audio.scores import Scores
from ffas_fast.batch.arrays import allocate_aligned
from ffas_fast.batch.audio import AudioPairs
from ffas_fast.kernels.audio.spectrogram import Framing, fill_matching_gains

CEPSTRAL_DECIBELS = 10 / math.log(10) * math.sqrt(2)
"""Turns the Euclidean distance between two one-sided cepstra into decibels."""

_MAX_REFERENCE_PEAK = 64.0
_OVERFLOW = "the spectra overflow; full scale is 1"


def allocate_scratch(plan: Framing, rows: int, min_vectors: int = 0) -> NDArray[Any]:
    """Rows that can each hold a segment of samples, the FFT's work space, or `min_vectors` vectors."""
    vectors = max(
        2 * (len(plan.fourier.output_offsets) + int(plan.fourier.odd_factors.max(initial=0))) + 8, min_vectors
    )
    # An odd number keeps the rows from competing for the same cache sets.
    return allocate_aligned((rows, (vectors | 1) * len(plan.fourier.lanes)), plan.window.dtype.type)


def compute_matching_gains(chunk: screening.Chunk) -> NDArray[np.float64]:
    gains = np.empty(len(chunk.references))
    fill_matching_gains(chunk.references, chunk.estimates, gains)
    return gains


def measure_at_full_scale(
    measure: Callable[[screening.Chunk, NDArray[np.bool]], dict[str, NDArray[np.float64]]],
    pairs: AudioPairs,
    frame_length: int,
    threads: int | None,
    *,
    min_size: int,
    max_size: int,
) -> dict[str, Scores]:
    """Run metrics that depend on level and need `frame_length` samples, in chunks of `min_size` to `max_size` samples.

    `measure` receives a mask of which of its chunk's items can be scored. Its values for the others are ignored.
    """
    short = np.flatnonzero(pairs.lengths < frame_length).tolist()
    failures = dict.fromkeys(short, f"the audio is shorter than a frame of {frame_length} samples")
    peaks = np.empty((2, len(pairs)))
    values: dict[str, NDArray[np.float64]] = {}

    def screen_and_measure(chunk: screening.Chunk) -> None:
        peaks[:, chunk.items] = screening.screen_chunk(chunk, failures)
        usable = np.array([index not in failures for index in range(len(pairs))[chunk.items]])
        for name, scores in measure(chunk, usable).items():
            values.setdefault(name, np.empty(len(pairs)))[chunk.items] = scores

    screening.map_chunks(screen_and_measure, pairs, threads, min_size=min_size, max_size=max_size)
    failures = _find_excessive_peaks(peaks[0]) | find_scale_errors(pairs, absolute=True, levels=peaks) | failures
    return {
        name: Scores.from_values(
            scores, dict.fromkeys(np.flatnonzero(~np.isfinite(scores)).tolist(), _OVERFLOW) | failures
        )
        for name, scores in values.items()
    }


def _find_excessive_peaks(reference_peaks: NDArray[np.float64]) -> dict[int, str]:
    """These metrics have floors at fixed levels, so a wrong scale matters even if both signals share it."""
    return {
        index: f"the reference peaks at {reference_peaks[index]:.0f}, where full scale is 1; "
        "divide 16-bit samples by 32768 when they become floats"
        for index in np.flatnonzero(reference_peaks > _MAX_REFERENCE_PEAK).tolist()
    }
