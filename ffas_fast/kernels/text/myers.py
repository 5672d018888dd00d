"""One step of the bit-parallel edit distance (Myers 1999, in Hyyrö's 2003 form for blocks).

With unit costs, adjacent cells of the distance table differ by -1, 0 or +1, so 64 rows of one column fit in two bit
vectors: `vertical_pos` has a bit where a cell exceeds the one above it, and `vertical_neg` where it is less (VP and VN
in the papers). One step applies the recurrence to all 64 rows, and each vector lane holds another block of rows.

A block whose deltas are all positive is unchanged by a step without matches or carries. Idle lanes rely on that.
"""

from typing import Any

from ffas_fast.kernels.runtime import kernel

LANES = 8
BLOCK_ROWS = 64


@kernel(inline=True)
def advance_column(
    matches: Any, vertical_pos: Any, vertical_neg: Any, carry_pos: Any, carry_neg: Any
) -> tuple[Any, Any, Any, Any]:
    """Advance one column, and return the vertical and then the horizontal deltas.

    `carry_pos` and `carry_neg` are the horizontal delta of the row above the block. The top bits of the returned
    horizontal deltas are the carries of the block below.
    """
    x_vertical = matches | vertical_neg
    matches |= carry_neg
    carry_sum = (matches & vertical_pos) + vertical_pos
    horizontal_pos = vertical_neg | ~(carry_sum | (vertical_pos | matches))
    horizontal_neg = vertical_pos & (~carry_sum | matches)
    shifted_pos = horizontal_pos << 1 | carry_pos
    shifted_neg = horizontal_neg << 1 | carry_neg
    return shifted_neg | ~(x_vertical | shifted_pos), shifted_pos & x_vertical, horizontal_pos, horizontal_neg
