"""Kernels that convert strings to tokens, and tokens to edit distances and alignments.

All of them share one ragged layout: a flat uint32 array of tokens, and an int64 array of spans with one row per pair.
The token array has `MARGIN` padding elements at each end, so vector loads may overrun a span.
"""

import numpy as np
from numpy.typing import NDArray

type Bytes = NDArray[np.uint8]
type Tokens = NDArray[np.uint32]
type Masks = NDArray[np.uint64]
type Integers = NDArray[np.int64]

# The columns of a span: the start and count of each sequence without the common affixes, and the token count of the
# whole reference.
REFERENCE_START, REFERENCE_COUNT, HYPOTHESIS_START, HYPOTHESIS_COUNT, REFERENCE_TOTAL = range(5)
SPAN_FIELDS = 5

MARGIN = 64
