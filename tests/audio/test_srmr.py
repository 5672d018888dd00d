import json
import tracemalloc

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ffas_fast import InputError, srmr
from ffas_fast.cli import main
from ffas_fast.reference import modulation as modulation_reference
from tests.corpora import synthesise_speech

RATE = 16_000
CLIPS = np.array([np.round(2**15 * synthesise_speech(np.random.default_rng(seed), 9001)) for seed in range(4)]) / 2**15


@settings(max_examples=12)
@given(
    seed=st.integers(0, 2**32),
    rate=st.sampled_from([4000, 8000, 11_025, 16_000]),
    seconds=st.floats(0.26, 2.5),
    channels=st.integers(1, 24),
    norm=st.booleans(),
    pauses=st.booleans(),
)
@example(seed=0, rate=8000, seconds=2.56, channels=23, norm=False, pauses=False)  # the last frame reaches the end
def test_matches_the_reference_implementation(seed, rate, seconds, channels, norm, pauses):
    audio = synthesise_speech(np.random.default_rng(seed), int(seconds * rate), rate)
    if pauses:
        audio[len(audio) // 3 : len(audio) // 2] = 0
    options = {"n_cochlear_filters": channels, "norm": norm}
    assert srmr(audio, rate, **options) == pytest.approx(modulation_reference.srmr(audio, rate, **options), rel=3e-4)


# Scores of torchmetrics 1.9 on gammatone 1.0.3, with SciPy's lfilter in place of torchaudio's.
@pytest.mark.parametrize(
    ("rate", "options", "expected"),
    [
        (8000, {}, 1.86309),
        (16000, {}, 2.32053),
        (44100, {}, 2.84569),
        (48000, {}, 2.87562),
        (16000, {"norm": True}, 3.75739),
        (16000, {"norm": True, "max_cf": 128}, 2.21635),
        (22050, {"n_cochlear_filters": 9, "low_freq": 200, "min_cf": 2, "max_cf": 64}, 2.73930),
    ],
)
def test_matches_torchmetrics(rate, options, expected):
    audio = synthesise_speech(np.random.default_rng(rate), int(1.5 * rate), rate)
    assert srmr(audio, rate, **options) == pytest.approx(expected, abs=1e-3)


def test_format_level_padding_and_threads_do_not_matter():
    expected = [srmr(clip, RATE) for clip in CLIPS]
    padded = np.pad(CLIPS, ((0, 0), (0, 99)), constant_values=np.nan)
    assert srmr(padded, RATE, lengths=[9001] * 4, threads=3).tolist() == expected
    for equivalent in CLIPS.astype(np.float32), (2**15 * CLIPS).astype(">i2"), 2**15 * CLIPS, np.asfortranarray(CLIPS):
        assert srmr(equivalent, RATE).tolist() == expected


@pytest.mark.parametrize(
    ("clip", "cause"),
    [
        (np.zeros(9000), "the audio is silent"),
        (np.append(CLIPS[0], np.nan), "the audio has a NaN"),
        (CLIPS[0, :4095], "the audio is shorter than 256 ms"),
        (np.append(np.zeros(4100), CLIPS[0, :900]), "the audio is silent"),
    ],
)
def test_an_invalid_item_raises_or_becomes_nan(clip, cause):
    with pytest.raises(InputError, match=rf"item \[1\]: {cause}"):
        srmr([CLIPS[0], clip], RATE)
    np.testing.assert_array_equal(srmr([CLIPS[0], clip], RATE, on_error="nan"), [srmr(CLIPS[0], RATE), np.nan])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_cochlear_filters": 0}, "n_cochlear_filters must be"),
        ({"low_freq": 8000}, "low_freq must be"),
        ({"min_cf": "4"}, "min_cf must be a number"),
        ({"min_cf": 40, "norm": True}, "min_cf must be below max_cf"),
        ({"min_cf": 2000, "max_cf": 4000}, "lower min_cf and max_cf"),
    ],
)
def test_invalid_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        srmr(CLIPS[0], RATE, **options)


def test_working_memory_is_less_than_the_signal():
    audio = np.resize(CLIPS[0].astype(np.float32), 3_000_000)
    srmr(CLIPS[0], RATE)
    tracemalloc.start()
    srmr(audio, RATE)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < audio.nbytes


def test_without_a_reference_every_argument_is_a_system(tmp_path):
    for system, clips in ("first", CLIPS[:2]), ("second", CLIPS[2:]):
        (tmp_path / system).mkdir()
        for name, clip in zip("ab", clips, strict=True):
            soundfile.write(tmp_path / system / f"{name}.wav", clip, RATE, "FLOAT")
    directories = [str(tmp_path / "first"), f"named={tmp_path / 'second'}"]
    result = CliRunner().invoke(main, ["audio", "--no-reference", *directories, "--json"])
    means = {name: system["srmr"]["mean"] for name, system in json.loads(result.stdout)["systems"].items()}
    assert means == pytest.approx({"first": srmr(CLIPS[:2], RATE).mean(), "named": srmr(CLIPS[2:], RATE).mean()})
    for arguments, advice in (
        ([directories[0]], "--no-reference"),
        (["--no-reference", *directories, "--metrics=stoi"], "srmr"),
    ):
        result = CliRunner().invoke(main, ["audio", *arguments])
        assert result.exit_code == 2
        assert advice in result.stderr
