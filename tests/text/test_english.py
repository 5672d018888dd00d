import random
import re
import sys
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ffas_fast.errors import InputError, MissingExtraError
from ffas_fast.text import english
from ffas_fast.text.english import normalize_english

package = pytest.importorskip("whisper_normalizer.english").EnglishTextNormalizer(compat="whisper")

THEMES = [
    "o oh zero one ones two five nine twelve twenty sixties first second hundred thousand millions "
    "and a half point double triple minus plus per cent percent dollars cents pounds euro",
    "0 1 1s 5 21 007 3.5 0.50 .5 1,000 $ $0 $2 £3 €0.5 ¢ ¢7 % 5% . .. - + st nd rd th s q3 ½ ٣ ² and cents",
    "' 's 'd 't 'll 'm n't it's he'd won can let i y all ma am been gone done got gotta cause Mr. St um uh hmm ’s",
    "[ ] < > ( ) () [noise] <unk> (laughs) um ' 's been one",
    "and a half and a half two million um , . a-half",
    "café e\u0301 \u0301 Straße İ ΟΔΟΣ ﬁve ｏｎｅ ´ … 今天 _ \ud800 \u200b \x07 K & * / “ ” – — ! ?",
]
PLAIN = "the Cat colour archaeology grey, U.S. well-known .com end. a been"
SEPARATORS = [" "] * 14 + ["", "", "  ", "\t", "\n", "\u00a0", "\u3000", "\x1c", "\x85", "-", ", ", ". ", "'"]
VOCABULARIES = [f"{theme} {PLAIN}".split(" ") for theme in [*THEMES, " ".join(THEMES)]]


def generate_text(generator):
    words = generator.choices(generator.choice(VOCABULARIES), k=generator.randrange(12))
    text = "".join(generator.choice(SEPARATORS) + word for word in words)
    return text.removeprefix(" ") + generator.choice(["", "", "", " ", ".", "\n"])


def is_accepted(text):
    try:
        package(text)
    except AssertionError:
        return False
    return True


def assert_equals_package(texts):
    assert normalize_english(texts) == [package(text) for text in texts]


def build_phrases(vocabulary):
    pieces = st.tuples(st.sampled_from(vocabulary), st.sampled_from(SEPARATORS)).map("".join)
    return st.lists(pieces, max_size=10).map("".join)


@pytest.fixture
def package_inputs(monkeypatch):
    """The strings that reach the package."""
    strings, call = [], english._call_package
    monkeypatch.setattr(english, "_call_package", lambda to, text: strings.append(text) or call(to, text))
    return strings


@settings(max_examples=300)
@given(st.lists(st.one_of(*map(build_phrases, VOCABULARIES), st.text(max_size=12)).filter(is_accepted), max_size=5))
def test_equals_the_package(texts):
    assert_equals_package(texts)


def test_equals_the_package_on_a_large_batch():
    generator = random.Random(0)
    assert_equals_package(list(filter(is_accepted, (generate_text(generator) for _ in range(4000)))))


@pytest.mark.parametrize(
    "text",
    [
        *["", " ", "um", "wait..", "wait.. what", "so $", "% so", "so % so", "we won um 't go", "it's  been"],
        *["it's been", "and a half so", "so and a half", "two and um a half so", "the 21 st day", "a ( b ) c"],
        *["a ( b [ ) ] c ) d", "so $0 5 so", "so minus point and so", "a \0 b", "a ƻ 5 ƻ b", "a () b ) c"],
    ],
)
def test_rules_that_cross_words(text):
    assert_equals_package([text])
    assert_equals_package(["so 5 ( so", "so [ so", text, "so ] so", "so 6 ) so"])


def test_every_word_in_the_packages_tables():
    patterns = [pattern.replace(r"\b", "") for pattern in package.replacers]
    words = [*package.standardize_spellings.mapping, *package.standardize_numbers.words, *patterns]
    assert_equals_package([f"so {word} so 2 {word}" for word in words])


def test_no_other_character_turns_into_a_reserved_one():
    others = "".join(map(chr, range(sys.maxunicode + 1))).replace(english._SEPARATOR, "").replace("\0", "")
    lowered = others.lower()
    assert lowered.lower() == lowered
    decomposed = unicodedata.normalize("NFKD", lowered)
    assert english._SEPARATOR not in decomposed
    assert "\0" not in decomposed


def test_a_failure_in_the_package_names_the_text():
    with pytest.raises(InputError, match=r"fails on the text 'Count 9.*Error") as caught:
        normalize_english(["fine 5 so", "Count " + "9" * 2500 + " point " + "9" * 2500 + " " + "9" * 5000 + " x"])
    assert caught.value.__cause__ is not None


def test_plain_text_never_reaches_the_package_and_spans_reach_it_once(package_inputs):
    assert normalize_english(["The colour, well-known."]) == ["the color well known"]
    assert package_inputs == []
    normalize_english(["We sold twenty one of the six cars"] * 50)
    assert package_inputs == ["ƻ twenty one ƻ six ƻ"]


def test_another_version_of_the_package_sees_every_text(monkeypatch, package_inputs):
    monkeypatch.setattr("whisper_normalizer.__version__", "9")
    assert english._Normalizer().normalize(["The colour"]) == ["the color"]
    assert package_inputs == ["The colour"]


def test_a_missing_package_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "whisper_normalizer", None)
    with pytest.raises(MissingExtraError, match=r"\[english\]"):
        english._Normalizer()


def test_threads_agree():
    chunks = [[f"It's {n} dollars and {m} cents, Mr. Grey" for m in range(30)] for n in range(8)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(normalize_english, chunks)) == [list(map(package, chunk)) for chunk in chunks]


def test_librispeech(data, package_inputs):
    lines = (data / "transcripts/librispeech/reference.tsv").read_text("utf-8").splitlines()
    texts = [line.split("\t")[1] for line in lines]
    assert_equals_package(texts)
    assert sum(map(len, package_inputs)) < 0.05 * sum(map(len, texts))


@pytest.mark.parametrize("name", ["reference", "google", "kaldi"])
def test_earnings_calls_whole_and_by_sentence(data, package_inputs, name):
    calls = (data / f"transcripts/earnings21/{name}.text").read_text("utf-8").splitlines()[:3]
    assert_equals_package(calls)
    assert sum(map(len, package_inputs)) < 0.1 * sum(map(len, calls))
    assert_equals_package(re.split(r"(?<=[.?]) ", calls[0]))


def test_the_rules_are_whispers_and_not_the_packages_own():
    texts = ["Up 28.1% to $1", "The cause is John's", "Main St at 3:30"]
    assert normalize_english(texts) == ["up 28.1% to $1", "the cause is john is", "main saint at 3 30"]
