"""Audio files to samples. A file is read whole or refused, never scored on a part of it."""

import io
import os
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from numbers import Integral
from pathlib import Path
from typing import Any, BinaryIO, Literal

import numpy as np
from numpy.typing import NDArray

from ffas_fast.batch.audio import as_floats, validate_sample_rate
from ffas_fast.errors import InputError
from ffas_fast.io.audio.chunks import UNKNOWN_SIZE, check_audio_chunk
from ffas_fast.io.audio.listing import UNSUPPORTED_SUFFIXES
from ffas_fast.io.files import FilePath

type Channel = int | Literal["mean", "all"] | None

_PLAIN_WAV = struct.Struct("<4s4x8sIHHI6xH4sI")
_SAMPLE_TYPES = {"PCM_S8": "int16", "PCM_U8": "int16", "PCM_16": "int16", "PCM_32": "int32", "DOUBLE": "float64"}
_FLAC_READ_AHEAD = 1 << 14
_LOGGED_TRUNCATION = re.compile(r"^\s*(?:data|Data Size|riff)\s*: (\d+) \(should be (\d+)\)", re.MULTILINE)
_SPHERE_COUNT = re.compile(rb"sample_count -i (\d+)")
_UNKNOWN_FRAMES = 2**62
_SEGMENT_TOLERANCE = 0.1
"""Seconds by which a segment may pass the end of its file, since manifests round their times."""


@dataclass(frozen=True)
class AudioSegment:
    """Part of an audio file, in seconds. A `duration` of None runs to the end of the file."""

    path: str
    offset: float
    duration: float | None

    def __fspath__(self) -> str:
        return self.path


def read_audio(
    path: FilePath, *, channel: Channel = None, base_directory: str = "", name: str | None = None
) -> tuple[NDArray[Any], int]:
    """The samples and sample rate of a file or an `AudioSegment`. 16- and 32-bit PCM stay integers.

    Args:
        channel: For a file with several channels: an index from 0, `"mean"`, or `"all"` for `(channels, time)`.
            With None, such a file is an error. A file with one channel accepts any value.
        base_directory: The directory that a relative `path` starts from.
        name: What error messages call the file, in place of `path`. They hold no other path.
    """
    name = name or os.fspath(path)
    try:
        full_path = os.path.join(base_directory, path)  # noqa: PTH118 (making a Path costs as much as opening the file)
        channels, sample_rate = (
            _read_segment(replace(path, path=full_path)) if isinstance(path, AudioSegment) else _read_file(full_path)
        )
        if not channels.size:
            raise InputError("it holds no samples")
        _check_sample_rate(sample_rate)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {name}: {getattr(error, 'strerror', None) or error}") from None
    if channel == "all":
        return channels, sample_rate
    return select_channel(channels, channel, name), sample_rate


def validate_channel(channel: object) -> Channel:
    """A user's choice among several channels."""
    if isinstance(channel, Integral) and not isinstance(channel, bool) and int(channel) >= 0:
        return int(channel)
    if channel is None:
        return None
    if isinstance(channel, str) and channel == "mean":
        return "mean"
    raise InputError(f'channel must be an index from 0, "mean" or None, not {channel!r}')


def select_channel(channels: NDArray[Any], channel: Channel, name: str) -> NDArray[Any]:
    """One signal from `(channels, time)`."""
    if len(channels) == 1:
        return np.asarray(channels[0])
    if channel == "mean":
        return np.asarray(as_floats(channels, np.float64).mean(axis=0))
    if not isinstance(channel, int) or not 0 <= channel < len(channels):
        # It names the flag too, since it is saved as an item's failure, which the command line does not reword.
        raise InputError(
            f"{name} has {len(channels)} channels; set channel (--channel) to an index from 0 to {len(channels) - 1}, "
            'or to "mean" (--channel mean) to average them'
        )
    return np.ascontiguousarray(channels[channel])


def _read_plain_wav(file: BinaryIO) -> tuple[NDArray[Any], int] | None:
    """Whole 16-bit mono WAV with the shortest header, which needs no decoder. Most test sets are this."""
    header = file.read(_PLAIN_WAV.size).ljust(_PLAIN_WAV.size)
    *format_fields, sample_rate, bits, chunk, size = _PLAIN_WAV.unpack(header)
    if (*format_fields, bits, chunk) != (b"RIFF", b"WAVEfmt ", 16, 1, 1, 16, b"data"):
        return None
    if not (sample_rate and 0 < size < UNKNOWN_SIZE and size % 2 == 0):
        return None
    # Asking for one sample more shows, without another system call, whether the file ends with its audio.
    samples = np.empty((1, size // 2 + 1), "<i2")
    byte_count = file.readinto(samples)  # type: ignore[attr-defined]
    if byte_count > size:
        check_audio_chunk(file)
    return (samples[:, :-1], sample_rate) if byte_count >= size else None


def _read_file(path: str) -> tuple[NDArray[Any], int]:
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        return _read_plain_wav(file) or _decode(file)


@cache
def _check_sample_rate(sample_rate: int) -> None:
    try:
        validate_sample_rate(sample_rate)
    except InputError as error:
        raise InputError(f"its header states {sample_rate} Hz, but {error}") from None


def _read_segment(segment: AudioSegment) -> tuple[NDArray[Any], int]:
    """Seek where that is exact. Otherwise decode the whole file, once for all its consecutive segments."""
    import soundfile

    with Path(segment.path).open("rb", buffering=0) as file, _translate_decoder_errors(file):
        with soundfile.SoundFile(os.dup(file.fileno())) as sound:
            rate, start = sound.samplerate, round(segment.offset * sound.samplerate)
            stop = None if segment.duration is None else start + round(segment.duration * rate)
            is_seekable = sound.subtype.startswith(("PCM", "FLOAT", "DOUBLE", "ULAW", "ALAW"))
            if is_seekable and stop is not None and stop <= sound.frames < _UNKNOWN_FRAMES:
                sound.seek(start)
                return _read_all(sound, stop - start)[0].T, rate
        status = os.fstat(file.fileno())
    channels, rate = _read_file_cached(segment.path, status.st_size, status.st_ctime_ns)
    length = channels.shape[1]
    if start >= length or (stop or 0) > length + _SEGMENT_TOLERANCE * rate:
        raise InputError(f"the segment reaches {(stop or start) / rate:.2f} s, but the file has {length / rate:.2f} s")
    return channels[:, start:stop].copy(), rate


@lru_cache(maxsize=2)
def _read_file_cached(path: str, *version: int) -> tuple[NDArray[Any], int]:
    """`version` is only part of the cache key."""
    return _read_file(path)


@contextmanager
def _translate_decoder_errors(file: BinaryIO) -> Iterator[None]:
    import soundfile

    try:
        yield
    except soundfile.LibsndfileError as error:
        if (suffix := Path(file.name).suffix.lower()) in UNSUPPORTED_SUFFIXES:
            raise InputError(f"{suffix} files are not supported; convert it to WAV or FLAC") from None
        cause = error.error_string.removeprefix("Error : ").rstrip(".")
        raise InputError(f"it is damaged, truncated or not in a known audio format ({cause})") from None
    except MemoryError:
        raise InputError("its header states more samples than memory holds") from None


def _decode(file: BinaryIO) -> tuple[NDArray[Any], int]:
    file.seek(0)
    # libsndfile closes a descriptor that it fails to open, even with closefd=False, so it gets a duplicate.
    with _translate_decoder_errors(file), _get_sequential_reader()(os.dup(file.fileno())) as sound:
        parts = _decode_streams(sound, file)
    if len({(rate, frames.shape[1], frames.dtype) for frames, rate in parts}) > 1:
        raise InputError("it joins recordings that differ in sample rate, channels or bit depth; encode it again")
    frames, sample_rate = parts[0]
    return (frames if len(parts) == 1 else np.concatenate([frames for frames, _ in parts])).T, sample_rate


def _decode_streams(sound: Any, file: BinaryIO) -> list[tuple[NDArray[Any], int]]:
    """The `(time, channels)` samples and the rate of each stream in a file, which is open as `sound` too."""
    if sound.format == "OGG" or sound.subtype.startswith("MPEG"):  # a WAV file may hold MP3
        return _read_streams(file, sound.format)
    part = _read_all(sound)
    if sound.format == "FLAC":
        # libsndfile's descriptor shares this one's position, so a second stream would start near it.
        file.seek(max(file.tell() - _FLAC_READ_AHEAD, 1))
        if b"fLaC" in file.read():
            return _read_streams(file, sound.format)
    elif sound.format in ("WAV", "WAVEX", "RF64", "AIFF"):
        check_audio_chunk(file)
    elif _is_truncated(sound, file):
        raise InputError(f"it is truncated, after {sound.frames / sound.samplerate:.2f} s")
    return [part]


def _read_streams(file: BinaryIO, format: str) -> list[tuple[NDArray[Any], int]]:
    from ffas_fast.io.audio.streams import split_flac_streams, split_mpeg_streams, split_ogg_streams

    split = {"FLAC": split_flac_streams, "OGG": split_ogg_streams}.get(format, split_mpeg_streams)
    file.seek(0)
    parts = []
    for stream in split(file.read()):
        with _get_sequential_reader()(io.BytesIO(stream.data)) as sound:
            parts.append(_read_all(sound, stream.samples))
    return parts


def _read_all(sound: Any, samples: int | None = None) -> tuple[NDArray[Any], int]:
    expected = sound.frames if samples is None else samples
    if expected >= _UNKNOWN_FRAMES:
        raise InputError("it does not state its length, so it may be truncated; encode it again")
    frames = sound.read(expected, _SAMPLE_TYPES.get(sound.subtype, "float32"), always_2d=True)
    if len(frames) < expected:
        raise InputError(f"it is truncated or damaged: only {len(frames) / sound.samplerate:.2f} s can be decoded")
    return frames, sound.samplerate


def _is_truncated(sound: Any, file: BinaryIO) -> bool:
    """For SPHERE, and for rarer formats, whose truncation libsndfile mentions only in its log."""
    if sound.format == "NIST":
        file.seek(0)
        count = _SPHERE_COUNT.search(file.read(1 << 16))
        return count is not None and sound.frames < int(count[1])
    sizes = _LOGGED_TRUNCATION.search(sound.extra_info)
    return sizes is not None and int(sizes[2]) < int(sizes[1]) < UNKNOWN_SIZE


@cache
def _get_sequential_reader() -> Any:
    import soundfile

    class SequentialReader(soundfile.SoundFile):  # type: ignore[misc]
        def seekable(self) -> bool:
            """soundfile would seek after each read, which in a compressed file means decoding part of it again."""
            return False

    return SequentialReader
