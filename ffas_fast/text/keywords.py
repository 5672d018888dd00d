"""Error counts of keywords and of the other words, known in contextual biasing as B-WER and U-WER."""

from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ffas_fast.batch.arrays import check_label_order
from ffas_fast.batch.text import StringList, Text, convert_to_list, flatten_text_lists, make_text_columns
from ffas_fast.batch.tokens import TokenPairs
from ffas_fast.errors import InputError
from ffas_fast.kernels.text import MARGIN, REFERENCE_COUNT
from ffas_fast.kernels.text.keywords import count_keyword_operations
from ffas_fast.kernels.text.vocabulary import SLOTS_PER_ENTRY
from ffas_fast.text.aligned_corpus import AlignedCorpus
from ffas_fast.text.corpus import TextOptions, apply_python_normaliser, map_chunks
from ffas_fast.text.counts import ErrorCounts
from ffas_fast.text.normalisers import Normalizer
from ffas_fast.text.operations import Style
from ffas_fast.text.tokeniser import WORD_SYMBOLS


class SubsetCounts(ErrorCounts):
    """The counts of a subset of the words. Its rate is undefined if the references have none of those words."""

    __slots__ = ()

    @property
    def rates(self) -> NDArray[np.float64]:
        """Each utterance's rate, or NaN if its reference has none of these words."""
        return np.where(self.lengths > 0, super().rates, np.nan)

    def _sum_counts_for_rates(self) -> list[int]:
        if not self.lengths.any():
            raise InputError("no keyword occurs in the references, or no other word does, so this rate is undefined")
        return self._sum_counts()


@dataclass(frozen=True)
class KeywordErrors:
    """The counts of `word_errors`, split between keywords and other words."""

    keyword: ErrorCounts
    other: ErrorCounts
    unseen: list[str]
    """The keywords that occur in no reference that they were given for, in alphabetical order."""


class NormalisedKeywords(NamedTuple):
    strings: list[str]
    symbols: NDArray[np.uint32]
    bounds: NDArray[np.int64]
    """The normalised form of `strings[k]` is `symbols[bounds[k]:bounds[k + 1]]`."""
    list_ranges: NDArray[np.int64]
    """For each utterance, the start and stop of its keywords in `strings`."""


def keyword_errors(
    reference: Text,
    hypothesis: Text,
    keywords: Any,
    *,
    style: Style = "jiwer",
    merge_compounds: bool = False,
    normalize: Normalizer = "spoken",
    delimiter: str | None = None,
    threads: int | None = None,
) -> KeywordErrors:
    """Word errors on keywords and on the other words, from one alignment (Le et al. 2021).

    A hit, substitution or deletion belongs to its reference word, and an insertion to the inserted word. If no keyword
    occurs in the references, the counts are still returned, but reading `keyword.rate` raises an `InputError`.

    Args:
        keywords: One collection of strings for all utterances, or one collection for each. They are normalised as the
            text is. A keyword of several words, such as "new york", counts only where they are consecutive.

    The other arguments are those of `word_errors`.

    The two rates are that paper's B-WER and U-WER, and `style="sclite"` reproduces its LibriSpeech results. An
    utterance without a keyword has NaN in `keyword.rates`.

    >>> errors = keyword_errors("call Anya in New York", "call Anna in new york", ["Anya", "New York", "Oslo"])
    >>> round(errors.keyword.rate, 2), errors.other.rate, errors.unseen
    (0.33, 0.0, ['Oslo'])
    """
    references, hypotheses = make_text_columns(reference, hypothesis)
    normalised = normalise_keywords(keywords, len(references), normalize, delimiter, threads)
    check_label_order(reference, keywords, "reference and keywords")
    options = TextOptions("word", normalize, delimiter)
    corpus = AlignedCorpus(references, hypotheses, options, style, merge_compounds, threads)
    return count_keyword_errors(corpus, normalised)


def count_keyword_errors(corpus: AlignedCorpus, keywords: NormalisedKeywords) -> KeywordErrors:
    strings, keyword_symbols, bounds, list_ranges = keywords
    counts = np.zeros_like(corpus.counts)
    canonical_indices, is_seen = np.arange(len(strings)), np.zeros(len(strings), np.uint8)

    def count_chunk(
        lines: NDArray[np.uint8], symbols: NDArray[np.uint32], spans: NDArray[np.int64], chunk: slice
    ) -> None:
        max_entries = int(np.diff(bounds[list_ranges[chunk]]).max())
        slots, ranges = np.empty(SLOTS_PER_ENTRY * max_entries, np.uint32), np.empty((max_entries, 2), np.int64)
        tables = slots, ranges, np.empty(max_entries, np.int64)
        count_keyword_operations(
            lines,
            symbols,
            spans,
            keyword_symbols,
            bounds,
            list_ranges[chunk],
            *tables,
            canonical_indices,
            is_seen,
            counts[chunk],
        )

    corpus.map_symbols(count_chunk)
    occurs = is_seen[canonical_indices] > 0
    unseen = set(compress(strings, (~occurs).tolist())).difference(compress(strings, occurs.tolist()))
    return KeywordErrors(SubsetCounts(counts), SubsetCounts(corpus.counts - counts), sorted(unseen))


def _flatten_keywords(keywords: Any, utterance_count: int) -> tuple[list[str], NDArray[np.int64]]:
    """Return all keywords, and for each utterance the start and stop of its keywords among them."""
    items = convert_to_list(keywords, "keywords", "keywords, or one such list for each utterance", ordered=False)
    if not items:
        raise InputError("keywords is empty")
    if isinstance(items[0], str):
        return StringList(items, "keywords").get_strings(slice(0, None)), np.tile([0, len(items)], (utterance_count, 1))
    strings, bounds = flatten_text_lists(
        convert_to_list(keywords, "keywords", "lists"), "keywords", "keywords", ordered=False
    )
    if len(items) != utterance_count:
        raise InputError(f"keywords has {len(items)} lists, but reference has {utterance_count} items")
    return strings, np.stack([bounds[:-1], bounds[1:]], axis=1)


def normalise_keywords(
    keywords: Any, utterance_count: int, normalize: Normalizer, delimiter: str | None, threads: int | None
) -> NormalisedKeywords:
    strings, list_ranges = _flatten_keywords(keywords, utterance_count)
    lengths, chunk_symbols = np.zeros(len(strings) + 1, np.int64), {-1: np.empty(0, np.uint32)}

    def collect_symbols(pairs: TokenPairs, chunk: slice) -> None:
        lengths[1:][chunk] = pairs.spans[: pairs.count, REFERENCE_COUNT]
        chunk_symbols[chunk.start] = pairs.tokens[MARGIN : MARGIN + lengths[1:][chunk].sum()].copy()

    if strings:
        column, normalize = apply_python_normaliser(StringList(strings, "keywords"), normalize, delimiter)
        options = TextOptions(WORD_SYMBOLS, normalize, delimiter)
        map_chunks(collect_symbols, column, StringList([""] * len(strings), "keywords"), options, threads, trim=False)
    symbols = np.concatenate([chunk_symbols[start] for start in sorted(chunk_symbols)])
    return NormalisedKeywords(strings, symbols, lengths.cumsum(), list_ranges)
