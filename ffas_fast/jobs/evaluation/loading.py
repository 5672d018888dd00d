"""From an item's recordings to signals of one rate and length."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ffas_fast.audio.delay import convert_delay_to_samples
from ffas_fast.batch.audio import as_floats, validate_sample_rate
from ffas_fast.errors import InputError
from ffas_fast.io.audio.decode import read_audio
from ffas_fast.jobs.evaluation.audio_inputs import Recording, Recordings
from ffas_fast.jobs.evaluation.settings import Settings
from ffas_fast.kernels.interrupts import check_cancelled

type Signal = NDArray[Any]


class Clip(NamedTuple):
    """Decoded audio: one signal, or the sources of a mixture, all of one length."""

    signals: list[Signal]
    sample_rate: int
    """0 if it is unknown."""

    @property
    def length(self) -> int:
        return len(self.signals[0])

    def cut(self, start: int, size: int) -> list[Signal]:
        return self.signals if size == self.length else [signal[start : start + size] for signal in self.signals]


class Overlap(NamedTuple):
    """Where a reference and its estimate are compared, in samples."""

    reference_start: int
    estimate_start: int
    size: int
    trimmed: int
    """The difference in length that the shift does not explain."""


def load_clip(recordings: Recordings | None, role: str, settings: Settings) -> Clip:
    """`role` is "reference", "estimate" or "mixture"."""
    if recordings is None:
        raise InputError(f"the {role} is missing: there is none with this id")
    if not isinstance(recordings, tuple):
        return _load_recording(recordings, settings)
    present = [recording for recording in recordings if recording is not None]
    if len(present) < len(recordings):
        raise InputError(f"the {role} has only {len(present)} of its {len(recordings)} sources")
    clips = [_load_recording(recording, settings) for recording in present]
    if len(shapes := {(clip.length, clip.sample_rate): None for clip in clips}) > 1:
        described = " and ".join(f"{length} samples at {rate} Hz" for length, rate in shapes)
        raise InputError(
            f"the sources of the {role} differ: {described}; if these directories are not a separation set, rename them"
        )
    return Clip([clip.signals[0] for clip in clips], clips[0].sample_rate)


def find_overlap(reference: Clip, other: Clip, role: str, max_trim: float, shift: float = 0.0) -> Overlap:
    """What is left of both once `other`, which is `shift` seconds late, is moved back."""
    rate = reference.sample_rate
    if rate != other.sample_rate:
        raise InputError(
            f"the reference is at {rate} Hz and the {role} at {other.sample_rate} Hz; "
            f"resample={min(rate, other.sample_rate)} brings both to one rate"
        )
    delay, excess = convert_delay_to_samples(shift, rate), other.length - reference.length
    # A delayed system may keep its input's length, add the whole delay to it, or do something in between.
    residual = abs(excess - min(max(excess, min(delay, 0)), max(delay, 0)))
    # A codec also pads its last frame, which is about as long as its delay.
    padding = min(max(delay, 0), residual) if excess > 0 else 0
    if advice := describe_length_mismatch(residual - padding, rate, max_trim):
        raise InputError(f"the reference has {reference.length} samples and the {role} {other.length}{advice}")
    reference_start, start = max(-delay, 0), max(delay, 0)
    size = max(min(reference.length - reference_start, other.length - start), 0)
    return Overlap(reference_start, start, size, residual)


def describe_length_mismatch(difference: int, sample_rate: int, max_trim: float) -> str | None:
    """The end of a message, if this difference in length is too large to trim."""
    if not difference or math.isinf(max_trim) or 1000 * difference <= max_trim * sample_rate:
        return None
    if not sample_rate:
        return "; trim or pad them to one length"
    gap = math.ceil(1000 * difference / sample_rate)
    return f", {gap} ms apart; if they start together, max_trim={gap} cuts the end off the longer one"


def _load_recording(recording: Recording, settings: Settings) -> Clip:
    check_cancelled()
    if isinstance(recording, str):
        samples, rate = read_audio(recording, channel=settings.channel, base_directory=settings.base_directory)
        if settings.sample_rate not in (None, rate):
            raise InputError(f"{recording} is at {rate} Hz, but sample_rate is {settings.sample_rate}")
    else:
        samples, rate = recording, settings.sample_rate or 0
    if settings.resample is None or settings.resample == rate:
        return Clip([samples], rate)
    from ffas_fast.batch.resample import resample

    floats = np.ascontiguousarray(as_floats(samples, np.float64))
    return Clip([resample(floats, validate_sample_rate(rate), settings.resample)], settings.resample)
