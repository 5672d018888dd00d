"""The first steps of every job on transcripts: read and join them, normalise them, and plan the resampling."""

import functools
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ffas_fast.batch.text import StringList, TextColumn, make_text_column
from ffas_fast.errors import InputError
from ffas_fast.io.options import InputOptions
from ffas_fast.io.transcripts.reading import read_joined
from ffas_fast.io.transcripts.records import Transcripts
from ffas_fast.jobs.comparison.resampling import BootstrapOptions, ItemSet, Resampling, build_options, plan_resampling
from ffas_fast.jobs.comparison.systems import format_count
from ffas_fast.text.corpus import apply_python_normaliser, check_references
from ffas_fast.text.normalisers import Normalizer, get_normaliser_signature
from ffas_fast.text.operations import get_alignment_rules
from ffas_fast.text.tokeniser import tokenise_text


@dataclass(frozen=True)
class TextOptions:
    """The options that decide what is an error. Each field is the parameter of the same name of `score`."""

    unit: str = "word"
    style: str = "jiwer"
    merge_compounds: bool = False
    normalize: Normalizer = "spoken"
    delimiter: str | None = None
    remove_delimiter: bool = False
    threads: int | None = None

    def __post_init__(self) -> None:
        if self.unit not in ("word", "char"):
            raise InputError(f'unit must be "word" or "char", not {self.unit!r}')
        if self.merge_compounds and self.unit == "char":
            raise InputError("merge_compounds joins words, so it needs the unit word")
        get_alignment_rules(self.style, self.merge_compounds)

    @property
    def token_arguments(self) -> dict[str, Any]:
        return {"normalize": self.normalize, "delimiter": self.delimiter, "threads": self.threads}

    @property
    def alignment_arguments(self) -> dict[str, Any]:
        """Those of `word_errors`, or of `char_errors` if the unit is "char"."""
        name = "merge_compounds" if self.unit == "word" else "remove_delimiter"
        return self.token_arguments | {"style": self.style, name: getattr(self, name)}

    def get_settings(self, *names: str) -> dict[str, object]:
        """For a report's signature."""
        return {
            name: get_normaliser_signature(self.normalize) if name == "normalize" else vars(self)[name]
            for name in names
        }


class TranscriptInputs(NamedTuple):
    reference: Transcripts
    hypotheses: dict[str, Transcripts]
    pairs: dict[str, tuple[TextColumn, TextColumn]]
    """What to score for each hypothesis. Only alternatives make one's references differ from another's."""
    options: TextOptions
    """Its `normalize` is what is still to be applied to `pairs`."""
    resampling: Resampling
    missing: str

    @classmethod
    def prepare(
        cls,
        reference: Transcripts,
        hypotheses: dict[str, Transcripts],
        options: TextOptions,
        resampling: Resampling,
        missing: str,
    ) -> Self:
        """Resolve alternatives, and apply a normaliser that is Python code, once for each text."""
        normalize, delimiter = options.normalize, options.delimiter
        check_references(reference_texts := make_text_column(reference.texts, reference.source), normalize)
        reference_texts, remaining = apply_python_normaliser(reference_texts, normalize, delimiter)
        pairs = {}
        for name, hypothesis in hypotheses.items():
            own_references, texts = reference_texts, make_text_column(hypothesis.texts, hypothesis.source)
            if reference.has_alternatives or hypothesis.has_alternatives:
                own_references, texts = _resolve_alternatives(reference, hypothesis, options)
                own_references = apply_python_normaliser(own_references, normalize, delimiter)[0]
            pairs[name] = own_references, apply_python_normaliser(texts, normalize, delimiter)[0]
        return cls(reference, hypotheses, pairs, replace(options, normalize=remaining), resampling, missing)

    @property
    def summary(self) -> dict[str, object]:
        return {
            "utterances": len(self.reference.texts),
            "skipped": self.reference.missing_count,
            "reference_format": self.reference.format,
            "confidence": self.resampling.bootstrap.confidence,
            "resampled": self.resampling.summary,
        }

    @property
    def settings(self) -> dict[str, object]:
        return ({} if self.missing == "error" else {"missing": self.missing}) | self.resampling.settings

    def require_tokens(self, lengths: Any) -> None:
        if not lengths.any():
            raise InputError(f"{self.reference.source} has no words, so there is no error rate")

    def build_notes(self, token_key: str, token_count: int) -> list[str]:
        pairing = "paired by position" if self.reference.ids is None else "joined by id"
        notes = [f"Utterances: {len(self.reference.texts):,}, {pairing}; {token_key}: {token_count:,}"]
        if counts := [f"{name} {item.missing_count:,}" for name, item in self.hypotheses.items() if item.missing_count]:
            treatment = (
                f"{self.reference.missing_count:,} skipped in all" if self.missing == "skip" else "scored as empty"
            )
            notes.append(f"Missing utterances ({treatment}): {', '.join(counts)}")
        return [*notes, self.resampling.note]

    def describe(self, token_key: str, token_count: int) -> str:
        """Such as "2,620 utterances (52,576 words) from 40 speakers"."""
        text = f"{format_count(len(self.reference.texts), 'utterances')} ({format_count(token_count, token_key)})"
        if self.resampling.groups:
            text += f" from {format_count(self.resampling.unit_count, self.resampling.unit)}"
        return text + f", after skipping {self.reference.missing_count:,} that were missing" * bool(
            self.reference.missing_count
        )

    def build_item_columns(self, name_key: str, counts: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        """A table that lists every utterance under each hypothesis in turn."""
        texts = [np.array(read_strings(item), object) for item in (self.reference, *self.hypotheses.values())]
        columns = self.resampling.build_label_columns(name_key, list(self.hypotheses)) | counts
        return columns | {"reference": np.tile(texts[0], len(self.hypotheses)), "hypothesis": np.concatenate(texts[1:])}


def build_text_options(arguments: Mapping[str, Any]) -> tuple[InputOptions, TextOptions, BootstrapOptions]:
    """From the arguments of a public function."""
    return (
        build_options(InputOptions, arguments),
        build_options(TextOptions, arguments),
        build_options(BootstrapOptions, arguments),
    )


def read_inputs(
    source: Any, hypotheses: Mapping[str, Any], options: InputOptions, text: TextOptions, bootstrap: BootstrapOptions
) -> TranscriptInputs:
    reference, joined = read_joined(source, hypotheses, options)
    items = ItemSet("utterances", reference.source, len(reference.texts), reference.ids, source, options.encoding)
    items = replace(items, table=reference.table, skipped=reference.missing_count, rows=reference.rows)
    return TranscriptInputs.prepare(reference, joined, text, plan_resampling(items, bootstrap), options.missing)


def read_strings(transcripts: Transcripts) -> list[str]:
    return make_text_column(transcripts.texts, transcripts.source).get_strings(slice(0, None))


def _resolve_alternatives(
    reference: Transcripts, hypothesis: Transcripts, options: TextOptions
) -> tuple[TextColumn, TextColumn]:
    from ffas_fast.text.alternatives import WordGraph, resolve_alternatives

    word_ids: defaultdict[str, int] = defaultdict(count().__next__)

    @functools.cache
    def encode_words(piece: str) -> list[int]:
        column, normalize = apply_python_normaliser(
            StringList([piece], "a transcript"), options.normalize, options.delimiter
        )
        assert not callable(normalize)
        return [word_ids[word] for word in tokenise_text(column.items[0], "word", normalize, options.delimiter, False)]

    pair = reference, hypothesis
    reference_texts, hypothesis_texts = map(read_strings, pair)
    for row, texts in enumerate(zip(reference_texts, hypothesis_texts, strict=True)):
        parse = [item.has_alternatives and "{" in text for item, text in zip(pair, texts, strict=True)]
        if any(parse):
            try:
                first, second = (
                    WordGraph(text, encode_words, parse=flag) for text, flag in zip(texts, parse, strict=True)
                )
                reference_texts[row], hypothesis_texts[row] = resolve_alternatives(first, second, options.style)
            except InputError as error:
                raise InputError(f"utterance {reference.ids[row] if reference.ids else row + 1}: {error}") from None
    return StringList(reference_texts, reference.source), StringList(hypothesis_texts, hypothesis.source)
