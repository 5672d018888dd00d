"""The audio of a benchmark: a directory for each condition."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ffas_fast.batch.threads import resolve_thread_count, run_chunks
from ffas_fast.errors import InputError, InputTypeError
from ffas_fast.io.audio.decode import Channel, read_audio
from ffas_fast.io.audio.listing import decode_file_name, find_audio_names
from ffas_fast.jobs.simulation.simulate import CONDITIONS, SimulateReport

type Scenes = dict[str, dict[str, str]]
"""For each condition, the absolute path of each id's audio."""

JOURNAL = "ffas-benchmark.journal"


def find_scenes(source: Any, conditions: list[str] | None, output_directories: Sequence[Path], encoding: str) -> Scenes:
    """`output_directories` are where this run writes, which may lie among the conditions."""
    if isinstance(source, SimulateReport):
        source = source.folders
    if isinstance(source, str | os.PathLike):
        directories = _find_condition_directories(Path(source), output_directories)
    elif isinstance(source, Mapping) and source:
        directories = {str(name): directory for name, directory in source.items()}
    else:
        raise InputTypeError("scenes must be a directory, a result of simulate, or map each condition to its directory")
    if absent := [name for name in conditions or () if name not in directories]:
        raise InputError(f"the scenes have no condition {absent[0]!r}; they have {list(directories)}")
    listings = {name: find_audio_names(directories[name], encoding=encoding) for name in conditions or directories}
    return {name: {key: str(Path(path).absolute()) for key, path in files.items()} for name, files in listings.items()}


def _find_condition_directories(parent: Path, output_directories: Sequence[Path]) -> dict[str, Path]:
    if not parent.is_dir():
        raise InputError(
            f"{parent} is not a directory; give the one that holds a directory of audio for each condition"
        )
    excluded = {directory.resolve() for directory in output_directories}
    directories = {
        decode_file_name(path.name): path
        for path in sorted(parent.iterdir())
        if path.is_dir() and not (path.name.startswith(".") or path.resolve() in excluded or (path / JOURNAL).exists())
    }
    if not directories:
        raise InputError(f"{parent} needs a directory of audio for each condition; give the directory above it")
    return {name: directories[name] for name in (*CONDITIONS, *directories) if name in directories}


def check_audio(paths: Sequence[str], channel: Channel, threads: int | None) -> None:
    """Decode every file, since a bad one would otherwise count against each model."""

    def find_error(path: str) -> str | None:
        try:
            samples, _ = read_audio(path, channel=channel)
        except InputError as error:
            return str(error)
        return None if np.isfinite(samples).all() else f"{path} has NaN or infinite samples"

    if errors := list(filter(None, run_chunks(find_error, paths, resolve_thread_count(threads)))):
        raise InputError(f"{len(errors):,} of the scenes' {len(paths):,} files cannot be used: {errors[0]}")
