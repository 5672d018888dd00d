"""FFAS, the far-field score, and its companions. Word error rates are fractions, never percentages."""

import warnings
from collections.abc import ValuesView
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ffas_fast.batch.arrays import check_label_order, to_numpy
from ffas_fast.errors import InputError, InputTypeError


def ffas(wers: Any, weights: Any = None) -> Any:
    """The weighted harmonic mean of 1 / (1 + WER) over conditions: 1 is perfect.

    It equals 1 / (1 + weighted mean WER), so one weak condition costs no more than its share.

    Args:
        wers: One WER per condition, `(..., conditions)`. The last axis is reduced.
        weights: One weight per condition, or None for equal weights.

    Lists, arrays, Series and tensors work. WERs are fractions: if most exceed 1, or one exceeds 10, this function and
    `robustness` warn that they may be percentages. Empty input, negative or non-finite numbers, dicts, sets, and
    weights that are all zero or of another length are errors.

    >>> round(ffas([0.1, 0.3]), 4), round(ffas([0.1, 0.3], weights=[1, 3]), 4)
    (0.8333, 0.8)
    """
    rates = np.atleast_1d(_validate_non_negative(wers, "wers"))
    check_label_order(wers, weights, "wers and weights")
    score = 1 / (1 + (rates * normalize_weights(weights, rates.shape)).sum(axis=-1))
    _warn_of_percentages(rates)
    return _unwrap_scalar(score)


def ffas_harmonic(values: Any, weights: Any = None) -> Any:
    """The weighted harmonic mean, sum(w) / sum(w / v), of scores in (0, 1] along the last axis.

    >>> round(ffas_harmonic([1.0, 0.5]), 4)
    0.6667
    """
    scores = np.atleast_1d(_validate_numbers(values, "values"))
    _check_values((scores > 0) & (scores <= 1), scores, "values", "above 0 and at most 1")
    check_label_order(values, weights, "values and weights")
    mean = 1 / (normalize_weights(weights, scores.shape) / scores).sum(axis=-1)
    return _unwrap_scalar(np.minimum(mean, 1))  # the shares may sum to one rounding step under 1


def robustness(wer_anechoic: Any, wer_degraded: Any) -> Any:
    """(1 + anechoic WER) / (1 + degraded WER), element by element: 1 means that nothing is lost.

    >>> round(robustness(0.0388, 0.2842), 4)
    0.8089
    """
    anechoic = _validate_non_negative(wer_anechoic, "wer_anechoic")
    degraded = _validate_non_negative(wer_degraded, "wer_degraded")
    check_label_order(wer_anechoic, wer_degraded, "wer_anechoic and wer_degraded")
    _warn_of_percentages(np.append(anechoic, degraded))
    try:
        return _unwrap_scalar((1 + anechoic) / (1 + degraded))
    except ValueError:
        raise InputError(
            f"wer_anechoic has shape {anechoic.shape}, but wer_degraded has shape {degraded.shape}"
        ) from None


def smooth_speed_from_rtf(rtf: Any) -> Any:
    """rtf / (1 + rtf), element by element, where rtf is seconds of audio per second of inference (RTFx).

    >>> smooth_speed_from_rtf(3)
    0.75
    """
    speed = _validate_non_negative(rtf, "rtf")
    return _unwrap_scalar(speed / (1 + speed))


def normalize_weights(weights: Any, shape: tuple[int, ...]) -> NDArray[np.float64]:
    """Checked weights for values of this shape, scaled to sum to 1 along the last axis."""
    if weights is None:
        return np.full(shape[-1], 1 / shape[-1])
    validated = np.atleast_1d(_validate_non_negative(weights, "weights"))
    if validated.shape not in (shape, shape[-1:]):
        raise InputError(f"weights has shape {validated.shape}, but {shape[-1]} conditions need one weight each")
    largest = validated.max(axis=-1, keepdims=True)
    if not largest.all():
        raise InputError("weights are all zero; at least one must be positive")
    scaled = validated / largest  # so that the sum cannot overflow
    shares: NDArray[np.float64] = scaled / scaled.sum(axis=-1, keepdims=True)
    return shares


def _validate_numbers(value: Any, name: str) -> NDArray[np.float64]:
    array = to_numpy(list(value) if isinstance(value, ValuesView) else value, name)
    if array.dtype.kind not in "iuf":
        for item in array.ravel().tolist():
            if isinstance(item, bool) or not isinstance(item, Real):
                raise InputTypeError(f"{name} must be numbers, not {type(item).__name__}")
    if not array.size:
        raise InputError(f"{name} is empty")
    return array.astype(np.float64)


def _validate_non_negative(value: Any, name: str) -> NDArray[np.float64]:
    array = _validate_numbers(value, name)
    _check_values(np.isfinite(array) & (array >= 0), array, name, "finite and not negative")
    return array


def _check_values(valid: NDArray[np.bool_], array: NDArray[np.float64], name: str, rule: str) -> None:
    if not valid.all():
        index = np.argwhere(~valid)[0].tolist()
        raise InputError(f"{name}{index or ''} is {array[tuple(index)]}, but must be {rule}")


def _warn_of_percentages(rates: NDArray[np.float64]) -> None:
    """A system that hallucinates can pass 1 in some condition, but hardly in most, or by ten times."""
    if (rates > 1).mean() > 0.5 or rates.max() > 10:
        warnings.warn(f"the WERs reach {rates.max():g}: if they are percentages, divide them by 100", stacklevel=3)


def _unwrap_scalar(result: Any) -> Any:
    return result if np.ndim(result) else float(result)
