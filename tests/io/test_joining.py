import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ffas_fast import InputError
from ffas_fast.io.joining import IdSource, find_unmatched_ids, join_by_id, take_rows


class CollidingId(str):
    """Ids of one length have equal hashes."""

    __slots__ = ()

    def __hash__(self):
        return len(self) << 32


def join_ids(*id_lists, missing="error"):
    sources = [IdSource(f"source{index}", list(ids)) for index, ids in enumerate(id_lists)]
    join = join_by_id(sources, missing)
    joined = ["".join(take_rows(source.ids, rows, "-")) for source, rows in zip(sources, join.rows, strict=True)]
    return joined, join.missing_counts


@pytest.mark.parametrize(
    ("id_lists", "missing", "expected"),
    [
        (["abc", "abc", "cab"], "error", (["abc", "abc", "abc"], [0, 0, 0])),
        (["abc", "abc", "xca", "cb"], "skip", (["c", "c", "c", "c"], [2, 0, 1, 1])),
        (["abc", "ca"], "empty", (["abc", "a-c"], [0, 1])),
        (["abc", "xca", "y"], "keep", (["abc", "a-c", "---"], [0, 1, 3])),
    ],
)
def test_missing_modes(id_lists, missing, expected):
    assert join_ids(*id_lists, missing=missing) == expected


@pytest.mark.parametrize(
    ("id_lists", "missing", "message"),
    [
        (["abc", "ab"], "error", "source1 does not match source0: it is missing 1 id: 'c'"),
        (["ab", "abc"], "empty", "it adds 1 id: 'c'"),
        (["ab", "cd"], "skip", "it is missing 2 ids: 'a', 'b'; it adds 2 ids"),
        (["ab", "a", "b"], "skip", "no id of source0 is in all of source1, source2"),
        (["aba"], "error", "source0: repeated 1 id: 'a'"),
        (["aba", "aab"], "keep", "source0: repeated 1 id: 'a'"),
        (["abc", "aab"], "keep", "source1: repeated 1 id: 'a'"),
    ],
)
def test_mismatched_ids_raise(id_lists, missing, message):
    with pytest.raises(InputError, match=message):
        join_ids(*id_lists, missing=missing)


UNIQUE_IDS = st.lists(st.text("ab", min_size=1, max_size=3).map(CollidingId), unique=True, max_size=6)


@given(UNIQUE_IDS, UNIQUE_IDS, st.data())
def test_equal_hashes_do_not_join_different_ids(first, other, data):
    for second in other, data.draw(st.permutations(first)):
        rows = join_by_id([IdSource("first", first), IdSource("second", second)], "keep").rows[1]
        assert take_rows(second, rows) == [key if key in second else None for key in first]
        assert find_unmatched_ids(second, rows) == [key for key in second if key not in first]


def test_shuffled_ids_join_across_blocks():
    order = np.random.default_rng(0).permutation(5000)
    ids = [f"utt{index}" for index in range(5000)]
    shuffled = [f"utt{index}" for index in order]
    rows = join_by_id([IdSource("shuffled", shuffled), IdSource("sorted", ids)], "error").rows[1]
    assert np.array_equal(rows, order)
    assert take_rows(ids, rows) == shuffled
