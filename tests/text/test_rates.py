"""Known rates, every column type, and invalid input."""

import re
import sys
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from ffas_fast import FfasError, cer, compute_cer, compute_wer, count_edits, wer
from ffas_fast.batch.tokens import MAX_ITEM_LENGTH


@pytest.mark.parametrize("spaced", [" a b", "a b ", "a  b", "a\tb", "a\nb", "a\xa0b", "a\u3000b", "a b\r\n"])
@pytest.mark.parametrize("rate", [wer, cer, compute_wer, compute_cer])
def test_spacing_is_not_an_error(rate, spaced):
    assert rate("a b", spaced) == rate(spaced, "a b") == 0


@pytest.mark.parametrize(
    ("rate", "reference", "hypothesis", "options", "expected"),
    [
        (wer, "A|B|", "A|C|", {"delimiter": "|"}, 0.5),
        (compute_wer, "A|B|", "A|C|", {"delimiter": "|"}, 0.5),
        (wer, "a<SP>b", "a<SP>c", {"delimiter": "<SP>"}, 0.5),
        (wer, "a<SP>b", "A<SP>c", {"delimiter": "<SP>", "normalize": str.lower}, 0.5),
        (cer, "a<SP>b", "a<SP>c", {"delimiter": "<SP>"}, 1 / 3),
        (compute_cer, "a<SP>b", "a<SP>c", {"delimiter": "<SP>"}, 1 / 3),
        (compute_cer, "a<SP>b", "a<SP>c", {"delimiter": "<SP>", "remove_delimiter": True}, 1 / 2),
        (wer, "hello world", "hello wurld", {}, 0.5),
        (wer, "hello world", ["hello wurld"], {}, 0.5),
        (wer, ["go", "we left at noon"], ["no", "we left at noon"], {}, 0.2),
        (wer, ["red", "green blue"], ["red green", "blue"], {}, 2 / 3),
        (wer, ["a b", ""], ["a b", "x"], {}, 0.5),
        (wer, ["", " "], ["", ""], {}, 0),
        (wer, "yes", "no no no", {}, 3),
        (wer, "ΟΔΟΣ", "οδος", {}, 0),
        (wer, "İZMİR", "i\u0307zmi\u0307r", {}, 0),
        (cer, "café", "cafe\u0301", {}, 0),
        (cer, "café", "cafe\u0301", {"normalize": None}, 0.5),
        (cer, "今天下雨", "今天下雪", {}, 0.25),
        (cer, "a\0b", "a\0c", {}, 1 / 3),
        (wer, "a \ud800", "a \ud801", {}, 0.5),
        (wer, "मेरी किताब", "मेरा कुतुब", {"normalize": "basic"}, 1),
        (wer, "Don't stop, now — “please”!", "dont stop now please", {"normalize": "basic"}, 0),
        (cer, "今天，下雨。", "今天下雨", {"normalize": "basic"}, 0),
    ],
)
def test_known_rates(rate, reference, hypothesis, options, expected):
    result = rate(reference, hypothesis, **options)
    assert type(result) is float
    assert result == expected


def test_a_callable_is_applied_once_to_each_utterance():
    seen = []
    references, hypotheses = [f"İ {index}" for index in range(20_000)], ["新 x"] * 20_000
    assert wer(references, hypotheses, normalize=lambda text: seen.append(text) or text + " y") == 2 / 3
    assert sorted(seen) == sorted(references + hypotheses)


COLUMNS = {
    "tuple": tuple,
    "numpy": np.array,
    "numpy strided": lambda texts: np.repeat(np.array(texts), 2)[::2],
    "numpy big-endian": lambda texts: np.array(texts, ">U40"),
    "numpy objects": lambda texts: np.array(texts, object),
    "numpy variable-width": lambda texts: np.array(texts, np.dtypes.StringDType()),
    "pandas": lambda texts: pd.Series(texts, index=range(len(texts), 0, -1)),
    "pandas objects": lambda texts: pd.Series(texts, dtype=object),
    "pandas categories": lambda texts: pd.Series(texts, dtype="category"),
    "pandas index": pd.Index,
    "arrow": pa.array,
    "arrow sliced": lambda texts: pa.array(["skip", *texts], pa.large_string())[1:],
    "arrow chunked": lambda texts: pa.chunked_array([texts[:7], [], texts[7:]], pa.string()),
    "arrow views": lambda texts: pa.array(texts, pa.string_view()),
    "arrow dictionary": lambda texts: pa.array(texts).dictionary_encode(),
    "polars": pl.Series,
    "polars categories": lambda texts: pl.Series(texts, dtype=pl.Categorical),
}


@pytest.mark.parametrize("column", COLUMNS.values(), ids=COLUMNS)
@pytest.mark.parametrize("unit", ["word", "char"])
def test_every_column_type_matches_a_list(column, unit):
    texts = ["The cat", "", "Déjà  vu", "cafe\u0301 ΟΔΟΣ", "今天 下雨", "😀 a\0b", "Привет мир"]
    references, hypotheses = texts * 1500, (texts[:3] + texts[:2:-1]) * 1500
    expected = count_edits(references, hypotheses, unit=unit)
    counts = count_edits(column(references), column(hypotheses), unit=unit)
    np.testing.assert_array_equal(counts.edits, expected.edits)
    np.testing.assert_array_equal(counts.lengths, expected.lengths)


@pytest.mark.parametrize("column", [pa.array, pl.Series, pd.Series])
def test_arrow_columns_allocate_no_python_strings(column):
    texts = column([f"utterance number {index}" for index in range(4000)])
    wer(texts, texts, threads=1)
    tracemalloc.start()
    wer(texts, texts, threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * len(texts) * sys.getsizeof("utterance number 0") * 0.75


def test_scoring_caches_no_encoding_in_input_strings():
    text = "привет " * 20
    size = sys.getsizeof(text)
    wer([text], ["мир"])
    assert sys.getsizeof(text) == size


@pytest.mark.parametrize(
    ("reference", "hypothesis", "error", "message"),
    [
        (["a", "b"], ["a"], ValueError, "reference has 2 items, but hypothesis has 1"),
        ([], [], ValueError, "no items"),
        ("", "a", ValueError, "every reference is empty"),
        ({"id": "a"}, {"id": "b"}, TypeError, "not dict"),
        ({"a"}, {"a"}, TypeError, "not set"),
        (pd.DataFrame({"a": ["a"]}), ["a"], TypeError, "not DataFrame; select one column"),
        (pl.DataFrame({"a": ["a"]}), ["a"], TypeError, "not DataFrame"),
        (iter(["a"]), ["a"], TypeError, "ordered sequence"),
        (b"a", "a", TypeError, "not bytes"),
        (None, "a", TypeError, "not NoneType"),
        (np.array([["a"]]), ["a"], TypeError, "shape (1, 1)"),
        (["a", None], ["a", "b"], TypeError, "reference[1] is missing"),
        (["a"] * 9000, ["a"] * 8999 + [float("nan")], TypeError, "hypothesis[8999] is missing"),
        (pd.Series(["a", None]), ["a", "b"], TypeError, "reference[1] is missing"),
        (pa.array(["a", None]), ["a", "b"], TypeError, "reference[1] is missing"),
        (pl.Series(["a", None]), ["a", "b"], TypeError, "reference[1] is missing"),
        (["a", 7], ["a", "b"], TypeError, "reference[1] must be a str, not int"),
        ([["a", "b"]], ["a b"], TypeError, "join its words"),
    ],
)
@pytest.mark.parametrize("rate", [wer, cer])
def test_invalid_text_error_names_the_cause(rate, reference, hypothesis, error, message):
    with pytest.raises(error, match=re.escape(message)) as caught:
        rate(reference, hypothesis)
    assert isinstance(caught.value, FfasError)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"normalize": "upper"}, "normalize must be"),
        ({"normalize": True}, "normalize must be"),
        ({"normalize": str.split}, "normalize(reference)[0] must be a str"),
        ({"delimiter": ""}, "delimiter must be"),
        ({"threads": 0}, "threads must be"),
        ({"threads": 1.5}, "threads must be"),
    ],
)
def test_invalid_option_error_names_the_parameter(options, message):
    with pytest.raises(FfasError, match=re.escape(message)):
        wer("a", "b", **options)


@pytest.mark.parametrize("rate", [compute_wer, compute_cer])
def test_voicebox_functions_reject_an_empty_reference(rate):
    with pytest.raises(ValueError, match=r"reference\[1\] is empty"):
        rate(["a b", " "], ["a b", "x"])
    with pytest.raises(ValueError, match=r"reference\[0\] is empty"):
        rate(" ", "")


def test_utterance_over_the_length_limit_is_rejected():
    with pytest.raises(ValueError, match=r"hypothesis\[1\] has length 10,000,001"):
        cer(["a", "b"], ["a", "b" * (MAX_ITEM_LENGTH + 1)])


def test_utterances_larger_than_the_default_buffers():
    text = " ".join(map(str, range(400_000)))
    assert count_edits("x " + text, text + " İ").edits.tolist() == [2]
