"""Toolkits' own files through `ffas score`. The advice in each refusal is followed, and must work."""

import gzip
import json
import re
from pathlib import Path

import pytest

from ffas_fast.io import files
from tests.commands import run_ffas, run_ffas_json

REFERENCES = {"ann-1": "SHUT THE DOOR", "bo-2": "DON'T GO"}
HYPOTHESES = {"bo-2": "DON'T GO", "ann-1": "SHUT A DOOR"}


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)


def write_files(contents):
    for name, text in contents.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())


def get_summary(arguments, command="score"):
    return run_ffas_json(f"{command} {arguments}")


def get_condition(arguments):
    return next(iter(get_summary(arguments)["conditions"].values()))


def get_error(arguments):
    result = run_ffas(f"score {arguments}")
    assert result.exit_code == 2, result.stdout
    return result.stderr


def format_rows(template, texts):
    return "".join(template.format(*item) + "\n" for item in texts.items())


def format_jsonl(*objects):
    return "".join(json.dumps(row) + "\n" for row in objects)


def format_icefall(key, texts):
    return "".join(f"{name}:\t{key}={text.split()}\n{name}:\ttimestamp_{key}=[0.1]\n" for name, text in texts.items())


def format_nlp(text):
    return "token|speaker|ts|endTs|punctuation|case\n" + "".join(f"{word}|0|||,|UC\n" for word in text.split())


def format_cuts(texts):
    supervisions = ({"id": name, "start": 0, "text": text, "speaker": "a"} for name, text in texts.items())
    return format_jsonl(*({"id": f"{row['id']}-0", "duration": 2, "supervisions": [row]} for row in supervisions))


def format_whisper_files(texts):
    return {
        f"x/{name}.{suffix}": content
        for name, text in texts.items()
        for suffix, content in [
            ("txt", text.replace(" ", "\n", 1)),
            ("json", json.dumps({"text": text, "segments": []})),
            ("srt", "1\n00:00:00,000 --> 00:00:01,000\nhi"),
            ("tsv", "start\tend\ttext\n0\t1\thi"),
        ]
    }


WRITERS = {
    "kaldi": lambda key, texts: {"x": format_rows("{} {}", texts)},
    "gzipped tsv": lambda key, texts: {"x.tsv.gz": format_rows("{}\t{}", texts)},
    "gzipped trn": lambda key, texts: {"x.trn.gz": "** a comment\n" + format_rows("{1} @ ({0})", texts).upper()},
    "icefall": lambda key, texts: {"x.txt": format_icefall(key, texts)},
    "wenet": lambda key, texts: {
        "x.list": format_jsonl(*({"key": k, "wav": "a.wav", "txt": v} for k, v in texts.items()))
    },
    "cuts": lambda key, texts: {"x.jsonl.gz": format_cuts(texts)},
    "whisper": lambda key, texts: format_whisper_files(texts),
    "whisper json": lambda key, texts: {
        name: text for name, text in format_whisper_files(texts).items() if ".txt" not in name
    },
    "whisper.cpp": lambda key, texts: {f"x/{name}.wav.txt": text for name, text in texts.items()} | {"x/.a.txt": "a"},
    "librispeech": lambda key, texts: (
        {f"x/{name[:2]}/1/{name}.trans.txt": f"{name} {text}" for name, text in texts.items()} | {"x/README.TXT": "hi"}
    ),
    "nlp": lambda key, texts: {f"x/{name}.nlp": format_nlp(text) for name, text in texts.items()},
    "kaldi directory": lambda key, texts: {"x/text": format_rows("{} {}", texts), "x/notes.txt": "hi"},
}


@pytest.mark.parametrize("ref", WRITERS)
def test_every_format_joins_every_other(ref):
    def write_input(directory, format, key, texts):
        contents = WRITERS[format](key, texts)
        write_files({f"{directory}/{name}": text for name, text in contents.items()})
        return f"{directory}/{next(iter(contents)).partition('/')[0]}"

    reference = write_input("ref", ref, "ref", REFERENCES)
    for index, hyp in enumerate(WRITERS):
        assert get_condition(f"{reference} {write_input(f'hyp{index}', hyp, 'hyp', HYPOTHESES)}")["wer"] == 0.2, hyp


def test_icefall_results_alone_or_beside_their_cuts():
    by_cut = [{f"{name}-0": text for name, text in texts.items()} for texts in (REFERENCES, HYPOTHESES)]
    write_files(
        {
            "recogs.txt": format_icefall("ref", by_cut[0]) + format_icefall("hyp", by_cut[1]),
            "cuts.jsonl.gz": format_cuts(REFERENCES),
        }
    )
    assert get_condition("recogs.txt recogs.txt")["wer"] == get_condition("cuts.jsonl.gz recogs.txt")["wer"] == 0.2
    write_files({"refs.txt": format_icefall("ref", REFERENCES), "cut.txt": "a:\thyp=['A', 'B"})
    assert "has no hyp= lines" in get_error("refs.txt refs.txt")
    assert "line 1" in get_error("refs.txt cut.txt")


def test_nemo_segments_of_one_file():
    segments = [
        {"audio_filepath": "a/call.wav", "offset": 2.5 * index, "text": text} for index, text in enumerate("abcd")
    ]
    hyp = [row | {"pred_text": "a", "offset": row["offset"] or 0} for row in segments]
    write_files({"ref.json": format_jsonl(*segments), "hyp.json": format_jsonl(*hyp[::-1])})
    assert get_condition("ref.json hyp.json")["wer"] == get_condition("hyp.json hyp.json")["wer"] == 0.75


def test_the_leaderboards_chunks():
    chunks = [
        {"audio_filepath": f"sample_{row}", "parent_id": parent, "chunk_index": index, "duration": 30.0, "time": 1.0}
        | {"text": {"a": "one two three", "b": "four"}[parent], "pred_text": text}
        for row, (parent, index, text) in enumerate(
            [("a", 2, "three"), ("b", 0, "for"), ("a", 0, "one"), ("a", 1, "two")]
        )
    ]
    write_files({"all.jsonl": format_jsonl(*chunks)})
    actual = get_condition("all.jsonl all.jsonl")
    assert (actual["wer"], actual["duration"], actual["time"]) == (0.25, 120, 4)
    for kept in chunks[:3], [chunks[0], chunks[3]], chunks[:2], [*chunks, chunks[3]]:
        write_files({"gap.jsonl": format_jsonl(*kept)})
        assert "repeat or skip" in get_error("gap.jsonl gap.jsonl")


def test_manifests_whose_ids_only_number_their_rows():
    def format_manifest(texts):
        return format_jsonl(
            *({"audio_filepath": f"sample_{n}", "text": t, "pred_text": t} for n, t in enumerate(texts))
        )

    texts = ["yes", "shut the door", "yes", "go on"]
    write_files(
        {
            "a.jsonl": format_manifest(texts),
            "b.jsonl": format_manifest(texts[::-1]),
            "c.jsonl": format_manifest([*texts[:3], "help me"]),
        }
    )
    advice = re.search(r"--id-column \w+", get_error("a.jsonl b.jsonl"))[0]
    assert get_condition(f"a.jsonl b.jsonl {advice}")["wer"] == 0
    advice = re.search(r"--format \w+", get_error("a.jsonl c.jsonl"))[0]
    assert get_condition(f"a.jsonl c.jsonl {advice}")["wer"] == 2 / 7


def test_a_manifest_may_spell_the_reference_another_way():
    hyp = [{"id": "u1", "text": "twenty five", "pred_text": "25"}, {"id": "u2", "text": "go", "pred_text": "go"}]
    write_files({"ref.txt": "u1 25\nu2 Go!", "hyp.jsonl": format_jsonl(*hyp)})
    assert get_condition("ref.txt hyp.jsonl")["wer"] == 0


@pytest.mark.parametrize(
    ("ref", "hyp", "suffix", "advice", "wer"),
    [
        ("shut the door now", "shut a\ndoor\nnow\n", "txt", "--join-lines", 0.25),
        ("shut the door now", "seg1 shut a\nseg2 door now\n", "txt", "--join-lines", 0.25),
        ("ann a b\nbo c d", "bo c d\nann a x", "txt", "--format kaldi", 0.25),
        ("q1 a\nq2 b", "queue a\nqueue b", "txt", "--format lines", 0.5),
        ("u1 a b\nu2 c d", "u1 a x", "txt", "--missing skip", 0.5),
        ("u1 a b\nu2 c d", "u1 a x", "txt", "--missing empty", 0.75),
        ("u1 a b", "u1 a x\nu2 c", "txt", "--missing skip", 0.5),
        ("take 1\ta b\ntake 2\tc d", "take 2\tc d\ntake 1\ta x", "txt", "--format tsv", 0.25),
        ("u1 - a\nu2 - b", "u1 a\nu2 x", "txt", "--format kaldi", 0.5),
        ("clip,text\nu1,a\nu2,b", "clip,text\nu2,b\nu1,x", "csv", "--id-column clip", 0.5),
        ("id,text\nu1,the cat", "id,text,tiny\nu1,the cat,the hat", "csv", "--hypothesis-column tiny", 0.5),
        ("id,gold,text\nu1,the cat,the hat", "u1,the hat", "csv", "--reference-column gold", 0.5),
        ("u1\ta b", "u1\ta b\ta x", "tsv", "--hypothesis-column 3", 0.5),
    ],
)
def test_the_advice_works(ref, hyp, suffix, advice, wer):
    write_files({f"ref.{suffix}": ref, f"hyp.{suffix}": hyp})
    assert re.sub(r"(-column) \w+", r"\1", advice) in get_error(f"ref.{suffix} hyp.{suffix}")
    assert get_condition(f"ref.{suffix} hyp.{suffix} {advice}")["wer"] == wer


def test_one_table_holds_both_sides_under_any_names():
    write_files({"all.csv": "clip;truth;tiny;base\nx.wav;a b;a x;a b\ny.wav;c d;c d;c d", "ref.txt": "x a b\ny c d"})
    assert get_condition("all.csv all.csv --reference-column truth --hypothesis-column tiny")["wer"] == 0.25
    assert get_condition("ref.txt all.csv --id-column clip --hypothesis-column tiny")["wer"] == 0.25
    assert "has no column 'small'" in get_error("all.csv all.csv --reference-column truth --hypothesis-column small")
    assert "has no columns" in get_error("ref.txt ref.txt --format kaldi --id-column clip")


def test_a_row_is_not_taken_for_a_header():
    write_files(
        {"ref.tsv": "u1\ta b c\nu2\tsay, id, text\nu3\td e f", "hyp.tsv": "u1\ta b x\nu2\tsay, id, text\nu3\td e f"}
    )
    assert get_condition("ref.tsv hyp.tsv")["wer"] == get_condition("ref.tsv hyp.tsv --format tsv")["wer"] == 1 / 9


def test_missing_utterances_are_counted_and_take_no_time():
    ref = [{"id": f"u{n}", "text": "a b", "duration": 10} for n in range(4)]
    hyp = [{"id": f"u{n}", "pred_text": "a b", "time": 1} for n in range(4)]
    write_files(
        {"ref.jsonl": format_jsonl(*ref), "a.jsonl": format_jsonl(*hyp[:0:-1]), "b.jsonl": format_jsonl(*hyp[:2])}
    )
    skipped, emptied = (get_summary(f"ref.jsonl a.jsonl b.jsonl --missing {mode}") for mode in ("skip", "empty"))
    assert (skipped["utterances"], skipped["skipped"], emptied["utterances"], emptied["skipped"]) == (1, 3, 4, 0)
    for report, wers in (skipped, [0, 0]), (emptied, [0.25, 0.5]):
        actual = [(row["missing"], row["wer"], row["rtfx"]) for row in report["conditions"].values()]
        assert actual == [(1, wers[0], 10), (2, wers[1], 10)]
    assert get_summary("ref.jsonl a.jsonl --missing empty", "compare")["systems"]["a"]["missing"] == 1


def test_a_users_normaliser_by_name():
    write_files({"ref.txt": "u1 a uh", "hyp.txt": "u1 a", "my_rules.py": "clean = lambda text: text.replace('uh', '')"})
    report = get_summary("ref.txt hyp.txt --normalize my_rules:clean")
    assert (report["ffas"], "normalize:<lambda>@" in report["signature"]) == (1, True)
    assert "cannot load my_rules:absent" in get_error("ref.txt hyp.txt --normalize my_rules:absent")
    assert "math:sqrt failed" in get_error("ref.txt hyp.txt --normalize math:sqrt")


def test_gzip_is_limited_and_checked(monkeypatch):
    write_files({"big.txt.gz": "a\n" * 1000})
    Path("cut.txt.gz").write_bytes(Path("big.txt.gz").read_bytes()[:-6])
    assert "cannot read cut.txt.gz" in get_error("big.txt.gz cut.txt.gz")
    monkeypatch.setattr(files, "MAX_DECOMPRESSED_SIZE", 1999)
    assert "more than the limit" in get_error("big.txt.gz big.txt.gz")


@pytest.mark.parametrize(
    ("row", "format"), [("{} {}", "kaldi"), ("{}\t{}", "kaldi"), ("{1} ({0})", "trn"), ("{0} 0 46797 {1}", None)]
)
def test_labels_on_the_lines_of_a_directory_files_are_not_scored(row, format):
    write_files({f"ref/{name}.txt": row.format(name, text) for name, text in REFERENCES.items()})
    write_files({f"hyp/{name}.txt": text for name, text in HYPOTHESES.items()})
    assert re.search("ambiguous format.*--reference-format", get_error("ref hyp"))
    if format:
        assert get_condition(f"ref hyp --reference-format {format}")["wer"] == 0.2


def test_a_format_for_a_directorys_text_files_does_not_apply_to_its_other_formats():
    write_files(
        {
            "ref/a.nlp": format_nlp("1 dog"),
            "ref/b.nlp": format_nlp("2 cats"),
            "hyp/a.txt": "1 dog",
            "hyp/b.txt": "2 hats",
        }
    )
    assert "--format lines" in get_error("ref hyp")
    assert get_condition("ref hyp --format lines")["wer"] == 0.25


def test_a_directory_of_trn_files():
    write_files({f"ref/part{index}.trn": f"{text} ({name})" for index, (name, text) in enumerate(REFERENCES.items())})
    write_files({"hyp.txt": format_rows("{} {}", HYPOTHESES)})
    assert get_condition("ref hyp.txt")["wer"] == 0.2


@pytest.mark.parametrize(("name", "row"), [("a.txt", "{}.wav {}"), ("a.tsv", "/data/{}.flac\t{}")])
def test_paths_join_their_stems_in_any_format(name, row):
    write_files(
        {
            "text": format_rows("{} {}", REFERENCES),
            name: format_rows(row, HYPOTHESES),
            "other.txt": format_rows("far/{}.wav {}", HYPOTHESES),
        }
    )
    assert (
        get_condition(f"text {name} --format kaldi")["wer"]
        == get_condition(f"{name} text --format kaldi")["wer"]
        == 0.2
    )
    assert "does not match" in get_error(f"{name} other.txt --format kaldi")


def test_a_placeholder_is_not_a_manifests_own_reference():
    hyp = ({"audio_filepath": f"{name}.wav", "text": "na", "pred_text": text} for name, text in HYPOTHESES.items())
    write_files({"text": format_rows("{} {}", REFERENCES), "hyp.json": format_jsonl(*hyp)})
    assert get_condition("text hyp.json")["wer"] == 0.2


def test_chunks_that_each_hold_their_own_part_of_the_reference():
    parts = enumerate([("so", "so"), ("shut the door", "shut a door")])
    write_files(
        {
            "a.jsonl": format_jsonl(
                *({"parent_id": "a", "chunk_index": n, "text": r, "pred_text": h} for n, (r, h) in parts)
            )
        }
    )
    assert get_condition("a.jsonl a.jsonl")["wer"] == 0.25


def test_joined_lines_follow_the_order_of_the_references_ids():
    write_files({"ref.txt": format_rows("{} {}", REFERENCES), "hyp.txt": format_rows("{} {}", HYPOTHESES)})
    assert get_condition("ref.txt hyp.txt --join-lines")["wer"] == 0.2


def test_numbered_columns_need_no_ids_and_never_score_a_header():
    write_files(
        {"pairs.tsv": "yes\tyes\nno\t\nyes\tyes\ngo\tgo\n", "all.csv": "clip,what was said,my new model\nu1,a b,a x"}
    )
    assert get_condition("pairs.tsv pairs.tsv --reference-column 1 --hypothesis-column 2")["wer"] == 0.25
    assert "names, not numbers" in get_error("all.csv all.csv --reference-column 2 --hypothesis-column 3")
    assert get_condition("all.csv all.csv --reference-column whatwassaid --hypothesis-column mynewmodel")["wer"] == 0.5


@pytest.mark.parametrize(
    "saved", [",0\n" + format_rows("{},{}", HYPOTHESES), ",0,1\n0,bo-2,DON'T GO\n1,ann-1,SHUT A DOOR"]
)
def test_pandas_columns_without_names(saved):
    write_files({"text": format_rows("{} {}", REFERENCES), "hyp.csv": saved})
    assert get_condition("text hyp.csv")["wer"] == 0.2


def test_a_sentence_is_not_taken_for_a_header():
    write_files({"ref.txt": "yes\nby file, text, audio\nwe go\nok", "hyp.txt": "no\nby file, text, audio\nwe go\nok"})
    assert get_condition("ref.txt hyp.txt")["wer"] == 1 / 8


def test_names_that_repeat_across_directories_are_not_speakers():
    write_files({f"ref/spk{speaker}/{take}.txt": "a b" for speaker in range(3) for take in range(10)})
    assert get_summary("ref ref")["resampled"] == {"unit": "utterances", "count": 30, "from": None}


def test_groups_from_a_numbered_column():
    write_files({"ref.tsv": "u1\ta b\tann\nu2\tc d\tbo\nu3\te f\tann"})
    assert get_summary("ref.tsv ref.tsv --group-column 3")["resampled"]["count"] == 2


def test_join_lines_with_whispers_files():
    write_files(
        {
            "text": format_rows("{} {}", REFERENCES),
            "ref.txt": "a b c d",
            "hyp.tsv": "start\tend\ttext\n0\t1\ta b\n1\t2\tc x",
        }
    )
    write_files(format_whisper_files(HYPOTHESES))
    assert get_condition("text x --join-lines")["wer"] == 0.2
    assert "--join-lines" in get_error("ref.txt hyp.tsv")
    assert get_condition("ref.txt hyp.tsv --join-lines")["wer"] == 0.25


def test_join_lines_does_not_ignore_skipping():
    write_files({"ref.txt": "u1 a b\nu2 c d\nu3 e", "hyp.txt": "u1 a x\nu3 e"})
    assert "only one of them" in get_error("ref.txt hyp.txt --join-lines --missing skip")


@pytest.mark.parametrize("audio", [None, {"path": "a.wav"}])
def test_one_manifest_needs_no_paths(audio):
    write_files(
        {
            "a.jsonl": format_jsonl(
                *({"audio": audio, "text": REFERENCES[name], "pred_text": HYPOTHESES[name]} for name in REFERENCES)
            )
        }
    )
    assert get_condition("a.jsonl a.jsonl")["wer"] == 0.2


def test_numbered_columns_without_ids_may_have_a_header():
    write_files({"a.csv": "truth,output\na b,a x\n"})
    numbers = "a.csv a.csv --reference-column 1 --hypothesis-column 2"
    assert "--format csv" in get_error(numbers)
    assert get_condition(f"{numbers} --format csv")["wer"] == 2 / 3
    assert get_condition("a.csv a.csv --reference-column truth --hypothesis-column output")["wer"] == 0.5
