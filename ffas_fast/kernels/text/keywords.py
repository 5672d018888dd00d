"""An alignment's error counts, split between keywords and other words.

A keyword may have several words. The vocabulary holds every whole-word prefix of each keyword, so a search extends a
match one word at a time and stops as soon as it is no keyword's prefix.
"""

from ffas_fast.kernels.machine import to_signed
from ffas_fast.kernels.machine.memory import read, write
from ffas_fast.kernels.runtime import kernel
from ffas_fast.kernels.text import Bytes, Integers, Tokens
from ffas_fast.kernels.text.alignment import (
    DELETION,
    INSERTION,
    LINE_END,
    SUBSTITUTION,
    consumes_hypothesis,
    consumes_reference,
)
from ffas_fast.kernels.text.spans import read_span
from ffas_fast.kernels.text.vocabulary import (
    INITIAL_HASH,
    Vocabulary,
    add_entry,
    create_vocabulary,
    find_slot,
    find_word_end,
    hash_word,
)

_PREFIX_ONLY = -1


@kernel(inline=True)
def _add_keywords(
    vocabulary: Vocabulary,
    bounds: Integers,
    first_keyword: int,
    keyword_stop: int,
    keyword_indices: Integers,
    canonical_indices: Integers,
) -> None:
    size = 0
    for keyword in range(first_keyword, keyword_stop):
        start, stop = read(bounds, keyword), read(bounds, keyword + 1)
        hash_value, end = INITIAL_HASH, start - 1
        while end < stop and start < stop:
            hash_value, end = hash_word(vocabulary.symbols, end + 1, stop, hash_value)
            entry_id = add_entry(vocabulary, size, start, end, hash_value)
            if entry_id == size:
                write(keyword_indices, entry_id, _PREFIX_ONLY)
                size += 1
            if end == stop:
                if read(keyword_indices, entry_id) == _PREFIX_ONLY:
                    write(keyword_indices, entry_id, keyword)
                write(canonical_indices, keyword, read(keyword_indices, entry_id))


@kernel(inline=True)
def _match_keywords(
    vocabulary: Vocabulary,
    keyword_indices: Integers,
    symbols: Tokens,
    start: int,
    stop: int,
    is_seen: Bytes,
    mark_seen: bool,
) -> int:
    """Return the end of the longest keyword at `start`, or 0. With `mark_seen`, set `is_seen` for every match."""
    hash_value, end, match_end = INITIAL_HASH, start - 1, 0
    while end < stop:
        hash_value, end = hash_word(symbols, end + 1, stop, hash_value)
        entry_id = to_signed(read(vocabulary.slots, find_slot(vocabulary, symbols, start, end, hash_value))) - 1
        if entry_id < 0:
            break
        if read(keyword_indices, entry_id) != _PREFIX_ONLY:
            match_end = end
            if mark_seen:
                write(is_seen, read(keyword_indices, entry_id), 1)
    return match_end


@kernel
def count_keyword_operations(
    operations: Bytes,
    symbols: Tokens,
    spans: Integers,
    keywords: Tokens,
    bounds: Integers,
    list_ranges: Integers,
    slots: Tokens,
    ranges: Integers,
    keyword_indices: Integers,
    canonical_indices: Integers,
    is_seen: Bytes,
    counts: Integers,
) -> None:
    """Add to each row of `counts` the hits, substitutions, deletions and insertions of that pair's keywords.

    The symbols of keyword `k` are `keywords[bounds[k]:bounds[k + 1]]`, and a row of `list_ranges` is the index range of
    a pair's keywords. `canonical_indices[k]` is set to the first keyword of its list with the same symbols, and
    `is_seen` is set for that keyword if a reference contains it.
    """
    vocabulary, loaded_range, line_start = Vocabulary(slots, ranges, keywords), (0, 0), 0
    for pair in range(len(spans)):
        line_end, insertions = line_start, 0
        while read(operations, line_end) != LINE_END:
            insertions += read(operations, line_end) == INSERTION
            line_end += 1
        keyword_range = read(list_ranges, 2 * pair), read(list_ranges, 2 * pair + 1)
        symbol_count = read(bounds, keyword_range[1]) - read(bounds, keyword_range[0])
        if symbol_count and keyword_range != loaded_range:
            vocabulary, loaded_range = create_vocabulary(slots, ranges, keywords, symbol_count), keyword_range
            _add_keywords(vocabulary, bounds, keyword_range[0], keyword_range[1], keyword_indices, canonical_indices)
        ref_start, ref_count, hyp_start, hyp_count = read_span(spans, pair)
        # Keywords in the hypothesis are counted only as insertions.
        for in_hypothesis in range(1 + (insertions > 0) if symbol_count else 0):
            start, stop = (hyp_start, hyp_start + hyp_count) if in_hypothesis else (ref_start, ref_start + ref_count)
            match_end = 0
            for index in range(line_start, line_end):
                operation = read(operations, index)
                if consumes_hypothesis(operation) if in_hypothesis else consumes_reference(operation):
                    match_end = max(
                        match_end,
                        _match_keywords(vocabulary, keyword_indices, symbols, start, stop, is_seen, in_hypothesis == 0),
                    )
                    if start < match_end and (in_hypothesis == 0 or operation == INSERTION):
                        column = (operation == SUBSTITUTION) + 2 * (operation == DELETION) + 3 * in_hypothesis
                        write(counts, 4 * pair + column, read(counts, 4 * pair + column) + 1)
                    start = find_word_end(symbols, start, stop) + 1
        line_start = line_end + 1
