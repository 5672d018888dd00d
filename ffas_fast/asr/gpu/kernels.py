"""Triton kernels. Each sums in a fixed order within a clip, so a result does not depend on the rest of the batch.

Tensor cores have no float32 product. In float32, each operand is split into two float16 halves, and three products of
halves replace one (Ootomo and Yokota, 2022). Tensor cores also round their sums toward zero, so they only sum one
block of a row at a time, and the blocks are added in ordinary float32.
"""
# Triton reads annotations as its own types, and its functions have none for mypy.
# ruff: noqa: ANN001, ANN201, ANN202
# mypy: ignore-errors

import triton
import triton.language as tl


@triton.jit
def _apply_gelu(x):
    return 0.5 * x * (1 + tl.erf(x * 0.7071067811865476))


@triton.jit
def _split_halves(x, AXIS: tl.constexpr):
    """`x` as `(high + low) * scale`. A power of two moves each line's peak to between 2^14 and 2^15, to fit float16."""
    peak = tl.max(tl.abs(x), AXIS, keep_dims=True)
    exponent = tl.maximum((peak.to(tl.int32, bitcast=True) >> 23) - 14, 1)
    scaled = x * ((254 - exponent) << 23).to(tl.float32, bitcast=True)
    high = scaled.to(tl.float16)
    low = (scaled - high.to(tl.float32)).to(tl.float16)
    return high, low, (exponent << 23).to(tl.float32, bitcast=True)


@triton.jit
def _multiply_halves(a_high, a_low, b_high, b_low):
    """The small terms come first, so that they are not lost beside the large one."""
    return tl.dot(a_high, b_high, tl.dot(a_high, b_low, tl.dot(a_low, b_high)))


@triton.jit
def _multiply_tiles(a, b):
    if a.dtype == tl.float32:
        a_high, a_low, a_scale = _split_halves(a, 1)
        b_high, b_low, b_scale = _split_halves(b, 0)
        product = _multiply_halves(a_high, a_low, b_high, b_low) * a_scale * b_scale
    else:
        product = tl.dot(a, b)
    return product


@triton.jit(do_not_specialize=["block_count"])
def split_blocks(source, high_out, low_out, scales_out, block_count, BLOCKS: tl.constexpr, INPUTS: tl.constexpr):
    """The split that `multiply` would make of each block of `INPUTS` values, made once for all its tiles."""
    blocks = tl.program_id(0).to(tl.int64) * BLOCKS + tl.arange(0, BLOCKS)[:, None]
    offsets, has_block = blocks * INPUTS + tl.arange(0, INPUTS)[None, :], blocks < block_count
    high, low, scale = _split_halves(tl.load(source + offsets, has_block), 1)
    tl.store(high_out + offsets, high, has_block)
    tl.store(low_out + offsets, low, has_block)
    tl.store(scales_out + blocks, scale, has_block)


@triton.jit(do_not_specialize=["row_count", "has_gelu", "has_residual"])
def multiply(
    source,
    low_source,
    source_scales,
    weights,
    low_weights,
    weight_scales,
    bias,
    residual,
    out,
    row_count,
    input_count,
    output_count,
    row_stride,
    group_stride,
    has_gelu,
    has_residual,
    ROWS: tl.constexpr,
    OUTPUTS: tl.constexpr,
    INPUTS: tl.constexpr,
):
    """One tile of `source @ weights.T + bias` for one group. Rows of `source` may overlap, as in a convolution.

    In float32 the weights come split. `source` does too, or `low_source` is None.
    """
    column_tiles, group = tl.cdiv(output_count, OUTPUTS), tl.program_id(1)
    rows = (tl.program_id(0) // column_tiles).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    outputs = tl.program_id(0) % column_tiles * OUTPUTS + tl.arange(0, OUTPUTS)
    inputs = tl.arange(0, INPUTS)
    has_row, has_output = rows[:, None] < row_count, outputs[None, :] < output_count
    columns = group * output_count + outputs[None, :]
    row_starts = group.to(tl.int64) * group_stride + rows * row_stride
    source_offsets, weight_offsets = row_starts[:, None] + inputs[None, :], columns * input_count + inputs[:, None]

    total = tl.zeros((ROWS, OUTPUTS), tl.float32)
    for start in range(0, input_count, INPUTS):
        has_input = inputs < input_count - start
        has_x, has_weight = has_row & has_input[None, :], has_input[:, None] & has_output
        x = tl.load(source + start + source_offsets, has_x, 0.0)
        weight = tl.load(weights + start + weight_offsets, has_weight, 0.0)
        if out.dtype.element_ty == tl.float32:
            low_weight = tl.load(low_weights + start + weight_offsets, has_weight, 0.0)
            if low_source is None:
                high, low, scale = _split_halves(x, 1)
            else:
                high, low = x, tl.load(low_source + start + source_offsets, has_x, 0.0)
                scale = tl.load(source_scales + row_starts // INPUTS + start // INPUTS, rows < row_count, 0.0)[:, None]
            total += _multiply_halves(high, low, weight, low_weight) * scale
        else:
            total = tl.dot(x, weight, total)

    total = total * tl.load(weight_scales + columns, has_output) + tl.load(bias + columns, has_output)
    if has_gelu:
        total = _apply_gelu(total)
    offsets = rows[:, None] * (output_count * tl.num_programs(1)) + columns
    if has_residual:
        total += tl.load(residual + offsets, has_row & has_output).to(tl.float32)
    tl.store(out + offsets, total, has_row & has_output)


@triton.jit
def attend(
    qkv,
    starts,
    lengths,
    out,
    HEADS: tl.constexpr,
    HEAD_SIZE: tl.constexpr,
    CHANNELS: tl.constexpr,
    QUERIES: tl.constexpr,
    KEYS: tl.constexpr,
):
    """One block of one clip's queries in one head, with a running softmax over its keys (Dao et al., 2022)."""
    clip, first_query, head = tl.program_id(0), tl.program_id(1) * QUERIES, tl.program_id(2)
    length = tl.load(lengths + clip)
    if first_query >= length:
        return
    width: tl.constexpr = HEADS * HEAD_SIZE
    first_row = tl.load(starts + clip).to(tl.int64)
    queries, channels = first_query + tl.arange(0, QUERIES)[:, None], tl.arange(0, CHANNELS)
    has_channel = channels < HEAD_SIZE
    has_query = (queries < length) & has_channel[None, :]
    qkv += first_row * 3 * width + head * HEAD_SIZE
    query = tl.load(qkv + queries * 3 * width + channels[None, :], has_query, 0.0)

    peak = tl.full((QUERIES,), float("-inf"), tl.float32)
    weight_sum = tl.zeros((QUERIES,), tl.float32)
    total = tl.zeros((QUERIES, CHANNELS), tl.float32)
    for first_key in range(0, length, KEYS):
        keys = first_key + tl.arange(0, KEYS)
        has_key = keys < length
        key_offsets = (3 * keys[None, :] + 1) * width + channels[:, None]
        key = tl.load(qkv + key_offsets, has_key[None, :] & has_channel[:, None], 0.0)
        value_offsets = (3 * keys[:, None] + 2) * width + channels[None, :]
        value = tl.load(qkv + value_offsets, has_key[:, None] & has_channel[None, :], 0.0)
        scores = tl.where(has_key[None, :], _multiply_tiles(query, key) * HEAD_SIZE**-0.5, float("-inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights, decay = tl.exp(scores - new_peak[:, None]), tl.exp(peak - new_peak)
        weight_sum = weight_sum * decay + tl.sum(weights, 1)
        total = total * decay[:, None] + _multiply_tiles(weights.to(value.dtype), value)
        peak = new_peak
    out += (first_row + queries) * width + head * HEAD_SIZE + channels[None, :]
    tl.store(out, total / weight_sum[:, None], has_query)


@triton.jit
def normalize_clips(samples, starts, sample_counts, variance_floor, HOP: tl.constexpr, SIZE: tl.constexpr):
    """Scale one clip to zero mean and unit variance, in place."""
    count, indices = tl.load(sample_counts + tl.program_id(0)), tl.arange(0, SIZE)
    if count == 0:
        return
    samples += tl.load(starts + tl.program_id(0)).to(tl.int64) * HOP + indices
    sums, squares = tl.zeros((SIZE,), tl.float64), tl.zeros((SIZE,), tl.float64)
    for start in range(0, count, SIZE):
        x = tl.load(samples + start, indices < count - start, 0.0).to(tl.float64)
        sums += x
        squares += x * x
    mean = tl.sum(sums) / count
    factor = tl.rsqrt(tl.maximum(tl.sum(squares) / count - mean * mean, 0.0).to(tl.float32) + variance_floor)
    for start in range(0, count, SIZE):
        mask = indices < count - start
        tl.store(samples + start, (tl.load(samples + start, mask, 0.0) - mean.to(tl.float32)) * factor, mask)


@triton.jit
def sum_window_products(
    samples,
    starts,
    window_counts,
    out,
    HOP: tl.constexpr,
    STRIDE: tl.constexpr,
    TAPS: tl.constexpr,
    COLUMNS: tl.constexpr,
    WINDOWS: tl.constexpr,
):
    """One row of `windows.T @ windows` in float64, over one part of a clip. A window is its samples, then a one."""
    clip, part, row = tl.program_id(0), tl.program_id(1), tl.program_id(2)
    count, columns = tl.load(window_counts + clip), tl.arange(0, COLUMNS)
    samples += tl.load(starts + clip).to(tl.int64) * HOP
    total = tl.zeros((WINDOWS, COLUMNS), tl.float64)
    for first in range(part * WINDOWS, count, tl.num_programs(1) * WINDOWS):
        windows = first + tl.arange(0, WINDOWS)[:, None]
        has_window = windows < count
        values = tl.load(samples + windows * STRIDE + columns[None, :], has_window & (columns[None, :] < TAPS), 1.0)
        has_sample = windows < tl.where(row < TAPS, count, 0)
        factor = tl.where(has_window, tl.load(samples + windows * STRIDE + row, has_sample, 1.0), 0.0)
        total += values.to(tl.float64) * factor.to(tl.float64)
    out += ((clip * tl.num_programs(1) + part) * (TAPS + 1) + row) * (TAPS + 1)
    tl.store(out + columns, tl.sum(total, 0), columns <= TAPS)


@triton.jit
def convolve_samples(
    samples,
    filters,
    clip_of_frame,
    out,
    channel_count,
    filter_stride,
    HOP: tl.constexpr,
    STRIDE: tl.constexpr,
    TAPS: tl.constexpr,
    GELU: tl.constexpr,
    ROWS: tl.constexpr,
    CHANNELS: tl.constexpr,
):
    """The rows of one frame in one block of channels, with the filters of the clip that the frame belongs to."""
    frame = tl.program_id(0).to(tl.int64)
    rows, channels = tl.arange(0, ROWS)[:, None], tl.program_id(1) * CHANNELS + tl.arange(0, CHANNELS)[None, :]
    has_row, has_channel = rows < HOP // STRIDE, channels < channel_count
    samples += frame * HOP + rows * STRIDE
    filters += tl.load(clip_of_frame + frame) * filter_stride + channels
    total = tl.zeros((ROWS, CHANNELS), tl.float32) + tl.load(filters + TAPS * channel_count, has_channel)
    for tap in tl.static_range(TAPS):
        total += tl.load(samples + tap, has_row) * tl.load(filters + tap * channel_count, has_channel)
    if GELU:
        total = _apply_gelu(total)
    tl.store(out + (frame * (HOP // STRIDE) + rows) * channel_count + channels, total, has_row & has_channel)
