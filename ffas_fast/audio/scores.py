"""The internal result of an audio metric, and its conversion to a public return value."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ffas_fast.batch.audio import Audio, AudioPairs, format_item_index, validate_audio_pairs
from ffas_fast.errors import InputError

type OnError = Literal["raise", "nan"]
type Score = Any
"""A float for one signal, or a float64 array of the batch's shape."""


@dataclass(slots=True)
class Scores:
    """One metric over a flat batch. An item that cannot be scored has NaN and a cause."""

    values: NDArray[np.float64]
    failures: dict[int, str]
    """By item, a clause such as "the reference is silent"."""

    @classmethod
    def from_values(cls, values: NDArray[np.float64], failures: dict[int, str]) -> "Scores":
        """Scores whose values are set to NaN, in place, where they failed."""
        if failures:
            values[list(failures)] = np.nan
        return cls(values, failures)

    def to_result(self, metric: str, shape: tuple[int, ...], on_error: OnError) -> Score:
        """The values in the user's batch shape, or an error for the first item that failed."""
        if self.failures and on_error == "raise":
            index = min(self.failures)
            if not shape:
                raise InputError(f"{metric} cannot be scored: {self.failures[index]}")
            raise InputError(
                f"{metric} cannot score item {format_item_index(index, shape)}: {self.failures[index]} "
                f'({len(self.failures)} of {len(self.values)} items failed; on_error="nan" scores the rest)'
            )
        return self.values.reshape(shape) if shape else self.values.item()


def check_on_error(on_error: object) -> None:
    if on_error not in ("raise", "nan"):
        raise InputError(f'on_error must be "raise" or "nan", not {on_error!r}')


def run_metric(
    measure: Callable[[AudioPairs], dict[str, Scores]],
    reference: Audio,
    estimate: Audio,
    lengths: ArrayLike | None,
    on_error: OnError,
) -> list[Score]:
    """Validate the input of a public metric, call `measure`, and convert each result."""
    check_on_error(on_error)
    pairs = validate_audio_pairs(reference, estimate, lengths)
    return [scores.to_result(name, pairs.shape, on_error) for name, scores in measure(pairs).items()]
