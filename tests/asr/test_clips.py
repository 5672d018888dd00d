import threading

import numpy as np
import pytest

from ffas_fast.asr import clips as module
from ffas_fast.asr.windows import Window
from ffas_fast.errors import InputError


@pytest.fixture(autouse=True)
def threads_for_any_input(monkeypatch):
    monkeypatch.setattr(module, "resolve_thread_count", lambda _: 2)
    monkeypatch.setattr(module, "_SAMPLES_PER_THREAD", 10)


def test_windows_are_read_in_order_on_other_threads_and_only_so_far_ahead(monkeypatch):
    readers = []

    def read(clips, window, **rates):
        readers.append(threading.current_thread())
        return window.clip

    monkeypatch.setattr(module, "read_window", read)
    received = []
    for clip in module.read_windows(None, [Window(clip, 0, 10, 0) for clip in range(50)], 48_000, 16_000, 40):
        received.append(clip)
        assert len(readers) <= len(received) + 4
    assert received == list(range(50))
    assert threading.current_thread() not in readers
    assert not any(reader.is_alive() for reader in readers)


def test_the_first_unusable_clip_is_named_whichever_thread_finds_it():
    with pytest.raises(InputError, match=r"audio\[2\] has NaN"):
        module.validate_clips([np.ones(30), np.ones(0), np.full(20, np.nan), np.full(900, np.inf)], None)
