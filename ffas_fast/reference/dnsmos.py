"""The convolutions that open the DNSMOS network, as they are defined."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray


def compute_pooled_activations(
    spectra: NDArray[Any], weights: Sequence[NDArray[Any]], biases: Sequence[NDArray[Any]]
) -> NDArray[np.float64]:
    """Rectified 3 by 3 convolutions of `(frames, bins)` with zero padding, then 2 by 2 max pooling.

    `weights` are `(outputs, inputs, 3, 3)`, and the result is `(channels, frames // 2, bins // 2)`.
    """
    activations = np.asarray(spectra, np.float64)[None]
    for filters, bias in zip(weights, biases, strict=True):
        patches = sliding_window_view(np.pad(activations, ((0, 0), (1, 1), (1, 1))), (3, 3), axis=(1, 2))
        outputs = np.einsum("oiyx,itfyx->otf", filters, patches, optimize=True)
        activations = np.maximum(outputs + bias[:, None, None], 0)
    blocks = sliding_window_view(activations, (2, 2), axis=(1, 2))[:, ::2, ::2]
    return np.asarray(blocks.max(axis=(3, 4)))
