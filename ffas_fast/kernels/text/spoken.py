"""The rules of the "spoken" normaliser that depend on a character's neighbours. They operate on folded symbols."""

from typing import Any

from ffas_fast.kernels.machine import to_signed
from ffas_fast.kernels.machine.lanes import pack_bits
from ffas_fast.kernels.machine.memory import read, write
from ffas_fast.kernels.runtime import kernel
from ffas_fast.kernels.text import Tokens
from ffas_fast.kernels.text.character_table import (
    DIGIT,
    LETTER,
    MARK,
    PUNCTUATION,
    SEPARATOR,
    UNIT_SIGN,
    UNSPACED_LETTER,
    get_traits,
)

MAX_TAG_LENGTH = 200
"""In characters between the brackets. Without a limit, two unrelated brackets could delete minutes of a transcript."""

APOSTROPHE, BACKTICK, PERCENT, LEFT_ANGLE, LEFT_SQUARE = b"'`%<["
_MINUS, _POINT, _COMMA, _COLON, _SLASH, _EXCLAMATION, _QUESTION, _SMALL_I, _SMALL_L, _SMALL_N = b"-.,:/!?iln"
_MIDDLE_DOT = 0xB7
_UNK_TOKEN, _SPACE_TOKEN = tuple(b"<unk>"), tuple(b"<space>")


@kernel(inline=True)
def classify_punctuation(block: Any, following: Any) -> tuple[int, int]:
    """Return bit masks of the symbols that always become separators, and of those that need the scalar rules.

    Most punctuation ends a phrase or is an apostrophe between letters. The character table maps all punctuation to
    ASCII or to the middle dot.
    """
    is_phrase_end = (block == _COMMA) | (block == _POINT) | (block == _EXCLAMATION) | (block == _QUESTION)
    letters = pack_bits(block - 0x61 < 26)
    in_word = pack_bits((block == APOSTROPHE) & (following - 0x61 < 26)) & letters << 1
    non_digits = pack_bits((block <= _MIDDLE_DOT) & (block - 0x30 > 9))
    return pack_bits(is_phrase_end & (following == SEPARATOR)), non_digits & ~(letters | in_word)


@kernel(inline=True)
def follows_dropped_g(previous_block: Any, block: Any, lane_index: int) -> bool:
    """Return whether an ASCII letter and "in" precede this lane of two consecutive 16-lane vectors.

    The apostrophe of "mornin'" stands for a letter. LibriSpeech's published error counts treat it as part of the word.
    """
    letters = pack_bits(previous_block - 0x61 < 26) | pack_bits(block - 0x61 < 26) << 16
    i_mask = pack_bits(previous_block == _SMALL_I) | pack_bits(block == _SMALL_I) << 16
    n_mask = pack_bits(previous_block == _SMALL_N) | pack_bits(block == _SMALL_N) << 16
    return bool((letters << 3 & i_mask << 2 & n_mask << 1) >> (16 + lane_index) & 1)


@kernel(inline=True)
def _match_token(symbols: Tokens, start: int, token: tuple[int, ...]) -> int:
    """Return the length of `token` if it occurs at `start`, and otherwise 0."""
    for offset, symbol in enumerate(token):
        if read(symbols, start + offset) != symbol:
            return 0
    return len(token)


@kernel(inline=True)
def find_special_token_end(symbols: Tokens, start: int) -> int:
    """Return the index after the `<unk>` or `<space>` at `start`, or 0 if neither is there."""
    length = _match_token(symbols, start, _UNK_TOKEN) + _match_token(symbols, start, _SPACE_TOKEN)
    return start + length if length else 0


@kernel(inline=True)
def _is_word_boundary(table: Tokens, symbol: int) -> bool:
    traits = get_traits(table, symbol)
    is_unspaced = (traits & (UNSPACED_LETTER | MARK) > 0) & (traits & LETTER == 0)
    return (symbol == SEPARATOR) | (symbol == LEFT_ANGLE) | (traits & PUNCTUATION > 0) | is_unspaced


@kernel(inline=True)
def find_tag_end(table: Tokens, symbols: Tokens, before: int, start: int, stop: int) -> int:
    """Return the index after the tag whose opening bracket is at `start`, or 0 if the bracket opens no tag.

    `before` is the symbol that precedes the bracket, and `symbols[stop]` is a separator.
    """
    opening = read(symbols, start)
    if read(symbols, start + 1) == SEPARATOR:
        return 0
    closing, last = opening + 2, min(stop - 1, start + MAX_TAG_LENGTH + 1)  # in ASCII, 2 apart for both bracket types
    index, has_space = start + 1, False
    while index < last and read(symbols, index) != closing and read(symbols, index) != opening:
        has_space |= read(symbols, index) == SEPARATOR
        index += 1
    if read(symbols, index) != closing:
        return 0
    if has_space and opening == LEFT_ANGLE:
        ends_word = read(symbols, index - 1) != SEPARATOR and _is_word_boundary(
            table, to_signed(read(symbols, index + 1))
        )
        return index + 1 if ends_word and _is_word_boundary(table, before) else 0
    return index + 1


@kernel(inline=True)
def is_separating_punctuation(table: Tokens, symbols: Tokens, before: int, index: int) -> bool:
    """Return whether `symbols[index]` is punctuation that is no part of a word or a number."""
    symbol, after = read(symbols, index), read(symbols, index + 1)
    left, right = get_traits(table, before), get_traits(table, after)
    in_word = ((symbol == APOSTROPHE) | (symbol == BACKTICK)) & (left & right & LETTER > 0)
    in_word |= (symbol == _MIDDLE_DOT) & (before == _SMALL_L) & (after == _SMALL_L)  # Catalan's l·l
    in_number = ((symbol == _COMMA) | (symbol == _COLON) | (symbol == _SLASH)) & (left & right & DIGIT > 0)
    # After a letter or another point, a point ends an abbreviation or an ellipsis.
    in_number |= (symbol == _POINT) & (right & DIGIT > 0) & (left & LETTER == 0) & (before != _POINT)
    if (symbol == _MINUS) & (left & (LETTER | DIGIT | UNIT_SIGN) == 0) & (before != _MINUS):
        in_number = get_traits(table, read(symbols, index + 1 + (after == _POINT))) & DIGIT > 0
    is_chevron = (symbol == LEFT_ANGLE) & ((before == LEFT_ANGLE) | (after == LEFT_ANGLE))
    return bool(is_chevron | (get_traits(table, symbol) & PUNCTUATION > 0) & ~(in_word | in_number))


@kernel(inline=True)
def join_unit_signs(table: Tokens, symbols: Tokens, start: int, count: int) -> int:
    """Delete each separator between a digit and a unit sign such as %, and return how many were deleted.

    A sign before a digit is a prefix of that number, as in the Turkish "%5", and keeps its separator.
    """
    write(symbols, start + count, SEPARATOR)
    end, after_digit = start, False
    for index in range(start, start + count):
        symbol = read(symbols, index)
        is_deleted = False
        if symbol == SEPARATOR and after_digit and get_traits(table, read(symbols, index + 1)) & UNIT_SIGN:
            is_deleted = get_traits(table, read(symbols, index + 2)) & DIGIT == 0
        write(symbols, end, symbol)
        end, after_digit = end + (not is_deleted), get_traits(table, symbol) & DIGIT > 0
    return start + count - end


@kernel(inline=True)
def separate_unspaced_letters(
    table: Tokens, symbols: Tokens, start: int, count: int, output: Tokens, as_words: bool
) -> tuple[int, int]:
    """Put a separator on each side of every unspaced letter with its marks if `as_words`, and otherwise none.

    `output` gets no trailing separator. Returns its length and its separator count.
    """
    end, separator_count, after_separator, in_letter = 0, 0, 0, 0
    for index in range(start, start + count):
        symbol = read(symbols, index)
        if symbol == SEPARATOR:
            after_separator = 1
            continue
        traits = get_traits(table, symbol)
        starts_letter = to_signed(traits & UNSPACED_LETTER > 0)
        continues_letter = in_letter & to_signed(traits & MARK > 0) & ~after_separator
        beside_letter = starts_letter | in_letter & ~continues_letter
        needs_separator = (
            after_separator | beside_letter if as_words else after_separator & ~beside_letter
        ) & to_signed(end > 0)
        write(output, end, SEPARATOR)
        write(output, end + needs_separator, symbol)
        end, separator_count = end + needs_separator + 1, separator_count + needs_separator
        after_separator, in_letter = 0, starts_letter | continues_letter
    return end, separator_count
