"""Writing views of a batch's items, and reading them in a kernel."""

import numpy as np
from numpy.typing import NDArray

from ffas_fast.kernels.formats import ADDRESS, FORMAT, LENGTH, View
from ffas_fast.kernels.machine import to_signed
from ffas_fast.kernels.machine.memory import copy_bytes, read, write
from ffas_fast.kernels.runtime import kernel

OVERRUN = 64
_MIN_PAGE_SIZE = 4096


@kernel(hold_gil=True)  # releasing the GIL would take longer than the kernel
def view_rows(
    address: int, stride: int, width: int, lengths: NDArray[np.int64], encoding: int, views: NDArray[np.int64]
) -> int:
    """View rows that each start `stride + width * length` bytes after the last. Returns their total length."""
    size = 0
    for item in range(lengths.size):
        length = read(lengths, item)
        write_view(views, item, (address, length, encoding))
        address, size = address + stride + width * length, size + length
    return size


@kernel(inline=True)
def write_view(views: NDArray[np.int64], item: int, view: View) -> None:
    write(views, 3 * item + ADDRESS, view[ADDRESS])
    write(views, 3 * item + LENGTH, view[LENGTH])
    write(views, 3 * item + FORMAT, view[FORMAT])


@kernel(inline=True)
def read_view(views: NDArray[np.int64], item: int) -> View:
    return read(views, 3 * item + ADDRESS), read(views, 3 * item + LENGTH), read(views, 3 * item + FORMAT)


@kernel(inline=True)
def ensure_overrun(address: int, size: int, buffer: NDArray[np.uint8]) -> int:
    """Return an address of the `size` bytes at `address` that is followed by `OVERRUN` readable, undefined bytes.

    Memory protection is per page, so `address` is safe unless the data ends near a page boundary; libc's string
    functions rely on the same. Otherwise the bytes are copied to `buffer`.
    """
    if size > 0 and (address + size - 1) & (_MIN_PAGE_SIZE - 1) < _MIN_PAGE_SIZE - OVERRUN:
        return address
    copy_bytes(buffer, address, size)
    return to_signed(buffer.ctypes.data)
