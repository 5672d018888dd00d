import re

import numpy as np
import pytest
import soundfile
import soxr
from scipy.signal import fftconvolve, istft, stft

import ffas_fast
from ffas_fast import InputError, evaluate
from ffas_fast.jobs.demo import SAMPLE
from ffas_fast.jobs.evaluation import job
from ffas_fast.jobs.simulation.scenes import find_direct_path, reverberate
from tests.corpora import add_noise, read_clips, read_voicebank
from tests.jobs.audio_files import run_audio, run_audio_json, write_signals

NEAR = [soundfile.read(path)[0] for path in sorted((SAMPLE / "near").iterdir())[:3]]
SAMPLE_RATE = soundfile.info(SAMPLE / "near/utt01.ogg").samplerate


def delay_signal(signal, delay, keep_length=False):
    moved = np.pad(signal, (delay, 0)) if delay >= 0 else signal[-delay:]
    return np.pad(moved, (0, abs(delay)))[: len(signal)] if keep_length else moved


def vocode(signal):
    """Griffin and Lim's reconstruction from random phases."""
    frames = {"nperseg": 512, "noverlap": 384}
    sizes = np.abs(stft(signal, **frames)[2])
    phases = 2 * np.pi * np.random.default_rng(0).random(sizes.shape)
    for _ in range(12):
        rebuilt = istft(sizes * np.exp(1j * phases), **frames)[1]
        phases = np.angle(stft(rebuilt, **frames)[2])
    return rebuilt[: len(signal)]


@pytest.mark.parametrize("keep_length", [False, True])
@pytest.mark.parametrize(
    ("rate", "delay"),
    [(24_000, 1920), (48_000, 960), (48_000, 1105), (48_000, 12_000), (8000, -2000), (16_000, 1), (44_100, -11_025)],
)
def test_a_constant_delay_stops_the_run_and_align_undoes_it(tmp_path, rate, delay, keep_length):
    rng = np.random.default_rng(0)
    clean = [soxr.resample(signal, SAMPLE_RATE, rate) for signal in NEAR]
    coded = [signal + rng.normal(0, 0.02 * signal.std(), len(signal)) for signal in clean]
    directories = (
        write_signals(tmp_path / "clean", clean, rate),
        write_signals(tmp_path / "prompt", coded, rate),
        write_signals(tmp_path / "codec", [delay_signal(signal, delay, keep_length) for signal in coded], rate),
    )
    stopped = run_audio(*directories)
    assert stopped.exit_code == 2
    assert f"codec is {abs(delay):,} sample" in stopped.stderr
    assert "--align" in stopped.stderr
    report = run_audio_json(*directories, "--align")
    assert ({name: item["samples"] for name, item in report["aligned"].items()}) == {"codec": delay}
    assert report["trimmed"] == report["delays"] == {}
    assert abs(report["differences"]["codec"]["stoi"]["mean"]) < 0.005
    assert abs(report["differences"]["codec"]["si_sdr"]["mean"]) < 0.5
    unaligned = run_audio_json(*directories, *re.search("or (--no-align.*) to score", stopped.stderr)[1].split())
    assert unaligned["differences"]["codec"]["si_sdr"]["mean"] < -10
    assert unaligned["delays"]["codec"] == {"items": 3, "usual_samples": delay}


def test_a_vocoders_delay_is_found_from_the_envelope(data, tmp_path):
    clean = read_voicebank(data, "noisy", "float64")[0][1:6]
    rebuilt = list(map(vocode, clean))
    reference = write_signals(tmp_path / "clean", clean)
    expected = run_audio_json(reference, write_signals(tmp_path / "prompt", rebuilt))["systems"]["prompt"]["stoi"][
        "mean"
    ]
    vocoder = write_signals(tmp_path / "vocoder", [delay_signal(signal, 312) for signal in rebuilt])
    assert run_audio(reference, vocoder).exit_code == 2
    report = run_audio_json(reference, vocoder, "--align")
    assert report["aligned"]["vocoder"]["samples"] == pytest.approx(312, abs=16)
    assert report["systems"]["vocoder"]["stoi"]["mean"] == pytest.approx(expected, abs=0.003)


def test_the_simulated_conditions_are_not_stopped():
    systems = {name: SAMPLE / name for name in ("high_snr", "mid_snr", "low_snr")}
    report = evaluate(SAMPLE / "near", systems, metrics="si_sdr").summary
    assert report["delays"] == {}


def test_aligned_speech_is_not_stopped_however_noisy_or_reverberant(data):
    rng, noise = np.random.default_rng(0), read_clips(data / "noise")[0]
    clean, noisy = read_voicebank(data, "noisy", "float64")
    systems = {
        "noisy": noisy,
        "enhanced": read_voicebank(data, "enhanced")[1],
        "unrelated": [item[::-1] for item in clean],
    }
    systems["buried"] = [add_noise(signal, noise, -20, rng) for signal in clean]
    for path in (data / "rir").iterdir():
        response = soundfile.read(path, always_2d=True)[0][:, 0]
        direct = find_direct_path(response, 16_000)
        systems[path.stem] = [reverberate(signal, 16_000, response, 16_000, direct) for signal in clean]
        systems[f"noisy {path.stem}"] = [add_noise(signal, noise, 0, rng) for signal in systems[path.stem]]
    report = evaluate(clean, systems, sample_rate=16_000, metrics="si_sdr", check_delay=True)
    np.testing.assert_array_equal(report["si_sdr"][: len(clean)], ffas_fast.si_sdr(clean, noisy))


def test_the_stop_comes_before_the_work_and_one_late_file_does_not_cause_it(tmp_path, monkeypatch):
    reference = write_signals(tmp_path / "clean", NEAR)
    one_late = write_signals(tmp_path / "one", [delay_signal(NEAR[0], 3000, keep_length=True), *NEAR[1:]])
    assert evaluate(reference, one_late)["delay"].tolist() == [3000, 0, 0]
    monkeypatch.setattr(job, "measure_group", pytest.fail)
    with pytest.raises(InputError, match="align=True"):
        evaluate(reference, write_signals(tmp_path / "all", [delay_signal(signal, 40) for signal in NEAR]))


def test_late_arrays_stop_the_run():
    delayed = [delay_signal(signal, SAMPLE_RATE // 100, keep_length=True) for signal in NEAR]
    with pytest.raises(InputError, match=r"10 ms\) late.*align=True"):
        evaluate(NEAR, delayed, sample_rate=SAMPLE_RATE, metrics="si_sdr")
    assert evaluate(NEAR, delayed, metrics="si_sdr", align=False)["si_sdr"].max() < 0


@pytest.mark.parametrize("delays", [(80, 333, 0), (160, -700, 1500)])
def test_varying_delays_stop_the_run_and_align_undoes_each(tmp_path, delays):
    delayed = [delay_signal(signal, delay, keep_length=True) for signal, delay in zip(NEAR, delays, strict=True)]
    directories = write_signals(tmp_path / "clean", NEAR), write_signals(tmp_path / "late", delayed)
    stopped = run_audio(*directories)
    assert (stopped.exit_code, "varying amounts" in stopped.stderr, "--align" in stopped.stderr) == (2, True, True)
    report = run_audio_json(*directories, "--align", "--metrics", "l2", "--out", tmp_path / "out")
    assert report["systems"]["late"]["l2"]["mean"] == 0
    assert report["aligned"] == {"late": {"samples": None, "seconds": None}}


def test_a_journal_keeps_aligned_and_unaligned_scores_apart(tmp_path):
    directories = (
        write_signals(tmp_path / "clean", NEAR),
        write_signals(tmp_path / "late", [delay_signal(signal, 40) for signal in NEAR]),
    )
    for align in False, True, False:
        expected = evaluate(*directories, align=align)["stoi"]
        np.testing.assert_array_equal(evaluate(*directories, align=align, journal=tmp_path / "j")["stoi"], expected)


def test_arrays_are_aligned_on_request_and_functions_never_shift():
    delayed = [delay_signal(signal, 1000) for signal in NEAR]
    assert evaluate(NEAR, delayed, sample_rate=SAMPLE_RATE, metrics="l2", align=True)["l2"].tolist() == [0, 0, 0]
    same_length = [signal[:-1000] for signal in delayed]
    scores = ffas_fast.run_perceptual_evaluation(
        NEAR[:1], same_length[:1], transcriber=lambda clips, rate: ["a"] * len(clips), sample_rate=SAMPLE_RATE
    )
    assert scores["SI-SDR"] == [ffas_fast.si_sdr(NEAR[0], same_length[0])]
    assert scores["SI-SDR"][0] < 0


def randomise_phases(signal, frame):
    frames = {"nperseg": frame, "noverlap": frame * 3 // 4}
    sizes = np.abs(stft(signal, **frames)[2])
    phases = 2 * np.pi * np.random.default_rng(0).random(sizes.shape)
    return istft(sizes * np.exp(1j * phases), **frames)[1][: len(signal)]


def add_hall_reverberation(signal, gap, rng):
    """The reverberation starts `gap` samples after the direct sound, and is 20 dB louder."""
    echoes = rng.normal(size=8000) * np.geomspace(1, 1e-3, 8000)
    return fftconvolve(signal, np.r_[1, np.zeros(gap), 10 * echoes / np.linalg.norm(echoes)])[: len(signal)]


def estimate_delay(clean, estimates):
    report = evaluate(clean, estimates, sample_rate=16_000, metrics="si_sdr", align=True)
    return report.summary["aligned"].get("estimate", {"samples": 0})["samples"]


@pytest.mark.parametrize("delay", [0, 312, -1000, 9000])
def test_a_rough_or_noisy_vocoders_delay_is_found(data, delay):
    clean, rng = read_voicebank(data, "noisy", "float64")[0], np.random.default_rng(0)
    noise = read_clips(data / "noise")[0]
    rough = [randomise_phases(signal, 1024) for signal in clean]
    noisy = [add_noise(randomise_phases(signal, 512), noise, 5, rng) for signal in clean]
    for system in rough, noisy:
        assert estimate_delay(clean, [delay_signal(signal, delay) for signal in system]) == pytest.approx(
            delay, abs=64 * bool(delay)
        )


def test_a_halls_first_reflections_are_no_delay_but_a_long_one_is_found(data):
    clean, rng = read_voicebank(data, "noisy", "float64")[0], np.random.default_rng(0)
    for gap in 40, 320:
        received = [add_hall_reverberation(signal, gap, rng) for signal in clean]
        assert (
            estimate_delay(clean, received)
            == estimate_delay(clean[:3], received[:3])
            == estimate_delay(received, clean)
            == 0
        )
        assert estimate_delay(clean, [delay_signal(signal, 3000) for signal in received]) == pytest.approx(
            3000 + gap, abs=320
        )


def test_a_delay_of_over_half_a_second_is_found_to_the_sample():
    clean = [soxr.resample(signal, SAMPLE_RATE, 16_000) for signal in NEAR]
    assert estimate_delay(clean, [delay_signal(signal, 9000) for signal in clean]) == 9000


def test_reverberant_speech_that_is_early_is_found(data):
    clean = read_voicebank(data, "noisy", "float64")[0]
    response = soundfile.read(data / "rir/rir1.wav")[0]
    received = [fftconvolve(signal, response[np.abs(response).argmax() :])[: len(signal)] for signal in clean]
    assert estimate_delay(clean, [delay_signal(signal, -312) for signal in received]) == -312


def test_align_allows_for_the_padding_of_a_codecs_last_frame():
    clean = [soxr.resample(signal, SAMPLE_RATE, 16_000) for signal in NEAR]
    coded = [np.pad(signal, (1024, padding)) for signal, padding in zip(clean, (0, 1023, 4000), strict=True)]
    report = evaluate(clean, coded, sample_rate=16_000, metrics="l2", align=True)
    np.testing.assert_array_equal(report["l2"], [0, 0, np.nan])
    assert report["trimmed"][1] == 1023
    max_trim = float(re.search(r"max_trim=(\d+)", report.failures[0]["reason"])[1])
    assert not evaluate(clean, coded, sample_rate=16_000, metrics="l2", align=True, max_trim=max_trim).failures
