"""Files that would give a plausible wrong error rate. Each is read correctly or refused, with advice that works."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from ffas_fast import InputError, score
from tests.commands import run_ffas

WORDS = {"u1": "shut the door", "u2": "we go home now", "u3": "yes"}


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_lines("ref.txt", "{id} {text}")


def write_lines(name, template, count=3):
    rows = list(enumerate(WORDS.items(), 1))[:count]
    Path(name).write_text("".join(template.format(id=id, text=text, n=n) + "\n" for n, (id, text) in rows))


def write_jsonl(name, rows):
    Path(name).write_text("\n".join(map(json.dumps, rows)))


def compute_wer(reference, hypothesis, **options):
    return score(reference, {"h": hypothesis}, replications=200, **options).summary["conditions"]["h"]["wer"]


def get_advice(reference, hypothesis, cause):
    """Each option that the error message suggests."""
    with pytest.raises(InputError, match=cause) as raised:
        compute_wer(reference, hypothesis)
    return [{name: value} for name, value in re.findall(r'(\w+)="([^"]+)"', str(raised.value))]


@pytest.mark.parametrize(
    "template",
    [
        "{id} /data/{id}.flac 43{n}0.0 {text}",
        "{id} {id}.WAV {text}",
        "{id} {text} C:\\data\\{id}.wav",
        "{id} {text} feats/raw.ark:{n}2",
        "{id} {n}6000 {text}",
        "{id} spk A {n}.00 {n}.50 {text}",
        "{id} [0:0{n}.00-0:0{n}.50] {text}",
        "{id} {text} -123{n}",
        "{id} {text} (0.9{n}) ann",
        "{id} {text} score=-{n}e-3",
        "{id} {text} {n}.5s",
        "{id}\t{n}.5 {text}",
        "{text} -123{n} ({id})",
    ],
)
def test_numbers_or_paths_in_one_position_are_not_words(template):
    write_lines("hyp.txt", template)
    [advice] = get_advice("ref.txt", "hyp.txt", r"hyp\.txt has numbers or paths")
    assert compute_wer("ref.txt", "hyp.txt", reference_format="kaldi", normalize=None, **advice) >= 3 / 8
    with pytest.raises(InputError, match=r"hyp\.txt has numbers or paths"):
        compute_wer("hyp.txt", "ref.txt")


@pytest.mark.parametrize(
    "template", ["{id} /data/{id}.flac 4350.0 {text}", "{id} {text} -1234", "{id} 0.00 2.50 {text}"]
)
def test_metadata_in_a_single_line(template):
    write_lines("ref.txt", "{id} {text}", count=1)
    write_lines("hyp.txt", template, count=1)
    assert get_advice("ref.txt", "hyp.txt", "numbers or paths") == [{"format": "kaldi"}]


@pytest.mark.parametrize("value", ["-inf", "nan", "(-Infinity)", "score=NaN"])
def test_a_non_finite_score_is_a_number(value):
    Path("hyp.txt").write_text(f"u1 shut the door {value}\nu2 we go home now -2.5\nu3 yes -0.5")
    assert get_advice("ref.txt", "hyp.txt", "numbers or paths") == [{"format": "kaldi"}]


@pytest.mark.parametrize("ids", ["utt1 utt2", "ann-7 bob-7", "ann-1 bob-2", "a1 b2", "ann-01 bob-02"])
def test_two_numbered_ids_need_no_format(ids):
    for name, last_word in ("a.txt", "door"), ("b.txt", "drawer"):
        Path(name).write_text("".join(f"{id} shut the {last_word}\n" for id in ids.split()))
    assert compute_wer("a.txt", "b.txt") == 1 / 3


def test_rttm_is_recognised_after_comments():
    Path("a.txt").write_text(";; system 1\n\n;; run 2\nSPEAKER call 1 0.0 1.0 <NA> <NA> ann <NA> <NA>")
    assert get_advice("a.txt", "a.txt", "ffas meetings") == []


def test_metadata_in_a_directory_is_judged_over_all_its_files():
    for directory, template in ("ref", "{}"), ("scored", "{} -12.5"), ("spoken", "{}"):
        Path(directory).mkdir()
        for id, text in WORDS.items():
            Path(directory, f"{id}.txt").write_text(template.format(text))
    Path("spoken/u3.txt").write_text("gate 4\nroom 5")
    assert get_advice("ref", "scored", "numbers or paths") == [{"format": "lines"}]
    assert compute_wer("ref", "spoken") == 4 / 8


@pytest.mark.parametrize(
    "text",
    [
        "u1 1 2 3\nu2 4 5",
        "u1 it costs 3.50",
        "u1 i have 2 cats\nu2 gate 4 opens",
        "u1 gate 4 is shut\nu2 we have 2 cats",
        "u1 and/or this .\nu2 he/she left .",
        "u1 <|0.00|> go home\nu2 <|0.00|> we left",
        "u1 <unk> go home\nu2 <unk> we left",
        "u1 i miss my nan\nu2 we met her nan",
        "u1 open the door\nu2 open the window",
        "mm-hmm yes\nmm-hmm no\nuh-huh right",
    ],
)
def test_spoken_numbers_and_shared_openings_are_words(text):
    Path("a.txt").write_text(text)
    assert compute_wer("a.txt", "a.txt") == 0


@pytest.mark.parametrize(
    "first_words",
    [
        "mm-hmm uh-huh",
        "x-ray",
        "mm-hmm uh-huh uh-oh e-mail t-shirt so-so",
        "1st 2nd",
        "covid-19 mp3",
        "covid-19 f-16",
        "mp3 ps5",
        "1984",
        "2.5 3.5",
    ],
)
def test_first_words_that_resemble_codes_are_not_taken_for_ids(first_words):
    for name, last_word in ("a.txt", "door"), ("b.txt", "drawer"):
        Path(name).write_text("".join(f"{word} shut the {last_word}\n" for word in first_words.split()))
    advice = get_advice("a.txt", "b.txt", "ambiguous format")
    assert {"format": "lines"} in advice and {"format": "kaldi"} in advice
    assert compute_wer("a.txt", "b.txt", format="lines", normalize=None) == 1 / 4
    assert compute_wer("a.txt", "b.txt", format="kaldi") == 1 / 3
    assert compute_wer(dict.fromkeys(first_words.split(), "shut the door"), "b.txt") == 1 / 3


def test_a_number_before_every_sentence_is_an_id_unless_the_format_is_named():
    Path("a.txt").write_text("3 dogs bark\n2 cats sleep")
    Path("b.txt").write_text("three dogs bark\ntwo cats sleep")
    [advice] = get_advice("a.txt", "b.txt", r"a\.txt has ids")
    assert compute_wer("a.txt", "b.txt", **advice) == 2 / 6


@pytest.mark.parametrize("prefix", ["language English<asr_text>", "ASSISTANT: ", "The speech says: ", "en<text>"])
@pytest.mark.parametrize("template", ["{{id}} {}{{text}}", '{{{{"id": "{{id}}", "pred_text": "{}{{text}}"}}}}'])
def test_a_prompt_before_every_hypothesis_is_refused(prefix, template):
    write_lines("hyp.txt", template.format(prefix))
    [advice] = get_advice("ref.txt", "hyp.txt", "prompt|prefix")
    assert compute_wer("ref.txt", "hyp.txt", reference_format="kaldi", **advice) > 0


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        (lambda text: {"nbest": [text, "no"]}, "nbest.0"),
        (lambda text: {"nbest": [{"score": -1, "text": text}]}, "nbest.0.text"),
        (lambda text: {"result": {"transcript": text}}, "result.transcript"),
        (lambda text: {"output": text}, "output"),
    ],
)
def test_a_copy_of_the_reference_beside_the_hypothesis_is_not_scored(field, expected):
    write_jsonl("hyp.jsonl", [{"id": id, "text": text} | field("go on") for id, text in WORDS.items()])
    assert get_advice("ref.txt", "hyp.jsonl", "is the reference itself")[0] == {"hypothesis_column": expected}
    assert compute_wer("ref.txt", "hyp.jsonl", hypothesis_column=expected) == 1


def test_a_perfect_hypothesis_may_repeat_its_words_in_segments():
    rows = [{"id": id, "text": text, "segments": [{"text": text[:8]}], "lang": "en"} for id, text in WORDS.items()]
    write_jsonl("hyp.jsonl", rows)
    assert compute_wer("ref.txt", "hyp.jsonl") == 0


def test_a_list_in_the_hypothesis_column_needs_its_field_named():
    write_jsonl("hyp.jsonl", [{"id": id, "hypotheses": [text, "no"]} for id, text in WORDS.items()])
    [advice] = get_advice("ref.txt", "hyp.jsonl", "must be text")
    assert compute_wer("ref.txt", "hyp.jsonl", **advice) == 0


@pytest.mark.parametrize(
    ("key", "hypothesis"), [("audio_filepath", "a.json"), ("audio_filepath", "copy.json"), ("id", "./a.json")]
)
def test_a_manifest_without_hypotheses_is_not_scored_against_itself(key, hypothesis):
    for name in "a.json", "copy.json":
        write_jsonl(name, [{key: id, "duration": 1.5, "text": text} for id, text in WORDS.items()])
    [advice] = get_advice("a.json", hypothesis, "is the reference itself")
    assert compute_wer("a.json", hypothesis, **advice) == 0
    with pytest.raises(InputError, match="is the reference itself"):
        compute_wer("a.json", hypothesis, join_lines=True)


SPEECHBRAIN = {id: {"wav": f"{{data_root}}/{id}.flac", "length": 1.5, "words": text} for id, text in WORDS.items()}
FRAME = pd.DataFrame({"id": WORDS.keys(), "text": WORDS.values()})


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", json.dumps(SPEECHBRAIN)),
        ("a.json", json.dumps(SPEECHBRAIN, indent=2)),
        (
            "a.csv",
            "ID,duration,wav,spk_id,wrd\n" + "".join(f"{id},1.5,a.flac,7,{text}\n" for id, text in WORDS.items()),
        ),
        ("a.json", FRAME.to_json()),
        ("a.json", FRAME.set_index("id").to_json()),
        ("a.json", FRAME.set_index("id").to_json(orient="index")),
    ],
)
def test_manifests_keyed_by_id(name, content):
    Path(name).write_text(content)
    assert compute_wer(name, WORDS | {"u3": "no"}) == 1 / 8


@pytest.mark.parametrize("name", ["a.rttm", "a.RTTM", "a.txt"])
def test_rttm_is_refused(name):
    Path(name).write_text("SPEAKER call 1 0.00 2.50 <NA> <NA> ann <NA> <NA>\n")
    result = run_ffas(f"score {name} {name}")
    assert result.exit_code == 2
    assert "ffas meetings" in result.stderr


@pytest.mark.parametrize(
    ("name", "content"), [("a.csv", "id,text\nann,a b\nbo,c d"), ("a.json", '[{"id": "ann", "text": "a b"}]')]
)
def test_a_plain_text_format_does_not_apply_to_a_table(name, content):
    Path(name).write_text(content)
    Path("b.txt").write_text("ann a x\nbo c x")
    assert compute_wer(name, "b.txt", format="kaldi", missing="skip") == 0.5


def test_plain_text_imports_no_table_parser():
    code = (
        "import sys; from ffas_fast.io.transcripts import reading; "
        "reading.read_joined('ref.txt', {'h': 'ref.txt'}, reading.InputOptions()); print(*sys.modules)"
    )
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "ffas_fast.io.transcripts.line_formats" in modules
    assert not {"ffas_fast.io.delimited", "ffas_fast.io.jsonl", "ffas_fast.text.rates"} & set(modules)
