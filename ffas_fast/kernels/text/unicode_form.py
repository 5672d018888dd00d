"""NFC or NFKC (Unicode Standard Annex 15), for strings that cannot be folded one character at a time.

Each character is decomposed, marks are sorted by combining class, and pairs are composed again. The contextual rules of
`str.lower` are applied here too. This is a separate kernel, so it is compiled only for such text.
"""

import numpy as np

from ffas_fast.kernels.formats import NORMALISED
from ffas_fast.kernels.machine import to_signed
from ffas_fast.kernels.machine.memory import read, slice_array, view_as, view_memory, write
from ffas_fast.kernels.runtime import kernel
from ffas_fast.kernels.text import Integers, Tokens
from ffas_fast.kernels.text.character_table import (
    CASE_IGNORABLE,
    CASED,
    COMBINING_CLASS,
    COMPLETE_NUMBER,
    COMPOSES_BACKWARD,
    COMPOSITION_MULTIPLIER,
    COMPOSITION_SLOTS,
    COMPOSITIONS,
    DECOMPOSITIONS,
    DROPPED_AFTER_I,
    ENDS_NUMBER,
    FORMS_CHILLU,
    KEEPS_DOT,
    LENGTH_BITS,
    NUMERAL_STYLE,
    SEPARATOR,
    SIGMA,
    STARTS_NUMBER,
    get_traits,
)
from ffas_fast.kernels.text.decoding import decode_string, get_padded_buffer
from ffas_fast.kernels.views import read_view, write_view

# Hangul composes by arithmetic: a leading consonant with a vowel, and that syllable with a trailing consonant.
_SYLLABLES, _LEADING_JAMO, _VOWEL_JAMO, _TRAILING_JAMO = 0xAC00, 0x1100, 0x1161, 0x11A7
_LEADING_COUNT, _VOWEL_COUNT, _TRAILING_COUNT = 19, 21, 28

_FINAL_SIGMA, _DOT_ABOVE, _FIRST_CHILLU = 0x3C2, 0x307, 0xD7A
_CHILLU_CONSONANTS, _VIRAMA = (0xD23, 0xD28, 0xD30, 0xD32, 0xD33, 0xD15), 0xD4D
_SMALL_I = ord("i")
# Keeps the sort linear. The standard's stream-safe format allows 30 marks in a row.
_MAX_REORDERED_MARKS = 1024


@kernel(inline=True)
def _is_number_boundary(left_traits: int, right_traits: int) -> bool:
    """Return whether two adjacent characters belong to different numbers, which decomposition would join."""
    differ = (left_traits ^ right_traits) & NUMERAL_STYLE | right_traits & COMPLETE_NUMBER
    return (left_traits & ENDS_NUMBER > 0) & (right_traits & STARTS_NUMBER > 0) & (differ > 0)


@kernel(inline=True)
def _decompose_characters(table: Tokens, code_points: Tokens, count: int, decomposed: Tokens) -> int:
    """Write the decompositions in canonical order. Return their total length, or -1 if `decomposed` is too small."""
    end, previous_traits = 0, 0
    for index in range(count):
        code_point = read(code_points, index)
        decomposition = to_signed(read(table, DECOMPOSITIONS + code_point))
        length = max(decomposition & (1 << LENGTH_BITS) - 1, 1)
        if end + length + 1 > decomposed.size:
            return -1
        traits = get_traits(table, code_point)
        write(decomposed, end, SEPARATOR)
        end, previous_traits = end + _is_number_boundary(previous_traits, traits), traits
        for offset in range(length):
            component = read(table, (decomposition >> LENGTH_BITS) + offset) if decomposition else code_point
            combining_class, position = get_traits(table, component) & COMBINING_CLASS, end
            while combining_class and position > max(end - _MAX_REORDERED_MARKS, 0):
                if get_traits(table, read(decomposed, position - 1)) & COMBINING_CLASS <= combining_class:
                    break
                write(decomposed, position, read(decomposed, position - 1))
                position -= 1
            write(decomposed, position, component)
            end += 1
    return end


@kernel(inline=True)
def _find_composite(table: Tokens, first: int, second: int) -> int:
    """Return the code point that `first` and `second` compose to, or 0."""
    if 0 <= first - _LEADING_JAMO < _LEADING_COUNT and 0 <= second - _VOWEL_JAMO < _VOWEL_COUNT:
        return _SYLLABLES + ((first - _LEADING_JAMO) * _VOWEL_COUNT + second - _VOWEL_JAMO) * _TRAILING_COUNT
    if (
        0 <= first - _SYLLABLES < _LEADING_COUNT * _VOWEL_COUNT * _TRAILING_COUNT
        and 0 < second - _TRAILING_JAMO < _TRAILING_COUNT
    ):
        return 0 if (first - _SYLLABLES) % _TRAILING_COUNT else first + second - _TRAILING_JAMO
    slot = first + second * COMPOSITION_MULTIPLIER
    while True:
        offset = COMPOSITIONS + 3 * (slot & COMPOSITION_SLOTS - 1)
        if not read(table, offset) or (read(table, offset) == first and read(table, offset + 1) == second):
            return to_signed(read(table, offset + 2))
        slot += 1


@kernel(inline=True)
def _compose_characters(table: Tokens, decomposed: Tokens, count: int) -> int:
    """Compose each component with the last starter, unless a mark of its class or above lies between them."""
    end, starter, previous_class = 0, -1, 0
    for index in range(count):
        component = to_signed(read(decomposed, index))
        traits = get_traits(table, component)
        combining_class, composite = traits & COMBINING_CLASS, 0
        if traits & COMPOSES_BACKWARD and starter >= 0 and (starter == end - 1 or previous_class < combining_class):
            composite = _find_composite(table, to_signed(read(decomposed, starter)), component)
        if composite:
            write(decomposed, starter, composite)
        else:
            write(decomposed, end, component)
            starter, previous_class, end = starter if combining_class else end, combining_class, end + 1
    return end


@kernel(inline=True)
def _find_chillu(decomposed: Tokens, joiner_index: int) -> int:
    """Return the Malayalam chillu for the consonant, virama and joiner that end at `joiner_index`, or 0."""
    if joiner_index >= 2 and read(decomposed, joiner_index - 1) == _VIRAMA:
        for index, consonant in enumerate(_CHILLU_CONSONANTS):
            if read(decomposed, joiner_index - 2) == consonant:
                return _FIRST_CHILLU + index
    return 0


@kernel(inline=True)
def _apply_contextual_forms(table: Tokens, composed: Tokens, count: int, output: Tokens) -> int:
    """Copy `composed` to `output`, with final sigmas, chillus, and the dot of a lower-case İ kept or dropped.

    A capital sigma is final if a cased letter precedes it and none follows, skipping case-ignorable characters.
    """
    end, after_cased, sigma_index = 0, 0, -1
    for index in range(count):
        code_point = read(composed, index)
        traits = get_traits(table, code_point)
        if not traits & CASE_IGNORABLE:
            if sigma_index >= 0 and not traits & CASED:
                write(output, sigma_index, _FINAL_SIGMA)
            sigma_index = end if traits & SIGMA and after_cased else -1
            after_cased = traits & CASED
        write(output, end, code_point)
        end += 1
        if traits & KEEPS_DOT:
            write(output, end - 1, _SMALL_I)
            write(output, end, _DOT_ABOVE)
            end += 1
        elif traits & DROPPED_AFTER_I and index and read(composed, index - 1) == _SMALL_I:
            end -= 1
        chillu = _find_chillu(composed, index) if traits & FORMS_CHILLU else 0
        if chillu:
            end -= 2
            write(output, end - 1, chillu)
    if sigma_index >= 0:
        write(output, sigma_index, _FINAL_SIGMA)
    return end


@kernel
def normalise_strings(
    views: Integers, table: Tokens, delimiter: Tokens, scratch: Tokens, decomposed: Tokens, results: Tokens
) -> int:
    """Normalise the strings into `results` and point `views` there. Return their total length, or -1 on overflow.

    `scratch` holds twice the longest string, and `decomposed` is as large as `results`.
    """
    size = scratch.size // 2
    copy_buffer, code_points = view_as(slice_array(scratch, 0, size), np.uint8), slice_array(scratch, size, size)
    end = 0
    for row in range(len(views)):
        view = read_view(views, row)
        address, buffer_size = get_padded_buffer(view, copy_buffer)
        count = decode_string(view_memory(address, buffer_size, np.uint8), view[1], view[2], delimiter, code_points)
        count = _decompose_characters(table, code_points, count, slice_array(decomposed, 0, results.size - end))
        if count < 0:
            return -1
        count = _apply_contextual_forms(
            table, decomposed, _compose_characters(table, decomposed, count), slice_array(results, end, count)
        )
        write_view(views, row, (to_signed(results.ctypes.data) + 4 * end, count, NORMALISED))
        end += count
    return end
