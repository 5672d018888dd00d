"""One system's error analysis: its counts, worst utterances, commonest confusions and longest runs of errors."""

import heapq
import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ffas_fast.batch.text import StringList, TextColumn
from ffas_fast.jobs.scoring.inputs import TranscriptInputs
from ffas_fast.jobs.scoring.metrics import ERROR_KINDS, METRIC_BY_UNIT, count_error_kinds
from ffas_fast.text import corpus
from ffas_fast.text.aligned_corpus import AlignedCorpus, Confusion
from ffas_fast.text.alignment import Alignment, align_all

_ADDED_LENGTH = 5
"""Utterances rank by errors over length plus this. By errors alone the longest would lead, and by rate the shortest."""
_CONFUSION_COUNT, _RUN_COUNT, _MIN_RUN_LENGTH, _MAX_QUOTED_TOKENS = 20, 10, 2, 50
_FILLER = re.compile(r"u+[hm]+|h?m{2,}|h+m+|mhm|erm?")
_DIGIT = re.compile(r"\d")
_SCREENED_CONFUSIONS, _MIN_WRITTEN_FORM_SHARE = 200, 0.05


class SystemErrors:
    def __init__(self, inputs: TranscriptInputs, system: str) -> None:
        self.counts = count_error_kinds(inputs, system)
        self.column = METRIC_BY_UNIT[inputs.options.unit].measure(inputs, system, self.counts)
        self.edits, self.lengths = self.column.numerators, np.asarray(self.column.denominators)
        inputs.require_tokens(self.lengths)
        # Counting has validated a list's strings, and another pass over a million of them is slow.
        self._texts = [
            texts.items.copy() if isinstance(texts, StringList) else texts.get_strings(slice(0, None))
            for texts in inputs.pairs[system]
        ]
        self._options, self._ids, self._error_rows = inputs.options, inputs.reference.ids, np.flatnonzero(self.edits)

    def summarize(self, worst_count: int) -> dict[str, Any]:
        return {
            "errors": self.edits.sum(),
            **{kind: getattr(self.counts, kind).sum() for kind in (*ERROR_KINDS, "hits")},
            **{name: getattr(self.counts, name) for name in ("mer", "wil", "wip")},
            "worst": self.list_worst(worst_count),
            "confusions": [
                {"reference": reference, "hypothesis": hypothesis, "count": count}
                for reference, hypothesis, count in self._confusions[:_CONFUSION_COUNT]
            ],
            "insertion_runs": self._list_longest_runs("I"),
            "deletion_runs": self._list_longest_runs("D"),
        }

    def align(self, indices: list[int]) -> list[Alignment]:
        arguments: dict[str, Any] = self._options.alignment_arguments | {"unit": self._options.unit}
        return align_all(*self._select_pairs(indices), **arguments) if indices else []

    def list_worst(self, count: int, baseline: "SystemErrors | None" = None) -> list[dict[str, Any]]:
        """The utterances with the most errors for their length, or with the most that a baseline did not make."""
        rows = self._error_rows
        errors = self.edits[rows] - (0 if baseline is None else baseline.edits[rows])
        worst = rows[_select_highest(errors / (self.lengths[rows] + _ADDED_LENGTH), count, rows, self._ids)].tolist()
        columns = (
            {"errors": self.edits}
            | ({"baseline_errors": baseline.edits} if baseline else {})
            | {"length": self.lengths}
        )
        return [self._identify(index) | {key: column.item(index) for key, column in columns.items()} for index in worst]

    @cached_property
    def _confusions(self) -> list[Confusion]:
        return self._aligned.find_top_confusions(_SCREENED_CONFUSIONS) if len(self._error_rows) else []

    def compute_written_form_shares(self, *, is_estimate: bool) -> tuple[float, float]:
        """The shares of errors that involve a filler, and a digit. An estimate uses only the commonest confusions."""
        confusions = self._confusions
        if not is_estimate and len(confusions) == _SCREENED_CONFUSIONS:
            confusions = self._aligned.find_top_confusions(int(self.edits.sum()))
        pairs = [((reference or "", hypothesis or ""), count) for reference, hypothesis, count in confusions]
        if 2 * sum("".join(words).isascii() for words, _ in pairs) <= len(pairs):  # not English
            return 0.0, 0.0
        fillers = sum(count for words, count in pairs if any(map(_FILLER.fullmatch, words)))
        digits = sum(
            count for words, count in pairs if any(map(_DIGIT.search, words)) and not any(map(_FILLER.fullmatch, words))
        )
        total = sum(count for _, count in pairs)
        return fillers / total, digits / total

    def measure_insertion_runs(self, min_length: int) -> NDArray[np.int64]:
        """Each utterance's longest run of insertions, or 0 if that is under `min_length`."""
        lengths = np.zeros(len(self.edits), np.int64)
        if len(self._error_rows):
            runs = self._aligned.find_runs("I", min_length)
            np.maximum.at(lengths, self._error_rows[runs.items], runs.lengths)
        return lengths

    def _list_longest_runs(self, operation: str) -> list[dict[str, Any]]:
        """Of "I" or of "D". A very long run's text is its beginning."""
        if not len(self._error_rows):
            return []
        runs = self._aligned.find_runs(operation, _MIN_RUN_LENGTH)
        items = self._error_rows[runs.items]
        longest = np.stack([items, *runs[1:]], axis=1)[
            _select_highest(runs.lengths, _RUN_COUNT, items, self._ids)
        ].tolist()
        indices = sorted({index for index, *_ in longest})
        alignments = dict(zip(indices, self.align(indices), strict=True))
        separator, summaries = " " if self._options.unit == "word" else "", []
        for index, length, reference_start, hypothesis_start in longest:
            alignment = alignments[index]
            tokens = (
                alignment.hypothesis[hypothesis_start:] if operation == "I" else alignment.reference[reference_start:]
            )
            text = separator.join(tokens[: min(length, _MAX_QUOTED_TOKENS)]) + "…" * (length > _MAX_QUOTED_TOKENS)
            starts = {"reference_start": reference_start, "hypothesis_start": hypothesis_start}
            summaries.append({**self._identify(index), "length": length, **starts, "text": text})
        return summaries

    def _identify(self, index: int) -> dict[str, Any]:
        return {"id": self._ids[index] if self._ids else index, "index": index}

    @cached_property
    def _aligned(self) -> AlignedCorpus:
        """Only the utterances that have errors."""
        options, pairs = self._options, self._select_pairs(self._error_rows.tolist())
        tokens = corpus.TextOptions(options.unit, options.normalize, options.delimiter, options.remove_delimiter)
        return AlignedCorpus(*pairs, tokens, options.style, options.merge_compounds, options.threads)

    def _select_pairs(self, indices: list[int]) -> tuple[TextColumn, TextColumn]:
        references, hypotheses = (list(map(texts.__getitem__, indices)) for texts in self._texts)
        return StringList(references, "reference"), StringList(hypotheses, "hypothesis")


def describe_written_form_errors(systems: Mapping[str, SystemErrors]) -> list[str]:
    """A note, if conventions for writing fillers and numbers cause a large share of any system's errors."""
    if all(
        sum(item.compute_written_form_shares(is_estimate=True)) < _MIN_WRITTEN_FORM_SHARE / 2
        for item in systems.values()
    ):
        return []
    shares = {name: errors.compute_written_form_shares(is_estimate=False) for name, errors in systems.items()}
    if max(map(sum, shares.values())) < _MIN_WRITTEN_FORM_SHARE:
        return []
    parts = [
        f"{name} {fillers + digits:.0%} ({fillers:.0%} fillers, {digits:.0%} digits)"
        for name, (fillers, digits) in shares.items()
    ]
    return [
        f'Share of errors that involve fillers such as "uh", or digits: {"; ".join(parts)}. For English, '
        '--normalize english (normalize="english") drops fillers and writes numbers one way.'
    ]


def _select_highest(scores: NDArray[Any], count: int, items: NDArray[np.int64], ids: list[str] | None) -> list[int]:
    """The rows with the highest scores above 0. Among equals, that of the utterance with the lower id comes first."""
    rows = np.flatnonzero(scores > 0)
    if not (count and len(rows)):
        return []
    rows = rows[scores[rows] >= np.sort(scores[rows])[-count:][0]]
    names = items[rows].tolist() if ids is None else map(ids.__getitem__, items[rows].tolist())
    return [
        row for _, _, row in heapq.nsmallest(count, zip((-scores[rows]).tolist(), names, rows.tolist(), strict=True))
    ]
