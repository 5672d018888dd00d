"""Softmax attention over one sequence, for Whisper's encoder on a CPU, where it is half of the arithmetic.

Queries lie in the vector lanes, a panel at a time. The softmax then needs no sum across lanes, and a panel's scores
stay in the cache between the two products. Keys and values are packed once for each head, padded to whole blocks.
"""

from typing import Any

import numpy as np

from ffas_fast.kernels.audio import Singles
from ffas_fast.kernels.audio.products import BLOCK_ROWS, PANEL, multiply_block
from ffas_fast.kernels.machine import elementary
from ffas_fast.kernels.machine.lanes import broadcast
from ffas_fast.kernels.machine.memory import clear, load, read, slice_array, store, write
from ffas_fast.kernels.runtime import kernel

# A weight under this is raised to it, which changes no sum and keeps subnormal numbers out of the products.
_MIN_LOG_WEIGHT = -40.0


def count_scratch(length: int, head_size: int) -> int:
    return (2 * (head_size + BLOCK_ROWS) + PANEL) * (length + BLOCK_ROWS) + 2 * (head_size + BLOCK_ROWS) * PANEL


@kernel(inline=True)
def _exponentiate(scores: Singles) -> Any:
    """Replace each lane's scores by its softmax weights before their division, and return their sum."""
    peak = load(scores, 0, PANEL)
    for offset in range(0, scores.size, PANEL):
        peak = max(peak, load(scores, offset, PANEL))
    weight_sum = broadcast(np.float32(0), PANEL)
    for offset in range(0, scores.size, PANEL):
        weights = elementary.exp(max(_MIN_LOG_WEIGHT, load(scores, offset, PANEL) - peak))  # NaN stays
        store(scores, offset, weights)
        weight_sum += weights
    return weight_sum


@kernel
def attend_head(qkv: Singles, head: int, start: int, stop: int, out: Singles, scratch: Singles) -> None:
    """Write `out[start:stop, head]`. `qkv` is `(length, 3, heads, size)`, and `out` is `(length, heads, size)`."""
    length, _, head_count, size = qkv.shape
    padded_length, padded_size = length + -length % BLOCK_ROWS, size + -size % BLOCK_ROWS
    keys = slice_array(scratch, 0, padded_length * size)
    values = slice_array(scratch, keys.size, padded_size * length)
    scores = slice_array(scratch, keys.size + values.size, padded_length * PANEL)
    queries = slice_array(scratch, keys.size + values.size + scores.size, size * PANEL)
    outputs = slice_array(scratch, keys.size + values.size + scores.size + queries.size, padded_size * PANEL)
    clear(scratch, 0, keys.size + values.size)
    width, scale = head_count * size, np.float32(1 / np.sqrt(size))
    for row in range(length):
        for channel in range(size):
            write(keys, row * size + channel, read(qkv, (3 * row + 1) * width + head * size + channel))
            write(values, channel * length + row, read(qkv, (3 * row + 2) * width + head * size + channel))

    weights = slice_array(scores, 0, length * PANEL)
    for first in range(start, stop, PANEL):
        for lane in range(PANEL):
            offset = 3 * min(first + lane, stop - 1) * width + head * size
            for channel in range(size):
                write(queries, channel * PANEL + lane, read(qkv, offset + channel) * scale)
        for row in range(0, length, BLOCK_ROWS):
            multiply_block(slice_array(keys, row * size, BLOCK_ROWS * size), queries, scores, row * PANEL, PANEL)
        weight_sum = _exponentiate(weights)
        for channel in range(0, size, BLOCK_ROWS):
            multiply_block(
                slice_array(values, channel * length, BLOCK_ROWS * length), weights, outputs, channel * PANEL, PANEL
            )
        for channel in range(size):
            store(outputs, channel * PANEL, load(outputs, channel * PANEL, PANEL) / weight_sum)
        for lane in range(min(PANEL, stop - first)):
            for channel in range(size):
                write(out, (first + lane) * width + head * size + channel, read(outputs, channel * PANEL + lane))
