"""Encoding of integer or object sequences as tokens. Within a pair, tokens are equal if and only if values are."""

import numpy as np

from ffas_fast.kernels.formats import ADDRESS
from ffas_fast.kernels.machine import to_signed
from ffas_fast.kernels.machine.cpython import (
    are_objects_equal,
    as_integer,
    get_list_item,
    get_list_size,
    get_type,
    hash_object,
    view_string,
)
from ffas_fast.kernels.machine.lanes import broadcast, convert, count_leading_zeros, make_lane_indices, pack_bits
from ffas_fast.kernels.machine.memory import clear, load, prefetch, read, store, view_as, view_memory, write
from ffas_fast.kernels.runtime import kernel
from ffas_fast.kernels.text import MARGIN, Integers, Tokens
from ffas_fast.kernels.text.decoding import are_strings_equal
from ffas_fast.kernels.text.spans import count_common_affixes, write_span
from ffas_fast.kernels.views import OVERRUN, ensure_overrun, read_view, write_view

_IDENTITY_TOKEN_BITS = 20
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)
_LANES, _PREFETCH_DISTANCE = 8, 6


@kernel(inline=True)
def _clear_slots(slots: Tokens, count: int) -> int:
    """Clear a hash table for `count` values, and return the bit width of a slot index."""
    slot_bits = 65 - count_leading_zeros(count)
    clear(slots, 0, 1 << slot_bits)
    return to_signed(slot_bits)


@kernel(inline=True)
def _get_initial_slot(value_hash: int, slot_bits: int) -> int:
    return to_signed(np.uint64(value_hash) * _GOLDEN_RATIO >> np.uint64(64 - slot_bits))


@kernel(inline=True)
def _copy_integers(views: Integers, row: int, copy_buffer: Tokens, tokens: Tokens, start: int) -> int:
    """Copy the low 32 bits of each value. Return non-zero if a value is too large to be used as its token."""
    address, count, _ = read_view(views, row)
    upcoming = read(views, min(3 * (row + _PREFETCH_DISTANCE) + ADDRESS, views.size - 1))
    for cache_line in range(4):
        prefetch(upcoming + 64 * cache_line)
    values = view_memory(
        ensure_overrun(address, 8 * count, view_as(copy_buffer, np.uint8)), count + OVERRUN // 8, np.int64
    )
    is_large = broadcast(0, _LANES) != 0
    for index in range(0, count, _LANES):
        vector = load(values, index, _LANES)
        is_large |= (vector >> _IDENTITY_TOKEN_BITS != 0) & (make_lane_indices(vector) < count - index)
        store(tokens, start + index, convert(vector, np.uint32))
    return to_signed(pack_bits(is_large))


@kernel(inline=True)
def _encode_by_hashing(reference: Integers, hypothesis: Integers, slots: Tokens, tokens: Tokens, start: int) -> None:
    ref_count = reference.size
    slot_bits = _clear_slots(slots, ref_count + hypothesis.size)
    for index in range(ref_count + hypothesis.size):
        value = read(reference, index) if index < ref_count else read(hypothesis, index - ref_count)
        slot = _get_initial_slot(value, slot_bits)
        while True:
            candidate = read(slots, slot) - 1
            if candidate < 0 or value == (
                read(reference, candidate) if candidate < ref_count else read(hypothesis, candidate - ref_count)
            ):
                break
            slot = (slot + 1) & ((1 << slot_bits) - 1)
        token = index if candidate < 0 else candidate
        write(slots, slot, token + 1)
        write(tokens, start + index, token)


@kernel
def encode_integers(
    views: Integers, pair_count: int, trim: bool, scratch: Tokens, tokens: Tokens, spans: Integers
) -> None:
    """Encode the int64 references `views[:pair_count]` and the hypotheses that follow them.

    Small values, such as vocabulary ids, are used as tokens directly. Otherwise a token is the index of the value's
    first occurrence in its pair.
    """
    ref_start = MARGIN
    for pair in range(pair_count):
        ref_address, ref_count, _ = read_view(views, pair)
        hyp_address, hyp_count, _ = read_view(views, pair_count + pair)
        hyp_start = ref_start + ref_count
        has_large_value = _copy_integers(views, pair, scratch, tokens, ref_start)
        has_large_value |= _copy_integers(views, pair_count + pair, scratch, tokens, hyp_start)
        if has_large_value:
            reference = view_memory(ref_address, ref_count, np.int64)
            hypothesis = view_memory(hyp_address, hyp_count, np.int64)
            _encode_by_hashing(reference, hypothesis, scratch, tokens, ref_start)
        prefix, suffix = count_common_affixes(tokens, ref_start, ref_count, hyp_start, hyp_count) if trim else (0, 0)
        affix_length = prefix + suffix
        write_span(
            spans,
            pair,
            ref_start + prefix,
            ref_count - affix_length,
            hyp_start + prefix,
            hyp_count - affix_length,
            ref_count,
        )
        ref_start = hyp_start + hyp_count


@kernel(hold_gil=True)
def unbox_integers(rows_id: int, values: Integers, views: Integers) -> bool:
    """Copy the list of lists whose `id` is `rows_id` into `values`, and write views. Return whether all fit int64."""
    end = 0
    for index in range(get_list_size(rows_id)):
        row = get_list_item(rows_id, index)
        count = get_list_size(row)
        if end + count > values.size:
            return False
        write_view(views, index, (to_signed(values.ctypes.data) + 8 * end, count, 0))
        for position in range(count):
            value, fits = as_integer(get_list_item(row, position))
            if not fits:
                return False
            write(values, end + position, value)
        end += count
    return True


@kernel(inline=True)
def _hash_token(row: int, position: int) -> int:
    """Return an item's hash, or -1 if it cannot be a token: it is unhashable or, like a tensor, hashed by identity."""
    item = get_list_item(row, position)
    value_hash = hash_object(item)
    return -1 if value_hash == item else to_signed(value_hash)


@kernel(inline=True)
def _count_equal_objects(
    reference: int, hypothesis: int, ref_start: int, hyp_start: int, step: int, max_count: int, str_type: int
) -> int:
    """Count the equal tokens from `ref_start` and `hyp_start` on, in the direction of `step`."""
    for count in range(max_count):
        ref_index, hyp_index = ref_start + step * count, hyp_start + step * count
        ref_item, hyp_item = get_list_item(reference, ref_index), get_list_item(hypothesis, hyp_index)
        if get_type(ref_item) == str_type and get_type(hyp_item) == str_type:  # strings need neither a hash nor a call
            if not are_strings_equal(view_string(ref_item), view_string(hyp_item)):
                return count
            continue
        value_hash = _hash_token(reference, ref_index)
        if value_hash == -1 or value_hash != _hash_token(hypothesis, hyp_index):
            return count
        if not are_objects_equal(get_list_item(reference, ref_index), get_list_item(hypothesis, hyp_index)):
            return count
    return max_count


@kernel(hold_gil=True)
def encode_objects(
    rows_id: int, str_type: int, trim: bool, slots: Tokens, tokens: Tokens, spans: Integers
) -> tuple[int, int]:
    """Encode the list of lists whose `id` is `rows_id`: the references, then the hypotheses. `str_type` is `id(str)`.

    Returns the row and position of an object that cannot be a token, or -1 for both. A row with position -1 overflowed
    `tokens`.
    """
    pair_count, start = get_list_size(rows_id) // 2, MARGIN
    for pair in range(pair_count):
        reference, hypothesis = get_list_item(rows_id, pair), get_list_item(rows_id, pair_count + pair)
        ref_total, hyp_total = get_list_size(reference), get_list_size(hypothesis)
        max_affix = min(ref_total, hyp_total) if trim else 0
        prefix = _count_equal_objects(reference, hypothesis, 0, 0, 1, max_affix, str_type)
        affix_length = prefix + _count_equal_objects(
            reference, hypothesis, ref_total - 1, hyp_total - 1, -1, max_affix - prefix, str_type
        )
        ref_count, token_count = ref_total - affix_length, ref_total + hyp_total - 2 * affix_length
        if start + token_count + MARGIN > tokens.size:
            return pair, -1
        slot_bits = _clear_slots(slots, token_count)
        for index in range(token_count):
            position = prefix + (index if index < ref_count else index - ref_count)
            value_hash = _hash_token(reference if index < ref_count else hypothesis, position)
            if value_hash == -1:
                return (pair if index < ref_count else pair_count + pair), position
            slot = _get_initial_slot(value_hash, slot_bits)
            while True:
                candidate = read(slots, slot) - 1
                if candidate < 0:
                    break
                earlier_position = prefix + (candidate if candidate < ref_count else candidate - ref_count)
                earlier = get_list_item(reference if candidate < ref_count else hypothesis, earlier_position)
                if are_objects_equal(get_list_item(reference if index < ref_count else hypothesis, position), earlier):
                    break
                slot = (slot + 1) & ((1 << slot_bits) - 1)
            token = index if candidate < 0 else candidate
            write(slots, slot, token + 1)
            write(tokens, start + index, token)
        write_span(spans, pair, start, ref_count, start + ref_count, token_count - ref_count, ref_total)
        start += token_count
    return -1, -1
