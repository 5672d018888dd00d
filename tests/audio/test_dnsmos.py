import csv
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

import ffas_fast
from ffas_fast import Dnsmos, InputError, dnsmos, evaluate
from ffas_fast.audio import dnsmos as module
from ffas_fast.audio.dnsmos_networks import Networks

for package in "onnxruntime", "onnx", "speechmos":
    pytest.importorskip(package)

SAMPLE = Path(ffas_fast.__file__).parent / "sample"
SPEECH = np.concatenate([soundfile.read(path, dtype="float32")[0] for path in sorted(SAMPLE.glob("high_snr/*"))])
CLIP = SPEECH[8000:45_001]  # one window, when doubled twice


def run_speechmos(audio, model="dnsmos"):
    scores = pytest.importorskip("speechmos.dnsmos").run(audio, 16_000, model)
    return [scores[f"{name}_mos"] for name in Dnsmos._fields]


def test_stored_scores_of_real_speech(data):
    with (data / "voicebank/measures.csv").open() as table:
        rows = [row for row in csv.DictReader(table) if row["system"] != "reverberant"][::7]
    clips = [soundfile.read(data / "voicebank" / row["system"] / row["file"], dtype="int16")[0] for row in rows]
    expected = [[float(row[f"dnsmos_{name}"]) for row in rows] for name in Dnsmos._fields]
    np.testing.assert_allclose(dnsmos(clips, 16_000), expected, rtol=0, atol=1e-4)


@pytest.mark.parametrize(
    ("clip", "model"),
    [(SPEECH[:48_123], "dnsmos"), (CLIP, "dnsmos_personalized"), (np.pad(CLIP, (0, 110_000)), "dnsmos")],
    ids=["three windows", "personalized", "digital silence"],
)
def test_agrees_with_speechmos(clip, model):
    scores = dnsmos(clip, 16_000, personalized=model != "dnsmos")
    assert {type(score) for score in scores} == {float}
    np.testing.assert_allclose(scores, run_speechmos(clip, model), rtol=0, atol=1e-4)


@pytest.mark.parametrize(
    ("samples", "starts"),
    [
        (144_159, range(7)),
        (144_160, [0]),
        (175_999, [0]),
        (176_000, [0, 1]),
        (35 * 16_000, [*range(7), 24, 25]),
    ],
)
def test_windows_are_those_of_the_original(samples, starts):
    assert module._list_window_starts(samples, skip_windows=True) == list(starts)


@pytest.mark.parametrize(
    ("samples", "window_count"), [(144_159, 7), (17 * 16_000 - 1, 7), (17 * 16_000, 8), (600 * 16_000, 591)]
)
def test_no_window_of_a_long_clip_is_skipped_by_default(samples, window_count):
    assert module._list_window_starts(samples, skip_windows=False) == list(range(window_count))


def test_noise_in_the_second_half_of_30_seconds_lowers_the_score():
    clip = SPEECH[: 30 * 16_000].copy()
    clean = dnsmos(clip, 16_000)
    microsoft = run_speechmos(clip)
    clip[250_000:] = np.random.default_rng(0).uniform(-0.5, 0.5, len(clip) - 250_000)
    noisy = dnsmos(clip, 16_000)
    assert noisy.ovrl < clean.ovrl - 0.2
    assert evaluate(None, [clip], sample_rate=16_000, metrics=["dnsmos_ovrl"])["dnsmos_ovrl"][0] == noisy.ovrl
    np.testing.assert_allclose(dnsmos(clip, 16_000, skip_windows=True), microsoft, rtol=0, atol=1e-4)


def test_runs_end_at_gaps_and_at_their_limit():
    assert module._group_runs([0, 1, *range(24, 100)]) == [range(2), range(24, 88), range(88, 100)]


def test_a_later_run_reads_its_own_segment_of_the_clip(monkeypatch):
    clip = SPEECH[:176_000]
    batched = dnsmos(clip, 16_000)
    monkeypatch.setattr(module, "_MAX_WINDOWS_PER_RUN", 1)
    np.testing.assert_allclose(dnsmos(clip, 16_000), batched, rtol=0, atol=1e-5)


def test_windows_share_their_convolutions(monkeypatch):
    frames, activations = [], Networks.compute_activations
    monkeypatch.setattr(
        Networks, "compute_activations", lambda self, x: frames.append(len(x) // 160) or activations(self, x)
    )
    dnsmos(SPEECH[:48_000], 16_000)
    assert sum(frames) < 1250  # three windows of 900, in 1,100 frames of audio


def test_scores_do_not_depend_on_the_batch_the_threads_or_the_type():
    pcm = (CLIP * 32768).astype(np.int16)
    single = dnsmos(pcm / 32768, 16_000, threads=3)
    batch = np.zeros((2, 1, 40_000), np.int16)
    batch[0, 0] = np.append(pcm, [9999] * (40_000 - len(pcm)))
    batched = np.array(dnsmos(batch, 16_000, lengths=[len(pcm), 100], on_error="nan", threads=1))
    np.testing.assert_array_equal(batched, [[[score], [np.nan]] for score in single])


@pytest.mark.parametrize(
    ("audio", "cause"),
    [
        (np.zeros(16_000), "is silent"),
        (np.append(CLIP, np.nan), "NaN or infinite"),
        (np.append(CLIP, -np.inf), "NaN or infinite"),
        (CLIP[:319], "shorter than one frame"),
        (CLIP * 32768, "dividing 16-bit samples by 32768"),
        ((CLIP * 32768).astype(np.int64), "dividing 16-bit samples by 32768"),
        ((CLIP * 32768).astype(np.int32), "16-bit samples in int32.* by 65536"),
        ((CLIP * 2**23).astype(np.int32), "24-bit samples in int32.* by 256"),
        (CLIP / 32768, "divided by 32768 twice"),
    ],
)
def test_invalid_audio_is_rejected_with_its_cause(audio, cause):
    with pytest.raises(InputError, match=f"DNSMOS cannot be scored: .*{cause}"):
        dnsmos(audio, 16_000)
    assert np.isnan(dnsmos(audio, 16_000, on_error="nan")).all()


@pytest.mark.parametrize("rate", [8000, 48_000])
def test_other_rates_are_rejected(rate):
    with pytest.raises(InputError, match=f"sample_rate of 16000, not {rate}"):
        dnsmos(CLIP, rate)


def test_evaluate_resamples_files_as_the_original_does(tmp_path):
    soundfile.write(tmp_path / "a.wav", soxr.resample(CLIP, 16_000, 48_000)[:-2], 48_000)
    soundfile.write(tmp_path / "b.wav", CLIP * 32768, 16_000, "FLOAT")
    soundfile.write(tmp_path / "c.wav", CLIP, 8000)
    report = evaluate(None, tmp_path, metrics=["dnsmos"])
    scores = [report[f"dnsmos_{name}"][0] for name in Dnsmos._fields]
    np.testing.assert_allclose(scores, run_speechmos(str(tmp_path / "a.wav")), rtol=0, atol=1e-4)
    reasons = " ".join(failure["reason"] for failure in report.failures)
    assert "full scale is 1" in reasons
    assert "16000 Hz or more" in reasons
