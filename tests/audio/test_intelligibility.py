import numpy as np
import pystoi
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from ffas_fast import FfasError, estoi, intelligibility, stoi
from ffas_fast.reference import intelligibility as intelligibility_reference
from tests.corpora import read_voicebank, synthesise_speech

RATES = [8000, 10_000, 11_025, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000, 96_000]


@settings(max_examples=25)
@given(
    seed=st.integers(0, 2**32),
    rate=st.sampled_from(RATES),
    seconds=st.floats(0.9, 1.5),
    gain=st.sampled_from([1, 1e-12, 1e9]),
)
def test_matches_the_reference_implementation(seed, rate, seconds, gain):
    rng = np.random.default_rng(seed)
    reference = synthesise_speech(rng, int(seconds * rate), rate)
    estimate = gain * (reference + rng.random() * synthesise_speech(rng, len(reference), rate))
    expected = (
        intelligibility_reference.stoi(reference, estimate, rate),
        intelligibility_reference.estoi(reference, estimate, rate),
    )
    assert intelligibility(reference, estimate, rate) == pytest.approx(expected, abs=2e-6)


@pytest.mark.parametrize("rate", RATES)
def test_matches_pystoi_on_real_speech(data, rate):
    selection = slice(None) if rate == 16_000 else slice(3, 5)
    pair = [
        [soxr.resample(clip, 16_000, rate) for clip in signals[selection]]
        for signals in read_voicebank(data, "enhanced", "float64")
    ]
    for metric, extended in (stoi, False), (estoi, True):
        expected = [pystoi.stoi(*clips, rate, extended) for clips in zip(*pair, strict=True)]
        np.testing.assert_allclose(metric(*pair, rate), expected, rtol=0, atol=1e-5)


@pytest.mark.filterwarnings("ignore:Not enough STFT frames")
def test_frames_are_counted_as_pystoi_counts_them():
    reference, noise = np.random.default_rng(0).normal(size=(2, 4400))
    for length in 4095, 4096, 4097, 4224, 4225:
        pair = reference[:length], (reference + noise)[:length]
        expected = pystoi.stoi(*pair, 10_000)
        assert stoi(*pair, 10_000, on_error="nan") == pytest.approx(
            np.nan if expected == 1e-5 else expected, abs=1e-6, nan_ok=True
        )


def test_too_little_speech_is_an_error():
    reference = np.random.default_rng(0).normal(size=32_000) * (np.arange(32_000) < 4000)
    with pytest.raises(ValueError, match=r"has 19 frames of speech, and 30 \(0.4 s\) are needed"):
        stoi(reference, reference, 16_000)


def test_a_silent_estimate_scores_zero():
    assert intelligibility(synthesise_speech(np.random.default_rng(0), 32_000), np.zeros(32_000), 16_000) == (0, 0)


def test_digital_silence_is_deterministic_and_preserves_the_global_generator():
    reference = synthesise_speech(np.random.default_rng(0), 48_000)
    estimate = reference * (abs(np.arange(48_000) - 24_000) > 9000)
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    scores = {estoi(reference, estimate, 16_000) for _ in range(3)}
    np.testing.assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002
    assert [*scores] == [pytest.approx(intelligibility_reference.estoi(reference, estimate, 16_000), abs=1e-5)]


@pytest.mark.parametrize("rate", [0, 16, -16_000, 16_000.5, np.nan, "16000", None, True, 10**9])
def test_an_invalid_sample_rate_is_rejected(rate):
    with pytest.raises(FfasError, match="sample_rate must be"):
        stoi(np.ones(16_000), np.ones(16_000), rate)
