"""Error rates of one batch, under torchmetrics' rules: text is compared as given, and words end at any whitespace."""

import torch
from torch import Tensor

from ffas_fast.batch.text import Text, TextColumn, make_text_column
from ffas_fast.errors import InputError
from ffas_fast.text.counts import word_errors
from ffas_fast.text.rates import count_edits
from ffas_fast.text.tokeniser import find_unused_character


def word_error_rate(preds: Text, target: Text) -> Tensor:
    """Word edits over the target's words.

    >>> word_error_rate(["shut a front door"], ["shut the front door"])
    tensor(0.2500)
    """
    edits, words = count_word_edits(preds, target)
    return torch.tensor(edits) / words


def char_error_rate(preds: Text, target: Text) -> Tensor:
    """Character edits over the target's characters."""
    edits, characters = count_character_edits(preds, target)
    return torch.tensor(edits) / characters


def match_error_rate(preds: Text, target: Text) -> Tensor:
    """Word edits over edits and hits."""
    hits, edits, _, _ = count_word_matches(preds, target)
    return torch.tensor(edits) / (hits + edits)


def word_information_preserved(preds: Text, target: Text) -> Tensor:
    """The fraction of hits in the predictions times that in the target."""
    hits, _, preds_words, target_words = torch.tensor(count_word_matches(preds, target))
    return compute_information_preserved(hits, preds_words, target_words)


def word_information_lost(preds: Text, target: Text) -> Tensor:
    """One minus `word_information_preserved`."""
    return 1 - word_information_preserved(preds, target)


def count_word_edits(preds: Text, target: Text) -> tuple[int, int]:
    """The edits and the target's words."""
    references, hypotheses = _validate_columns(preds, target)
    if not len(references):
        return 0, 0
    counts = count_edits(references, hypotheses, normalize=None)
    return int(counts.edits.sum()), int(counts.lengths.sum())


def count_character_edits(preds: Text, target: Text) -> tuple[int, int]:
    """The edits and the target's characters, including every space."""
    references, hypotheses = (column.get_strings(slice(None)) for column in _validate_columns(preds, target))
    if not references:
        return 0, 0
    delimiter = find_unused_character("".join(references + hypotheses))
    counts = count_edits(references, hypotheses, unit="char", normalize=None, delimiter=delimiter)
    return int(counts.edits.sum()), int(counts.lengths.sum())


def count_word_matches(preds: Text, target: Text) -> tuple[int, int, int, int]:
    """The hits, the edits, the predictions' words and the target's words."""
    references, hypotheses = _validate_columns(preds, target)
    if not len(references):
        return 0, 0, 0, 0
    counts = word_errors(references, hypotheses, normalize=None)
    hits, edits = int(counts.hits.sum()), int(counts.edits.sum())
    return hits, edits, hits + edits - int(counts.deletions.sum()), hits + edits - int(counts.insertions.sum())


def compute_information_preserved(hits: Tensor, preds_words: Tensor, target_words: Tensor) -> Tensor:
    """It is 0 if either `preds_words` or `target_words` is 0, and NaN if both are."""
    shorter, longer = torch.minimum(preds_words, target_words), torch.maximum(preds_words, target_words)
    return hits / shorter.clamp(min=1) * (hits / longer)


def _validate_columns(preds: Text, target: Text) -> tuple[TextColumn, TextColumn]:
    references, hypotheses = make_text_column(target, "target"), make_text_column(preds, "preds")
    if len(references) != len(hypotheses):
        raise InputError(f"preds has {len(hypotheses)} items, but target has {len(references)}")
    return references, hypotheses
