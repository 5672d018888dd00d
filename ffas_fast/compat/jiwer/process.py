"""Counts, rates and alignments in one result."""

from dataclasses import dataclass

from ffas_fast.compat.jiwer.deferred import AlignmentChunk, LazyOutput
from ffas_fast.compat.jiwer.pipelines import build_corpus, compute_error_rate
from ffas_fast.compat.jiwer.transformations import cer_default, wer_default
from ffas_fast.compat.jiwer.transforms import Transform

__all__ = ["AlignmentChunk", "CharacterOutput", "WordOutput", "process_characters", "process_words"]


@dataclass
class WordOutput(LazyOutput):
    """The words and alignment of each sentence, and the pooled rates and counts."""

    references: list[list[str]]
    hypotheses: list[list[str]]
    alignments: list[list[AlignmentChunk]]
    wer: float
    mer: float
    wil: float
    wip: float
    hits: int
    substitutions: int
    insertions: int
    deletions: int


@dataclass
class CharacterOutput(LazyOutput):
    """The characters and alignment of each sentence, and the pooled rate and counts."""

    references: list[list[str]]
    hypotheses: list[list[str]]
    alignments: list[list[AlignmentChunk]]
    cer: float
    hits: int
    substitutions: int
    insertions: int
    deletions: int


def process_words(
    reference: str | list[str],
    hypothesis: str | list[str],
    reference_transform: Transform = wer_default,
    hypothesis_transform: Transform = wer_default,
) -> WordOutput:
    """Score one sentence or a list of them by words. Word lists and alignments are built on first access.

    >>> output = process_words("the cat sat", "the hat sat down")
    >>> output.mer, [chunk.type for chunk in output.alignments[0]]
    (0.5, ['equal', 'substitute', 'equal', 'insert'])
    """
    corpus = build_corpus(reference, hypothesis, reference_transform, hypothesis_transform)
    hits, substitutions, deletions, insertions = corpus.count_operations()
    edits = substitutions + deletions + insertions
    reference_length, hypothesis_length = hits + substitutions + deletions, hits + substitutions + insertions
    wip = (
        hits / reference_length * (hits / hypothesis_length)
        if reference_length and hypothesis_length
        else int(not edits)
    )
    return WordOutput._from_corpus(
        corpus,
        wer=compute_error_rate(edits, reference_length),
        mer=edits / (hits + edits) if reference_length else min(edits, 1),
        wil=1 - wip,
        wip=wip,
        hits=hits,
        substitutions=substitutions,
        insertions=insertions,
        deletions=deletions,
    )


def process_characters(
    reference: str | list[str],
    hypothesis: str | list[str],
    reference_transform: Transform = cer_default,
    hypothesis_transform: Transform = cer_default,
) -> CharacterOutput:
    """`process_words` for characters. Every space inside a sentence counts.

    >>> process_characters("a  b", "a b").deletions
    1
    """
    corpus = build_corpus(reference, hypothesis, reference_transform, hypothesis_transform)
    hits, substitutions, deletions, insertions = corpus.count_operations()
    return CharacterOutput._from_corpus(
        corpus,
        cer=compute_error_rate(substitutions + deletions + insertions, hits + substitutions + deletions),
        hits=hits,
        substitutions=substitutions,
        insertions=insertions,
        deletions=deletions,
    )
