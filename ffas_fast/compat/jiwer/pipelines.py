"""Execution of transform pipelines. A standard final splitting step is delegated to the kernels."""

from itertools import chain, repeat
from typing import Any, NamedTuple

import numpy as np

from ffas_fast.batch.text import StringList
from ffas_fast.compat.jiwer import transforms as tr
from ffas_fast.compat.jiwer.transformations import cer_default, wer_default
from ffas_fast.errors import InputError
from ffas_fast.text.alignment import align_sequence_pair, align_sequences, align_texts
from ffas_fast.text.corpus import TextOptions
from ffas_fast.text.counts import char_errors, word_errors
from ffas_fast.text.rates import count_edits
from ffas_fast.text.tokeniser import find_unused_character

# Sentences are joined a few at a time, so that the joined text stays in the cache.
_SCAN_BLOCK_SIZE = 1024
_ASCII_WHITESPACE = "\t\n\v\f\r\x1c\x1d\x1e\x1f"

# Up to this many pairs and characters, planning chunks costs more than it saves.
_MAX_SMALL_BATCH, _MAX_SMALL_CER_LENGTH, _MAX_SMALL_WER_LENGTH = 3, 160, 800
_SPLITTERS = tr.ReduceToListOfListOfWords, tr.ReduceToListOfListOfChars
_WHITESPACE_STEPS = [tr.RemoveMultipleSpaces, tr.Strip]
_ANY_WHITESPACE, _SPACES = TextOptions("word", None, None), TextOptions("word", None, " ")
_CHARACTERS = TextOptions("char", None, None)
_DEFAULT_STEPS = {default: list(default.transforms) for default in (wer_default, cer_default)}
_collapse_whitespace = tr.RemoveMultipleSpaces().process_string


class TransformedText(NamedTuple):
    """Sentences and the options that split them or, if `options` is None, lists of tokens."""

    rows: list[Any]
    options: TextOptions | None

    def split_tokens(self) -> list[list[str]]:
        if self.options is None:
            return self.rows
        if self.options.unit == "char":
            return [*map(list, self.rows)]
        if self.options.delimiter is None:
            return [*map(str.split, self.rows)]
        return [[*filter(None, row.split(self.options.delimiter))] for row in self.rows]


class Corpus:
    """The references and hypotheses after their transforms."""

    __slots__ = ("_lines", "_options", "hypotheses", "references")

    def __init__(self, references: TransformedText, hypotheses: TransformedText) -> None:
        if len(references.rows) != len(hypotheses.rows):
            raise InputError(
                f"the transforms leave {len(references.rows)} reference and {len(hypotheses.rows)} "
                "hypothesis sentences, but their lengths must match"
            )
        self.references, self.hypotheses = references, hypotheses
        self._options = _find_kernel_options(references, hypotheses)
        self._lines: list[str] | None = None

    def get_operations(self) -> list[str]:
        if self._lines is None:
            if self._options is None:
                self._lines = _align_token_lists(self.references.split_tokens(), self.hypotheses.split_tokens())
            else:
                rows = self.references.rows, self.hypotheses.rows
                self._lines = align_texts(*rows, self._options, "jiwer", False, None)
        return self._lines

    def count_operations(self) -> tuple[int, int, int, int]:
        """Return the total hits, substitutions, deletions and insertions."""
        if self._options is None:
            operations = "".join(self.get_operations())
            return operations.count("="), operations.count("S"), operations.count("D"), operations.count("I")
        count_errors = word_errors if self._options.unit == "word" else char_errors
        counts = count_errors(
            self.references.rows, self.hypotheses.rows, normalize=None, delimiter=self._options.delimiter
        )
        return (
            int(counts.hits.sum()),
            int(counts.substitutions.sum()),
            int(counts.deletions.sum()),
            int(counts.insertions.sum()),
        )

    def compute_rate(self) -> float:
        if self._options is None:
            hits, substitutions, deletions, insertions = self.count_operations()
            return compute_error_rate(substitutions + deletions + insertions, hits + substitutions + deletions)
        counts = count_edits(self.references.rows, self.hypotheses.rows, **self._options._asdict())
        return compute_error_rate(int(counts.edits.sum()), int(counts.lengths.sum()))


def compute_error_rate(edits: int, length: int) -> float:
    """With no reference tokens, jiwer's rate is the number of insertions."""
    return edits / length if length else edits


def build_corpus(
    reference: Any, hypothesis: Any, reference_transform: tr.Transform, hypothesis_transform: tr.Transform
) -> Corpus:
    if reference_transform is wer_default and can_skip_transforms(
        reference, hypothesis, wer_default, hypothesis_transform
    ):
        return Corpus(TransformedText([reference], _ANY_WHITESPACE), TransformedText([hypothesis], _ANY_WHITESPACE))
    return Corpus(
        _apply_transform(reference, reference_transform, "reference"),
        _apply_transform(hypothesis, hypothesis_transform, "hypothesis"),
    )


def can_skip_transforms(reference: Any, hypothesis: Any, default: tr.Compose, transform: tr.Transform) -> bool:
    """Return whether both are strings whose only whitespace is spaces, and `transform` is the unmodified `default`."""
    return (
        transform is default
        and type(reference) is type(hypothesis) is str
        and default.transforms == _DEFAULT_STEPS[default]
        and reference.isprintable()
        and hypothesis.isprintable()
    )


def _apply_transform(text: Any, transform: tr.Transform, name: str) -> TransformedText:
    """Apply `transform` to `text`. The rows are a new list, so the caller may modify `text` afterwards."""
    sentences, steps = [text] if isinstance(text, str) else text, _flatten_steps(transform)
    # Exact types only, since a subclass may override the splitting.
    if not steps or type(steps[-1]) not in _SPLITTERS:
        return _validate_tokens(transform(sentences), name)
    splitter = steps.pop()
    by_words = type(splitter) is tr.ReduceToListOfListOfWords
    collapses_whitespace = by_words and splitter.word_delimiter == " " and [*map(type, steps[-2:])] == _WHITESPACE_STEPS
    for step in steps[:-2] if collapses_whitespace else steps:
        sentences = step(sentences)
    if not isinstance(sentences, list):
        return _validate_tokens(tr.Compose([*steps[-2:] * collapses_whitespace, splitter])(sentences), name)
    rows = sentences[:] or [""]
    if not collapses_whitespace:
        StringList(rows, name).get_strings(slice(0, None))
        return TransformedText(rows, TextOptions("word", None, splitter.word_delimiter) if by_words else _CHARACTERS)
    try:
        return _normalise_whitespace(rows)
    except TypeError:
        StringList(rows, name).get_strings(slice(0, None))
        raise


def _flatten_steps(transform: Any) -> list[Any]:
    if type(transform) is not tr.Compose:
        return [transform]
    steps = list(transform.transforms)
    return steps[:-1] + _flatten_steps(steps[-1]) if steps and type(steps[-1]) is tr.Compose else steps


def _normalise_whitespace(rows: list[str]) -> TransformedText:
    """Collapse and strip whitespace, which changes the words only of sentences with whitespace other than spaces."""
    options = _ANY_WHITESPACE
    for index in range(len(rows)) if len(rows) <= _MAX_SMALL_BATCH else find_non_space_whitespace(rows):
        rows[index] = row = str.strip(rows[index])
        if not row.isprintable():
            rows[index], options = _collapse_whitespace(row), _SPACES
    return TransformedText(rows, options)


def _validate_tokens(rows: Any, name: str) -> TransformedText:
    if not (
        isinstance(rows, list)
        and all(map(isinstance, rows, repeat(list)))
        and all(issubclass(token_type, str) for token_type in set(map(type, chain.from_iterable(rows))))
    ):
        raise InputError(
            f"{name}_transform must return a list of strings for each sentence; end it with "
            "ReduceToListOfListOfWords or ReduceToListOfListOfChars"
        )
    return TransformedText(rows, None)


def _find_kernel_options(references: TransformedText, hypotheses: TransformedText) -> TextOptions | None:
    """Return options under which the kernels split both texts as their pipelines would, or None to split in Python."""
    rows = references.rows
    if len(rows) <= _MAX_SMALL_BATCH and sum(map(len, rows)) < (
        _MAX_SMALL_CER_LENGTH if references.options is _CHARACTERS else _MAX_SMALL_WER_LENGTH
    ):
        return None
    if references.options is hypotheses.options is _CHARACTERS:
        # With an unused delimiter, each sentence is one word and keeps every character.
        return TextOptions("char", None, find_unused_character("".join(rows + hypotheses.rows)))
    if references.options == hypotheses.options:
        return references.options
    # The `_ANY_WHITESPACE` object itself is assigned only to text whose only whitespace is spaces.
    both_options = references.options, hypotheses.options
    return _SPACES if all(options is _ANY_WHITESPACE or options == _SPACES for options in both_options) else None


def _align_token_lists(references: list[list[str]], hypotheses: list[list[str]]) -> list[str]:
    if len(references) <= _MAX_SMALL_BATCH:
        return [align_sequence_pair(*pair, "jiwer") for pair in zip(references, hypotheses, strict=True)]
    return align_sequences(references, hypotheses, "jiwer")


def find_non_space_whitespace(sentences: list[str]) -> list[int]:
    """Return the indices of all sentences with whitespace other than spaces, and possibly some false positives.

    >>> find_non_space_whitespace(["a  b", "a\\tb", "é", "a\\u3000b"])
    [1, 3]
    """
    indices: list[int] = []
    for start in range(0, len(sentences), _SCAN_BLOCK_SIZE):
        block = sentences[start : start + _SCAN_BLOCK_SIZE]
        text = "".join(block)
        if text.isascii() and not any(map(text.__contains__, _ASCII_WHITESPACE)):
            continue
        # NumPy widens a string to code points by a plain copy, which the UTF-32 codec does not.
        code_points = np.array([text]).view(np.uint32)
        is_candidate = (code_points < 0x20) | (code_points == 0x85) | (code_points == 0xA0)
        if code_points.max() >= 0x1680:
            is_candidate |= (code_points == 0x1680) | (code_points == 0x3000) | (code_points - 0x2000 <= 0x0A)
            is_candidate |= (code_points - 0x2028 <= 0x07) | (code_points == 0x205F)
        if is_candidate.any():
            ends = np.fromiter(map(len, block), np.int64, len(block)).cumsum()
            indices += (start + np.unique(ends.searchsorted(np.flatnonzero(is_candidate), "right"))).tolist()
    return indices
