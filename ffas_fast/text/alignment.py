"""Alignments of reference tokens with hypothesis tokens."""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from ffas_fast.batch.sequences import fill_sequence_pair, map_sequences, parse_sequence_pair
from ffas_fast.batch.text import Text, make_text_columns
from ffas_fast.batch.tokens import TokenPairs, acquire_pairs
from ffas_fast.errors import InputError, InputTypeError
from ffas_fast.kernels.text.alignment import AlignmentRules, count_operations
from ffas_fast.text.corpus import TextOptions, apply_python_normaliser, check_references, map_chunks
from ffas_fast.text.counts import ErrorCounts
from ffas_fast.text.normalisers import Normalizer, is_kernel_normaliser
from ffas_fast.text.operations import Style, align_chunk, get_alignment_rules
from ffas_fast.text.tokeniser import WORD_SYMBOLS, Unit, get_tokeniser, tokenise_text

_STEP_KINDS = {"=": "hit", "S": "substitution", "D": "deletion", "I": "insertion"}
_BUILTIN_TOKEN_TYPES = {str, int}


class _StepFields(NamedTuple):
    kind: str
    """`"hit"`, `"substitution"`, `"deletion"` or `"insertion"`."""
    reference: str | None
    hypothesis: str | None


class Step(_StepFields):
    """One column of an alignment. A token is None in a gap, and a compound's words are joined by spaces.

    It is the tuple `(kind, reference, hypothesis)`. The token indices are additional attributes.

    >>> [(step.reference_index, step.hypothesis_index) for step in align("so we left", "we left")]
    [(0, None), (1, 0), (2, 1)]
    """

    reference_index: int | None = None
    """The token's index in `Alignment.reference`, or that of a compound's first word. None in a gap."""
    hypothesis_index: int | None = None
    """The corresponding index in `Alignment.hypothesis`."""


class Alignment:
    """One utterance's alignment. Iterate over it for its steps.

    `operations` has a letter for each step: `=`, `S`, `D` or `I`. In a compound, the `=` is followed by a `d`
    for each further reference word, or an `i` for each further hypothesis word.

    `counts` is its `ErrorCounts`, and `reference` and `hypothesis` are the normalised tokens.
    """

    def __init__(self, operations: str, reference: str, hypothesis: str, options: TextOptions) -> None:
        self.operations = operations
        self._texts, self._options = (reference, hypothesis), options

    @cached_property
    def reference(self) -> list[str]:
        """The tokens that were compared, after normalising."""
        return _tokenise_with_options(self._texts[0], self._options)

    @cached_property
    def hypothesis(self) -> list[str]:
        return _tokenise_with_options(self._texts[1], self._options)

    @property
    def counts(self) -> ErrorCounts:
        return count_line_errors([self.operations])

    def __iter__(self) -> Iterator[Step]:
        kinds = map(_STEP_KINDS.__getitem__, self.operations.replace("d", "").replace("i", ""))
        columns = zip(kinds, *build_aligned_rows(self.operations, self.reference, self.hypothesis, None), strict=True)
        steps = map(tuple.__new__, repeat(Step), columns)
        reference_index = hypothesis_index = 0
        for letter in self.operations:
            if letter in _STEP_KINDS:
                step = next(steps)
                step.reference_index = None if letter == "I" else reference_index
                step.hypothesis_index = None if letter == "D" else hypothesis_index
                yield step
            reference_index += letter not in "Ii"
            hypothesis_index += letter not in "Dd"

    def __len__(self) -> int:
        return sum(map(self.operations.count, _STEP_KINDS))

    def __repr__(self) -> str:
        return f"Alignment({self.operations!r})"


def align(
    reference: str,
    hypothesis: str,
    *,
    unit: Unit = "word",
    style: Style = "jiwer",
    merge_compounds: bool = False,
    normalize: Normalizer = "spoken",
    delimiter: str | None = None,
    remove_delimiter: bool = False,
) -> Alignment:
    """Align one utterance by `"word"` or by `"char"`. The other arguments are those of `word_errors` and `cer`.

    >>> alignment = align("The cat sat", "the hat sat down")
    >>> alignment.operations
    '=S=I'
    >>> [step for step in alignment if step.kind != "hit"][0]
    Step(kind='substitution', reference='cat', hypothesis='hat')
    """
    for name, text in ("reference", reference), ("hypothesis", hypothesis):
        if not isinstance(text, str):
            raise InputTypeError(f"{name} must be one str, not {type(text).__name__}; align_all takes a corpus")
    options = TextOptions(unit, normalize, delimiter, remove_delimiter)
    if is_kernel_normaliser(normalize) and delimiter is None:
        line = align_text_pair(reference, hypothesis, options, style, merge_compounds)
        return Alignment(line, reference, hypothesis, options)
    return _align_corpus(reference, hypothesis, options, style, merge_compounds, None)[0]


def align_all(
    reference: Text,
    hypothesis: Text,
    *,
    unit: Unit = "word",
    style: Style = "jiwer",
    merge_compounds: bool = False,
    normalize: Normalizer = "spoken",
    delimiter: str | None = None,
    remove_delimiter: bool = False,
    threads: int | None = None,
) -> list[Alignment]:
    """Apply `align` to each utterance of a corpus.

    >>> align_all(["a b", "c"], ["b", "c"])
    [Alignment('D='), Alignment('=')]
    """
    options = TextOptions(unit, normalize, delimiter, remove_delimiter)
    return _align_corpus(reference, hypothesis, options, style, merge_compounds, threads)


def align_texts(
    reference: Text, hypothesis: Text, options: TextOptions, style: str, merge_compounds: bool, threads: int | None
) -> list[str]:
    """Return each utterance's `Alignment.operations`."""
    options = _get_compound_options(options) if merge_compounds else options
    references, hypotheses = make_text_columns(reference, hypothesis)
    lines = [""] * len(references)
    collect = _create_line_collector(lines, get_alignment_rules(style, merge_compounds))
    map_chunks(collect, references, hypotheses, options, threads, trim=False)
    return lines


def align_sequences(reference: Any, hypothesis: Any, style: str, threads: int | None = None) -> list[str]:
    """Return each pair's `Alignment.operations`, for the arguments that `edit_distance` accepts."""
    references, hypotheses = parse_sequence_pair(reference, hypothesis)
    lines = [""] * len(references.lengths)
    map_sequences(
        _create_line_collector(lines, get_alignment_rules(style, False)), references, hypotheses, threads, trim=False
    )
    return lines


def align_text_pair(reference: str, hypothesis: str, options: TextOptions, style: str, merge_compounds: bool) -> str:
    """Like `align_texts`, for one pair and a kernel normaliser, without the overhead of planning chunks."""
    rules, pairs = get_alignment_rules(style, merge_compounds), acquire_pairs()
    get_tokeniser(*(_get_compound_options(options) if merge_compounds else options), False).fill_pair(
        pairs, reference, hypothesis
    )
    return _align_and_release(pairs, rules)


def align_sequence_pair(reference: list[Any], hypothesis: list[Any], style: str) -> str:
    """Like `align_sequences`, for one pair of lists, without the overhead of planning chunks."""
    if _BUILTIN_TOKEN_TYPES.issuperset(map(type, reference + hypothesis)) and reference == hypothesis:
        return "=" * len(reference)
    rules, pairs = get_alignment_rules(style, False), acquire_pairs()
    fill_sequence_pair(pairs, reference, hypothesis, False)
    return _align_and_release(pairs, rules)


def _align_and_release(pairs: TokenPairs, rules: AlignmentRules) -> str:
    line = align_chunk(pairs, rules, 0).tobytes()[:-1].decode()
    pairs.release()
    return line


def _get_compound_options(options: TextOptions) -> TextOptions:
    if options.unit != "word":
        raise InputError('merge_compounds joins words, so it needs unit="word"')
    return TextOptions(WORD_SYMBOLS, options.normalize, options.delimiter)


def build_aligned_rows(line: str, reference: list[Any], hypothesis: list[Any], gap: Any) -> tuple[list[Any], list[Any]]:
    """Return the reference's and the hypothesis's cell for every step of the operations in `line`."""
    if not line.strip("=S"):
        return reference, hypothesis
    return _build_row(reference, line.replace("i", ""), "I", "d", gap), _build_row(
        hypothesis, line.replace("d", ""), "D", "i", gap
    )


def _build_row(tokens: list[Any], line: str, gap_letter: str, compound_letter: str, gap: Any) -> list[Any]:
    remaining = iter(tokens)
    if compound_letter not in line:
        return [gap if letter == gap_letter else next(remaining) for letter in line]
    cells: list[Any] = []
    for letter in line:
        if letter == compound_letter:
            cells[-1] += " " + next(remaining)
        else:
            cells.append(gap if letter == gap_letter else next(remaining))
    return cells


def count_line_errors(lines: list[str]) -> ErrorCounts:
    counts = np.empty((len(lines), 4), np.int64)
    count_operations(np.frombuffer(bytearray("\n".join(lines) + "\n", "ascii"), np.uint8), counts)
    return ErrorCounts(counts)


def _create_line_collector(lines: list[str], rules: AlignmentRules) -> Callable[[TokenPairs, slice], None]:
    def collect_lines(pairs: TokenPairs, chunk: slice) -> None:
        lines[chunk] = align_chunk(pairs, rules, chunk.start).tobytes().decode().splitlines()

    return collect_lines


def _align_corpus(
    reference: Text, hypothesis: Text, options: TextOptions, style: str, merge_compounds: bool, threads: int | None
) -> list[Alignment]:
    references, hypotheses = make_text_columns(reference, hypothesis)
    check_references(references, options.normalize)
    references, _ = apply_python_normaliser(references, options.normalize, options.delimiter)
    hypotheses, normalize = apply_python_normaliser(hypotheses, options.normalize, options.delimiter)
    options, all_items = options._replace(normalize=normalize), slice(0, len(references))
    lines = align_texts(references, hypotheses, options, style, merge_compounds, threads)
    return [
        Alignment(*item, options)
        for item in zip(lines, references.get_strings(all_items), hypotheses.get_strings(all_items), strict=True)
    ]


def _tokenise_with_options(text: str, options: TextOptions) -> list[str]:
    assert not callable(options.normalize)
    return tokenise_text(text, options.unit, options.normalize, options.delimiter, bool(options.remove_delimiter))
