"""Spectrograms as small PNG images, with no plotting package."""

import struct
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

RANGE_DB = 80
_FRAME_SECONDS = 0.032
_MAX_COLUMNS, _ROWS, _SHADES = 400, 128, 32
# From silence to the loudest, steadily lighter.
_COLOURS = np.array([(0, 0, 8), (70, 16, 110), (180, 50, 110), (250, 135, 70), (252, 250, 190)])


def compute_levels(samples: NDArray[Any], sample_rate: int) -> NDArray[np.float64]:
    """Power in dB as `(frequency, time)`, from half the sample rate at the top down to 0."""
    bins_per_row = max(round(_FRAME_SECONDS * sample_rate / (2 * _ROWS)), 1)
    size = 2 * _ROWS * bins_per_row
    hop = max(-(-len(samples) // _MAX_COLUMNS), size // 8)
    frames = sliding_window_view(np.pad(samples, size // 2), size)[::hop]
    power = np.abs(np.fft.rfft(frames * np.hanning(size))[:, :-1] / size) ** 2
    rows = power.reshape(len(frames), _ROWS, bins_per_row).mean(axis=2)
    decibels: NDArray[np.float64] = 10 * np.log10(rows.T[::-1] + 1e-30)
    return decibels


def render_images(spectrograms: Sequence[NDArray[np.float64]]) -> list[bytes]:
    """A PNG of each result of `compute_levels`, all on one colour scale."""
    top = max((decibels.max() for decibels in spectrograms), default=0.0)
    floor = max(top - RANGE_DB, -200.0)  # so that digital silence is black
    return [
        _encode_png(np.clip((decibels - floor) / RANGE_DB * _SHADES, 0, _SHADES - 1).astype(np.uint8))
        for decibels in spectrograms
    ]


def _encode_png(shades: NDArray[np.uint8]) -> bytes:
    def encode_chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    stops = np.linspace(0, _SHADES - 1, len(_COLOURS))
    palette = np.stack([np.interp(np.arange(_SHADES), stops, channel) for channel in _COLOURS.T], axis=1)
    height, width = shades.shape
    rows = np.pad(shades, ((0, 0), (1, 0)))  # each starts with its filter type, 0 for none
    return (
        b"\x89PNG\r\n\x1a\n"
        + encode_chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 3, 0, 0, 0))  # 8-bit indices into a palette
        + encode_chunk(b"PLTE", palette.astype(np.uint8).tobytes())
        + encode_chunk(b"IDAT", zlib.compress(rows.tobytes()))
        + encode_chunk(b"IEND", b"")
    )
