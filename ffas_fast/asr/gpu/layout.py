"""A batch as one buffer: its samples, and the tables from which the kernels read each clip's position on the device.

No tensor's shape depends on a single clip. Clips lie end to end, each from a frame boundary. The frames that straddle
two clips, and those after the last, are computed like any other, but no clip's frame reads them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ffas_fast.asr.front_end import Framing

# Triton compiles a kernel again for a table that does not start on a multiple of 16 bytes.
_ALIGNMENT = 4


class Capacity(NamedTuple):
    """The maximum size of a batch."""

    frame_count: int
    clip_count: int
    max_clip_frames: int


class Tables(NamedTuple):
    starts: Tensor
    """Each clip's first frame."""
    lengths: Tensor
    """Each clip's number of frames."""
    window_counts: Tensor
    """Each clip's number of windows in the first convolution."""
    normalized_counts: Tensor
    """Each clip's sample count if it is to be normalized, and otherwise 0."""
    clip_of_frame: Tensor
    spaced_frames: Tensor
    """The input of the positional convolution: frames, and between clips the index after the last frame."""
    window_of_frame: Tensor
    """Each frame's window in `spaced_frames`."""
    valid_frames: Tensor
    """The frames that belong to clips."""
    max_clip_frames: int


@dataclass(frozen=True)
class Layout:
    framing: Framing
    first_taps: int
    first_stride: int
    position_taps: int

    def measure_batch(self, clips: Sequence[NDArray[np.float32]]) -> Capacity:
        sizes = [len(clip) for clip in clips]
        frame_count = sum(-(-size // self.framing.hop) for size in sizes)
        return Capacity(frame_count, len(clips), self.framing.count_frames(max(sizes)))

    def pack(self, clips: Sequence[NDArray[np.float32]], capacity: Capacity, *, normalize: bool, pin: bool) -> Tensor:
        """The tables and then the samples in one int32 buffer, so that one copy takes a batch to the device."""
        buffer = torch.empty(
            sum(self._compute_section_sizes(capacity)), dtype=torch.int32, device="cpu", pin_memory=pin
        )
        *sections, sample_bits = np.split(buffer.numpy(), np.cumsum(self._compute_section_sizes(capacity))[:-1])
        samples, hop, start = sample_bits.view(np.float32), self.framing.hop, 0
        starts = []
        for clip in clips:
            starts.append(start // hop)
            stop = start + len(clip) + -len(clip) % hop
            samples[start : start + len(clip)] = clip
            samples[start + len(clip) : stop] = 0
            start = stop
        samples[start:] = 0
        for section, table in zip(sections, self._build_tables(clips, starts, capacity, normalize), strict=True):
            section[: len(table)] = table
            section[len(table) :] = 0
        return buffer

    def unpack(self, buffer: Tensor, capacity: Capacity) -> tuple[Tensor, Tables]:
        *sections, sample_bits = buffer.split(self._compute_section_sizes(capacity))
        tables = [section[:size] for section, size in zip(sections, self._compute_table_sizes(capacity), strict=True)]
        return sample_bits.view(torch.float32), Tables._make([*tables, capacity.max_clip_frames])

    @property
    def _margin(self) -> int:
        """The frames of input after its own that the last frame reads."""
        return -(-self.framing.span // self.framing.hop)

    def _compute_table_sizes(self, capacity: Capacity) -> list[int]:
        frame_count, clip_count, _ = capacity
        return [
            *[clip_count] * 4,
            frame_count + self._margin,
            self._count_spaced_frames(capacity),
            frame_count,
            frame_count,
        ]

    def _count_spaced_frames(self, capacity: Capacity) -> int:
        return capacity.frame_count + self.position_taps // 2 * (capacity.clip_count - 1) + self.position_taps - 1

    def _compute_section_sizes(self, capacity: Capacity) -> list[int]:
        samples = (capacity.frame_count + self._margin) * self.framing.hop + self.first_taps
        return [size + -size % _ALIGNMENT for size in self._compute_table_sizes(capacity)] + [samples]

    def _build_tables(
        self, clips: Sequence[NDArray[np.float32]], starts: list[int], capacity: Capacity, normalize: bool
    ) -> list[NDArray[np.int64]]:
        """In the order of `Tables`."""
        lengths = np.array([self.framing.count_frames(len(clip)) for clip in clips])
        window_counts = np.array([(len(clip) - self.first_taps) // self.first_stride + 1 for clip in clips])
        clip_of_frame = np.repeat(np.arange(len(clips)), np.diff([*starts, capacity.frame_count + self._margin]))
        valid_frames = np.concatenate(
            [np.arange(start, start + length) for start, length in zip(starts, lengths, strict=True)]
        )
        gap = self.position_taps // 2
        window_of_frame = np.arange(capacity.frame_count) + gap * clip_of_frame[: capacity.frame_count]
        spaced_frames = np.full(self._count_spaced_frames(capacity), capacity.frame_count)
        spaced_frames[window_of_frame[valid_frames] + gap] = valid_frames
        per_clip = np.array(starts), lengths, window_counts, np.array([len(clip) * normalize for clip in clips])
        return [*per_clip, clip_of_frame, spaced_frames, window_of_frame, valid_frames]
