import mir_eval as original_mir_eval
import numpy as np
import pystoi
import pytest

from ffas_fast.compat import mir_eval
from ffas_fast.compat.pystoi import stoi
from tests import corpora

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


@pytest.mark.parametrize("extended", [False, True])
@pytest.mark.parametrize(("rate", "dtype"), [(8000, "f4"), (10_000, "f8"), (16_000, "i2"), (44_100, "f8")])
def test_stoi_matches(rate, dtype, extended):
    rng = np.random.default_rng(rate)
    clean = 10_000 * corpora.synthesise_speech(rng, 2 * rate, rate)
    pair = clean.astype(dtype), (clean + 300 * rng.normal(size=len(clean))).astype(dtype)
    score, expected = stoi(*pair, rate, extended), pystoi.stoi(*pair, rate, extended)
    assert type(score) is type(expected)
    assert score == pytest.approx(expected, abs=1e-5)


def test_stoi_raises_instead_of_returning_a_placeholder():
    noise = np.random.default_rng(0).normal(size=(2, 16_000))
    with pytest.raises(ValueError, match="frames of speech"):
        stoi(noise[0, :3000], noise[1, :3000], 16_000)
    for pair in (noise, noise), (noise[0], noise[1, 1:]):
        with pytest.raises(ValueError, match="shapes"):
            stoi(*pair, 16_000)


def assert_same_separation(*arguments):
    results = mir_eval.separation.bss_eval_sources(*arguments)
    assert type(results) is tuple
    for result, expected in zip(results, original_mir_eval.separation.bss_eval_sources(*arguments), strict=True):
        np.testing.assert_allclose(result, expected, atol=1e-5, strict=True)


@pytest.mark.parametrize("permute", [False, True])
def test_bss_eval_sources_matches(permute):
    sources, noise = np.random.default_rng(0).normal(size=(2, 2, 4000))
    assert_same_separation(sources, sources[::-1] + 0.3 * sources + 0.1 * noise, permute)
    assert_same_separation(sources[0], sources[0] + noise[0], permute)


def test_bss_eval_sources_on_empty_and_invalid_input():
    with pytest.warns(UserWarning, match="is empty"):
        assert_same_separation(np.array([]), np.array([]))
    sources = np.random.default_rng(0).normal(size=(2, 2000))
    for pair in (sources, sources[:1]), (sources, 0 * sources), (0 * sources, sources), (sources[None],) * 2:
        with pytest.raises(ValueError, match=r"shape|silent"):
            mir_eval.separation.bss_eval_sources(*pair)


def test_real_audio_matches(data):
    clean, noisy = (clips[:2] for clips in corpora.read_voicebank(data, "noisy", "float64"))
    for extended in False, True:
        arguments = clean[0], noisy[0], 16_000, extended
        assert stoi(*arguments) == pytest.approx(pystoi.stoi(*arguments), abs=1e-5)
    sources, estimates = (np.stack([clip[:24_000] for clip in clips]) for clips in (clean, noisy))
    assert_same_separation(sources, estimates[::-1] + 0.2 * estimates)
