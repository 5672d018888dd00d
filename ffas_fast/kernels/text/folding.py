"""Folding of a string to canonical symbols: normalised code points, with exactly one `SEPARATOR` after every word.

Two strings have the same words if and only if they have the same symbols. Printable ASCII is folded 32 characters at a
time, and other text through the character table. Folding also collects flags for the further passes that a string
needs, such as the punctuation rules, so clean text skips those. A string whose Unicode form may change is rejected, and
the caller passes it through `unicode_form` first.
"""

import numpy as np

from ffas_fast.kernels.formats import LATIN1, NORMALISED, UTF8, View
from ffas_fast.kernels.machine import to_signed
from ffas_fast.kernels.machine.lanes import (
    broadcast,
    compress,
    convert,
    count_ones,
    count_trailing_zeros,
    extract_lane,
    pack_bits,
    reduce_and,
    select,
    unpack_bits,
)
from ffas_fast.kernels.machine.memory import clear, gather, load, read, store, view_memory, write
from ffas_fast.kernels.runtime import kernel
from ffas_fast.kernels.text import Bytes, Tokens
from ffas_fast.kernels.text.character_table import (
    COMBINING_CLASS,
    COMPOSES_BACKWARD,
    COMPOSES_FORWARD,
    CONTEXT_FREE,
    DEFAULT_FLAGS,
    DROPPED,
    FOLDS_TO_LETTER,
    KEPT,
    KNOWN,
    LETTER,
    SEPARATOR,
    SPACED,
    SYMBOL_MASK,
    UNITLESS,
    UNPUNCTUATED,
    UNSTABLE,
    get_traits,
)
from ffas_fast.kernels.text.decoding import decode_string, get_padded_buffer
from ffas_fast.kernels.text.spoken import (
    APOSTROPHE,
    BACKTICK,
    LEFT_ANGLE,
    LEFT_SQUARE,
    PERCENT,
    classify_punctuation,
    find_special_token_end,
    find_tag_end,
    follows_dropped_g,
    is_separating_punctuation,
    join_unit_signs,
    separate_unspaced_letters,
)

# The flags of `rules`. ASCII_PATH is clear if the table folds ASCII differently from the vector path.
ASCII_PATH, SPOKEN_RULES, LOWER_CASE = 1, 2, 0x20

# Status codes, returned instead of a length. If both strings of a pair have one, the lower is handled first.
UNKNOWN_CHARACTER, UNSTABLE_FORM = -2, -1

_BYTE_LANES, _LANES, _GATHERED_LANES = 32, 16, 8

Spacing = tuple[int, int, int]
"""The separator count, whether any separator is redundant (follows no word), and whether the last symbol is one."""


@kernel(inline=True)
def _update_spacing(spacing: Spacing, separators: int, count: int) -> Spacing:
    """Add the next `count` symbols to `spacing`. `separators` has a bit for each separator among them."""
    separator_count, redundant, after_separator = spacing
    return (
        separator_count + count_ones(separators),
        redundant | separators & (separators << 1 | after_separator),
        separators >> (count - 1),
    )


@kernel(inline=True)
def _fold_ascii(data: Bytes, size: int, rules: int, symbols: Tokens, start: int) -> tuple[int, Spacing, int]:
    """Return the count, spacing and flags of the symbols written. The count is -1 unless all is printable ASCII."""
    # Whisper's leading space and trailing line terminators are too common to leave to the table path.
    while size > 0 and 0x0A <= read(data, size - 1) <= 0x0D:
        size -= 1
    skipped = to_signed(size > 0 and read(data, 0) == SEPARATOR)
    spacing, unprintable, punctuation = (0, 0, 1), 0, 0
    for offset in range(skipped, size, _BYTE_LANES):
        block, count = load(data, offset, _BYTE_LANES), min(size - offset, _BYTE_LANES)
        valid, is_letter = (1 << count) - 1, (block | 0x20) - 0x61 < 26
        separators, letters = pack_bits(block == SEPARATOR) & valid, pack_bits(is_letter) & valid
        spacing = _update_spacing(spacing, separators, count)
        unprintable |= pack_bits(block - 0x20 > 0x5F) & valid
        punctuation |= valid & ~(separators | letters | pack_bits(block == APOSTROPHE) & letters << 1 & letters >> 1)
        folded = select(is_letter, block | rules & LOWER_CASE, block)
        store(symbols, start + offset - skipped, convert(folded, np.uint32))
    flags = DEFAULT_FLAGS ^ UNPUNCTUATED if punctuation and rules & SPOKEN_RULES else DEFAULT_FLAGS
    return (-1 if unprintable else size - skipped), spacing, flags


@kernel(inline=True)
def _fold_with_table(
    code_points: Tokens, size: int, table: Tokens, rules: int, symbols: Tokens, start: int
) -> tuple[Spacing, int]:
    """Write each character's symbol. Return their spacing, and the flags that all of them have."""
    spacing, flags = (0, 0, 1), broadcast(np.uint32(DEFAULT_FLAGS), _GATHERED_LANES)
    clear(code_points, size, _GATHERED_LANES)
    # Bit masks over the previous and the current vector, so that an apostrophe in any lane has both neighbours.
    letters = apostrophes = outside_words = 0
    for offset in range(0, size, _GATHERED_LANES):
        count = min(size - offset, _GATHERED_LANES)
        entries = gather(table, code_points, offset, _GATHERED_LANES)
        flags &= entries
        letters = letters >> 8 | pack_bits(entries >= FOLDS_TO_LETTER) << 8
        apostrophes = apostrophes >> 8 | pack_bits(entries & SYMBOL_MASK == APOSTROPHE) << 8
        outside_words |= apostrophes & ~(letters << 1 & letters >> 1)
        spacing = _update_spacing(spacing, pack_bits(entries & SYMBOL_MASK == SEPARATOR), count)
        store(symbols, start + offset, entries & SYMBOL_MASK)
    # Bits 7 to 14 have both neighbours in the masks. Bit 15 of the last vector is the string's last character.
    is_punctuated = (outside_words & 0x7F80 | apostrophes >> 15) and rules & SPOKEN_RULES
    return spacing, to_signed(reduce_and(flags)) & ~(UNPUNCTUATED if is_punctuated else 0)


@kernel(inline=True)
def _is_unstable(code_points: Tokens, count: int, table: Tokens) -> bool:
    """Return whether the string's Unicode form may change, by the quick check of Unicode Standard Annex 15."""
    starter_traits, previous_class = 0, 0
    for index in range(count):
        traits = get_traits(table, read(code_points, index))
        combining_class = traits & COMBINING_CLASS
        is_misordered = (combining_class > 0) & (combining_class < previous_class)
        may_compose = (traits & COMPOSES_BACKWARD > 0) & (starter_traits & COMPOSES_FORWARD > 0)
        if (traits & UNSTABLE > 0) | is_misordered | may_compose:
            return True
        starter_traits = starter_traits if combining_class else traits
        previous_class = combining_class
    return False


@kernel(inline=True)
def _remove_dropped(source: Tokens, source_start: int, count: int, symbols: Tokens, start: int) -> int:
    """Copy `count` symbols of `source` to `symbols[start:]`, except the dropped ones. Return the new count."""
    end = start
    for offset in range(0, count, _LANES):
        block = load(source, source_start + offset, _LANES)
        kept = pack_bits(block != DROPPED) & (1 << min(count - offset, _LANES)) - 1
        store(symbols, end, compress(block, kept))
        end += count_ones(kept)
    return end - start


@kernel(inline=True)
def _collapse_separators(
    table: Tokens, symbols: Tokens, start: int, count: int, is_punctuated: bool
) -> tuple[int, Spacing, bool]:
    """Replace tags and punctuation with separators, and remove the separators that follow no word.

    Returns the new count, the spacing, and whether some % does not directly follow an ASCII digit.
    """
    stop = start + count
    write(symbols, stop, SEPARATOR)
    end, separator_count, after_separator, previous_block = start, 0, 1, broadcast(np.uint32(SEPARATOR), _LANES)
    tag_stop, special_token_stop, has_detached_percent, has_opening_quote = 0, 0, False, False
    for offset in range(start, stop, _LANES):
        block, size = load(symbols, offset, _LANES), min(stop - offset, _LANES)
        valid = (1 << size) - 1
        separators = pack_bits(block == SEPARATOR) | (1 << min(max(tag_stop - offset, 0), _LANES)) - 1
        undecided = 0
        if is_punctuated:
            phrase_ends, undecided = classify_punctuation(block, load(symbols, offset + 1, _LANES))
            separators |= phrase_ends
            undecided &= valid & ~separators
        while undecided:
            lane_index = count_trailing_zeros(undecided)
            index = offset + lane_index
            before = (
                to_signed(read(symbols, index - 1))
                if lane_index
                else to_signed(extract_lane(previous_block, _LANES - 1))
            )
            symbol = read(symbols, index)
            is_separator = is_separating_punctuation(table, symbols, before, index) & (index >= special_token_stop)
            separators |= to_signed(is_separator) << lane_index
            has_detached_percent |= (symbol == PERCENT) & ((before < 0x30) | (before > 0x39))
            if (symbol == APOSTROPHE) | (symbol == BACKTICK):
                has_opening_quote |= get_traits(table, before) & LETTER == 0
                if not has_opening_quote and follows_dropped_g(previous_block, block, lane_index):
                    separators &= ~(1 << lane_index)
                block = select(block == BACKTICK, APOSTROPHE, block)
            elif (symbol == LEFT_ANGLE) | (symbol == LEFT_SQUARE):
                special_token_stop = find_special_token_end(symbols, index)
                if special_token_stop:
                    separators &= ~(1 << lane_index)
                else:
                    tag_stop = find_tag_end(table, symbols, before, index, stop)
                if tag_stop > index:
                    separators |= (1 << min(tag_stop - offset, _LANES)) - (1 << lane_index)
            undecided &= (undecided - 1) & ~separators
        kept = valid & ~(separators & (separators << 1 | after_separator))
        previous_block, after_separator = block, separators >> (size - 1) & 1
        store(symbols, end, compress(select(unpack_bits(separators, _LANES), SEPARATOR, block), kept))
        end, separator_count = end + count_ones(kept), separator_count + count_ones(separators & kept)
    return end - start, (separator_count, 0, after_separator), has_detached_percent


@kernel(inline=True)
def fold_string(
    view: View,
    table: Tokens,
    rules: int,
    delimiter: Tokens,
    as_words: bool,
    copy_buffer: Bytes,
    code_points: Tokens,
    symbols: Tokens,
    start: int,
) -> tuple[int, int]:
    """Write a string's symbols to `symbols[start:]`. Return their count or a status code, and the word count.

    With `as_words`, each letter of an unspaced script is a word, so the output can be twice as long as the string.
    """
    _, size, encoding = view
    address, buffer_size = get_padded_buffer(view, copy_buffer)
    data = view_memory(address, buffer_size, np.uint8)
    count, spacing, flags = -1, (0, 0, 1), DEFAULT_FLAGS
    if rules & ASCII_PATH and encoding & (LATIN1 | UTF8):
        count, spacing, flags = _fold_ascii(data, size, rules, symbols, start)
    if count < 0:
        count = decode_string(data, size, encoding, delimiter, code_points)
        spacing, flags = _fold_with_table(code_points, count, table, rules, symbols, start)
        if not flags & KNOWN:
            return UNKNOWN_CHARACTER, 0
        if not flags & CONTEXT_FREE and encoding != NORMALISED and _is_unstable(code_points, count, table):
            return UNSTABLE_FORM, 0
        if not flags & KEPT:
            count = _remove_dropped(symbols, start, count, symbols, start)
    if spacing[1] | ~flags & (KEPT | UNPUNCTUATED):
        is_punctuated = not flags & UNPUNCTUATED
        count, spacing, has_detached_percent = _collapse_separators(table, symbols, start, count, is_punctuated)
        flags &= ~(UNITLESS * has_detached_percent)
    separator_count, _, after_separator = spacing
    if ~flags & (UNITLESS | SPACED):
        if not flags & UNITLESS:
            deleted_count = join_unit_signs(table, symbols, start, count)
            count, separator_count = count - deleted_count, separator_count - deleted_count
        if not flags & SPACED and (as_words or separator_count > after_separator):
            count, separator_count = separate_unspaced_letters(table, symbols, start, count, code_points, as_words)
            after_separator = to_signed(_remove_dropped(code_points, 0, count, symbols, start) == 0)
    write(symbols, start + count, SEPARATOR)
    return count + 1 - after_separator, separator_count + 1 - after_separator
