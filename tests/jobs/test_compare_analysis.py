"""What `compare` says about where the errors are: keywords, runs, and the worst utterances."""

import json

import pandas as pd
import pytest
from click.testing import CliRunner

from ffas_fast import FfasError, compare
from ffas_fast.cli import main

REFERENCE = {"a1": "fly to new york", "a2": "a new oslo map"}
HYPOTHESIS = {"a2": "a few oslo map", "a1": "fly to new fork"}


def get_keyword_rates(report):
    [row] = report.summary["systems"].values()
    return row["keyword_wer"], row["other_wer"]


def test_the_published_table_from_the_command_line(data):
    paths = [str(data / f"transcripts/librispeech/{name}.tsv") for name in ("reference", "baseline", "nnlm", "biased")]
    result = CliRunner().invoke(main, ["compare", *paths, "--keyword-column", "3", "--style", "sclite", "--json"])
    systems = json.loads(result.stdout)["systems"].values()
    assert [[round(row[key], 7) for key in ("wer", "other_wer", "keyword_wer")] for row in systems] == [
        [0.0365376, 0.0237103, 0.1407742],
        [0.0279025, 0.0171099, 0.1156049],
        [0.0198189, 0.0152302, 0.0571081],
    ]


@pytest.mark.parametrize(
    "text", ["\ufeffNew York\r\n\r\n Oslo \r\nRome", '["New York",\n "Oslo", "Rome"]\n', "['New York', 'Oslo', 'Rome']"]
)
def test_keywords_from_a_file(tmp_path, text):
    (tmp_path / "keywords.txt").write_bytes(text.encode())
    report = compare(REFERENCE, HYPOTHESIS, keywords=tmp_path / "keywords.txt")
    assert get_keyword_rates(report) == (1 / 3, 1 / 5)
    assert report.summary["keywords"] == {"words": 3, "unseen": 1, "unseen_examples": ["Rome"]}
    assert all("33.33%" in page and "Rome" in page for page in (str(report), report.to_html()))


@pytest.mark.parametrize("cell", [["york", "new"], '["new york"]', "['york', \"new\"]", "['york' 'new']", "york; new"])
@pytest.mark.parametrize("name", ["r.csv", "r.jsonl"])
def test_keywords_from_a_column(tmp_path, cell, name):
    frame = pd.DataFrame({"id": list(REFERENCE), "text": list(REFERENCE.values()), "rare": [cell, None]})
    frame.to_csv(tmp_path / "r.csv", index=False)
    frame.to_json(tmp_path / "r.jsonl", orient="records", lines=True)
    assert get_keyword_rates(compare(tmp_path / name, HYPOTHESIS, keyword_column="rare")) == (1 / 2, 1 / 6)


def test_keywords_follow_their_utterances():
    by_id = {"a2": ["new"], "a1": ["fly"]}
    for keywords in by_id, pd.Series(by_id), [["fly"], ["new"]]:
        assert get_keyword_rates(compare(REFERENCE, HYPOTHESIS, keywords=keywords)) == (1 / 2, 1 / 6)
        assert get_keyword_rates(compare(REFERENCE, {"a2": HYPOTHESIS["a2"]}, keywords=keywords, missing="skip")) == (
            1,
            0,
        )
    assert get_keyword_rates(compare(["a colour"], ["the color"], keywords=["Colour"], normalize="english")) == (0, 1)
    assert get_keyword_rates(compare(["a"], ["b"], keywords=["a"])) == (1, None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keywords": ["rome"]}, "none of the keywords, such as 'rome', occurs"),
        ({"keywords": [["new"]]}, "1 lists, but reference has 2"),
        ({"keywords": {"a1": ["new"]}}, "no list for the id 'a2'"),
        ({"keywords": ["new"], "unit": "char"}, "the unit word"),
        ({"keywords": ["new"], "keyword_column": 3}, "only one of"),
        ({"keyword_column": 3}, "has no columns"),
    ],
)
def test_bad_keywords(options, message):
    with pytest.raises(FfasError, match=message):
        compare(REFERENCE, HYPOTHESIS, **options)


def test_a_broken_list_of_keywords_is_refused(tmp_path):
    (tmp_path / "r.tsv").write_text('id\ttext\trare\na1\tx y\t["x", 3]\n')
    with pytest.raises(FfasError, match=r"line 2.*list of keywords"):
        compare(tmp_path / "r.tsv", {"a1": "x"}, keyword_column="rare", reference_column="text")


def test_the_longest_runs_and_their_positions():
    report = compare(
        {"u0": "right", "u1": "a b c d e f g", "u2": "p q r s"},
        {"u0": "right", "u1": "a e f g x x", "u2": "q r thank you all s"},
    )
    row = report.summary["systems"]["hypothesis"]
    assert [list(run.values()) for run in row["insertion_runs"] + row["deletion_runs"]] == [
        ["u2", 2, 3, 3, 2, "thank you all"],
        ["u1", 1, 2, 7, 4, "x x"],
        ["u1", 1, 3, 1, 1, "b c d"],
    ]
    assert all("Longest runs of deletions" in page for page in (str(report), report.to_html()))


def test_neither_the_longest_nor_the_shortest_is_worst_for_its_length():
    words = [f"w{index}" for index in range(1000)]
    reference = {"call": " ".join(words), "yes": "yes", "lost": " ".join(words[:12]), "fixed": "a b c d"}
    old = reference | {"fixed": "a"}
    new = reference | {"call": " ".join(words[100:]), "yes": "yeah", "lost": "w0 w1"}
    report = compare(reference, {"new": new, "old": old}, baseline="old", worst=4)
    assert [item["id"] for item in report.summary["systems"]["new"]["worst"]] == ["lost", "yes", "call"]
    worse = report.summary["differences"][0]["worse"]
    assert [item["id"] for item in worse] == ["lost", "yes", "call"]
    assert worse[0] == {"id": "lost", "index": 2, "errors": 10, "baseline_errors": 0, "length": 12}
    assert "Utterances that got most worse" in str(report)
