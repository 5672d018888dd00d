"""Pairwise edit distances within each n-best list, summed into each hypothesis's expected edit count.

Eight hypotheses are the rows of eight bit-parallel tables, one per vector lane. Their match masks are built once, and
every later hypothesis of the list is swept as the columns. Each hypothesis occupies a pair's reference span.
"""

import numpy as np
from numpy.typing import NDArray

from ffas_fast.kernels.machine.cpython import check_interrupt
from ffas_fast.kernels.machine.lanes import broadcast, convert, count_ones, extract_lane
from ffas_fast.kernels.machine.memory import load, read, store, write
from ffas_fast.kernels.runtime import kernel
from ffas_fast.kernels.text import Bytes, Integers, Masks, Tokens
from ffas_fast.kernels.text.myers import BLOCK_ROWS, LANES, advance_column
from ffas_fast.kernels.text.spans import read_span, write_span
from ffas_fast.kernels.text.vocabulary import INITIAL_HASH, add_entry, create_vocabulary, hash_word

Floats = NDArray[np.float64]

_STEPS_BETWEEN_CHECKPOINTS = 1 << 24


@kernel
def encode_list_words(
    symbols: Tokens, spans: Integers, bounds: Integers, slots: Tokens, ranges: Integers, tokens: Tokens
) -> int:
    """Give the words of each list `spans[bounds[i]:bounds[i + 1]]` ids from 0, and point `spans` at `tokens`.

    Returns the largest number of ids in a list.
    """
    end = max_id_count = 0
    for list_index in range(bounds.size - 1):
        list_start, list_stop = read(bounds, list_index), read(bounds, list_index + 1)
        symbol_count = read_span(spans, list_stop - 1)[2] - read_span(spans, list_start)[0]
        vocabulary, id_count = create_vocabulary(slots, ranges, symbols, symbol_count // 2 + list_stop - list_start), 0
        for hypothesis in range(list_start, list_stop):
            start, count, _, _ = read_span(spans, hypothesis)
            stop, token_start = start + count, end
            while start < stop:
                hash_value, word_stop = hash_word(symbols, start, stop, INITIAL_HASH)
                word_id = add_entry(vocabulary, id_count, start, word_stop, hash_value)
                write(tokens, end, word_id)
                start, end, id_count = word_stop + 1, end + 1, max(id_count, word_id + 1)
            write_span(spans, hypothesis, token_start, end - token_start, end, 0, end - token_start)
        max_id_count = max(max_id_count, id_count)
    return max_id_count


@kernel(inline=True)
def _toggle_masks(tokens: Tokens, spans: Integers, group_start: int, group_size: int, top: int, masks: Masks) -> None:
    """Toggle the match bits of the block of rows from `top`: the first call sets them, and the second clears them."""
    for lane_index in range(group_size):
        row, rows, _, _ = read_span(spans, group_start + lane_index)
        for bit in range(min(rows - top, BLOCK_ROWS)):
            offset = LANES * np.int64(read(tokens, row + top + bit)) + lane_index
            write(masks, offset, read(masks, offset) ^ np.uint64(1) << np.uint64(bit))


@kernel
def add_expected_edits(
    tokens: Tokens,
    spans: Integers,
    bounds: Integers,
    weights: Floats,
    masks: Masks,
    carries: Bytes,
    distances: Integers,
    risks: Floats,
) -> None:
    """Add to `risks` each hypothesis's weighted distances to the other hypotheses of its list.

    `masks` has `LANES` elements per token value, and is all zeros on entry and exit. `carries` has `LANES` elements per
    token of the longest list, and `distances` has `LANES` per hypothesis.
    """
    step_count = 0
    for list_index in range(bounds.size - 1):
        list_start, list_stop = read(bounds, list_index), read(bounds, list_index + 1)
        origin = read_span(spans, list_start)[0]
        for group_start in range(list_start, list_stop - 1, LANES):
            group_size, height = min(list_stop - group_start, LANES), 0
            for lane_index in range(group_size):
                height = max(height, read_span(spans, group_start + lane_index)[1])
            for second in range(group_start + 1, list_stop):
                store(distances, LANES * second, broadcast(read_span(spans, second)[1], LANES))
            for top in range(0, height, BLOCK_ROWS):
                _toggle_masks(tokens, spans, group_start, group_size, top, masks)
                for second in range(group_start + 1, list_stop):
                    column, columns, _, _ = read_span(spans, second)
                    vertical_neg = broadcast(np.uint64(0), LANES)
                    vertical_pos = ~vertical_neg
                    for offset in range(column, column + columns):
                        carry_pos, carry_neg = broadcast(np.uint64(1), LANES), broadcast(np.uint64(0), LANES)
                        if top:
                            carry = convert(load(carries, LANES * (offset - origin), LANES), np.uint64)
                            carry_pos, carry_neg = carry & 1, carry >> 1
                        matches = load(masks, LANES * np.int64(read(tokens, offset)), LANES)
                        vertical_pos, vertical_neg, carry_pos, carry_neg = advance_column(
                            matches, vertical_pos, vertical_neg, carry_pos, carry_neg
                        )
                        if top + BLOCK_ROWS < height:
                            carry = carry_pos >> (BLOCK_ROWS - 1) | carry_neg >> (BLOCK_ROWS - 1) << 1
                            store(carries, LANES * (offset - origin), convert(carry, np.uint8))
                    for lane_index in range(group_size):
                        unused_rows = top + BLOCK_ROWS - read_span(spans, group_start + lane_index)[1]
                        if unused_rows < BLOCK_ROWS:
                            shift, offset = np.uint64(max(unused_rows, 0)), LANES * second + lane_index
                            delta = count_ones(extract_lane(vertical_pos, lane_index) << shift) - count_ones(
                                extract_lane(vertical_neg, lane_index) << shift
                            )
                            write(distances, offset, read(distances, offset) + delta)
                    step_count += columns
                _toggle_masks(tokens, spans, group_start, group_size, top, masks)
                if step_count > _STEPS_BETWEEN_CHECKPOINTS:
                    check_interrupt()
                    step_count = 0
            for second in range(group_start + 1, list_stop):
                for first in range(group_start, min(group_start + group_size, second)):
                    distance = read(distances, LANES * second + first - group_start)
                    write(risks, first, read(risks, first) + read(weights, second) * distance)
                    write(risks, second, read(risks, second) + read(weights, first) * distance)
