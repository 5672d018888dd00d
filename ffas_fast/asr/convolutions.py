"""The front end's strided convolutions, channels last, as matrix products."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ffas_fast.asr.backend import Backend
from ffas_fast.asr.layers import LayerNorm, Linear, apply_gelu_

# The precisions that use `FastConvolution`. In half precision its differences would round too coarsely.
FAST_FIR_DTYPES = {torch.float32}


class FirstConvolution:
    """From samples to channels, in float32. The filters are `(taps + 1, channels)`, and their last row is the bias.

    A channel is a linear function of the input window, so its mean and variance over a clip follow from the windows'
    mean and covariance. A group norm thus folds into each clip's own filters, and the clip's whole output never has to
    exist at once.
    """

    def __init__(self, source: Any, backend: Backend) -> None:
        conv, norm = source.conv, source.layer_norm
        (self.taps,), (self.stride,) = conv.kernel_size, conv.stride
        self._dtype = backend.dtype
        self._norm = LayerNorm(norm, backend) if isinstance(norm, torch.nn.LayerNorm) else None
        copy_as_float64 = Backend(backend.device, torch.float64).copy_weight
        bias = conv.weight.new_zeros(conv.out_channels) if conv.bias is None else conv.bias
        self._filters = copy_as_float64(torch.cat([conv.weight[:, 0].T, bias[None]]))
        self._shared_filters = self._filters.float().contiguous()
        self._gain, self._shift, self._epsilon = copy_as_float64(norm.weight), copy_as_float64(norm.bias), norm.eps

    def fold_group_norm(self, sums: Tensor) -> Tensor:
        """Each clip's filters, from its `windows.T @ windows` in float64. A window is its samples, then a one."""
        moments = sums / sums[:, -1:, -1:]
        mean = moments[:, -1:]
        covariance = moments - mean.mT * mean
        variance = (covariance @ self._filters * self._filters).sum(1, keepdim=True).clamp_(min=0)
        scale = self._gain * torch.rsqrt(variance + self._epsilon)
        filters: Tensor = self._filters * scale
        filters[:, -1:] += self._shift - mean @ filters
        return filters.float()

    def build_windows(self, samples: Tensor) -> Tensor:
        """`(rows, taps + 1)`: each input window, then a one that multiplies the bias."""
        return torch.nn.functional.pad(samples.unfold(0, self.taps, self.stride), (0, 1), value=1.0)

    def compute_filters(self, clips: Sequence[Tensor]) -> Tensor:
        """`(clips, taps + 1, channels)`, from each clip's windows."""
        if self._norm:
            return self._shared_filters.expand(len(clips), -1, -1)
        return self.fold_group_norm(torch.stack([windows.T @ windows for windows in map(Tensor.double, clips)]))

    def activate(self, rows: Tensor) -> Tensor:
        return _activate(rows.to(self._dtype), self._norm)


class Convolution:
    """Consecutive rows are adjacent in memory, so a window is one long row of a product."""

    def __init__(self, source: Any, backend: Backend, linear_class: type[Linear] = Linear) -> None:
        conv = source.conv
        (self.taps,), (self.stride,) = conv.kernel_size, conv.stride
        self._norm = _build_norm(source, backend)
        self._product = linear_class(conv.weight.mT.flatten(1), conv.bias, backend)

    def count_input_rows(self, output_count: int) -> int:
        return int((output_count - 1) * self.stride + self.taps)

    def __call__(self, rows: Tensor) -> Tensor:
        channels = rows.shape[1]
        windows = rows.flatten().unfold(0, self.taps * channels, self.stride * channels)
        if self._norm:
            return _activate(self._product(windows), self._norm)
        return self._product(windows, gelu=True)


class FastConvolution:
    """Three taps at stride two, with five products for two outputs in place of six (Winograd's F(2, 2)).

    For taps a, b, c and rows x0 to x4, both outputs share s = (a + c) x2:
    y0 = a (x0 - x2) + b x1 + s, and y1 = b x3 + c (x4 - x2) + s. Neither reads outside its own window.
    """

    def __init__(self, source: Any, backend: Backend) -> None:
        a, b, c = source.conv.weight.unbind(2)
        self._norm = _build_norm(source, backend)
        self._shared = Linear(a + c, source.conv.bias, backend)
        self._even = Linear(torch.cat([a, b], 1), None, backend)
        self._odd = Linear(torch.cat([c, b], 1), None, backend)

    def count_input_rows(self, output_count: int) -> int:
        return 4 * -(-output_count // 2) + 1

    def __call__(self, rows: Tensor) -> Tensor:
        x0, x1, x2, x3, x4 = rows.unfold(0, 5, 4).unbind(2)
        shared = self._shared(x2)
        operand = rows.new_empty(len(x2), 2 * rows.shape[1])
        difference, middle = operand.chunk(2, 1)
        outputs = []
        for product, outer, inner in (self._even, x0, x1), (self._odd, x4, x3):
            torch.sub(outer, x2, out=difference)
            middle.copy_(inner)
            outputs.append(product(operand, residual=shared))
        return _activate(torch.cat(outputs, 1).view(2 * len(x2), -1), self._norm)


def build_convolution(source: Any, backend: Backend) -> Convolution | FastConvolution:
    is_fast = (source.conv.kernel_size, source.conv.stride) == ((3,), (2,)) and backend.dtype in FAST_FIR_DTYPES
    return FastConvolution(source, backend) if is_fast else Convolution(source, backend)


def _build_norm(source: Any, backend: Backend) -> LayerNorm | None:
    return LayerNorm(source.layer_norm, backend) if hasattr(source, "layer_norm") else None


def _activate(rows: Tensor, norm: LayerNorm | None) -> Tensor:
    return apply_gelu_(norm(rows) if norm else rows)
