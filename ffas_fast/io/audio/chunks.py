"""WAV and AIFF files: whether the header's size of the audio agrees with the file's.

libsndfile silently reads the smaller of the two.
"""

import os
import re
from typing import BinaryIO, Literal

from ffas_fast.errors import InputError

UNKNOWN_SIZE = 0x7F000000
"""Programs that write to a pipe cannot know a chunk's size, and write at least this value instead."""
_TOLERANCE_BYTES = 64
"""Some programs count part of the header as audio. This is 2 ms of 16-bit audio at 16 kHz."""
_FIRST_CHUNK = 12
_CHUNK_NAME = re.compile(rb"[ -~]{4}")
_TAGS = (b"ID3", b"TAG", b"APETAGEX")


def check_audio_chunk(file: BinaryIO) -> None:
    """Raise if audio is missing from the file, or lies past the end that its header states."""
    file_size = file.seek(0, os.SEEK_END)
    file.seek(0)
    file_header = file.read(36)
    byte_order: Literal["big", "little"] = "big" if file_header.startswith((b"FORM", b"RIFX")) else "little"
    start = _FIRST_CHUNK
    while start + 8 <= file_size:
        file.seek(start)
        header = file.read(8)
        start, size = start + 8, int.from_bytes(header[4:], byte_order)
        if header[:4] in (b"data", b"SSND"):
            break
        start += size + size % 2
    else:
        raise InputError("it is truncated or damaged: its header does not lead to its audio")
    if file_header.startswith(b"RF64"):
        size = int.from_bytes(file_header[28:], byte_order)
    elif _is_placeholder(size) and start + size > file_size:
        return
    if size == 0:  # libsndfile reads either everything or nothing, which is refused
        return
    missing_bytes = start + size - file_size
    if missing_bytes > _TOLERANCE_BYTES and size not in (file_size, file_size - 8):
        raise InputError(f"it is truncated: {missing_bytes:,} of its {size:,} bytes of audio are missing")
    if -missing_bytes > _TOLERANCE_BYTES:
        file.seek(start + size)
        if not _is_metadata(file.read(4096), -missing_bytes, byte_order):
            raise InputError(
                f"it has {-missing_bytes:,} bytes past the end that its header states, as if it were unfinished or "
                "several files joined; encode it again"
            )


def _is_placeholder(size: int) -> bool:
    """Placeholders lie just under 2 or 4 GiB. Other large sizes are real."""
    return size == 2**31 or size % 2**31 >= UNKNOWN_SIZE


def _is_metadata(rest: bytes, size: int, byte_order: Literal["big", "little"]) -> bool:
    """Whether the `size` bytes after the audio, which begin with `rest`, are a chunk, a tag or padding."""
    if size <= len(rest) and not any(rest):
        return True
    rest = rest.removeprefix(b"\0")  # a chunk of odd size is padded
    if rest.startswith((b"RIFF", b"FORM")):
        return False
    return rest.startswith(_TAGS) or (bool(_CHUNK_NAME.match(rest)) and int.from_bytes(rest[4:8], byte_order) <= size)
