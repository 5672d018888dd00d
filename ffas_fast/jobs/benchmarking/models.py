"""A benchmark's models: checking them all first, then running one at a time."""

import gc
import os
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from ffas_fast.asr.transcriber import check_model
from ffas_fast.errors import FfasError, InputTypeError
from ffas_fast.jobs.benchmarking.scenes import Scenes
from ffas_fast.jobs.running.cluster import call_where_work_runs
from ffas_fast.jobs.running.protocol import Row
from ffas_fast.jobs.running.runner import run_job
from ffas_fast.jobs.transcribe import READER_THREADS, Settings, TranscriptionJob


@dataclass(frozen=True)
class Transcription:
    """One model's output for the scenes."""

    rows: dict[str, list[Row]]
    """By condition, as `TranscriptionJob` gives them."""
    signature: str
    device: str
    reused: int

    @property
    def failures(self) -> list[Row]:
        return [
            {"condition": condition, "id": row["id"], "reason": row["reason"]}
            for condition, rows in self.rows.items()
            for row in rows
            if "reason" in row
        ]

    @property
    def speed(self) -> dict[str, float]:
        """Seconds of audio and of inference, over the clips that were transcribed."""
        return {
            key: sum(row.get(key, 0) for rows in self.rows.values() for row in rows) for key in ("duration", "time")
        }


def validate_models(models: Any) -> dict[str, Any]:
    """Each model as a str that `Transcriber` takes, or as a function."""
    if not isinstance(models, Mapping) or not models:
        raise InputTypeError("models must map at least one name to a transcriber or to a model's name")
    named = {str(name): os.fspath(model) if isinstance(model, os.PathLike) else model for name, model in models.items()}
    if len(named) < len(models) or not all(named):
        raise InputTypeError("each model needs a name of its own")
    for name, model in named.items():
        if not isinstance(model, str) and (not callable(model) or isinstance(model, type)):
            raise InputTypeError(f"models[{name!r}] must be a transcriber or a model's name, not {model!r:.80}")
    return named


def check_models(models: Mapping[str, Any], settings: Settings, client: Any) -> None:
    options = settings.device, settings.precision, settings.language, settings.batch_seconds
    for model in models.values():
        if isinstance(model, str):
            call_where_work_runs(partial(check_model, model, *options), client)


def transcribe_scenes(
    name: str, model: Any, scenes: Scenes, settings: Settings, journal: Path | None, client: Any, progress: bool
) -> Transcription:
    """One job covers all the conditions, so the model loads once. Nothing refers to it afterwards."""
    gc.collect()  # torch's modules hold cycles, so the model before this one may still be in memory
    function, label = (None, model) if isinstance(model, str) else (model, "function")
    job = TranscriptionJob(replace(settings, model=label), function, title=name)
    files = [item for condition in scenes.values() for item in condition.items()]
    with tempfile.TemporaryDirectory() as temporary_directory:
        journal = journal or Path(temporary_directory, "journal")
        results, reused, identity = run_job(
            job, files, threads=READER_THREADS, journal=journal, client=client, progress=progress
        )
    if all(job.is_failure(row) for [row] in results):
        raise FfasError(f"it failed on every clip, such as {results[0][0]['reason']}")
    remaining = (row for [row] in results)
    rows = {condition: list(islice(remaining, len(paths))) for condition, paths in scenes.items()}
    return Transcription(rows, identity["model"].replace(job.settings.model, label, 1), identity["device"], reused)
