"""Long clips split into windows, and the tokens of overlapping windows joined again."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_UNSPLIT_SECONDS = 60
WINDOW_SECONDS = 30
OVERLAP_SECONDS = 5
_AGREEMENT_FRAMES = 11
_PAUSE_SECONDS = 0.2
_PAUSE_SEARCH_SECONDS = 10
_MIN_LAST_WINDOW_SECONDS = 5


@dataclass(frozen=True)
class Window:
    """Samples `start` to `stop` of a clip, at the clip's own rate. It begins at that clip's frame `frame`."""

    clip: int
    start: int
    stop: int
    frame: int

    @property
    def size(self) -> int:
        return self.stop - self.start


def split_clip(clip: int, length: int, sample_rate: int, frame_rate: float) -> list[Window]:
    if length <= MAX_UNSPLIT_SECONDS * sample_rate:
        return [Window(clip, 0, length, 0)]
    step = round((WINDOW_SECONDS - OVERLAP_SECONDS) * frame_rate)
    windows: list[Window] = []
    while not windows or windows[-1].stop < length:
        frame = len(windows) * step
        start = round(frame * sample_rate / frame_rate)
        windows.append(Window(clip, start, min(start + WINDOW_SECONDS * sample_rate, length), frame))
    return windows


def split_at_pauses(clip: int, samples: NDArray[Any], sample_rate: int) -> list[Window]:
    """Adjacent windows for a model without frames to align. Each ends in the quietest 0.2 s of its last 10 s."""
    block_size = max(round(_PAUSE_SECONDS * sample_rate), 1)
    boundaries = [0]
    while (limit := boundaries[-1] + WINDOW_SECONDS * sample_rate) < len(samples):
        start = limit - _PAUSE_SEARCH_SECONDS * sample_rate
        block_count = (min(limit, len(samples) - _MIN_LAST_WINDOW_SECONDS * sample_rate) - start) // block_size
        blocks = samples[start : start + block_count * block_size].reshape(block_count, block_size)
        boundaries.append(start + int(blocks.var(1, np.float64).argmin()) * block_size + block_size // 2)
    return [Window(clip, start, stop, 0) for start, stop in pairwise([*boundaries, len(samples)])]


def group_by_clip(
    windows_by_clip: Mapping[int, Sequence[Window]], results: Iterable[tuple[Window, NDArray[np.int64]]]
) -> Iterator[tuple[int, list[NDArray[np.int64]]]]:
    """Each clip and its windows' tokens in order, as soon as `results` has yielded them all."""
    incomplete: defaultdict[int, dict[Window, NDArray[np.int64]]] = defaultdict(dict)
    for window, tokens in results:
        clip_windows, clip_tokens = windows_by_clip[window.clip], incomplete[window.clip]
        clip_tokens[window] = tokens
        if len(clip_tokens) == len(clip_windows):
            del incomplete[window.clip]
            yield window.clip, [clip_tokens[part] for part in clip_windows]


def join_tokens(windows: Sequence[Window], tokens: Sequence[NDArray[np.int64]]) -> NDArray[np.int64]:
    """One token per frame of the clip, from those of its windows."""
    joined = np.empty(windows[-1].frame + len(tokens[-1]), np.int64)
    filled = 0
    for window, ids in zip(windows, tokens, strict=True):
        overlap = filled - window.frame
        boundary = _find_boundary(joined[window.frame : filled] == ids[:overlap]) if overlap else 0
        filled = window.frame + len(ids)
        joined[window.frame + boundary : filled] = ids[boundary:]
    return joined


def _find_boundary(matches: NDArray[np.bool_]) -> int:
    """Where to change windows: in the middle half of their overlap, where they agree best.

    Two windows may emit a letter a frame apart, and a boundary between the two would double or drop it.
    """
    agreement = np.convolve(matches, np.ones(_AGREEMENT_FRAMES), "same")
    middle = len(matches) // 2
    offsets = np.arange(-(middle // 2), middle // 2 + 1)
    return middle + int(offsets[np.lexsort((abs(offsets), -agreement[middle + offsets]))[0]])
