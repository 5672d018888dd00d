"""The intrinsics, each against NumPy, and the entry's checks of a kernel's arguments."""

from typing import NamedTuple

import numpy as np
import pytest

from ffas_fast.kernels import cache
from ffas_fast.kernels.machine import cpython, elementary, lanes, memory
from ffas_fast.kernels.machine.memory import load, read, store, write
from ffas_fast.kernels.runtime import kernel


@pytest.fixture(autouse=True)
def uncached(monkeypatch):
    """The cache key covers only the library's sources, so it would not detect a change to these kernels."""
    monkeypatch.setattr(cache, "_SOURCES", None)


@kernel
def rearrange_lanes(values, mask, rows):
    vector = load(values, 0, 16)
    store(rows, 0, lanes.compress(vector, mask))
    store(rows, 16, lanes.select(lanes.unpack_bits(mask, 16), vector, 7))
    store(rows, 32, lanes.shift_lanes(9, vector))
    store(rows, 48, memory.gather(values, values, 0, 16))
    store(rows, 64, max(vector * 3 - lanes.make_lane_indices(vector), 20) >> 1)
    reductions = (
        lanes.reduce_add(vector),
        lanes.reduce_max(vector),
        lanes.reduce_and(vector | 3),
        lanes.extract_lane(vector, 5),
    )
    return lanes.pack_bits(vector > 7), reductions


@pytest.mark.parametrize("mask", [0, 1, 0x8000, 0xFFFF, 0xA5C3])
def test_lanes(mask):
    values, rows = np.random.default_rng(mask).integers(5, 16, 16, np.uint32), np.zeros((5, 16), np.uint32)
    selected = (mask >> np.arange(16) & 1).astype(bool)
    above, reductions = rearrange_lanes(values, mask, rows)
    assert rows[0, : selected.sum()].tolist() == values[selected].tolist()
    arithmetic = np.maximum(3 * values - np.arange(16), 20) >> 1
    np.testing.assert_array_equal(
        rows[1:], [np.where(selected, values, 7), [9, *values[:-1]], values[values], arithmetic]
    )
    assert above == (values > 7) @ (1 << np.arange(16))
    assert reductions == (values.sum(), values.max(), np.bitwise_and.reduce(values | 3), values[5])


@kernel
def transpose_roots(block, result):
    for index, column in enumerate(memory.load_columns(block, 1, 10)):
        store(result, 8 * index, lanes.convert(lanes.sqrt(abs(-column)), np.float64))


def test_columns_and_floats():
    block, result = np.random.default_rng(0).standard_normal((8, 10), np.float32), np.empty((8, 8))
    block[2, 3] = np.nan
    transpose_roots(block, result)
    np.testing.assert_array_equal(result, np.sqrt(abs(block[:, 1:9].T)))


@kernel
def compute_logs_and_exponentials(values, logs, exponentials):
    for offset in range(0, values.size, 8):
        store(logs, offset, elementary.log(load(values, offset, 8)))
        store(exponentials, offset, elementary.exp(load(logs, offset, 8)))


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-6), (np.float64, 1e-9)])
def test_logarithm_and_exponential(dtype, tolerance):
    values = np.append(np.geomspace(1e-30, 1e30, 3998), [1, np.inf]).astype(dtype)
    logs, exponentials = np.empty((2, 4000), dtype)
    compute_logs_and_exponentials(values, logs, exponentials)
    assert logs[-2] == 0
    assert np.isnan(logs[-1])
    np.testing.assert_allclose(logs[:-1], np.log(values[:-1]), rtol=tolerance, atol=tolerance)
    np.testing.assert_allclose(exponentials[:-1], np.exp(logs[:-1]), rtol=10 * tolerance)


@kernel
def count_bits(word):
    return lanes.count_ones(word), lanes.count_leading_zeros(word), lanes.count_trailing_zeros(word)


def test_bit_counts():
    assert list(map(count_bits, [0, 12, -1])) == [(0, 64, 64), (2, 60, 2), (64, 0, 0)]


@kernel(hold_gil=True)
def copy_string(strings, index, result):
    cpython.require_string(cpython.get_list_item(strings, index))
    address, length, width = cpython.view_string(cpython.get_list_item(strings, index))
    memory.copy_bytes(result, address, length * width)
    return length, width


class Subclass(str):
    pass


@pytest.mark.parametrize("kind", [str, Subclass, np.str_])
@pytest.mark.parametrize(("text", "width"), [("", 1), ("plain", 1), ("café", 1), ("中文", 2), ("a😀", 4)])
def test_strings_are_read_in_place(kind, text, width):
    strings, result = [kind(text)], np.zeros(64, np.uint8)
    assert copy_string(id(strings), 0, result) == (len(text), width)
    assert result.view(f"u{width}")[: len(text)].tolist() == list(map(ord, text))


def test_python_exceptions_propagate_from_the_kernel():
    strings = [b"bytes"]
    for index, error in (0, TypeError), (1, IndexError), (-1, IndexError):
        with pytest.raises(error):
            copy_string(id(strings), index, np.zeros(64, np.uint8))


class Scaling(NamedTuple):
    weights: np.ndarray
    negate: bool


@kernel
def apply_scaling(values, scaling, shift):
    value = values[1] * read(scaling.weights, 0) + shift
    return (-value if scaling.negate else value), value > 0


def test_each_call_checks_its_arguments_types():
    values, weights = np.arange(8), np.array([2.0])
    read_only = values.copy()
    read_only.flags.writeable = False
    for array, expected in (
        (values, 2),
        (values.astype(np.int32), 2),
        (values + 0.5, 3),
        (values[::3], 6),
        (read_only, 2),
    ):
        assert apply_scaling(array, Scaling(weights, False), 1) == (expected + 1, True)
    assert apply_scaling(values, Scaling(weights, np.True_), np.int8(1)) == (-3, True)
    assert apply_scaling(values, Scaling(weights, False), -2.5) == (-0.5, False)
    for unsupported in values.tolist(), values.astype(values.dtype.newbyteorder()), values.astype(object), None:
        with pytest.raises(TypeError, match="cannot take"):
            apply_scaling(unsupported, Scaling(weights, False), 1)
    with pytest.raises(OverflowError):
        apply_scaling(values, Scaling(weights, False), 2**70)


def test_bounds_checks_can_be_turned_on(monkeypatch):
    monkeypatch.setattr("numba.config.BOUNDSCHECK", 1)
    write_one = kernel(lambda values, index: write(values, index, 1))
    write_one(values := np.zeros(4, np.int64), 3)
    assert values.tolist() == [0, 0, 0, 1]
    with pytest.raises(IndexError):
        write_one(values, 4)
