import json
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mir_eval.separation import bss_eval_sources
from scipy.signal import butter, sosfilt

from ffas_fast import bss_eval, sdr
from ffas_fast.reference import bss as bss_reference
from tests.corpora import read_clips, read_voicebank, synthesise_speech

pytestmark = pytest.mark.filterwarnings("ignore:mir_eval:FutureWarning")


def mix_sources(rng, references, leak, noise):
    count = len(references)
    mixing = (np.eye(count) + leak * rng.normal(size=(count, count)))[rng.permutation(count)]
    return mixing @ references + noise * references.std() * rng.normal(size=references.shape)


@settings(max_examples=60)
@given(
    seed=st.integers(0, 2**32),
    sources=st.integers(1, 4),
    taps=st.sampled_from([1, 2, 7, 16, 33, 65]),
    length=st.integers(400, 1300),
    leak=st.sampled_from([0.3, 1e-3, 1e-6]),
    noise=st.sampled_from([1, 1e-3, 1e-7]),
)
def test_matches_the_reference_implementation(seed, sources, taps, length, leak, noise):
    rng = np.random.default_rng(seed)
    references = np.array([synthesise_speech(rng, length) for _ in range(sources)])
    estimates = mix_sources(rng, references, leak, noise)
    ratios, permutation = bss_reference.bss_eval(references, estimates, taps)
    result = bss_eval(references * 10.0 ** rng.integers(-9, 9, (sources, 1)), estimates, filter_length=taps)
    assert tuple(result.permutation) == permutation
    np.testing.assert_allclose(result[:3], ratios, rtol=0, atol=1e-4)


@pytest.mark.parametrize("case", ["01", "02"])
def test_mir_evals_own_cases(data, case):
    directory = data / "separation"
    expected = json.loads((directory / f"output{case}.json").read_text())["Sources"]
    result = bss_eval(*(read_clips(directory / f"{signals}{case}", "float64") for signals in ("ref", "est")))
    names = [f"Source to {kind}" for kind in ("Distortion", "Interference", "Artifact")]
    np.testing.assert_allclose(result[:3], [expected[name] for name in names], rtol=0, atol=1e-4)
    assert result.permutation.tolist() == expected["Source permutation"]


def test_matches_mir_eval_on_speech(data):
    clean, enhanced = (signals[:4] for signals in read_voicebank(data, "enhanced", "float64"))
    expected = [bss_eval_sources(*pair)[0][0] for pair in zip(clean, enhanced, strict=True)]
    np.testing.assert_allclose(sdr(clean, enhanced), expected, rtol=0, atol=1e-4)
    references = np.array([clip[:30_000] for clip in read_clips(data / "speech", "float64")[:30:10]])
    estimates = mix_sources(np.random.default_rng(0), references, 0.2, 0.01)
    for permute in True, False:
        expected = bss_eval_sources(references, estimates, permute)
        np.testing.assert_allclose(bss_eval(references, estimates, permute=permute), expected, rtol=0, atol=1e-4)


@pytest.mark.parametrize("kind", ["band-limited", "tones", "nearly dependent", "equal"])
def test_singular_references_are_numerically_stable(kind):
    """Directions below the rounding of the correlations are lost, with the little noise that lies in them."""
    rng, length = np.random.default_rng(0), 20_000
    first, second = rng.normal(size=(2, length))
    references = {
        "band-limited": sosfilt(butter(20, 0.2, output="sos"), [first, second]) * np.hanning(length) ** 2,
        "tones": np.sin(np.outer([0.1, 0.37], np.arange(length))) * np.hanning(length) ** 2,
        "nearly dependent": np.array([first, first + 1e-9 * second]),
        "equal": np.array([first, first]),
    }[kind]
    estimates = references + 0.1 * references[::-1] + 0.1 * references.std() * rng.normal(size=(2, length))
    result = bss_eval(references, estimates, filter_length=64, permute=False)
    expected = np.transpose(
        [bss_reference.decompose_estimate(references, index, estimates[index], 64) for index in range(2)]
    )
    np.testing.assert_allclose([result.sdr, result.sar], expected[::2], rtol=0, atol=0.05)
    # Equal references leave no interference, so any SIR this high is as valid as the reference implementation's.
    assert (result.sir > np.minimum(expected[1], 250) - 0.05).all()


def test_one_source():
    reference, noise = np.random.default_rng(0).normal(size=(2, 1, 8000))
    for estimate in reference + noise, reference + 1e-6 * noise:
        result = bss_eval(reference, estimate)
        assert result.sdr == result.sar == sdr(reference, estimate)
        assert (result.sir.tolist(), result.permutation.tolist()) == ([np.inf], [0])


def test_the_mixture_as_every_estimate_keeps_its_order():
    references = np.random.default_rng(0).normal(size=(3, 4000))
    assert bss_eval(references, [references.sum(axis=0)] * 3, filter_length=32).permutation.tolist() == [0, 1, 2]


@pytest.mark.parametrize("threads", [1, 3])
def test_batches_of_mixtures(threads):
    rng = np.random.default_rng(0)
    references, lengths = rng.normal(size=(5, 2, 5000)), [5000, 4097, 4096, 3000, 5000]
    estimates = np.array([mix_sources(rng, sources, 0.2, 0.1) for sources in references])
    ragged = [
        [item[:, :length] for item, length in zip(signals, lengths, strict=True)] for signals in (references, estimates)
    ]
    alone = np.stack([bss_eval(*pair) for pair in zip(*ragged, strict=True)], axis=1)
    np.testing.assert_array_equal(bss_eval(*ragged, threads=threads), alone)
    np.testing.assert_array_equal(bss_eval(references, estimates, lengths=lengths, threads=threads), alone)
    estimates[3, 1] = 0
    with pytest.raises(ValueError, match=r"item \[3, 1\]: the estimate is silent"):
        bss_eval(references, estimates, threads=threads)
    alone[:3, 3] = np.nan
    np.testing.assert_array_equal(bss_eval(references, estimates, lengths=lengths, on_error="nan")[:3], alone[:3])


@pytest.mark.parametrize(
    ("sources", "options", "message"),
    [
        (np.ones((33, 1000)), {}, "33 sources are over the limit of 32"),
        (np.ones((2, 1000)), {"filter_length": 10**9}, "over the limit of 16384"),
        (np.ones((2, 1000)), {"filter_length": 0}, "filter_length must be"),
        (np.ones((2, 1000)), {"filter_length": 1.5}, "filter_length must be"),
        (np.ones((1000, 2)), {}, "time goes last"),
        ([np.ones(1000), np.ones(999)], {}, "the sources of reference differ in length"),
    ],
)
def test_invalid_input_raises_with_its_cause(sources, options, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        bss_eval(sources, sources, **options)
