"""Kernels that replace the Python steps of a small call, each of which would take longer than the computation."""

import numpy as np

from ffas_fast.kernels.formats import FORMAT, LENGTH
from ffas_fast.kernels.machine.cpython import view_string
from ffas_fast.kernels.machine.memory import allocate_stack, read, slice_array, view_memory
from ffas_fast.kernels.runtime import kernel
from ffas_fast.kernels.text import MARGIN, REFERENCE_TOTAL, SPAN_FIELDS, Integers, Masks
from ffas_fast.kernels.text.decoding import are_strings_equal, decode_code_units, get_padded_buffer
from ffas_fast.kernels.text.short_pairs import MAX_SHORT_LENGTH, TOO_LONG, compute_short_distances
from ffas_fast.kernels.text.spans import count_common_affixes, write_span

_CAPACITY = 2 * MAX_SHORT_LENGTH + 2 * MARGIN
_COPY_BUFFER_BYTES = 4 * _CAPACITY


@kernel(hold_gil=True)
def compute_string_distance(reference_id: int, hypothesis_id: int, masks: Masks, stream: Masks) -> int:
    """Return the unit-cost distance of two strings given by `id`, or `TOO_LONG` if one exceeds `MAX_SHORT_LENGTH`."""
    ref_view, hyp_view = view_string(reference_id), view_string(hypothesis_id)
    if max(ref_view[LENGTH], hyp_view[LENGTH]) > MAX_SHORT_LENGTH:
        return TOO_LONG
    if are_strings_equal(ref_view, hyp_view):
        return 0
    tokens, copy_buffer = allocate_stack(_CAPACITY, np.uint32), allocate_stack(_COPY_BUFFER_BYTES, np.uint8)
    end = MARGIN
    for view in ref_view, hyp_view:
        address, buffer_size = get_padded_buffer(view, copy_buffer)
        end += decode_code_units(
            view_memory(address, buffer_size, np.uint8),
            view[LENGTH],
            view[FORMAT],
            slice_array(tokens, end, _CAPACITY - end),
        )
    hyp_start = MARGIN + ref_view[LENGTH]
    prefix, suffix = count_common_affixes(tokens, MARGIN, ref_view[LENGTH], hyp_start, hyp_view[LENGTH])
    span, distance, affix_length = allocate_stack(SPAN_FIELDS, np.int64), allocate_stack(1, np.int64), prefix + suffix
    write_span(
        span,
        0,
        MARGIN + prefix,
        ref_view[LENGTH] - affix_length,
        hyp_start + prefix,
        hyp_view[LENGTH] - affix_length,
        0,
    )
    compute_short_distances(tokens, span, 1, masks, stream, distance)
    return int(read(distance, 0))


@kernel(hold_gil=True)
def sum_edits_and_lengths(distances: Integers, spans: Integers, pair_count: int) -> tuple[int, int]:
    """Return the sum of the pairs' distances and the sum of their reference lengths."""
    edits = length = 0
    for pair in range(pair_count):
        edits, length = edits + read(distances, pair), length + read(spans, SPAN_FIELDS * pair + REFERENCE_TOTAL)
    return edits, length
