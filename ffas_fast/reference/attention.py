"""Scaled dot-product attention (Vaswani et al., 2017)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def attend(queries: NDArray[Any], keys: NDArray[Any], values: NDArray[Any]) -> NDArray[Any]:
    """For one head. Each argument is `(length, head size)`."""
    scores = queries @ keys.T / np.sqrt(queries.shape[1])
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True) @ values)
