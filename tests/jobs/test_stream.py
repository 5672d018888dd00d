from threading import Event

import pytest

from ffas_fast.jobs.running.runner import map_ahead
from ffas_fast.kernels import interrupts
from ffas_fast.kernels.interrupts import check_cancelled


def test_closing_stops_the_threads_at_their_next_checkpoint():
    started, closed, stopped = Event(), Event(), Event()

    def work(group):
        if group == "long":
            started.set()
            closed.wait(30)
            with pytest.raises(interrupts.CancelledError):
                check_cancelled()
            stopped.set()
        return group

    results = map_ahead(work, ["short", "long"], 2, may_block=False)
    assert next(results) == "short"
    assert started.wait(30)
    results.close()
    closed.set()
    assert stopped.wait(30)
