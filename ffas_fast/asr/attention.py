"""The CPU attention kernel, spread over threads."""

from itertools import product

import numpy as np
from numpy.typing import NDArray

from ffas_fast.batch.arrays import allocate_aligned
from ffas_fast.batch.threads import run_chunks
from ffas_fast.kernels.audio.attention import attend_head, count_scratch

_MAX_PARTS = 8


def compute_attention(qkv: NDArray[np.float32], threads: int) -> NDArray[np.float32]:
    """`(sequences, length, heads, head size)` from a contiguous `(sequences, length, 3, heads, head size)`."""
    sequence_count, length, _, head_count, head_size = qkv.shape
    out = np.empty((sequence_count, length, head_count, head_size), np.float32)
    # Each task packs its head's keys, so a head's queries are split only to give every thread an equal share.
    step = -(-length // min(threads // np.gcd(threads, sequence_count * head_count).item(), _MAX_PARTS))

    def run_task(task: tuple[int, int, int]) -> None:
        sequence, head, start = task
        scratch = allocate_aligned((count_scratch(length, head_size),), np.float32)
        attend_head(qkv[sequence], head, start, min(start + step, length), out[sequence], scratch)

    run_chunks(run_task, list(product(range(sequence_count), range(head_count), range(0, length, step))), threads)
    return out
