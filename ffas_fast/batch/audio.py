"""Validation of audio arguments, and their representation as a flat batch of signals without copying."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ffas_fast.batch.arrays import check_label_order, is_series, to_numpy, validate_lengths
from ffas_fast.errors import InputError, InputTypeError
from ffas_fast.kernels import formats

type Audio = ArrayLike | Sequence[ArrayLike]
"""A `(..., time)` array or tensor, or a list of signals of unequal length."""

FORMATS: dict[np.dtype[Any], int] = {
    np.dtype(np.float32): formats.FLOAT32,
    np.dtype(np.float64): formats.FLOAT64,
    np.dtype(np.int16): formats.PCM16,
    np.dtype(np.int32): formats.PCM32,
}
_MAX_CHANNELS = 64
_MIN_SAMPLE_RATE, _MAX_SAMPLE_RATE = 4_000, 384_000


@dataclass(slots=True)
class Signals:
    """A batch of references or estimates. `rows` is a `(count, time)` array or a list of one-dimensional arrays."""

    rows: NDArray[Any] | list[NDArray[Any]]
    lengths: NDArray[np.int64]
    shape: tuple[int, ...]
    """The batch's shape without its time axis: `()` for one signal."""

    def __len__(self) -> int:
        return len(self.lengths)

    def get_samples(self, index: int, dtype: type[np.floating[Any]] = np.float64) -> NDArray[Any]:
        """One signal as floats, without its padding, PCM scaled to [-1, 1). Do not write to it."""
        return as_floats(ensure_readable(self.rows[index][: self.lengths[index]]), dtype)

    def list_unpadded(self) -> list[NDArray[Any]]:
        """Each signal in its own type, without its padding."""
        rows = list(self.rows)
        sizes = self.lengths.tolist()
        return rows if sizes == list(map(len, rows)) else [row[:size] for row, size in zip(rows, sizes, strict=True)]

    def take(self, indices: NDArray[np.int64]) -> "Signals":
        """The signals at these flat indices, as a batch of the indices' shape. No samples are copied."""
        flat = indices.ravel()
        return Signals([self.rows[index] for index in flat.tolist()], self.lengths[flat], indices.shape)


@dataclass(slots=True)
class AudioPairs:
    """References and estimates of the same batch shape and the same lengths."""

    reference: Signals
    estimate: Signals

    def __len__(self) -> int:
        return len(self.reference)

    @property
    def lengths(self) -> NDArray[np.int64]:
        return self.reference.lengths

    @property
    def shape(self) -> tuple[int, ...]:
        return self.reference.shape


def validate_audio_pairs(reference: Audio, estimate: Audio, lengths: ArrayLike | None = None) -> AudioPairs:
    """Check a metric's arguments. A single-channel reference is broadcast over the estimate's channels."""
    check_label_order(reference, estimate, "reference and estimate")
    reference_signals, estimate_signals = (
        validate_signals(reference, "reference", lengths),
        validate_signals(estimate, "estimate", lengths),
    )
    if reference_signals.shape != estimate_signals.shape and reference_signals.shape[:1] == estimate_signals.shape[:1]:
        if (
            len(reference_signals) == len(estimate_signals) == reference_signals.shape[0]
        ):  # (batch, 1, time) against (batch, time)
            reference_signals.shape = estimate_signals.shape = reference_signals.shape[:1]
        elif (
            len(reference_signals.shape) == len(estimate_signals.shape)
            and len(reference_signals) == reference_signals.shape[0]
        ):
            reference_signals = reference_signals.take(
                np.broadcast_to(
                    np.arange(len(reference_signals)).reshape(reference_signals.shape), estimate_signals.shape
                )
            )
    return _pair_signals(reference_signals, estimate_signals)


def validate_source_pairs(reference: Audio, estimate: Audio, lengths: ArrayLike | None) -> tuple[AudioPairs, int]:
    """Check arguments of shape `(..., sources, time)`, and count the sources."""
    check_label_order(reference, estimate, "reference and estimate")
    pairs = _pair_signals(validate_signals(reference, "reference"), validate_signals(estimate, "estimate"))
    *batch, sources = pairs.shape or (1,)
    if lengths is not None:
        padded_lengths = pairs.lengths[::sources]
        pairs.reference.lengths = pairs.estimate.lengths = _validate_signal_lengths(
            lengths, tuple(batch), padded_lengths
        ).repeat(sources)
    by_item = pairs.lengths.reshape(-1, sources)
    has_unequal_lengths = by_item.min(axis=1) < by_item.max(axis=1)
    if has_unequal_lengths.any():
        raise InputError(
            f"the sources of reference{format_item_index(has_unequal_lengths.argmax(), tuple(batch))} differ in length"
        )
    return pairs, sources


def validate_mixtures(mixture: Audio, pairs: AudioPairs, lengths: ArrayLike | None) -> Signals:
    """Check the mixtures that go with `validate_source_pairs`, and repeat each for its sources."""
    *batch, sources = pairs.shape or (1,)
    mixtures = validate_signals(mixture, "mixture")
    if mixtures.shape not in ((*batch,), (*batch, 1)):
        raise InputError(
            f"mixture must be {_describe_shape(tuple(batch))}, one for each set of sources, not {mixtures.shape}"
        )
    if lengths is not None:
        mixtures.lengths = _validate_signal_lengths(lengths, tuple(batch), mixtures.lengths)
    has_other_length = mixtures.lengths != pairs.lengths[::sources]
    if has_other_length.any():
        index = has_other_length.argmax()
        raise InputError(
            f"mixture{format_item_index(index, tuple(batch))} has {mixtures.lengths[index]} samples, "
            f"but its sources have {pairs.lengths[index * sources]}; trim or pad them to one length"
        )
    return mixtures.take(np.arange(len(mixtures)).repeat(sources))


def build_signals(rows: Sequence[NDArray[Any]]) -> Signals:
    """A batch of one-dimensional signals that are already checked."""
    return Signals(list(rows), np.fromiter(map(len, rows), np.int64, len(rows)), (len(rows),))


def build_pairs(references: Sequence[NDArray[Any]], estimates: Sequence[NDArray[Any]]) -> AudioPairs:
    """A batch of validated pairs. Each estimate has the length of its reference."""
    reference_signals = build_signals(references)
    return AudioPairs(reference_signals, Signals(list(estimates), reference_signals.lengths, reference_signals.shape))


def as_floats(samples: NDArray[Any], dtype: type[np.floating[Any]] = np.float32) -> NDArray[Any]:
    """Samples as floats, with 16- and 32-bit PCM scaled to [-1, 1). Floats of that type are not copied."""
    if samples.dtype.kind == "i" and samples.itemsize <= 4:
        samples = np.multiply(samples, 2.0 ** (1 - 8 * samples.itemsize), dtype=dtype)
    return np.asarray(samples, dtype)


def _pair_signals(reference: Signals, estimate: Signals) -> AudioPairs:
    pairs = AudioPairs(reference, estimate)
    if pairs.reference.shape != pairs.estimate.shape:
        raise InputError(
            f"reference is {_describe_shape(pairs.shape)}, but estimate is {_describe_shape(pairs.estimate.shape)}"
        )
    if pairs.reference.lengths.tobytes() != pairs.estimate.lengths.tobytes():
        index = (pairs.reference.lengths != pairs.estimate.lengths).argmax()
        item = format_item_index(index, pairs.shape)
        raise InputError(
            f"reference{item} has {pairs.reference.lengths[index]} samples, but estimate{item} has "
            f"{pairs.estimate.lengths[index]}; trim or pad them to one length"
        )
    return pairs


def validate_signals(audio: Audio, name: str, lengths: ArrayLike | None = None) -> Signals:
    """Check one audio argument. `name` identifies it in error messages."""
    rows: NDArray[Any] | list[NDArray[Any]]
    if lengths is not None and is_series(audio):
        check_label_order(audio, lengths, f"{name} and lengths")
    if getattr(getattr(audio, "dtype", None), "kind", "") == "O" and getattr(audio, "ndim", 0) == 1:  # a table's column
        audio = list(audio)  # type: ignore[arg-type]
    if isinstance(audio, (list, tuple)) and audio and not isinstance(audio[0], Real):
        rows, shape = _flatten_list(audio, name)
        padded_lengths = np.fromiter(map(len, rows), np.int64, len(rows))
        max_length = int(padded_lengths.max(initial=0))
    else:
        array = _validate_samples(audio, name)
        rows, shape, max_length = _flatten_rows(array), array.shape[:-1], array.shape[-1]
        padded_lengths = np.empty(len(rows), np.int64)
        padded_lengths.fill(max_length)
    if not len(rows) or not (shape or max_length):
        raise InputError(f"{name} is empty")
    _check_time_is_last(name, shape, max_length)
    return Signals(
        rows, padded_lengths if lengths is None else _validate_signal_lengths(lengths, shape, padded_lengths), shape
    )


def _validate_signal_lengths(
    lengths: ArrayLike, shape: tuple[int, ...], padded_lengths: NDArray[np.int64]
) -> NDArray[np.int64]:
    """One length for each signal. An item's length applies to all its channels or sources."""
    length_array = to_numpy(lengths, "lengths")
    if length_array.dtype.kind == "f" and length_array.size and length_array.min() >= 0 and length_array.max() <= 1:
        raise InputTypeError(
            f"lengths must be whole numbers of samples, but these are fractions; multiply them by the padded "
            f"length, {padded_lengths.max()}, then round them and convert them to integers"
        )
    if 0 < length_array.ndim < len(shape) and length_array.shape == shape[: length_array.ndim]:
        length_array = length_array.repeat(math.prod(shape[length_array.ndim :])).reshape(shape)
    return validate_lengths(length_array, "lengths", shape, padded_lengths)


def format_item_index(index: int | np.integer[Any], shape: tuple[int, ...]) -> str:
    """The subscript of a flat index in the user's own batch: `[2, 0]`, or nothing for one signal."""
    return f"[{', '.join(map(str, np.unravel_index(index, shape)))}]" if shape else ""


def validate_sample_rate(sample_rate: object) -> int:
    if isinstance(sample_rate, bool) or not isinstance(sample_rate, Real):
        raise InputTypeError(f"sample_rate must be a number of hertz, not {type(sample_rate).__name__}")
    hertz: Any = sample_rate
    if not _MIN_SAMPLE_RATE <= hertz <= _MAX_SAMPLE_RATE or hertz % 1:
        raise InputError(
            f"sample_rate must be a whole number of hertz from {_MIN_SAMPLE_RATE} to {_MAX_SAMPLE_RATE}, "
            f"not {sample_rate}"
        )
    return int(hertz)


def _is_plain_signal(audio: Any) -> bool:
    return type(audio) is np.ndarray and audio.ndim == 1 and audio.dtype in FORMATS


def _validate_samples(audio: Any, name: str) -> NDArray[Any]:
    if _is_plain_signal(audio):
        return audio  # type: ignore[no-any-return]
    array = to_numpy(audio, name)
    if array.ndim == 0 or array.dtype.kind in "OSUT":
        raise InputTypeError(f"{name} must be an array of samples, not {type(audio).__name__}")
    if array.dtype.kind != "f" and (array.dtype.kind != "i" or array.itemsize == 1):
        raise InputTypeError(f"{name} must hold floats, or int16 or int32 PCM, not {array.dtype}")
    return array


def _flatten_rows(array: NDArray[Any]) -> NDArray[Any] | list[NDArray[Any]]:
    if array.ndim == 1:
        return [array]
    if array.ndim > 2 and not array.flags.c_contiguous:  # reshaping might copy the whole batch
        return [array[index] for index in np.ndindex(array.shape[:-1])]
    return array.reshape(math.prod(array.shape[:-1]), array.shape[-1])


def _flatten_list(items: Sequence[Any], name: str) -> tuple[list[NDArray[Any]], tuple[int, ...]]:
    if all(map(_is_plain_signal, items)):
        return list(items), (len(items),)
    arrays = [_validate_samples(item, f"{name}[{index}]") for index, item in enumerate(items)]
    if all(array.ndim == 1 for array in arrays):
        return arrays, (len(arrays),)
    for index, array in enumerate(arrays):
        _check_time_is_last(f"{name}[{index}]", array.shape[:-1], array.shape[-1])
        if array.shape[:-1] != arrays[0].shape[:-1]:
            raise InputError(
                f"{name}[{index}] has shape {array.shape} and {name}[0] has {arrays[0].shape}; "
                "items may differ only in their last axis, time"
            )
    return [row for array in arrays for row in _flatten_rows(array)], (len(arrays), *arrays[0].shape[:-1])


def _check_time_is_last(name: str, shape: tuple[int, ...], time: int) -> None:
    """Reject `(time, channels)`, which would otherwise be scored as many signals of a few samples."""
    if shape and 0 < time <= _MAX_CHANNELS and shape[-1] > (time if time <= 2 else 4 * _MAX_CHANNELS):
        raise InputError(
            f"{name} has shape {(*shape, time)}, which looks like (time, channels): time goes last, "
            "so transpose it or pick one channel"
        )


def ensure_readable(array: NDArray[Any]) -> NDArray[Any]:
    """Return `array` if a kernel can read its rows in place, otherwise a contiguous copy in a supported dtype.

    There is no 64-bit PCM: int64 is what Python's own integers become, so it counts as plain numbers.
    """
    if not (array.dtype in FORMATS and array.strides[-1] == array.itemsize and array.flags.aligned):
        native = array.dtype.newbyteorder("=")
        array = np.array(array, native if native in FORMATS else np.float64, order="C")
    # A dtype may state the native byte order explicitly, as after a byte swap. Kernels accept only the implicit form.
    return array if array.dtype.byteorder == "=" else array.view(array.dtype.type)


def _describe_shape(shape: tuple[int, ...]) -> str:
    return f"a batch of shape {shape}" if shape else "one signal"
