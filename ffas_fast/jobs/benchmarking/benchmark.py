"""From speech models and scenes to a tested ranking."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ffas_fast.errors import FfasError
from ffas_fast.io.audio.decode import Channel, validate_channel
from ffas_fast.io.files import FilePath
from ffas_fast.io.options import Column, Missing
from ffas_fast.jobs.benchmarking.clips import Columns, build_clip_columns, build_runaway_table, list_runaways
from ffas_fast.jobs.benchmarking.language import choose_run_language
from ffas_fast.jobs.benchmarking.manifests import DIRECTORY, Manifests, build_file_names, resolve_transcript_key
from ffas_fast.jobs.benchmarking.models import Transcription, check_models, transcribe_scenes, validate_models
from ffas_fast.jobs.benchmarking.references import References
from ffas_fast.jobs.benchmarking.scenes import JOURNAL, check_audio, find_scenes
from ffas_fast.jobs.comparison.breakdown import read_breakdown_labels
from ffas_fast.jobs.comparison.resampling import Grouping
from ffas_fast.jobs.ranking.ranking import ModelResult, Ranking, rank_models, validate_conditions
from ffas_fast.jobs.ranking.report import LeaderboardReport
from ffas_fast.jobs.reports.redaction import redact_paths
from ffas_fast.jobs.reports.render import ReportTable, TableColumn
from ffas_fast.jobs.running.journal import Journal
from ffas_fast.jobs.running.protocol import Row
from ffas_fast.jobs.scoring.ffas import resolve_weights
from ffas_fast.jobs.scoring.inputs import build_text_options
from ffas_fast.jobs.scoring.system_errors import SystemErrors
from ffas_fast.jobs.transcribe import Settings
from ffas_fast.text.normalisers import Normalizer, is_kernel_normaliser
from ffas_fast.text.operations import Style
from ffas_fast.text.tokeniser import Unit

_DIGIT_OR_FULL_STOP = re.compile(r"[\d.]")


class BenchmarkReport(LeaderboardReport):
    """The result of `benchmark`. Its items are the ranked models, the best first.

    The summary has the keys of `LeaderboardReport`, and these:

    - `models[]`: the model's `signature` and `device`; seconds of audio and inference, `duration` and `time`; the clips
      that `failed` and that were `reused` from the journal; `conditions.NAME.manifest`, which the saved JSON gives
      relative to `out` if that is absolute.
    - `failures[]`: `name` and `reason`, and for a clip `condition` and `id`.
    - `runaways[]`, the clips with 20 or more inserted words (or 60 characters) in a row: `name`, `condition`, `id`,
      `insertions` and `reference_length`.
    - `utterances`, the ids scored in each condition; `skipped`, the scenes' ids that were not; `confidence`.

    `clips`, which is saved as the CSV, has columns with a row for each model, condition and id: the rate, its counts,
    and the length of a `runaway`, or 0.

    The manifests have the keys of `ffas transcribe`, and the reference as `text`. A failed clip has an empty
    transcript, an `error`, and 0 for `duration` and `time`, so it is left out of RTFx.
    """

    job = "benchmark"
    clips: Columns

    def _get_csv_columns(self) -> Columns:
        return self.clips

    def _render_saved_json(self) -> str:
        summary = self.summary
        for cell in (cell for model in summary["models"] for cell in model["conditions"].values()):
            if cell["manifest"] and (path := Path(cell["manifest"])).is_absolute():
                cell["manifest"] = str(path.relative_to(path.parents[2]))
        return json.dumps(summary, indent=2)

    def _build_tables(self) -> list[ReportTable]:
        (columns, notes, _), *others = super()._build_tables()
        notes = [*notes, *(f"{model['name']}: {model['signature']}|device:{model['device']}" for model in self._models)]
        if any(model["failed"] for model in self._models):
            failed_counts = [f"{model['failed']:,}" for model in self._models]
            columns = [*columns, TableColumn("Failed clips", failed_counts, in_paper=False)]
            notes.insert(0, "Every word of a clip that a model failed on counts as deleted.")
        return [
            ReportTable(columns, notes),
            build_runaway_table(self._results["runaways"], self._results["unit"]),
            *others,
        ]


def benchmark(
    scenes: Any,
    models: Mapping[str, Any],
    *,
    transcripts: Any,
    out: FilePath | None = None,
    overwrite: bool = False,
    conditions: Sequence[str] | None = None,
    weights: Any = None,
    device: str = "auto",
    precision: str = "float32",
    language: str | None = None,
    batch_seconds: float | None = None,
    channel: Channel = None,
    unit: Unit = "word",
    style: Style = "jiwer",
    merge_compounds: bool = False,
    normalize: Normalizer = "auto",
    delimiter: str | None = None,
    groups: Any = None,
    group_column: str | None = None,
    group_pattern: str | None = None,
    by: Any = None,
    confidence: float = 0.95,
    replications: int | None = None,
    seed: int = 0,
    format: str | None = None,
    reference_format: str | None = None,
    id_column: Column = None,
    reference_column: Column = None,
    hypothesis_column: Column = None,
    missing: Missing = "error",
    join_lines: bool = False,
    encoding: str = "utf-8",
    client: Any = None,
    threads: int | None = None,
    progress: bool = False,
) -> BenchmarkReport:
    """Transcribe the same scenes with each model, and rank the models by FFAS with paired tests.

    A model that fails is listed in `failures` and the others are ranked. If all fail, that is an error.

    Args:
        scenes: A directory with a directory of audio for each condition, a result of `simulate`, or a mapping from each
            condition to its directory or `wav.scp`.
        models: By name, what `Transcriber` takes, or any function `(clips, sample_rate) -> list[str]`. `device`,
            `precision`, `language` and `batch_seconds` apply to the former, which are loaded one at a time.
        transcripts: The references, as a path or a mapping from id to text. They may cover more ids than the scenes.
        out: A directory for the models' transcripts, and for the journal from which a later call resumes.
        conditions: The conditions to use. None means all.
        language: None chooses one for all the models. The first multilingual Whisper detects it on up to 40 clips of
            the condition named near, anechoic or clean, or else the first, and 80% must agree. "auto" detects it in
            each clip.
        normalize: "auto" is "english" if the language is English, as given, detected or declared by the checkpoints,
            and there is no `delimiter`. Otherwise it is "spoken".
        hypothesis_column: The key for a transcript in the saved manifests. None is "pred_text".
        missing: For ids that a condition lacks: "error" stops, "skip" scores the ids that all conditions and the
            references have, and "empty" counts their words as deleted. A clip that a model fails on always counts
            as deleted.
        client: A Dask client, whose workers then run the models.

    The other options are those of `score`.

    A file's id is its relative path without extension or, if the references lack that, its name. Before any model runs,
    every audio file is decoded, the references are joined, and each model's name, kind, options and extras are checked.
    Each model then loads once (twice if it detects the language) and is freed before the next. To free a model of your
    own, name a class as `"MODULE:FUNCTION"` and load the model in its constructor.
    """
    input_options, options, bootstrap_options = build_text_options(
        locals() | {"hypothesis_column": None, "normalize": "spoken" if normalize == "auto" else normalize}
    )
    named, key = validate_models(models), resolve_transcript_key(hypothesis_column)
    settings = Settings("", device, precision, batch_seconds, validate_channel(channel), language)
    output_directories = [] if out is None else [Path(out), Path(out, DIRECTORY)]
    all_scenes = find_scenes(scenes, validate_conditions(conditions), output_directories, encoding)
    condition_weights = resolve_weights(weights, list(all_scenes))
    references = References(transcripts, all_scenes, input_options, options, bootstrap_options)
    labels = read_breakdown_labels(by, references.resampling.items)
    paths = [path for files in references.scenes.values() for path in files.values()]
    manifests, journal = {}, None
    if out is not None:
        inputs = [*paths, *(item for item in (transcripts, groups, by) if isinstance(item, str | os.PathLike))]
        sizes = {name: len(files) for name, files in references.scenes.items()}
        for name, directory in build_file_names(named, "name each as NAME=MODEL").items():
            manifests[name] = Manifests(Path(out, DIRECTORY, directory), sizes, inputs, overwrite, key)
    check_audio(paths, settings.channel, threads)
    run_language = choose_run_language(named, references.scenes, settings, client)
    settings = replace(settings, language=run_language.option)
    named = {name: run_language.apply(model) for name, model in named.items()}
    if normalize == "auto" and run_language.is_english and delimiter is None:
        options = replace(options, normalize="english")
        references = References(transcripts, all_scenes, input_options, options, bootstrap_options)
    check_models(named, settings, client)
    if out is not None:
        journal = Journal(Path(out, JOURNAL)).path

    transcriptions: dict[str, Transcription] = {}
    failures: list[Row] = []
    for name, model in named.items():
        try:
            transcription = transcribe_scenes(name, model, references.scenes, settings, journal, client, progress)
            if manifests:
                manifests[name].write(transcription.rows, references.texts)
        except Exception as error:  # a model can fail in any way, and must not cost the others' results
            cause = (error.__cause__ or error) if isinstance(error, FfasError) else error
            reason = str(error) if isinstance(cause, FfasError) else f"the model raised {type(cause).__name__}: {error}"
            failures.append({"name": name, "reason": reason})
            if len(failures) == len(named):
                causes = "; ".join(f"{item['name']}: {item['reason']}" for item in failures)
                error_type = type(error) if isinstance(error, FfasError) else FfasError
                raise error_type(f"no model could be ranked. {causes}") from error
        else:
            transcriptions[name] = transcription
    failures += [{"name": name, **failure} for name, item in transcriptions.items() for failure in item.failures]

    skipped = len(set().union(*all_scenes.values())) - len(references.texts)
    errors = {name: references.measure(item.rows) for name, item in transcriptions.items()}
    clips = build_clip_columns(errors, list(references.texts), unit)
    ranking = _rank_transcriptions(transcriptions, errors, references, condition_weights, manifests, labels)
    ranking.results.update(utterances=len(references.texts), confidence=confidence, skipped=skipped)
    ranking.results["runaways"] = list_runaways(clips, unit)
    report_settings = {
        "conditions": list(all_scenes),
        "weights": condition_weights,
        "language": language or run_language.spoken,
    }
    report_settings |= options.get_settings("normalize", "delimiter", "unit", "style", "merge_compounds")
    notes = _build_notes(transcriptions, references, skipped, keeps_spelling=is_kernel_normaliser(options.normalize))
    report = BenchmarkReport(ranking, report_settings | {"missing": missing, "channel": channel}, failures, notes)
    report.clips = clips
    return report.made_from(transcripts, groups, by)


def _rank_transcriptions(
    transcriptions: dict[str, Transcription],
    errors: dict[str, dict[str, SystemErrors]],
    references: References,
    weights: list[float],
    manifests: dict[str, Manifests],
    labels: Grouping | None,
) -> Ranking:
    models, missing_count = {}, sum(references.missing_counts.values())
    for name, transcription in transcriptions.items():
        speed, columns = transcription.speed, {condition: item.column for condition, item in errors[name].items()}
        rtfx = speed["duration"] / speed["time"] if speed["time"] else None
        models[name] = ModelResult(columns, rtfx, missing=missing_count, failed=len(transcription.failures))
    ranking = rank_models(models, weights, references.options.unit, references.resampling, labels)
    for row in ranking.results["models"]:
        transcription = transcriptions[row["name"]]
        row.update(transcription.speed, failed=len(transcription.failures), reused=transcription.reused)
        row.update(signature=redact_paths(transcription.signature), device=transcription.device)
        for condition, cell in row["conditions"].items():
            cell["manifest"] = str(manifests[row["name"]].paths[condition]) if manifests else None
    return ranking


def _build_notes(
    transcriptions: dict[str, Transcription], references: References, skipped: int, *, keeps_spelling: bool
) -> list[str]:
    notes = [f"Utterances in each condition: {len(references.texts):,}"]
    if references.resampling.items.skipped:
        notes.append(f"References that were not scored: {references.resampling.items.skipped:,}")
    if skipped:
        notes.append(f"Ids of the scenes that were skipped: {skipped:,}")
    if counts := [f"{name} {count:,}" for name, count in references.missing_counts.items() if count]:
        notes.append(f"Missing utterances (scored as empty): {', '.join(counts)}")
    is_spelled_out = keeps_spelling and not any(map(_DIGIT_OR_FULL_STOP.search, references.texts.values()))
    for name, transcription in transcriptions.items():
        texts = (row.get("pred_text", "") for rows in transcription.rows.values() for row in rows)
        if is_spelled_out and any(map(_DIGIT_OR_FULL_STOP.search, texts)):
            notes.append(
                f'{name} writes digits or punctuation and the references do not, so "Mr." for "mister" or "25" for '
                '"twenty five" counts as an error. For English, --normalize english makes them equal.'
            )
        if transcription.reused:
            notes.append(f"Transcripts and times of {name} taken from the journal: {transcription.reused:,}")
    return notes
