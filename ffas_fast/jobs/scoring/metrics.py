"""The registry of text metrics. A new one needs only an entry here."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from ffas_fast.jobs.comparison.metric import Metric
from ffas_fast.jobs.comparison.systems import MetricColumn
from ffas_fast.jobs.scoring.inputs import TranscriptInputs
from ffas_fast.text.counts import ErrorCounts, char_errors, word_errors
from ffas_fast.text.rates import Edits, count_edits

ERROR_KINDS = "substitutions", "deletions", "insertions"


@dataclass(frozen=True, kw_only=True)
class TextMetric(Metric):
    """A pooled rate of errors over reference tokens."""

    count: Callable[[TranscriptInputs, str], Edits | ErrorCounts]
    """One system's per-utterance counts, by its name."""
    error_key: str
    token_key: str
    """These two name the counts in a summary and in the per-item columns."""

    def measure(self, inputs: TranscriptInputs, system: str, counts: Any = None) -> MetricColumn:
        """`counts` are used if they are known already."""
        counts = self.count(inputs, system) if counts is None else counts
        missing_counts = {name: hypothesis.missing_count for name, hypothesis in inputs.hypotheses.items()}
        coverage, is_complete = describe_missing(system, missing_counts, is_skipped=inputs.missing == "skip")
        return MetricColumn(self, counts.edits, counts.lengths, None, coverage, is_complete)


def describe_missing(system: str, missing_counts: dict[str, int], *, is_skipped: bool) -> tuple[str, bool]:
    """A column's `coverage` and `is_complete`. Utterances that every system lacks count against none."""
    count = missing_counts[system]
    is_complete = count == min(missing_counts.values())
    return f"{count:,} missing" if count and not (is_complete and is_skipped) else "", is_complete


def count_error_kinds(inputs: TranscriptInputs, system: str) -> ErrorCounts:
    """Hits, substitutions, deletions and insertions, in the unit of the options."""
    count: Any = word_errors if inputs.options.unit == "word" else char_errors
    counts: ErrorCounts = count(*inputs.pairs[system], **inputs.options.alignment_arguments)
    return counts


def _count_edits(unit: Any, inputs: TranscriptInputs, system: str) -> Edits | ErrorCounts:
    options = inputs.options
    # Only these two need an alignment; the other styles share the shortest edit distance.
    if unit == options.unit and (options.merge_compounds or options.style == "sclite"):
        return count_error_kinds(inputs, system)
    arguments: dict[str, Any] = options.token_arguments | {
        "remove_delimiter": unit == "char" and options.remove_delimiter
    }
    return count_edits(*inputs.pairs[system], unit=unit, **arguments)


_define_rate = partial(TextMetric, number_format=".2%", better="lower", limits=(0.0, math.inf))
TEXT_METRICS = {
    metric.name: metric
    for metric in (
        _define_rate("wer", "WER", count=partial(_count_edits, "word"), error_key="word_errors", token_key="words"),
        _define_rate(
            "cer", "CER", count=partial(_count_edits, "char"), error_key="character_errors", token_key="characters"
        ),
    )
}
METRIC_BY_UNIT = {"word": TEXT_METRICS["wer"], "char": TEXT_METRICS["cer"]}
