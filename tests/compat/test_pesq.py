import inspect

import numpy as np
import pesq as original
import pytest
import soundfile

from ffas_fast.compat import pesq as compat

RNG = np.random.default_rng(0)
REF = RNG.normal(0, 0.1, (2, 12000)) * (np.arange(12000) < 6000)
DEG = REF + RNG.normal(0, 0.01, REF.shape)
CLICK = np.where(np.arange(12000) // 800 == 6, DEG[0], 0)
CODES = original.PesqError.RETURN_VALUES


def test_names_and_signatures():
    assert set(original.__all__) <= set(compat.__all__)
    for name in ("pesq", "pesq_batch"):
        ours, theirs = (inspect.signature(getattr(module, name)).parameters for module in (compat, original))
        assert list(ours) == list(theirs)
        assert all(ours[key].default == theirs[key].default for key in ours if key != "n_processor")


@pytest.mark.parametrize("mode", ["wb", "nb"])
def test_real_speech_of_unequal_lengths(data, mode):
    ref, deg = (soundfile.read(data / "voicebank" / kind / "p232_052.wav")[0] for kind in ("clean", "noisy"))
    for pair in [(ref, deg), (ref, deg[700:]), (ref[:-3000], deg)]:
        assert compat.pesq(16000, *pair, mode) == original.pesq(16000, *pair, mode)


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.int64, np.float32])
def test_mixed_dtypes(dtype):
    ref = (200 * REF[0]).astype(dtype)
    score = compat.pesq(8000, ref, DEG[0], "nb")
    assert type(score) is float
    assert score == original.pesq(8000, ref, DEG[0], "nb")


@pytest.mark.parametrize("pair", [(REF, DEG), (REF[0], DEG), (REF[0], DEG[0]), (REF[:0], DEG[:0])])
@pytest.mark.parametrize("n_processor", [0, 2])
def test_batches(pair, n_processor):
    assert compat.pesq_batch(16000, *pair, "wb", n_processor) == original.pesq_batch(16000, *pair, "wb", 0)


@pytest.mark.parametrize(
    ("ref", "deg", "error"),
    [
        (REF[0], DEG[0, :3999], original.BufferTooShortError),
        (0 * REF[0], DEG[0], original.NoUtterancesError),
        (CLICK, CLICK, original.NoUtterancesError),
    ],
)
def test_the_same_errors_and_codes(ref, deg, error):
    for module in (original, compat):
        with pytest.raises(error):
            module.pesq(16000, ref, deg)
    code = compat.pesq(16000, ref, deg, on_error=CODES)
    assert type(code) is int
    assert code == original.pesq(16000, ref, deg, on_error=CODES)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("pesq", (44100, REF[0], DEG[0])),
        ("pesq", (8000, REF[0], DEG[0])),
        ("pesq", (16000, REF[0], DEG[0], None)),
        ("pesq", (16000, REF, DEG)),
        ("pesq", (16000, REF[0, :0], DEG[0])),
        ("pesq", (16000, REF[0], 0 * DEG[0])),
        ("pesq_batch", (16000, REF, DEG[0], "wb")),
        ("pesq_batch", (16000, REF, DEG[:, 1:], "wb")),
        ("pesq_batch", (16000, REF[None], DEG[None], "wb")),
    ],
)
def test_the_same_value_errors(name, arguments):
    for module in (original, compat):
        with pytest.raises(ValueError):
            getattr(module, name)(*arguments)


def test_an_overrun_is_rejected():
    ref, deg = np.tile(REF[0], 60), np.tile(DEG[0], 60)
    with pytest.raises(original.PesqError, match="too many utterances"):
        compat.pesq(16000, ref, deg)
    assert compat.pesq(16000, ref, deg, on_error=CODES) == original.PesqError.UNKNOWN


def test_a_batch_holds_no_placeholder_unless_asked():
    ref = REF * [[1], [0]]
    with pytest.raises(original.NoUtterancesError, match=r"item \[1\]"):
        compat.pesq_batch(16000, ref, DEG, "wb")
    with pytest.raises(original.BufferTooShortError):
        compat.pesq_batch(16000, REF[0, :100], DEG[0, :100], "wb")
    expected = original.pesq_batch(16000, ref, DEG, "wb", 0, CODES)
    assert compat.pesq_batch(16000, ref, DEG, "wb", on_error=CODES) == expected
