import pickle
import re
import subprocess
import sys

import jiwer
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ffas_fast import FfasError, align, align_all, char_errors, word_errors
from ffas_fast.reference import alignment as reference_alignment
from ffas_fast.reference import text as reference_text
from ffas_fast.text import operations
from ffas_fast.text.alignment import align_sequences, count_line_errors
from tests.corpora import read_earnings, read_librispeech
from tests.text.test_distance import make_noisy_pair

STYLES = ["jiwer", "kaldi", "sclite"]
word_lists = st.lists(st.sampled_from(["a", "b", "c", "ab", "bc", "abc", "aa"]), max_size=14)


@pytest.fixture(scope="module")
def kaldialign():
    return pytest.importorskip("kaldialign", reason="needs kaldialign, which has no build for some Python versions")


def sum_errors(counts):
    return counts.substitutions.sum(), counts.deletions.sum(), counts.insertions.sum()


def convert_jiwer_operations(output):
    letters = {"equal": "=", "substitute": "S", "delete": "D", "insert": "I"}
    return [
        "".join(
            letters[chunk.type] * max(chunk.ref_end_idx - chunk.ref_start_idx, chunk.hyp_end_idx - chunk.hyp_start_idx)
            for chunk in chunks
        )
        for chunks in output.alignments
    ]


@pytest.mark.parametrize(
    ("reference", "hypothesis", "expected"),
    [("b c", "c a", [(2, 0, 0), (0, 1, 1), (0, 1, 1)]), ("p q r a b", "a b x y z", [(5, 0, 0), (5, 0, 0), (0, 3, 3)])],
)
def test_styles_break_ties_differently(reference, hypothesis, expected):
    assert [sum_errors(word_errors(reference, hypothesis, style=style)) for style in STYLES] == expected


def test_information_measures():
    counts = word_errors("one two three four", "two three four five")
    assert (counts.rate, counts.mer, counts.wip, counts.wil) == (0.5, 0.4, 0.5625, 0.4375)
    for pair in ("", ""), ("", "a"), ("a", ""):
        expected, counts = jiwer.process_words(*pair), word_errors(*pair)
        assert (counts.mer, counts.wip, counts.wil) == (expected.mer, expected.wip, expected.wil)


def test_compounds():
    counts = word_errors("my note book", "my notebook", merge_compounds=True)
    assert (counts.edits.tolist(), counts.lengths.tolist()) == ([0], [3])
    steps = align("a note book x", "a notebook y z", merge_compounds=True)
    assert [*steps] == [
        ("hit", "a", "a"),
        ("hit", "note book", "notebook"),
        ("substitution", "x", "y"),
        ("insertion", None, "z"),
    ]
    assert len(steps) == 4


def test_counts_are_immutable_and_concatenate():
    total = word_errors("a b", "a") + word_errors(["c"], ["d e"])
    assert total == word_errors(["a b", "c"], ["a", "d e"]) == pickle.loads(pickle.dumps(total))
    with pytest.raises(ValueError, match="read-only"):
        total.hits[0] = 9
    with pytest.raises(AttributeError):
        total.hits = None


def test_alignments_hold_the_tokens_that_were_compared():
    assert align("Café,  ΟΔΟΣ", "x", normalize="basic").reference == ["café", "οδος"]
    assert align("New York||İ|", "", delimiter="|").reference == ["new york", "i"]
    assert align("", "a b", unit="char").hypothesis == ["a", " ", "b"]
    assert align("a", "b", normalize=lambda text: text + " z").hypothesis == ["b", "z"]


@settings(max_examples=300)
@given(st.lists(st.tuples(word_lists, word_lists), min_size=1, max_size=4), st.sampled_from(STYLES), st.booleans())
def test_alignments_match_reference_implementation(pairs, style, merge_compounds):
    texts = [[" ".join(pair[index]) for pair in pairs] for index in (0, 1)]
    expected = [reference_alignment.compute_operations(*pair, style, merge_compounds) for pair in pairs]
    options = {"style": style, "merge_compounds": merge_compounds}
    assert [alignment.operations for alignment in align_all(*texts, **options)] == expected
    assert word_errors(*texts, **options) == count_line_errors(expected)


@settings(max_examples=200)
@given(reference=word_lists, hypothesis=word_lists, merge_compounds=st.booleans())
def test_matches_kaldialign(kaldialign, reference, hypothesis, merge_compounds):
    steps = align(" ".join(reference), " ".join(hypothesis), style="kaldi", merge_compounds=merge_compounds)
    assert [step[1:] for step in steps] == [
        tuple(word or None for word in pair)
        for pair in kaldialign.align(reference, hypothesis, "", merge_compounds=merge_compounds)
    ]


@pytest.mark.parametrize("merge_compounds", [False, True])
@pytest.mark.parametrize("style", ["kaldi", "sclite"])
def test_table_split_into_row_blocks_gives_the_same_path(monkeypatch, style, merge_compounds):
    pair = [np.random.default_rng(seed).choice(["a", "b", "ab", "aab"], 90).tolist() for seed in (0, 1)]
    expected = reference_alignment.compute_operations(*pair, style, merge_compounds)
    monkeypatch.setattr(operations, "_SMALL_TABLE_CELLS", 0)
    for max_moves in 91, 200, 1000:
        monkeypatch.setattr(operations, "_MAX_MOVES", max_moves)
        assert align(*map(" ".join, pair), style=style, merge_compounds=merge_compounds).operations == expected


@settings(max_examples=80)
@given(
    seed=st.integers(0, 2**32),
    length=st.sampled_from([200, 512, 700, 2040, 2100, 5000, 9000]),
    alphabet=st.sampled_from([2, 4, 300]),
    error_rate=st.sampled_from([0.01, 0.1, 0.5, 1]),
    kept=st.sampled_from([slice(None), slice(None), slice(9), slice(70), slice(-900, None)]),
    order=st.sampled_from([1, -1]),
)
def test_long_pair_operations_equal_jiwers(seed, length, alphabet, error_rate, kept, order):
    reference, hypothesis = make_noisy_pair(np.random.default_rng(seed), length, alphabet, error_rate)
    pair = (reference, hypothesis[kept])[::order]
    expected = convert_jiwer_operations(jiwer.process_words(*(" ".join(map(str, tokens.tolist())) for tokens in pair)))
    assert align_sequences(*pair, "jiwer") == expected


@pytest.mark.parametrize(
    ("system", "jiwer_counts", "sclite_counts", "compound_edits"),
    [
        ("baseline", (1503, 224, 194), (1501, 225, 195), 1768),
        ("nnlm", (1084, 187, 196), (1084, 187, 196), 1322),
        ("biased", (751, 160, 131), (751, 160, 131), 939),
    ],
)
def test_librispeech(data, system, jiwer_counts, sclite_counts, compound_edits):
    pair = read_librispeech(data, system)
    assert sum_errors(word_errors(*pair)) == jiwer_counts
    assert sum_errors(word_errors(*pair, style="sclite")) == sclite_counts
    assert word_errors(*pair, merge_compounds=True).edits.sum() == compound_edits
    expected = jiwer.process_characters(*pair)
    assert sum_errors(char_errors(*pair)) == (expected.substitutions, expected.deletions, expected.insertions)


@pytest.mark.parametrize("system", ["google", "kaldi"])
def test_hour_long_calls(data, system):
    pair = [[" ".join(reference_text.split_words(text)) for text in texts] for texts in read_earnings(data, system)]
    assert [alignment.operations for alignment in align_all(*pair)] == convert_jiwer_operations(
        jiwer.process_words(*pair)
    )
    call_pair = pair[0][5], pair[1][5]
    assert [align(*call_pair, unit="char").operations] == convert_jiwer_operations(jiwer.process_characters(*call_pair))


@pytest.mark.parametrize("merge_compounds", [False, True])
@pytest.mark.parametrize("system", ["baseline", "nnlm", "biased"])
def test_librispeech_matches_kaldialign(kaldialign, data, system, merge_compounds):
    pair = read_librispeech(data, system)
    tokens = [[text.split() for text in texts] for texts in pair]
    expected = kaldialign.batch_error_rate(*tokens, merge_compounds=merge_compounds)
    counts = word_errors(*pair, style="kaldi", merge_compounds=merge_compounds)
    assert sum_errors(counts) == (expected["sub"], expected["del"], expected["ins"])


@pytest.mark.parametrize("system", ["google", "kaldi"])
def test_hour_long_call_matches_kaldialign(kaldialign, data, system):
    pair = [" ".join(reference_text.split_words(texts[5])) for texts in read_earnings(data, system)]
    expected = kaldialign.edit_distance(*map(str.split, pair))
    assert sum_errors(word_errors(*pair, style="kaldi")) == (expected["sub"], expected["del"], expected["ins"])


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's count of peak memory")
def test_200_000_words_take_under_500_mb():
    program = """
import pathlib, random, ffas_fast
random.seed(0)
words = [str(random.randrange(9000)) for _ in range(200_000)]
other = [word if random.random() < 0.7 else random.choice(["", "x", "x y"]) for word in words]
assert len(list(ffas_fast.align(" ".join(words), " ".join(other)))) >= 200_000
print(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""
    assert int(subprocess.check_output([sys.executable, "-c", program])) < 500_000


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (("a", "b"), {"style": "htk"}, "style must be"),
        (("a", "b"), {"unit": "phone"}, "unit must be"),
        (("a", "b"), {"unit": "char", "merge_compounds": True}, 'needs unit="word"'),
        ((["a"], "b"), {}, "reference must be one str"),
        (("a " * 200_000, "b " * 200_000), {"merge_compounds": True}, "too long to align"),
    ],
    ids=range(5),
)
def test_invalid_input_error_names_the_cause(arguments, options, message):
    with pytest.raises(FfasError, match=re.escape(message)):
        align(*arguments, **options)
