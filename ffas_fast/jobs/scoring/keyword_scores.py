"""Each system's error rates on keywords and on the other words, for `compare`."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ffas_fast.batch.arrays import has_text_labels, reindex_like
from ffas_fast.batch.text import convert_to_list
from ffas_fast.errors import InputError
from ffas_fast.io.files import format_excerpt
from ffas_fast.io.keywords import parse_column_keywords, read_keywords
from ffas_fast.io.options import Column
from ffas_fast.jobs.comparison.resampling import ItemSet
from ffas_fast.jobs.comparison.systems import MetricColumn
from ffas_fast.jobs.scoring.inputs import TranscriptInputs
from ffas_fast.jobs.scoring.metrics import TEXT_METRICS
from ffas_fast.text.aligned_corpus import AlignedCorpus
from ffas_fast.text.corpus import TextOptions
from ffas_fast.text.keywords import count_keyword_errors, normalise_keywords
from ffas_fast.text.normalisers import Normalizer

_UNSEEN_EXAMPLE_COUNT = 20


def resolve_keywords(keywords: Any, column: Column, items: ItemSet) -> Any:
    """What `keyword_errors` takes, in the order of the utterances that are scored."""
    if column is not None:
        if items.table is None:
            raise InputError(f"keyword_column is {column!r}, but {items.source} has no columns; use `keywords`")
        return parse_column_keywords(items.table, column)
    if isinstance(keywords, str | os.PathLike):
        return read_keywords(keywords, items.encoding)
    if isinstance(keywords, Mapping) or (items.ids and has_text_labels(keywords)):
        by_id = {
            key: convert_to_list(value, f"keywords[{key!r}]", "keywords", ordered=False)
            for key, value in keywords.items()
        }
        return items.align_values(by_id, "keywords", "list")
    entries = convert_to_list(
        keywords := reindex_like(items.argument, keywords, "keywords"), "keywords", "keywords", ordered=False
    )
    return (
        items.align_values(entries, "keywords")
        if items.skipped and entries and not isinstance(entries[0], str)
        else keywords
    )


def measure_keywords(
    inputs: TranscriptInputs, keywords: Any, normalize: Normalizer
) -> tuple[dict[str, dict[str, MetricColumn]], dict[str, Any]]:
    """The columns for "keyword" and "other" by system, and a summary of the keywords.

    The keywords need the user's own `normalize`, which may have been applied to the text already.
    """
    options, summary = inputs.options, dict[str, Any]()
    spelled = normalise_keywords(keywords, len(inputs.reference.texts), normalize, options.delimiter, options.threads)
    tokens = TextOptions("word", options.normalize, options.delimiter)
    columns: dict[str, dict[str, MetricColumn]] = {"keyword": {}, "other": {}}
    for name, pair in inputs.pairs.items():
        corpus = AlignedCorpus(*pair, tokens, options.style, options.merge_compounds, options.threads)
        errors = count_keyword_errors(corpus, spelled)
        if not errors.keyword.lengths.any():
            example = f", such as {format_excerpt(errors.unseen[0])}," if errors.unseen else ""
            raise InputError(
                f"none of the keywords{example} occurs in {inputs.reference.source}, so they have no error rate; "
                "a file of keywords has one on each line"
            )
        for part, by_system in columns.items():
            metric = replace(TEXT_METRICS["wer"], name=f"{part}_wer", title=f"{part.capitalize()} WER")
            column = metric.measure(inputs, name, counts := getattr(errors, part))
            by_system[name] = column if counts.lengths.any() else replace(column, valid=counts.lengths > 0)
        unseen = {"unseen": len(errors.unseen), "unseen_examples": errors.unseen[:_UNSEEN_EXAMPLE_COUNT]}
        summary = summary or {"words": errors.keyword.lengths.sum(), **unseen}
    return columns, summary
