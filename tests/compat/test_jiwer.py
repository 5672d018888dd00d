import copy
import dataclasses
import inspect
import pickle
import random
import sys

import jiwer as original
import pytest
from click.testing import CliRunner
from jiwer.cli import cli as original_cli

from ffas_fast.compat import jiwer as compat
from ffas_fast.compat.jiwer.cli import cli
from ffas_fast.compat.jiwer.pipelines import find_non_space_whitespace
from tests import corpora

SIMPLE_PIECES = ["a", "b", "a", "B", "ab", " ", " ", " ", " ", " "]
PIECES = [*SIMPLE_PIECES, *"\t\n\xa0\u3000\x1c\0*|,。Σé😀\ud800", "||", "<u>", "[", "]", "won't", "'s", "n't"]
PIPELINE_NAMES = sorted(original.transformations.__all__)


def build_pipelines(package):
    words, chars = package.ReduceToListOfListOfWords, package.ReduceToListOfListOfChars

    class Reversed(words):
        def process_string(self, s):
            return [s.split("a")[::-1]]

    return [
        *(getattr(package, name) for name in PIPELINE_NAMES),
        words(),
        words("||"),
        words(None),
        chars(),
        Reversed(),
        lambda sentences: [sentence.split(" ") for sentence in sentences],
        package.Compose([package.ToUpperCase(), package.RemovePunctuation(), package.wer_default]),
        package.Compose([package.Strip(), package.RemoveMultipleSpaces(), words("|")]),
        package.Compose([package.RemoveEmptyStrings(), package.ReduceToSingleSentence("|"), words()]),
        package.Compose([package.RemoveWhiteSpace(), chars()]),
        package.Compose(
            [package.SubstituteWords({"a": "b", "'s": " is"}), package.RemoveSpecificWords(["b"]), words()]
        ),
        package.Compose([package.SubstituteRegexes({r"(a)b": r"\1", "B+": ""}), words()]),
        package.Compose(["".join, package.wer_default]),
        package.Strip(),
    ]


def make_random_pair(rng):
    count, pieces = rng.choice([None, None, 0, 1, 2, 6, 6]), rng.choice([SIMPLE_PIECES, PIECES])

    def make_sentence():
        return "".join(rng.choices(pieces, k=rng.choice([0, 1, 4, 12, 12, 30, 30, 400])))

    return [make_sentence() if count is None else [make_sentence() for _ in range(count)] for _ in range(2)]


def capture_result(function, *arguments):
    try:
        return repr(function(*arguments))
    except ValueError:
        return ValueError


@pytest.mark.parametrize("name", ["wer", "cer", "mer", "wil", "wip", "process_words", "process_characters"])
def test_defaults_match(name):
    rng = random.Random(name)
    for _ in range(300):
        pair = make_random_pair(rng)
        assert capture_result(getattr(compat, name), *pair) == capture_result(getattr(original, name), *pair), pair


@pytest.mark.parametrize("index", range(len(PIPELINE_NAMES) + 14))
def test_pipelines_match(index):
    rng, compat_pipelines, original_pipelines = random.Random(index), build_pipelines(compat), build_pipelines(original)
    for _ in range(50):
        pair, other_index = make_random_pair(rng), rng.choice([index, rng.randrange(len(compat_pipelines))])
        assert capture_result(compat_pipelines[index], pair[0]) == capture_result(original_pipelines[index], pair[0])
        for name in "wer", "process_words":
            expected = capture_result(
                getattr(original, name), *pair, original_pipelines[index], original_pipelines[other_index]
            )
            assert (
                capture_result(getattr(compat, name), *pair, compat_pipelines[index], compat_pipelines[other_index])
                == expected
            ), (pair, other_index)


@pytest.mark.parametrize("name", ["process_words", "process_characters"])
def test_text_reports_match(name):
    rng = random.Random(name)
    for _ in range(100):
        pair = make_random_pair(rng)
        actual, expected = getattr(compat, name)(*pair), getattr(original, name)(*pair)
        flags = [rng.random() < 0.6 for _ in range(3)]
        options = *flags[:2], rng.choice([None, 3, 12, 40])
        assert compat.visualize_alignment(actual, *options) == original.visualize_alignment(expected, *options)
        assert compat.collect_error_counts(actual) == original.collect_error_counts(expected)
        options = *flags, rng.choice([None, 1, 3])
        assert compat.visualize_error_counts(actual, *options) == original.visualize_error_counts(expected, *options)


def test_real_transcripts_match(data):
    calls = [" ".join(texts)[:15_000] for texts in corpora.read_librispeech(data, "baseline")]
    for pair in corpora.read_librispeech(data, "baseline"), corpora.read_aishell(data), [[call] for call in calls]:
        pair = [texts[:1200] for texts in pair]
        for rate, process in ("wer", "process_words"), ("cer", "process_characters"):
            expected = getattr(original, process)(*pair)
            assert getattr(compat, rate)(*pair) == getattr(expected, rate)
            assert (repr(getattr(compat, process)(*pair)) == repr(expected)) is True


def test_every_whitespace_character_is_detected():
    characters = [*map(chr, range(sys.maxunicode + 1))]
    spaces = {code_point for code_point, character in enumerate(characters) if character.isspace()} - {32}
    assert spaces <= set(find_non_space_whitespace(characters))
    for code_point in spaces:
        assert not chr(code_point).isprintable()
        assert find_non_space_whitespace(["", "a", chr(code_point), ""]) == [2]


def test_punctuation_is_the_same_set():
    assert compat.RemovePunctuation().tokens_to_remove == original.RemovePunctuation().tokens_to_remove


@pytest.mark.parametrize("module", ["alignment", "measures", "process", "transformations", "transforms"])
def test_names_and_parameters_match(module):
    names = getattr(original, module).__all__
    assert sorted(getattr(compat, module).__all__) == sorted(names)
    for name in names:
        actual, expected = (inspect.signature(getattr(package, name)).parameters for package in (compat, original))
        assert list(actual) == list(expected)


def test_results_behave_as_ordinary_dataclasses():
    pair = ["a b c"] * 5, ["a x"] * 5
    expected = original.process_words(*pair)
    eager_output = compat.WordOutput(**vars(compat.process_words(*pair)))
    assert repr(vars(compat.process_words(*pair))) == repr(vars(expected))
    assert dataclasses.asdict(compat.process_words(*pair)) == dataclasses.asdict(expected)
    for clone in copy.copy, copy.deepcopy, dataclasses.replace, lambda x: pickle.loads(pickle.dumps(x)):
        assert clone(compat.process_words(*pair)) == eager_output
    output = compat.process_words(*pair)
    pair[0][0] = "changed afterwards"
    assert output == eager_output
    assert output.alignments is output.alignments
    assert not hasattr(output, "cer")


def test_modified_default_pipeline_is_applied(monkeypatch):
    monkeypatch.setattr(compat.wer_default, "transforms", [compat.ToLowerCase(), *compat.wer_default.transforms])
    assert compat.wer("A", "a") == 0


@pytest.mark.parametrize(
    ("reference", "hypothesis", "error"),
    [
        (None, None, ValueError),
        (("a",), ("a",), ValueError),
        (["a"], ["a", "b"], ValueError),
        (["a", None], ["a", "b"], TypeError),
        ([["a"]] * 5, [["a"]] * 5, TypeError),
    ],
)
def test_invalid_input_raises_the_same_exception_type(reference, hypothesis, error):
    for package in compat, original:
        with pytest.raises(error):
            package.wer(reference, hypothesis)


@pytest.mark.parametrize("flags", [[], ["-c"], ["-a"], ["-g", "-a"], ["-g", "-c", "-a"]])
def test_the_command_matches(tmp_path, flags):
    (tmp_path / "r").write_text("the cat sat\n\non the mat\n")
    (tmp_path / "h").write_text("the hat\nsat on the mat\n")
    arguments = ["-r", str(tmp_path / "r"), "-h", str(tmp_path / "h"), *flags]
    result = CliRunner().invoke(cli, arguments)
    assert (result.exit_code, result.output) == (0, CliRunner().invoke(original_cli, arguments).output)


def test_the_command_keeps_one_letter_lines_and_drops_a_byte_order_mark(tmp_path):
    (tmp_path / "r").write_bytes("a\r\ngo\r\n".encode("utf-8-sig"))
    (tmp_path / "h").write_text("a\nno\n")
    assert CliRunner().invoke(cli, ["-r", str(tmp_path / "r"), "-h", str(tmp_path / "h")]).output == "0.5\n"


def test_the_command_rejects_files_of_unequal_length(tmp_path):
    (tmp_path / "r").write_text("")
    (tmp_path / "h").write_text("go\n")
    result = CliRunner().invoke(cli, ["-r", str(tmp_path / "r"), "-h", str(tmp_path / "h")])
    assert result.exit_code == 1
    assert "has 0 sentences" in result.output
