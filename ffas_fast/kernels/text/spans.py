"""A pair's row of spans, and the common affixes that a span may exclude.

Common affixes cost no edits, and they are most of a typical hypothesis.
"""

from ffas_fast.kernels.machine.lanes import count_leading_zeros, count_trailing_zeros, pack_bits
from ffas_fast.kernels.machine.memory import load, read, write
from ffas_fast.kernels.runtime import kernel
from ffas_fast.kernels.text import (
    HYPOTHESIS_COUNT,
    HYPOTHESIS_START,
    REFERENCE_COUNT,
    REFERENCE_START,
    REFERENCE_TOTAL,
    SPAN_FIELDS,
    Integers,
    Tokens,
)

_LANES = 16


@kernel(inline=True)
def write_span(
    spans: Integers, pair: int, ref_start: int, ref_count: int, hyp_start: int, hyp_count: int, ref_total: int
) -> None:
    offset = SPAN_FIELDS * pair
    write(spans, offset + REFERENCE_START, ref_start)
    write(spans, offset + REFERENCE_COUNT, ref_count)
    write(spans, offset + HYPOTHESIS_START, hyp_start)
    write(spans, offset + HYPOTHESIS_COUNT, hyp_count)
    write(spans, offset + REFERENCE_TOTAL, ref_total)


@kernel(inline=True)
def read_span(spans: Integers, pair: int) -> tuple[int, int, int, int]:
    """Return the start and count of the reference's tokens, then those of the hypothesis."""
    offset = SPAN_FIELDS * pair
    ref_start, ref_count = read(spans, offset + REFERENCE_START), read(spans, offset + REFERENCE_COUNT)
    return ref_start, ref_count, read(spans, offset + HYPOTHESIS_START), read(spans, offset + HYPOTHESIS_COUNT)


@kernel(inline=True)
def count_common_prefix(tokens: Tokens, first_start: int, second_start: int, max_length: int) -> int:
    """Count the equal tokens from `first_start` and `second_start` on, up to `max_length`."""
    length = 0
    while length < max_length:
        differences = pack_bits(
            load(tokens, first_start + length, _LANES) != load(tokens, second_start + length, _LANES)
        )
        if differences:
            length += count_trailing_zeros(differences)
            break
        length += _LANES
    return min(length, max_length)


@kernel(inline=True)
def count_common_suffix(tokens: Tokens, first_end: int, second_end: int, max_length: int) -> int:
    """Count the equal tokens before `first_end` and `second_end`, up to `max_length`."""
    length = 0
    while length < max_length:
        length += _LANES
        differences = pack_bits(load(tokens, first_end - length, _LANES) != load(tokens, second_end - length, _LANES))
        if differences:
            length -= 64 - count_leading_zeros(differences)
            break
    return min(length, max_length)


@kernel(inline=True)
def count_common_affixes(
    tokens: Tokens, ref_start: int, ref_count: int, hyp_start: int, hyp_count: int
) -> tuple[int, int]:
    """Return the length of the longest common prefix, and of the longest common suffix of the remaining tokens."""
    max_length = min(ref_count, hyp_count)
    prefix = count_common_prefix(tokens, ref_start, hyp_start, max_length)
    return prefix, count_common_suffix(tokens, ref_start + ref_count, hyp_start + hyp_count, max_length - prefix)
