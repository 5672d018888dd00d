"""Tokenisation of string pairs.

A character's token is its symbol. A word's token is the offset of its first occurrence in its pair: a hash finds
candidates, and a comparison of all symbols confirms them. Common affixes are trimmed as symbols first, so most words
are never hashed.
"""

import numpy as np

from ffas_fast.kernels.formats import ADDRESS, LENGTH
from ffas_fast.kernels.machine import to_signed
from ffas_fast.kernels.machine.cpython import get_list_item, require_string, view_string
from ffas_fast.kernels.machine.lanes import (
    broadcast,
    count_leading_zeros,
    count_trailing_zeros,
    make_lane_indices,
    pack_bits,
    reduce_add,
    select,
)
from ffas_fast.kernels.machine.memory import clear, load, prefetch, read, slice_array, view_as, write
from ffas_fast.kernels.runtime import kernel
from ffas_fast.kernels.text import MARGIN, Bytes, Integers, Tokens
from ffas_fast.kernels.text.character_table import SEPARATOR
from ffas_fast.kernels.text.decoding import are_strings_equal
from ffas_fast.kernels.text.folding import fold_string
from ffas_fast.kernels.text.spans import count_common_affixes, count_common_prefix, count_common_suffix, write_span
from ffas_fast.kernels.views import read_view, write_view

# WORD_SYMBOLS is like CHARACTERS, with a separator between any two words even in an unspaced script.
WORDS, WORD_SYMBOLS, CHARACTERS, CHARACTERS_WITHOUT_SEPARATORS = range(4)
SCRATCH_PER_TOKEN = 5

_LANES = 16
_PAIR_PREFETCH_DISTANCE, _STRING_PREFETCH_DISTANCE = 6, 48
_GOLDEN_RATIO = 0x9E3779B1


@kernel(hold_gil=True)
def write_string_views(list_id: int, count: int, views: Integers, first_row: int) -> int:
    """Write views of the first `count` strings of the list whose `id` is `list_id`. Return their total length."""
    total_length = 0
    for index in range(count):
        upcoming = get_list_item(list_id, min(index + _STRING_PREFETCH_DISTANCE, count - 1))
        prefetch(upcoming + 8)
        prefetch(upcoming + 48)
        require_string(get_list_item(list_id, index))
        view = view_string(get_list_item(list_id, index))
        write_view(views, first_row + index, view)
        total_length += view[LENGTH]
    return total_length


@kernel(inline=True)
def _hash_word(symbols: Tokens, start: int) -> tuple[int, int]:
    """Return the 32-bit hash of the word at `start`, and its length including its separator."""
    hashes = broadcast(np.uint32(0), _LANES)
    lane_indices = make_lane_indices(hashes)
    multipliers = (lane_indices * _GOLDEN_RATIO + 0x7F4A7C15) * (lane_indices * 0x85EBCA6B + 0xC2B2AE35) | 1
    end, consumed = start, _LANES
    while consumed == _LANES:
        block = load(symbols, end, _LANES)
        consumed = count_trailing_zeros(pack_bits(block == SEPARATOR) | 1 << _LANES)
        hashes = (hashes + select(lane_indices < consumed, block, 0)) * multipliers
        end += consumed
    return to_signed(reduce_add(hashes)), end + 1 - start


@kernel(inline=True)
def _are_words_equal(symbols: Tokens, first_start: int, second_start: int, length: int) -> bool:
    if length > _LANES:
        return count_common_prefix(symbols, first_start, second_start, length) == length
    return not pack_bits(load(symbols, first_start, _LANES) != load(symbols, second_start, _LANES)) & (1 << length) - 1


@kernel(inline=True)
def _append_word_tokens(
    symbols: Tokens, start: int, stop: int, slots: Tokens, slot_bits: int, tokens: Tokens, end: int
) -> int:
    """Append the tokens of the words in `symbols[start:stop]` to `tokens[:end]`, and return the new end."""
    while start < stop:
        word_hash, length = _hash_word(symbols, start)
        slot = word_hash >> (32 - slot_bits)
        while True:
            # A new word is compared with itself, which is faster than an unpredictable branch.
            candidate = to_signed(read(slots, slot))
            candidate |= start & -to_signed(candidate == 0)
            if _are_words_equal(symbols, candidate, start, length):
                break
            slot = (slot + 1) & ((1 << slot_bits) - 1)
        write(slots, slot, candidate)
        write(tokens, end, candidate)
        start, end = start + length, end + 1
    return end


@kernel(inline=True)
def _count_common_word_affixes(symbols: Tokens, ref_start: int, hyp_start: int, end: int) -> tuple[int, int]:
    """Return the lengths of the whole-word common affixes of `symbols[ref_start:hyp_start]` and the rest to `end`."""
    max_length = min(hyp_start - ref_start, end - hyp_start)
    prefix = count_common_prefix(symbols, ref_start, hyp_start, max_length)
    while prefix > 0 and read(symbols, ref_start + prefix - 1) != SEPARATOR:
        prefix -= 1
    # Each string follows a separator, so a suffix that reaches a string's start includes one.
    suffix = count_common_suffix(symbols, hyp_start, end, max_length - prefix + 1)
    while suffix > 0 and read(symbols, hyp_start - suffix) != SEPARATOR:
        suffix -= 1
    return prefix, max(suffix - 1, 0)


@kernel(inline=True)
def _drop_separators(symbols: Tokens, start: int, length: int) -> int:
    end = start
    for index in range(start, start + length):
        symbol = read(symbols, index)
        write(symbols, end, symbol)
        end += symbol != SEPARATOR
    return end - start


@kernel
def tokenise_pairs(
    views: Integers,
    pair_count: int,
    table: Tokens,
    rules: int,
    delimiter: Tokens,
    unit: int,
    trim: bool,
    scratch: Tokens,
    tokens: Tokens,
    spans: Integers,
) -> int:
    """Tokenise the references `views[:pair_count]` and the hypotheses that follow them.

    `scratch` has `SCRATCH_PER_TOKEN` elements per element of `tokens`. Returns the number of pairs that could not be
    folded; each has empty spans and its status code as `REFERENCE_TOTAL`.
    """
    size = tokens.size
    copy_buffer: Bytes = view_as(slice_array(scratch, 0, size), np.uint8)
    code_points, slots = slice_array(scratch, size, size), slice_array(scratch, 3 * size, 2 * size)
    symbols = slice_array(scratch, 2 * size, size) if unit == WORDS else tokens
    write(symbols, MARGIN - 1, SEPARATOR)
    end, failure_count = MARGIN, 0
    for pair in range(pair_count):
        for row in pair + _PAIR_PREFETCH_DISTANCE, pair_count + pair + _PAIR_PREFETCH_DISTANCE:
            upcoming = read_view(views, min(row, 2 * pair_count - 1))
            prefetch(upcoming[ADDRESS] + 32)
            prefetch(upcoming[ADDRESS] + 96)
        ref_start = MARGIN if unit == WORDS else end
        hyp_start, ref_length, length, ref_total, status = ref_start, 0, 0, 0, 0
        string_count = (
            1 if trim and are_strings_equal(read_view(views, pair), read_view(views, pair_count + pair)) else 2
        )
        for string_index in range(string_count):
            hyp_start, ref_length = hyp_start + length, length
            view = read_view(views, string_index * pair_count + pair)
            length, word_count = fold_string(
                view, table, rules, delimiter, unit <= WORD_SYMBOLS, copy_buffer, code_points, symbols, hyp_start
            )
            status, length = min(status, length), max(length, 0)
            if unit == CHARACTERS_WITHOUT_SEPARATORS:
                length = _drop_separators(symbols, hyp_start, length)
            elif unit != WORDS:
                length -= word_count > 0
            if string_index == 0:
                ref_total = word_count if unit == WORDS else length
        if status or string_count == 1:
            write_span(spans, pair, end, 0, end, 0, status or ref_total)
            failure_count += status < 0
        elif unit == WORDS:
            hyp_stop = hyp_start + length
            prefix, suffix = _count_common_word_affixes(symbols, ref_start, hyp_start, hyp_stop) if trim else (0, 0)
            # A word and its separator are at least two symbols, so the load factor is at most 1/2.
            slot_bits = 64 - count_leading_zeros(ref_length + length - 2 * (prefix + suffix))
            clear(slots, 0, 1 << slot_bits)
            start, middle = end, end
            for string_start, stop in (ref_start, hyp_start), (hyp_start, hyp_stop):
                middle = end
                end = _append_word_tokens(symbols, string_start + prefix, stop - suffix, slots, slot_bits, tokens, end)
            write_span(spans, pair, start, middle - start, middle, end - middle, ref_total)
        else:
            prefix, suffix = count_common_affixes(symbols, ref_start, ref_length, hyp_start, length) if trim else (0, 0)
            ref_count, hyp_count, end = ref_length - prefix - suffix, length - prefix - suffix, hyp_start + length
            write_span(spans, pair, ref_start + prefix, ref_count, hyp_start + prefix, hyp_count, ref_total)
    return failure_count
