"""Our utterance count against the one that the installed package makes."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import soundfile
import soxr

from ffas_fast.audio.pesq_limits import ALWAYS_SAFE_SECONDS, MAX_UTTERANCES, estimate_utterance_count

# Loaded ahead of the package, this replaces the step that would overrun. It lets the package's own
# counter write to a large buffer, records the result, and reports no utterances so that the call ends.
PROBE = """
#include <string.h>
long count;
int (*counter)(void *, void *, void *);
void utterance_locate(void *reference, void *estimate, long *state, void *scratch) {
    static long buffer[10000];
    memcpy(buffer, state, 5 * sizeof(long));
    count = counter(reference, estimate, buffer);
    state[0] = 0;
}
"""
DRIVER = """
import ctypes, sys
probe = ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
import numpy, pesq
counter = ctypes.CDLL(pesq.cypesq.__file__).id_searchwindows
ctypes.c_void_p.in_dll(probe, "counter").value = ctypes.cast(counter, ctypes.c_void_p).value
signal = numpy.load(sys.argv[2])
pesq.pesq(int(sys.argv[3]), signal, signal, sys.argv[4], pesq.PesqError.RETURN_VALUES)
print(ctypes.c_long.in_dll(probe, "count").value)
"""


@pytest.fixture(scope="module")
def count_utterances(tmp_path_factory):
    """The package's count and ours, for a 16 kHz signal taken to `rate`."""
    if sys.platform != "linux" or not shutil.which("cc"):
        pytest.skip("reading the package's count needs Linux and a C compiler")
    directory = tmp_path_factory.mktemp("probe")
    probe, saved = directory / "probe.so", directory / "signal.npy"
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", probe], input=PROBE, text=True, check=True)

    def count_utterances(signal, rate, mode):
        signal = soxr.resample(signal, 16000, rate).astype(np.float32)
        np.save(saved, signal)
        actual = subprocess.check_output([sys.executable, "-c", DRIVER, probe, saved, str(rate), mode])
        return json.loads(actual), estimate_utterance_count(signal, rate, mode)

    return count_utterances


def make_bursts(count, sound, pause, *, frequency=None, spread_db=0, background=0.0):
    rng = np.random.default_rng(0)
    time = np.arange(round(sound * 16000)) / 16000
    sounds = np.sin(2 * np.pi * frequency * time) if frequency else rng.normal(size=(count, len(time)))
    sounds = sounds * 10 ** (-rng.uniform(0, spread_db, (count, 1)) / 20)
    signal = np.pad(sounds, ((0, 0), (0, round(pause * 16000)))).ravel()
    return signal + rng.normal(0, background, len(signal))


def read_speech(data, speaker, seconds):
    clips = [soundfile.read(path)[0] for path in sorted((data / "speech").glob(f"{speaker}*.flac"))]
    return np.resize(np.concatenate(clips), seconds * 16000)


@pytest.mark.parametrize(
    ("rate", "mode", "sound", "pause", "options"),
    [
        (16000, "wb", 0.3, 0.3, {}),
        (16000, "wb", 0.19, 0.22, {}),
        (16000, "nb", 0.25, 0.25, {"background": 0.3}),
        (8000, "nb", 0.25, 0.25, {"spread_db": 30}),
        (8000, "nb", 0.25, 0.3, {"frequency": 200, "background": 1e-3}),
    ],
)
def test_bursts_that_overrun_are_rejected(count_utterances, rate, mode, sound, pause, options):
    actual, estimated = count_utterances(make_bursts(52, sound, pause, **options), rate, mode)
    assert estimated >= actual > MAX_UTTERANCES


def test_the_densest_bursts_do_not_overrun_in_the_time_taken_as_safe(count_utterances):
    actual, _ = count_utterances(make_bursts(60, 0.185, 0.215)[: ALWAYS_SAFE_SECONDS * 16000], 16000, "wb")
    assert 40 < actual <= MAX_UTTERANCES


@pytest.mark.parametrize(
    ("speaker", "snr_db", "rate", "mode"),
    [(2414, np.inf, 16000, "wb"), (2033, 20, 8000, "nb"), (1688, 5, 16000, "nb"), (3331, 0, 8000, "nb")],
)
def test_a_minute_of_speech_is_accepted(count_utterances, data, speaker, snr_db, rate, mode):
    speech = read_speech(data, speaker, 60)
    noise = np.resize(soundfile.read(data / "noise" / "exercise_bike.wav")[0], len(speech))
    actual, estimated = count_utterances(speech + noise * speech.std() / noise.std() * 10 ** (-snr_db / 20), rate, mode)
    assert 10 < actual <= estimated <= MAX_UTTERANCES


@pytest.mark.parametrize(
    ("order", "noise_start", "snr_db", "min_count"),
    [("8472509613", 73167, 5, 46), ("7213594806", 650708, 10, MAX_UTTERANCES + 1)],
    ids=["near the limit", "past it"],
)
def test_the_estimate_bounds_the_count_of_noisy_disfluent_speech(
    count_utterances, data, order, noise_start, snr_db, min_count
):
    clips = [soundfile.read(data / "speech" / f"2414-128291-000{digit}.flac")[0] for digit in order]
    speech = np.resize(np.concatenate(clips), 60 * 16000)
    noise = np.resize(np.roll(soundfile.read(data / "noise" / "doing_the_dishes.wav")[0], noise_start), len(speech))
    actual, estimated = count_utterances(
        speech + noise * speech.std() / noise.std() * 10 ** (-snr_db / 20), 16000, "nb"
    )
    assert estimated >= actual >= min_count


def test_two_minutes_of_disfluent_speech_are_rejected(count_utterances, data):
    actual, estimated = count_utterances(read_speech(data, 2414, 120), 8000, "nb")
    assert estimated >= actual > MAX_UTTERANCES


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("level", [0, 1])
def test_a_constant_signal(level):
    assert estimate_utterance_count(np.full(160_000, level, np.float32), 8000, "nb") == 0
