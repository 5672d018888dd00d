import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ffas_fast import FfasError, count_edits, mbr_select, oracle_edits
from ffas_fast.reference import text as reference_text

SPLIT = {"word": reference_text.split_words, "char": reference_text.split_characters}
sentences = st.lists(st.sampled_from(["a", "B", "ab", "今", "!"]), max_size=6).map(" ".join)
units = st.sampled_from(list(SPLIT))


@given(st.lists(st.tuples(sentences, st.lists(sentences, min_size=1, max_size=5)), min_size=1, max_size=4), units)
def test_oracle_selects_the_first_with_fewest_edits(items, unit):
    references, nbest = zip(*items, strict=True)
    best, split = oracle_edits(references, nbest, unit=unit), SPLIT[unit]
    edits = [
        [reference_text.edit_distance(split(reference), split(hypothesis)) for hypothesis in row]
        for reference, row in items
    ]
    assert best.index.tolist() == [row.index(min(row)) for row in edits]
    assert best == count_edits(references, list(map(list.__getitem__, nbest, best.index)), unit=unit)
    assert sum(oracle_edits(*item, unit=unit) for item in items).index.tolist() == best.index.tolist()


@given(
    st.lists(st.lists(st.tuples(sentences, st.integers(1, 3)), min_size=1, max_size=19), min_size=1, max_size=3), units
)
def test_mbr_matches_reference_implementation(lists, unit):
    nbest, weights = ([[pair[index] for pair in row] for row in lists] for index in (0, 1))
    tokens = [list(map(SPLIT[unit], row)) for row in nbest]
    assert mbr_select(nbest, unit=unit).tolist() == [reference_text.mbr_select(row, [1] * len(row)) for row in tokens]
    tenths = [np.array(row) / 10 for row in weights]  # ties must not depend on rounding
    assert mbr_select(nbest, weights=tenths, unit=unit).tolist() == list(
        map(reference_text.mbr_select, tokens, weights)
    )


@pytest.mark.parametrize("unit", SPLIT)
def test_mbr_on_long_hypotheses_in_many_chunks(unit):
    rng = np.random.default_rng(0)
    sizes = rng.choice([0, 32, 63, 64, 65, 128, 129, 200], (150, 11))
    nbest = [[" ".join(rng.choice([*"abc"], size)) for size in row] for row in sizes]
    weights = rng.random(sizes.shape) ** 4
    distances = [count_edits(np.repeat(row, 11), np.tile(row, 11), unit=unit).edits.reshape(11, 11) for row in nbest]
    expected = np.einsum("lij,lj->li", distances, weights).argmin(axis=1).tolist()
    for threads in 1, 3:
        assert mbr_select(nbest, weights=weights, unit=unit, threads=threads).tolist() == expected


def test_maximum_list_length_and_container_types():
    assert mbr_select([["b"] + ["a"] * 2046, ["", "", *["a"] * 2046]] * 2, threads=1).tolist() == [1, 2] * 2
    nbest = [["x y", "the color", "the colour"]]
    for container in np.array, pd.Series, tuple:
        assert mbr_select(container(nbest), normalize="english").tolist() == [1]
        assert oracle_edits(["the colour"], container(nbest), normalize="english").index.tolist() == [1]


@pytest.mark.parametrize(
    ("nbest", "message"),
    [
        ([], "no lists"),
        ([["a"], []], r"nbest\[1\] is empty"),
        (["a", "b"], r"nbest\[0\] must be a list"),
        ([["a"], {"b"}], r"nbest\[1\] must be a list"),
        ([["a"], ["b", None]], r"nbest\[1\]\[1\] must be a str"),
    ],
)
def test_invalid_lists_are_rejected(nbest, message):
    with pytest.raises(FfasError, match=message):
        mbr_select(nbest)
    with pytest.raises(FfasError, match=message):
        oracle_edits(["a", "b"], nbest)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([[1]], "1 lists, but nbest has 2"),
        ([[1, 1], [1]], r"weights\[0\] has 2 numbers, but nbest\[0\] has 1"),
        ([1, 1], r"weights\[0\] must be a list"),
        ([[1], [1, -2.5]], r"weights\[1\]\[1\] is -2.5.*softmax"),
        ([[np.nan], [1, 1]], "finite"),
        ([[1], [0, 0]], r"weights\[1\] are all 0"),
        ([["1"], [1, 1]], "one number for each"),
    ],
)
def test_invalid_weights_are_rejected(weights, message):
    with pytest.raises(FfasError, match=message):
        mbr_select([["a"], ["a", "b"]], weights=weights)


def test_mismatched_and_oversized_lists_are_rejected():
    with pytest.raises(FfasError, match="2 items, but nbest has 1 lists"):
        oracle_edits(["a", "b"], [["a"]])
    with pytest.raises(FfasError, match="limit of 2,048"):
        mbr_select([["a"] * 2049])
