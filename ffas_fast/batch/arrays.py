"""Conversion, validation and allocation of arrays. Tensors are accepted without importing torch."""

import math
import sys
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ffas_fast.errors import InputError, InputTypeError


def is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def to_numpy(value: Any, name: str) -> NDArray[Any]:
    """Convert `value` to an array, sharing memory if possible. Tensors may be on a GPU or need gradients."""
    if is_tensor(value):
        if value.is_floating_point() and value.element_size() < 4:
            value = value.detach().float()  # NumPy has no bfloat16
        value = value.numpy(force=True)
    elif "numpy.ma" in sys.modules and np.ma.is_masked(value):  # it is slow to import, and has been if this is one
        raise InputError(f"{name} has masked entries; fill or remove them first")
    try:
        return np.asarray(value)
    except ValueError as error:
        raise InputError(f"{name} is not a rectangular array: {error}") from None


def validate_lengths(lengths: Any, name: str, batch_shape: tuple[int, ...], padded_lengths: Any) -> NDArray[np.int64]:
    """Return the unpadded length of each item of a padded batch, flattened."""
    array = to_numpy(lengths, name)
    if array.dtype.kind not in "iu":
        raise InputTypeError(f"{name} must be whole numbers, not {array.dtype}")
    # One length per row is also valid for a (batch, 1, time) array.
    if array.squeeze().shape != tuple(size for size in batch_shape if size != 1):
        raise InputError(f"{name} has shape {array.shape}, but the batch has shape {batch_shape}")
    array = array.ravel()
    if array.min(initial=0) < 0 or (array > padded_lengths).any():
        index = ((array < 0) | (array > padded_lengths)).argmax()
        raise InputError(f"{name}[{index}] is {array[index]}, outside 0 to {padded_lengths[index]}, the padded length")
    return array.astype(np.int64)


def allocate_aligned(shape: tuple[int, ...], dtype: type[np.generic]) -> NDArray[Any]:
    """Like `np.empty`, but starting on a cache line, so that a kernel's vectors do not straddle two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + 64, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % 64)


def to_unscaled_samples(audio: ArrayLike, name: str) -> NDArray[Any]:
    """Convert audio as the packages in `compat` do: integers keep their values, and are not scaled as PCM."""
    array = to_numpy(audio, name)
    return array.astype(np.float64) if array.dtype.kind in "iu" else array


def is_series(value: Any) -> bool:
    return hasattr(value, "axes") and getattr(value, "ndim", 0) == 1


def has_text_labels(value: Any) -> bool:
    """A Series with a string index is treated as a mapping from id."""
    return is_series(value) and isinstance(next(iter(value.index), None), str)


def are_reordered(first: Any, second: Any) -> bool:
    """Whether two pandas objects have the same labels on their last axes, but in different orders."""
    if not (hasattr(first, "axes") and hasattr(second, "axes")):
        return False
    first_labels, second_labels = first.axes[-1], second.axes[-1]
    return (
        len(first_labels) == len(second_labels)
        and not first_labels.equals(second_labels)
        and set(first_labels) == set(second_labels)
    )


def check_label_order(first: Any, second: Any, names: str) -> None:
    """For functions, which pair by position. `names` is like "reference and hypothesis"."""
    if are_reordered(first, second):
        raise InputError(
            f"{names} have the same labels in different orders: {list(first.axes[-1][:5])}, "
            f"{list(second.axes[-1][:5])}; call sort_index() on both to pair by label, "
            "or to_numpy() to pair by position"
        )


def reindex_like(reference: Any, other: Any, name: str) -> Any:
    """Return `other` in the order of `reference` if both are Series with the same labels."""
    if not (is_series(reference) and is_series(other) and are_reordered(reference, other)):
        return other
    if not (reference.index.is_unique and other.index.is_unique):
        raise InputError(
            f"{name} has the reference's labels in another order, and some repeat; "
            "make them unique to join by label, or call to_numpy() to pair by position"
        )
    return other.reindex(reference.index)
