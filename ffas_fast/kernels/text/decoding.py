"""Decoding of a string view to code points."""

import numpy as np

from ffas_fast.kernels.formats import ADDRESS, FORMAT, LATIN1, LENGTH, NORMALISED, UCS2, UCS4, UTF8, View
from ffas_fast.kernels.machine import to_signed
from ffas_fast.kernels.machine.lanes import convert, select
from ffas_fast.kernels.machine.memory import are_bytes_equal, load, read, store, view_as, write
from ffas_fast.kernels.runtime import kernel
from ffas_fast.kernels.text import Bytes, Tokens
from ffas_fast.kernels.text.character_table import DELIMITER, SYMBOL_MASK
from ffas_fast.kernels.views import OVERRUN, ensure_overrun

_LANES = 16


@kernel(inline=True)
def count_bytes(view: View) -> int:
    _, size, encoding = view
    return size if encoding == UTF8 else size * min(encoding, UCS4)


@kernel(inline=True)
def are_strings_equal(first: View, second: View) -> bool:
    same_layout = first[LENGTH] == second[LENGTH] and first[FORMAT] == second[FORMAT]
    return same_layout and are_bytes_equal(first[ADDRESS], second[ADDRESS], count_bytes(first))


@kernel(inline=True)
def get_padded_buffer(view: View, copy_buffer: Bytes) -> tuple[int, int]:
    """Return the address and size of the string's bytes, including `OVERRUN` trailing bytes that are safe to read."""
    return ensure_overrun(view[ADDRESS], count_bytes(view), copy_buffer), count_bytes(view) + OVERRUN


@kernel(inline=True)
def decode_code_units(data: Bytes, size: int, encoding: int, code_points: Tokens) -> int:
    """Write the code points of `size` code units, and return their count."""
    if encoding != UTF8:
        index = 0
        while index < size:
            if encoding == LATIN1:
                store(code_points, index, convert(load(data, index, _LANES), np.uint32))
            elif encoding == UCS2:
                store(code_points, index, convert(load(view_as(data, np.uint16), index, _LANES), np.uint32))
            else:
                store(code_points, index, min(load(view_as(data, np.uint32), index, _LANES), DELIMITER))
            index += _LANES
        return size
    count, code_point = 0, 0
    for index in range(size):
        # Without branches or look-ahead, mixed scripts cost no extra time and invalid bytes cause no overrun.
        byte = to_signed(read(data, index))
        is_continuation = byte & 0xC0 == 0x80
        payload = byte & (0x7F >> (0x4322_1111_0000_0000 >> (byte >> 4 << 2) & 7))
        code_point = (code_point << 6 & SYMBOL_MASK if is_continuation else 0) | payload
        count += not is_continuation
        write(code_points, max(count - 1, 0), min(code_point, DELIMITER - 1))
    return count


@kernel(inline=True)
def _mark_delimiters(code_points: Tokens, count: int, delimiter: Tokens) -> int:
    """Replace each occurrence of `delimiter` with one `DELIMITER`, like `str.split`. Return the new count."""
    end, index, size = 0, 0, delimiter.size
    if size == 1:
        for offset in range(0, count, _LANES):
            block = load(code_points, offset, _LANES)
            store(code_points, offset, select(block == read(delimiter, 0), DELIMITER, block))
        return count
    while index < count:
        match_length = 0
        while (
            match_length < size
            and index + match_length < count
            and read(code_points, index + match_length) == read(delimiter, match_length)
        ):
            match_length += 1
        write(code_points, end, DELIMITER if match_length == size else to_signed(read(code_points, index)))
        end += 1
        index += size if match_length == size else 1
    return end


@kernel(inline=True)
def decode_string(data: Bytes, size: int, encoding: int, delimiter: Tokens, code_points: Tokens) -> int:
    """Write the string's code points with its delimiters marked, and return their count."""
    count = decode_code_units(data, size, encoding, code_points)
    return _mark_delimiters(code_points, count, delimiter) if delimiter.size and encoding != NORMALISED else count
