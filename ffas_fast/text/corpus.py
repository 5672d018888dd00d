"""Splitting of a corpus of string pairs into chunks that are normalised, tokenised and processed in parallel."""

from collections.abc import Callable
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from ffas_fast.batch.text import StringList, TextColumn
from ffas_fast.batch.threads import resolve_thread_count, run_chunks, split_by_cost, split_evenly
from ffas_fast.batch.tokens import MAX_CHUNK_PAIRS, TokenPairs, acquire_pairs, check_lengths
from ffas_fast.errors import InputError
from ffas_fast.kernels.formats import LENGTH
from ffas_fast.text.normalisers import Normalizer, find_normaliser
from ffas_fast.text.tokeniser import get_tokeniser

# Costs are in characters of short pairs.
_MIN_CHUNK_COST, _MAX_CHUNK_COST = 300_000, 1_100_000
_PAIR_OVERHEAD = 60
_MAX_MEASURED_PAIRS, _SAMPLED_PAIRS = 256, 8
_CHUNKS_PER_BATCH = 16


class TextOptions(NamedTuple):
    """The options that define a token."""

    unit: str
    normalize: Normalizer
    delimiter: str | None
    remove_delimiter: bool = False


def map_chunks(
    process_chunk: Callable[[TokenPairs, slice], None],
    references: TextColumn,
    hypotheses: TextColumn,
    options: TextOptions,
    threads: int | None,
    *,
    trim: bool = True,
) -> None:
    """Call `process_chunk` with each chunk's tokens and its slice of the corpus, in unspecified order."""
    unit, normalize, delimiter, remove_delimiter = options
    in_python = _needs_python(normalize, delimiter)
    tokeniser = get_tokeniser(unit, None if in_python else normalize, delimiter, bool(remove_delimiter), trim)
    chunks, threads = _plan_chunks(references, threads)

    def fill_and_process(chunk: slice, columns: tuple[TextColumn, TextColumn] = (references, hypotheses)) -> None:
        pairs, first_index = acquire_pairs(), columns[0].first_index
        tokeniser.fill_chunk(pairs, *columns, slice(chunk.start - first_index, chunk.stop - first_index))
        process_chunk(pairs, chunk)
        pairs.release()

    if not in_python:
        run_chunks(fill_and_process, chunks, threads)
        return
    check_references(references, normalize)
    # The user's normaliser runs on the calling thread, on a bounded number of chunks at a time to limit memory.
    for start in range(0, len(chunks), _CHUNKS_PER_BATCH):
        batch = [
            (chunk, (_normalise_chunk(references, chunk, options), _normalise_chunk(hypotheses, chunk, options)))
            for chunk in chunks[start : start + _CHUNKS_PER_BATCH]
        ]
        run_chunks(lambda arguments: fill_and_process(*arguments), batch, threads)


def apply_python_normaliser(
    column: TextColumn, normalize: Normalizer, delimiter: str | None
) -> tuple[TextColumn, Normalizer]:
    """Apply a Python normaliser once, for text that will be read several times.

    Returns the column and the value of `normalize` that remains to be applied to it.
    """
    if not _needs_python(normalize, delimiter):
        return column, normalize
    return _normalise_chunk(column, slice(0, len(column)), TextOptions("word", normalize, delimiter)), None


def check_references(references: TextColumn, normalize: Normalizer) -> None:
    """Raise `InputError` if the normaliser does not support these references."""
    if check := find_normaliser(normalize).check_references:
        check(references.get_strings(slice(0, None)))


def _needs_python(normalize: Normalizer, delimiter: str | None) -> bool:
    if delimiter is not None and not (isinstance(delimiter, str) and delimiter):
        raise InputError(f"delimiter must be None or a non-empty str, not {delimiter!r}")
    return find_normaliser(normalize).function is not None


def _plan_chunks(references: TextColumn, threads: int | None) -> tuple[list[slice], int]:
    """Return the chunks and the thread count. A small corpus is measured exactly, and a large one is sampled."""
    count = len(references)
    if threads is None and count == 1:
        return [slice(0, 1)], 1
    views = np.empty((min(count, _MAX_MEASURED_PAIRS), 3), np.int64)
    if count <= _MAX_MEASURED_PAIRS:
        size, _ = references.write_views(slice(0, count), views, 0)
        if threads is None and 8 * size < _MIN_CHUNK_COST:
            return [slice(0, count)], 1
        threads, costs = resolve_thread_count(threads), _estimate_cost(views[:, LENGTH])
        return split_by_cost(costs, threads, min_cost=_MIN_CHUNK_COST, max_cost=_MAX_CHUNK_COST), threads
    starts = 0, count // 2, count - _SAMPLED_PAIRS
    size = sum(references.write_views(slice(start, start + _SAMPLED_PAIRS), views, 0)[0] for start in starts)
    threads, cost = resolve_thread_count(threads), _estimate_cost(size // (len(starts) * _SAMPLED_PAIRS))
    max_cost = min(_MAX_CHUNK_COST, cost * MAX_CHUNK_PAIRS)
    return split_evenly(count, cost, threads, min_cost=_MIN_CHUNK_COST, max_cost=max_cost), threads


def _estimate_cost(length: Any) -> Any:
    """Estimate the cost of a pair from its reference's `length`. The cost per character grows with the length."""
    return 2 * length * (1 + length // 500) + _PAIR_OVERHEAD


def _normalise_chunk(column: TextColumn, chunk: slice, options: TextOptions) -> TextColumn:
    """Apply a Python normaliser. With a custom delimiter, it is applied to each piece between delimiters."""
    texts, delimiter, name = column.get_strings(chunk), options.delimiter, f"normalize({column.name})"
    check_lengths(np.fromiter(map(len, texts), np.int64), column.name, chunk.start)
    pieces = texts if delimiter is None else [piece for text in texts for piece in text.split(delimiter)]
    function = find_normaliser(options.normalize).function
    assert function is not None
    pieces = function(pieces)
    if delimiter is not None:
        remaining = iter(StringList(pieces, f"the words of {name}").get_strings(slice(0, None)))
        pieces = [delimiter.join(islice(remaining, text.count(delimiter) + 1)) for text in texts]
    return StringList(pieces, name, chunk.start)
