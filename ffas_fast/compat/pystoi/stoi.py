"""STOI and ESTOI under pystoi's signature."""

import numpy as np
from numpy.typing import ArrayLike

from ffas_fast.audio import intelligibility
from ffas_fast.batch.arrays import to_unscaled_samples
from ffas_fast.errors import InputError


def stoi(x: ArrayLike, y: ArrayLike, fs_sig: int, extended: bool = False) -> np.float64:
    """The intelligibility of `y`, given the clean speech `x`. Too little speech is an error, not 1e-5.

    >>> noise = np.random.default_rng(0).normal(size=16000)
    >>> print(stoi(noise, noise / 2, 16000, extended=True).round(4))
    1.0
    """
    x, y = to_unscaled_samples(x, "x"), to_unscaled_samples(y, "y")
    if x.ndim != 1 or x.shape != y.shape:
        raise InputError(
            f"x and y should have the same length and one dimension, but have shapes {x.shape} and {y.shape}"
        )
    return np.float64((intelligibility.estoi if extended else intelligibility.stoi)(x, y, fs_sig))
