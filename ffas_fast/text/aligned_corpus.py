"""A corpus's alignments as one array of operations, and the error analyses that kernels compute from it."""

from collections import defaultdict
from collections.abc import Callable
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ffas_fast.batch.text import TextColumn
from ffas_fast.batch.tokens import TokenPairs
from ffas_fast.kernels.text.alignment import LINE_END, count_operations
from ffas_fast.kernels.text.character_table import DELIMITER
from ffas_fast.kernels.text.error_analysis import RUN_FIELDS, encode_confusions, find_runs
from ffas_fast.kernels.text.vocabulary import SLOTS_PER_ENTRY
from ffas_fast.text.corpus import TextOptions, apply_python_normaliser, check_references, map_chunks
from ffas_fast.text.operations import align_chunk, get_alignment_rules
from ffas_fast.text.tokeniser import WORD_SYMBOLS


class Confusion(NamedTuple):
    """A reference token, the hypothesis token aligned with it, and the number of occurrences. None is a gap."""

    reference: str | None
    hypothesis: str | None
    frequency: int


class Runs(NamedTuple):
    """For each run: its utterance index, its length, and its start index in the reference and in the hypothesis."""

    items: NDArray[np.int64]
    lengths: NDArray[np.int64]
    reference_starts: NDArray[np.int64]
    hypothesis_starts: NDArray[np.int64]


class AlignedCorpus:
    """Aligns every pair. `counts` has a row per pair: hits, substitutions, deletions and insertions."""

    def __init__(
        self,
        references: TextColumn,
        hypotheses: TextColumn,
        options: TextOptions,
        style: str,
        merge_compounds: bool,
        threads: int | None,
    ) -> None:
        rules = get_alignment_rules(style, merge_compounds)
        check_references(references, options.normalize)
        references, _ = apply_python_normaliser(references, options.normalize, options.delimiter)
        hypotheses, normalize = apply_python_normaliser(hypotheses, options.normalize, options.delimiter)
        options = options._replace(normalize=normalize)
        self._columns, self._threads = (references, hypotheses), threads
        self._symbol_options = options._replace(unit=WORD_SYMBOLS) if options.unit == "word" else options
        self.counts = np.empty((len(references), 4), np.int64)
        chunk_operations: dict[int, NDArray[np.uint8]] = {}

        def collect_operations(pairs: TokenPairs, chunk: slice) -> None:
            chunk_operations[chunk.start] = align_chunk(pairs, rules, chunk.start).copy()
            count_operations(chunk_operations[chunk.start], self.counts[chunk])

        map_chunks(
            collect_operations,
            *self._columns,
            self._symbol_options if merge_compounds else options,
            threads,
            trim=False,
        )
        self._operations = np.concatenate([chunk_operations[start] for start in sorted(chunk_operations)])
        self._line_starts = np.append(0, np.flatnonzero(self._operations == LINE_END) + 1)

    def map_symbols(
        self, process_chunk: Callable[[NDArray[np.uint8], NDArray[np.uint32], NDArray[np.int64], slice], None]
    ) -> None:
        """Call `process_chunk` with each chunk's operations, symbols, spans and slice of the corpus."""

        def process_pairs(pairs: TokenPairs, chunk: slice) -> None:
            lines = self._operations[self._line_starts[chunk.start] : self._line_starts[chunk.stop]]
            process_chunk(lines, pairs.tokens, pairs.spans[: pairs.count], chunk)

        map_chunks(process_pairs, *self._columns, self._symbol_options, self._threads, trim=False)

    def find_runs(self, operation: str, min_length: int) -> Runs:
        """Return every run of `operation` ("I" or "D") of at least `min_length`, in corpus order."""
        run_count = find_runs(self._operations, ord(operation), min_length, np.empty((0, RUN_FIELDS), np.int64))
        runs = np.empty((run_count, RUN_FIELDS), np.int64)
        find_runs(self._operations, ord(operation), min_length, runs)
        return Runs(*runs.T)

    def find_top_confusions(self, max_count: int) -> list[Confusion]:
        """Return the `max_count` most frequent confusions. Ties are in alphabetical order, with a gap first."""
        chunks: list[tuple[str, NDArray[np.int64], NDArray[np.int64]]] = []
        as_words = self._symbol_options.unit == WORD_SYMBOLS

        def encode_chunk(
            lines: NDArray[np.uint8], symbols: NDArray[np.uint32], spans: NDArray[np.int64], chunk: slice
        ) -> None:
            if error_count := int(self.counts[chunk, 1:].sum()):
                id_pairs, ranges = np.empty((error_count, 2), np.int64), np.empty((2 * error_count, 2), np.int64)
                slots = np.empty(SLOTS_PER_ENTRY * id_pairs.size, np.uint32)
                id_count = encode_confusions(lines, symbols, spans, as_words, slots, ranges, id_pairs)
                chunks.append((*_concatenate_ranges(symbols, ranges[:id_count]), id_pairs))

        self.map_symbols(encode_chunk)
        # Map each chunk's ids to corpus-wide ids. A gap is "", and is last so that the kernel's id -1 indexes it.
        token_ids: defaultdict[str, int] = defaultdict(count().__next__)
        codes = [np.empty(0, np.int64)]
        while chunks:
            text, ends, id_pairs = chunks.pop()
            tokens = [*map(text.__getitem__, map(slice, [0, *ends.tolist()], ends.tolist())), ""]
            corpus_ids = np.fromiter(map(token_ids.__getitem__, tokens), np.int64, len(tokens))
            codes.append(corpus_ids[id_pairs[:, 0]] << 32 | corpus_ids[id_pairs[:, 1]])
        distinct, frequencies = np.unique(np.concatenate(codes), return_counts=True)
        sorted_tokens = sorted(token_ids)
        ranks = np.argsort(np.fromiter(map(token_ids.__getitem__, sorted_tokens), np.int64, len(token_ids)))
        is_frequent = frequencies >= np.sort(frequencies)[-max_count:].min(initial=frequencies.max(initial=0))
        reference_ranks = ranks[distinct[is_frequent] >> 32]
        hypothesis_ranks = ranks[distinct[is_frequent] & 0xFFFFFFFF]
        frequencies = frequencies[is_frequent]
        return [
            Confusion(
                sorted_tokens[reference_ranks[row]] or None,
                sorted_tokens[hypothesis_ranks[row]] or None,
                int(frequencies[row]),
            )
            for row in np.lexsort((hypothesis_ranks, reference_ranks, -frequencies))[:max_count]
        ]


def _concatenate_ranges(symbols: NDArray[np.uint32], ranges: NDArray[np.int64]) -> tuple[str, NDArray[np.int64]]:
    """Return the concatenation of these ranges of `symbols` as a string, and the end of each range in it."""
    lengths = ranges[:, 1] - ranges[:, 0]
    ends = lengths.cumsum()
    code_points = symbols[np.arange(ends[-1]) + np.repeat(ranges[:, 1] - ends, lengths)]
    code_points[code_points == DELIMITER] = ord(" ")
    return code_points.tobytes().decode("utf-32-le", "surrogatepass"), ends
