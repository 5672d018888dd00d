"""The 3 by 3 convolutions that open the DNSMOS network, by Winograd's minimal filtering (Lavin and Gray 2016).

A tile of 4 by 4 outputs depends on 6 by 6 inputs. After a change of basis, it takes 36 products for each pair of
channels in place of 144. Channels lie in the vector lanes.

Four frames at a time pass through every layer, so the activations stay in the cache. Each layer keeps six rows:
the last two of the step before, then four new ones. A layer's rows lag one frame behind those of the layer below.
A row has a zero column on either side of its bins, and frames outside the spectrogram are zero in every layer.
"""

from typing import Any, NamedTuple

import numpy as np

from ffas_fast.kernels.audio import Singles
from ffas_fast.kernels.audio.products import BLOCK_ROWS, PANEL, multiply_block
from ffas_fast.kernels.machine.memory import allocate_stack, clear, load, read, slice_array, store
from ffas_fast.kernels.runtime import kernel

LAYERS = 4
TILE, SPAN = 4, 6
"""The side of a tile's outputs, and of its inputs."""

_LANES = 16


class Filters(NamedTuple):
    first: Singles
    """`(9, channels)`: the first layer, whose one input channel is not worth transforming."""
    transformed: tuple[Singles, ...]
    """Each later layer as `(SPAN * SPAN, outputs // PANEL, inputs, PANEL)`."""
    biases: tuple[Singles, ...]


@kernel(inline=True)
def _to_basis(source: Singles, offset: int, stride: int, target: Singles, target_offset: int, step: int) -> None:
    x0, x1 = load(source, offset, _LANES), load(source, offset + stride, _LANES)
    x2, x3 = load(source, offset + 2 * stride, _LANES), load(source, offset + 3 * stride, _LANES)
    x4, x5 = load(source, offset + 4 * stride, _LANES), load(source, offset + 5 * stride, _LANES)
    # The points of evaluation are 0, 1, -1, 2, -2 and infinity.
    even_at_one, odd_at_one = x4 - x2 * 4, x3 - x1 * 4
    even_at_two, odd_at_two = x4 - x2, x3 - x1
    store(target, target_offset, even_at_two + (x0 - x2) * 4)
    store(target, target_offset + step, even_at_one + odd_at_one)
    store(target, target_offset + 2 * step, even_at_one - odd_at_one)
    store(target, target_offset + 3 * step, even_at_two + odd_at_two * 2)
    store(target, target_offset + 4 * step, even_at_two - odd_at_two * 2)
    store(target, target_offset + 5 * step, x5 - x3 - odd_at_two * 4)


@kernel(inline=True)
def _from_basis(source: Singles, offset: int, stride: int, target: Singles, target_offset: int, step: int) -> None:
    x1, x2 = load(source, offset + stride, _LANES), load(source, offset + 2 * stride, _LANES)
    x3, x4 = load(source, offset + 3 * stride, _LANES), load(source, offset + 4 * stride, _LANES)
    even_at_one, odd_at_one, even_at_two, odd_at_two = x1 + x2, x1 - x2, x3 + x4, x3 - x4
    store(target, target_offset, load(source, offset, _LANES) + even_at_one + even_at_two)
    store(target, target_offset + step, odd_at_one + odd_at_two * 2)
    store(target, target_offset + 2 * step, even_at_one + even_at_two * 4)
    store(target, target_offset + 3 * step, odd_at_one + odd_at_two * 8 + load(source, offset + 5 * stride, _LANES))


@kernel(inline=True)
def _transform_tiles(rows: Singles, tiles: int, inputs: Singles) -> None:
    """Write `inputs` as `(SPAN * SPAN, tiles, channels)`."""
    _, width, channels = rows.shape
    intermediate, plane = allocate_stack(576, np.float32), tiles * channels
    for tile in range(tiles):
        for channel in range(0, channels, _LANES):
            for column in range(SPAN):
                offset = (TILE * tile + column) * channels + channel
                _to_basis(rows, offset, width * channels, intermediate, column * _LANES, SPAN * _LANES)
            for row in range(SPAN):
                target_offset = SPAN * row * plane + tile * channels + channel
                _to_basis(intermediate, row * SPAN * _LANES, _LANES, inputs, target_offset, plane)


@kernel(inline=True)
def _multiply_tiles(inputs: Singles, tiles: int, filters: Singles, products: Singles) -> None:
    """Write `products` as `(SPAN * SPAN, tiles, output channels)`."""
    points, panels, channels, _ = filters.shape
    for point in range(points):
        for index in range(panels):
            panel = slice_array(filters, (point * panels + index) * channels * PANEL, channels * PANEL)
            for tile in range(point * tiles, (point + 1) * tiles, BLOCK_ROWS):
                block = slice_array(inputs, tile * channels, BLOCK_ROWS * channels)
                multiply_block(block, panel, products, (tile * panels + index) * PANEL, panels * PANEL)


@kernel(inline=True)
def _activate_tiles(products: Singles, tiles: int, biases: Singles, rows: Singles) -> None:
    """Change the basis back, add the biases and rectify, into the four new rows."""
    _, width, channels = rows.shape
    intermediate, outputs, plane = allocate_stack(384, np.float32), allocate_stack(64, np.float32), tiles * channels
    for tile in range(tiles):
        for channel in range(0, channels, _LANES):
            bias = load(biases, channel, _LANES)
            for column in range(SPAN):
                offset = column * plane + tile * channels + channel
                _from_basis(products, offset, SPAN * plane, intermediate, column * _LANES, SPAN * _LANES)
            for row in range(TILE):
                _from_basis(intermediate, row * SPAN * _LANES, _LANES, outputs, 0, _LANES)
                for column in range(TILE):
                    target_offset = ((row + 2) * width + TILE * tile + column + 1) * channels + channel
                    store(rows, target_offset, max(load(outputs, column * _LANES, _LANES) + bias, 0))


@kernel(inline=True)
def _convolve_first_layer(spectra: Singles, frame: int, filters: Singles, biases: Singles, row: Singles) -> None:
    width, channels = spectra.shape[1], biases.size
    for channel in range(0, channels, _LANES):
        for column in range(width - 2):
            output = load(biases, channel, _LANES)
            for tap in range(9):
                level = read(spectra, (frame + tap // 3) * width + column + tap % 3)
                output += load(filters, tap * channels + channel, _LANES) * level
            store(row, (column + 1) * channels + channel, max(output, 0))


@kernel(inline=True)
def _keep_last_rows(rows: Singles) -> None:
    row_size = rows.size // SPAN
    for offset in range(0, 2 * row_size, _LANES):
        store(rows, offset, load(rows, TILE * row_size + offset, _LANES))


@kernel(inline=True)
def _clear_padding(rows: Singles, first_frame: int, frames: int, bins: int) -> None:
    _, width, channels = rows.shape
    for row in range(TILE):
        valid_width = bins + 1 if 0 <= first_frame + row < frames else 0
        clear(rows, ((row + 2) * width + valid_width) * channels, (width - valid_width) * channels)


@kernel(inline=True)
def _apply_max_pooling(rows: Singles, first_frame: int, pooled: Singles) -> None:
    _, width, channels = rows.shape
    columns = pooled.shape[1]
    for row in range(0, TILE, 2):
        for column in range(columns):
            for channel in range(0, channels, _LANES):
                offset = ((row + 2) * width + 2 * column + 1) * channels + channel
                below = offset + width * channels
                upper: Any = max(load(rows, offset, _LANES), load(rows, offset + channels, _LANES))
                lower: Any = max(load(rows, below, _LANES), load(rows, below + channels, _LANES))
                store(pooled, ((first_frame + row) // 2 * columns + column) * channels + channel, max(upper, lower))


@kernel
def convolve_and_pool(
    spectra: Singles, filters: Filters, rows: tuple[Singles, ...], inputs: Singles, products: Singles, pooled: Singles
) -> None:
    """Four rectified convolutions with zero padding, then the maximum of each 2 by 2 block.

    Args:
        spectra: `(frames + 2, bins + 2)`, with a border of zeros. `frames` is a multiple of `TILE`.
        rows: Zeros of shape `(SPAN, TILE * tiles + 2, channels)` for each layer. `tiles` covers the bins, and is a
            multiple of `BLOCK_ROWS`.
        inputs, products: Room for `(SPAN * SPAN, tiles, channels)` of any layer.
        pooled: The result, `(frames // 2, bins // 2, channels)`.
    """
    frames, bins = spectra.shape[0] - 2, spectra.shape[1] - 2
    tiles, row_size = (rows[0].shape[1] - 2) // TILE, rows[0].size // SPAN
    for output_frame in range(-TILE, frames, TILE):
        for layer in range(LAYERS):
            frame = output_frame + LAYERS - 1 - layer
            _keep_last_rows(rows[layer])
            if layer == 0:
                for row in range(max(-frame, 0), min(TILE, frames - frame)):
                    target = slice_array(rows[0], (row + 2) * row_size, row_size)
                    _convolve_first_layer(spectra, frame + row, filters.first, filters.biases[0], target)
            else:
                _transform_tiles(rows[layer - 1], tiles, inputs)
                _multiply_tiles(inputs, tiles, filters.transformed[layer - 1], products)
                _activate_tiles(products, tiles, filters.biases[layer], rows[layer])
            _clear_padding(rows[layer], frame, frames, bins)
        if output_frame >= 0:
            _apply_max_pooling(rows[LAYERS - 1], output_frame, pooled)
