"""One audio argument of `evaluate`, in any of its forms, as a list of recordings. Nothing is decoded."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ffas_fast.batch.arrays import has_text_labels
from ffas_fast.batch.audio import validate_signals
from ffas_fast.errors import InputError, InputTypeError
from ffas_fast.io.audio.decode import Channel, select_channel
from ffas_fast.io.audio.listing import find_audio_names, is_scp_file
from ffas_fast.io.audio.source_directories import SourceDirectories, find_source_directories

type Recording = str | NDArray[Any]
"""A file's path, or one signal."""
type Recordings = Recording | tuple[Recording | None, ...]
"""One recording, or one for each source of a mixture."""


class AudioInput(NamedTuple):
    name: str
    recordings: list[Any]
    ids: list[str] | None = None
    is_single: bool = False
    """One file or signal that was given by itself, and so pairs with another whatever their names."""
    directories: SourceDirectories | None = None

    @property
    def sources(self) -> int:
        return len(self.recordings[0]) if isinstance(self.recordings[0], tuple) else 1


class AudioInputOptions(NamedTuple):
    """The options that say how to read an argument."""

    lengths: ArrayLike | None
    channel: Channel
    encoding: str
    has_source_axis: bool
    """Whether the middle axis of `(batch, n, time)` holds sources and not channels."""
    has_source_directories: bool = True
    joins_by_label: bool = False
    """Whether a Series with text labels is a mapping from id."""


def has_unique_text_labels(audio: Any) -> bool:
    return has_text_labels(audio) and bool(audio.index.is_unique)


def read_audio_input(audio: Any, name: str, options: AudioInputOptions) -> AudioInput:
    if isinstance(audio, Mapping) or (options.joins_by_label and has_unique_text_labels(audio)):
        labels, values = zip(*audio.items(), strict=True) if len(audio) else ((), ())
        audio_input, ids = read_audio_input(list(values), name, options), list(map(str, labels))
        if not len(set(ids)) == len(ids) == len(audio_input.recordings):
            raise InputError(f"{name} must map distinct ids to one signal or file each")
        return audio_input._replace(ids=ids, is_single=False)
    one_path = isinstance(audio, str | os.PathLike)
    if getattr(getattr(audio, "dtype", None), "kind", "") in ("O", "U"):  # a table's column
        audio = list(audio)
    kinds = set(map(type, audio)) if isinstance(audio, list | tuple) else set()
    if not (one_path or any(issubclass(kind, str | os.PathLike) for kind in kinds)):
        return _read_arrays(audio, name, options)
    if options.lengths is not None:
        raise InputError(f"lengths is for padded arrays, but {name} is in files")
    return _read_path(audio, options) if one_path else _read_path_list(audio, name)


def _read_path(path: Any, options: AudioInputOptions) -> AudioInput:
    listing = find_audio_names(path, encoding=options.encoding)
    if options.has_source_directories and (directories := find_source_directories(listing)):
        return AudioInput(
            os.fspath(path), list(directories.files.values()), list(directories.files), directories=directories
        )
    is_single = Path(path).is_file() and not is_scp_file(Path(path))
    return AudioInput(os.fspath(path), list(listing.values()), list(listing), is_single)


def _read_path_list(paths: Any, name: str) -> AudioInput:
    for index, path in enumerate(paths):
        if not isinstance(path, str | os.PathLike):
            raise InputTypeError(f"{name}[{index}] is not a path, but other items are")
    if os.path.isdir(paths[0]):  # noqa: PTH112
        raise InputError(f"{name}[0] is a directory, but a list holds one file for each item; give systems as a dict")
    return AudioInput(name, list(map(os.fspath, paths)))


def _read_arrays(audio: Any, name: str, options: AudioInputOptions) -> AudioInput:
    batch = validate_signals(audio, name, options.lengths)
    rows: list[Any] = batch.list_unpadded()
    if len(batch.shape) > 2:
        raise InputError(f"{name} has {len(batch.shape) + 1} axes; give (batch, time) or (batch, channels, time)")
    if len(batch.shape) == 2 and (count := batch.shape[1]) > 1:
        rows = [tuple(rows[start : start + count]) for start in range(0, len(rows), count)]
        if not options.has_source_axis:
            if options.channel is None:
                raise InputError(
                    f'{name} has {count} channels; pass channel= a number from 0 to {count - 1} to pick one, or "mean" '
                    'to average them. If they are separated sources, pass mixture= or add "sir" to metrics'
                )
            rows = [select_channel(np.stack(channels), options.channel, name) for channels in rows]
    return AudioInput(name, rows, is_single=not batch.shape)
