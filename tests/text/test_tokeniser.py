"""The tokeniser kernel against its reference implementation, through the resulting distances and lengths."""

import sys
import unicodedata

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ffas_fast import count_edits
from ffas_fast.reference import text as reference_text

EVERY_CHARACTER = [*map(chr, range(sys.maxunicode + 1))]
WHITESPACE = "".join(filter(str.isspace, EVERY_CHARACTER))
# Cased letters, sigmas, case-ignorable characters, marks that compose or reorder, jamo, punctuation and numerals.
EDGE_CASE_CHARACTERS = (
    "aAeZ@[`{ \0\x7féÉΣσςΑİI'.\xadʰ\u0345\u0301\u0323\u0307\u0338<\u212b\u093cनड\u094dொ가\u1100\u1161\u11a8𐐀😀|,1²½ำ"
)

texts = st.one_of(
    st.text("ab ", max_size=150),
    st.lists(st.sampled_from(["a", "B", "abcdefgh", "abcdefghi", "x" * 16, "x" * 17 + "y"]), max_size=70).map(" ".join),
    st.text("aB" + WHITESPACE, max_size=20),
    st.text(EDGE_CASE_CHARACTERS, max_size=12),
    st.text(st.characters(), max_size=8),
)


def compute_expected_counts(pairs, unit, *options):
    split = (
        reference_text.split_characters
        if unit == "char"
        else lambda text, *rest: reference_text.split_words(text, *rest[:2])
    )
    tokens = [(split(reference, *options), split(hypothesis, *options)) for reference, hypothesis in pairs]
    return [reference_text.edit_distance(*pair) for pair in tokens], [len(reference) for reference, _ in tokens]


@settings(max_examples=400)
@given(
    pairs=st.lists(st.tuples(texts, texts, texts, texts), min_size=1, max_size=3),
    unit=st.sampled_from(["word", "char"]),
    normalize=st.sampled_from([None, "lower", "basic", "spoken"]),
    delimiter=st.sampled_from([None, None, None, " ", "|", "a", "aa", "Σ", "\u0301"]),
    remove_delimiter=st.booleans(),
)
def test_counts_match_reference_implementation(pairs, unit, normalize, delimiter, remove_delimiter):
    pairs = [
        (prefix[:20] + reference + suffix[:20], prefix[:20] + hypothesis + suffix[:20])
        for prefix, reference, hypothesis, suffix in pairs
    ]
    counts = count_edits(
        *zip(*pairs, strict=True),
        unit=unit,
        normalize=normalize,
        delimiter=delimiter,
        remove_delimiter=remove_delimiter,
    )
    assert (counts.edits.tolist(), counts.lengths.tolist()) == compute_expected_counts(
        pairs, unit, normalize, delimiter, remove_delimiter
    )


def assert_folds_like_python(strings, column=list):
    """Assert that each string has the length of Python's folded form, and no edits against it."""
    folded = [reference_text.normalise_token(text, "lower") for text in strings]
    counts = count_edits(column(strings), column(folded), unit="char", normalize="lower")
    mismatches = [
        text
        for text, target, edits, length in zip(strings, folded, counts.edits, counts.lengths, strict=True)
        if length != len(" ".join(target.split()))
        or (edits and reference_text.normalise_token(target, "lower") == target)
    ]
    assert not mismatches


@pytest.mark.parametrize("column", [list, pa.array])
def test_every_assigned_character_folds_like_python(column):
    assigned = [
        letter for letter in EVERY_CHARACTER[:0x20000] if unicodedata.category(letter) not in ("Cn", "Co", "Cs")
    ]
    assert_folds_like_python([f"Α{letter}Σ ΑΣ{letter}" for letter in assigned], column)
    assert_folds_like_python([unicodedata.normalize("NFD", letter) for letter in assigned], column)


def test_every_triple_of_edge_case_characters_folds_like_python():
    assert_folds_like_python(
        [
            first + second + third
            for first in EDGE_CASE_CHARACTERS
            for second in EDGE_CASE_CHARACTERS
            for third in EDGE_CASE_CHARACTERS
        ]
    )


def test_all_unicode_whitespace_separates_words():
    counts = count_edits([f"{space}a{space}{space}b{space}" for space in WHITESPACE], ["a b"] * len(WHITESPACE))
    assert not counts.edits.any()
    assert set(counts.lengths) == {2}


def test_many_similar_words_stay_distinct():
    references = [f"{'x' * 20}{index:05}" for index in range(20_000)]
    hypotheses = [f"{'x' * 20}{index:05}" for index in range(20_000, 40_000)]
    assert count_edits(" ".join(references), " ".join(hypotheses)).edits.tolist() == [20_000]
