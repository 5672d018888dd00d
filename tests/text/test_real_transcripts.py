"""Real transcripts against jiwer, rapidfuzz and known totals."""

import jiwer
import pytest
from rapidfuzz.distance import Levenshtein

from ffas_fast import cer, count_edits, wer
from ffas_fast.reference import text as reference_text
from tests.corpora import read_aishell, read_earnings, read_librispeech


@pytest.mark.parametrize(
    ("system", "word_rate", "character_rate"),
    [("baseline", 0.0365376, 0.0132526), ("nnlm", 0.0279025, 0.0113203), ("biased", 0.0198189, 0.0081945)],
)
def test_librispeech(data, system, word_rate, character_rate):
    pair = read_librispeech(data, system)
    assert wer(*pair) == jiwer.wer(*pair) == pytest.approx(word_rate, abs=5e-8)
    assert cer(*pair) == jiwer.cer(*pair) == pytest.approx(character_rate, abs=5e-8)


def test_aishell(data):
    pair = read_aishell(data)
    assert cer(*pair) == jiwer.cer(*pair) == pytest.approx(0.0148208, abs=5e-8)


@pytest.mark.parametrize("system", ["google", "kaldi"])
def test_hour_long_calls(data, system):
    pair = read_earnings(data, system)
    words = [[reference_text.split_words(text) for text in texts] for texts in pair]
    assert count_edits(*pair).edits.tolist() == [*map(Levenshtein.distance, *words)]
    characters = [map(" ".join, texts) for texts in words]
    assert count_edits(*pair, unit="char").edits.tolist() == [*map(Levenshtein.distance, *characters)]


@pytest.mark.parametrize("unit", ["word", "char"])
def test_result_is_independent_of_thread_count_and_order(data, unit):
    references, hypotheses = (texts * 4 for texts in read_librispeech(data, "baseline"))
    expected = count_edits(references, hypotheses, unit=unit, threads=1).edits.tolist()
    for threads in 2, 3, 16:
        reversed_edits = count_edits(references[::-1], hypotheses[::-1], unit=unit, threads=threads).edits
        assert reversed_edits[::-1].tolist() == expected
