"""The recordings that a simulation starts from, whether files or arrays."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ffas_fast.batch.audio import as_floats, validate_sample_rate, validate_signals
from ffas_fast.errors import InputError
from ffas_fast.io.audio.decode import Channel, read_audio, select_channel
from ffas_fast.io.audio.listing import find_audio_names


class FirstChannel(NamedTuple):
    samples: NDArray[np.float32]
    rate: int
    channels: int


@dataclass(frozen=True, eq=False)
class Recording:
    """`name` identifies it in messages: a path, or an argument with its subscript."""

    id: str
    name: str
    in_memory: tuple[NDArray[Any], int] | None = None

    @property
    def path(self) -> str | None:
        return None if self.in_memory else self.name

    def read(self, channel: Channel) -> tuple[NDArray[np.float64], int]:
        channels, rate = self._read_channels()
        return self._validate_finite(as_floats(select_channel(channels, channel, self.name), np.float64)), rate

    def read_first_channel(self) -> FirstChannel:
        channels, rate = self._read_channels()
        return FirstChannel(
            self._validate_finite(as_floats(select_channel(channels, 0, self.name))), rate, len(channels)
        )

    def _read_channels(self) -> tuple[NDArray[Any], int]:
        channels, rate = self.in_memory or read_audio(self.name, channel="all")
        try:
            return channels, validate_sample_rate(rate)
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None

    def _validate_finite(self, samples: NDArray[Any]) -> NDArray[Any]:
        if not np.abs(samples).max() <= np.finfo(np.float32).max:
            raise InputError(f"{self.name} has a NaN, infinite or overflowing sample")
        return samples


def list_recordings(source: Any, name: str, sample_rate: int | None, encoding: str) -> list[Recording]:
    """From a directory, a file, a `wav.scp`, a batch of signals or a mapping from id to signal."""
    if isinstance(source, str | os.PathLike):
        return [Recording(key, path) for key, path in find_audio_names(source, encoding=encoding).items()]
    is_mapping = isinstance(source, Mapping)
    batch = validate_signals(list(source.values()) if is_mapping else source, name)
    if any(size != 1 for size in batch.shape[1:]):
        raise InputError(f"{name} is a batch of shape {batch.shape}: give one channel of each recording")
    if sample_rate is None:
        raise InputError(f"{name} is given as arrays, so sample_rate is needed")
    rate, recordings = validate_sample_rate(sample_rate), []
    for index, key in enumerate(source if is_mapping else range(len(batch))):
        if not batch.lengths[index]:
            raise InputError(f"{name}[{key!r}] is empty")
        recordings.append(Recording(str(key), f"{name}[{key!r}]", (batch.get_samples(index)[None], rate)))
    return recordings
