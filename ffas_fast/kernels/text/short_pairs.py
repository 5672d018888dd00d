"""Unit-cost edit distances of short pairs, one pair per vector lane.

Pairs are bucketed by shape, so that those in one group finish together. A pair with fewer columns than its group starts
late. The table is swept left to right, one block of 64 rows at a time.
"""

import math

import numpy as np

from ffas_fast.kernels.machine import to_signed
from ffas_fast.kernels.machine.lanes import broadcast, convert, count_ones, extract_lane
from ffas_fast.kernels.machine.memory import allocate_stack, clear, load, read, store, write
from ffas_fast.kernels.runtime import kernel
from ffas_fast.kernels.text import Integers, Masks, Tokens
from ffas_fast.kernels.text.diagonals import LIMIT_EXCEEDED, compute_bounded_distance
from ffas_fast.kernels.text.myers import BLOCK_ROWS, LANES, advance_column
from ffas_fast.kernels.text.spans import read_span

MAX_SHORT_LENGTH = 1024
TOO_LONG = -1
STREAM_SIZE = 3 * LANES * MAX_SHORT_LENGTH

_COLUMN_BUCKETS = MAX_SHORT_LENGTH // 8
_SHAPE_COUNT = MAX_SHORT_LENGTH // BLOCK_ROWS * _COLUMN_BUCKETS
_MAX_BUDGET = 40
_CARRIES_OFFSET = LANES * MAX_SHORT_LENGTH


@kernel(inline=True)
def _orient_pair(spans: Integers, pair: int) -> tuple[int, int, int, int]:
    """Return the start and count of the rows, then of the columns, in the orientation that takes fewer steps."""
    ref_start, ref_count, hyp_start, hyp_count = read_span(spans, pair)
    if (-ref_count >> 6) * hyp_count < (-hyp_count >> 6) * ref_count:
        return hyp_start, hyp_count, ref_start, ref_count
    return ref_start, ref_count, hyp_start, hyp_count


@kernel(inline=True)
def _sweep_group(
    tokens: Tokens, spans: Integers, group: Integers, group_size: int, masks: Masks, stream: Masks, distances: Integers
) -> None:
    widths = allocate_stack(LANES, np.int64)
    clear(widths, 0, LANES)
    height, width = 0, 0
    for lane_index in range(group_size):
        _, rows, _, columns = _orient_pair(spans, read(group, lane_index))
        write(widths, lane_index, columns)
        write(distances, read(group, lane_index), columns)
        height, width = max(height, rows), max(width, columns)
    start_steps = width - load(widths, 0, LANES)
    for top in range(0, height, BLOCK_ROWS):
        clear(stream, 0, LANES * width)
        for lane_index in range(group_size):
            row, rows, column, columns = _orient_pair(spans, read(group, lane_index))
            for bit in range(min(rows - top, BLOCK_ROWS)):
                token = read(tokens, row + top + bit)
                write(masks, token, read(masks, token) | np.uint64(1) << np.uint64(bit))
            for step in range(columns):
                write(stream, LANES * (width - columns + step) + lane_index, read(masks, read(tokens, column + step)))
            for bit in range(min(rows - top, BLOCK_ROWS)):
                write(masks, read(tokens, row + top + bit), 0)
        vertical_neg = broadcast(np.uint64(0), LANES)
        vertical_pos = ~vertical_neg
        for step in range(width):
            offset = _CARRIES_OFFSET + 2 * LANES * step
            carry_pos, carry_neg = convert(start_steps <= step, np.uint64), broadcast(np.uint64(0), LANES)
            if top:
                carry_pos, carry_neg = load(stream, offset, LANES), load(stream, offset + LANES, LANES)
            matches = load(stream, LANES * step, LANES)
            vertical_pos, vertical_neg, carry_pos, carry_neg = advance_column(
                matches, vertical_pos, vertical_neg, carry_pos, carry_neg
            )
            store(stream, offset, carry_pos >> (BLOCK_ROWS - 1))
            store(stream, offset + LANES, carry_neg >> (BLOCK_ROWS - 1))
        for lane_index in range(group_size):
            pair = read(group, lane_index)
            unused_rows = top + BLOCK_ROWS - _orient_pair(spans, pair)[1]
            if unused_rows < BLOCK_ROWS:
                shift = np.uint64(max(unused_rows, 0))
                delta = count_ones(extract_lane(vertical_pos, lane_index) << shift) - count_ones(
                    extract_lane(vertical_neg, lane_index) << shift
                )
                write(distances, pair, read(distances, pair) + delta)


@kernel(inline=True)
def _estimate_break_even_distance(rows: int, columns: int) -> int:
    """Return the distance up to which the diagonal-transition algorithm is faster than a sweep."""
    return int(math.sqrt(min(rows * columns / 96, 14.0 * rows + 2000)))


@kernel
def compute_short_distances(
    tokens: Tokens, spans: Integers, pair_count: int, masks: Masks, stream: Masks, distances: Integers
) -> int:
    """Write `distances`, with `TOO_LONG` for each pair longer than `MAX_SHORT_LENGTH`. Return the count of those.

    `masks` is indexed by token, and is all zeros on entry and exit.
    """
    # The pairs of one shape form a list, linked through `distances` until they are swept.
    heads = allocate_stack(_SHAPE_COUNT, np.int32)
    shape_count, too_long_count, budget = 0, 0, _MAX_BUDGET
    for pair in range(pair_count):
        row, rows, column, columns = _orient_pair(spans, pair)
        distance = rows + columns if rows == 0 or columns == 0 else LIMIT_EXCEEDED
        if distance == LIMIT_EXCEEDED and max(rows, columns) > BLOCK_ROWS:
            # Failed attempts exhaust `budget`, which makes further attempts rare. The distance does not depend on it.
            budget = min(budget + 1, _MAX_BUDGET)
            if budget > 0 or max(rows, columns) > MAX_SHORT_LENGTH:
                distance = compute_bounded_distance(
                    tokens, row, rows, column, columns, _estimate_break_even_distance(rows, columns)
                )
                budget += 2 if distance != LIMIT_EXCEEDED else -10
        if distance != LIMIT_EXCEEDED:
            write(distances, pair, distance)
        elif max(rows, columns) > MAX_SHORT_LENGTH:
            write(distances, pair, TOO_LONG)
            too_long_count += 1
        else:
            shape = (rows - 1) // BLOCK_ROWS * _COLUMN_BUCKETS + (columns - 1) // 8
            if shape >= shape_count:
                clear(heads, shape_count, shape + 1 - shape_count)
                shape_count = shape + 1
            write(distances, pair, read(heads, shape))
            write(heads, shape, pair + 1)
    group = allocate_stack(LANES, np.int64)
    group_size = 0
    for shape in range(shape_count):
        link = to_signed(read(heads, shape))
        while link:
            write(group, group_size, link - 1)
            link, group_size = read(distances, link - 1), group_size + 1
            if group_size == LANES or (link == 0 and shape == shape_count - 1):
                _sweep_group(tokens, spans, group, group_size, masks, stream, distances)
                group_size = 0
    return too_long_count
