"""LSD, MCD and the codec distances."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.signal import resample_poly

import ffas_fast
from ffas_fast import InputError, lsd, mcd, mel_distance, stft_distance
from ffas_fast.audio.mcd import align_frames
from ffas_fast.reference import mel_cepstrum as mcd_reference
from ffas_fast.reference import spectral as spectral_reference
from tests.corpora import read_measured_voicebank, synthesise_speech

REFERENCE_FUNCTIONS = {
    lsd: spectral_reference.lsd,
    mcd: mcd_reference.mcd,
    mel_distance: spectral_reference.mel_distance,
    stft_distance: spectral_reference.stft_distance,
}
# By sample rate, in the order of REFERENCE_FUNCTIONS: the scores of `benchmarks.spectral_rows` on librosa 0.11, pysptk
# 1.0.1, fastdtw 0.3.4 and torch 2.13.
STORED_SCORES = {
    8000: (
        2.26076,
        3.23891,
        1.20743,
        1.92688,
    ),
    16000: (
        1.34195,
        1.81863,
        0.53254,
        1.27308,
    ),
    22050: (
        1.87003,
        3.89228,
        1.14810,
        1.77539,
    ),
    24000: (
        1.50977,
        2.20891,
        0.68352,
        1.37340,
    ),
    32000: (
        1.64378,
        2.98468,
        1.04501,
        1.62719,
    ),
    44100: (
        1.96110,
        4.38731,
        1.26181,
        1.93820,
    ),
    48000: (
        2.06256,
        4.14475,
        1.39905,
        2.05945,
    ),
}
seeds, silent_signals = st.integers(0, 2**32), st.sets(st.integers(0, 1))


def make_noisy_pair(seed, length, rate, silent_signals=()):
    rng = np.random.default_rng(seed)
    reference = synthesise_speech(rng, length, rate)
    pair = np.array([reference, 0.7 * reference + 0.5 * synthesise_speech(rng, length, rate)])
    pair[[*silent_signals], : length // 2] = 0
    return pair


@settings(max_examples=30)
@given(seed=seeds, rate=st.integers(4000, 50_000), length=st.integers(1600, 6000), silent_signals=silent_signals)
@example(seed=0, rate=384_000, length=12_288, silent_signals=set())
def test_lsd_matches_its_reference_implementation_for_frames_of_any_size(seed, rate, length, silent_signals):
    pair = make_noisy_pair(seed, length, rate, silent_signals)
    assert lsd(*pair, rate) == pytest.approx(spectral_reference.lsd(*pair, rate), abs=1e-4)


@settings(max_examples=30)
@given(
    seed=seeds,
    rate=st.sampled_from([4000, *STORED_SCORES, 192_000]),
    length=st.integers(2048, 10_000),
    silent_signals=silent_signals,
)
@example(seed=0, rate=16_000, length=16 * 512, silent_signals=set())  # the last frame is alone in its vector
def test_codec_distances_match_their_reference_implementations(seed, rate, length, silent_signals):
    pair = make_noisy_pair(seed, length, rate, silent_signals)
    for metric in mel_distance, stft_distance:
        assert metric(*pair, rate) == pytest.approx(REFERENCE_FUNCTIONS[metric](*pair, rate), abs=1e-4)


@settings(max_examples=20)
@given(
    seed=seeds, rate=st.sampled_from([*STORED_SCORES]), length=st.integers(1024, 7000), silent_signals=silent_signals
)
def test_mcd_matches_its_reference_implementation(seed, rate, length, silent_signals):
    pair = make_noisy_pair(seed, length, rate, silent_signals)
    assert mcd(*pair, rate) == pytest.approx(mcd_reference.mcd(*pair, rate), abs=1e-4)


@given(seed=seeds, length=st.integers(1, 70), levels=st.integers(1, 6))
def test_the_warping_path_matches_its_reference_implementation_even_on_ties(seed, length, levels):
    rows, columns = np.random.default_rng(seed).integers(levels, size=(2, length, 1)).astype(np.float32)
    mean, path = align_frames(rows, columns)
    cells = [(row, column) for row, (first, last) in enumerate(path) for column in range(first, last + 1)]
    assert cells == mcd_reference.run_fast_dtw(rows, columns)
    assert mean == pytest.approx(np.mean([abs(rows[row] - columns[column]) for row, column in cells]))


@pytest.mark.parametrize("rate", STORED_SCORES)
def test_matches_the_usual_packages_at_every_rate(rate):
    pair = make_noisy_pair(rate, rate // 2, rate)
    assert [metric(*pair, rate) for metric in REFERENCE_FUNCTIONS] == pytest.approx(STORED_SCORES[rate], abs=1e-4)


@pytest.mark.parametrize("system", ["noisy", "enhanced", "reverberant"])
def test_matches_the_stored_scores_of_real_speech(data, system):
    rows, clean, processed = read_measured_voicebank(data, system)
    names = ["fwssnr", "cepstral_distance", "srmr", *(metric.__name__ for metric in REFERENCE_FUNCTIONS)]
    report = ffas_fast.evaluate(clean, processed, sample_rate=16_000, metrics=names, align=False)
    for name in names:
        np.testing.assert_allclose(report[name], [float(row[name]) for row in rows], rtol=0, atol=1e-3, err_msg=name)


def test_lsd_is_exact_in_an_empty_band():
    pair = resample_poly(make_noisy_pair(0, 4000, 16_000), 3, 1, axis=1, window=("kaiser", 20))
    assert lsd(*pair, 48_000) == pytest.approx(spectral_reference.lsd(*pair, 48_000), abs=1e-4)


@pytest.mark.parametrize("metric", REFERENCE_FUNCTIONS)
def test_a_silent_estimate_and_a_pure_tone_are_scored(metric):
    reference, tone = make_noisy_pair(0, 4000, 16_000)[0], 0.1 * np.sin(0.2 * np.arange(4000))
    for pair in (reference, 0 * reference), (tone, tone + reference):
        assert metric(*pair, 16_000) == pytest.approx(REFERENCE_FUNCTIONS[metric](*pair, 16_000), abs=1e-3)


@pytest.mark.parametrize(("metric", "frame"), [(lsd, 512), (mcd, 1024), (mel_distance, 2048), (stft_distance, 2048)])
def test_less_than_a_frame_and_the_16_bit_scale_are_errors(metric, frame):
    pair = make_noisy_pair(0, frame, 16_000)
    assert metric(*pair, 16_000) > 0
    with pytest.raises(InputError, match=f"shorter than a frame of {frame} samples"):
        metric(*pair[:, 1:], 16_000)
    with pytest.raises(InputError, match="divide 16-bit samples by 32768"):
        metric(*32768 * pair, 16_000)


def test_mcd_names_its_rates_and_a_job_says_that_it_resamples():
    pair = make_noisy_pair(0, 6000, 11_025)
    with pytest.raises(InputError, match=r"8000, 16000, .* not 11025"):
        mcd(*pair, 11_025)
    assert "resampled to 8000 Hz for MCD" in str(ffas_fast.evaluate(*pair, sample_rate=11_025, metrics="mcd"))
    for rate in STORED_SCORES:
        assert ffas_fast.evaluate(*pair, sample_rate=rate, metrics="mcd")["mcd"] == mcd(*pair, rate)


@pytest.mark.parametrize(
    ("preset", "names"),
    [
        ("reverb", "cepstral_distance llr fwssnr srmr pesq"),
        ("urgent", "pesq estoi sdr lsd mcd"),
        ("codec", "mel_distance stft_distance pesq stoi si_sdr"),
    ],
)
def test_a_preset_gives_what_its_functions_give_alone(preset, names):
    pair = make_noisy_pair(0, 24_000, 16_000)
    report = ffas_fast.evaluate(*pair, sample_rate=16_000, metrics=preset)
    for name in names.split():
        arguments = (pair[1], 16_000) if name == "srmr" else pair if name.endswith("sdr") else (*pair, 16_000)
        assert report[name] == getattr(ffas_fast, name)(*arguments)
