"""Validation of per-item values and group labels for the statistics."""

from collections import defaultdict
from collections.abc import Mapping, Set
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ffas_fast.batch.arrays import is_tensor, to_numpy
from ffas_fast.errors import InputError, InputTypeError


def validate_values(values: Any, name: str, size: int | None = None) -> NDArray[np.float64]:
    """Return one number for each item. If `size` is given, the item count must equal it."""
    array = to_numpy(values, name)
    if array.dtype.kind not in "biuf" or array.ndim == 0:
        raise InputTypeError(f"{name} must be a sequence of numbers, one for each item")
    if array.ndim != 1 or len(array) == 0:
        raise InputError(f"{name} must hold one number for each item, but has shape {array.shape}")
    if size is not None and len(array) != size:
        raise InputError(f"{name} has {len(array)} items, but the other arguments have {size}")
    return array.astype(np.float64)


def validate_counts(counts: Any, name: str, size: int | None = None) -> NDArray[np.float64]:
    """Validate non-negative integers. This rejects rates passed instead of counts."""
    array = validate_values(counts, name, size)
    for index in np.flatnonzero((array < 0) | (array > 2**53) | (array != np.floor(array)))[:1]:
        raise InputError(f"{name}[{index}] is {array[index]}, but a count must be a whole number, 0 or more")
    return array


def validate_columns(columns: Any, name: str, *, counts: bool, size: int | None = None) -> dict[str, Any]:
    """A mapping from names to equally many values or counts."""
    if not isinstance(columns, Mapping):
        raise InputTypeError(f"{name} must map names to per-item numbers, not be a {type(columns).__name__}")
    if not columns:
        raise InputError(f"{name} is empty")
    validated = {}
    for key, column in columns.items():
        validated[key] = (validate_counts if counts else validate_values)(column, f"{name}[{key!r}]", size)
        size = len(validated[key])
    return validated


def encode_groups(groups: Any) -> NDArray[np.int64]:
    """A small integer for each item, equal where the labels are equal."""
    if isinstance(groups, str | bytes | Mapping | Set) or len(getattr(groups, "shape", [0])) != 1:
        raise InputTypeError(f"groups must hold one label for each item, not be a {type(groups).__name__}")
    if is_tensor(groups) or hasattr(groups, "__array__"):
        groups = to_numpy(groups, "groups")
        if groups.dtype.kind in "iu":
            return np.unique_inverse(groups).inverse_indices
        groups = groups.tolist()
    codes: defaultdict[Any, int] = defaultdict(count().__next__)
    try:
        item_codes = np.fromiter(map(codes.__getitem__, groups), np.int64)
    except TypeError as error:
        raise InputTypeError(f"groups must hold one label for each item: {error}") from None
    for label, code in codes.items():
        # NaN differs from itself, and a comparison with pandas' NA returns NA.
        if label is None or not isinstance(same := label == label, bool | np.bool_) or not same:
            raise InputError(f"groups[{np.argmax(item_codes == code)}] is {label!r}, which is not a usable label")
    return item_codes
