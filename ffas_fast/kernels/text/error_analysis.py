"""Error analysis on lines of edit operations: confusion pairs, and runs of insertions or deletions."""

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
from ffas_fast.kernels.text.vocabulary import INITIAL_HASH, add_entry, create_vocabulary, find_word_end, hash_symbol

GAP = -1
RUN_FIELDS = 4


@kernel
def encode_confusions(
    operations: Bytes,
    symbols: Tokens,
    spans: Integers,
    as_words: bool,
    slots: Tokens,
    ranges: Integers,
    id_pairs: Integers,
) -> int:
    """Write a row of `id_pairs` for each error: the ids of its reference and hypothesis tokens, or `GAP`.

    `spans` delimits the pairs in `symbols`, and `id_pairs` has one row per error, at least 1. `ranges` receives each
    id's start and stop in `symbols`. Returns the number of ids.
    """
    vocabulary = create_vocabulary(slots, ranges, symbols, id_pairs.size)
    id_count = line_start = error_index = 0
    for pair in range(len(spans)):
        ref_start, ref_count, hyp_start, hyp_count = read_span(spans, pair)
        index, first_error = line_start, error_index
        for in_hypothesis in range(2):
            start, stop = (hyp_start, hyp_start + hyp_count) if in_hypothesis else (ref_start, ref_start + ref_count)
            index, error_index = line_start, first_error
            while read(operations, index) != LINE_END:
                operation = read(operations, index)
                is_error = operation in (SUBSTITUTION, DELETION, INSERTION)
                token_id, index = GAP, index + 1
                if consumes_hypothesis(operation) if in_hypothesis else consumes_reference(operation):
                    end = find_word_end(symbols, start, stop) if as_words else start + 1
                    if is_error:
                        hash_value = INITIAL_HASH
                        for position in range(start, end):
                            hash_value = hash_symbol(hash_value, read(symbols, position))
                        token_id = add_entry(vocabulary, id_count, start, end, hash_value)
                        id_count = max(id_count, token_id + 1)
                    start = end + as_words
                if is_error:
                    write(id_pairs, 2 * error_index + in_hypothesis, token_id)
                    error_index += 1
        line_start = index + 1
    return id_count


@kernel
def find_runs(operations: Bytes, target: int, min_length: int, runs: Integers) -> int:
    """Count the runs of the operation `target` of at least `min_length`, and write as many as fit in `runs`.

    A row of `runs` holds the line index, the length, and the start indices in the reference and the hypothesis.
    """
    run_count = line = length = ref_index = hyp_index = 0
    run_start = 0, 0
    for index in range(operations.size):
        operation = read(operations, index)
        if operation == target:
            run_start = run_start if length else (ref_index, hyp_index)
            length += 1
        else:
            if length >= min_length:
                if run_count < len(runs):
                    for field, value in enumerate((line, length, run_start[0], run_start[1])):
                        write(runs, RUN_FIELDS * run_count + field, value)
                run_count += 1
            length = 0
        ref_index, hyp_index = ref_index + consumes_reference(operation), hyp_index + consumes_hypothesis(operation)
        if operation == LINE_END:
            line, ref_index, hyp_index = line + 1, 0, 0
    return run_count
