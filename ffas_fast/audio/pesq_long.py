"""PESQ of a long recording, in segments cut at the reference's pauses."""

from dataclasses import dataclass
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from ffas_fast.audio.pesq import NO_SPEECH, SILENT_REFERENCE, Mode, measure_pesq, validate_mode
from ffas_fast.audio.pesq_limits import ALWAYS_SAFE_SECONDS
from ffas_fast.audio.scores import OnError, check_on_error
from ffas_fast.batch.audio import Audio, Signals, validate_audio_pairs, validate_sample_rate, validate_signals
from ffas_fast.errors import InputError

_NO_SPEECH_CAUSES = NO_SPEECH, SILENT_REFERENCE
_MIN_SECONDS = 2
_FRAMES_PER_SECOND = 50
_PAUSE_FRAMES = 10
_SPEECH_RANGE = 1e-4
"""A segment holds no speech if its loudest moment is this far (40 dB) below the recording's loudest."""


@dataclass(frozen=True)
class PesqSegments:
    """A recording's segments in order. Each runs from sample `starts[i]` up to `stops[i]`."""

    mean: float
    """Over the segments with speech, weighted by length. NaN if one of them failed."""
    scores: NDArray[np.float64]
    """NaN for a segment that failed or has no speech."""
    starts: NDArray[np.int64]
    stops: NDArray[np.int64]
    failures: dict[int, str]
    """By segment, why it could not be scored."""


def pesq_segments(
    reference: Audio,
    estimate: Audio,
    sample_rate: int,
    *,
    mode: Mode | None = None,
    max_seconds: float = 15,
    on_error: OnError = "raise",
    threads: int | None = None,
) -> PesqSegments:
    """PESQ of one recording of any length, in segments of at most `max_seconds` (2 to 18).

    Both signals are cut at the same samples, so they must be aligned. The mean is not the PESQ of the
    whole: compare it only with means made the same way. The other arguments are those of `pesq`.

    The cuts are at the reference's quietest 0.2 s stretches, and leave segments of half to all of `max_seconds`; 18 s
    cannot hold 50 utterances. The mean is weighted by length. One 81 s recording scores 1.83 whole and 2.05 in
    segments.

    A segment has NaN and stays out of the mean if the package finds no utterance in it, or its reference stays 40 dB
    below the recording's loudest moment. Any other failure is an error; with `on_error="nan"` it is listed in
    `failures`, and the mean is NaN.

    >>> time = np.arange(5 * 8000) / 8000
    >>> beeps = np.sin(2 * np.pi * 440 * time) * (time % 1 < 0.5)
    >>> segments = pesq_segments(beeps, beeps, 8000, max_seconds=4)
    >>> len(segments.scores), round(segments.mean, 2)
    (2, 4.55)
    """
    check_on_error(on_error)
    rate = validate_sample_rate(sample_rate)
    validate_mode(mode, rate)
    if not (isinstance(max_seconds, Real) and _MIN_SECONDS <= float(max_seconds) <= ALWAYS_SAFE_SECONDS):
        raise InputError(f"max_seconds must be from {_MIN_SECONDS} to {ALWAYS_SAFE_SECONDS}, not {max_seconds!r}")
    recording = validate_audio_pairs(reference, estimate)
    if len(recording) != 1:
        raise InputError(f"pesq_segments takes one recording, but reference is a batch of shape {recording.shape}")
    if recording.lengths[0] == 0:
        raise InputError("reference is empty")
    frame = rate // _FRAMES_PER_SECOND
    energies = _compute_energies(recording.reference, frame)
    boundaries = _find_boundaries(energies, int(max_seconds * _FRAMES_PER_SECOND))
    edges = np.minimum(boundaries * frame, recording.lengths[0])
    energies[np.isinf(_compute_energies(recording.estimate, frame))] = (
        np.inf
    )  # a non-finite sample fails, even in a pause
    speech_indices = np.flatnonzero(_has_speech(np.maximum.reduceat(energies, boundaries[:-1]))).tolist()

    references, estimates = (
        [signals.rows[0][edges[index] : edges[index + 1]] for index in speech_indices]
        for signals in (recording.reference, recording.estimate)
    )
    measured = measure_pesq(validate_audio_pairs(references, estimates), rate, mode=mode, threads=threads)
    scores = np.full(len(edges) - 1, np.nan)
    scores[speech_indices] = measured.values
    failures = {speech_indices[index]: cause for index, cause in measured.failures.items()}
    scored = ~np.isnan(scores)
    if scored.any():  # a long pause is then no failure
        failures = {index: cause for index, cause in failures.items() if cause not in _NO_SPEECH_CAUSES}
    if failures and on_error == "raise":
        index = min(failures)
        raise InputError(
            f"PESQ cannot score the segment from {edges[index] / rate:.2f} s to "
            f"{edges[index + 1] / rate:.2f} s: {failures[index]}"
        )
    mean = np.nan if failures else np.average(scores[scored], weights=np.diff(edges)[scored])
    return PesqSegments(float(mean), scores, edges[:-1], edges[1:].copy(), failures)


def _compute_energies(recording: Signals, frame: int) -> NDArray[np.float64]:
    """The energy of the 0.2 s around each frame, less any DC offset. Infinite near a NaN or infinity."""
    row, step, blocks = recording.rows[0], 1024 * frame, []
    for start in range(0, len(row), step):
        samples = validate_signals(row[start : start + step], "reference").get_samples(0)
        with np.errstate(invalid="ignore", over="ignore"):
            blocks.append(np.pad(samples, (0, -len(samples) % frame), "edge").reshape(-1, frame).var(axis=1))
    frame_energies = np.concatenate(blocks)
    sums = np.convolve(frame_energies, np.ones(_PAUSE_FRAMES))[_PAUSE_FRAMES // 2 - 1 :][: len(frame_energies)]
    return np.where(np.isnan(sums), np.inf, sums)


def _find_boundaries(energies: NDArray[np.float64], max_frames: int) -> NDArray[np.int64]:
    """Frames that bound segments of half to all of `max_frames` frames, each at the lowest-energy frame in range."""
    boundaries, end = [0], len(energies)
    while end - boundaries[-1] > max_frames:
        first, last = boundaries[-1] + max_frames // 2, min(boundaries[-1] + max_frames, end - max_frames // 2)
        boundaries.append(last - int(np.argmin(energies[first : last + 1][::-1])))
    return np.array([*boundaries, end])


def _has_speech(peaks: NDArray[np.float64]) -> NDArray[np.bool_]:
    """PESQ raises every segment to one level, so it would score the room noise of a long pause as speech."""
    finite = np.where(np.isfinite(peaks), peaks, 0)
    return np.asarray(peaks >= _SPEECH_RANGE * finite.max())
