"""The pooled buffers that hold one chunk of token pairs in the text kernels' ragged layout."""

import numpy as np
from numpy.typing import NDArray

from ffas_fast.errors import InputError
from ffas_fast.kernels.text import HYPOTHESIS_COUNT, MARGIN, REFERENCE_COUNT, SPAN_FIELDS
from ffas_fast.kernels.text.character_table import ALPHABET_SIZE
from ffas_fast.kernels.text.short_pairs import STREAM_SIZE
from ffas_fast.kernels.text.tokenise import SCRATCH_PER_TOKEN

MAX_CHUNK_PAIRS = 4096
MAX_ITEM_LENGTH = 10_000_000
"""In characters or tokens: about 200 hours of speech. Time is proportional to length times error count."""

_DEFAULT_CAPACITY = 1 << 22


class TokenPairs:
    """The buffers for one chunk of pairs. Untouched pages use no physical memory.

    Acquire one, fill it, read it and release it. After an exception it is not returned to the pool, so the arrays that
    must be all zeros between calls always are.
    """

    __slots__ = (
        "buffer_owners",
        "costs",
        "count",
        "distances",
        "masks",
        "moves",
        "operations",
        "scratch",
        "size",
        "spans",
        "stream",
        "tokens",
        "views",
    )

    def __init__(self) -> None:
        self.count = self.size = 0
        self.views = np.empty((2 * MAX_CHUNK_PAIRS, 3), np.int64)
        self.buffer_owners: list[object] = []
        """The objects that own the memory that `views` points to."""
        self.spans = np.empty((MAX_CHUNK_PAIRS, SPAN_FIELDS), np.int64)
        self.distances = np.empty(MAX_CHUNK_PAIRS, np.int64)
        self.stream = np.empty(STREAM_SIZE, np.uint64)
        self.costs, self.moves = np.empty(1 << 18, np.int32), np.empty(1 << 20, np.uint8)
        self.reserve(_DEFAULT_CAPACITY)

    def reserve(self, size: int) -> None:
        """Ensure capacity for `size` characters or tokens in total. This may discard the current tokens."""
        if size <= self.size:
            return
        self.size = size
        padded_size = size + 2 * MAX_CHUNK_PAIRS + 2 * MARGIN
        self.tokens = np.empty(padded_size, np.uint32)
        self.operations = np.empty(padded_size, np.uint8)
        self.scratch = np.empty(SCRATCH_PER_TOKEN * padded_size, np.uint32)
        self.masks = np.zeros(max(ALPHABET_SIZE, padded_size), np.uint64)

    def get_max_length(self) -> int:
        return int(self.spans[: self.count, [REFERENCE_COUNT, HYPOTHESIS_COUNT]].max())

    def release(self) -> None:
        self.buffer_owners.clear()
        if self.size == _DEFAULT_CAPACITY:
            _pool.append(self)


_pool: list[TokenPairs] = []


def acquire_pairs() -> TokenPairs:
    try:
        return _pool.pop()
    except IndexError:
        return TokenPairs()


def check_lengths(lengths: NDArray[np.int64], name: str, first_index: int) -> None:
    for index in np.flatnonzero(lengths > MAX_ITEM_LENGTH)[:1]:
        raise InputError(
            f"{name}[{first_index + index}] has length {lengths[index]:,}, over the limit of {MAX_ITEM_LENGTH:,}; "
            "split it into shorter utterances"
        )
