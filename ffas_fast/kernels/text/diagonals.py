"""The unit-cost distance of a pair with few edits, by the diagonal-transition algorithm (Ukkonen 1985; Myers 1986).

For each edit count, it keeps the furthest row that each diagonal can reach, and extends it over matches. The time is
quadratic in the distance, plus one vectorised pass over the pair.
"""

import numpy as np

from ffas_fast.kernels.machine.lanes import count_trailing_zeros, pack_bits
from ffas_fast.kernels.machine.memory import allocate_stack, load, read, write
from ffas_fast.kernels.runtime import kernel
from ffas_fast.kernels.text import Tokens
from ffas_fast.kernels.text.spans import count_common_prefix

LIMIT_EXCEEDED = -1

_MAX_EDITS = 2000
_LANES = 8
_CENTRE = _MAX_EDITS + 2
_WIDTH = 2 * _CENTRE + _LANES
_SIZE = 2 * _WIDTH
_UNREACHABLE = -(1 << 30)


@kernel(inline=True)
def compute_bounded_distance(
    tokens: Tokens, row_start: int, rows: int, column_start: int, columns: int, max_edits: int
) -> int:
    """Return the distance, or `LIMIT_EXCEEDED` as soon as it is projected to exceed `max_edits`."""
    max_edits, target = min(max_edits, _MAX_EDITS), columns - rows
    if abs(target) > max_edits:
        return LIMIT_EXCEEDED
    # The furthest rows of two consecutive edit counts, each indexed by diagonal (column minus row).
    furthest = allocate_stack(_SIZE, np.int32)
    previous, current, low, high, max_row = _CENTRE, _CENTRE + _WIDTH, 0, 0, 0
    write(furthest, previous, count_common_prefix(tokens, row_start, column_start, min(rows, columns)))
    for edits in range(1, max_edits + 2):
        if low <= target <= high and read(furthest, previous + target) >= rows:
            return edits - 1
        if 4 * (edits - 2) * rows > max_edits * (rows + 4 * max_row):
            break
        for outside in low - 2, low - 1, high + 1, high + 2:
            write(furthest, previous + outside, _UNREACHABLE)
        # A diagonal is needed only while the target diagonal is within the remaining edits.
        low, high = max(-edits, -rows, target - (max_edits - edits)), min(edits, columns, target + (max_edits - edits))
        for diagonal in range(low, high + 1):
            index, last_row = previous + diagonal, min(rows, columns - diagonal)
            row = min(
                max(read(furthest, index - 1), max(read(furthest, index), read(furthest, index + 1)) + 1), last_row
            )
            differences = pack_bits(
                load(tokens, row_start + row, _LANES) != load(tokens, column_start + row + diagonal, _LANES)
            )
            if differences:
                row = min(row + count_trailing_zeros(differences), last_row)
            else:
                row += count_common_prefix(tokens, row_start + row, column_start + row + diagonal, last_row - row)
            write(furthest, current + diagonal, row)
            max_row = max(max_row, row)
        previous, current = current, previous
    return LIMIT_EXCEEDED
