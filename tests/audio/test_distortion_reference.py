import csv
from functools import partial

import numpy as np
import pytest
import soundfile

from ffas_fast.reference.distortion import llr, ssnr, wss


def make_noise(samples, seed=0):
    return np.random.default_rng(seed).normal(0, 0.1, samples)


def test_matches_the_published_scores(data):
    directory = data / "voicebank"
    rows = list(csv.DictReader((directory / "composite.csv").read_text().splitlines()))
    for row in sorted(rows, key=lambda row: (directory / "clean" / row["file"]).stat().st_size)[:8]:
        clean, rate = soundfile.read(directory / "clean" / row["file"])
        processed, _ = soundfile.read(directory / row["system"] / row["file"])
        for name, measure in {"ssnr": ssnr, "llr": partial(llr, ceiling=np.inf), "wss": wss}.items():
            assert measure(clean, processed, rate) == pytest.approx(float(row[name]), abs=1e-6)


@pytest.mark.parametrize("rate", [4000, 8000, 11025, 16000, 22050, 44100, 48000])
def test_a_gain_changes_only_the_snr(rate):
    clean = make_noise(rate // 5)
    assert ssnr(clean, clean, rate) == 35
    assert ssnr(clean, 0.9 * clean, rate) == pytest.approx(20)
    assert llr(clean, 0.9 * clean, rate) == pytest.approx(0, abs=1e-9)
    if rate >= 8000:  # below that the top bands are empty, and do not follow the gain
        assert wss(clean, 0.9 * clean, rate) == pytest.approx(0, abs=1e-9)


@pytest.mark.filterwarnings("error")
def test_digital_silence():
    sound, silence = make_noise(4000), np.zeros(4000)
    paused = np.concatenate([sound, silence])
    assert ssnr(paused, paused, 16000) == pytest.approx((34 * 35 - 28 * 10) / 62)
    assert llr(paused, paused, 16000) == wss(paused, paused, 16000) == 0
    assert ssnr(sound, silence, 16000) == 0
    for pair in [(sound, silence), (paused, make_noise(8000, seed=1)), (make_noise(8000, seed=1), paused)]:
        assert 0 < llr(*pair, 16000) < 1
        assert 0 < wss(*pair, 16000) < 200
