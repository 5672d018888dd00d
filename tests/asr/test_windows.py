from itertools import pairwise

import numpy as np
import pytest

from ffas_fast.asr.windows import join_tokens, split_at_pauses, split_clip


@pytest.mark.parametrize("rate", [16_000, 44_100, 11_025])
@pytest.mark.parametrize("seconds", [60.001, 80, 80.001, 3600])
def test_windows_cover_a_clip_and_join_to_its_frames(rate, seconds):
    length = int(seconds * rate)
    windows = split_clip(0, length, rate, 50)
    assert (windows[0].start, windows[-1].stop) == (0, length)
    assert all(w.size <= 30 * rate and abs(w.start - w.frame * rate / 50) <= 0.5 for w in windows)
    joined = join_tokens(windows, [w.frame + np.arange(w.size * 50 // rate - 1) for w in windows])
    assert np.array_equal(joined, np.arange(length * 50 // rate - 1))


@pytest.mark.parametrize("seconds", [30.001, 35, 61, 600])
def test_windows_split_at_pauses_cover_a_clip_once(seconds):
    samples = np.random.default_rng(0).integers(-30_000, 30_000, int(seconds * 1000), np.int16)
    samples[23_000:23_400] = 9000
    windows = split_at_pauses(0, samples, 1000)
    assert (windows[0].start, windows[-1].stop) == (0, len(samples))
    assert all(earlier.stop == later.start for earlier, later in pairwise(windows))
    assert all(5000 <= window.size <= 30_000 for window in windows)
    assert 23_000 < windows[0].stop < 23_400


def test_a_minute_is_not_cut():
    assert len(split_clip(0, 60 * 16_000, 16_000, 50)) == 1


@pytest.mark.parametrize("shift", [-2, -1, 1, 2])
def test_a_letter_that_two_windows_emit_at_different_frames_is_kept_once(shift):
    windows = split_clip(0, 70 * 16_000, 16_000, 50)[:2]
    for frame in range(1260, 1490):
        first, second = np.zeros((2, 1499), np.int64)
        first[frame] = second[frame - 1250 + shift] = 7
        assert np.count_nonzero(join_tokens(windows, [first, second])) == 1
