import csv
import json
import re
from collections import Counter
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ffas_fast import align_all, compare, ffas, robustness, score
from ffas_fast.errors import FfasError
from ffas_fast.stats import Bootstrap

REFERENCE = {"ann-1": "a b c d", "ann-2": "e f", "bo-1": "a b", "cy-1": "g"}
SYSTEMS = {
    "old": {"ann-1": "x b c", "ann-2": "e f y", "bo-1": "x b", "cy-1": "g"},
    "new": {"ann-1": "a b c d", "ann-2": "e", "bo-1": "a b", "cy-1": "g"},
}
SPEAKERS = ["ann", "ann", "bo", "cy"]


@pytest.mark.parametrize(
    ("options", "keys", "expected"),
    [
        ({}, ("substitutions", "deletions", "insertions"), [[1503, 224, 194], [751, 160, 131]]),
        ({"style": "sclite"}, ("substitutions", "deletions", "insertions"), [[1501, 225, 195], [751, 160, 131]]),
        ({"merge_compounds": True}, ("errors",), [[1768], [939]]),
    ],
)
def test_librispeech(data, options, keys, expected):
    directory = data / "transcripts/librispeech"
    systems = {name: directory / f"{name}.tsv" for name in ("baseline", "biased")}
    summary = compare(directory / "reference.tsv", systems, group_pattern=r"^\d+", **options).summary
    assert [[row[key] for key in keys] for row in summary["systems"].values()] == expected
    assert (len(summary["groups"]), summary["differences"][0]["significant"]) == (40, True)


def test_counts_groups_and_tests():
    report = compare(REFERENCE, SYSTEMS, groups=SPEAKERS)
    old, [change] = report.summary["systems"]["old"], report.summary["differences"]
    assert [old[key] for key in ("wer", "substitutions", "deletions", "insertions")] == [4 / 9, 2, 1, 1]
    assert tuple(old["interval"]) == Bootstrap(groups=SPEAKERS).rate([2, 1, 1, 0], [4, 2, 2, 1]).interval
    assert [item["id"] for item in old["worst"]] == ["ann-1", "ann-2", "bo-1"]
    assert old["confusions"][0] == {"reference": "a", "hypothesis": "x", "count": 2}
    assert (change["system"], change["difference"], change["p_value"]) == ("new", -3 / 9, 0.5)
    assert report.summary["groups"][0] == {
        "name": "ann",
        "utterances": 2,
        "words": 6,
        "wer": {"old": 0.5, "new": 1 / 6},
    }
    assert report["errors"].tolist() == [2, 1, 1, 0, 0, 1, 0, 0]
    assert report["group"].tolist() == 2 * SPEAKERS


def test_significance_follows_the_adjusted_p():
    systems = {"a": ["x"] * 6, "b": ["y"] * 6, "c": ["z"] * 6}
    change = compare(["x"] * 6, systems, baseline="a").summary["differences"][0]
    assert (change["p_value"], change["p_adjusted"], change["significant"]) == (1 / 32, 1 / 16, False)


sentences = st.lists(st.sampled_from(["a", "b", "ab", "C"]), min_size=1, max_size=8).map(" ".join)


@given(sentences, sentences, st.sampled_from(["jiwer", "kaldi", "sclite"]), st.booleans())
def test_confusions_are_the_alignment_s_errors(reference, hypothesis, style, merge):
    options = {"style": style, "merge_compounds": merge}
    [steps] = align_all([reference], [hypothesis], **options)
    row = compare([reference], [hypothesis], **options).summary["systems"]["hypothesis"]
    result = {(entry["reference"], entry["hypothesis"]): entry["count"] for entry in row["confusions"]}
    assert result == Counter(step[1:] for step in steps if step.kind != "hit")
    assert sum(result.values()) == row["errors"]


@pytest.mark.parametrize("job", [score, compare])
def test_each_text_is_normalised_once(job):
    seen = []
    str(job(REFERENCE, SYSTEMS, normalize=lambda text: seen.append(text) or text))
    assert len(seen) == 12


@pytest.mark.parametrize("weights", [None, [1, 3, 1]])
def test_score_resamples_its_conditions_together(weights):
    rng = np.random.default_rng(0)
    hard = rng.integers(0, 5, 60)
    edits = {"near": hard, "mid": hard + rng.integers(0, 2, 60), "far": 2 * hard}
    texts = {name: ["a " * (10 - count) for count in counts] for name, counts in edits.items()}
    groups, lengths = np.arange(60) // 2, np.full(60, 10)
    summary = score(["a " * 10] * 60, texts, weights=weights, groups=groups).summary
    bootstrap, mid = Bootstrap(groups=groups), summary["conditions"]["mid"]
    assert tuple(mid["interval"]) == bootstrap.rate(edits["mid"], lengths).interval
    # The draws differ from those of a table with every condition, so the ends agree to sampling error.
    expected = bootstrap.joint(lambda rates: ffas(rates, weights), edits, lengths).interval
    assert summary["ffas_interval"] == pytest.approx(expected, abs=2e-3)
    expected = bootstrap.joint(lambda rates: robustness(rates[:, 0], rates[:, 1]), edits, lengths).interval
    assert mid["robustness_interval"] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("segments", "cy-1 cy 0 1.5\nbo-1 bo 0 -1\nann-2 ann 2.5 4\nann-1 ann 0.0 2.5\n"),
        ("groups.json", '{"cy-1": "cy", "bo-1": "bo", "ann-2": "ann", "ann-1": "ann"}'),
        ("calls.jsonl", "\n".join(f'{{"id": "{name}", "call": "{name[:-2]}"}}' for name in REFERENCE)),
        ("commas.txt", "cy-1,cy\nbo-1,bo\nann-2,ann\nann-1,ann\n"),
        ("pandas.csv", ",id,call\n0,cy-1,cy\n1,bo-1,bo\n2,ann-2,ann\n3,ann-1,ann\n"),
        ("paths.csv", "file,age,speaker\ncy-1.wav,9,cy\nbo-1.wav,9,bo\nann-2.wav,9,ann\nann-1.wav,9,ann\n"),
        ("utt2spk", "cy-1 cy\r\nbo-1\tbo\r\n\r\nann-2  ann\r\nann-1 ann\r\nunused-1 di\r\n"),
        ("g.csv", "\ufeffSpeaker;Sex;ID\ncy;f;cy-1\nbo;m;bo-1\nann;f;ann-2\nann;f;ann-1\n"),
        ("g.csv", "room,id\ncy,cy-1\nbo,bo-1\nann,ann-2\nann,ann-1\n"),
        ("g.tsv", "cy-1\tcy\nbo-1\tbo\nann-2\tann\nann-1\tann\n"),
    ],
)
def test_groups_from_a_file(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert compare(REFERENCE, SYSTEMS, groups=tmp_path / name)["group"].tolist() == 2 * SPEAKERS


def test_every_source_of_groups_agrees(tmp_path):
    frame = pd.DataFrame({"id": list(REFERENCE), "text": list(REFERENCE.values()), "Talker": SPEAKERS})
    frame.to_csv(tmp_path / "r.csv", index=False)
    frame.to_json(tmp_path / "r.jsonl", orient="records", lines=True)
    by_id = frame.set_index("id").Talker[::-1]
    for reference, options in [
        (tmp_path / "r.csv", {"group_column": "talker"}),
        (tmp_path / "r.jsonl", {"group_column": "talker"}),
        (REFERENCE, {"group_pattern": "(.*)-"}),
        (REFERENCE, {"groups": by_id}),
        (REFERENCE, {"groups": dict(by_id)}),
        (REFERENCE, {"groups": frame.Talker}),
    ]:
        assert score(reference, SYSTEMS, **options)["group"].tolist() == 2 * SPEAKERS


@pytest.mark.parametrize(
    ("reference", "hypothesis", "unit", "lines"),
    [
        ("今天 ok 雨", "今 ok", "word", ["今天 ok 雨", "今   ok **", "S       D"]),
        ("q\u0323\u0307x b", "qxy c", "word", ["q\u0323\u0307x  b", "qxy c", "S   S"]),
        ("q\u0323 x", "qx", "char", ["q ◌\u0323 ␣ x", "q * * x", "  D D"]),
    ],
)
def test_alignments_line_up(reference, hypothesis, unit, lines):
    report = compare([reference], [hypothesis], unit=unit, normalize="lower")
    assert "  ref  {}\n  hyp  {}\n       {}\n".format(*lines) in str(report)
    assert re.sub("\x1b.*?m", "", report.to_text(colour=True)) == str(report) != report.to_text(colour=True)


def test_a_long_call_shows_its_worst_stretch_in_a_small_page():
    words = [f"w{index}" for index in range(20_000)]
    report = compare([" ".join(words)], [" ".join([*words[:9000], "oops", *words[9001:]])])
    assert "oops" in report.to_html()
    assert len(report.to_html()) < 20_000
    assert max(len(line) for line in report.to_text(width=40).splitlines() if line.startswith("  ")) <= 40


@pytest.mark.parametrize("job", [score, compare])
@pytest.mark.parametrize(
    "text",
    ["<script>alert(1)</script><img/src=x>", "[red]a[/b]\x1b[2j\x07\u202e", r"\input{x}$^%&", "=1+cmd|a1", "\ud800"],
)
def test_text_stays_text_in_every_output(job, text, tmp_path):
    report = job({text: text, "b": "b"}, {text: {text: f"{text}!", "b": "b"}}, groups=[text, "b"])
    report.save(tmp_path)
    pages = {path.suffix: path.read_text("utf-8") for path in tmp_path.iterdir()}
    for page in str(report), pages[".html"], pages[".md"], pages[".tex"]:
        assert page.replace("\n", "").isprintable()
    parser, tags, shown = HTMLParser(), set(), []
    parser.handle_starttag, parser.handle_data = lambda tag, attributes: tags.add(tag), shown.append
    parser.feed(pages[".html"])
    assert not tags & {"script", "img", "link"}
    if text.isprintable():
        assert text in shown
        assert text in str(report)
    assert "<script" not in pages[".md"].replace("\\<", "")
    assert not re.search(r"\\input|(?<!\\)[$^]", pages[".tex"])
    assert not any(cell.startswith("=") for row in csv.reader(pages[".csv"].splitlines()) for cell in row)
    assert text in json.loads(pages[".json"])["systems" if job is compare else "conditions"]


def test_one_perfect_system_and_a_group_without_words():
    report = compare(["a", ""], ["a", ""], groups=[1, 2])
    assert (report.summary["differences"], report.summary["systems"]["hypothesis"]["interval"]) == ([], None)
    assert "Worst" not in str(report) + report.to_html()
    assert compare(["a", ""], ["a", "x"], groups=[1, 2]).summary["groups"][1]["wer"] == {"hypothesis": None}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"baseline": "x"}, "the systems are"),
        ({"unit": "phone"}, "unit must be"),
        ({"style": "x"}, "style must be"),
        ({"unit": "char", "merge_compounds": True}, "joins words"),
        ({"remove_delimiter": True}, "unit char"),
        ({"worst": -1}, "worst must be"),
        ({"confidence": 95}, "such as 0.95"),
        ({"groups": ["a"]}, "1 labels, but there are 4"),
        ({"groups": ["a", None, "b", "c"]}, r"groups\[1\]"),
        ({"groups": {"ann-1": "a"}}, "no group for the id 'ann-2'"),
        ({"groups": SPEAKERS, "group_pattern": "."}, "only one of"),
        ({"group_pattern": "("}, "not a regular expression"),
        ({"group_pattern": "^ann"}, "nothing in the id 'bo-1'"),
        ({"group_column": "speaker"}, "no column 'speaker'"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(FfasError, match=message):
        compare(REFERENCE, SYSTEMS, **options)
