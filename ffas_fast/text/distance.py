"""Edit distance between token sequences."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ffas_fast.batch.sequences import fill_sequence_pair, map_sequences, parse_sequence_pair
from ffas_fast.batch.tokens import TokenPairs, acquire_pairs
from ffas_fast.errors import InputError
from ffas_fast.kernels.text.small_calls import compute_string_distance
from ffas_fast.text.levenshtein import compute_distances

_UNIT_COSTS = 1, 1, 1
_COST_LIMIT = 2**31


def edit_distance(
    reference: Any,
    hypothesis: Any,
    *,
    reference_lengths: ArrayLike | None = None,
    hypothesis_lengths: ArrayLike | None = None,
    padding: int | str | None = None,
    costs: Sequence[int] = _UNIT_COSTS,
    threads: int | None = None,
) -> Any:
    """The minimum cost of editing each reference into its hypothesis. Tokens are compared exactly, as given.

    Args:
        reference: A padded `(batch, length)` integer array or tensor, or a list of sequences; either gives
            an int64 array. Or one string or one sequence of tokens, such as a list of words, which gives an int.
        hypothesis: The same, for the same number of items.
        reference_lengths: The length of each reference without its padding.
        hypothesis_lengths: The length of each hypothesis without its padding.
        padding: A token, such as -100. In both arguments, a row ends just before the first one, so pad on the right.
        costs: The costs of a substitution, a deletion and an insertion, as non-negative integers.
        threads: `None` uses the cores that this process may use.

    Costs go up to `2**31 - 1`. Unequal costs fill the table cell by cell, and take longer.

    >>> edit_distance("kitten", "sitting")
    3
    >>> edit_distance([[1, 2, 3], [4]], [[1, 3], [5, 6]], costs=(4, 3, 3))
    array([3, 7])
    >>> edit_distance([[1, 2, -100], [4, 5, 6]], [[1, 2], [4, -100]], padding=-100)
    array([0, 2])
    """
    if (
        type(reference) is type(hypothesis) is str
        and costs is _UNIT_COSTS
        and reference_lengths is hypothesis_lengths is padding is threads is None
    ):
        pairs = acquire_pairs()
        distance = compute_string_distance(id(reference), id(hypothesis), pairs.masks, pairs.stream)
        pairs.release()
        if distance >= 0:
            return distance
    checked_costs = _validate_costs(costs)
    if (
        reference_lengths is hypothesis_lengths is padding is None
        and threads is None
        and _is_one_sequence(reference)
        and _is_one_sequence(hypothesis)
    ):
        pairs = acquire_pairs()
        fill_sequence_pair(pairs, list(reference), list(hypothesis), True)
        distance = compute_distances(pairs, checked_costs).item()
        pairs.release()
        return distance
    references, hypotheses = parse_sequence_pair(reference, hypothesis, reference_lengths, hypothesis_lengths, padding)
    distances = np.empty(len(references.lengths), np.int64)

    def measure_chunk(pairs: TokenPairs, chunk: slice) -> None:
        distances[chunk] = compute_distances(pairs, checked_costs)

    map_sequences(
        measure_chunk, references, hypotheses, threads, cells_per_token=256 if len(set(checked_costs)) == 1 else 4
    )
    return distances if references.is_batch else distances.item()


def _is_one_sequence(value: Any) -> bool:
    """Return whether `value` is a short built-in sequence of `str` or `int`, which needs no further validation."""
    return type(value) in (str, list, tuple) and 0 < len(value) < 1000 and type(value[0]) in (str, int)


def _validate_costs(costs: object) -> tuple[int, int, int]:
    if costs is _UNIT_COSTS:
        return _UNIT_COSTS
    values = list(costs) if isinstance(costs, Sequence | np.ndarray) else []
    if len(values) != 3 or not all(isinstance(cost, Integral) and 0 <= int(cost) < _COST_LIMIT for cost in values):
        raise InputError(
            "costs must be three integers from 0 to 2**31 - 1, for a substitution, a deletion and an "
            f"insertion, not {costs!r}"
        )
    return int(values[0]), int(values[1]), int(values[2])
