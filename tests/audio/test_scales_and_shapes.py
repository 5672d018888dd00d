import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

import ffas_fast
from ffas_fast import FfasError, InputError, evaluate
from ffas_fast.cli import main
from tests.corpora import synthesise_speech

RATE = 16_000
RNG = np.random.default_rng(0)
CLEAN = synthesise_speech(RNG, RATE)
CLEAN, NOISY = (
    (8000 * signal / np.abs(CLEAN).max()).astype(np.int16)
    for signal in (CLEAN, CLEAN + 0.5 * synthesise_speech(RNG, RATE))
)
MIXED = {
    "cast to float": (CLEAN, NOISY.astype(np.float32)),
    "the reference cast to float": (CLEAN.astype(float), NOISY / 32768),
    "floats on the 16-bit scale": (CLEAN / 32768, NOISY * 0.7),
    "16 bits in int32": (CLEAN, NOISY.astype(np.int32)),
    "24 bits in int32": (CLEAN.astype(np.int32) << 8, NOISY / 32768),
}


def compute_score(name, *pair):
    function = getattr(ffas_fast, name)
    return function(*pair) if name in ("si_sdr", "sd_sdr", "snr", "srr", "sdr") else function(*pair, RATE)


@pytest.mark.parametrize("pair", MIXED.values(), ids=MIXED)
def test_mixed_scales_stop_only_the_metrics_that_depend_on_level(pair):
    for name in "snr", "sd_sdr", "srr", "ssnr", "wss", "lsd", "mcd", "mel_distance", "stft_distance":
        with pytest.raises(InputError, match=r"divide 16-bit samples by 32768|in int32.*multiply"):
            compute_score(name, *pair)
    for name in "si_sdr", "sdr", "stoi", "llr", "fwssnr", "cepstral_distance":
        assert compute_score(name, *pair) == pytest.approx(compute_score(name, CLEAN, NOISY), abs=1e-5)
    with pytest.raises(InputError, match=r"with snr, l2: .*metrics=.stoi"):
        evaluate(*pair, sample_rate=RATE, metrics="snr,stoi,l2")


def test_16_bit_samples_in_int32_on_both_sides_stop_wss_and_the_composites():
    pair = CLEAN.astype(np.int32), NOISY.astype(np.int32)
    assert ffas_fast.snr(*pair) == pytest.approx(ffas_fast.snr(CLEAN, NOISY))
    for name in "wss", "composite":
        with pytest.raises(InputError, match="multiply them by 65536"):
            compute_score(name, *pair)
    assert compute_score("wss", *(signals * 65536 for signals in pair)) == compute_score("wss", CLEAN, NOISY)


def test_an_estimate_that_is_only_quiet_is_scored():
    for pair in (CLEAN, NOISY / 32768 * 1e-5), (CLEAN.astype(float), 0.0 * NOISY):
        assert ffas_fast.snr(*pair) == pytest.approx(0, abs=1e-3)


def test_a_float_wav_on_the_16_bit_scale_stops_the_command_and_the_advice_works(tmp_path):
    soundfile.write(clean := tmp_path / "clean.wav", CLEAN, RATE)
    soundfile.write(loud := tmp_path / "loud.wav", NOISY.astype(np.float32), RATE, "FLOAT")
    result = CliRunner().invoke(main, ["audio", str(clean), str(loud), "--metrics", "snr,stoi"])
    assert result.exit_code == 2
    assert CliRunner().invoke(main, ["audio", str(clean), str(loud), *result.stderr.split()[-2:]]).exit_code == 0


def test_one_item_on_another_scale_fails_independently():
    report = evaluate([CLEAN] * 3, [NOISY, NOISY.astype(float), NOISY], metrics="snr,si_sdr")
    assert [(failure["id"], failure["metrics"]) for failure in report.failures] == [(1, "snr")]


def test_lengths_and_a_single_channel_reference_broadcast_over_channels():
    reference, estimate = np.random.default_rng(1).normal(size=(2, 8, 2, 900))
    lengths = np.arange(893, 901)
    expected = [ffas_fast.snr(reference[item, :, :size], estimate[item, :, :size]) for item, size in enumerate(lengths)]
    np.testing.assert_array_equal(ffas_fast.snr(reference, estimate, lengths=lengths), expected)
    selected = evaluate(reference, estimate, lengths=lengths, channel=1, metrics="snr")
    np.testing.assert_array_equal(selected["snr"], np.array(expected)[:, 1])
    repeated = ffas_fast.snr(reference[:, [0, 0]], estimate, lengths=lengths)
    np.testing.assert_array_equal(ffas_fast.snr(reference[:, :1], estimate, lengths=lengths), repeated)
    np.testing.assert_array_equal(ffas_fast.snr(reference[:, :1], estimate[:, 0], lengths=lengths), repeated[:, 0])
    for function in ffas_fast.snr, ffas_fast.bss_eval, evaluate:
        with pytest.raises(FfasError, match="multiply them by the padded length, 900"):
            function(reference, estimate, lengths=lengths / 900)


@pytest.mark.parametrize("labels", [["a", "b", "c"], [7, 3, 5]])
def test_series_in_another_order_are_joined_by_evaluate_and_rejected_by_functions(labels):
    pandas = pytest.importorskip("pandas")
    clean = np.random.default_rng(2).normal(size=(3, 800))
    reference, estimate = (pandas.Series(list(signals), labels) for signals in (clean, 1.1 * clean))
    for systems in estimate[::-1], {"one": estimate[::-1], "other": estimate}:
        np.testing.assert_allclose(evaluate(reference, systems, metrics="snr")["snr"], 20)
    np.testing.assert_allclose(evaluate(reference, 1.1 * clean, metrics="snr")["snr"], 20)
    np.testing.assert_allclose(ffas_fast.snr(reference, estimate), 20)
    for function in ffas_fast.snr, ffas_fast.sdr, ffas_fast.separation, ffas_fast.run_perceptual_evaluation:
        with pytest.raises(InputError, match="same labels in different orders"):
            function(reference, estimate[::-1])


def test_a_series_of_lengths_is_joined_by_label_too():
    pandas = pytest.importorskip("pandas")
    clean = np.random.default_rng(3).normal(size=(2, 800))
    noisy = 1.1 * clean
    noisy[0, 400:] = 9
    columns, lengths = [pandas.Series(list(signals)) for signals in (clean, noisy)], pandas.Series([400, 800])[::-1]
    np.testing.assert_allclose(evaluate(columns[0], columns[1][::-1], lengths=lengths, metrics="snr")["snr"], 20)
    with pytest.raises(InputError, match="same labels in different orders"):
        ffas_fast.snr(*columns, lengths=lengths)
