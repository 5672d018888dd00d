"""Unit-cost distances and alignments of long pairs, from the banded sweep in `stripes`."""

from ffas_fast.kernels.machine import to_signed
from ffas_fast.kernels.machine.memory import read, slice_array, write
from ffas_fast.kernels.runtime import kernel
from ffas_fast.kernels.text import MARGIN, Bytes, Integers, Masks, Tokens
from ffas_fast.kernels.text.alignment import DELETION, HIT, INSERTION, SUBSTITUTION
from ffas_fast.kernels.text.myers import BLOCK_ROWS, LANES
from ffas_fast.kernels.text.short_pairs import TOO_LONG
from ffas_fast.kernels.text.spans import count_common_affixes, read_span
from ffas_fast.kernels.text.stripes import (
    LAG,
    MIN_BEAM_WIDTH,
    NO_BOUND,
    STRIPE_ROWS,
    SweepBuffers,
    load_pair,
    sweep_table,
)


@kernel
def compute_long_distances(
    tokens: Tokens, spans: Integers, match_offsets: Masks, sweep: SweepBuffers, max_cells: int, distances: Integers
) -> None:
    """Compute the `distances` that are `TOO_LONG`. A beam search finds an upper bound, and a second sweep is exact.

    If a pair's shorter length times its distance exceeds `max_cells`, one narrower sweep gives an upper bound.
    """
    for pair in range(distances.size):
        if read(distances, pair) != TOO_LONG:
            continue
        ref_start, ref_count, hyp_start, hyp_count = read_span(spans, pair)
        rows, columns = slice_array(tokens, ref_start, ref_count), slice_array(tokens, hyp_start, hyp_count)
        if rows.size < columns.size:
            rows, columns = columns, rows
        padding = load_pair(rows, columns, match_offsets, sweep)
        height, width, cost = padding + rows.size, padding + columns.size, NO_BOUND
        is_capped = rows.size * columns.size > max_cells
        if is_capped:
            cost = max_cells // columns.size
        for _ in range(2):
            high = sweep_table(sweep, height, width, width - height, cost)[1]
            cost = min(read(sweep.scores, MARGIN + high) + width - high, rows.size)
            if is_capped or cost <= MIN_BEAM_WIDTH:  # the beam pruned no cell within this cost
                break
        write(distances, pair, cost)


@kernel
def sweep_rows(
    rows: Tokens,
    columns: Tokens,
    length_difference: int,
    bound: int,
    match_offsets: Masks,
    sweep: SweepBuffers,
    last_row: Integers,
) -> None:
    """Sweep a pair's first rows, and write the last row's scores in the columns that an optimal path may cross."""
    padding = load_pair(rows, columns, match_offsets, sweep)
    low, high = sweep_table(sweep, padding + rows.size, padding + columns.size, length_difference, bound)
    for column in range(max(low, padding), high + 1):
        write(last_row, column - padding, read(sweep.scores, MARGIN + column))


@kernel(inline=True)
def _read_vertical_delta(sweep: SweepBuffers, row: int, column: int) -> int:
    """Return a cell's score minus the score above it: -1, 0 or 1."""
    stripe, block = (row - 1) // STRIPE_ROWS, (row - 1) % STRIPE_ROWS // BLOCK_ROWS
    step = column - 1 - read(sweep.trace_origins, 2 * stripe)
    if step < 0:
        return 1
    offset = read(sweep.trace_origins, 2 * stripe + 1) + 2 * LANES * (step + LAG * block) + block
    bit = (row - 1) % BLOCK_ROWS
    return int(
        (to_signed(read(sweep.trace, offset)) >> bit & 1) - (to_signed(read(sweep.trace, offset + LANES)) >> bit & 1)
    )


@kernel
def trace_back_sweep(reference: Tokens, hypothesis: Tokens, sweep: SweepBuffers, operations: Bytes) -> int:
    """Write jiwer's path through a traced sweep, right-aligned in `operations`, and return its start index."""
    padding = -reference.size % STRIPE_ROWS
    row, column, start = reference.size, hypothesis.size, operations.size
    while row or column:
        if column == 0 or (row and _read_vertical_delta(sweep, padding + row, padding + column) > 0):
            operation, row = DELETION, row - 1
        elif row == 0 or _read_vertical_delta(sweep, padding + row, padding + column - 1) < 0:
            operation, column = INSERTION, column - 1
        else:
            row, column = row - 1, column - 1
            operation = HIT if read(reference, row) == read(hypothesis, column) else SUBSTITUTION
        start -= 1
        write(operations, start, operation)
    return start


@kernel
def measure_common_affixes(
    tokens: Tokens, ref_start: int, ref_count: int, hyp_start: int, hyp_count: int
) -> tuple[int, int]:
    """`count_common_affixes`, callable from Python."""
    return count_common_affixes(tokens, ref_start, ref_count, hyp_start, hyp_count)
