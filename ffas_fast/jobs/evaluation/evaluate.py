"""Any set of audio metrics over arrays, files or directories, in one streaming pass."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ffas_fast.batch.arrays import reindex_like
from ffas_fast.batch.audio import validate_sample_rate
from ffas_fast.batch.threads import resolve_thread_count
from ffas_fast.errors import InputError, InputTypeError
from ffas_fast.io.audio.decode import Channel, validate_channel
from ffas_fast.io.audio.listing import decode_file_name
from ffas_fast.io.files import FilePath
from ffas_fast.jobs.comparison.breakdown import read_breakdown_labels
from ffas_fast.jobs.comparison.resampling import BootstrapOptions, ItemSet, plan_resampling
from ffas_fast.jobs.evaluation.audio_inputs import AudioInputOptions
from ffas_fast.jobs.evaluation.checks import (
    check_arrays,
    check_common_scale,
    check_inputs,
    check_remaining_delays,
    check_requirements,
    check_sample_items,
)
from ffas_fast.jobs.evaluation.diagnostics import build_diagnostics
from ffas_fast.jobs.evaluation.items import Item, PairedDataset, attach_transcripts, pair_inputs
from ffas_fast.jobs.evaluation.job import AudioJob, check_resumable
from ffas_fast.jobs.evaluation.measuring import apply_worst_values
from ffas_fast.jobs.evaluation.metrics import (
    DEFAULT,
    DEFAULT_FOR_SEPARATION,
    DEFAULT_WITHOUT_REFERENCE,
    RECOGNITION,
    AudioMetric,
    MetricFunction,
    resolve_metrics,
)
from ffas_fast.jobs.evaluation.recognition import ModelChoice, fail_rates_without_words, fix_language
from ffas_fast.jobs.evaluation.report import AudioReport
from ffas_fast.jobs.evaluation.results import Results
from ffas_fast.jobs.evaluation.settings import Settings
from ffas_fast.jobs.evaluation.summary import Evaluation
from ffas_fast.jobs.running.inference import Transcriber
from ffas_fast.jobs.running.runner import run_groups, run_job
from ffas_fast.stats import list_pairs
from ffas_fast.text.normalisers import find_normaliser


def evaluate(
    reference: Any,
    estimate: Any,
    *,
    sample_rate: int | None = None,
    metrics: str | MetricFunction | Iterable[str | MetricFunction] | None = None,
    mixture: Any = None,
    transcriber: Transcriber | ModelChoice | None = None,
    transcripts: Any = None,
    lengths: ArrayLike | None = None,
    id_pattern: str | None = None,
    baseline: str | None = None,
    groups: Any = None,
    group_pattern: str | None = None,
    by: Any = None,
    worst: int = 0,
    embed_audio: bool = False,
    channel: Channel = None,
    resample: int | None = None,
    max_trim: float = 32,
    zero_mean: bool = False,
    align: bool | None = None,
    check_delay: bool | None = None,
    normalize: str | Callable[[str], str] | None = "spoken",
    delimiter: str | None = None,
    format: str | None = None,
    encoding: str = "utf-8",
    journal: FilePath | None = None,
    client: Any = None,
    threads: int | None = None,
    progress: bool = False,
) -> AudioReport:
    """Score systems' audio against a clean reference. An item that fails gets NaN and a reason.

    A silent or non-finite estimate is not a failure: it scores each metric's worst value, and where a metric has no
    bound, as SI-SDR has none, the system has no mean.

    Args:
        reference: A directory, a file or a `wav.scp`; a `(batch, time)` array or tensor; a list of signals or
            paths; or a mapping from id to signal or path. A directory whose `s1`, `s2`, ... hold the same names is
            a separation set. None suits metrics that need no reference.
        estimate: The same, or a mapping from each system's name to that. Items pair by id or by position.
        sample_rate: That of audio in memory. Files state their own, and must agree if this is given.
        metrics: Names such as "si_sdr", "stoi", "pesq_wb" and "asr_wer"; a preset such as "voicebank"; or
            functions `(reference, estimate, sample_rate) -> float`, each reported under its `__name__`.
            None gives SI-SDR, STOI and ESTOI, or for a separation set SI-SDR and BSS-eval with their improvements.
            Without a reference it gives SRMR.
        mixture: The unprocessed audio, for "si_sdri" and "sdri". None uses a separation set's `mix` directory. With
            it, or with "sir" or "sar", arrays of three axes are `(batch, sources, time)`.
        transcriber: Any `(clips, sample_rate) -> list[str]`. It adds "asr_wer" and "asr_cer" if `metrics` has
            neither. None uses `Wav2Vec2()` where one is needed.
        transcripts: The true text, as a file, a sequence or a mapping from id. None scores against the
            transcript of the reference. `normalize`, `delimiter`, `format` and `encoding` are as in `score`.
        lengths: Each signal's length in a padded batch.
        id_pattern: Pair items by what this regular expression, or its groups, find in their ids.
        baseline: The system that the others are compared with. None means the first.
        groups: Speakers or other groups, for the intervals and a table by group. It and `group_pattern` are as
            in `score`, except that a pattern that is in none of the reference's ids is sought in the estimates'.
        by: Also give a breakdown, with intervals, by these labels, in any form that `groups` takes.
        worst: How many of each system's worst items to list, and of those that fell most against the baseline.
        embed_audio: Put players and spectrograms of the worst items in the HTML page, which then contains recordings.
        channel: For audio with several: an index from 0, or "mean".
        resample: Bring all audio to this rate first.
        max_trim: The largest difference in length, in milliseconds, that is trimmed off a pair's end.
        zero_mean: Subtract each signal's mean before the ratios.
        align: True undoes each system's delay, item by item if it varies, and False scores the audio as it is. With
            None, a delay in most of a system's items is an error.
        check_delay: Look for estimates that are late or early. None checks every file, and a sample of arrays.
        journal: A file to save results in as they come. A later call does only what it lacks.
        client: A Dask client, whose workers then read the files and do the work.
        progress: Show a bar, if stderr is a terminal.

    Audio in memory needs `sample_rate`, except for the ratios and `sdr`. An array may also be
    `(batch, channels, time)`, and pandas Series are joined by label.

    Your own metric gets float64 copies of one pair at a time, on the calling thread, with None for a missing reference.
    An exception fails that item. Give the function a `higher_is_better` attribute to have the best and the worst
    marked. A transcriber gets float32 arrays on the calling thread, while other threads decode the next files.

    >>> report = evaluate([[1, 2, 3], [0, 0, 0]], [[1, 2, 4], [1, 2, 4]], metrics=["si_sdr", "snr"])
    >>> report["si_sdr"].round(2).tolist(), report.failures[0]["reason"]
    ([17.62, nan], 'the reference is silent')
    """
    _check_options(transcriber, max_trim, worst, align, journal)
    thread_total, channel = resolve_thread_count(threads), validate_channel(channel)
    selected_metrics = () if metrics is None else resolve_metrics(metrics)
    has_sources = channel is None and (mixture is not None or any(metric.needs_sources for metric in selected_metrics))
    dataset = pair_inputs(
        reference, estimate, mixture, AudioInputOptions(lengths, channel, encoding, has_sources), id_pattern
    )
    selected_metrics = selected_metrics or _select_default_metrics(dataset)
    if (transcriber is not None or transcripts is not None) and not any(
        metric.error_rate for metric in selected_metrics
    ):
        selected_metrics += RECOGNITION
    check_inputs(selected_metrics, dataset, has_transcripts=transcripts is not None)
    if dataset.mixtures is None and any(metric.needs_mixture for metric in selected_metrics):
        dataset.use_mixture_directory()
    baseline = dataset.systems[0] if baseline is None else decode_file_name(str(baseline))
    list_pairs(dataset.systems, baseline)  # validates it
    items = dataset.items()
    if transcripts is not None:
        items = attach_transcripts(items, reindex_like(reference, transcripts, "transcripts"), format, encoding)
        if check_references := find_normaliser(normalize).check_references:
            check_references(item.transcript or "" for item in items)
    source = dataset.reference.name if dataset.reference else "estimate"
    item_set = ItemSet("items", source, len(items), dataset.select_group_ids(group_pattern), reference, encoding)
    resampling = plan_resampling(item_set, BootstrapOptions(groups, group_pattern=group_pattern, threads=thread_total))
    resampling = resampling._replace(items=replace(item_set, ids=dataset.ids))
    labels = read_breakdown_labels(by, resampling.items)
    reads_files = str in dataset.kinds
    settings = Settings(
        selected_metrics,
        sources=dataset.sources,
        sample_rate=None if sample_rate is None else validate_sample_rate(sample_rate),
        resample=None if resample is None else validate_sample_rate(resample),
        channel=channel,
        max_trim=float(max_trim),
        zero_mean=bool(zero_mean),
        check_delay=reference is not None and bool(reads_files or align if check_delay is None else check_delay),
        normalize=normalize,
        delimiter=delimiter,
        base_directory=os.getcwd() if journal is not None or client is not None else "",  # noqa: PTH109
    )
    check_requirements(settings)
    if np.ndarray in dataset.kinds and settings.sample_rate is None:
        _check_no_rate_is_needed(settings, with_files=reads_files)
    delays = check_sample_items(items, dataset.systems, settings, align, check_delay)
    if delays:
        shifts = tuple(delays[system].delay.seconds if system in delays else 0.0 for system in dataset.systems)
        items = [item._replace(shifts=shifts) for item in items]
    elif not reads_files:
        check_arrays(dataset, settings)
    if any(metric.error_rate for metric in selected_metrics):
        model = ModelChoice({}) if transcriber is None else transcriber
        model = model.load() if isinstance(model, ModelChoice) else model
        settings = replace(settings, transcriber=fix_language(model, items, settings))
    results = _run_job(AudioJob(settings, reads_files), items, thread_total, journal, client, progress)
    check_common_scale(settings, set(results.columns["sample_rate"].tolist()))
    if align is None and settings.check_delay:
        check_remaining_delays(results, dataset.systems)
    fail_rates_without_words(settings, results, len(dataset.systems))
    apply_worst_values(settings, results)
    evaluation = Evaluation(
        settings, dataset.systems, dataset.ids or range(len(items)), results, baseline, resampling, labels
    )
    asr_reference = None if settings.transcriber is None else "clean_audio" if transcripts is None else "transcripts"
    diagnostics = build_diagnostics(evaluation, dataset.pairing, delays, asr_reference)
    render_examples: Callable[[], str] = str
    if embed_audio:
        from ffas_fast.jobs.evaluation.audio_examples import render_audio_examples, select_audio_examples

        render_examples = partial(render_audio_examples, select_audio_examples(evaluation, items, worst), evaluation)
    report = AudioReport(evaluation, diagnostics, align, worst, render_examples)
    return report.made_from(*dataset.paths, transcripts, groups, by, journal)


def _run_job(
    job: AudioJob, items: list[Item], threads: int, journal: FilePath | None, client: Any, progress: bool
) -> Results:
    if journal is None:
        return Results.concatenate(run_groups(job, items, threads=threads, client=client, progress=progress))
    check_resumable(job.settings)
    outcome = run_job(job, items, threads=threads, journal=journal, client=client, progress=progress)
    return Results.from_rows(job.settings.columns, outcome.rows)


def _select_default_metrics(dataset: PairedDataset) -> tuple[AudioMetric, ...]:
    if dataset.reference is None:
        return resolve_metrics(DEFAULT_WITHOUT_REFERENCE)
    if dataset.sources == 1:
        return resolve_metrics([*DEFAULT, *["si_sdri"] * (dataset.mixtures is not None)])
    has_mixture = dataset.mixtures is not None or dataset.mixture_directories
    return tuple(
        metric for metric in resolve_metrics(DEFAULT_FOR_SEPARATION) if has_mixture or not metric.needs_mixture
    )


def _check_options(transcriber: object, max_trim: Any, worst: Any, align: object, journal: object) -> None:
    if not isinstance(transcriber, ModelChoice | None) and (not callable(transcriber) or isinstance(transcriber, type)):
        raise InputTypeError(f"transcriber must be a function or a model such as Wav2Vec2(), not {transcriber!r}")
    if not (isinstance(max_trim, Real) and float(max_trim) >= 0):
        raise InputError(f"max_trim must be a number of milliseconds, 0 or more, not {max_trim!r}")
    if not (isinstance(worst, Integral) and int(worst) >= 0):
        raise InputError(f"worst must be a whole number, 0 or more, not {worst!r}")
    if not isinstance(align, bool | np.bool_ | None):
        raise InputTypeError(f"align must be True, False or None, not {align!r}")
    if not isinstance(journal, str | os.PathLike | None):
        raise InputTypeError(f"journal must be a file's path or None, not {journal!r}")


def _check_no_rate_is_needed(settings: Settings, *, with_files: bool) -> None:
    needs = [metric.name for metric in settings.metrics if metric.needs_rate]
    needs += ["resample"] * (settings.resample is not None) + ["pairing it with files"] * with_files
    if needs:
        raise InputError(f"audio in memory needs a sample_rate for {', '.join(needs)}")
