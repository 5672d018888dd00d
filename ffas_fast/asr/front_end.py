"""From waveforms to frames. Clips lie end to end, and the convolutions run over them a chunk at a time.

Each clip starts on a frame boundary and no convolution pads, so a frame whose samples all belong to one clip
is exactly that clip's frame. The few frames that straddle two clips are dropped.
"""

from bisect import bisect_right
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ffas_fast.asr.backend import CHUNK_FRAMES, Backend
from ffas_fast.asr.convolutions import FirstConvolution, build_convolution

# oneDNN compiles and keeps code for every shape that it is given, so numbers of frames are rounded up to this.
FRAME_MULTIPLE = 16


class Framing(NamedTuple):
    """The samples from one frame to the next, and the samples that one frame reads."""

    hop: int
    span: int

    @classmethod
    def from_config(cls, config: Any) -> Self:
        hop = span = 1
        for taps, stride in zip(config.conv_kernel, config.conv_stride, strict=True):
            span += (taps - 1) * hop
            hop *= stride
        return cls(hop, span)

    def count_frames(self, sample_count: int) -> int:
        return max((sample_count - self.span) // self.hop + 1, 0)


class FrontEnd:
    def __init__(self, layers: Any, framing: Framing, backend: Backend) -> None:
        self._framing, self._backend = framing, backend
        self._first = FirstConvolution(layers[0], backend)
        self._later_layers = [build_convolution(layer, backend) for layer in layers[1:]]

    def __call__(self, clips: Sequence[NDArray[np.float32]]) -> tuple[Tensor, list[int]]:
        """The clips' `(frames, channels)` end to end, and their lengths. A padding clip may follow them."""
        first, hop = self._first, self._framing.hop
        counts = [self._framing.count_frames(len(clip)) for clip in clips]
        starts = np.cumsum([0, *(-(-len(clip) // hop) for clip in clips)]).tolist()
        end = starts.pop()
        end += -end % FRAME_MULTIPLE
        samples = np.zeros(end * hop + self._count_input_rows(2) * first.stride + first.taps, np.float32)
        for clip, start in zip(clips, starts, strict=True):
            samples[start * hop :][: len(clip)] = clip
        windows = first.build_windows(self._backend.upload(samples))

        rows_per_frame = hop // first.stride
        edges = [start * rows_per_frame for start in starts]
        sizes = [(len(clip) - first.taps) // first.stride + 1 for clip in clips]
        filters = first.compute_filters([windows[edge : edge + size] for edge, size in zip(edges, sizes, strict=True)])
        edges.append(len(windows))
        step = CHUNK_FRAMES[self._backend.device.type]
        chunks = [
            self._compute_chunk(windows, filters, edges, start * rows_per_frame, min(step, end - start))
            for start in range(0, end, step)
        ]

        if padding := -sum(counts) % FRAME_MULTIPLE:
            starts.append(0)
            counts.append(padding)
        valid_frames = np.concatenate([start + np.arange(count) for start, count in zip(starts, counts, strict=True)])
        return torch.cat(chunks).index_select(0, self._backend.upload(valid_frames)), counts

    def _count_input_rows(self, frame_count: int) -> int:
        row_count = frame_count
        for layer in reversed(self._later_layers):
            row_count = layer.count_input_rows(row_count)
        return row_count

    def _compute_chunk(
        self, windows: Tensor, filters: Tensor, edges: list[int], start: int, frame_count: int
    ) -> Tensor:
        """`frame_count` frames from row `start` on. Clip i has the rows from `edges[i]` to `edges[i + 1]`."""
        stop = start + self._count_input_rows(frame_count)
        rows = windows.new_empty(stop - start, filters.shape[2])
        for clip in range(bisect_right(edges, start) - 1, bisect_right(edges, stop - 1)):
            low, high = max(edges[clip], start), min(edges[clip + 1], stop)
            torch.mm(windows[low:high], filters[clip], out=rows[low - start : high - start])
        rows = self._first.activate(rows)
        for layer in self._later_layers:
            rows = layer(rows)
        return rows[:frame_count]
