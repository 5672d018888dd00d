"""BSS-eval version 3 (Vincent et al. 2006): SDR, SIR and SAR, allowing for a filter on each reference."""

from collections.abc import Sequence
from numbers import Integral
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ffas_fast.audio import screening
from ffas_fast.audio.metric_group import Batch
from ffas_fast.audio.projection import Projections, compute_projections
from ffas_fast.audio.scores import OnError, Score, Scores, check_on_error, run_metric
from ffas_fast.batch.audio import Audio, AudioPairs, validate_source_pairs
from ffas_fast.errors import InputError

MAX_SOURCES, MAX_UNKNOWNS = 32, 16_384

_MIN_CHUNK_SIZE, _MAX_CHUNK_SIZE = 60_000, 1_000_000
# A distortion below this fraction of the estimate is too small to find by subtracting energies.
_CANCELLATION = 1e-8
_MAX_SCORE = 1e4


class BssEval(NamedTuple):
    """Arrays of shape `(..., sources)`, in the references' order and in dB."""

    sdr: NDArray[np.float64]
    sir: NDArray[np.float64]
    sar: NDArray[np.float64]
    permutation: NDArray[np.int64]
    """For each reference, the index of the estimate that was matched with it."""


def sdr(
    reference: Audio,
    estimate: Audio,
    *,
    filter_length: int = 512,
    lengths: ArrayLike | None = None,
    on_error: OnError = "raise",
    threads: int | None = None,
) -> Score:
    """BSS-eval's signal-to-distortion ratio in dB, for one source per item.

    The projection on the reference filtered by `filter_length` taps counts as signal. The other arguments
    are those of `signal_ratios`.

    >>> round(sdr([1, 2, 3], [1, 2, 4], filter_length=1), 5)
    17.61928
    """

    def measure(pairs: AudioPairs) -> dict[str, Scores]:
        return {"sdr": measure_bss(pairs, 1, filter_length=filter_length, threads=threads)["sdr"]}

    return run_metric(measure, reference, estimate, lengths, on_error)[0]


def bss_eval(
    reference: Audio,
    estimate: Audio,
    *,
    filter_length: int = 512,
    permute: bool = True,
    lengths: ArrayLike | None = None,
    on_error: OnError = "raise",
    threads: int | None = None,
) -> BssEval:
    """SDR, SIR and SAR of separated sources.

    Args:
        reference: `(..., sources, time)`, or a list of `(sources, time)` arrays of unequal length.
        estimate: The same shape.
        filter_length: The taps of the filter that a reference may go through.
        permute: Match estimates with references for the best mean SIR. Otherwise they go in order.
        lengths: Each mixture's length without its padding.
        on_error: `"nan"` gives NaN for all the sources of a mixture that cannot be scored.
        threads: `None` uses the cores that this process may use.

    This is version 3 of BSS-eval (Vincent et al. 2006). The target is the projection on the filtered matching
    reference. Interference is the additional projection on the other filtered references, and artefacts are the
    residual. SDR is target over interference and artefacts, SIR is target over interference, and SAR is target and
    interference over artefacts. With one source, SIR is +inf and SAR equals SDR.

    - Ratios above 80 dB are found from the residual itself, so they stay exact. A perfect estimate is limited only by
      rounding, above 200 dB, as in mir_eval.
    - Band-limited or nearly dependent references make the equations singular. Directions more than 140 dB below a
      reference's level are then ignored, which moved SDR and SAR by under 0.05 dB in the tests.
    - The limits are 32 sources, and 16,384 for sources times `filter_length`, also in `sdr` and `separation`.

    >>> sources = np.random.default_rng(0).normal(size=(2, 16000))
    >>> result = bss_eval(sources, sources[::-1] + 0.1 * sources)
    >>> result.sir.round(), result.permutation
    (array([20., 20.]), array([1, 0]))
    """
    check_on_error(on_error)
    pairs, sources = validate_source_pairs(reference, estimate, lengths)
    shape = pairs.shape or (1,)
    ratios, permutation, failures = _measure_pairs(pairs, sources, filter_length, permute, threads)
    Scores(ratios[0].ravel(), failures).to_result("bss_eval", shape, on_error)
    return BssEval(*ratios.reshape(3, *shape), permutation.reshape(shape))  # type: ignore[call-arg]


def compute_metric_group(batch: Batch, names: Sequence[str]) -> dict[str, Scores]:
    """SDR alone does not depend on the other sources, so it is measured without them."""
    if list(names) == ["sdr"]:
        return {"sdr": measure_bss(batch.pairs, 1, threads=batch.threads)["sdr"]}
    return measure_bss(batch.pairs, batch.sources, threads=batch.threads)


def measure_bss(pairs: AudioPairs, sources: int, *, filter_length: int = 512, threads: int | None) -> dict[str, Scores]:
    """SDR, SIR and SAR of each pair, with the estimates in the order given."""
    ratios, _, failures = _measure_pairs(pairs, sources, filter_length, False, threads)
    return {name: Scores(values.ravel(), failures) for name, values in zip(("sdr", "sir", "sar"), ratios, strict=True)}


def _measure_pairs(
    pairs: AudioPairs, sources: int, filter_length: int, permute: bool, threads: int | None
) -> tuple[NDArray[np.float64], NDArray[np.int64], dict[int, str]]:
    """The ratios as `(3, items, sources)`, the permutations, and the failures by signal."""
    taps, items = validate_filter_length(filter_length, sources), len(pairs) // sources
    ratios, permutations = np.empty((3, items, sources)), np.tile(np.arange(sources), (items, 1))
    failures: dict[int, str] = {}

    def measure(chunk: screening.Chunk) -> None:
        with np.errstate(all="ignore"):
            projections = compute_projections(chunk, sources, taps)
            causes = screening.find_energy_failures(projections.energies.swapaxes(1, 2).reshape(-1, 2), 2)
            projections.single_energies[[signal // sources for signal in causes]] = np.nan
            if permute and sources > 1:
                permutations[chunk.items] = find_best_permutations(_compute_log_sirs(projections))
            ratios[:, chunk.items] = _compute_ratios(projections, permutations[chunk.items])
        failures.update({chunk.items.start * sources + signal: cause for signal, cause in causes.items()})

    overhead = (sources * taps) ** 2 // 8 + 4000
    screening.map_chunks(
        measure, pairs, threads, min_size=_MIN_CHUNK_SIZE, max_size=_MAX_CHUNK_SIZE, overhead=overhead, group=sources
    )
    ratios[:, [signal // sources for signal in failures]] = np.nan
    return ratios, permutations, failures


def validate_filter_length(filter_length: int, sources: int) -> int:
    if isinstance(filter_length, bool) or not isinstance(filter_length, Integral) or filter_length < 1:
        raise InputError(f"filter_length must be a positive integer, not {filter_length!r}")
    if sources > MAX_SOURCES:
        raise InputError(
            f"{sources} sources are over the limit of {MAX_SOURCES}; for a batch of single sources, use sdr"
        )
    if (unknowns := sources * int(filter_length)) > MAX_UNKNOWNS:
        raise InputError(f"filter_length times the number of sources is {unknowns}, over the limit of {MAX_UNKNOWNS}")
    return int(filter_length)


def _compute_log_sirs(projections: Projections) -> NDArray[np.float64]:
    interference = np.maximum(projections.joint_energies[:, None] - projections.single_energies, 1e-15)
    return np.asarray(np.log(np.maximum(projections.single_energies, 1e-300) / interference))


def _compute_ratios(projections: Projections, permutations: NDArray[np.int64]) -> NDArray[np.float64]:
    items, sources = permutations.shape
    rows = np.arange(items)[:, None]
    target = projections.single_energies[rows, np.arange(sources), permutations]
    explained = projections.joint_energies[rows, permutations]
    distortions = np.array([1 - target, explained - target, 1 - explained])
    for kind, item, source in np.argwhere(distortions[: 1 if sources == 1 else 3] < _CANCELLATION):
        estimate = permutations[item, source]
        joint = projections.joint_filters[item, estimate]
        single = np.zeros_like(joint)
        single[source] = projections.single_filters[item, source, estimate]
        weight, filters = ((1.0, single), (0.0, joint - single), (1.0, joint))[kind]
        distortions[kind, item, source] = projections.compute_residual(item, estimate, weight, filters)
    if sources == 1:
        distortions[2] = distortions[0]
    return np.asarray(10 * np.log10(np.array([target, target, explained]) / distortions))


def find_best_permutations(scores: NDArray[np.float64]) -> NDArray[np.int64]:
    """For each reference, its estimate in the matching with the highest total.

    `scores` is `(items, reference, estimate)`, on a logarithmic scale. NaN counts as the lowest score.
    """
    from scipy.optimize import linear_sum_assignment

    finite = np.nan_to_num(scores, nan=-_MAX_SCORE, posinf=_MAX_SCORE, neginf=-_MAX_SCORE)
    # A small bias breaks ties, as when every estimate is the mixture, in favour of the identity permutation.
    finite += 1e-9 * np.eye(scores.shape[1])
    return np.array([linear_sum_assignment(item, maximize=True)[1] for item in finite], np.int64)
