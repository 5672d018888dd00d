from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pesq as package
import pytest
import soundfile
import soxr

from ffas_fast.audio.pesq import pesq
from ffas_fast.audio.pesq_long import pesq_segments
from ffas_fast.errors import InputError


def make_bursts(count, rate=16000, seconds=0.3):
    """Noise, then silence as long, `count` times; and the same with a little noise all through."""
    rng = np.random.default_rng(0)
    sounds = rng.normal(0, 0.1, (count, round(seconds * rate)))
    reference = np.hstack([sounds, np.zeros_like(sounds)]).ravel()
    return reference, reference + rng.normal(0, 0.01, len(reference))


@pytest.fixture(scope="module")
def speech(data):
    names = ["p232_052.wav", "p232_014.wav", "p232_170.wav"]
    return [[soundfile.read(data / "voicebank" / kind / name)[0] for name in names] for kind in ("clean", "noisy")]


@pytest.mark.parametrize(
    ("rate", "mode", "package_mode"), [(16000, None, "wb"), (16000, "nb", "nb"), (8000, None, "nb")]
)
def test_equals_the_package_on_speech(speech, rate, mode, package_mode):
    clean, noisy = ([soxr.resample(signal, 16000, rate) for signal in clips] for clips in speech)
    expected = [package.pesq(rate, *pair, package_mode) for pair in zip(clean, noisy, strict=True)]
    assert pesq(clean, noisy, rate, mode=mode, threads=2).tolist() == expected
    assert pesq(clean[::-1], noisy[::-1], rate, mode=mode, threads=1).tolist() == expected[::-1]


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16, np.int32])
def test_equals_the_package_for_each_dtype(dtype):
    pair = [(20000 * signal).astype(dtype) for signal in make_bursts(2)]
    score = pesq(*pair, 16000)
    assert type(score) is float
    assert score == package.pesq(16000, *pair)


def test_padding_is_ignored_and_the_batch_shape_kept():
    reference, estimate = make_bursts(2)
    padded = [np.stack([signal, signal])[:, None] for signal in (reference, estimate)]
    padded[1][1, 0, 12000:] = np.nan
    assert pesq(*padded, 16000, lengths=[19200, 12000]).tolist() == [
        [package.pesq(16000, reference, estimate)],
        [package.pesq(16000, reference[:12000], estimate[:12000])],
    ]


def test_threads_can_call_at_once():
    pairs = [make_bursts(count, 8000) for count in (1, 2, 3)] * 2
    with ThreadPoolExecutor(3) as pool:
        scores = list(pool.map(lambda pair: pesq(*pair, 8000), pairs))
    assert scores == [package.pesq(8000, *pair, "nb") for pair in pairs]


VALID_PAIR = make_bursts(1)
CLICK = np.where(np.arange(9600) // 800 == 6, VALID_PAIR[1], 0)


@pytest.mark.parametrize(
    ("reference", "estimate", "cause"),
    [
        (*make_bursts(52), "too many utterances"),
        (*make_bursts(60), "too many utterances"),
        (*make_bursts(1, seconds=61), "lasts 122 s.*pesq_segments"),
        (VALID_PAIR[0][:3999], VALID_PAIR[1][:3999], "shorter than 0.25 s"),
        (0 * VALID_PAIR[0], VALID_PAIR[1], "reference is silent"),
        (0 * VALID_PAIR[0], 0 * VALID_PAIR[1], "reference is silent"),
        (VALID_PAIR[0], 0 * VALID_PAIR[1], "estimate is silent"),
        (VALID_PAIR[0], 1e-35 * VALID_PAIR[1], "too faint"),
        (np.append(VALID_PAIR[0][1:], np.nan), VALID_PAIR[1], "reference has a NaN or infinite"),
        (VALID_PAIR[0], np.append(VALID_PAIR[1][1:], -np.inf), "estimate has a NaN or infinite"),
        (CLICK, CLICK, "no utterance"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_an_invalid_item_raises_or_becomes_nan(reference, estimate, cause):
    batch = [VALID_PAIR[0], reference], [VALID_PAIR[1], estimate]
    with pytest.raises(InputError, match=rf"item \[1\].*{cause}"):
        pesq(*batch, 16000)
    np.testing.assert_equal(pesq(*batch, 16000, on_error="nan"), [package.pesq(16000, *VALID_PAIR), np.nan])


def test_the_minimum_length_and_the_maximum_utterance_count_are_scored():
    for rate, mode, pair in [
        (16000, "wb", [signal[:4000] for signal in VALID_PAIR]),
        (8000, "nb", make_bursts(49, 8000)),
    ]:
        assert pesq(*pair, rate) == package.pesq(rate, *pair, mode)


@pytest.mark.parametrize(
    ("rate", "options", "message"),
    [
        (44100, {}, "8000 or 16000, not 44100"),
        (8000, {"mode": "wb"}, "wideband PESQ needs"),
        (16000, {"mode": "WB"}, "mode must be"),
        (16000, {"on_error": "skip"}, "on_error must be"),
        (16000, {"threads": 0}, "threads must be"),
    ],
)
@pytest.mark.parametrize("function", [pesq, pesq_segments])
def test_invalid_settings(function, rate, options, message):
    with pytest.raises(InputError, match=message):
        function(*VALID_PAIR, rate, **options)


@pytest.mark.parametrize("channels", [1, 2])
def test_time_goes_last(channels):
    with pytest.raises(InputError, match="time goes last"):
        pesq(*(np.tile(signal[:, None], channels) for signal in VALID_PAIR), 16000)


def test_segments_are_cut_at_pauses_and_scored_by_the_package():
    reference, estimate = (signal[:-77] for signal in make_bursts(60, 8000))
    result = pesq_segments(reference, estimate, 8000)
    lengths = result.stops - result.starts
    assert [*result.starts, len(reference)] == [0, *result.stops]
    assert 7.4 * 8000 < lengths.min() <= lengths.max() <= 15 * 8000
    assert not any(reference[cut - 400 : cut + 400].any() for cut in result.starts[1:])
    last = slice(result.starts[-1], None)
    assert result.scores[-1] == package.pesq(8000, reference[last], estimate[last], "nb")
    assert result.mean == pytest.approx(result.scores @ lengths / len(reference))


def test_a_short_recording_is_one_segment():
    assert pesq_segments(*VALID_PAIR, 16000).mean == pytest.approx(package.pesq(16000, *VALID_PAIR))


@pytest.mark.parametrize("room_noise", [0, 1e-4])
def test_a_long_pause_is_left_out_but_lost_speech_is_not(room_noise):
    pause = np.random.default_rng(1).normal(0, room_noise, 5 * 8000)
    reference, estimate = (np.concatenate([signal, pause, signal]) for signal in make_bursts(3, 8000))
    result = pesq_segments(reference, estimate, 8000, max_seconds=2)
    assert np.isnan(result.scores[1:-1]).any()
    assert np.nanmin(result.scores) <= result.mean <= np.nanmax(result.scores)
    assert not result.failures

    is_in_pause = np.arange(len(estimate)) == result.starts[np.isnan(result.scores)][0] + 4000
    with pytest.raises(InputError, match="estimate has a NaN"):
        pesq_segments(reference, np.where(is_in_pause, np.nan, estimate), 8000, max_seconds=2)

    estimate[: result.stops[0]] = 0
    with pytest.raises(InputError, match=r"from 0\.00 s to .* the estimate is silent"):
        pesq_segments(reference, estimate, 8000, max_seconds=2)
    result = pesq_segments(reference, estimate, 8000, max_seconds=2, on_error="nan")
    assert np.isnan(result.mean)
    assert result.failures == {0: "the estimate is silent"}


@pytest.mark.parametrize(
    ("pair", "options", "message"),
    [
        ([np.zeros(100_000)] * 2, {"max_seconds": 2}, "reference is silent"),
        ([signal[:100] for signal in VALID_PAIR], {}, "shorter than"),
        ([np.stack(VALID_PAIR)] * 2, {}, "takes one recording"),
        (VALID_PAIR, {"max_seconds": 30}, "max_seconds must be"),
    ],
)
def test_invalid_input_for_segments(pair, options, message):
    with pytest.raises(InputError, match=message):
        pesq_segments(*pair, 16000, **options)
