"""Times every contender of every row, after checking that they all compute the same thing."""

import functools
import time

import numpy as np
import pytest

from benchmarks.table import TABLE

ROWS = {row.work: row for rows in TABLE.values() for row in rows}
SECONDS_PER_CONTENDER, LONG_SECONDS = 0.6, 2.5


@functools.lru_cache(1)
def prepare_row(work):
    """A row's inputs and our result, made once for all its contenders."""
    inputs = ROWS[work].inputs()
    return inputs, ROWS[work].ours(*inputs)()


def assert_same(result, expected, row):
    if isinstance(expected, list) and isinstance(expected[0], str):
        assert result == expected
    else:
        np.testing.assert_allclose(result, expected, rtol=0, atol=row.tolerance)


@pytest.mark.parametrize(
    ("work", "contender"),
    [(work, name) for work, row in ROWS.items() for name in ["ours", *row.peers, *["reference"] * bool(row.reference)]],
)
def test_speed(benchmark, work, contender):
    row = ROWS[work]
    inputs, expected = prepare_row(work)
    if contender == "reference":
        inputs = [column[: row.reference_items] for column in inputs]
        expected = row.ours(*inputs)()
    call = {"ours": row.ours, "reference": row.reference, **row.peers}[contender](*inputs)
    started = time.perf_counter()
    result = call()
    seconds = time.perf_counter() - started
    rounds = (
        1
        if contender == "reference" or seconds > LONG_SECONDS
        else min(max(int(SECONDS_PER_CONTENDER / seconds), 3), 200)
    )
    if row.peers_agree or contender == "reference":
        assert_same(result, expected, row)
    benchmark.group = work
    time.sleep(0.15)  # the last contender's BLAS threads spin on for a while
    benchmark.pedantic(call, rounds=rounds)
