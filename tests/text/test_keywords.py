import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ffas_fast import FfasError, InputError, keyword_errors, word_errors
from ffas_fast.reference import alignment as reference_alignment
from tests import corpora

COUNT_NAMES = "hits", "substitutions", "deletions", "insertions"


def stack_counts(counts):
    return np.stack([getattr(counts, name) for name in COUNT_NAMES], axis=1).tolist()


@pytest.mark.parametrize(
    ("system", "other", "keyword"),
    [("baseline", 0.0237103, 0.1407742), ("nnlm", 0.0171099, 0.1156049), ("biased", 0.0152302, 0.0571081)],
)
def test_published_results(data, system, other, keyword):
    lines = (data / "transcripts/librispeech/reference.tsv").read_text("utf-8").splitlines()
    keywords = [json.loads(line.split("\t")[2]) for line in lines]
    errors = keyword_errors(*corpora.read_librispeech(data, system), keywords, style="sclite", threads=3)
    assert (round(errors.other.rate, 7), round(errors.keyword.rate, 7)) == (other, keyword)


word_strategy = st.sampled_from(["a", "b", "ab", "é", "ba"])
word_lists = st.lists(word_strategy, max_size=7)
keyword_lists = st.lists(st.lists(word_strategy, max_size=3), max_size=4)


@given(
    st.lists(st.tuples(word_lists, word_lists, keyword_lists), min_size=1, max_size=4),
    st.sampled_from(["jiwer", "kaldi", "sclite"]),
    st.booleans(),
    st.booleans(),
)
def test_counts_match_reference_implementation(items, style, merge, is_shared):
    references, hypotheses, lists = zip(*items, strict=True)
    lists = [[*lists[0], ["b"]]] * len(lists) if is_shared else lists
    texts = [list(map(" ".join, token_lists)) for token_lists in (references, hypotheses)]
    keywords = [[" ".join(keyword).upper() for keyword in item_keywords] for item_keywords in lists]
    errors = keyword_errors(*texts, keywords[0] if is_shared else keywords, style=style, merge_compounds=merge)
    assert stack_counts(errors.keyword) == [
        reference_alignment.count_keyword_operations(
            reference,
            hypothesis,
            reference_alignment.compute_operations(reference, hypothesis, style, merge),
            item_keywords,
        )
        for reference, hypothesis, item_keywords in zip(references, hypotheses, lists, strict=True)
    ]
    totals = word_errors(*texts, style=style, merge_compounds=merge)
    assert np.add(stack_counts(errors.keyword), stack_counts(errors.other)).tolist() == stack_counts(totals)
    pairs = [(phrase, text) for item_keywords, text in zip(keywords, texts[0], strict=True) for phrase in item_keywords]
    seen = {phrase for phrase, text in pairs if phrase and f" {phrase.lower()} " in f" {text} "}
    assert errors.unseen == sorted({phrase for phrase, _ in pairs} - seen)


@pytest.mark.parametrize(
    ("reference", "hypothesis", "keywords", "options", "expected"),
    [
        ("most of Bank of America", "most a bank of america", {"Bank of America"}, {}, [3, 0, 0, 0]),
        ("北方的北京", "南方的背景", ["北京"], {}, [0, 2, 0, 0]),
        ("go to oslo", "oslo go to oslo", np.array(["Oslo"]), {}, [1, 0, 0, 1]),
        ("new york|new", "newark|new", pd.Series(["New York"]), {"delimiter": "|"}, [0, 1, 0, 0]),
        ("the colour red", "a color red", ["Colour"], {"normalize": "english"}, [1, 0, 0, 0]),
    ],
)
def test_keywords_are_normalised_like_the_text(reference, hypothesis, keywords, options, expected):
    assert stack_counts(keyword_errors(reference, hypothesis, keywords, **options).keyword) == [expected]


def test_keywords_that_never_occur_have_no_rate():
    absent, present = (keyword_errors(text, "a c", ["oslo"]) for text in ("a b", "a oslo"))
    assert (absent.unseen, absent.other.rate) == (["oslo"], 0.5)
    for counts in absent.keyword, sum([absent.keyword] * 2), pickle.loads(pickle.dumps(absent.keyword)):
        for name in "rate", "mer", "wil":
            with pytest.raises(InputError, match="no keyword occurs"):
                getattr(counts, name)
    total = absent.keyword + present.keyword
    assert total.rate == 1
    np.testing.assert_array_equal(total.rates, [np.nan, 1])


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ([], "keywords is empty"),
        ("oslo", "wrap a single one in a list"),
        (None, "must be a list"),
        ([["a"]], "1 lists, but reference has 2"),
        ([["a"], "b"], r"keywords\[1\] must be a list"),
        ([["a"], ["b", 1]], r"keywords\[1\]\[1\] must be a str"),
        (["a", ["b"]], r"keywords\[1\] must be a str"),
        ({("a",), ("b",)}, "not set"),
        (pd.Series([["b"], ["a"]], [1, 0]), "different orders"),
    ],
)
def test_invalid_keywords_are_rejected(keywords, message):
    with pytest.raises(FfasError, match=message):
        keyword_errors(pd.Series(["a", "b"]), ["a", "b"], keywords)
