"""Validation of text arguments: columns of strings, viewed without copying, and lists of strings per utterance."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence, Set
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ffas_fast.batch.arrays import check_label_order
from ffas_fast.errors import InputError, InputTypeError
from ffas_fast.kernels.formats import UCS4, UTF8
from ffas_fast.kernels.text.tokenise import write_string_views
from ffas_fast.kernels.views import view_rows

type Text = Any
"""One utterance, or a list, tuple, NumPy array, or pandas, Arrow or Polars column of them."""


class TextColumn(ABC):
    """A sequence of utterances. Error messages call it `name`, and index its items from `first_index`."""

    def __init__(self, items: Any, name: str, first_index: int = 0) -> None:
        self.items, self.name, self.first_index = items, name, first_index

    def __len__(self) -> int:
        return len(self.items)

    @abstractmethod
    def get_strings(self, chunk: slice) -> list[str]:
        """Return the chunk's utterances as Python strings."""

    @abstractmethod
    def write_views(self, chunk: slice, views: NDArray[np.int64], first_row: int) -> tuple[int, object]:
        """Write the chunk's views. Return their total length, and the object that owns the viewed memory."""

    def _build_item_error(self, index: int, item: object) -> InputTypeError:
        index += self.first_index
        if item is None or type(item).__name__ == "NAType" or (isinstance(item, float) and np.isnan(item)):
            return InputTypeError(f'{self.name}[{index}] is missing ({item}); an empty utterance is ""')
        advice = "; join its words into one string" if isinstance(item, list | tuple) else ""
        return InputTypeError(f"{self.name}[{index}] must be a str, not {type(item).__name__}{advice}")


class StringList(TextColumn):
    def get_strings(self, chunk: slice) -> list[str]:
        strings: list[str] = self.items[chunk]
        if set(map(type, strings)) != {str}:
            for index, item in enumerate(strings, chunk.start or 0):
                if not isinstance(item, str):
                    raise self._build_item_error(index, item) from None
        return strings

    def write_views(self, chunk: slice, views: NDArray[np.int64], first_row: int) -> tuple[int, object]:
        # The slice keeps the strings alive even if another thread changes the user's list.
        strings = self.items[chunk]
        if len(strings) != chunk.stop - chunk.start:
            raise InputError(f"{self.name} changed length while it was being scored")
        try:
            return write_string_views(id(strings), len(strings), views, first_row), strings
        except TypeError:
            self.get_strings(chunk)
            raise


class _FixedWidthArray(TextColumn):
    def get_strings(self, chunk: slice) -> list[str]:
        return list(self.items[chunk].tolist())

    def write_views(self, chunk: slice, views: NDArray[np.int64], first_row: int) -> tuple[int, object]:
        strings = self.items[chunk]
        lengths = np.strings.str_len(strings).astype(np.int64)
        return view_rows(strings.ctypes.data, strings.strides[0], 0, lengths, UCS4, views[first_row:]), strings


class _ArrowColumn(TextColumn):
    def __init__(self, items: Any, name: str) -> None:
        super().__init__(items, name)
        if items.null_count:
            raise self._build_item_error(items.is_null().index(True).as_py(), None)

    def get_strings(self, chunk: slice) -> list[str]:
        return list(self.items[chunk].to_pylist())

    def write_views(self, chunk: slice, views: NDArray[np.int64], first_row: int) -> tuple[int, object]:
        size, arrays = 0, [array for array in self.items[chunk].chunks if len(array)]
        for array in arrays:
            _, offsets, data = array.buffers()
            offset_dtype = np.dtype(np.int32 if array.type == "string" else np.int64)
            bounds = np.frombuffer(offsets, offset_dtype, len(array) + 1, array.offset * offset_dtype.itemsize).astype(
                np.int64
            )
            address = 0 if data is None else data.address
            size += view_rows(address + int(bounds[0]), 0, 1, np.diff(bounds), UTF8, views[first_row:])
            first_row += len(array)
        return size, arrays


class _PolarsColumn(TextColumn):
    """Uses only the Polars API, since pyarrow may not be installed."""

    def __init__(self, items: Any, name: str) -> None:
        super().__init__(items, name)
        if items.null_count():
            raise self._build_item_error(items.is_null().arg_max(), None)

    def get_strings(self, chunk: slice) -> list[str]:
        return list(self.items[chunk].to_list())

    def write_views(self, chunk: slice, views: NDArray[np.int64], first_row: int) -> tuple[int, object]:
        strings = self.items[chunk]
        lengths = strings.str.len_bytes().to_numpy().astype(np.int64)
        joined = np.frombuffer(strings.str.join("").cast(bytes).item(), np.uint8)
        return view_rows(joined.ctypes.data, 0, 1, lengths, UTF8, views[first_row:]), joined


def encode_utf32(text: str) -> bytes:
    return text.encode("utf-32-le", "surrogatepass")


def _is_lazy_instance(module_name: str, value: object, *class_names: str) -> bool:
    """An `isinstance` check that imports nothing: if `value` is an instance, its module is already imported."""
    module = sys.modules.get(module_name)
    return module is not None and isinstance(value, tuple(getattr(module, name) for name in class_names))


def make_text_column(text: Text, name: str) -> TextColumn:
    if type(text) is list:
        return StringList(text, name)
    if isinstance(text, str):
        return StringList([text], name)
    if isinstance(text, TextColumn):
        return text
    if _is_lazy_instance("pandas", text, "Series", "Index"):
        text = text.array
    if _is_lazy_instance("pandas.api.extensions", text, "ExtensionArray"):
        is_arrow_backed = _is_lazy_instance("pandas.arrays", text, "ArrowExtensionArray")
        text = text.__arrow_array__() if is_arrow_backed else np.asarray(text, object)
    if _is_lazy_instance("pyarrow", text, "Array", "ChunkedArray"):
        column = sys.modules["pyarrow"].chunked_array(text if hasattr(text, "chunks") else [text])
        if str(column.type) in ("string", "large_string"):
            return _ArrowColumn(column, name)
        if str(column.type) == "string_view":
            return _ArrowColumn(column.cast("large_string"), name)
        return StringList(column.to_pylist(), name)
    if _is_lazy_instance("polars", text, "Series"):
        return _PolarsColumn(text, name) if str(text.dtype) == "String" else StringList(text.to_list(), name)
    if isinstance(text, np.ndarray):
        if text.ndim > 1:
            raise InputTypeError(f"{name} must have one dimension, not shape {text.shape}")
        if type(text) is np.ndarray and text.dtype.kind == "U" and text.dtype.isnative:
            return _FixedWidthArray(text.reshape(-1), name)
        return StringList(text.reshape(-1).tolist(), name)
    if isinstance(text, Sequence) and not isinstance(text, bytes | bytearray):
        return StringList(list(text), name)
    advice = "; to join by id, use score()" if isinstance(text, Mapping) else ""
    if hasattr(text, "columns"):
        advice = "; select one column"
    raise InputTypeError(f"{name} must be a str or an ordered sequence of str, not {type(text).__name__}{advice}")


def make_text_columns(reference: Text, hypothesis: Text) -> tuple[TextColumn, TextColumn]:
    """Return both arguments as columns of equal, non-zero length."""
    check_label_order(reference, hypothesis, "reference and hypothesis")
    references, hypotheses = make_text_column(reference, "reference"), make_text_column(hypothesis, "hypothesis")
    check_same_count(len(references), len(hypotheses))
    return references, hypotheses


def check_same_count(reference_count: int, hypothesis_count: int) -> None:
    if reference_count != hypothesis_count:
        raise InputError(f"reference has {reference_count} items, but hypothesis has {hypothesis_count}")
    if not reference_count:
        raise InputError("reference and hypothesis have no items, so there is nothing to score")


class TextLists(NamedTuple):
    """Lists of strings, flattened: list `i` is `strings[bounds[i]:bounds[i + 1]]`."""

    strings: list[str]
    bounds: NDArray[np.int64]


def convert_to_list(value: Any, name: str, item_description: str, *, ordered: bool = True) -> list[Any]:
    """Return the items of a sequence, array or column, or of a set unless `ordered`."""
    if hasattr(value, "columns"):
        raise InputTypeError(f"{name} must be a list of {item_description}, not a table; pick one column")
    for method in "to_pylist", "to_list", "tolist":
        if hasattr(value, method):
            value = getattr(value, method)()
            break
    is_unordered = isinstance(value, Set) and ordered
    if not isinstance(value, Collection) or isinstance(value, str | bytes | Mapping) or is_unordered:
        advice = "; wrap a single one in a list" if isinstance(value, str) else ""
        raise InputTypeError(f"{name} must be a list of {item_description}, not {type(value).__name__}{advice}")
    return value if type(value) is list else list(value)


def flatten_text_lists(rows: list[Any], name: str, item_description: str, *, ordered: bool = True) -> TextLists:
    builtin_types = {list, tuple} if ordered else {list, tuple, set, frozenset}
    if not builtin_types.issuperset(map(type, rows)):
        rows = [
            convert_to_list(row, f"{name}[{index}]", item_description, ordered=ordered)
            for index, row in enumerate(rows)
        ]
    strings = list(chain.from_iterable(rows))
    bounds = np.append(0, np.fromiter(map(len, rows), np.int64, len(rows)).cumsum())
    if not all(issubclass(item_type, str) for item_type in set(map(type, strings))):
        position = [isinstance(item, str) for item in strings].index(False)
        row = int(np.searchsorted(bounds, position, "right")) - 1
        raise InputTypeError(
            f"{name}[{row}][{position - bounds[row]}] must be a str, not {type(strings[position]).__name__}"
        )
    return TextLists(strings, bounds)
