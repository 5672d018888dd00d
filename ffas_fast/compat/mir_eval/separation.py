"""BSS-eval under the signature of `mir_eval.separation`."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ffas_fast.audio.bss import bss_eval
from ffas_fast.batch.arrays import to_unscaled_samples
from ffas_fast.errors import InputError

__all__ = ["bss_eval_sources"]


def bss_eval_sources(
    reference_sources: ArrayLike, estimated_sources: ArrayLike, compute_permutation: bool = True
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any], NDArray[Any]]:
    """SDR, SIR, SAR and, for each reference, the index of its estimate. Sources are `(sources, time)`.

    >>> sources = np.random.default_rng(0).normal(size=(2, 16000))
    >>> sdr, sir, sar, order = bss_eval_sources(sources, sources[::-1] + 0.1 * sources)
    >>> sir.round(), order
    (array([20., 20.]), array([1, 0]))
    """
    references = np.atleast_2d(to_unscaled_samples(reference_sources, "reference_sources"))
    estimates = np.atleast_2d(to_unscaled_samples(estimated_sources, "estimated_sources"))
    if references.ndim != 2 or references.shape != estimates.shape:
        raise InputError(
            "reference_sources and estimated_sources must have one shape, (sources, time), "
            f"not {references.shape} and {estimates.shape}"
        )
    if not references.size:
        for name in "reference_sources", "estimated_sources":
            warnings.warn(f"{name} is empty, so the four results are empty too", stacklevel=2)
        return np.empty(0), np.empty(0), np.empty(0), np.empty(0)
    sdr, sir, sar, permutation = bss_eval(references, estimates, permute=compute_permutation)
    return sdr, sir, sar, permutation
