import csv

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ffas_fast import cepstral_distance, composite, evaluate, fwssnr, llr, ssnr, wss
from ffas_fast.reference import distortion as distortion_reference
from tests.corpora import read_measured_voicebank, read_voicebank, synthesise_speech


@settings(max_examples=30)
@given(
    seed=st.integers(0, 2**32),
    rate=st.sampled_from([8000, 11_025, 16_000, 22_050, 44_100, 48_000]),
    seconds=st.floats(0.1, 0.4),
    silent_signals=st.sets(st.integers(0, 1)),
)
def test_matches_the_reference_implementations(seed, rate, seconds, silent_signals):
    rng = np.random.default_rng(seed)
    reference = synthesise_speech(rng, int(seconds * rate), rate)
    pair = np.array([reference, reference + rng.random() * synthesise_speech(rng, len(reference), rate)])
    pair[[*silent_signals], : len(reference) // 2] = 0
    for metric in ssnr, llr, cepstral_distance, wss:
        assert metric(*pair, rate) == pytest.approx(
            getattr(distortion_reference, metric.__name__)(*pair, rate), rel=1e-7
        )
    assert fwssnr(*pair, rate) == pytest.approx(distortion_reference.fwssnr(*pair, rate), abs=0.005)  # in float32


@pytest.mark.parametrize("system", ["noisy", "enhanced"])
def test_matches_the_published_implementation(data, system):
    with (data / "voicebank/composite.csv").open() as table:
        rows = sorted((row for row in csv.DictReader(table) if row["system"] == system), key=lambda row: row["file"])
    pair = read_voicebank(data, system)
    scores = composite(*pair, 16_000)._asdict() | {metric.__name__: metric(*pair, 16_000) for metric in (ssnr, wss)}
    for name, values in scores.items():
        np.testing.assert_allclose(values, [float(row[name]) for row in rows], rtol=0, atol=1e-4, err_msg=name)


@pytest.mark.parametrize("system", ["noisy", "enhanced", "reverberant"])
def test_llr_alone_clips_its_frames(data, system):
    rows, clean, processed = read_measured_voicebank(data, system)
    expected = [float(row["llr"]) for row in rows]
    np.testing.assert_allclose(llr(clean, processed, 16_000), expected, rtol=0, atol=1e-4)
    report = evaluate(clean[:2], processed[:2], sample_rate=16_000, metrics="csig,llr", align=False)
    np.testing.assert_allclose(report["llr"], expected[:2], rtol=0, atol=1e-4)
    assert str(report).count("CMGAN and MP-SENet scores about 0.1 higher") == 1


def test_narrowband_ratings_use_the_raw_pesq_score():
    pesq = pytest.importorskip("pesq")
    rng = np.random.default_rng(0)
    reference = synthesise_speech(rng, 16_000, 8000)
    pair = reference, reference + 0.005 * rng.normal(size=16_000), 8000
    raw = (composite(*pair).cbak - 1.634 + 0.007 * wss(*pair) - 0.063 * ssnr(*pair)) / 0.478
    assert 0.999 + 4 / (1 + np.exp(4.6607 - 1.4945 * raw)) == pytest.approx(pesq.pesq(8000, *pair[:2], "nb"))


def test_pure_tones_and_constants_are_scored():
    tone = np.sin(0.2 * np.arange(8000))
    for metric in ssnr, fwssnr, llr, cepstral_distance, wss:
        assert np.isfinite(metric([tone, tone, np.ones(8000)], [np.ones(8000), 0 * tone, tone], 16_000)).all()


def test_less_than_a_frame_is_an_error():
    with pytest.raises(ValueError, match="shorter than 38 ms"):
        ssnr(np.ones(599), np.ones(599), 16_000)
