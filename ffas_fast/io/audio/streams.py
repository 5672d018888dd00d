"""Compressed files, split into streams that libsndfile decodes whole.

A file may be several streams end to end, as `cat` or a radio recorder makes. libsndfile stops after the first, and
decodes a stream that is truncated without an error. Only the framing is read here, never the audio.
"""

import re
import struct
import zlib
from typing import NamedTuple

from ffas_fast.errors import InputError


class Stream(NamedTuple):
    data: bytes
    samples: int | None = None
    """Its length, where libsndfile would only estimate that."""


_FLAC_START = re.compile(rb"fLaC[\x00\x80]\x00\x00\x22")


def split_flac_streams(data: bytes) -> list[Stream]:
    starts = [match.start() for match in _FLAC_START.finditer(data)]
    return [Stream(data[start:end]) for start, end in zip([0, *starts[1:]], [*starts[1:], len(data)], strict=True)]


# RFC 3533: capture pattern, version, flags, granule position, serial number, page number, checksum, segment count.
_OGG_PAGE = struct.Struct("<5xB8xIIIB")
_OGG_LAST_PAGE = 4
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def split_ogg_streams(data: bytes) -> list[Stream]:
    streams, start, position = [], 0, 0
    next_pages: dict[int, int] = {}  # of each logical stream that has begun and not ended
    while data.startswith(b"OggS", position) and position + _OGG_PAGE.size <= len(data):
        flags, serial, number, checksum, segments = _OGG_PAGE.unpack_from(data, position)
        page, position = position, position + _OGG_PAGE.size
        position += segments + sum(data[position : position + segments])
        if next_pages.get(serial, number) != number or _compute_ogg_checksum(data[page:position]) != checksum:
            raise InputError(f"it is truncated or damaged, at byte {page:,}")
        next_pages[serial] = number + 1
        if flags & _OGG_LAST_PAGE:
            del next_pages[serial]
            if not next_pages:
                streams.append(Stream(data[start:position]))
                start = position
    if next_pages or data.find(b"OggS", position) >= 0:
        raise InputError("it is truncated or damaged: a stream has no last page")
    return streams


def _compute_ogg_checksum(page: bytes) -> int:
    """Ogg's CRC has zlib's polynomial, but the opposite bit order and no inversions."""
    blanked = page[:22] + bytes(4) + page[26:]
    crc = zlib.crc32(blanked.translate(_REVERSED_BITS), 0xFFFFFFFF) ^ 0xFFFFFFFF
    return int.from_bytes(crc.to_bytes(4, "little").translate(_REVERSED_BITS))


class _Frame(NamedTuple):
    start: int
    end: int
    samples: int
    format: tuple[int, int, bool]
    """The layer, the sample rate, and whether it is mono."""


# ISO/IEC 11172-3 and 13818-3. Rates are by the header's version bits, and kbit/s by (is MPEG-1, layer).
_MPEG_RATES = {3: (44100, 48000, 32000), 2: (22050, 24000, 16000), 0: (11025, 12000, 8000)}
_MPEG_KILOBITS = {
    (True, 2): (32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384),
    (True, 3): (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320),
    (False, 2): (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160),
    (False, 3): (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160),
}
_MPEG_SYNC_OR_TAG = re.compile(rb"\xff(?=[\xe2-\xfd])|ID3[\x02-\x04]\x00.[\x00-\x7f]{4}", re.DOTALL)
_FREE_FORMAT_HEADER = re.compile(rb"\xff[\xe2-\xfd][\x00-\x0b]")
_OTHER_TAGS = (b"ID3", b"TAG", b"APETAGEX", b"LYRICSBEGIN")


def split_mpeg_streams(data: bytes) -> list[Stream]:
    groups: list[list[_Frame]] = []
    for frame in _parse_mpeg_frames(data, _find_free_frame_size(data)):
        if not groups or frame.format != groups[-1][0].format or _parse_frame_count(data, frame) is not None:
            groups.append([])
        groups[-1].append(frame)
    if not groups:
        raise InputError("it is truncated, or is a kind of MPEG audio whose length is unknown; encode it again")
    return [_build_mpeg_stream(data, frames) for frames in groups]


def _build_mpeg_stream(data: bytes, frames: list[_Frame]) -> Stream:
    def join_frames(frames: list[_Frame]) -> bytes:
        return b"".join(data[frame.start : frame.end] for frame in frames)

    stated_count = _parse_frame_count(data, frames[0])
    if len(frames) < (stated_count or 1) or (stated_count is not None and len(frames) == 1):
        raise InputError(f"it is truncated, after {len(frames) * frames[0].samples / frames[0].format[1]:.2f} s")
    if stated_count is not None:
        if len(frames) <= stated_count + 1 and data[frames[0].start + 36 : frames[0].start + 40] != b"VBRI":
            return Stream(join_frames(frames))  # the decoder takes the exact length from the first frame
        frames = frames[1:]
    # libsndfile reads no further than the size of the file over that of the first frame suggests. Padding, which is
    # never decoded, makes that estimate too high instead of too low.
    padded_size = (len(frames) + 1) * (frames[0].end - frames[0].start + 1)
    return Stream(join_frames(frames).ljust(padded_size, b"\0"), len(frames) * frames[0].samples)


def _find_free_frame_size(data: bytes) -> int:
    """A free-format stream states no bit rate, so its first two headers give the size. 0 for any other stream."""
    start = _parse_tag_size(data[:10]) if data.startswith(b"ID3") else 0
    if not (match := _FREE_FORMAT_HEADER.match(data, start)):
        return 0
    padding = match[0][2] >> 1 & 1
    for following in _FREE_FORMAT_HEADER.finditer(data, match.end()):
        size = following.start() - start - padding
        second = _parse_mpeg_frame(data, following.start(), size)
        if second and following[0][1] == match[0][1] and _FREE_FORMAT_HEADER.match(data, second.end):
            return size
    return 0


def _parse_tag_size(header: bytes) -> int:
    """Of an ID3v2 tag, with these ten bytes that begin it."""
    return len(header) + sum(byte << 7 * index for index, byte in enumerate(reversed(header[6:])))


def _parse_mpeg_frames(data: bytes, free_size: int) -> list[_Frame]:
    frames: list[_Frame] = []
    position = 0
    while position < len(data):
        frame = _parse_mpeg_frame(data, position, free_size) or _find_frame_after_gap(data, position, free_size)
        if frame is None:
            break
        if frame.end > len(data):
            raise InputError("it is truncated, in the middle of a frame")
        if frames and frame.start > position and not data.startswith(_OTHER_TAGS, position):
            raise InputError(f"it is damaged at byte {position:,}")
        frames.append(frame)
        position = frame.end
    if 0 < len(data) - position < 4 and data[position] == 0xFF:
        raise InputError("it is truncated, in the middle of a frame")
    return frames


def _find_frame_after_gap(data: bytes, position: int, free_size: int) -> _Frame | None:
    """The next frame, past any tags. Other bytes can look like one frame, so one found among them needs two more."""
    tag_end = None
    while match := _MPEG_SYNC_OR_TAG.search(data, position):
        position = match.end()
        if match[0].startswith(b"ID3"):
            position = tag_end = match.start() + _parse_tag_size(match[0])
            continue
        first = _parse_mpeg_frame(data, match.start(), free_size)
        second = first and _parse_mpeg_frame(data, first.end, free_size)
        if first and (match.start() == tag_end or (second and _parse_mpeg_frame(data, second.end, free_size))):
            return first
    return None


def _parse_mpeg_frame(data: bytes, start: int, free_size: int) -> _Frame | None:
    header = int.from_bytes(data[start : start + 4])
    version, layer, bitrate, rate = header >> 19 & 3, 4 - (header >> 17 & 3), header >> 12 & 15, header >> 10 & 3
    if header >> 21 != 0x7FF or version not in _MPEG_RATES or layer not in (2, 3) or bitrate == 15 or rate == 3:
        return None
    if not (bitrate or free_size):
        return None
    samples = 576 if layer == 3 and version != 3 else 1152
    sample_rate, padding, is_mono = _MPEG_RATES[version][rate], header >> 9 & 1, header >> 6 & 3 == 3
    size = samples * 125 * _MPEG_KILOBITS[version == 3, layer][bitrate - 1] // sample_rate if bitrate else free_size
    return _Frame(start, start + size + padding, samples, (layer, sample_rate, is_mono))


def _parse_frame_count(data: bytes, frame: _Frame) -> int | None:
    """How many frames follow a Xing, Info or VBRI frame, or 0 if it does not say. None for a frame of audio."""
    is_mono = frame.format[2]
    side_information = (17 if is_mono else 32) if frame.samples == 1152 else (9 if is_mono else 17)
    tag = frame.start + 4 + side_information
    if data.startswith((b"Xing", b"Info"), tag):
        has_count = int.from_bytes(data[tag + 4 : tag + 8]) & 1
        return int.from_bytes(data[tag + 8 : tag + 12]) if has_count else 0
    if data.startswith(b"VBRI", frame.start + 36):
        return int.from_bytes(data[frame.start + 50 : frame.start + 54])
    return None
