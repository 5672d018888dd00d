"""The banded sweep of one long pair's distance table, with eight blocks of rows in the vector lanes.

The table is swept in stripes of 512 rows, and only the row of scores between two stripes is stored. Within a stripe,
each lane lags the one above by two columns, so that its carry is available when needed.

The row is pruned between stripes. Given an upper bound on the distance, a cell is kept if the last cell is reachable
from it within that bound (Ukkonen 1985), which preserves every optimal path. Without a bound, a narrow beam keeps the
lowest-cost cells, which finds a valid path and nearly always an optimal one.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ffas_fast.kernels.machine.cpython import check_interrupt
from ffas_fast.kernels.machine.lanes import broadcast, make_lane_indices, pack_bits, select
from ffas_fast.kernels.machine.memory import clear, load, read, store, write
from ffas_fast.kernels.runtime import kernel
from ffas_fast.kernels.text import MARGIN, Integers, Masks, Tokens
from ffas_fast.kernels.text.myers import BLOCK_ROWS, LANES, advance_column

STRIPE_ROWS = LANES * BLOCK_ROWS
LAG = 2
MIN_BEAM_WIDTH = 48
NO_BOUND = -1

_TOTAL_LAG = LAG * (LANES - 1)
_STEPS_BETWEEN_CHECKPOINTS = 1 << 23
# Offsets into `matches`. Offset 0 is for tokens that occur in no row.
_PADDING_TOKEN, _FIRST_TOKEN = LANES, 2 * LANES
_BELOW_TOP_BIT = 2 ** (BLOCK_ROWS - 1) - 1
_LANES_BY_BITS = (np.arange(1 << LANES)[:, None] >> np.arange(LANES) & 1).astype(np.uint64)

Scores = NDArray[np.int32]


class SweepBuffers(NamedTuple):
    """The buffers of a sweep. `columns` and `scores` start at `MARGIN`."""

    rows: Tokens
    columns: Tokens
    scores: Scores
    matches: Masks
    """For each token, a bit mask of the current stripe's rows that hold it. All zeros between stripes."""
    trace: Masks
    """The vertical deltas of every step, for a backtrace, or empty."""
    trace_origins: Integers
    """For each stripe, its first column and its offset in `trace`."""

    @classmethod
    def allocate(cls, max_length: int, traced_steps: int = 0) -> "SweepBuffers":
        size = max_length + STRIPE_ROWS + 2 * MARGIN
        rows, columns = np.empty((2, size), np.uint32)
        trace = np.empty(2 * LANES * traced_steps, np.uint64)
        trace_origins = np.empty(2 * size // STRIPE_ROWS, np.int64)
        return cls(rows, columns, np.empty(size, np.int32), np.zeros(LANES * size, np.uint64), trace, trace_origins)


@kernel(inline=True)
def load_pair(rows: Tokens, columns: Tokens, match_offsets: Masks, sweep: SweepBuffers) -> int:
    """Copy a pair into `sweep`, each token as its offset in `matches`. Return the length of the padding before both.

    The padding is a common prefix, so it does not change the distance, and it makes the row count a multiple of
    `STRIPE_ROWS`. `match_offsets` is indexed by token, and is all zeros on entry and exit.
    """
    padding, offset = -rows.size % STRIPE_ROWS, _FIRST_TOKEN
    for index in range(padding):
        write(sweep.rows, index, _PADDING_TOKEN)
        write(sweep.columns, MARGIN + index, _PADDING_TOKEN)
    for index in range(rows.size):
        token = read(rows, index)
        if not read(match_offsets, token):
            write(match_offsets, token, offset)
            offset += LANES
        write(sweep.rows, padding + index, read(match_offsets, token))
    for index in range(columns.size):
        write(sweep.columns, MARGIN + padding + index, read(match_offsets, read(columns, index)))
    clear(sweep.columns, MARGIN + padding + columns.size, MARGIN)
    for index in range(rows.size):
        write(match_offsets, read(rows, index), 0)
    return int(padding)


@kernel(inline=True)
def _load_lagged_matches(matches: Masks, columns: Tokens, index: int) -> Any:
    lane_matches = load(matches, read(columns, index), LANES)
    for block in range(1, LANES):
        lane_matches = select(
            make_lane_indices(lane_matches) == block,
            load(matches, read(columns, index - LAG * block), LANES),
            lane_matches,
        )
    return lane_matches


@kernel(inline=True)
def _expand_carries(carries: int) -> Any:
    return load(_LANES_BY_BITS, LANES * (carries & (1 << LANES) - 1), LANES)


@kernel(inline=True)
def _sweep_stripe(sweep: SweepBuffers, top: int, low: int, high: int, trace_offset: int) -> int:
    """Replace the scores of columns `low` to `high` above a stripe with those of its last row."""
    rows, columns, scores, matches, trace, _ = sweep
    for row in range(STRIPE_ROWS):
        index = read(rows, top + row) + (row >> 6)
        write(matches, index, read(matches, index) | np.uint64(1) << np.uint64(row & 63))
    # Lanes that have not started must see no matches.
    saved_columns = load(columns, MARGIN + low - 16, 16)
    clear(columns, MARGIN + low - 16, 16)
    vertical_neg = broadcast(np.uint64(0), LANES)
    vertical_pos = ~vertical_neg
    # Carries are one bit per lane in scalar registers, since cross-lane vector operations are slow.
    pos_out = neg_out = pos_in = neg_in = 0
    above = read(scores, MARGIN + low)
    below = above + STRIPE_ROWS
    for index in range(MARGIN + low, MARGIN + high + _TOTAL_LAG):
        left, above = above, read(scores, index + 1)
        carry_pos = _expand_carries(2 * pos_in + (above > left))
        carry_neg = _expand_carries(2 * neg_in + (above < left))
        pos_in, neg_in = pos_out, neg_out
        lane_matches = _load_lagged_matches(matches, columns, index)
        vertical_pos, vertical_neg, horizontal_pos, horizontal_neg = advance_column(
            lane_matches, vertical_pos, vertical_neg, carry_pos, carry_neg
        )
        pos_out, neg_out = pack_bits(horizontal_pos > _BELOW_TOP_BIT), pack_bits(horizontal_neg > _BELOW_TOP_BIT)
        below += (pos_out >> (LANES - 1)) - (neg_out >> (LANES - 1))
        write(scores, index + 1 - _TOTAL_LAG, below)
        if trace.size:
            store(trace, trace_offset, vertical_pos)
            store(trace, trace_offset + LANES, vertical_neg)
            trace_offset += 2 * LANES
    store(columns, MARGIN + low - 16, saved_columns)
    for row in range(STRIPE_ROWS):
        write(matches, read(rows, top + row) + (row >> 6), 0)
    return trace_offset


@kernel(inline=True)
def _prune_to_bound(scores: Scores, low: int, high: int, diagonal: int, bound: int) -> tuple[int, int, int]:
    """Return the first and last column to keep, and the furthest diagonal that a path can reach from them.

    `diagonal` is the column on the last cell's diagonal. Each column of distance from it costs one edit.
    """
    while low < high and read(scores, MARGIN + low) + abs(low - diagonal) > bound:
        low += 1
    while high > low and read(scores, MARGIN + high) + abs(high - diagonal) > bound:
        high -= 1
    return low, high, max(high, (bound - read(scores, MARGIN + high) + high + diagonal) // 2)


@kernel(inline=True)
def _prune_to_beam(scores: Scores, low: int, high: int, beam: int) -> tuple[int, int, int]:
    """Return the first and last column within `beam` of the best score, and that score."""
    best = read(scores, MARGIN + low)
    for column in range(low, high + 1):
        best = min(best, read(scores, MARGIN + column))
    while read(scores, MARGIN + low) > best + beam:
        low += 1
    while read(scores, MARGIN + high) > best + beam:
        high -= 1
    return low, high, best


@kernel(inline=True)
def sweep_table(sweep: SweepBuffers, height: int, width: int, length_difference: int, bound: int) -> tuple[int, int]:
    """Sweep `height` rows, and return the first and last column of the remaining scores.

    `length_difference` is the whole pair's column count minus its row count.
    """
    scores = sweep.scores
    low, high, best, beam, step_count, trace_offset = 0, 0, 0, MIN_BEAM_WIDTH, 0, 0
    write(scores, MARGIN, 0)
    for top in range(0, height, STRIPE_ROWS):
        if bound != NO_BOUND:
            low, high, max_column = _prune_to_bound(scores, low, high, length_difference + top, bound)
        else:
            previous_best = best
            low, high, best = _prune_to_beam(scores, low, high, beam)
            # Mostly errors: the optimal path may have left the beam, as after a skipped passage, so widen the beam.
            is_diverging = 2 * (best - previous_best) > STRIPE_ROWS
            beam = max(min(2 * beam, height // 16) if is_diverging else beam // 2, MIN_BEAM_WIDTH)
            max_column = high + beam
        max_column = min(max_column + STRIPE_ROWS, width)
        edge = read(scores, MARGIN + high) - high
        for column in range(high + 1, max_column + 1):
            write(scores, MARGIN + column, edge + column)
        high = max_column
        write(sweep.trace_origins, 2 * top // STRIPE_ROWS, low)
        write(sweep.trace_origins, 2 * top // STRIPE_ROWS + 1, trace_offset)
        trace_offset = _sweep_stripe(sweep, top, low, high, trace_offset)
        step_count += high - low
        if step_count > _STEPS_BETWEEN_CHECKPOINTS:
            check_interrupt()
            step_count = 0
    return low, high
