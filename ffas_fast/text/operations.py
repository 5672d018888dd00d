"""The edit operations of a chunk of token pairs, in each tool's style: one line of letters for each pair."""

import functools
import math
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ffas_fast.batch.tokens import TokenPairs
from ffas_fast.errors import InputError
from ffas_fast.kernels.text import HYPOTHESIS_COUNT, REFERENCE_COUNT, alignment
from ffas_fast.kernels.text.long_pairs import measure_common_affixes, sweep_rows, trace_back_sweep
from ffas_fast.kernels.text.stripes import STRIPE_ROWS, SweepBuffers
from ffas_fast.text.levenshtein import compute_unit_distances

type Style = Literal["jiwer", "kaldi", "sclite"]

MAX_CELLS = 2 * 10**10
"""The limit for every style but the default. A pair has about its reference length times its error count."""

# The substitution cost, the gap cost, and the order of preference among moves of equal cost.
_RULES = {"jiwer": (1, 1, "DSI="), "kaldi": (1, 1, "IDS="), "sclite": (4, 3, "=SID"), "kaldi-sclite": (4, 3, "IDS=")}
# Above this cell count, the default style is faster on the bit-parallel kernels.
_SMALL_TABLE_CELLS = 30_000
_MAX_MOVES, _MAX_COSTS = 1 << 26, 1 << 29


def get_alignment_rules(style: str, merge_compounds: bool) -> alignment.AlignmentRules:
    """Return the kernel's rules for `style`. `"kaldi-sclite"` is kaldialign's `sclite_mode`, used only by `compat`."""
    if not isinstance(style, str) or style not in _RULES:
        raise InputError(f'style must be "jiwer", "kaldi" or "sclite", not {style!r}')
    return _build_alignment_rules(style, bool(merge_compounds))


@functools.cache
def _build_alignment_rules(style: str, merge_compounds: bool) -> alignment.AlignmentRules:
    if merge_compounds and style == "jiwer":
        style = "kaldi"  # jiwer does not merge compounds, so the results follow kaldialign
    substitution, gap, order = _RULES[style]
    keys = [4 * cost + order.index(move) for cost, move in zip((0, substitution, gap, gap), "=SDI", strict=True)]
    return alignment.AlignmentRules(keys[0], keys[1], keys[2], keys[3], int(style == "jiwer"), int(merge_compounds))


def align_chunk(pairs: TokenPairs, rules: alignment.AlignmentRules, first_index: int) -> NDArray[np.uint8]:
    """Return the chunk's lines as bytes, valid until `pairs` is released. Compounds need symbols as tokens."""
    if rules.merges_compounds:
        distances = pairs.distances[: pairs.count]
    else:
        distances = compute_unit_distances(pairs) if rules.trims_affixes else compute_unit_distances(pairs, MAX_CELLS)
    arguments = pairs.tokens, pairs.spans, distances, tuple(rules)
    max_cells = _SMALL_TABLE_CELLS if rules.trims_affixes else 32 * _SMALL_TABLE_CELLS
    start, skipped_count, costs_size = alignment.align_pairs(
        *arguments, max_cells, pairs.scratch, pairs.costs, pairs.moves, pairs.operations
    )
    if skipped_count and not rules.trims_affixes:
        moves, costs_size = np.empty(_MAX_MOVES, np.uint8), 0
        for _ in range(2):  # the first call only computes `costs_size`
            costs = np.empty(min(costs_size, _MAX_COSTS), np.int32)
            start, skipped_count, costs_size = alignment.align_pairs(
                *arguments, MAX_CELLS, pairs.scratch, costs, moves, pairs.operations
            )
    if not skipped_count:
        return pairs.operations[start:]
    lines = pairs.operations[start:].tobytes().split(b"\n")
    for pair, span in enumerate(pairs.spans[: pairs.count, :4].tolist()):
        if not lines[pair] and span[REFERENCE_COUNT] + span[HYPOTHESIS_COUNT]:
            if not rules.trims_affixes:
                raise InputError(
                    f"item {first_index + pair} is too long to align in this style; "
                    "split it, or use the default style without merge_compounds"
                )
            lines[pair] = _align_long_pair(pairs, *span, cost=int(distances[pair]), bound=math.inf)
    return np.frombuffer(bytearray(b"\n").join(lines), np.uint8)


def _align_long_pair(
    pairs: TokenPairs, ref_start: int, ref_count: int, hyp_start: int, hyp_count: int, *, cost: int, bound: float
) -> bytes:
    """Align by Hirschberg's algorithm, splitting exactly where jiwer does, since the split determines ties.

    `cost` is the pair's distance, and `bound` is the upper bound on it that jiwer has at this recursion level.
    """
    prefix, suffix = measure_common_affixes(pairs.tokens, ref_start, ref_count, hyp_start, hyp_count)
    ref_start, ref_count = ref_start + prefix, ref_count - prefix - suffix
    hyp_start, hyp_count = hyp_start + prefix, hyp_count - prefix - suffix
    reference, hypothesis = pairs.tokens[ref_start:][:ref_count], pairs.tokens[hyp_start:][:hyp_count]
    if min(ref_count, 2 * bound + 1) * hyp_count < 1 << 22 or ref_count < 65 or hyp_count < 10:
        middle = _sweep_and_trace_back(reference, hypothesis, cost, pairs)
    else:
        half, length_difference = hyp_count // 2, ref_count - hyp_count
        sweep = SweepBuffers.allocate(max(ref_count, hyp_count))
        forward_scores, backward_scores = np.full((2, ref_count + 1), cost + 1)
        sweep_rows(hypothesis[:half], reference, length_difference, cost, pairs.masks, sweep, forward_scores)
        reversed_pair = hypothesis[half:][::-1].copy(), reference[::-1].copy()
        sweep_rows(*reversed_pair, length_difference, cost, pairs.masks, sweep, backward_scores)
        split = int((forward_scores + backward_scores[::-1]).argmin())
        left_cost, right_cost = int(forward_scores[split]), cost - int(forward_scores[split])
        right_span = ref_start + split, ref_count - split, hyp_start + half, hyp_count - half
        middle = _align_long_pair(pairs, ref_start, split, hyp_start, half, cost=left_cost, bound=left_cost)
        middle += _align_long_pair(pairs, *right_span, cost=right_cost, bound=right_cost)
    return b"=" * prefix + middle + b"=" * suffix


def _sweep_and_trace_back(
    reference: NDArray[np.uint32], hypothesis: NDArray[np.uint32], cost: int, pairs: TokenPairs
) -> bytes:
    ref_count, hyp_count = len(reference), len(hypothesis)
    # No stripe is wider than the band of `cost` diagonals that crosses it, or than the table with its padding.
    step_count = (ref_count // STRIPE_ROWS + 1) * (min(cost, hyp_count) + STRIPE_ROWS + 32)
    sweep = SweepBuffers.allocate(max(ref_count, hyp_count), step_count)
    line, last_row = np.empty(ref_count + hyp_count, np.uint8), np.empty(hyp_count + 1, np.int64)
    sweep_rows(reference, hypothesis, hyp_count - ref_count, cost, pairs.masks, sweep, last_row)
    return line[trace_back_sweep(reference, hypothesis, sweep, line) :].tobytes()
