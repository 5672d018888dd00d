"""Signal metrics. Kernels read samples through views, one block at a time, and never copy a batch."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[Any]
"""float32 or float64."""
type Singles = NDArray[np.float32]
type Doubles = NDArray[np.float64]
type Integers = NDArray[np.int64]
