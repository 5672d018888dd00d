"""The minimum-cost alignment of two word graphs, for transcripts with alternatives (as in NIST's sclite).

A graph has a row per node: its token, its predecessor and, where two paths join, its second predecessor. Node 0 is the
start, the last node is the end, and the nodes are in topological order.
"""

import numpy as np
from numpy.typing import NDArray

from ffas_fast.kernels.runtime import kernel
from ffas_fast.kernels.text import Integers

JOIN, NO_WORD = -1, -2
"""Tokens that are not words. A `NO_WORD` node costs 1, so that words win a tie."""

_UNREACHABLE = 1 << 62

type Move = tuple[int, int, int]
"""A cost, and the move's source node in each graph."""


@kernel(inline=True)
def _select_move(best: Move, table: Integers, row: int, column: int, cost: int) -> Move:
    total = table[row, column] + cost
    return (total, row, column) if total < best[0] else best


@kernel(inline=True)
def _find_best_move(
    reference: Integers, hypothesis: Integers, costs: tuple[int, int], table: Integers, row: int, column: int
) -> Move:
    """Among moves of equal cost, prefer the first alternative, then a hit or substitution, then an insertion."""
    substitution, gap = costs
    ref_token, above = reference[row, 0], reference[row, 1]
    hyp_token, left = hypothesis[column, 0], hypothesis[column, 1]
    best = _UNREACHABLE, 0, 0
    if row and ref_token == JOIN:
        return _select_move(_select_move(best, table, above, column, 0), table, reference[row, 2], column, 0)
    if column and hyp_token == JOIN:
        return _select_move(_select_move(best, table, row, left, 0), table, row, hypothesis[column, 2], 0)
    if row and column and ref_token != NO_WORD and hyp_token != NO_WORD:
        best = _select_move(best, table, above, left, 0 if ref_token == hyp_token else substitution)
    if column:
        best = _select_move(best, table, row, left, 1 if hyp_token == NO_WORD else gap)
    if row:
        best = _select_move(best, table, above, column, 1 if ref_token == NO_WORD else gap)
    return best


@kernel
def mark_optimal_paths(
    reference: Integers, hypothesis: Integers, costs: tuple[int, int], table: Integers, on_path: NDArray[np.bool_]
) -> None:
    """Set `on_path` for the optimal path's nodes: those of `reference`, then those of `hypothesis`.

    `costs` are the substitution cost and the gap cost.
    """
    for row in range(len(reference)):
        for column in range(len(hypothesis)):
            table[row, column] = (
                _find_best_move(reference, hypothesis, costs, table, row, column)[0] if row or column else 0
            )
    row, column = len(reference) - 1, len(hypothesis) - 1
    while row or column:
        on_path[row] = on_path[len(reference) + column] = True
        _, row, column = _find_best_move(reference, hypothesis, costs, table, row, column)
