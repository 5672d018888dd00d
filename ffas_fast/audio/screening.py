"""Running a metric over a batch in chunks, and detecting silent or non-finite signals in the same pass."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ffas_fast.batch.audio import FORMATS, AudioPairs, Signals, ensure_readable
from ffas_fast.batch.threads import resolve_thread_count, run_chunks, split_by_cost
from ffas_fast.kernels.audio.samples import compute_peaks, view_signals
from ffas_fast.kernels.views import view_rows

NOT_FINITE = tuple(f"the {name} has a NaN, infinite or overflowing sample" for name in ("reference", "estimate"))
SILENT = "the reference is silent", "the estimate is silent"

# Within these limits, no kernel's squares overflow or lose digits to underflow.
_MIN_PEAK, _MAX_PEAK, MIN_ENERGY = 1e-30, 1e30, 1e-250


class Chunk(NamedTuple):
    """Kernel views of consecutive items of a batch."""

    items: slice
    references: NDArray[np.int64]
    estimates: NDArray[np.int64]


class Views:
    """Kernel views of a slice of signals. The addresses in `array` are valid for as long as this object lives."""

    __slots__ = ("_rows", "array")

    def __init__(self, signals: Signals, chunk: slice) -> None:
        lengths, rows = signals.lengths[chunk], signals.rows[chunk]
        views = np.empty((len(lengths), 3), np.int64)
        if not isinstance(rows, list):
            rows = ensure_readable(rows)
            view_rows(rows.ctypes.data, rows.strides[0], 0, lengths, FORMATS[rows.dtype], views)
        elif not view_signals(id(rows), lengths, views):
            rows = [*map(ensure_readable, rows)]
            if not view_signals(id(rows), lengths, views):
                raise AssertionError("a readable signal has no view")
        self.array, self._rows = views, rows


def map_chunks(
    work: Callable[[Chunk], None],
    pairs: AudioPairs,
    threads: int | None,
    *,
    min_size: int,
    max_size: int,
    overhead: int = 1000,
    group: int = 1,
) -> None:
    """Call `work` on chunks of `min_size` to `max_size` samples, on threads.

    An item consists of `group` signals, and has a fixed cost equal to that of `overhead` samples.
    """

    def process_items(items: slice) -> None:
        rows = slice(items.start * group, items.stop * group)
        references, estimates = Views(pairs.reference, rows), Views(pairs.estimate, rows)
        work(Chunk(items, references.array, estimates.array))

    if len(pairs) == group and threads is None:
        process_items(slice(0, 1))
    else:
        threads = resolve_thread_count(threads)
        costs = pairs.lengths[::group] * group + overhead
        run_chunks(process_items, split_by_cost(costs, threads, min_cost=min_size, max_cost=max_size), threads)


def compute_pair_peaks(pairs: AudioPairs, items: slice = slice(None)) -> NDArray[np.float64]:
    """Each signal's largest magnitude as `(2, items)`, or NaN if a sample is not finite."""
    references, estimates = Views(pairs.reference, items), Views(pairs.estimate, items)
    return _compute_peaks(Chunk(items, references.array, estimates.array))


def _compute_peaks(chunk: Chunk) -> NDArray[np.float64]:
    peaks = np.empty((2, len(chunk.references)))
    compute_peaks(chunk.references, peaks[0])
    compute_peaks(chunk.estimates, peaks[1])
    return peaks


def screen_chunk(chunk: Chunk, failures: dict[int, str]) -> NDArray[np.float64]:
    """Record in `failures` the items with non-finite samples or a silent reference, and return the peaks as `(2,
    items)`.

    A peak that is silent or out of range is given as 1.
    """
    peaks = _compute_peaks(chunk)
    usable = (peaks > _MIN_PEAK) & (peaks < _MAX_PEAK)
    if usable.all():
        return peaks
    causes = _get_first_causes(~(peaks < _MAX_PEAK), ~usable[:1])
    failures.update({chunk.items.start + index: cause for index, cause in causes.items()})
    return np.where(usable, peaks, 1.0)


def find_energy_failures(energies: NDArray[np.float64], nonsilent_count: int) -> dict[int, str]:
    """Like `screen_chunk`, from `(items, 2)` energies. The first `nonsilent_count` signals must not be silent."""
    if energies.min() > MIN_ENERGY and energies.max() < np.inf:
        return {}
    return _get_first_causes(~np.isfinite(energies.T), energies.T[:nonsilent_count] <= MIN_ENERGY)


def _get_first_causes(not_finite: NDArray[np.bool], silent: NDArray[np.bool]) -> dict[int, str]:
    checks = [*zip(not_finite, NOT_FINITE, strict=True), *zip(silent, SILENT, strict=False)]
    return {index: cause for failed, cause in reversed(checks) for index in np.flatnonzero(failed).tolist()}
