"""Joining by id: the one implementation for transcripts, audio listings and saved results."""

from collections import Counter
from collections.abc import Sequence
from itertools import repeat
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ffas_fast.errors import InputError
from ffas_fast.io.files import format_excerpt
from ffas_fast.io.options import Missing

type Rows = NDArray[np.int64]

_BLOCK_SIZE = 256


class IdSource(NamedTuple):
    name: str
    """The path or parameter name, for messages."""
    ids: Sequence[str]
    lines: Sequence[int] | None = None
    """Each id's line number, for messages."""
    advice: str = ""
    """Appended to the message if an id repeats or none matches, which suggests that the ids were misread."""
    keys: Sequence[str] | None = None
    """What to compare instead of `ids`, such as their case-folded forms."""


class Join(NamedTuple):
    """Both lists have an entry for each source. The joined items are in the first source's order."""

    rows: list[Rows | None]
    """The source's row for each joined item, or -1 if it has none. None stands for all its rows, in order."""
    missing_counts: list[int]
    """How many of the first source's ids the source lacks. For the first source, how many were skipped."""


def join_by_id(sources: Sequence[IdSource], missing: Missing | Literal["keep"]) -> Join:
    """Join every source to the first. A repeated id is an error.

    | `missing` | An id that a later source lacks | An id that the first source lacks | No shared id |
    |---|---|---|---|
    | "error" | Error | Error | Error |
    | "skip" | Dropped from every source | Ignored | Error |
    | "empty" | Row -1 | Error | Error |
    | "keep" | Row -1 | Ignored | Every row is -1 |
    """
    first, *others = sources
    matches = [_match_rows(first, other) for other in others]
    if all(rows is None for rows in matches):  # any other match has already proved the ids unique
        check_unique_ids(first)
    counts = [0 if rows is None else int(np.count_nonzero(rows < 0)) for rows in matches]
    for other, rows, count in zip(others, matches, counts, strict=True):
        if rows is not None and missing != "keep":
            has_extra_ids = len(rows) - count < len(other.ids)
            if count == len(rows) or (count and missing == "error") or (has_extra_ids and missing != "skip"):
                raise _build_mismatch_error(first, other, rows)
    if missing != "skip" or not any(counts):
        return Join([None, *matches], [0, *counts])
    kept = np.flatnonzero(np.all([rows >= 0 for rows in matches if rows is not None], axis=0))
    if not len(kept):
        raise InputError(f"no id of {first.name} is in all of {', '.join(other.name for other in others)}")
    kept_rows = [kept if rows is None else rows[kept] for rows in matches]
    return Join([kept, *kept_rows], [len(first.ids) - len(kept), *counts])


def take_rows[T](items: Sequence[T], rows: Rows | None, default: Any = None) -> list[T]:
    """Select one source's entry of `Join.rows` from its items. Row -1 gives `default`."""
    if rows is None:
        return items if isinstance(items, list) else list(items)
    padded = np.fromiter(items, object, len(items))
    padded.resize(len(items) + 1, refcheck=False)
    padded[-1] = default
    selected: list[T] = []
    for start in range(0, len(rows), _BLOCK_SIZE):
        selected += padded.take(rows[start : start + _BLOCK_SIZE]).tolist()
    return selected


def check_unique_ids(source: IdSource) -> None:
    keys = source.keys or source.ids
    if len(set(keys)) < len(keys):
        repeated = [key for key, count in Counter(keys).items() if count > 1]
        second_row = keys.index(repeated[0], keys.index(repeated[0]) + 1)
        location = f", line {source.lines[second_row]}" if source.lines else ""
        raise InputError(f"{source.name}{location}: repeated {_format_examples(repeated)}{source.advice}")


def _match_rows(first: IdSource, other: IdSource) -> Rows | None:
    """The row in `other` of each id of `first`, or -1. None if they hold equal ids in the same order."""
    expected, actual = first.keys or first.ids, other.keys or other.ids
    if expected == actual:
        return None
    if len(expected) == len(actual) and (rows := _match_permutation(expected, actual)) is not None:
        return rows
    check_unique_ids(first)
    index = dict(zip(actual, range(len(actual)), strict=True))
    if len(index) < len(actual):
        check_unique_ids(other)
    return np.fromiter(map(index.get, expected, repeat(-1)), np.int64, len(expected))


def _match_permutation(expected: Sequence[str], actual: Sequence[str]) -> Rows | None:
    """`_match_rows` if both hold the same ids, once each, else None. It is several times faster than a large dict.

    Sorting both by hash proposes the rows, and comparing the ids confirms them.
    """
    (expected_order, collisions), (actual_order, _) = _sort_by_hash(expected), _sort_by_hash(actual)
    for order, ids in (expected_order, expected), (actual_order, actual):
        order[collisions] = sorted(order[collisions].tolist(), key=ids.__getitem__)
    if len({expected[row] for row in expected_order[collisions].tolist()}) < len(collisions):
        return None
    rows = np.empty(len(expected), np.int64)
    rows[expected_order] = actual_order
    del expected_order, actual_order
    candidates = np.fromiter(actual, object, len(actual))
    # In blocks, so that each id is still in the processor's cache when it is compared.
    for start in range(0, len(rows), _BLOCK_SIZE):
        block = slice(start, start + _BLOCK_SIZE)
        if candidates.take(rows[block]).tolist() != list(expected[block]):
            return None
    return rows


def _sort_by_hash(ids: Sequence[str]) -> tuple[Rows, Rows]:
    """The rows in order of their ids' truncated hashes, and the indexes in that order where a hash is not unique.

    The row number replaces each hash's low bits, because `sort` is much faster than `argsort`.
    """
    row_mask = (1 << len(ids).bit_length()) - 1
    packed = np.fromiter(map(hash, ids), np.int64, len(ids))
    packed &= ~row_mask
    packed |= np.arange(len(ids))
    packed.sort()
    equals_next = np.flatnonzero((packed[1:] ^ packed[:-1]).view(np.uint64) <= row_mask)
    packed &= row_mask
    return packed, np.array(sorted({*equals_next.tolist(), *(equals_next + 1).tolist()}), np.int64)


def find_unmatched_ids(ids: Sequence[str], rows: Rows | None) -> list[str]:
    """The ids of a source that its entry of `Join.rows` does not select."""
    return [] if rows is None else take_rows(ids, np.setdiff1d(np.arange(len(ids)), rows))


def _build_mismatch_error(first: IdSource, other: IdSource, rows: Rows) -> InputError:
    absent, extra = take_rows(first.ids, np.flatnonzero(rows < 0)), find_unmatched_ids(other.ids, rows)
    causes = [f"{cause} {_format_examples(ids)}" for cause, ids in (("is missing", absent), ("adds", extra)) if ids]
    advice = '; pass missing="skip" to score the ids that all have'
    advice += ', or missing="empty" to count the missing words as deleted' * (not extra)
    if len(extra) == len(other.ids):
        advice = other.advice or first.advice
    return InputError(f"{other.name} does not match {first.name}: it {'; it '.join(causes)}{advice}")


def _format_examples(ids: Sequence[str]) -> str:
    return f"{len(ids)} id{'s' * (len(ids) > 1)}: {', '.join(map(format_excerpt, ids[:3]))}{', ...' * (len(ids) > 3)}"
