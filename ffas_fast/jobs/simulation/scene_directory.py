"""A simulation's directory: a subdirectory of audio for each condition, and a manifest."""

import io
import re
import sys
from collections.abc import Collection, Iterable, Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ffas_fast.errors import InputError
from ffas_fast.io.audio.listing import encode_file_name
from ffas_fast.io.files import FilePath
from ffas_fast.io.output import (
    MTIME_TOLERANCE,
    Output,
    StagingDirectory,
    format_json_line,
    has_exact_rows,
    read_json_rows,
)
from ffas_fast.jobs.running.protocol import Row
from ffas_fast.jobs.simulation.recordings import Recording

MANIFEST = "manifest.jsonl"
FIELDS = (
    *("id", "condition", "audio_filepath", "duration", "sample_rate", "seed", "speech", "gain"),
    *("rir", "rir_channels", "direct_path", "noise", "noise_channels", "noise_start", "snr"),
)
_FULL_SCALE = 2**23
_WAV_HEADER_BYTES = 44
# A colon names a drive or a stream, a directory loses a final dot or space, and the rest are devices.
_RESERVED_ON_WINDOWS = re.compile(r'[<>:"|?*\x00-\x1f]|[. ]/|(^|/)(con|prn|aux|nul|com[1-9]|lpt[1-9])($|[./])', re.I)


def check_ids(ids: Iterable[str], platform: str = sys.platform) -> None:
    """An id becomes a path below a condition's directory, and must be read back from there."""
    seen = set()
    for name in ids:
        hidden_or_outside = any(part[:1] in ("", ".") for part in name.split("/")) or set(name) & set("\\\0")
        if hidden_or_outside or (platform == "win32" and _RESERVED_ON_WINDOWS.search(name)):
            raise InputError(f"the speech id {name!r} cannot name a visible file inside the output directory")
        if name in seen:
            raise InputError(f"the speech id {name!r} appears twice")
        seen.add(name)


def build_output(directory: Path, conditions: Sequence[str], inputs: Collection[FilePath], overwrite: bool) -> Output:
    recognise = partial(_find_files_without_receipt, directory)
    return Output(directory, "ffas-simulate", [MANIFEST], conditions, inputs, overwrite, recognise)


def read_manifest_rows(directory: Path) -> list[Row]:
    """The rows of an earlier simulation in this directory, if there is one."""
    rows = read_json_rows(directory / MANIFEST)
    return [row for row in rows if "direct_path" in row and all(isinstance(row.get(key), str) for key in FIELDS[:3])]


def exclude_simulated(recordings: list[Recording], source: Path, conditions: Sequence[str]) -> list[Recording]:
    """The recordings in the directory `source`, except those that a simulation whose --out lies in it wrote."""

    @cache
    def list_outputs(directory: Path) -> set[Path]:
        return {directory / encode_file_name(row["audio_filepath"]) for row in read_manifest_rows(directory)}

    def is_simulated(recording: Recording) -> bool:
        parts = recording.id.split("/")[:-1]
        depths = [len(parts) - index for index, part in enumerate(parts) if part in conditions]
        path = Path(recording.name)
        return any(path in list_outputs(directory) for depth in depths for directory in path.parents[depth : depth + 1])

    if remaining := [recording for recording in recordings if not is_simulated(recording)]:
        return remaining
    raise InputError(f"{source} holds only the output of a simulation; to use that, name one condition's directory")


def _find_files_without_receipt(directory: Path) -> list[str]:
    """The manifest gives each file's size, and was written just after the last of them."""
    rows, manifest = read_manifest_rows(directory), directory / MANIFEST
    if not rows or any(tuple(row) != FIELDS for row in rows) or not has_exact_rows(manifest, rows):
        return []
    manifest_mtime, mtimes = manifest.stat().st_mtime, {}
    for row in rows:
        name = encode_file_name(row["audio_filepath"])
        if (directory / name).is_file():
            status = (directory / name).stat()
            samples = (status.st_size - _WAV_HEADER_BYTES) // 3
            is_complete = isinstance(row["sample_rate"], int) and samples / (row["sample_rate"] or 1) == row["duration"]
            if is_complete and status.st_mtime <= manifest_mtime + MTIME_TOLERANCE:
                mtimes[name] = status.st_mtime
    return (
        [*mtimes, MANIFEST]
        if manifest_mtime <= max(mtimes.values(), default=manifest_mtime) + MTIME_TOLERANCE
        else list(mtimes)
    )


def write_audio(staging: StagingDirectory, name: str, samples: NDArray[np.float64], rate: int) -> None:
    """24-bit WAV, which keeps 16- and 24-bit speech exact. Float WAV would hold the time of writing."""
    import soundfile

    # Encoded in memory, since libsndfile does not say why a write failed.
    encoded = io.BytesIO()
    soundfile.write(encoded, np.rint(samples * _FULL_SCALE).astype(np.int32) << 8, rate, "PCM_24", format="WAV")
    with staging.open_binary(encode_file_name(name)) as file:
        file.write(encoded.getbuffer())


def write_manifest(staging: StagingDirectory, rows: Iterable[Row]) -> None:
    with staging.open_text(MANIFEST) as file:
        file.writelines(map(format_json_line, rows))
