"""The layers that launch the kernels."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ffas_fast.asr.backend import Backend
from ffas_fast.asr.clips import VARIANCE_FLOOR
from ffas_fast.asr.convolutions import FirstConvolution
from ffas_fast.asr.gpu import kernels
from ffas_fast.asr.gpu.layout import Tables
from ffas_fast.asr.layers import Linear
from ffas_fast.asr.positions import fold_batch_norm


class Tile(NamedTuple):
    rows: int
    columns: int
    warps: int
    stages: int


SMALL_TILE = Tile(64, 64, 4, 3)
LARGE_TILE, LARGE_FLOAT32_TILE = Tile(128, 128, 4, 3), Tile(128, 128, 8, 3)
ATTENTION_TILE = Tile(64, 64, 4, 2)
# The same in every tile, since it determines the order of the sums.
INPUTS_PER_STEP = 64
# With fewer large tiles than this, much of the GPU would be idle.
MIN_LARGE_TILES = 100
_CLIP_PARTS = 16
# Triton is changing its default for fused multiply-add.
_OPTIONS = {"enable_fp_fusion": True}


class FusedLinear(Linear):
    """With `groups`, it takes `(groups, rows, inputs)`, and each group has its own share of the outputs."""

    def __init__(self, weight: Tensor, bias: Tensor | None, backend: Backend, groups: int = 1) -> None:
        self._dtype, self._groups, self._outputs = backend.dtype, groups, len(weight) // groups
        weight = weight.detach().contiguous()
        bias = torch.zeros_like(weight[:, 0]) if bias is None else bias.detach()
        self._bias = bias.to(backend.device, copy=True)
        if backend.dtype == torch.float32:
            # The same split as the kernel gives its other operand.
            scales = torch.exp2(weight.abs().amax(1).log2().floor().clamp(min=-100) - 14)
            scaled = weight / scales[:, None]
            high = scaled.half()
            self._weight, self._low_weight = high.to(backend.device), (scaled - high).half().to(backend.device)
            self._scales = scales.to(backend.device)
            # The large tile needs the shared memory of a Hopper chip.
            large_tile = LARGE_FLOAT32_TILE if backend.capability[0] == 9 else SMALL_TILE
        else:
            self._weight = self._low_weight = backend.copy_weight(weight)
            self._scales, large_tile = torch.ones_like(self._bias), LARGE_TILE
        self._large_tile = large_tile if self._outputs > SMALL_TILE.columns else SMALL_TILE

    def __call__(self, rows: Tensor, *, gelu: bool = False, residual: Tensor | None = None) -> Tensor:
        rows = rows.to(self._dtype)
        row_count, input_count = rows.shape[-2:]
        out = rows.new_empty(row_count, self._groups * self._outputs)
        tile = self._large_tile if self._count_tiles(row_count, self._large_tile) >= MIN_LARGE_TILES else SMALL_TILE
        has_whole_blocks = self._groups == 1 and not (input_count % INPUTS_PER_STEP or rows.stride(0) % INPUTS_PER_STEP)
        parts = _split_rows(rows) if self._dtype == torch.float32 and has_whole_blocks else (rows, None, None)
        kernels.multiply[self._count_tiles(row_count, tile), self._groups](
            *parts,
            self._weight,
            self._low_weight,
            self._scales,
            self._bias,
            out if residual is None else residual,
            out,
            row_count,
            input_count,
            self._outputs,
            row_stride=rows.stride(-2),
            group_stride=rows.stride(0),
            has_gelu=int(gelu),
            has_residual=int(residual is not None),
            ROWS=tile.rows,
            OUTPUTS=tile.columns,
            INPUTS=INPUTS_PER_STEP,
            num_warps=tile.warps,
            num_stages=tile.stages,
            **_OPTIONS,
        )
        return out

    def _count_tiles(self, rows: int, tile: Tile) -> int:
        return math.ceil(rows / tile.rows) * math.ceil(self._outputs / tile.columns)


class FusedFirstConvolution(FirstConvolution):
    def __call__(self, samples: Tensor, tables: Tables, hop: int) -> Tensor:
        """`samples` is normalized in place, where `tables` asks for that."""
        sizes = {"HOP": hop, "STRIDE": self.stride, "TAPS": self.taps}
        clip_count, columns = len(tables.starts), self.taps + 1
        kernels.normalize_clips[(clip_count,)](
            samples,
            tables.starts,
            tables.normalized_counts,
            VARIANCE_FLOOR,
            HOP=hop,
            SIZE=4096,
            num_warps=8,
            **_OPTIONS,
        )
        if self._norm:
            filters = self._shared_filters.expand(clip_count, -1, -1)
        else:
            sums = samples.new_empty(clip_count, _CLIP_PARTS, columns, columns, dtype=torch.float64)
            kernels.sum_window_products[clip_count, _CLIP_PARTS, columns](
                samples,
                tables.starts,
                tables.window_counts,
                sums,
                **sizes,
                COLUMNS=_round_block_size(columns),
                WINDOWS=128,
                **_OPTIONS,
            )
            filters = self.fold_group_norm(sums.sum(1)).contiguous()
        frames, rows_per_frame, channels = len(tables.clip_of_frame), hop // self.stride, filters.shape[2]
        out = samples.new_empty(frames * rows_per_frame, channels, dtype=self._dtype)
        kernels.convolve_samples[frames, math.ceil(channels / 128)](
            samples,
            filters,
            tables.clip_of_frame,
            out,
            channels,
            filters.stride(0),
            **sizes,
            GELU=not self._norm,
            ROWS=_round_block_size(rows_per_frame),
            CHANNELS=128,
            **_OPTIONS,
        )
        return self.activate(out) if self._norm else out


class FusedPositions:
    """The positional convolution as one product for each group, over clips with zeros between them."""

    def __init__(self, source: Any, backend: Backend) -> None:
        conv, self._batch_norm = source.conv, fold_batch_norm(source, backend)
        (self.taps,), self._groups = conv.kernel_size, conv.groups
        self._product = FusedLinear(conv.weight.mT.flatten(1), conv.bias, backend, conv.groups)

    def __call__(self, frames: Tensor, tables: Tables) -> Tensor:
        inputs = frames
        if self._batch_norm:
            gain, shift = self._batch_norm
            inputs = torch.addcmul(shift, frames, gain).to(frames.dtype)
        with_zero_row = torch.nn.functional.pad(inputs, (0, 0, 0, 1))
        spaced = with_zero_row.index_select(0, tables.spaced_frames).unflatten(1, (self._groups, -1))
        channels = spaced.shape[2]
        windows = spaced.transpose(0, 1).contiguous().flatten(1).unfold(1, self.taps * channels, channels)
        return self._product(windows, gelu=True).index_select(0, tables.window_of_frame).add_(frames)


def attend_within_clips(qkv: Tensor, head_count: int, head_size: int, tables: Tables) -> Tensor:
    """Attention within each clip, in one launch. Rows that belong to no clip are left unwritten."""
    out = qkv.new_empty(len(qkv), qkv.shape[1] // 3)
    tile = ATTENTION_TILE
    kernels.attend[len(tables.starts), math.ceil(tables.max_clip_frames / tile.rows), head_count](
        qkv,
        tables.starts,
        tables.lengths,
        out,
        HEADS=head_count,
        HEAD_SIZE=head_size,
        CHANNELS=_round_block_size(head_size),
        QUERIES=tile.rows,
        KEYS=tile.columns,
        num_warps=tile.warps,
        num_stages=tile.stages,
        **_OPTIONS,
    )
    return out


def _split_rows(rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The high and low halves of the memory under `rows`, which may overlap, and each block's scale."""
    size = (len(rows) - 1) * rows.stride(0) + rows.shape[1]
    high, low = rows.new_empty(2, size, dtype=torch.float16)
    scales = rows.new_empty(size // INPUTS_PER_STEP)
    kernels.split_blocks[(math.ceil(len(scales) / 32),)](
        rows, high, low, scales, len(scales), BLOCKS=32, INPUTS=INPUTS_PER_STEP, **_OPTIONS
    )
    return high, low, scales


def _round_block_size(size: int) -> int:
    """Triton's blocks are powers of two, and its products need 16 at least."""
    return max(1 << (size - 1).bit_length(), 16)
