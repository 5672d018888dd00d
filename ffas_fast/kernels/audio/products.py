"""The innermost step of a float32 matrix product: a block of outputs that stays in registers."""

import numpy as np

from ffas_fast.kernels.audio import Singles
from ffas_fast.kernels.linking import get_target
from ffas_fast.kernels.machine.lanes import broadcast
from ffas_fast.kernels.machine.memory import load, read, store
from ffas_fast.kernels.runtime import kernel

BLOCK_ROWS = 6
PANEL = 32 if "+avx512f" in get_target()[2] else 16
"""The block's columns: two vector registers. Each column is summed in order, so results do not depend on this."""


@kernel(inline=True)
def multiply_block(inputs: Singles, panel: Singles, products: Singles, offset: int, stride: int) -> None:
    """Write `(BLOCK_ROWS, n) @ (n, PANEL)` to `products` from `offset` on, with rows `stride` apart."""
    depth = panel.size // PANEL
    first = second = third = fourth = fifth = sixth = broadcast(np.float32(0), PANEL)
    for index in range(depth):
        columns = load(panel, PANEL * index, PANEL)
        first += columns * read(inputs, index)
        second += columns * read(inputs, index + depth)
        third += columns * read(inputs, index + 2 * depth)
        fourth += columns * read(inputs, index + 3 * depth)
        fifth += columns * read(inputs, index + 4 * depth)
        sixth += columns * read(inputs, index + 5 * depth)
    store(products, offset, first)
    store(products, offset + stride, second)
    store(products, offset + 2 * stride, third)
    store(products, offset + 3 * stride, fourth)
    store(products, offset + 4 * stride, fifth)
    store(products, offset + 5 * stride, sixth)
