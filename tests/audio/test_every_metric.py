"""The rules that hold for all the signal metrics."""

import re
import tracemalloc
from functools import partial

import numpy as np
import pytest

import ffas_fast
from ffas_fast import FfasError

RATE_DEPENDENT = "stoi estoi ssnr fwssnr llr cepstral_distance wss lsd mcd mel_distance stft_distance"
METRICS = {name: getattr(ffas_fast, name) for name in ("si_sdr", "sd_sdr", "snr", "srr", "sdr")} | {
    name: partial(getattr(ffas_fast, name), sample_rate=16_000) for name in RATE_DEPENDENT.split()
}
pytestmark = pytest.mark.parametrize("metric", METRICS.values(), ids=METRICS)


@pytest.fixture(scope="module")
def pcm():
    """References and estimates, `(2, 6, 9001)`, that every format holds exactly."""
    reference, noise = np.random.default_rng(0).integers(-60, 60, (2, 6, 9001))
    return (128 * np.array([reference, reference + noise])).astype(np.int16)


def test_formats_and_layouts_agree(metric, pcm):
    floats = pcm / 32768
    expected = metric(*floats)
    assert expected.shape == (6,)
    explicit_order = pcm.view(pcm.dtype.newbyteorder().newbyteorder())
    for equivalent in (
        explicit_order,
        [[*rows] for rows in explicit_order],
        [[np.frombuffer(b"." + row.tobytes(), row.dtype, offset=1) for row in rows] for rows in explicit_order],
        pcm,
        pcm.astype(">i2"),
        pcm.astype(np.int32) << 16,
        floats.astype(np.float16),
        floats.astype(np.float32),
        np.asfortranarray(floats),
        np.repeat(floats, 2, axis=2)[..., ::2],
        (pcm[0], floats[1]),
        ([*pcm[0, :3], *floats[0, 3:]], floats[1].tolist()),
        ([*pcm[0].astype(">i2")], [*np.repeat(floats[1], 2, axis=1)[:, ::2]]),
        ([*pcm[0].astype(np.int32) << 16], [np.frombuffer(b"." + row.tobytes(), offset=1) for row in floats[1]]),
    ):
        np.testing.assert_array_equal(metric(*equivalent), expected)
    np.testing.assert_array_equal(metric(*floats.reshape(2, 3, 2, -1)), expected.reshape(3, 2))
    np.testing.assert_array_equal(metric(*floats[:, ::-1]), expected[::-1])


def test_tensors(metric, pcm):
    torch = pytest.importorskip("torch")
    floats = torch.tensor(pcm / 32768, requires_grad=True)
    for tensors in floats, floats.bfloat16(), floats.half(), torch.tensor(pcm):
        np.testing.assert_array_equal(metric(*tensors), metric(*pcm))


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_an_item_is_scored_independently(metric, pcm, threads):
    lengths = np.tile([9001, 7000, 8123, 6999, 9000, 7777], 12)
    padded = np.tile(pcm / 32768, (1, 12, 1))
    padded[:, np.arange(9001) >= lengths[:, None]] = np.nan
    ragged = [[row[:length] for row, length in zip(rows, lengths, strict=True)] for rows in padded]
    individual = [metric(ragged[0][index], ragged[1][index]) for index in range(6)]
    assert {type(value) for value in individual} == {float}
    assert metric(*ragged, threads=threads).tolist() == individual * 12
    assert metric(*padded, lengths=lengths, threads=threads).tolist() == individual * 12


@pytest.mark.parametrize(
    ("argument_index", "where", "value", "cause"),
    [
        (0, 0, np.nan, "the reference has a NaN"),
        (1, -1, np.nan, "the estimate has a NaN"),
        (0, -1, np.inf, "the reference has a NaN, infinite"),
        (1, 4000, -np.inf, "the estimate has a NaN, infinite"),
        (1, 4000, 1e200, "overflowing"),
        (0, slice(None), 0, "the reference is silent"),
    ],
)
def test_an_invalid_item_raises_or_becomes_nan(metric, pcm, argument_index, where, value, cause):
    floats = pcm / 32768
    floats[argument_index, 4, where] = value
    with pytest.raises(ValueError, match=rf"item \[4\]: .*{cause}"):
        metric(*floats)
    expected = metric(*pcm)
    expected[4] = np.nan
    np.testing.assert_array_equal(metric(*floats, on_error="nan"), expected)


def test_an_item_of_no_length_fails_independently(metric, pcm):
    scores = metric(*pcm, lengths=[9001, 0, 9001, 9001, 9001, 0], on_error="nan")
    assert np.isnan(scores).tolist() == [False, True, False, False, False, True]


@pytest.mark.parametrize(
    ("reference", "estimate", "options", "message"),
    [
        (np.ones((9000, 1)), np.ones((9000, 1)), {}, "time goes last"),
        (np.ones((9000, 2)), np.ones((9000, 2)), {}, "time goes last"),
        (np.ones((3, 9000, 6)), np.ones((3, 9000, 6)), {}, "time goes last"),
        ([np.ones((9000, 2))], [np.ones((9000, 2))], {}, "time goes last"),
        (np.ones(9000), np.ones(9001), {}, "reference has 9000 samples, but estimate has 9001"),
        ([np.ones(9), np.ones(8)], [np.ones(9), np.ones(7)], {}, "reference[1] has 8 samples"),
        (np.ones((2, 900)), np.ones((3, 900)), {}, "shape (2,), but estimate is a batch of shape (3,)"),
        (np.ones(900), np.ones((1, 900)), {}, "one signal"),
        ([], [], {}, "reference is empty"),
        ("a.wav", "b.wav", {}, "array of samples, not str"),
        ([np.ones(9), None], [np.ones(9)] * 2, {}, "reference[1] must be an array"),
        (np.ones(900, complex), np.ones(900), {}, "not complex128"),
        (np.ones(900, np.uint8), np.ones(900), {}, "not uint8"),
        (np.ones((2, 900)), np.ones((2, 900)), {"lengths": [900, 901]}, "lengths[1] is 901"),
        (np.ones((2, 900)), np.ones((2, 900)), {"lengths": [1.0, 0.5]}, "whole numbers"),
        (np.ones(900), np.ones(900), {"on_error": "skip"}, "on_error must be"),
        (np.ones(900), np.ones(900), {"threads": 0}, "threads must be"),
    ],
)
def test_invalid_input_raises_with_its_cause(metric, reference, estimate, options, message):
    with pytest.raises(FfasError, match=re.escape(message)):
        metric(reference, estimate, **options)


def test_working_memory_is_under_three_times_the_longest_pair(metric):
    pair = np.random.default_rng(0).integers(-999, 999, (2, 3, 1_000_000), np.int16)
    metric(*pair[:, 0, :16_000])
    tracemalloc.start()
    metric(*pair, threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * pair[:, 0].nbytes
