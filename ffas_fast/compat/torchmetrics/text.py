"""Error rates that pool their counts over batches and processes."""

from typing import Any

from torch import Tensor

from ffas_fast.batch.text import Text
from ffas_fast.compat.torchmetrics.base import SummedMetric
from ffas_fast.compat.torchmetrics.functional.text import (
    compute_information_preserved,
    count_character_edits,
    count_word_edits,
    count_word_matches,
)

__all__ = ["CharErrorRate", "MatchErrorRate", "WordErrorRate", "WordInfoLost", "WordInfoPreserved"]


class _TextMetric(SummedMetric):
    higher_is_better = False
    plot_lower_bound, plot_upper_bound = 0.0, 1.0


class WordErrorRate(_TextMetric):
    """Word edits over the targets' words.

    >>> metric = WordErrorRate()
    >>> metric.update("no", "go")
    >>> metric.update(["we left at noon"], ["we left at noon"])
    >>> metric.compute()
    tensor(0.2000)
    """

    errors: Tensor
    total: Tensor

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._add_sum("errors")
        self._add_sum("total")

    def update(self, preds: Text, target: Text) -> None:
        edits, words = count_word_edits(preds, target)
        self.errors += edits
        self.total += words

    def compute(self) -> Tensor:
        return self.errors / self.total


class CharErrorRate(_TextMetric):
    """Character edits over the targets' characters."""

    character_errors: Tensor
    total: Tensor

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._add_sum("character_errors")
        self._add_sum("total")

    def update(self, preds: Text, target: Text) -> None:
        edits, characters = count_character_edits(preds, target)
        self.character_errors += edits
        self.total += characters

    def compute(self) -> Tensor:
        return self.character_errors / self.total


class _MatchMetric(_TextMetric):
    """These have the same states, so a `MetricCollection` aligns each batch once for all of them."""

    hits: Tensor
    errors: Tensor
    preds_total: Tensor
    target_total: Tensor

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        for name in "hits", "errors", "preds_total", "target_total":
            self._add_sum(name)

    def update(self, preds: Text, target: Text) -> None:
        hits, edits, preds_words, target_words = count_word_matches(preds, target)
        self.hits += hits
        self.errors += edits
        self.preds_total += preds_words
        self.target_total += target_words


class MatchErrorRate(_MatchMetric):
    """Word edits over edits and hits."""

    def compute(self) -> Tensor:
        return self.errors / (self.hits + self.errors)


class WordInfoPreserved(_MatchMetric):
    """The fraction of hits in the predictions times that in the targets."""

    higher_is_better = True

    def compute(self) -> Tensor:
        return compute_information_preserved(self.hits, self.preds_total, self.target_total)


class WordInfoLost(_MatchMetric):
    """One minus `WordInfoPreserved`."""

    def compute(self) -> Tensor:
        return 1 - compute_information_preserved(self.hits, self.preds_total, self.target_total)
