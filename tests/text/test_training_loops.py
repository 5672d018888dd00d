"""Features for validation loops: counts that sum over batches, and padded token arrays."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ffas_fast import InputTypeError, count_edits, edit_distance, word_errors

REFERENCES, HYPOTHESES = ["go", "we left at noon", "", ""], ["no", "we left at one", "oh", ""]


@pytest.mark.parametrize("count_function", [count_edits, word_errors])
def test_batches_sum_to_the_corpus(count_function):
    total, batches = count_function(REFERENCES, HYPOTHESES), list(map(count_function, REFERENCES, HYPOTHESES))
    assert sum(batches) == total != batches[0] + batches[1]
    assert sum(batches).rate == 3 / 5
    np.testing.assert_array_equal(total.rates, [1, 0.25, np.nan, 0])
    for other in 1, 0.0, "a":
        with pytest.raises(TypeError):
            other + total
        with pytest.raises(TypeError):
            total + other


rows = st.lists(st.integers(0, 3), max_size=6)


@given(st.lists(st.tuples(rows, rows), min_size=1, max_size=4), st.sampled_from([-100, 9]))
def test_row_ends_at_its_first_padding(pairs, padding):
    batches = [list(batch) for batch in zip(*pairs, strict=True)]
    expected = edit_distance(*batches).tolist()
    padded = [[[*row, padding, 1, *[padding] * 6][:6] for row in batch] for batch in batches]
    for container in list, np.array, lambda batch: list(np.array(batch, np.int16)):
        assert edit_distance(*map(container, padded), padding=padding).tolist() == expected
    assert edit_distance(np.array(padded[0]), batches[1], padding=padding).tolist() == expected
    assert edit_distance(padded[0][0], padded[1][0], padding=padding) == expected[0]


def test_padding_with_lengths_words_and_unsigned_tokens():
    assert edit_distance([[1, 2, 0], [1, 0, 0]], [[], []], reference_lengths=[1, 3], padding=0).tolist() == [1, 1]
    assert edit_distance(["a", "<pad>"], ["a"], padding="<pad>") == edit_distance("ab__", "ab", padding="_") == 0
    assert edit_distance(np.array([156], np.uint8), np.array([], np.uint8), padding=-100) == 1


@pytest.mark.parametrize("padding", [True, 0.5, [0], "<pad>"])
def test_padding_must_be_a_token(padding):
    with pytest.raises(InputTypeError, match="padding"):
        edit_distance(np.array([[1]]), np.array([[1]]), padding=padding)
