"""Word and character error rates."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ffas_fast.batch.text import Text, make_text_columns
from ffas_fast.batch.tokens import TokenPairs, acquire_pairs
from ffas_fast.errors import InputError
from ffas_fast.kernels.text import REFERENCE_TOTAL
from ffas_fast.kernels.text.small_calls import sum_edits_and_lengths
from ffas_fast.text.levenshtein import compute_unit_distances
from ffas_fast.text.normalisers import Normalizer, is_kernel_normaliser
from ffas_fast.text.tokeniser import Unit, get_tokeniser

_MAX_SMALL_BATCH = 512


def wer(
    reference: Text,
    hypothesis: Text,
    *,
    normalize: Normalizer = "spoken",
    delimiter: str | None = None,
    threads: int | None = None,
) -> float:
    """Word error rate: all the corpus's word edits over all its reference words. It can exceed 1.

    Args:
        reference: One utterance, or a list, tuple, NumPy array, or pandas, Arrow or Polars column of them. Arrow-backed
            columns are read without making Python strings.
        hypothesis: The same number of utterances, in the same order. Two Series with the same labels in different
            orders are an error.
        normalize: `"spoken"` keeps the words that were said: case, punctuation, emoji and tags go, and each letter of
            an unspaced script such as Han is a word. Or `"lower"` (NFC, then `str.lower`); `"basic"` (that, with
            punctuation deleted); `"english"` (Whisper's normaliser); `None`; a `str -> str` callable, which is called
            once for each utterance on the calling thread; or the name of one as `"MODULE:FUNCTION"`.
        delimiter: What separates words. `None` means any whitespace, as in `str.split`. With another delimiter the text
            is split first, each piece is normalised alone, and spaces are letters. Empty words are dropped.
        threads: `None` uses the cores that this process may use.

    Insertions against an empty reference count. With no reference words at all, the rate is 0.0 if there are no errors,
    and otherwise an `InputError` is raised. Words are compared exactly, never by their hashes alone.

    One utterance may have 10,000,000 characters or tokens. Time grows with length times errors, and memory with length.

    >>> wer(["go", "we left at noon"], ["no", "We left at noon."])
    0.2
    """
    return _compute_rate(reference, hypothesis, "word", normalize, delimiter, False, threads)


def cer(
    reference: Text,
    hypothesis: Text,
    *,
    normalize: Normalizer = "spoken",
    delimiter: str | None = None,
    remove_delimiter: bool = False,
    threads: int | None = None,
) -> float:
    """Character error rate, in code points. The other arguments are those of `wer`.

    Each word boundary counts as one character, or as none with `remove_delimiter`.

    >>> cer("今天下雨", "今天下雪")
    0.25
    """
    return _compute_rate(reference, hypothesis, "char", normalize, delimiter, remove_delimiter, threads)


def compute_wer(reference: Text, transcription: Text, delimiter: str = " ") -> float:
    """`wer` for VoiceBox scripts: lower-cased, `" "` is any whitespace, and no reference may be empty.

    An empty reference raises a `ValueError` that gives its index. These cases differ from the original:

    - Leading, trailing or doubled delimiters, as in `A|B|`, make no empty word.
    - A delimiter with capitals, such as `<SP>`, still splits, and is one symbol in CER.
    - A bare string is one utterance, not a list of letters.
    - Composed and decomposed accents are equal.
    - Lists of unequal length, a missing item, a dict and a set are errors.

    >>> compute_wer("A|B|", "a|c|", "|")
    0.5
    """
    return _compute_voicebox_rate(reference, transcription, "word", delimiter, False)


def compute_cer(reference: Text, transcription: Text, delimiter: str = " ", remove_delimiter: bool = False) -> float:
    """`cer` for VoiceBox scripts, with the rules of `compute_wer`.

    >>> compute_cer("ab cd", "abcd", remove_delimiter=True)
    0.0
    """
    return _compute_voicebox_rate(reference, transcription, "char", delimiter, remove_delimiter)


@dataclass(frozen=True)
class Edits:
    """For each utterance, its edit distance and the number of tokens in its reference. `+` and `sum` concatenate.

    >>> total = sum([count_edits("go", "no"), count_edits("we left at noon", "we left at noon")])
    >>> total.rate, total.rates
    (0.2, array([1., 0.]))
    """

    edits: NDArray[np.int64]
    lengths: NDArray[np.int64]

    @property
    def rate(self) -> float:
        return compute_pooled_rate(int(self.edits.sum()), int(self.lengths.sum()))

    @property
    def rates(self) -> NDArray[np.float64]:
        """Each utterance's rate, or NaN for insertions into an empty reference. Their mean is not `rate`."""
        return compute_item_rates(self.edits, self.lengths)

    def __add__(self, other: "Edits") -> "Edits":
        if not isinstance(other, Edits):
            return NotImplemented
        return Edits(np.concatenate([self.edits, other.edits]), np.concatenate([self.lengths, other.lengths]))

    def __radd__(self, other: int) -> Self:
        """`sum` starts from 0."""
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Edits)
            and np.array_equal(self.edits, other.edits)
            and np.array_equal(self.lengths, other.lengths)
        )


def count_edits(
    reference: Text,
    hypothesis: Text,
    *,
    unit: Unit = "word",
    normalize: Normalizer = "spoken",
    delimiter: str | None = None,
    remove_delimiter: bool = False,
    threads: int | None = None,
) -> Edits:
    """Count each utterance's edits and reference tokens, which `wer` and `cer` pool.

    >>> count_edits(["go", "we left at noon"], ["no", "we left at noon"])
    Edits(edits=array([1, 0]), lengths=array([1, 4]))
    """
    from ffas_fast.text.corpus import TextOptions, map_chunks  # a small call needs neither chunks nor threads

    references, hypotheses = make_text_columns(reference, hypothesis)
    edits, lengths = np.empty(len(references), np.int64), np.empty(len(references), np.int64)

    def count_chunk(pairs: TokenPairs, chunk: slice) -> None:
        edits[chunk] = compute_unit_distances(pairs)
        lengths[chunk] = pairs.spans[: pairs.count, REFERENCE_TOTAL]

    map_chunks(count_chunk, references, hypotheses, TextOptions(unit, normalize, delimiter, remove_delimiter), threads)
    return Edits(edits, lengths)


def compute_pooled_rate(edits: int, length: int) -> float:
    if edits and not length:
        raise InputError(f"every reference is empty, so the hypothesis's {edits} insertions give no rate")
    return edits / length if length else 0.0


def compute_item_rates(edits: NDArray[Any], lengths: NDArray[Any]) -> NDArray[np.float64]:
    """Return each item's rate, or NaN for insertions into an empty reference, which count only in the pooled rate."""
    rates: NDArray[np.float64] = np.where(edits, np.nan, 0.0)
    np.divide(edits, lengths, out=rates, where=lengths > 0)
    return rates


def _count_small_batch(
    strings: list[str], unit: Unit, normalize: Any, remove_delimiter: bool
) -> tuple[int, int] | None:
    """Return the total edits and length without planning chunks, or None if the pairs need the general path."""
    pairs, counts = acquire_pairs(), None
    if get_tokeniser(unit, normalize, None, remove_delimiter, True).try_fill_small_batch(pairs, strings):
        counts = sum_edits_and_lengths(compute_unit_distances(pairs), pairs.spans, pairs.count)
    pairs.release()
    return counts


def _compute_rate(
    reference: Text,
    hypothesis: Text,
    unit: Unit,
    normalize: Normalizer,
    delimiter: str | None,
    remove_delimiter: bool,
    threads: int | None,
) -> float:
    input_type = type(reference)
    if input_type is type(hypothesis) and delimiter is None and threads is None and is_kernel_normaliser(normalize):
        strings = None
        if input_type is str:
            strings = [reference, hypothesis]
        elif input_type is list and 0 < len(reference) == len(hypothesis) <= _MAX_SMALL_BATCH:
            strings = reference + hypothesis
        if strings and (counts := _count_small_batch(strings, unit, normalize, remove_delimiter)):
            return compute_pooled_rate(*counts)
    return count_edits(
        reference,
        hypothesis,
        unit=unit,
        normalize=normalize,
        delimiter=delimiter,
        remove_delimiter=remove_delimiter,
        threads=threads,
    ).rate


def _compute_voicebox_rate(
    reference: Text, hypothesis: Text, unit: Unit, delimiter: str, remove_delimiter: bool
) -> float:
    if type(reference) is type(hypothesis) is str and delimiter == " " and reference.strip():
        return _compute_rate(reference, hypothesis, unit, "lower", None, remove_delimiter, None)
    separator = None if delimiter == " " else delimiter
    counts = count_edits(
        reference, hypothesis, unit=unit, normalize="lower", delimiter=separator, remove_delimiter=remove_delimiter
    )
    if not counts.lengths.all():
        raise InputError(f"reference[{counts.lengths.argmin()}] is empty; wer and cer accept that and count insertions")
    return counts.rate
