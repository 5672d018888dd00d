"""Functions that return one pooled rate."""

from typing import Any

from ffas_fast.compat.jiwer.pipelines import build_corpus, can_skip_transforms
from ffas_fast.compat.jiwer.process import process_words
from ffas_fast.compat.jiwer.transformations import cer_default, wer_default
from ffas_fast.compat.jiwer.transforms import Transform
from ffas_fast.text import rates

__all__ = ["cer", "mer", "wer", "wil", "wip"]


def wer(
    reference: Any = None,
    hypothesis: Any = None,
    reference_transform: Transform = wer_default,
    hypothesis_transform: Transform = wer_default,
) -> float:
    """Word error rate of a string or a list of them. With no reference words, the number of insertions.

    >>> wer(["go", "we left at noon"], ["no", "we left at noon"])
    0.2
    """
    if (
        reference_transform is wer_default
        and can_skip_transforms(reference, hypothesis, wer_default, hypothesis_transform)
        and reference.strip()
    ):
        return rates.wer(reference, hypothesis, normalize=None)
    return build_corpus(reference, hypothesis, reference_transform, hypothesis_transform).compute_rate()


def cer(
    reference: Any = None,
    hypothesis: Any = None,
    reference_transform: Transform = cer_default,
    hypothesis_transform: Transform = cer_default,
) -> float:
    """Character error rate. Every space inside a sentence counts.

    >>> cer("a  b", "a b")
    0.25
    """
    if (
        reference_transform is cer_default
        and can_skip_transforms(reference, hypothesis, cer_default, hypothesis_transform)
        and reference.strip()
        and "  " not in reference
        and "  " not in hypothesis
    ):
        return rates.cer(reference, hypothesis, normalize=None)
    return build_corpus(reference, hypothesis, reference_transform, hypothesis_transform).compute_rate()


def mer(
    reference: Any = None,
    hypothesis: Any = None,
    reference_transform: Transform = wer_default,
    hypothesis_transform: Transform = wer_default,
) -> float:
    """Match error rate: edits over edits and hits.

    >>> mer("one two three four", "two three four five")
    0.4
    """
    return process_words(reference, hypothesis, reference_transform, hypothesis_transform).mer


def wip(
    reference: Any = None,
    hypothesis: Any = None,
    reference_transform: Transform = wer_default,
    hypothesis_transform: Transform = wer_default,
) -> float:
    """Word information preserved.

    >>> wip("one two three four", "two three four five")
    0.5625
    """
    return process_words(reference, hypothesis, reference_transform, hypothesis_transform).wip


def wil(
    reference: Any = None,
    hypothesis: Any = None,
    reference_transform: Transform = wer_default,
    hypothesis_transform: Transform = wer_default,
) -> float:
    """Word information lost: 1 minus `wip`.

    >>> wil("one two three four", "two three four five")
    0.4375
    """
    return process_words(reference, hypothesis, reference_transform, hypothesis_transform).wil
