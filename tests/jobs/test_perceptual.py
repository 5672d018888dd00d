import numpy as np
import pytest

import ffas_fast
from ffas_fast import InputError, run_perceptual_evaluation
from ffas_fast.jobs.evaluation import perceptual

pesq = pytest.importorskip("pesq")
pystoi = pytest.importorskip("pystoi")

RANDOM = np.random.default_rng(0)
X = (RANDOM.normal(0, 0.1, (2, 24_000)) * np.sin(np.arange(24_000) / 2500) ** 2).astype(np.float32)
X_ADV = (X + RANDOM.normal(0, 0.03, X.shape)).astype(np.float32)
KEYS = [
    *("L2-Waveform", "Linf-Waveform", "PESQ-Wideband", "PESQ-Narrowband", "STOI-Extended", "STOI-Classical"),
    *("SI-SDR", "SD-SDR", "SNR", "SRR", "ASR-WER", "ASR-CER"),
]


def transcriber(clips, sample_rate):
    texts = {X[0, 9]: "GO", X_ADV[0, 9]: "NO", X[1, 9]: "WE LEFT AT NOON", X_ADV[1, 9]: "WE LEFT AT NOON"}
    return [texts[clip[9]] for clip in clips]


def test_each_key_holds_its_own_metric():
    scores = run_perceptual_evaluation(X[:, None], X_ADV, transcriber=transcriber)
    pairs = list(zip(X, X_ADV, strict=True))
    assert list(scores) == KEYS
    assert all(type(value) is float for key in KEYS[:10] for value in scores[key])
    for key, extended in ("STOI-Classical", False), ("STOI-Extended", True):
        assert scores[key] == pytest.approx([pystoi.stoi(*pair, 16000, extended) for pair in pairs], abs=1e-5)
    for key, mode in ("PESQ-Wideband", "wb"), ("PESQ-Narrowband", "nb"):
        assert scores[key] == pytest.approx([pesq.pesq(16000, *pair, mode) for pair in pairs], abs=1e-5)
    ratios = [scores[key] for key in (*KEYS[6:10], *KEYS[:2])]
    np.testing.assert_array_equal(ratios, ffas_fast.signal_ratios(X, X_ADV))
    assert (scores["ASR-WER"], scores["ASR-CER"]) == (0.2, 1 / 17)


def test_tags_and_narrowband_audio():
    scores = run_perceptual_evaluation(X, X_ADV, 2, "cpu", "t", sample_rate=8000, transcriber=transcriber)
    assert list(scores) == [f"t-{key}" for key in KEYS if key != "PESQ-Wideband"]


def test_the_model_is_raw_and_loaded_once(monkeypatch):
    loads = []
    monkeypatch.setattr(perceptual, "Wav2Vec2", lambda **options: loads.append(options) or transcriber)
    monkeypatch.setattr(
        perceptual, "_load_raw_model", perceptual.functools.cache(perceptual._load_raw_model.__wrapped__)
    )
    assert run_perceptual_evaluation(X[:1], X_ADV[:1]) == run_perceptual_evaluation(X[:1], X_ADV[:1], 8)
    assert loads == [{"device": "cpu", "normalize": False}]


@pytest.mark.parametrize(
    ("x", "x_adv", "cause"),
    [
        (np.stack([X, X], 1), np.stack([X, X], 1), "x has 2 channels"),
        (X, X_ADV[:1], "x has 2 items, but x_adv has 1"),
        (X, X_ADV[:, :-1], "24000 samples"),
        (X.T, X_ADV.T, "time goes last"),
        (X, X_ADV * [[1], [np.nan]], r"item \[1\].*NaN"),
        (X * [[0], [1]], X_ADV, r"item \[0\].*reference is silent"),
    ],
)
def test_bad_input_is_refused_before_any_work(monkeypatch, x, x_adv, cause):
    monkeypatch.setattr(perceptual, "_load_raw_model", pytest.fail)
    with pytest.raises(InputError, match=cause):
        run_perceptual_evaluation(x, x_adv)


def test_short_audio_is_an_error_or_nan():
    short = X[:, :3000], X_ADV[:, :3000]
    with pytest.raises(InputError, match=r"PESQ-Wideband.*item \[0\].*shorter than 0.25 s"):
        run_perceptual_evaluation(*short, transcriber=transcriber)
    scores = run_perceptual_evaluation(*short, transcriber=transcriber, on_error="nan")
    assert np.isnan(scores["PESQ-Wideband"] + scores["STOI-Classical"]).all()
    assert np.isfinite(scores["SNR"]).all()
    with pytest.raises(TypeError, match="batchsize"):
        run_perceptual_evaluation(X, X_ADV, batchsize=2)
