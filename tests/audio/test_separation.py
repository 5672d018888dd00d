import json
import warnings
from itertools import permutations

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from ffas_fast import InputError, bss_eval, separation
from ffas_fast.reference import bss as bss_reference
from ffas_fast.reference.ratios import signal_ratios as compute_reference_ratios


def make_separation(seed, items, sources, size):
    """References, estimates that leak into each other in a shuffled order, and the mixtures."""
    rng = np.random.default_rng(seed)
    references = rng.normal(0, 0.1, (items, sources, size))
    mixtures = references.sum(axis=1)
    estimates = references + 0.2 * mixtures[:, None] + rng.normal(0, 0.02, references.shape)
    return references, np.array([item[rng.permutation(sources)] for item in estimates]), mixtures


@settings(max_examples=15)
@given(seed=st.integers(0, 2**32), sources=st.integers(1, 4), size=st.integers(100, 300), zero_mean=st.booleans())
def test_matches_the_reference_implementations(seed, sources, size, zero_mean):
    references, estimates, mixtures = make_separation(seed, 2, sources, size)
    result = separation(references, estimates, mixture=mixtures + 0.01, zero_mean=zero_mean, filter_length=4)
    for item, (clean, processed, mixture) in enumerate(zip(references, estimates, mixtures + 0.01, strict=True)):
        scores = np.array(
            [
                [compute_reference_ratios(source, candidate, zero_mean)[0] for candidate in (*processed, mixture)]
                for source in clean
            ]
        )
        order = max(permutations(range(sources)), key=lambda order: scores[range(sources), order].sum())
        assert tuple(result.permutation[item]) == order
        np.testing.assert_allclose(result.si_sdr[item], scores[range(sources), order], atol=1e-8)
        if sources > 1:
            np.testing.assert_allclose(result.si_sdri[item], result.si_sdr[item] - scores[:, -1], atol=1e-8)
            ratios = np.array(
                [bss_reference.decompose_estimate(clean, index, processed[order[index]], 4) for index in range(sources)]
            )
            before = [bss_reference.decompose_estimate(clean, index, mixture, 4)[0] for index in range(sources)]
            np.testing.assert_allclose([result.sdr[item], result.sir[item], result.sar[item]], ratios.T, atol=1e-6)
            np.testing.assert_allclose(result.sdri[item], ratios[:, 0] - before, atol=1e-6)


@pytest.mark.parametrize("sources", [2, 3])
def test_matches_torchmetrics(sources):
    torch, audio = pytest.importorskip("torch"), pytest.importorskip("torchmetrics.functional.audio")
    references, estimates, _ = make_separation(0, 6, sources, 4000)
    means, orders = audio.permutation_invariant_training(
        torch.tensor(estimates), torch.tensor(references), audio.scale_invariant_signal_distortion_ratio
    )
    result = separation(references, estimates)
    np.testing.assert_allclose(result.si_sdr.mean(axis=1), means, atol=1e-9)
    np.testing.assert_array_equal(result.permutation, orders)
    assert result.si_sdri is result.sdri is None


def test_matches_mir_eval():
    mir_eval = pytest.importorskip("mir_eval.separation")
    [references], [estimates], _ = make_separation(1, 1, 2, 4000)
    with warnings.catch_warnings(action="ignore"):
        *expected, order = mir_eval.bss_eval_sources(references, estimates)
    result = separation(references, estimates)
    np.testing.assert_allclose([result.sdr, result.sir, result.sar], expected, atol=1e-8)
    np.testing.assert_array_equal(result.permutation, order)


def test_matches_mir_evals_stored_results(data):
    directory = data / "separation"
    signal_sets = (
        [soundfile.read(path)[0] for path in sorted((directory / name).iterdir())] for name in ("ref01", "est01")
    )
    expected = json.loads((directory / "output01.json").read_text())["Sources"]
    result = separation(*map(np.array, signal_sets))
    np.testing.assert_allclose(result.sdr, expected["Source to Distortion"], atol=1e-6)


def test_si_sdr_chooses_the_permutation_for_every_metric():
    references = np.random.default_rng(0).normal(size=(2, 4000))
    references[:, -5:] = 0
    # Each estimate is one source delayed, which only BSS-eval tolerates, with a little of the other one.
    estimates = np.roll(references, 5, axis=1) + 0.3 * references[::-1]
    result = separation(references, estimates, filter_length=16)
    assert (result.permutation.tolist(), bss_eval(references, estimates).permutation.tolist()) == ([1, 0], [0, 1])
    assert (result.sir < 0).all()


@pytest.mark.parametrize("threads", [1, 3])
def test_padded_and_ragged_batches_score_each_mixture_independently(threads):
    references, estimates, mixtures = make_separation(2, 4, 2, 60_000)
    lengths = [60_000, 900, 45_001, 1000]
    ragged = [
        [item[..., :size] for item, size in zip(signals, lengths, strict=True)]
        for signals in (references, estimates, mixtures)
    ]
    individual = [
        separation(clean, processed, mixture=mixture).si_sdri for clean, processed, mixture in zip(*ragged, strict=True)
    ]
    padded = separation(references, estimates, mixture=mixtures[:, None], lengths=lengths, threads=threads)
    np.testing.assert_array_equal(padded.si_sdri, individual)
    np.testing.assert_array_equal(separation(*ragged[:2], mixture=ragged[2], threads=threads).si_sdri, individual)


@pytest.mark.parametrize(("argument_index", "cause"), [(0, "reference"), (1, "estimate"), (2, "mixture")])
def test_an_invalid_mixture_raises_or_becomes_nan(argument_index, cause):
    audio = make_separation(3, 3, 2, 2000)
    audio[argument_index][(1, 1)[: audio[argument_index].ndim - 1]] = 0
    with pytest.raises(InputError, match=rf"item \[1, \d\]: the {cause} is silent"):
        separation(*audio[:2], mixture=audio[2])
    result = separation(*audio[:2], mixture=audio[2], on_error="nan", filter_length=8)
    for name in "si_sdr", "si_sdri", "sdr", "sdri", "sir", "sar":
        assert np.isnan(getattr(result, name)).tolist() == [[False] * 2, [True] * 2, [False] * 2]


def test_shapes_that_do_not_fit_are_rejected():
    references, estimates, mixtures = make_separation(4, 3, 2, 500)
    for arguments, mixture, message in (
        ((references[:, :1], estimates), None, "but estimate is a batch of shape"),
        ((references, estimates), mixtures[:2], "mixture must be a batch of shape"),
        ((references, estimates), mixtures[:, :400], r"mixture\[0\] has 400 samples"),
    ):
        with pytest.raises(InputError, match=message):
            separation(*arguments, mixture=mixture)


def test_audio_that_was_overwritten_gives_an_error_and_not_a_later_batchs_sdr():
    references, estimates, _ = make_separation(5, 1, 2, 2000)
    result = separation(references, estimates)
    estimates[0, 0, 7] += 1
    with pytest.raises(InputError, match="has changed"):
        _ = result.sdr
