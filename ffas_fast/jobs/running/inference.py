"""Calling a transcriber so that an error on one clip fails only that clip."""

from collections.abc import Callable, Iterable, Sequence
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ffas_fast.batch.audio import as_floats
from ffas_fast.batch.resample import resample
from ffas_fast.errors import FfasError, InputError, InputTypeError

type Transcriber = Callable[[Any, int], Sequence[str]]


class Transcript(NamedTuple):
    text: str = ""
    seconds: float = 0.0
    """The clip's share, by length, of the call that transcribed it."""
    error: Exception | None = None
    """What the transcriber raised on this clip alone."""


class Waveform(NamedTuple):
    samples: NDArray[Any]
    sample_rate: int


def prepare_waveform(transcriber: Transcriber, samples: NDArray[Any], sample_rate: int) -> Waveform:
    """Convert and resample a clip as a checkpoint would, so that the thread that drives the device need not."""
    from ffas_fast.asr.windows import MAX_UNSPLIT_SECONDS

    model_rate = _get_checkpoint_rate(transcriber)
    if model_rate is None or len(samples) > MAX_UNSPLIT_SECONDS * sample_rate:  # those are converted window by window
        return Waveform(samples, sample_rate)
    with np.errstate(over="ignore"):
        return Waveform(resample(as_floats(samples, np.float32), sample_rate, model_rate), model_rate)


def _get_checkpoint_rate(transcriber: Transcriber) -> int | None:
    from ffas_fast.asr import transcriber as models

    return transcriber.sample_rate if isinstance(transcriber, models.Transcriber) else None


def transcribe_clips(transcriber: Transcriber, clips: Sequence[NDArray[Any]], sample_rate: int) -> list[Transcript]:
    """Transcribe clips of one rate together. After an error the batch is bisected until the faulty clip is alone."""
    if _get_checkpoint_rate(transcriber):
        # A single clip is passed without a list, so that an error message gives it no index.
        audio: Any = clips if len(clips) > 1 else clips[0]
    else:
        with np.errstate(over="ignore"):
            audio = [np.array(as_floats(clip)) for clip in clips]  # a function may write to them, and then raise
    start = perf_counter()
    try:
        returned: Any = transcriber(audio, sample_rate)
    except Exception as error:
        if is_fatal(error):
            raise
        if len(clips) == 1:
            return [Transcript(error=error)]
    else:
        seconds_per_sample = (perf_counter() - start) / max(sum(map(len, clips)), 1)
        texts = _validate_texts(returned, len(clips))
        return [Transcript(text, seconds_per_sample * len(clip)) for text, clip in zip(texts, clips, strict=True)]
    del audio
    halves = clips[: len(clips) // 2], clips[len(clips) // 2 :]
    return [transcript for half in halves for transcript in transcribe_clips(transcriber, half, sample_rate)]


def is_fatal(error: Exception) -> bool:
    """Whether the fault is the model's or the machine's, so that every other clip would fail too."""
    return isinstance(error, FfasError | MemoryError) and not isinstance(error, InputError)


def _validate_texts(returned: object, clip_count: int) -> list[str]:
    texts = list(returned) if isinstance(returned, Iterable) and not isinstance(returned, str | dict) else []
    if len(texts) != clip_count or not all(isinstance(text, str) for text in texts):
        raise InputTypeError(
            f"transcriber must return one str for each clip, but for {clip_count} it returned {returned!r:.80}"
        )
    return list(map(str, texts))
