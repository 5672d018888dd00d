import numpy as np
import pytest
import soundfile

from ffas_fast.jobs.evaluation.evaluate import evaluate

RATE = 16_000
TIME = np.arange(2 * RATE) / RATE
RANDOM = np.random.default_rng(0)
CLEAN = 0.15 * np.sin(2 * np.pi * 2 * TIME) ** 2 * RANDOM.normal(size=len(TIME))
NOISY = CLEAN + 0.04 * RANDOM.normal(size=len(TIME))


def compute_scores(reference, estimate, **options):
    report = evaluate(reference, {"noisy": estimate}, metrics="snr,si_sdr,stoi", **options)
    return [metric["mean"] for metric in report.summary["systems"]["noisy"].values()]


@pytest.mark.parametrize(
    ("name", "format", "subtype", "tolerance"),
    [
        # 8-bit steps add up to 1.3% to this noise's power, or 0.06 dB, if samples are rounded down.
        ("a.wav", "WAV", "PCM_U8", 0.07),
        ("a.WAV", "WAV", "PCM_16", 1e-3),
        ("a.wav", "WAV", "PCM_24", 1e-5),
        ("a.wav", "WAV", "PCM_32", 1e-5),
        ("a.wav", "WAV", "FLOAT", 1e-5),
        ("a.flac", "FLAC", "PCM_16", 1e-3),
        ("a.flac", "FLAC", "PCM_24", 1e-5),
        ("a.sph", "NIST", "PCM_16", 1e-3),
    ],
)
@pytest.mark.parametrize("mixed", [False, True])
def test_every_sample_format_gives_the_same_scores(tmp_path, name, format, subtype, tolerance, mixed):
    for directory in ("clean", "noisy"):
        (tmp_path / directory).mkdir()
    reference_file = ("a.wav", "WAV", "FLOAT") if mixed else (name, format, subtype)
    soundfile.write(tmp_path / "clean" / reference_file[0], CLEAN, RATE, reference_file[2], format=reference_file[1])
    soundfile.write(tmp_path / "noisy" / name, NOISY, RATE, subtype, format=format)
    expected = compute_scores([CLEAN], [NOISY], sample_rate=RATE)
    actual = compute_scores(tmp_path / "clean", tmp_path / "noisy")
    assert actual == pytest.approx(expected, abs=tolerance)
    assert actual[-1] == pytest.approx(expected[-1], abs=0.01)
