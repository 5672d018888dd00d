import os
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ffas_fast.batch.threads import resolve_thread_count, run_chunks, split_by_cost


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, 6),
        ({"OMP_NUM_THREADS": "4,2"}, 4),
        ({"OMP_NUM_THREADS": "4", "FFAS_NUM_THREADS": "3"}, 3),
        ({"FFAS_NUM_THREADS": "64"}, 6),
        ({"OMP_NUM_THREADS": "", "FFAS_NUM_THREADS": "0"}, 6),
    ],
)
def test_the_environment_limits_the_default(monkeypatch, variables, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: range(6), raising=False)
    for name in "OMP_NUM_THREADS", "FFAS_NUM_THREADS":
        monkeypatch.setenv(name, variables[name]) if name in variables else monkeypatch.delenv(name, raising=False)
    assert (resolve_thread_count(None), resolve_thread_count(9)) == (expected, 9)


@given(st.lists(st.integers(1, 100) | st.just(10**12), min_size=1, max_size=50), st.integers(1, 8))
def test_chunks_cover_every_item_once(costs, threads):
    chunks = split_by_cost(np.array(costs), threads, min_cost=20, max_cost=200)
    assert sorted(index for chunk in chunks for index in range(len(costs))[chunk]) == [*range(len(costs))]
    assert all(sum(costs[chunk][:-1]) <= 200 for chunk in chunks)


def test_a_huge_item_comes_first_and_leaves_the_other_chunks_small():
    chunks = split_by_cost(np.array([10] * 100 + [10**6, 10**12]), 2, min_cost=20, max_cost=200)
    assert chunks[0] == slice(101, 102)
    assert max(chunk.stop - chunk.start for chunk in chunks) <= 21


def test_chunks_run_concurrently_and_keep_their_order():
    barrier = threading.Barrier(3, timeout=30)
    assert run_chunks(lambda chunk: (barrier.wait(), chunk)[1], range(9), 3) == [*range(9)]


@pytest.mark.parametrize("threads", [1, 2, 8])
def test_the_first_chunks_error_is_raised(threads):
    def work(chunk):
        if chunk >= 5:
            raise ValueError(chunk)

    with pytest.raises(ValueError, match=r"^5$"):
        run_chunks(work, range(100), threads)


def test_a_chunk_may_run_chunks():
    assert run_chunks(lambda size: sum(run_chunks(abs, range(size), 256)), range(40), 256) == [
        sum(range(size)) for size in range(40)
    ]
