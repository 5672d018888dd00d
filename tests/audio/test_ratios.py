import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ffas_fast import sd_sdr, si_sdr, signal_ratios, snr, srr
from ffas_fast.reference import ratios as ratios_reference


def test_known_values():
    expected = [17.61928, 13.14770, 11.46128, 15.06655]
    assert [ratio([1, 2, 3], [1, 2, 4]) for ratio in (si_sdr, sd_sdr, snr, srr)] == pytest.approx(expected, abs=1e-5)
    assert si_sdr(np.int16([300, 400]), np.int16([310, 390])) == pytest.approx(31.02, abs=0.005)


@given(
    seed=st.integers(0, 2**32),
    lengths=st.lists(st.integers(3, 200), min_size=1, max_size=5),
    gain=st.sampled_from([1, -1, 0.3, 1e-6, 1e4]),
    noise=st.sampled_from([1, 1e-2, 1e-4, 1e-7]),
    zero_mean=st.booleans(),
)
def test_ragged_batches_match_the_reference_implementation(seed, lengths, gain, noise, zero_mean):
    rng = np.random.default_rng(seed)
    references = [rng.normal(0.5, size=length) for length in lengths]
    estimates = [gain * (signal + noise * rng.normal(size=len(signal))) for signal in references]
    expected = [ratios_reference.signal_ratios(*pair, zero_mean) for pair in zip(references, estimates, strict=True)]
    np.testing.assert_allclose(
        np.transpose(signal_ratios(references, estimates, zero_mean=zero_mean)), expected, 1e-6, 1e-9
    )


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int16, np.int32])
@pytest.mark.parametrize("zero_mean", [False, True])
def test_identical_signals_have_infinite_ratios(dtype, zero_mean):
    signal = np.random.default_rng(0).normal(0, 1000, 1001).astype(dtype)
    assert signal_ratios(signal, signal.copy(), zero_mean=zero_mean) == (np.inf,) * 4 + (0, 0)


@pytest.mark.parametrize(("decibels", "dtype", "gain"), [(100, np.float32, 1), (130, np.float64, 0.37)])
def test_ten_minutes_at_a_high_ratio(decibels, dtype, gain):
    reference, noise = np.random.default_rng(0).standard_normal((2, 9_600_000), dtype)
    assert si_sdr(reference, gain * (reference + noise * 10 ** (-decibels / 20))) == pytest.approx(decibels, abs=0.01)


def test_the_level_does_not_matter():
    reference, noise = np.random.default_rng(0).standard_normal((2, 16_000), np.float32)
    estimate = reference + 0.3 * noise
    assert si_sdr(reference * 1e-5, estimate * 1e-5) == pytest.approx(si_sdr(reference, estimate), abs=1e-5)


def test_a_silent_estimate_has_an_snr_and_no_scale():
    assert snr([1, 2, 3], [0, 0, 0]) == 0
    with pytest.raises(ValueError, match="the estimate is silent"):
        si_sdr([1, 2, 3], [0, 0, 0])
    ratios = signal_ratios([3, 4], [0, 0], on_error="nan")
    np.testing.assert_array_equal(ratios, [np.nan, np.nan, 0, np.nan, 5, 4])


def test_a_constant_is_silent_without_its_mean():
    with pytest.raises(ValueError, match="the reference is silent"):
        si_sdr(np.full(1001, 0.1), np.arange(1001.0), zero_mean=True)
