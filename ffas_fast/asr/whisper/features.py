"""Whisper's log-mel spectrogram on the model's device, without transforming the silence that pads a clip to 30 s."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import pad

from ffas_fast.asr.backend import Backend

# A window that is shorter than 30 s ends in this many equal frames, which stand for the rest of it.
TAIL_FRAMES = 8
_CHUNK_FRAMES = 6000
_POWER_FLOOR, _DYNAMIC_RANGE = 1e-10, 8.0


class LogMel:
    def __init__(self, extractor: Any, backend: Backend) -> None:
        self._backend, self._size, self.hop = backend, extractor.n_fft, extractor.hop_length
        self.window_samples: int = extractor.n_samples
        self.window_frames: int = extractor.n_samples // extractor.hop_length
        self._taper = torch.hann_window(self._size).to(backend.device)
        self._filters = torch.from_numpy(extractor.mel_filters).to(backend.device, torch.float32)

    def transform_clips(self, clips: Sequence[NDArray[np.float32]]) -> Tensor:
        """`(clips, frames, bands)` for clips of at most 30 s. Each one's last frame repeats to the window's end."""
        size = min(max(map(len, clips)) + self._size + (TAIL_FRAMES + 1) * self.hop, self.window_samples)
        samples = np.zeros((len(clips), size), np.float32)
        for row, clip in zip(samples, clips, strict=True):
            row[: len(clip)] = clip
        return self._transform(self._backend.upload(samples))

    def transform_recording(self, samples: NDArray[np.float32]) -> Tensor:
        """`(frames, bands)` for a recording of any length."""
        return self._transform(self._backend.upload(np.require(samples, requirements=["C", "W"]))[None])[0]

    def _transform(self, samples: Tensor) -> Tensor:
        frames = pad(samples, (self._size // 2,) * 2, "reflect").unfold(1, self._size, self.hop)[:, :-1]
        powers = (torch.fft.rfft(chunk * self._taper).abs().square() for chunk in frames.split(_CHUNK_FRAMES, 1))
        levels = torch.cat([power @ self._filters for power in powers], 1).clamp_(min=_POWER_FLOOR).log10_()
        levels = torch.maximum(levels, levels.amax((1, 2), keepdim=True) - _DYNAMIC_RANGE)
        return levels.add_(4).div_(4).to(self._backend.dtype)
