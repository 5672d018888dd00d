"""Scores of separated sources under the best permutation, and their improvement over the mixture."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ffas_fast.audio import bss, ratios, screening
from ffas_fast.audio.bss import find_best_permutations
from ffas_fast.audio.metric_group import Batch
from ffas_fast.audio.scores import OnError, Scores, check_on_error
from ffas_fast.batch.arrays import check_label_order
from ffas_fast.batch.audio import Audio, AudioPairs, Signals, validate_mixtures, validate_source_pairs
from ffas_fast.errors import InputError
from ffas_fast.kernels.audio.ratios import FIELDS, compute_ratios

Doubles = NDArray[np.float64]

_MIN_CHUNK_SIZE, _MAX_CHUNK_SIZE = 200_000, 4_000_000
_SI_SDR = FIELDS.index("si_sdr")


class _CrossScores(NamedTuple):
    """Each reference against each of its item's estimates and then, if there is one, against the mixture."""

    si_sdr: Doubles
    """`(items, reference, candidate)`"""
    energies: Doubles
    """The same with a last axis for the reference and the candidate."""


class Separation:
    """The result of `separation`: arrays of shape `(..., sources)`, in the references' order and in dB.

    BSS-eval costs many times what SI-SDR does, so `sdr`, `sir`, `sar` and `sdri` are computed when they are first
    read. Until then the result refers to the audio, which must not change.

    Attributes:
        permutation: For each reference, the index of its estimate. It gives the highest mean SI-SDR.
        si_sdri: SI-SDR minus that of the mixture, or None without a mixture.

    `si_sdr` is computed at once. Reading the others after the audio has changed is an error.
    """

    def __init__(self, batch: Batch, filter_length: int, on_error: OnError) -> None:
        self._batch, self._filter_length = batch, filter_length
        self._shape, sources = batch.pairs.shape or (1,), batch.sources
        self._cross = _compute_cross_scores(batch)
        failures = _find_failures(self._cross.energies)
        Scores(np.empty(len(batch.pairs)), failures).to_result("separation", self._shape, on_error)
        self._failed = [signal // sources for signal in failures]
        order = find_best_permutations(self._cross.si_sdr[..., :sources])
        order[self._failed] = np.arange(sources)
        self.permutation: NDArray[np.int64] = order.reshape(self._shape)
        matched = np.take_along_axis(self._cross.si_sdr, order[..., None], axis=2)[..., 0]
        self.si_sdr: Doubles = self._to_batch_shape(matched)
        self.si_sdri: Doubles | None = None
        if batch.mixture is not None:
            self.si_sdri = self._to_batch_shape(_compute_improvement(matched, self._cross.si_sdr[..., -1]))
        self._order = order.copy()

    @property
    def sdr(self) -> Doubles:
        return self._bss_eval[0]

    @property
    def sir(self) -> Doubles:
        return self._bss_eval[1]

    @property
    def sar(self) -> Doubles:
        return self._bss_eval[2]

    @cached_property
    def sdri(self) -> Doubles | None:
        """SDR minus that of the mixture, or None without a mixture."""
        batch = self._batch
        if batch.mixture is None:
            return None
        self._check_unchanged()
        unprocessed = AudioPairs(batch.pairs.reference, batch.mixture)
        before = bss.measure_bss(unprocessed, 1, filter_length=self._filter_length, threads=batch.threads)["sdr"]
        return _compute_improvement(self.sdr, self._to_batch_shape(before.values))

    def __repr__(self) -> str:
        return f"Separation(si_sdr={self.si_sdr!r}, si_sdri={self.si_sdri!r}, permutation={self.permutation!r}, ...)"

    @cached_property
    def _bss_eval(self) -> list[Doubles]:
        self._check_unchanged()
        batch = self._batch
        pairs = permute_estimates(batch.pairs, self._order)
        scores = bss.measure_bss(pairs, batch.sources, filter_length=self._filter_length, threads=batch.threads)
        return [self._to_batch_shape(scores[name].values) for name in ("sdr", "sir", "sar")]

    def _check_unchanged(self) -> None:
        current = _compute_cross_scores(self._batch)
        if not all(np.array_equal(*pair, equal_nan=True) for pair in zip(current, self._cross, strict=True)):
            raise InputError(
                "the audio has changed since separation was called; read sdr, sir, sar and sdri before reusing "
                "its arrays, or pass copies"
            )

    def _to_batch_shape(self, values: Doubles) -> Doubles:
        by_item = values.reshape(-1, self._batch.sources).copy()
        by_item[self._failed] = np.nan
        return by_item.reshape(self._shape)


def separation(
    reference: Audio,
    estimate: Audio,
    *,
    mixture: Audio | None = None,
    lengths: ArrayLike | None = None,
    zero_mean: bool = False,
    filter_length: int = 512,
    on_error: OnError = "raise",
    threads: int | None = None,
) -> Separation:
    """SI-SDR, SDR, SIR and SAR of separated sources, all under the permutation with the best mean SI-SDR.

    Args:
        reference: `(..., sources, time)`, or a list of `(sources, time)` arrays of unequal length.
        estimate: The same shape, with each mixture's sources in any order.
        mixture: `(..., time)`. It adds `si_sdri` and `sdri`, the improvements over the mixture.
        lengths: Each mixture's length without its padding.
        zero_mean: Subtract each signal's mean before SI-SDR.
        filter_length: The taps of the filter that BSS-eval allows on a reference.
        on_error: `"nan"` gives NaN for all the sources of a mixture that cannot be scored.
        threads: `None` uses the cores that this process may use.

    >>> sources = np.random.default_rng(0).normal(size=(2, 16000))
    >>> result = separation(sources, sources[::-1] + 0.1 * sources, mixture=sources.sum(axis=0))
    >>> result.si_sdri.round(), result.sir.round(), result.permutation
    (array([20., 20.]), array([20., 20.]), array([1, 0]))
    """
    check_on_error(on_error)
    pairs, sources = validate_source_pairs(reference, estimate, lengths)
    bss.validate_filter_length(filter_length, sources)
    check_label_order(reference, mixture, "reference and mixture")
    unprocessed = None if mixture is None else validate_mixtures(mixture, pairs, lengths)
    return Separation(Batch(pairs, 0, threads, bool(zero_mean), sources, unprocessed), filter_length, on_error)


def match_sources(batch: Batch) -> NDArray[np.int64]:
    """The permutations with the best mean SI-SDR, as `(items, sources)`."""
    return find_best_permutations(_compute_cross_scores(replace(batch, mixture=None)).si_sdr)


def permute_estimates(pairs: AudioPairs, permutations: NDArray[np.int64]) -> AudioPairs:
    items, sources = permutations.shape
    return AudioPairs(pairs.reference, pairs.estimate.take(permutations + sources * np.arange(items)[:, None]))


def compute_improvement_group(batch: Batch, names: Sequence[str]) -> dict[str, Scores]:
    """`si_sdri` and `sdri`."""
    assert batch.mixture is not None
    unprocessed = replace(batch, pairs=AudioPairs(batch.pairs.reference, batch.mixture), sources=1)
    scores = {}
    for name in names:
        metric_group, base = (
            (ratios.compute_metric_group, "si_sdr") if name == "si_sdri" else (bss.compute_metric_group, "sdr")
        )
        after, before = (scored_batch.get_scores(metric_group, [base])[base] for scored_batch in (batch, unprocessed))
        failures = {index: _reword_for_mixture(cause) for index, cause in before.failures.items()} | after.failures
        scores[name] = Scores.from_values(_compute_improvement(after.values, before.values), failures)
    return scores


def _compute_improvement(after: Doubles, before: Doubles) -> Doubles:
    """Equal infinite scores are no improvement."""
    return np.asarray(np.subtract(after, before, out=np.zeros_like(after), where=after != before))


def _reword_for_mixture(cause: str) -> str:
    return cause.replace("the estimate", "the mixture")


def _compute_cross_scores(batch: Batch) -> _CrossScores:
    """An item's pairs are measured consecutively, so each signal is read from memory once and then from the cache."""
    sources = batch.sources
    mixture: Signals | None = batch.mixture
    candidates = sources + (mixture is not None)
    results = np.empty((len(batch.pairs) // sources, sources, candidates, len(FIELDS)))

    def measure(chunk: screening.Chunk) -> None:
        candidate_views = chunk.estimates.reshape(-1, sources, 3)
        if mixture is not None:
            rows = slice(chunk.items.start * sources, chunk.items.stop * sources)
            mixtures = screening.Views(mixture, rows)
            candidate_views = np.concatenate([candidate_views, mixtures.array[::sources, None]], axis=1)
        references = chunk.references.repeat(candidates, axis=0)
        estimates = candidate_views.repeat(sources, axis=0).reshape(-1, 3)
        compute_ratios(references, estimates, batch.zero_mean, results[chunk.items].reshape(-1, len(FIELDS)))

    screening.map_chunks(
        measure, batch.pairs, batch.threads, min_size=_MIN_CHUNK_SIZE, max_size=_MAX_CHUNK_SIZE, group=sources
    )
    return _CrossScores(results[..., _SI_SDR], results[..., -2:])


def _find_failures(energies: Doubles) -> dict[int, str]:
    """By signal, why its item cannot be scored."""
    _, sources, candidates, _ = energies.shape
    diagonal = np.arange(sources)
    failures = screening.find_energy_failures(energies[:, diagonal, diagonal].reshape(-1, 2), 2)
    if candidates > sources:
        causes = screening.find_energy_failures(energies[:, :, -1].reshape(-1, 2), 2)
        failures = {signal: _reword_for_mixture(cause) for signal, cause in causes.items()} | failures
    return failures
