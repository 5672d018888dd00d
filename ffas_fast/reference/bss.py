"""Reference implementation of the correlation, Toeplitz and residual kernels: BSS-eval by least squares."""

from itertools import permutations

import numpy as np
from numpy.typing import NDArray

from ffas_fast.reference.ratios import compute_decibels

Floats = NDArray[np.float64]


def bss_eval(references: Floats, estimates: Floats, taps: int) -> tuple[Floats, tuple[int, ...]]:
    """SDR, SIR and SAR as `(3, sources)`, under the permutation with the best mean SIR, and that permutation."""
    sources = range(len(references))
    ratios = np.array(
        [[decompose_estimate(references, source, estimate, taps) for estimate in estimates] for source in sources]
    )
    best = max(permutations(sources), key=lambda order: ratios[sources, order, 1].mean())
    return ratios[sources, best].T, best


def decompose_estimate(references: Floats, source: int, estimate: Floats, taps: int) -> list[float]:
    estimate = np.pad(estimate, (0, taps - 1))
    target, explained = project_signal(estimate, references[[source]], taps), project_signal(estimate, references, taps)
    return [
        compute_decibels(target, estimate - target),
        compute_decibels(target, explained - target),
        compute_decibels(explained, estimate - explained),
    ]


def project_signal(estimate: Floats, references: Floats, taps: int) -> Floats:
    """The nearest sum of delayed references."""
    delayed = np.array([np.pad(signal, (lag, taps - 1 - lag)) for signal in references for lag in range(taps)]).T
    return np.asarray(delayed @ np.linalg.lstsq(delayed, estimate)[0])
