"""Windows grouped into batches by total duration and run through a CTC network."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ffas_fast.asr.backend import Backend, check_batch_can_shrink
from ffas_fast.asr.front_end import Framing
from ffas_fast.asr.windows import Window

OVERFLOW = -1
"""The token of a frame whose logits are not finite."""
# The device works on these while the host decodes an earlier batch and packs the next.
_QUEUED_BATCHES = 2


class CtcNetwork(Protocol):
    backend: Backend
    framing: Framing

    def compute_logits(self, clips: Sequence[NDArray[np.float32]], *, normalize: bool = False) -> Tensor:
        """`(frames, tokens)` for the clips end to end, left on the device. Each clip has at least one frame.

        `normalize` first scales each clip to zero mean and unit variance.
        """


class _Batch(NamedTuple):
    windows: Sequence[Window]
    frame_counts: list[int]
    download_tokens: Callable[[], NDArray[Any]]

    def split_tokens(self) -> Iterator[tuple[Window, NDArray[np.int64]]]:
        return zip(self.windows, np.split(self.download_tokens(), np.cumsum(self.frame_counts)[:-1]), strict=True)


def find_best_tokens(
    network: CtcNetwork,
    windows: Sequence[Window],
    waveforms: Iterator[NDArray[np.float32]],
    max_samples: float,
    normalize: bool,
) -> Iterator[tuple[Window, NDArray[np.int64]]]:
    """Each window, with the best token of each of its frames. A batch holds at most `max_samples`, or one window."""
    offsets = np.cumsum([0, *(window.size for window in windows)])
    queue: deque[_Batch] = deque()
    pending: list[NDArray[np.float32]] = []
    start = 0
    while start < len(windows):
        stop = max(int(np.searchsorted(offsets, offsets[start] + max_samples, "right")) - 1, start + 1)
        pending += islice(waveforms, max(stop - start - len(pending), 0))
        try:
            queue.append(_submit_batch(network, windows[start:stop], pending[: stop - start], normalize))
        except RuntimeError as error:
            check_batch_can_shrink(error, stop - start, network.backend)
            max_samples = (offsets[stop] - offsets[start]) / 2
            continue
        del pending[: stop - start]
        start = stop
        if len(queue) > _QUEUED_BATCHES:
            yield from queue.popleft().split_tokens()
    for batch in queue:
        yield from batch.split_tokens()


def _submit_batch(
    network: CtcNetwork, windows: Sequence[Window], clips: Sequence[NDArray[np.float32]], normalize: bool
) -> _Batch:
    frame_counts = [network.framing.count_frames(len(clip)) for clip in clips]
    if not (clips := [clip for clip, frame_count in zip(clips, frame_counts, strict=True) if frame_count]):
        return _Batch(windows, frame_counts, lambda: np.empty(0, np.int64))
    logits, tokens = network.compute_logits(clips, normalize=normalize).max(1)
    return _Batch(
        windows, frame_counts, network.backend.start_download(torch.where(logits.isfinite(), tokens, OVERFLOW))
    )
