"""Alignments under any costs and tie-breaking rule, by dynamic programming and a backtrace.

A style gives each move a key: four times its cost, plus its rank among moves of equal cost. One minimum then yields
both a cell's cost and the move that reached it. Only the band of diagonals that the known edit distance allows is
filled. If the moves do not fit their buffer, the table is split into blocks of rows, and each block is filled again
from saved costs when the backtrace reaches it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ffas_fast.kernels.machine import to_signed
from ffas_fast.kernels.machine.cpython import check_interrupt
from ffas_fast.kernels.machine.memory import read, slice_array, write
from ffas_fast.kernels.runtime import kernel
from ffas_fast.kernels.text import Bytes, Integers, Tokens
from ffas_fast.kernels.text.character_table import SEPARATOR
from ffas_fast.kernels.text.spans import count_common_affixes, count_common_prefix, read_span

HIT, SUBSTITUTION, DELETION, INSERTION = b"=SDI"
JOINED_REFERENCE, JOINED_HYPOTHESIS = b"di"
"""After a hit: one more word of that sequence belongs to the same compound."""
LINE_END = ord("\n")

_COMPOUND = 4
_UNREACHABLE = 1 << 30

Costs = NDArray[np.int32]


class AlignmentRules(NamedTuple):
    hit: int
    substitution: int
    deletion: int
    insertion: int
    trims_affixes: int
    """Whether common affixes are hits before any tie is broken."""
    merges_compounds: int
    """Whether adjacent words may be concatenated to match one word. The tokens are then symbols."""


class _Table(NamedTuple):
    reference: Tokens
    hypothesis: Tokens
    min_diagonal: int
    max_diagonal: int
    """The range of diagonals to fill, as column minus row."""
    band_width: int
    """The maximum number of cells in a row."""
    cost_row_count: int
    """The number of cost rows in the ring buffer, a power of two."""


@kernel(inline=True)
def consumes_reference(operation: int) -> bool:
    """Return whether an operation consumes a reference token."""
    return (operation != INSERTION) & (operation != JOINED_HYPOTHESIS)


@kernel(inline=True)
def consumes_hypothesis(operation: int) -> bool:
    return (operation != DELETION) & (operation != JOINED_REFERENCE)


@kernel(inline=True)
def _find_word_ends(symbols: Tokens, start: int, count: int, ends: Tokens) -> tuple[Tokens, int]:
    """Return the index of each word's last symbol, and the length of the longest word."""
    word_count, max_length, previous = 0, 0, start - 1
    for index in range(start, start + count):
        if index + 1 == start + count or read(symbols, index + 1) == SEPARATOR:
            write(ends, word_count, index)
            word_count, max_length, previous = word_count + 1, max(max_length, index - previous), index + 1
    return slice_array(ends, 0, word_count), max_length


@kernel(inline=True)
def _match_compound(symbols: Tokens, ref_index: int, hyp_index: int, ref_start: int, hyp_start: int) -> tuple[int, int]:
    """Return how many words, ending at `ref_index` and `hyp_index`, are equal when concatenated.

    One of the two counts is 1, or both are 0 if there is no match.
    """
    ref_words = hyp_words = 1
    while read(symbols, ref_index) == read(symbols, hyp_index):
        ref_index, hyp_index = ref_index - 1, hyp_index - 1
        ref_ended = ref_index < ref_start or read(symbols, ref_index) == SEPARATOR
        hyp_ended = hyp_index < hyp_start or read(symbols, hyp_index) == SEPARATOR
        if ref_ended and hyp_ended:
            return ref_words, hyp_words
        ref_index, ref_words = ref_index - ref_ended, ref_words + ref_ended
        hyp_index, hyp_words = hyp_index - hyp_ended, hyp_words + hyp_ended
        if ref_index < ref_start or hyp_index < hyp_start or min(ref_words, hyp_words) > 1:
            break
    return 0, 0


@kernel(inline=True)
def _fill_row_block(
    table: _Table,
    top: int,
    height: int,
    rules: AlignmentRules,
    symbols: Tokens,
    symbol_starts: tuple[int, int],
    costs: Costs,
    moves: Bytes,
) -> None:
    stride = table.hypothesis.size + 2
    for row in range(top + 1, min(top + height, table.reference.size) + 1):
        above, current = ((row - 1) & (table.cost_row_count - 1)) * stride, (row & (table.cost_row_count - 1)) * stride
        first_column = max(row + table.min_diagonal, 1)
        last_column = min(row + table.max_diagonal, table.hypothesis.size)
        ref_token, move_offset = read(table.reference, row - 1), (row - 1 - top) * table.band_width - first_column
        cost = row * (rules.deletion & ~3) if first_column == 1 else _UNREACHABLE
        write(costs, current + first_column - 1, cost)
        for column in range(first_column, last_column + 1):
            hyp_token = read(table.hypothesis, column - 1)
            word_counts = 0, 0
            if rules.merges_compounds:
                word_counts = _match_compound(symbols, to_signed(ref_token), to_signed(hyp_token), *symbol_starts)
            is_hit = word_counts[0] * word_counts[1] == 1 if rules.merges_compounds else ref_token == hyp_token
            diagonal_key = read(costs, above + column - 1) + (rules.hit if is_hit else rules.substitution)
            key = min(cost + rules.insertion, min(diagonal_key, read(costs, above + column) + rules.deletion))
            cost, move = key & ~3, key & 3
            if word_counts[0] * word_counts[1] > 1:
                compound_cost = read(
                    costs, ((row - word_counts[0]) & (table.cost_row_count - 1)) * stride + column - word_counts[1]
                )
                if compound_cost < cost:
                    cost, move = compound_cost, _COMPOUND
            write(costs, current + column, cost)
            write(moves, move_offset + column, move)
        write(costs, current + last_column + 1, _UNREACHABLE)


@kernel(inline=True)
def _prepend_operations(operations: Bytes, start: int, operation: int, count: int) -> int:
    for index in range(start - count, start):
        write(operations, index, operation)
    return start - count


@kernel(inline=True)
def _trace_back(
    table: _Table,
    rules: AlignmentRules,
    symbols: Tokens,
    symbol_starts: tuple[int, int],
    costs: Costs,
    moves: Bytes,
    operations: Bytes,
    start: int,
) -> int:
    """Write the table's operations before `operations[start]`, and return their start index."""
    row, column = table.reference.size, table.hypothesis.size
    height, state_size = moves.size // table.band_width, table.cost_row_count * (column + 2)
    for index in range(min(table.max_diagonal, column) + 2):
        write(costs, index, index * (rules.insertion & ~3))
    block = -1
    while row and column:
        while not block * height < row <= (block + 1) * height:
            forward = row > block * height
            block = block + 1 if forward else (row - 1) // height
            if table.reference.size > height:
                check_interrupt()
                for index in range(state_size):
                    saved_index = (block + 1) * state_size + index
                    write(costs, saved_index if forward else index, read(costs, index if forward else saved_index))
            _fill_row_block(table, block * height, height, rules, symbols, symbol_starts, costs, moves)
        move = read(moves, (row - 1 - block * height) * table.band_width + column - max(row + table.min_diagonal, 1))
        if move == rules.deletion & 3:
            start, row = _prepend_operations(operations, start, DELETION, 1), row - 1
        elif move == rules.insertion & 3:
            start, column = _prepend_operations(operations, start, INSERTION, 1), column - 1
        else:
            rows = columns = 1
            if move == _COMPOUND:
                ends = to_signed(read(table.reference, row - 1)), to_signed(read(table.hypothesis, column - 1))
                rows, columns = _match_compound(symbols, *ends, *symbol_starts)
                joined = JOINED_REFERENCE if rows > 1 else JOINED_HYPOTHESIS
                start = _prepend_operations(operations, start, joined, rows * columns - 1)
            start = _prepend_operations(operations, start, SUBSTITUTION if move == rules.substitution & 3 else HIT, 1)
            row, column = row - rows, column - columns
    return _prepend_operations(operations, start, DELETION if row else INSERTION, row + column)


@kernel
def align_pairs(
    tokens: Tokens,
    spans: Integers,
    distances: Integers,
    keys: tuple[int, ...],
    max_cells: int,
    word_ends: Tokens,
    costs: Costs,
    moves: Bytes,
    operations: Bytes,
) -> tuple[int, int, int]:
    """Write each pair's operations and a `LINE_END`, right-aligned in `operations`.

    `distances` are unit-cost distances, and `keys` is an `AlignmentRules`. A pair is skipped if it has more than
    `max_cells` cells to fill, or if `costs` is too small. Returns the start index of the operations, the number of
    skipped pairs, and the size of `costs` that the pairs within `max_cells` require.
    """
    rules, start, skipped_count, required_size = AlignmentRules(*keys), operations.size, 0, 0
    for pair in range(distances.size - 1, -1, -1):
        start = _prepend_operations(operations, start, LINE_END, 1)
        ref_start, ref_count, hyp_start, hyp_count = read_span(spans, pair)
        prefix = suffix = 0
        if rules.trims_affixes:
            prefix, suffix = count_common_affixes(tokens, ref_start, ref_count, hyp_start, hyp_count)
        reference = slice_array(tokens, ref_start + prefix, ref_count - prefix - suffix)
        hypothesis = slice_array(tokens, hyp_start + prefix, hyp_count - prefix - suffix)
        # The optimal path costs no more than the unit-cost path, which bounds its number of gaps.
        max_gaps, cost_row_count = read(distances, pair) * (rules.substitution >> 2) // (rules.deletion >> 2), 2
        if rules.merges_compounds:
            reference, _ = _find_word_ends(tokens, ref_start, ref_count, word_ends)
            hypothesis, max_word_length = _find_word_ends(
                tokens, hyp_start, hyp_count, slice_array(word_ends, ref_count, hyp_count)
            )
            is_equal = (
                ref_count == hyp_count and count_common_prefix(tokens, ref_start, hyp_start, ref_count) == ref_count
            )
            max_gaps = 0 if is_equal else reference.size + hypothesis.size
            while cost_row_count <= min(max_word_length, reference.size):
                cost_row_count *= 2
        if max_gaps == 0:
            start = _prepend_operations(operations, start, HIT, prefix + reference.size + suffix)
            continue
        length_difference = hypothesis.size - reference.size
        slack = (max_gaps - abs(length_difference)) // 2
        band_width = min(abs(length_difference) + 2 * slack, hypothesis.size) + 1
        cell_count = reference.size * band_width
        block_count = 0 if cell_count <= moves.size else reference.size // max(moves.size // band_width, 1) + 1
        costs_size = (block_count + 1) * cost_row_count * (hypothesis.size + 2) if cell_count <= max_cells else -1
        required_size = max(required_size, costs_size)
        if not 0 <= costs_size <= costs.size:
            skipped_count += 1
            continue
        table = _Table(
            reference,
            hypothesis,
            min(length_difference, 0) - slack,
            max(length_difference, 0) + slack,
            band_width,
            cost_row_count,
        )
        start = _prepend_operations(operations, start, HIT, suffix)
        start = _trace_back(table, rules, tokens, (ref_start, hyp_start), costs, moves, operations, start)
        start = _prepend_operations(operations, start, HIT, prefix)
    return start, skipped_count, required_size


@kernel
def count_operations(operations: Bytes, counts: Integers) -> None:
    """Fill the rows of `counts` with each line's hits, substitutions, deletions and insertions."""
    index = 0
    for pair in range(len(counts)):
        hits = substitutions = deletions = insertions = 0
        while True:
            operation = read(operations, index)
            index += 1
            if operation == LINE_END:
                break
            hits += (operation == HIT) | (operation == JOINED_REFERENCE)
            substitutions += operation == SUBSTITUTION
            deletions += operation == DELETION
            insertions += operation == INSERTION
        for column, count in enumerate((hits, substitutions, deletions, insertions)):
            write(counts, 4 * pair + column, count)
