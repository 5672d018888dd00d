"""The positional convolution by overlap-save FFT, which replaces its 128 taps by one product per bin."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ffas_fast.asr.backend import Backend
from ffas_fast.asr.layers import apply_gelu_

# The FFT's length in filter lengths. Longer blocks overlap less, but have more weights and emptier tails.
BLOCK_FILTER_LENGTHS = 2


def fold_batch_norm(source: Any, backend: Backend) -> tuple[Tensor, Tensor] | None:
    """The gain and shift of the batch norm that some HuBERT models apply before the convolution."""
    if (norm := getattr(source, "batch_norm", None)) is None:
        return None
    gain = norm.weight * torch.rsqrt(norm.running_var + norm.eps)
    return gain.to(backend.device), (norm.bias - norm.running_mean * gain).to(backend.device)


class Positions:
    """Blocks start at each clip's own first frame and hold zeros beyond its ends. Always float32."""

    def __init__(self, source: Any, backend: Backend) -> None:
        conv = source.conv
        self._backend, self._batch_norm = backend, fold_batch_norm(source, backend)
        (self._taps,), self._groups = conv.kernel_size, conv.groups
        self._size = BLOCK_FILTER_LENGTHS * self._taps
        self._bias = conv.bias.to(backend.device, copy=True)
        # torch's convolution is a correlation, hence the conjugate. The axes are (group, bin, in, out).
        spectra = [
            torch.fft.rfft(group, self._size).conj().permute(2, 1, 0) for group in conv.weight.chunk(conv.groups)
        ]
        self._spectra = torch.stack(spectra).resolve_conj().contiguous().to(backend.device)

    def __call__(self, frames: Tensor, lengths: Sequence[int]) -> Tensor:
        """`frames` with their positional embedding added."""
        step = self._size - self._taps + 1
        sources, output_rows, start, block_count = [], [], 0, 0
        for length in lengths:
            times = np.arange(0, length, step)[:, None] + np.arange(self._size) - self._taps // 2
            sources.append(np.where((times >= 0) & (times < length), start + times, len(frames)))
            output_rows.append(block_count * step + np.arange(length))
            start, block_count = start + length, block_count + len(times)
        inputs = frames.float()
        if self._batch_norm:
            gain, shift = self._batch_norm
            inputs = inputs * gain + shift
        with_zero_row = torch.nn.functional.pad(inputs, (0, 0, 0, 1))
        blocks = with_zero_row.index_select(0, self._backend.upload(np.concatenate(sources).ravel()))

        spectra = torch.fft.rfft(blocks.view(block_count, self._size, self._groups, -1), dim=1)
        mixed = spectra.permute(2, 1, 0, 3).contiguous() @ self._spectra
        blocks = torch.fft.irfft(mixed.permute(2, 1, 0, 3), self._size, dim=1)[:, :step]
        rows = blocks.reshape(block_count * step, -1).index_select(0, self._backend.upload(np.concatenate(output_rows)))
        return apply_gelu_(rows.add_(self._bias)).add_(frames).to(frames.dtype)
