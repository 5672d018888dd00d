"""The `pesq` package's capacity limits, and a conservative estimate of its utterance count.

The package has arrays for 50 utterances and no bounds check: beyond that it gives a wrong score, then crashes.
It detects them in the reference alone, as activity of about 0.2 s or more between pauses of over 0.2 s.
Its exact activity threshold is unknown, so we count at every threshold that could be the upper bound of the
background noise, and keep the largest count. In noisy speech half a decibel moves
the count by several utterances, so a narrower range of thresholds misses overruns.
"""

import numpy as np
from numpy.typing import NDArray

MAX_UTTERANCES = 49
"""With 50, any further sound is already written past the end."""
ALWAYS_SAFE_SECONDS = 18
"""Too short for 50 utterances, which take 0.388 s each with their pauses."""
MAX_SECONDS = 120
"""The package's other unchecked table, of 1,000 badly distorted intervals, can fill in 128 s."""

_FRAMES_PER_SECOND = 250
_MIN_UTTERANCE_FRAMES = 45
_MIN_PAUSE_FRAMES = 50
_PADDING_FRAMES = 150  # silence that the package adds, and counts as background
_CLICK_FRAMES = 3, 4, 5  # a click this short may not end a pause
_FLOOR = 1e-4  # of the loudest frame's energy; any lower energy is a pause
_LEVELS = 10 ** (np.arange(-43, 0, 0.5) / 10)

# The frequency response of the package's activity detector, measured with an impulse: hertz, then dB by setting.
_SETTINGS = (16000, "wb"), (16000, "nb"), (8000, "nb")
_RESPONSE = np.array(
    [
        (0, -120, -160, -160),
        (100, -55, -85, -85),
        (150, -37, -55, -55),
        (200, -24, -36, -35),
        (250, -15.5, -23.5, -23),
        (300, -9.5, -15.5, -15.5),
        (400, -3, -5, -5.5),
        (500, -0.5, -1.5, -2),
        (600, 0, 0, 0),
        (800, 0, 0, 1),
        (1000, -0.7, -0.7, 0.8),
        (1300, -2, -2, -1.8),
        (1600, -4.3, -4.3, -5),
        (2000, -9.7, -9.7, -9.5),
        (2500, -14.8, -14.8, -14),
        (3000, -13.8, -13.8, -13.5),
        (3250, -14.4, -14.4, -14.5),
        (3500, -17.5, -25.5, -25.5),
        (3700, -22, -110, -110),
        (4500, -37, -160, -160),
        (8000, -55, -160, -160),
    ]
)


def estimate_utterance_count(reference: NDArray[np.float32], sample_rate: int, mode: str) -> int:
    """An estimated upper bound on the utterances that the package detects in a reference."""
    energies = _compute_frame_energies(reference, sample_rate, mode)
    if not energies.any():
        return 0
    energies /= energies.max()
    return max(
        _count_utterances(energies > level, click_frames)
        for level in _find_thresholds(energies)
        for click_frames in _CLICK_FRAMES
    )


def _compute_frame_energies(signal: NDArray[np.float32], sample_rate: int, mode: str) -> NDArray[np.float64]:
    size = (len(signal) // sample_rate + 2) * sample_rate  # whole seconds factorise well, and leave a gap
    frequencies, decibels = _RESPONSE[:, 0], _RESPONSE[:, 1 + _SETTINGS.index((sample_rate, mode))]
    gains = 10 ** (np.interp(np.fft.rfftfreq(size, 1 / sample_rate), frequencies, decibels) / 20)
    filtered = np.fft.irfft(np.fft.rfft(signal, size) * gains)
    frame = sample_rate // _FRAMES_PER_SECOND
    count = len(signal) // frame + _PADDING_FRAMES
    return np.asarray(np.square(filtered[: count * frame]).reshape(count, frame).sum(axis=1))


def _find_thresholds(energies: NDArray[np.float64]) -> NDArray[np.float64]:
    """The levels that lie about two standard deviations above the mean of the frames below them."""
    ordered = np.sort(np.maximum(energies, _FLOOR))
    below = np.maximum(np.searchsorted(ordered, _LEVELS, "right"), 1)
    mean = np.cumsum(ordered)[below - 1] / below
    variance = np.cumsum(ordered**2)[below - 1] / below - mean**2
    relative_bound = (mean + 2 * np.sqrt(np.maximum(variance, 0))) / _LEVELS
    lowest = _LEVELS[(relative_bound >= 1.05) & (ordered.mean() >= _LEVELS)].max()
    highest = _LEVELS[relative_bound >= 0.8].max()
    # Against a silent background the floor decides. It follows the loudest frame, which we know only
    # roughly, and the package also ignores sounds a few times above it.
    if lowest < 2 * _FLOOR:
        lowest, highest = _LEVELS[0], max(highest, 4 * _FLOOR)
    return np.asarray(_LEVELS[(lowest <= _LEVELS) & (highest >= _LEVELS)])


def _count_utterances(is_active: NDArray[np.bool_], click_frames: int) -> int:
    segments = np.flatnonzero(np.diff(is_active, prepend=False, append=False)).reshape(-1, 2)
    starts, stops = segments[segments[:, 1] - segments[:, 0] > click_frames].T
    if not len(starts):
        return 0
    pauses = starts[1:] - stops[:-1] >= _MIN_PAUSE_FRAMES
    spans = stops[np.append(pauses, True)] - starts[np.append(True, pauses)]
    return int(np.count_nonzero(spans >= _MIN_UTTERANCE_FRAMES))
