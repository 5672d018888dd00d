"""Audio files to a manifest of transcripts and inference times.

A group's work has two stages, so that the next few groups are decoded while the model works.
"""

import os
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ffas_fast.asr import Transcriber
from ffas_fast.batch.audio import as_floats
from ffas_fast.batch.threads import resolve_thread_count, run_chunks
from ffas_fast.errors import InputError
from ffas_fast.io.audio.decode import AudioSegment, Channel, read_audio
from ffas_fast.io.audio.listing import decode_file_name, find_audio_names, is_scp_file
from ffas_fast.io.audio.manifests import is_manifest, read_manifest
from ffas_fast.io.files import FilePath
from ffas_fast.io.output import Output, format_json_line, has_exact_rows, read_json_rows
from ffas_fast.jobs.running import DEFAULT_MODEL, fingerprints
from ffas_fast.jobs.running.inference import Transcript, Waveform, prepare_waveform, transcribe_clips
from ffas_fast.jobs.running.journal import Journal
from ffas_fast.jobs.running.protocol import UNIDENTIFIED, Identity, Inputs, Row
from ffas_fast.jobs.running.runner import run_job
from ffas_fast.kernels.interrupts import check_cancelled
from ffas_fast.plugins import find_function, is_function_spec

type AudioFile = tuple[str, str | AudioSegment]
"""An id, and a path or a segment of a file."""

# A group's duration is estimated without opening its files. A megabyte is half a minute of 16-bit 16 kHz audio.
_GROUP_BYTES = {"cpu": 4 << 20, "cuda": 64 << 20}
_SEGMENT_BYTES_PER_SECOND = 32_000
_GROUP_FILES = {"cpu": 32, "cuda": 512}
READER_THREADS = 2
_WARM_UP_CLIPS = {"cpu": 1, "cuda": 64}
_WARM_UP_SECONDS = {"cpu": 3, "cuda": 30}


@dataclass(frozen=True)
class Settings:
    """All that a process needs in order to transcribe files."""

    model: str = DEFAULT_MODEL
    device: str = "auto"
    precision: str = "float32"
    batch_seconds: float | None = None
    channel: Channel = None
    language: str | None = None


@dataclass
class Totals:
    """`duration` and `time` are seconds of audio and of inference."""

    signature: str
    device: str
    reused: int = 0
    files: int = 0
    duration: float = 0.0
    time: float = 0.0
    failures: list[Row] = field(default_factory=list)


class _Clip(NamedTuple):
    row: Row
    waveform: Waveform | None = None
    """None if the file could not be read."""
    duration: float = 0.0


def transcribe(
    audio: FilePath,
    out: FilePath,
    settings: Settings,
    *,
    ids: Literal["auto", "name", "path"] = "auto",
    condition: str | None = None,
    encoding: str = "utf-8",
    overwrite: bool = False,
    client: Any = None,
    progress: bool = False,
) -> Totals:
    """Write a row for each readable file in a directory, a `wav.scp` or a manifest, or in one `condition` of that.

    `out` is replaced only at the end. Rows are saved incrementally in `out` plus ".journal", and a later
    call does only what that lacks. With a Dask `client`, only its workers load the model.
    Only `overwrite` replaces a file that is not an unedited earlier output, or that has more rows.
    """
    files = [
        (name, path if isinstance(path, AudioSegment) else str(Path(path).absolute()))
        for name, path in list_audio_files(audio, ids, encoding, condition)
    ]
    job, manifest, journal = TranscriptionJob(settings, cache_model=True), Path(out), f"{os.fspath(out)}.journal"
    inputs = [
        audio,
        Path(audio, "wav.scp"),
        *(path for _, path in files),
        *_list_model_files(settings.model, client is None),
    ]
    find_old_output = partial(_find_output_without_receipt, manifest, journal)
    output = Output(manifest.parent, manifest.name, [manifest.name], (), inputs, overwrite, find_old_output)
    output.check()
    previous_ids = {str(row.get("id")) for row in read_json_rows(manifest)}
    output.check_no_items_lost(previous_ids, len(files))
    rows, reused, identity = run_job(
        job, files, threads=READER_THREADS, journal=journal, client=client, progress=progress
    )
    totals = Totals(identity["model"].replace(job.settings.model, settings.model, 1), identity["device"], reused)
    with output.stage_files() as staging, staging.open_text(manifest.name) as file:
        for [row] in rows:
            if job.is_failure(row):
                totals.failures.append(row)
                continue
            file.write(format_json_line(row))
            totals.files += 1
            totals.duration += row["duration"]
            totals.time += row["time"]
        output.check_no_items_lost(previous_ids, totals.files, totals.failures)
    return totals


def _find_output_without_receipt(manifest: Path, journal: str) -> list[str]:
    """A manifest is an unedited output if its journal has every row of it."""
    if not (manifest.is_file() and Path(journal).is_file()):
        return []
    rows, saved = read_json_rows(manifest), {format_json_line(entry.row) for entry in Journal(journal).entries.values()}
    return [manifest.name] if saved.issuperset(map(format_json_line, rows)) and has_exact_rows(manifest, rows) else []


def list_audio_files(audio: FilePath, ids: str, encoding: str, condition: str | None = None) -> list[AudioFile]:
    """Corpora such as LibriSpeech nest their files, but name them in transcripts without the directories."""
    paths: Mapping[str, str | AudioSegment]
    if is_manifest(audio):
        paths, has_own_ids = read_manifest(audio, encoding, condition), True
    elif condition is not None:
        raise InputError(
            f"`condition` selects rows of a manifest, and {audio} is not one; give the condition's directory"
        )
    else:
        paths, has_own_ids = (
            find_audio_names(audio, encoding=encoding),
            is_scp_file(Path(audio)) and not Path(audio).is_dir(),
        )
    if ids == "path" or (ids == "auto" and has_own_ids):
        return list(paths.items())
    by_name: dict[str, str | AudioSegment] = {}
    for key, path in paths.items():
        name = key.rpartition("/")[2]
        if name in by_name:
            if ids == "auto":
                return list(paths.items())
            raise InputError(
                f"{os.fspath(by_name[name])} and {os.fspath(path)} would both have the id {name!r}; set ids='path'"
            )
        by_name[name] = path
    return list(by_name.items())


class TranscriptionJob:
    """A row has `id` and `audio_filepath`; then `duration`, `time` and `pred_text`, or a failure's `reason`.

    A process loads and warms its model once, outside every `time`. It is freed with the job, unless `cache_model`
    saves it for the next one. `transcriber` is a model or function to use in place of the one that `settings` names.
    """

    reads_files = True

    def __init__(
        self, settings: Settings, transcriber: Any = None, *, cache_model: bool = False, title: str = "Transcribing"
    ) -> None:
        is_directory = transcriber is None and os.path.isdir(settings.model)  # noqa: PTH112 (Path raises on a long name)
        self.settings = replace(settings, model=str(Path(settings.model).resolve())) if is_directory else settings
        self.title, self._transcriber, self._is_warm = title, transcriber, False
        # A directory or a function may have changed since the last job.
        self._caches_model = cache_model and not is_directory and not is_function_spec(settings.model)

    @cached_property
    def _model(self) -> Any:
        if self._transcriber is not None:
            return self._transcriber
        return (_load_cached_model if self._caches_model else load_model)(self.settings)

    @cached_property
    def _description(self) -> Identity:
        if self._transcriber is None or isinstance(self._transcriber, Transcriber):
            description = {"model": self._model.signature, **fingerprints.describe_model(self._model)}
        else:
            signature = fingerprints.get_signature(self._model)
            # Two functions may have one signature, so the name that the caller gave each is included.
            description = {"model": signature or self.settings.model, "name": self.title, "device": "cpu"}
            description[UNIDENTIFIED] = signature is None
        return description

    def compute_identity(self) -> Identity:
        return fingerprints.list_versions(fingerprints.SIGNAL_PACKAGES + fingerprints.MODEL_PACKAGES) | {
            **self._description,
            "batch_seconds": self.settings.batch_seconds,
            "channel": self.settings.channel,
        }

    def list_inputs(self, item: AudioFile) -> list[Inputs]:
        return [Inputs((os.fspath(item[1]),), (item[0], *_get_segment_times(item[1])))]

    def select_rows(self, item: AudioFile, indices: list[int]) -> AudioFile:
        return item

    def split_groups(self, items: Sequence[AudioFile], threads: int, identity: Identity) -> list[slice]:
        """Consecutive files, enough to fill a few batches on the device."""
        device_type, groups, start, size = identity["device"], [], 0, 0
        for stop, (_, path) in enumerate(items, 1):
            if isinstance(path, AudioSegment) and path.duration:
                size += round(path.duration * _SEGMENT_BYTES_PER_SECOND)
            else:
                size += stamp.size if (stamp := fingerprints.read_stamp(os.fspath(path))) else 0
            if size >= _GROUP_BYTES[device_type] or stop - start == _GROUP_FILES[device_type] or stop == len(items):
                groups.append(slice(start, stop))
                start, size = stop, 0
        return groups

    def prepare(self, items: Sequence[AudioFile], threads: int) -> list[_Clip]:
        """A GPU transcribes faster than a few cores decode, so it gets all of them. A CPU model needs them itself."""
        return run_chunks(
            self._read_clip, items, resolve_thread_count(None) if self._description["device"] == "cuda" else 1
        )

    def finish(self, prepared: list[_Clip]) -> list[list[Row]]:
        by_rate = defaultdict(list)
        for clip in prepared:
            if clip.waveform is not None:
                by_rate[clip.waveform.sample_rate].append((clip, clip.waveform.samples))
        for sample_rate, batch in by_rate.items():
            clips, waveforms = zip(*batch, strict=True)
            self._warm_up(waveforms, sample_rate)
            for clip, transcript in zip(clips, transcribe_clips(self._model, waveforms, sample_rate), strict=True):
                _fill_row(clip, transcript)
        return [[clip.row] for clip in prepared]

    def is_failure(self, row: Row) -> bool:
        return "reason" in row

    def _read_clip(self, item: AudioFile) -> _Clip:
        check_cancelled()
        item_id, path = item
        row: Row = {"id": item_id, "audio_filepath": decode_file_name(os.fspath(path))}
        if isinstance(path, AudioSegment):
            row["offset"] = path.offset
        try:
            samples, sample_rate = read_audio(path, channel=self.settings.channel)
        except InputError as error:
            return _Clip(row | {"reason": str(error)})
        return _Clip(row, prepare_waveform(self._model, samples, sample_rate), len(samples) / sample_rate)

    def _warm_up(self, waveforms: Sequence[NDArray[Any]], sample_rate: int) -> None:
        """Keep lazy initialization out of `time` with an untimed call. It uses speech: noise can make Whisper loop."""
        if self._is_warm:
            return
        self._is_warm, device_type = True, self._description["device"]
        sample_count = _WARM_UP_SECONDS[device_type] * sample_rate
        excerpts = [np.array(as_floats(samples[:sample_count])) for samples in waveforms[: _WARM_UP_CLIPS[device_type]]]
        with suppress(Exception):  # the timed call raises the same error, and reports it
            self._model(excerpts, sample_rate)


def _get_segment_times(path: str | AudioSegment) -> tuple[float | None, ...]:
    return (path.offset, path.duration) if isinstance(path, AudioSegment) else ()


def _fill_row(clip: _Clip, transcript: Transcript) -> None:
    if (error := transcript.error) is None:
        clip.row.update(duration=clip.duration, time=transcript.seconds, pred_text=transcript.text)
    else:
        cause = error if isinstance(error, InputError) else f"the model raised {type(error).__name__}: {error}"
        clip.row["reason"] = f"{clip.row['audio_filepath']}: {cause}"


def _list_model_files(model: str, is_local: bool) -> list[str]:
    """A checkpoint directory's files, or the source of a function and of every module that is imported with it."""
    if not is_function_spec(model):
        return [os.path.join(directory, name) for directory, _, names in os.walk(model) for name in names]  # noqa: PTH118
    if not is_local:  # only the workers need be able to import it
        return [model.partition(":")[0].removesuffix(".py").replace(".", os.sep) + ".py"]
    find_function(model)
    paths = (getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))
    return [path for path in paths if isinstance(path, str)]


def load_model(settings: Settings) -> Transcriber:
    return Transcriber(
        settings.model,
        device=settings.device,
        precision=settings.precision,
        language=settings.language,
        batch_seconds=settings.batch_seconds,
    )


_load_cached_model = lru_cache(maxsize=1)(load_model)
