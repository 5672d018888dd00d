"""Transcribing a group's clips with any transcriber, and counting the errors."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ffas_fast.batch.audio import as_floats
from ffas_fast.jobs.evaluation.items import Item
from ffas_fast.jobs.evaluation.loading import Signal, load_clip
from ffas_fast.jobs.evaluation.measuring import RowAudio
from ffas_fast.jobs.evaluation.results import Results
from ffas_fast.jobs.evaluation.settings import Settings
from ffas_fast.jobs.running import DEFAULT_MODEL
from ffas_fast.jobs.running.inference import Transcriber, Waveform, prepare_waveform, transcribe_clips
from ffas_fast.jobs.running.language import count_languages, require_majority_language


class ModelChoice(NamedTuple):
    """Options for a `Transcriber` that is loaded after every other check, since it may have to be downloaded."""

    options: dict[str, Any]

    def load(self) -> Transcriber:
        from ffas_fast import asr

        options: dict[str, Any] = {"model": DEFAULT_MODEL, **self.options}
        return asr.Transcriber(**options)


def fix_language(transcriber: Transcriber, items: Sequence[Item], settings: Settings) -> Transcriber:
    """A Whisper without a language gets that of the references, or without those, of the first system's estimates."""
    from ffas_fast.asr.transcriber import Transcriber as Model

    if not (isinstance(transcriber, Model) and transcriber.needs_language):
        return transcriber
    role = "estimate" if items[0].reference is None else "reference"

    def read_item(item: Item) -> Waveform:
        clip = load_clip(item.estimates[0] if item.reference is None else item.reference, role, settings)
        return Waveform(clip.signals[0], clip.sample_rate)

    language = require_majority_language(count_languages(transcriber, items, read_item), f"the {role}s")
    return transcriber.with_language(language) if language else transcriber


class _Failure(NamedTuple):
    clause: str


type Waveforms = dict[int, Waveform | _Failure]
"""The signals to transcribe, by the `id` of each, so that a reference that system_count share is transcribed once."""


def collect_waveforms(
    settings: Settings, transcriber: Transcriber, results: Results, entries: Sequence[RowAudio]
) -> Waveforms:
    entries = _select_scorable(settings, entries, results)
    references = [entry.reference for entry in entries if entry.reference is not None and entry.transcript is None]
    waveforms: Waveforms = {}
    for clip in *references, *(entry.estimate for entry in entries):
        for signal in (signal for signal in clip.signals if id(signal) not in waveforms):
            with np.errstate(over="ignore"):
                is_finite = signal.dtype.kind == "i" or np.isfinite(as_floats(signal)).all()
            waveforms[id(signal)] = (
                prepare_waveform(transcriber, signal, clip.sample_rate)
                if is_finite
                else _Failure("has a NaN, infinite or overflowing sample")
            )
    return waveforms


def _select_scorable(settings: Settings, entries: Sequence[RowAudio], results: Results) -> list[RowAudio]:
    names = {metric.name for metric in settings.metrics if metric.error_rate}
    return [entry for entry in entries if names.isdisjoint(results.failures.get(entry.row, ()))]


def add_recognition(
    settings: Settings, transcriber: Transcriber, entries: Sequence[RowAudio], waveforms: Waveforms, results: Results
) -> None:
    """Add the transcripts and the error counts. The counts of a mixture's sources are summed."""
    from ffas_fast.batch.text import StringList
    from ffas_fast.text.corpus import apply_python_normaliser
    from ffas_fast.text.rates import count_edits

    rates = {metric.name: metric.error_rate for metric in settings.metrics if metric.error_rate}
    entries = _select_scorable(settings, entries, results)
    transcripts = _transcribe_waveforms(waveforms, transcriber)
    rows: list[int] = []
    references: list[str] = []
    estimates: list[str] = []
    for entry in entries:
        by_role: dict[str, list[Any]] = {"reference": [entry.transcript]}
        if entry.transcript is None and entry.reference is not None:
            by_role["reference"] = [transcripts[id(signal)] for signal in entry.reference.signals]
        by_role["estimate"] = [transcripts[id(signal)] for signal in entry.estimate.signals]
        causes = [
            f"the {role} {text.clause}" for role in by_role for text in by_role[role] if isinstance(text, _Failure)
        ]
        if causes:
            results.fail(entry.row, rates, causes[0])
            continue
        for role, texts in by_role.items():
            results.columns[f"{role}_text"][entry.row] = " | ".join(texts)
        rows.append(entry.row)
        references += by_role["reference"]
        estimates += by_role["estimate"]
    (reference_texts, normalize), (estimate_texts, _) = (
        apply_python_normaliser(StringList(texts, "a transcript"), settings.normalize, settings.delimiter)
        for texts in (references, estimates)
    )
    options: dict[str, Any] = {"normalize": normalize, "delimiter": settings.delimiter, "threads": 1}
    for name, rate in rates.items() if rows else ():
        counts = count_edits(reference_texts, estimate_texts, unit=rate.unit, **options)
        edits, lengths = (values.reshape(len(rows), -1).sum(axis=1) for values in (counts.edits, counts.lengths))
        results.columns[rate.edits][rows], results.columns[rate.length][rows] = edits, lengths
        # Insertions into an empty reference count in the pooled rate, but have no rate of their own.
        results.columns[name][rows] = np.divide(edits, lengths, out=np.where(edits, np.nan, 0.0), where=lengths > 0)


def fail_rates_without_words(settings: Settings, results: Results, system_count: int) -> None:
    """A system's insertions have no rate at all if every reference is empty."""
    for name, rate in ((metric.name, metric.error_rate) for metric in settings.metrics if metric.error_rate):
        edits, lengths = (results.columns[key].reshape(-1, system_count) for key in (rate.edits, rate.length))
        undefined = (edits > 0) & ~(lengths > 0).any(axis=0)
        for row in np.flatnonzero(undefined).tolist():
            results.fail(row, [name], "every reference transcript is empty")


def _transcribe_waveforms(waveforms: Waveforms, transcriber: Transcriber) -> dict[int, str | _Failure]:
    texts: dict[int, str | _Failure] = {}
    batches: dict[int, dict[int, Signal]] = defaultdict(dict)
    for key, waveform in waveforms.items():
        if isinstance(waveform, _Failure):
            texts[key] = waveform
        else:
            batches[waveform.sample_rate][key] = waveform.samples
    for sample_rate, batch in batches.items():
        transcripts = transcribe_clips(transcriber, list(batch.values()), sample_rate)
        for key, (text, _, error) in zip(batch, transcripts, strict=True):
            texts[key] = (
                text if error is None else _Failure(f"made the transcriber raise {type(error).__name__}: {error}")
            )
    return texts
