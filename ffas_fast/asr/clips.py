"""Users' clips validated, and prepared for a model on other threads."""

from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ffas_fast.asr.windows import Window
from ffas_fast.batch.audio import Audio, Signals, format_item_index, validate_signals
from ffas_fast.batch.resample import resample
from ffas_fast.batch.threads import resolve_thread_count, run_chunks, split_by_cost
from ffas_fast.errors import InputError

# Far above any PCM scale, and far enough below float32's limit for a clip's variance to be finite.
_MAX_AMPLITUDE = 1e12
VARIANCE_FLOOR = 1e-7  # that of transformers' feature extractor
# Fewer samples do not justify a thread.
_SAMPLES_PER_THREAD = 1 << 20
# More threads only take the GIL from the one that drives the GPU.
_MAX_THREADS = 16


def validate_clips(audio: Audio, lengths: ArrayLike | None) -> Signals:
    clips = validate_signals(audio, "audio", lengths)
    if any(size != 1 for size in clips.shape[1:]):
        raise InputError(
            f"audio is a batch of shape {clips.shape}, with several channels per clip: pick one or mix them"
        )
    peaks = np.empty(len(clips.lengths))

    def measure_peaks(chunk: slice) -> None:
        for index in range(chunk.start, chunk.stop):
            row = clips.rows[index][: clips.lengths[index]]
            peaks[index] = max(float(row.max(initial=0)), -float(row.min(initial=0)))

    threads = _count_threads(int(clips.lengths.sum()))
    chunks = [slice(0, len(peaks))]
    if threads > 1:
        chunks = split_by_cost(clips.lengths, threads, min_cost=_SAMPLES_PER_THREAD, max_cost=1 << 30)
    run_chunks(measure_peaks, chunks, threads)
    if not (usable := peaks <= _MAX_AMPLITUDE).all():
        index = int(usable.argmin())
        cause = f"samples beyond {_MAX_AMPLITUDE:g}" if np.isfinite(peaks[index]) else "NaN or infinite samples"
        raise InputError(f"audio{format_item_index(index, clips.shape)} has {cause}")
    return clips


def read_window(clips: Signals, window: Window, from_rate: int, to_rate: int) -> NDArray[np.float32]:
    """One window as float32 at `to_rate`. The rest of its clip is not converted or resampled."""
    part = Signals([clips.rows[window.clip][window.start : window.stop]], np.array([window.size]), ())
    return resample(part.get_samples(0, np.float32), from_rate, to_rate)


def normalize_waveform(samples: NDArray[np.float32]) -> NDArray[np.float32]:
    """A copy with zero mean and unit variance."""
    samples = samples - samples.mean()
    samples /= np.sqrt(np.square(samples).mean() + VARIANCE_FLOOR)
    return samples


def read_windows(
    clips: Signals, windows: Sequence[Window], from_rate: int, to_rate: int, lookahead: float
) -> Generator[NDArray[np.float32], None, None]:
    """Each window's samples. Other threads resample the next `lookahead` samples meanwhile."""
    read = partial(read_window, clips, from_rate=from_rate, to_rate=to_rate)
    threads = 1 if from_rate == to_rate else _count_threads(sum(window.size for window in windows))
    if threads == 1:
        yield from map(read, windows)
        return
    pool = ThreadPoolExecutor(threads, thread_name_prefix="ffas_fast")
    futures: deque[tuple[int, Future[NDArray[np.float32]]]] = deque()
    sample_count = 0
    try:
        for window in windows:
            futures.append((window.size, pool.submit(read, window)))
            sample_count += window.size
            while sample_count > lookahead and len(futures) > threads:
                size, future = futures.popleft()
                sample_count -= size
                yield future.result()
        while futures:
            yield futures.popleft()[1].result()
    finally:
        pool.shutdown(cancel_futures=True)


def _count_threads(sample_count: int) -> int:
    return min(resolve_thread_count(None), _MAX_THREADS, max(sample_count // _SAMPLES_PER_THREAD, 1))


def build_overflow_error(clips: Signals, clip: int, precision: str) -> InputError:
    return InputError(
        f"audio{format_item_index(clip, clips.shape)} makes the model's output NaN or infinite in "
        f"{precision}: check the checkpoint, or use a precision with a wider range"
    )
