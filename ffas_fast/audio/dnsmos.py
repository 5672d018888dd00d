"""DNSMOS (Reddy et al. 2021, 2022): listeners' ratings of speech, predicted without a reference.

A clip's score is the mean over windows of 9.01 s that start a second apart. Zero padding reaches only four frames
into a window by the first pooling, so the activations up to there are computed once for a run of overlapping
windows, and again for each window's two edges.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ffas_fast.audio.dnsmos_networks import HOP, SAMPLE_RATE, Networks, load_networks
from ffas_fast.audio.metric_group import Batch
from ffas_fast.audio.scores import OnError, Score, Scores, check_on_error
from ffas_fast.batch.audio import Audio, Signals, as_floats, ensure_readable, validate_sample_rate, validate_signals
from ffas_fast.batch.resample import resample
from ffas_fast.batch.threads import resolve_thread_count, run_chunks
from ffas_fast.errors import InputError
from ffas_fast.kernels.audio import Singles

_WINDOW_SECONDS = 9.01
_WINDOW_FRAMES, _FRAMES_PER_SECOND, _EDGE_FRAMES = 900, 100, 4
_WINDOW_SAMPLES = (_WINDOW_FRAMES + 1) * HOP
_CHUNK_FRAMES = 224
"""The frames of a run in one thread task. It is constant, because rounding depends on the chunk boundaries."""
_MAX_WINDOWS_PER_RUN = 64
"""This bounds the shared activations to 37 MB."""
# Resampling, decoding and enhancement all overshoot full scale a little.
_MAX_PEAK = 2.0
_PEAK_OF_24_BITS_IN_INT32, _STEP_OF_16_BITS = 2.0**-8, 2.0**-15


class Dnsmos(NamedTuple):
    """Predicted mean opinion scores, from about 1 to 5."""

    sig: Score
    """The quality of the speech, by ITU-T P.835."""
    bak: Score
    """How little the background intrudes."""
    ovrl: Score
    """Overall quality."""
    p808: Score
    """Overall quality by ITU-T P.808, from another network."""


def dnsmos(
    audio: Audio,
    sample_rate: int,
    *,
    personalized: bool = False,
    skip_windows: bool = False,
    lengths: ArrayLike | None = None,
    on_error: OnError = "raise",
    threads: int | None = None,
) -> Dnsmos:
    """DNSMOS, with the networks of Microsoft's `speechmos` package. Needs the `dnsmos` extra.

    Args:
        audio: `(..., time)` or a list of signals. Scores depend on level: full scale is 1 for floats, and the
            type's range for PCM.
        sample_rate: 16000.
        personalized: Use the P.835 network that counts other talkers as noise.
        skip_windows: Omit the windows that `speechmos` omits, to reproduce its score of a clip of 17 s or more.
        lengths: The true length of each item of a padded batch.
        on_error: `"nan"` gives NaN for an item that cannot be scored, and scores the rest.
        threads: `None` uses the cores that this process may use.

    Returns:
        Four floats for one signal, or four arrays of the batch's shape.

    `sig`, `bak` and `ovrl` predict ratings by ITU-T P.835 (Reddy et al. 2022), and `p808` by P.808 (Reddy et al. 2021).
    The weights come with the extra, so nothing is downloaded later. The networks run on the CPU.

    As in the original, a short clip is doubled until it lasts 9.01 s, and a score is the mean over windows of that
    length, a second apart. A rounding error makes the original omit some windows, such as those that start from 7 to
    23 s, so that it ignores the audio from 15 to 24 s. Here they count. Scores of clips under 17 s are the original's.

    An item fails if it is silent, has a NaN or lasts under 20 ms. Since scores depend on level, it also fails if its
    peak is above 2 or within one step of 16-bit audio, or if it is 16- or 24-bit samples held in int32.
    """
    check_on_error(on_error)
    clips = validate_signals(audio, "audio", lengths)
    if validate_sample_rate(sample_rate) != SAMPLE_RATE:
        raise InputError(f"DNSMOS needs a sample_rate of {SAMPLE_RATE}, not {sample_rate}: resample the audio")
    scores = measure_dnsmos(clips, sample_rate, personalized=personalized, skip_windows=skip_windows, threads=threads)
    return Dnsmos(*(metric_scores.to_result("DNSMOS", clips.shape, on_error) for metric_scores in scores))


def compute_metric_group(batch: Batch, names: Sequence[str]) -> dict[str, Scores]:
    scores = measure_dnsmos(batch.pairs.estimate, batch.sample_rate, personalized=False, threads=batch.threads)
    return {f"dnsmos_{name}": metric_scores for name, metric_scores in zip(Dnsmos._fields, scores, strict=True)}


def measure_dnsmos(
    clips: Signals, sample_rate: int, *, personalized: bool, skip_windows: bool = False, threads: int | None
) -> list[Scores]:
    """The scores in the order of `Dnsmos`. Audio at another rate is checked, then resampled."""
    sample_rate = validate_sample_rate(sample_rate)
    threads, models = resolve_thread_count(threads), load_networks(bool(personalized))
    values = np.empty((len(Dnsmos._fields), len(clips)))
    failures: dict[int, str] = {}

    def measure(index: int) -> None:
        clip = clips.rows[index][: clips.lengths[index]]
        if cause := _find_failure_cause(clip, sample_rate):
            failures[index] = cause
            return
        if sample_rate != SAMPLE_RATE:
            clip = _resample_clip(clip, sample_rate)
        runs = _group_runs(_list_window_starts(len(clip), skip_windows))
        by_run = [_score_run(clip, run, models, max(threads // len(clips), 1)) for run in runs]
        values[:, index] = np.concatenate(by_run).mean(axis=0)

    run_chunks(measure, np.argsort(-clips.lengths, kind="stable").tolist(), threads)
    return [Scores.from_values(row, failures) for row in values]


def _find_failure_cause(clip: NDArray[Any], sample_rate: int) -> str | None:
    """Return why `clip` cannot be scored, or None."""
    if len(clip) * SAMPLE_RATE < 2 * HOP * sample_rate:
        return "the audio is shorter than one frame of 20 ms"
    peak = np.abs(as_floats(np.array([clip.min(), clip.max()]), np.float64)).max()
    if not np.isfinite(peak):
        return "the audio has a NaN or infinite sample"
    if not peak:
        return "the audio is silent"
    if peak > _MAX_PEAK:
        return (
            f"the audio peaks at {peak:.5g}, but the scores depend on level and full scale is 1; bring it to that "
            "scale, as by dividing 16-bit samples by 32768 when they become floats"
        )
    if clip.dtype.kind == "i" and clip.itemsize == 4 and peak <= _PEAK_OF_24_BITS_IN_INT32:
        bits = 16 if peak <= _STEP_OF_16_BITS / 2 else 24
        return (
            f"the audio seems to hold {bits}-bit samples in int32, whose full scale is 2**31; multiply them by "
            f"{2 ** (32 - bits)}"
        )
    if peak <= _STEP_OF_16_BITS:
        return (
            f"the audio peaks at {peak:.2g}, but the scores depend on level and full scale is 1; it is silent, or "
            "was divided by 32768 twice"
        )
    return None


def _resample_clip(clip: NDArray[Any], sample_rate: int) -> Singles:
    """The length is rounded up, as by librosa. Scores of a short clip depend on where its copies join."""
    samples = resample(as_floats(ensure_readable(clip)), sample_rate, SAMPLE_RATE)
    return np.pad(samples, (0, math.ceil(len(clip) * SAMPLE_RATE / sample_rate) - len(samples)))


def _list_window_starts(length: int, skip_windows: bool) -> list[int]:
    """The second at which each window starts, in the clip doubled until it fills one."""
    is_repeated = length < _WINDOW_SAMPLES
    while length < _WINDOW_SAMPLES:
        length *= 2
    seconds = range(int(length // SAMPLE_RATE - _WINDOW_SECONDS) + 1)
    if not (skip_windows or is_repeated):
        return list(seconds)
    # Microsoft's script drops the windows that this rounding makes a sample short. In a repeated clip the first window
    # already covers every sample, so the published score stands.
    return [
        start
        for start in seconds
        if int((start + _WINDOW_SECONDS) * SAMPLE_RATE) - start * SAMPLE_RATE >= _WINDOW_SAMPLES
    ]


def _group_runs(starts: list[int]) -> list[range]:
    """Consecutive windows, in runs of bounded length."""
    runs = [range(starts[0], starts[0] + 1)]
    for start in starts[1:]:
        if start == runs[-1].stop and len(runs[-1]) < _MAX_WINDOWS_PER_RUN:
            runs[-1] = range(runs[-1].start, start + 1)
        else:
            runs.append(range(start, start + 1))
    return runs


def _score_run(clip: NDArray[Any], run: range, models: Networks, threads: int) -> list[list[float]]:
    """Each window's four scores."""
    frames = (len(run) - 1) * _FRAMES_PER_SECOND + _WINDOW_FRAMES
    first, count = run.start * SAMPLE_RATE, (frames + 1) * HOP
    samples = np.resize(as_floats(ensure_readable(clip)), first + count) if len(clip) < _WINDOW_SAMPLES else clip
    samples = as_floats(ensure_readable(samples[first : first + count]))
    activations = partial(_compute_activations, models, samples)

    def compute_chunk(start: int) -> Singles:
        return activations(range(start, min(start + _CHUNK_FRAMES, frames - _EDGE_FRAMES)), range(frames))

    inner = np.concatenate(
        run_chunks(compute_chunk, range(_EDGE_FRAMES, frames - _EDGE_FRAMES, _CHUNK_FRAMES), threads), 1
    )

    def score_window(start: int) -> list[float]:
        window = range(start, start + _WINDOW_FRAMES)
        parts = (
            activations(window[:_EDGE_FRAMES], window),
            inner[:, start // 2 : window.stop // 2 - _EDGE_FRAMES],
            activations(window[-_EDGE_FRAMES:], window),
        )
        return [
            *models.predict_p835(np.concatenate(parts, 1)),
            models.predict_p808(samples[start * HOP :][:_WINDOW_SAMPLES]),
        ]

    return run_chunks(score_window, range(0, len(run) * _FRAMES_PER_SECOND, _FRAMES_PER_SECOND), threads)


def _compute_activations(models: Networks, samples: Singles, output_frames: range, input_frames: range) -> Singles:
    """The pooled activations of `output_frames`, when the network receives `input_frames`."""
    start, stop = (
        max(output_frames.start - _EDGE_FRAMES, input_frames.start),
        min(output_frames.stop + _EDGE_FRAMES, input_frames.stop),
    )
    pooled = models.compute_activations(samples[start * HOP : (stop + 1) * HOP])
    return pooled[:, (output_frames.start - start) // 2 : (output_frames.stop - start) // 2]
