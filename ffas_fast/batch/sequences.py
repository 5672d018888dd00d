"""Validation of token sequence arguments, and their encoding in the ragged layout one chunk at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ffas_fast.batch.arrays import check_label_order, to_numpy, validate_lengths
from ffas_fast.batch.text import check_same_count, encode_utf32
from ffas_fast.batch.threads import resolve_thread_count, run_chunks, split_by_cost, split_evenly
from ffas_fast.batch.tokens import MAX_CHUNK_PAIRS, MAX_ITEM_LENGTH, TokenPairs, acquire_pairs, check_lengths
from ffas_fast.errors import InputError, InputTypeError
from ffas_fast.kernels.text.token_encoding import encode_integers, encode_objects, unbox_integers
from ffas_fast.kernels.views import view_rows

# Costs are in tokens. The overhead per pair keeps a chunk within `MAX_CHUNK_PAIRS`.
_MIN_CHUNK_COST, _MAX_CHUNK_COST = 150_000, 400_000
_SMALL_TABLE_COST = 4000  # below this, chunks with equal pair counts have similar costs
_PAIR_OVERHEAD = _MAX_CHUNK_COST // (MAX_CHUNK_PAIRS - 1) + 1


@dataclass(frozen=True)
class Sequences:
    """A batch's references or hypotheses. `rows` is a padded integer array, or a list of arrays or of lists."""

    rows: NDArray[Any] | list[Any]
    lengths: NDArray[np.int64]
    max_length: int
    name: str
    is_batch: bool
    fits_int64: bool

    def write_views(self, chunk: slice, views: NDArray[np.int64]) -> tuple[int, object]:
        """Write the chunk's views. Return their total length, and the object that owns the viewed memory."""
        rows, lengths = self.rows[chunk], self.lengths[chunk]
        if isinstance(rows, np.ndarray):
            values = np.ascontiguousarray(rows[:, : lengths.max()] if rows.dtype != np.int64 else rows, np.int64)
            return view_rows(values.ctypes.data, values.itemsize * values.shape[1], 0, lengths, 0, views), values
        values = np.concatenate(rows, dtype=np.int64, casting="unsafe")
        return view_rows(values.ctypes.data, 0, values.itemsize, lengths, 0, views), values

    def to_lists(self, chunk: slice) -> list[list[Any]]:
        rows = self.rows[chunk]
        if isinstance(rows[0], np.ndarray):
            return [row[:length].tolist() for row, length in zip(rows, self.lengths[chunk], strict=True)]
        return rows  # type: ignore[return-value]


def _parse_sequences(value: Any, name: str, lengths: Any, padding: int | str | None) -> Sequences:
    """Validate one argument: a batch of sequences, or one sequence. A string or a list of strings is one sequence."""
    rows: NDArray[Any] | list[Any]
    if _is_array(value):
        value = to_numpy(value, name)
        if value.dtype.kind in "OUT":
            value = value.tolist()
    if isinstance(value, np.ndarray):
        _check_integers(value, name, (1, 2))
        rows, is_batch = np.atleast_2d(value), value.ndim == 2
        row_lengths, fits_int64 = np.broadcast_to(rows.shape[1], len(rows)), _fits_int64(rows)
    elif isinstance(value, Sequence):
        is_batch = not isinstance(value, str) and len(value) > 0 and _is_row(value[0])
        if not is_batch:
            check_lengths(np.array([len(value)]), name, 0)
        rows, fits_int64 = _parse_rows(value, name) if is_batch else ([list(value)], False)
        row_lengths = np.fromiter(map(len, rows), np.int64, len(rows))
    else:
        raise InputTypeError(f"{name} must be a sequence of tokens or a batch of them, not {type(value).__name__}")
    if lengths is not None:
        row_lengths = validate_lengths(lengths, f"{name}_lengths", (len(rows),), row_lengths)
    if padding is not None:
        row_lengths = np.minimum(row_lengths, _find_unpadded_lengths(padding, rows, name))
    if isinstance(rows, list) and not (lengths is None and padding is None):
        rows = [row[:length] for row, length in zip(rows, row_lengths.tolist(), strict=True)]
    row_lengths = np.require(row_lengths, np.int64, ("C", "W"))
    if (max_length := int(row_lengths.max(initial=0))) > MAX_ITEM_LENGTH:
        check_lengths(row_lengths, name, 0)
    return Sequences(rows, row_lengths, max_length, name, is_batch, fits_int64)


def _find_unpadded_lengths(padding: int | str, rows: NDArray[Any] | list[Any], name: str) -> NDArray[np.int64]:
    """Return the number of tokens before the first `padding` in each row."""
    if isinstance(padding, str) and len(rows) and isinstance(rows[0], np.ndarray):
        raise InputTypeError(f"padding is the str {padding!r}, but {name} holds integers")
    if isinstance(rows, np.ndarray):
        is_end = np.ones((len(rows), rows.shape[1] + 1), bool)
        is_end[:, :-1] = rows == padding
        return np.asarray(is_end.argmax(axis=1), np.int64)
    lists = (row.tolist() if isinstance(row, np.ndarray) else row for row in rows)
    return np.array([row.index(padding) if padding in row else len(row) for row in lists], np.int64)


def parse_sequence_pair(
    reference: Any,
    hypothesis: Any,
    reference_lengths: Any = None,
    hypothesis_lengths: Any = None,
    padding: int | str | None = None,
) -> tuple[Sequences, Sequences]:
    if padding is not None:
        if isinstance(padding, bool) or not isinstance(padding, int | np.integer | str):
            raise InputTypeError(f"padding must be an int or str token, not {padding!r}")
    elif type(reference) is type(hypothesis) is str and max(len(reference), len(hypothesis)) <= MAX_ITEM_LENGTH:
        reference, hypothesis = (np.frombuffer(encode_utf32(text), "<u4") for text in (reference, hypothesis))
    check_label_order(reference, hypothesis, "reference and hypothesis")
    references = _parse_sequences(reference, "reference", reference_lengths, padding)
    hypotheses = _parse_sequences(hypothesis, "hypothesis", hypothesis_lengths, padding)
    if references.is_batch != hypotheses.is_batch:
        batch, single = (references, hypotheses) if references.is_batch else (hypotheses, references)
        raise InputError(f"{batch.name} is a batch of {len(batch.lengths)}, but {single.name} is one sequence")
    check_same_count(len(references.lengths), len(hypotheses.lengths))
    return references, hypotheses


def map_sequences(
    process_chunk: Callable[[TokenPairs, slice], None],
    references: Sequences,
    hypotheses: Sequences,
    threads: int | None,
    *,
    trim: bool = True,
    cells_per_token: int = 256,
) -> None:
    """Call `process_chunk` with each chunk's tokens and its slice of the batch.

    `cells_per_token` is the number of table cells that it fills in the time needed to read one token.
    """

    def fill_and_process(chunk: slice) -> None:
        pairs = acquire_pairs()
        _fill_chunk(pairs, references, hypotheses, chunk, trim)
        process_chunk(pairs, chunk)
        pairs.release()

    if threads is None and len(references.lengths) == 1:
        fill_and_process(slice(0, 1))
        return
    threads, count = resolve_thread_count(threads), len(references.lengths)
    if references.max_length * hypotheses.max_length < _SMALL_TABLE_COST * cells_per_token:
        sample = slice(None, None, count // 256 + 1)
        cost = _estimate_costs(references.lengths[sample], hypotheses.lengths[sample], cells_per_token).mean()
        chunks = split_evenly(count, cost, threads, min_cost=_MIN_CHUNK_COST, max_cost=_MAX_CHUNK_COST)
    else:
        costs = _estimate_costs(references.lengths, hypotheses.lengths, cells_per_token)
        chunks = split_by_cost(costs, threads, min_cost=_MIN_CHUNK_COST, max_cost=_MAX_CHUNK_COST)
    run_chunks(fill_and_process, chunks, threads)


def _estimate_costs(
    reference_lengths: NDArray[np.int64], hypothesis_lengths: NDArray[np.int64], cells_per_token: int
) -> NDArray[np.int64]:
    costs: NDArray[np.int64] = reference_lengths * hypothesis_lengths // cells_per_token
    return costs + reference_lengths + hypothesis_lengths + _PAIR_OVERHEAD


def fill_sequence_pair(pairs: TokenPairs, reference: list[Any], hypothesis: list[Any], trim: bool) -> None:
    """Encode one pair of lists, without the batch validation and chunk planning that would dominate a small call."""
    pairs.count = 1
    if (size := len(reference) + len(hypothesis)) > pairs.size:
        parse_sequence_pair([reference], [hypothesis])  # raises if a sequence exceeds MAX_ITEM_LENGTH
        pairs.reserve(size)
    _encode_object_rows(pairs, [reference, hypothesis], trim, None)


def _fill_chunk(pairs: TokenPairs, references: Sequences, hypotheses: Sequences, chunk: slice, trim: bool) -> None:
    count = pairs.count = chunk.stop - chunk.start
    if references.fits_int64 and hypotheses.fits_int64:
        size, reference_owner = references.write_views(chunk, pairs.views)
        hypothesis_size, hypothesis_owner = hypotheses.write_views(chunk, pairs.views[count:])
        pairs.buffer_owners = [reference_owner, hypothesis_owner]
        pairs.reserve(size + hypothesis_size)
    else:
        size = int(references.lengths[chunk].sum() + hypotheses.lengths[chunk].sum())
        pairs.reserve(size)
        rows, values = references.to_lists(chunk) + hypotheses.to_lists(chunk), np.empty(size, np.int64)
        pairs.buffer_owners = [values]
        if not unbox_integers(id(rows), values, pairs.views):
            _encode_object_rows(pairs, rows, trim, chunk.start if references.is_batch else None)
            return
    encode_integers(pairs.views, count, trim, pairs.scratch, pairs.tokens, pairs.spans)


def _encode_object_rows(pairs: TokenPairs, rows: list[list[Any]], trim: bool, first_index: int | None) -> None:
    row, position = encode_objects(id(rows), id(str), trim, pairs.scratch, pairs.tokens, pairs.spans)
    if row >= 0 > position:
        raise InputError("a sequence grew while it was being scored")
    if row >= 0:
        argument_index, pair = divmod(row, pairs.count)
        name = ("reference", "hypothesis")[argument_index] + ("" if first_index is None else f"[{first_index + pair}]")
        raise InputTypeError(
            f"{name} holds a {type(rows[row][position]).__name__}, but a token must be hashable by value, such as an "
            "int or a str"
        )


def _is_array(value: object) -> bool:
    return hasattr(value, "__array__") and not isinstance(value, np.generic) and not hasattr(value, "columns")


def _is_row(item: object) -> bool:
    return isinstance(item, list | tuple | range) or (_is_array(item) and getattr(item, "ndim", 1) > 0)


def _parse_rows(sequence: Sequence[Any], name: str) -> tuple[list[Any], bool]:
    """Return the rows, either all integer arrays or all lists, and whether they all fit int64."""
    items = sequence if type(sequence) is list else list(sequence)
    item_types = set(map(type, items))
    if item_types <= {list, tuple}:
        return (items if item_types == {list} else [*map(list, items)]), False
    if item_types == {np.ndarray} and set(map(attrgetter("ndim"), items)) == {1} and _can_cast_to_int64(items):
        return items, True
    items = items.copy()
    for index, item in enumerate(items):
        if not _is_row(item):
            raise InputTypeError(f"{name}[{index}] must be a sequence of tokens, not {type(item).__name__}")
        if isinstance(item, range):
            check_lengths(np.array([len(item)]), name, index)
        elif _is_array(item):
            label = f"{name}[{index}]"
            array = to_numpy(item, label)
            items[index] = array.tolist() if array.dtype.kind in "OUT" else _check_integers(array, label, (1,))
    if all(isinstance(item, np.ndarray) and _fits_int64(item) for item in items):
        return items, True
    return [item.tolist() if isinstance(item, np.ndarray) else list(item) for item in items], False


def _can_cast_to_int64(arrays: list[NDArray[Any]]) -> bool:
    return all(np.can_cast(dtype, np.int64) for dtype in set(map(attrgetter("dtype"), arrays)))


def _check_integers(array: NDArray[Any], name: str, dimensions: tuple[int, ...]) -> NDArray[Any]:
    if array.dtype.kind not in "iub" and array.size:
        raise InputTypeError(f"{name} must hold integer tokens, not {array.dtype}")
    if array.ndim not in dimensions:
        raise InputError(f"{name} has shape {array.shape}; tokens are (length,) or, for a batch, (batch, length)")
    return array


def _fits_int64(array: NDArray[Any]) -> bool:
    return array.dtype.kind != "u" or array.itemsize < 8 or bool(array.max(initial=0) < 2**63)
