"""Counts of hits, substitutions, deletions and insertions, and the rates derived from them."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ffas_fast.batch.text import Text, make_text_columns
from ffas_fast.batch.tokens import TokenPairs
from ffas_fast.kernels.text import REFERENCE_TOTAL
from ffas_fast.kernels.text.alignment import count_operations
from ffas_fast.text.corpus import TextOptions, map_chunks
from ffas_fast.text.normalisers import Normalizer
from ffas_fast.text.operations import Style, align_chunk, get_alignment_rules
from ffas_fast.text.rates import compute_item_rates, compute_pooled_rate
from ffas_fast.text.tokeniser import WORD_SYMBOLS


class ErrorCounts:
    """Each utterance's counts, as read-only arrays, and the pooled rates. `+` and `sum` concatenate.

    The arrays are `hits`, `substitutions`, `deletions`, `insertions`, `edits`, `lengths` and `rates`. The pooled rates
    are `rate`, `mer`, `wil` and `wip`.
    """

    __slots__ = ("_counts",)

    def __init__(self, counts: NDArray[np.int64]) -> None:
        """`counts` has one row per utterance: hits, substitutions, deletions and insertions."""
        self._counts = counts
        counts.flags.writeable = False

    @property
    def hits(self) -> NDArray[np.int64]:
        return self._counts[:, 0]

    @property
    def substitutions(self) -> NDArray[np.int64]:
        return self._counts[:, 1]

    @property
    def deletions(self) -> NDArray[np.int64]:
        return self._counts[:, 2]

    @property
    def insertions(self) -> NDArray[np.int64]:
        return self._counts[:, 3]

    @property
    def edits(self) -> NDArray[np.int64]:
        return self.substitutions + self.deletions + self.insertions

    @property
    def lengths(self) -> NDArray[np.int64]:
        """The token count of each reference."""
        return self.hits + self.substitutions + self.deletions

    @property
    def rate(self) -> float:
        """WER or CER: edits over the reference's length."""
        hits, substitutions, deletions, insertions = self._sum_counts_for_rates()
        return compute_pooled_rate(substitutions + deletions + insertions, hits + substitutions + deletions)

    @property
    def rates(self) -> NDArray[np.float64]:
        """Each utterance's rate, or NaN for insertions into an empty reference. Their mean is not `rate`."""
        return compute_item_rates(self.edits, self.lengths)

    @property
    def mer(self) -> float:
        """Match error rate: edits over edits and hits (Morris et al. 2004)."""
        hits, *edits = self._sum_counts_for_rates()
        return sum(edits) / max(hits + sum(edits), 1)

    @property
    def wip(self) -> float:
        """Word information preserved: the fraction of hits in the reference times that in the hypothesis."""
        hits, substitutions, deletions, insertions = self._sum_counts_for_rates()
        if not hits:
            return float(substitutions + deletions + insertions == 0)
        return hits / (hits + substitutions + deletions) * (hits / (hits + substitutions + insertions))

    @property
    def wil(self) -> float:
        """Word information lost."""
        return 1 - self.wip

    def _sum_counts(self) -> list[int]:
        totals: list[int] = (self._counts[0] if len(self._counts) == 1 else np.einsum("ij->j", self._counts)).tolist()
        return totals

    def _sum_counts_for_rates(self) -> list[int]:
        return self._sum_counts()

    def __len__(self) -> int:
        return len(self._counts)

    def __add__(self, other: "ErrorCounts") -> "ErrorCounts":
        if not isinstance(other, ErrorCounts):
            return NotImplemented
        result_type = type(self) if type(other) is type(self) else ErrorCounts
        return result_type(np.concatenate([self._counts, other._counts]))

    def __radd__(self, other: int) -> Self:
        """`sum` starts from 0."""
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ErrorCounts) and np.array_equal(self._counts, other._counts)

    def __hash__(self) -> int:
        return hash(self._counts.tobytes())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._counts,)

    def __repr__(self) -> str:
        return "ErrorCounts(utterances={}, hits={}, substitutions={}, deletions={}, insertions={})".format(
            len(self), *self._sum_counts()
        )


def word_errors(
    reference: Text,
    hypothesis: Text,
    *,
    style: Style = "jiwer",
    merge_compounds: bool = False,
    normalize: Normalizer = "spoken",
    delimiter: str | None = None,
    threads: int | None = None,
) -> ErrorCounts:
    """Count each utterance's word errors by type. The other arguments are those of `wer`.

    Args:
        style: The tool whose alignment is reproduced: `"jiwer"`, `"kaldi"` (kaldialign) or `"sclite"`. The first two
            differ only in how they break ties. sclite's own costs can give more errors than `wer` counts.
        merge_compounds: Count adjacent words that concatenate to one word of the other text as hits, as
            kaldialign does. Ties then follow kaldialign too, unless the style is `"sclite"`.

    Alignments of equal cost can classify the errors differently. In the backtrace, each style prefers:

    - `"jiwer"`: common affixes as hits; then deletion, substitution, insertion, hit. Long pairs are split where jiwer
      splits them. It is tested equal to jiwer 4's operations, on hour-long calls too.
    - `"kaldi"`: insertion, deletion, diagonal. It is tested equal to kaldialign's alignments.
    - `"sclite"`: diagonal, insertion, deletion, where a substitution costs 4 and a gap 3. It reproduces the published
      sclite counts of three LibriSpeech systems.

    Other styles than the default fill a table cell by cell, so an utterance may need at most 2e10 cells: about its
    length times its errors, or its length squared with `merge_compounds`.

    >>> word_errors("one two three four", "two three four five")
    ErrorCounts(utterances=1, hits=3, substitutions=0, deletions=1, insertions=1)
    >>> word_errors("my note book", "my notebook", merge_compounds=True).rate
    0.0
    """
    options = TextOptions(WORD_SYMBOLS if merge_compounds else "word", normalize, delimiter)
    return _count_errors(reference, hypothesis, style, merge_compounds, options, threads)


def char_errors(
    reference: Text,
    hypothesis: Text,
    *,
    style: Style = "jiwer",
    normalize: Normalizer = "spoken",
    delimiter: str | None = None,
    remove_delimiter: bool = False,
    threads: int | None = None,
) -> ErrorCounts:
    """Count each utterance's character errors by type. The arguments are those of `cer` and `word_errors`.

    >>> char_errors(["kitten", "sun"], ["sitting", "sun"]).substitutions
    array([2, 0])
    """
    options = TextOptions("char", normalize, delimiter, remove_delimiter)
    return _count_errors(reference, hypothesis, style, False, options, threads)


def _count_errors(
    reference: Text, hypothesis: Text, style: str, merge_compounds: bool, options: TextOptions, threads: int | None
) -> ErrorCounts:
    rules = get_alignment_rules(style, merge_compounds)
    references, hypotheses = make_text_columns(reference, hypothesis)
    counts = np.empty((len(references), 4), np.int64)

    def count_chunk(pairs: TokenPairs, chunk: slice) -> None:
        rows = counts[chunk]
        count_operations(align_chunk(pairs, rules, chunk.start), rows)
        if rules.trims_affixes:  # the common affixes were trimmed, so the operations omit their hits
            rows[:, 0] = pairs.spans[: pairs.count, REFERENCE_TOTAL] - rows[:, 1] - rows[:, 2]

    map_chunks(count_chunk, references, hypotheses, options, threads, trim=bool(rules.trims_affixes))
    return ErrorCounts(counts)
