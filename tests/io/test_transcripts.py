import csv
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ffas_fast.errors import FfasError, InputError
from ffas_fast.io import files
from ffas_fast.io.options import InputOptions
from ffas_fast.io.transcripts.reading import read_joined, read_transcripts

ROWS = {"007": "NA null nan", "u2": 'he said "café, then"', "u3": ""}
QUOTED = '"he said ""café, then"""'
MANIFEST = [{"audio_filepath": f"C:\\a/{name}.wav", "text": text} for name, text in ROWS.items()]
FILES = {
    "text": '007 NA null nan\nu2  he said "café, then"\nu3\n',
    "tabs.txt": '007\tNA null nan\nu2\the said "café, then"\nu3\t\n',
    "raw.tsv": '007\tNA null nan\n\nu2\the said "café, then"\nu3',
    "lists.tsv": '007\tNA null nan\t[]\nu2\the said "café, then"\t["a", "b"]\nu3\t\t[]\n',
    "speaker.tsv": '007\tNA null nan\tann\nu2\the said "café, then"\tbo\nu3\t\tbo\n',
    "pandas.TSV": f"\tid\ttext\n0\t007\tNA null nan\n1\tu2\t{QUOTED}\n2\tu3\t\n",
    "bare.csv": f"007,NA null nan\nu2,{QUOTED}\nu3,\n",
    "sep.csv": f"sep=;\n007;NA null nan\nu2;{QUOTED}\nu3;\n",
    "semicolons.tsv": f"007;NA null nan\nu2;{QUOTED}\nu3;\n",
    "title.tsv": f"# Saved today\nRun 4\t\n\t\n007\tNA null nan\nu2\t{QUOTED}\nu3\t\n",
    "indexed.csv": f"0,007,NA null nan\n1,u2,{QUOTED}\n2,u3,\n",
    "index as id.csv": f",text\n007,NA null nan\nu2,{QUOTED}\nu3,\n",
    "данные.CSV": f"Run 4, final;;\n\nText;Note;Utt ID\nNA null nan;x;007\n;;\n{QUOTED};y;u2\n;z;u3\n",
    "quoted.csv": f'"id","text"\n"007","NA null nan"\n"u2",{QUOTED}\n"u3",""\n',
    "id last.csv": f"NA null nan,007\n{QUOTED},u2\n,u3\n",
    "commas.txt": f"id,text\n007,NA null nan\nu2,{QUOTED}\nu3,\n",
    "joined.csv": f"id,text\n007,NA null nan\nid,text\nu2,{QUOTED}\nu3,\n",
    "saved twice.csv": f",Unnamed: 0,text\n0,007,NA null nan\n1,u2,{QUOTED}\n2,u3,\n",
    "a.trn": 'NA null nan (007)\nhe said "café, then" (u2)\n(u3)\n',
    "a.jsonl": "\n\n".join(map(json.dumps, MANIFEST)),
    "list.json": json.dumps(MANIFEST, indent=1),
}


@pytest.fixture
def write_file(tmp_path):
    def write_file(name, text, encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write_file


@pytest.fixture
def read_pairs(write_file):
    def read_pairs(reference, hypothesis, suffix=".txt", **options):
        first, rest = read_joined(
            write_file(f"r{suffix}", reference), {"h": write_file(f"h{suffix}", hypothesis)}, InputOptions(**options)
        )
        return list(zip(first.texts, rest["h"].texts, strict=True))

    return read_pairs


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(("mark", "ending"), [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")])
def test_every_way_of_saving_gives_the_same_rows(write_file, name, mark, ending):
    path = write_file(name, mark + FILES[name].replace("\n", ending))
    transcripts = read_transcripts(path, known_ids=frozenset(ROWS))
    assert dict(zip(transcripts.ids, transcripts.texts, strict=True)) == ROWS


@pytest.mark.parametrize(
    ("reference", "hypothesis", "expected"),
    [
        ("utt1 a b", "utt1 a c", [("a b", "a c")]),
        ("hello world", "hello word", [("hello world", "hello word")]),
        ("a1 x\na2 y\n", "a2\na1\n", [("x", ""), ("y", "")]),
        ("4320211 x\n4341191 y\n", "4320211 p\n4341191 q\n", [("x", "p"), ("y", "q")]),
        ("007 x\n7 y\n", "007 p\n7 q\n", [("x", "p"), ("y", "q")]),
        ("12 x\n7 y\n", "7 q\n12 p\n", [("x", "p"), ("y", "q")]),
        ("the cat\nwe go\n", "the hat\nwe go\n", [("the cat", "the hat"), ("we go", "we go")]),
        ("a b\n\nc\n", "a\nx\n\n", [("a b", "a"), ("", "x"), ("c", "")]),
        ("x\ny\n\n\n", "x\nz", [("x", "x"), ("y", "z")]),
        ("we\u2028y\x0cz\n", "x\n", [("we\u2028y\x0cz", "x")]),
        ("今天1\n下雨2\n", "今天1\n下雪2\n", [("今天1", "今天1"), ("下雨2", "下雪2")]),
        ("so (um) x (s1_1)\ny (s1_2)\n", "(s1_2)\nx (s1_1)\n", [("so (um) x", "x"), ("y", "")]),
        ("u1 x (laughs)\nu2 y (sighs)\n", "u2 y\nu1 x\n", [("x (laughs)", "x"), ("y (sighs)", "y")]),
        ("u1,a b\nu2,c d\n", "u2,c\nu1,a\n", [("a b", "a"), ("c d", "c")]),
        ('u1\t"so he\nu2\tsaid"\n', "u1\tx\nu2\ty\n", [('"so he', "x"), ('said"', "y")]),
        ('u1\t"a b"\nu2\tc\n', 'u1\t"a" b\nu2\tc\n', [('"a b"', '"a" b'), ("c", "c")]),
        ('id\ttext\nu1\t"a"\nu2\t"b"\n', "u1 a\nu2 c\n", [("a", "a"), ("b", "c")]),
        (
            '1\t"a, b"\n2\t"c, d"\n3\t"e, f"\n4\tg',
            "1 a\n2 c\n3 e\n4 g",
            [("a, b", "a"), ("c, d", "c"), ("e, f", "e"), ("g", "g")],
        ),
        ('{"u1": "a", "u2": "b"}', "u2 y\nu1 x", [("a", "x"), ("b", "y")]),
        ("the cat\n", '{"text": " the hat", "segments": [], "language": "en"}', [("the cat", " the hat")]),
        ("path,text\na/1.wav,x\nb/1.wav,y", "path,text\nb\\1.flac,q\na\\1.flac,p", [("x", "p"), ("y", "q")]),
        ("u1 a\n", "id,text,asr_time,whisper_model\nu1,b,1,tiny", [("a", "b")]),
        ("u1 a b\n", "id,text,raw,speaker\nu1,a c,A c.,ann", [("a b", "a c")]),
        ("id,text,raw_text,label\nu1,gate four,Gate 4,music", "u1 a c\n", [("gate four", "a c")]),
        ("1,今天下雨\n2,明天下雪\n", "2,明天\n1,今天\n", [("今天下雨", "今天"), ("明天下雪", "明天")]),
        ("u1\ttext\nu2\tkey\n", "u1 a\nu2 b", [("text", "a"), ("key", "b")]),
        ("u1 a\nu2 say, id, text\n", "u1\ta\nu2\tsay, id, text\n", [("a", "a"), ("say, id, text", "say, id, text")]),
        ("u1,room 4,1.5\nu2,go,2\n", "u1 a\nu2 b", [("room 4", "a"), ("go", "b")]),
        ("sp0.9-a1 x\nsp0.9-a2 y", "file,text\nsp0.9-a2,q\nsp0.9-a1.WAV,p", [("x", "p"), ("y", "q")]),
        ("the cat\nwe go\n", '[\n "the hat",\n "we go"\n]', [("the cat", "the hat"), ("we go", "we go")]),
        ("u1 2.5 litres\nu2 so - no\n", "u1 - 2\nu2 so\n", [("2.5 litres", "- 2"), ("so - no", "so")]),
        ("u1\tx\nu2\ttext\n", "u2\tb\nu1\ta\n", [("x", "a"), ("text", "b")]),
        ("caf\xe9_1 x\n", "cafe\u0301_1 y\n", [("x", "y")]),
        ('{"id": 1, "text": "a"}', '{"id": "1", "text": "a", "pred_text": "b"}', [("a", "b")]),
    ],
)
def test_ids_are_distinguished_from_words(read_pairs, reference, hypothesis, expected):
    assert read_pairs(reference, hypothesis) == expected


@pytest.mark.parametrize(
    "text",
    [
        "1 2 3\n4 5 6\n",
        "My title\nu1 a b\nu2 c d\n",
        "so it goes (ann)\nwe left (bo)\n",
        "utt1:今天下雨\nutt2:明天下雪\n",
        "".join(f"{'x' * size} the cat\n" for size in range(1, 31)),
    ],
)
def test_ambiguous_text_is_refused_unless_format_is_set(read_pairs, text):
    with pytest.raises(InputError, match=r"r.txt, line 1: ambiguous format.*format=.kaldi"):
        read_pairs(text, text)
    assert [first for first, _ in read_pairs(text, text, format="lines")] == text.splitlines()
    assert read_pairs(text, text, format="kaldi")[0][0] == text.splitlines()[0].partition(" ")[2]


@pytest.mark.parametrize(
    ("suffix", "reference", "hypothesis", "message"),
    [
        (".txt", "u1 a\nu2 b\n", "u1 a\n", "missing 1 id: 'u2'"),
        (".txt", "u1 a\nu2 b\n", "u1 a\nu3 b\n", "missing 1 id: 'u2'; it adds 1 id: 'u3'"),
        (".txt", "u1 a\nu2 b\n", "u1 a\n\nu2 b\nu1 c\n", "h.txt, line 4: repeated 1 id: 'u1'"),
        (".txt", "u1 a\nu2 b\n", "we a\nso b\n", "r.txt has ids"),
        (".txt", "the a\nwe b\n", "we b\nthe a\n", "ambiguous format"),
        (".txt", "a\nb\n", "a\n", "has 2 utterances but .* has 1"),
        (".txt", "", "a\n", "is empty"),
        (".txt", "a\n\0", "a\n", "line 2: a NUL byte"),
        (".tsv", "name\twords\nu1\ta\n", "name\twords\nu1\ta\n", "may be a title or a header"),
        (".tsv", "u1\ta b\tc d\n", "u1\ta\n", "any of the 3 may hold"),
        (".tsv", 'u1\t"a, b"\nu2\tc\n', "u1\ta\nu2\tc\n", "ambiguous quotes"),
        (".csv", "id,text\nu1,a, b\n", "u1,a\n", "line 2: this row has 3 cells"),
        (".csv", 'id,text\nu1,"a\nu2,b\n', "u1,a\n", "line 2: a quoted cell"),
        (".csv", "id,text\n,a\n", "u1,a\n", "line 2: the id is empty"),
        (".csv", "id,text\n", "u1,a\n", "no utterances"),
        (".csv", "clip,text\nu1,a\nu2,b", "u1,a\n", "may be the id.*id_column"),
        (".csv", "id,text,Text\nu1,a,b\n", "u1,a\n", "more than one column"),
        (".csv", "u1,a\n", "id,text,transcription\nu1,a,b\n", "hypothesis_column"),
        (".csv", "well, no\nyes, sir\n", "well, so\nyes, sir\n", 'format="lines"'),
        (".csv", "u1,Go on.\n", "id,text,whisper_output\nu1,go on,thank you\n", "hypothesis_column"),
        (".csv", 'id,text\nu1,"a\n\nb"\nu2,"c" d\n', "", "line 5: a quoted cell"),
        (".tsv", "gate 4 is shut\tgate for is shut\n", "", "any of the 2 may hold"),
        (".tsv", "u1\t42\tann\nu2\t7\tbo\n", "", "any of the 3 may hold"),
        (".txt", "ref\nthe cat\n", "hyp\nthe hat\n", "'ref' on the first line may be a header"),
        (".csv", "u1,the cat\n", "id,text,parakeet\nu1,the cat,the hat\n", "hypothesis_column"),
        (".csv", "id,gold,text\nu1,今天下雨,今天下雪\n", "", "reference_column"),
        (".jsonl", '{"text": "a cat"}', '{"text": "a cat", "text_pred": "a hat"}', "hypothesis_column"),
        (".csv", "u1,a\n", "id,text\nu1,['the cat']\n", "h.csv has printed Python objects"),
        (".txt", "the cat\nwe go\n", "b'the cat'\nb'we go'\n", "printed Python object"),
        (".txt", "u1 | a b\nu2 |\n", "u1 a", "a separator after each id"),
        (".txt", "a1.wav -> a b\na2.wav -> c\n", "u1 a", "a separator after each id"),
        (".txt", "u1 0.00 2.50 a b\nu2 2.50 3.10 c\n", "u1 a", "numbers or paths"),
        (".txt", "u1 1 ann 0.00 2.50 a b\nu2 1 bo 2.50 3.10 c\n", "u1 a", "numbers or paths"),
        (".txt", "u1 a b\nu2 c\n", "u1 a b -12.5\nu2 c -3.25\n", "numbers or paths"),
        (".txt", "the cat\n", "[00:00.000 --> 00:02.000]  the cat\n", "has timestamps"),
        (".txt", "ann,the cat\nbo,we go\n", "ann,a cat\nbo,he goes\n", "ambiguous format"),
        (".text", "hello the cat\n", "hello a cat\n", "ambiguous format"),
        (".json", '{"u1": "a", "u1": "b"}', '{"u1": "a"}', "repeated 1 id: 'u1'"),
        (".json", '{"clip": "u1", "said": "b"}', "", "reference_column"),
        (".txt", "text\n今天\n", "a", "may be a header"),
        (".csv", "u1,it costs 1,000\n", "u1,it costs 1,200\n", "any of the 3 may hold"),
        (".txt", "u1,add 2,5\nu2,in May, 1984\n", "u1,a\nu2,b", "any of the 3 may hold"),
        (".trn", "a (u1)\nb\n", "a (u1)\n", "line 2: a trn line"),
        (".jsonl", '{"text": "a"}\n{"text": \n', "", "line 2: not valid JSON"),
        (".jsonl", '{"text": "a"}\n3\n', "", "line 2: 3 is not an object"),
        (".jsonl", '{"text": null}\n', "", "line 1: 'text' is missing or null"),
        (".jsonl", '{"text": "a"}\n', '{"pred_text": "a"}\n{"text": "b"}', "line 2: 'pred_text' is missing"),
        (".jsonl", '{"pred_text": "a"}\n', "", "reference_column"),
    ],
)
def test_bad_files_name_the_cause(read_pairs, suffix, reference, hypothesis, message):
    with pytest.raises(InputError, match=message):
        read_pairs(reference, hypothesis, suffix)


def test_a_named_format_keeps_separators_and_markup(read_pairs):
    assert read_pairs("u1 - a\n", "u1 ['a']\n", format="kaldi") == [("- a", "['a']")]


def test_series_with_text_labels_are_joined_by_them():
    pandas = pytest.importorskip("pandas")
    reference, hypothesis = {"u1": "a", "u2": "b"}, pandas.Series({"u2": "y", "u1": "x"})
    for keyed in reference, pandas.Series(reference):
        assert read_joined(keyed, {"h": hypothesis}, InputOptions())[1]["h"].texts == ["x", "y"]
    assert read_joined(["b", "a"], {"h": hypothesis}, InputOptions())[1]["h"].texts.get_strings(slice(0, None)) == [
        "y",
        "x",
    ]


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_other_encodings_must_be_named(write_file, encoding):
    path = write_file("text", "u1 café\n", encoding)
    with pytest.raises(InputError, match=r"line 1: .*encoding="):
        read_transcripts(path)
    assert read_transcripts(path, encoding=encoding).texts == ["café"]


@pytest.mark.parametrize(
    "text",
    [
        "one two three\n",
        "cats sleep\ndogs bark\n",
        "well, no\nyes, sir\n",
        "1,000 came\n- so it goes (laughs)\n",
        "the cat sat\nthey left\nthere it is\n",
        "open the door\nplay some music\nweather for paris\n",
        "NOW WE GO\nSTUFF IT INTO YOU\n",
        "Speech is hard.\nMachines try.\n",
        "don't go\nlisten, it rains\n",
        "der hund bellt\nkatzen schlafen\n",
        "я иду домой\nкошка спит\n",
        "今天 下雨\n明天 下雪\n",
    ],
)
def test_a_few_plain_lines_need_no_flag(read_pairs, text):
    assert read_pairs(text, text) == [(line, line) for line in text.splitlines()]


def test_one_misrecognised_first_word_does_not_suggest_ids(read_pairs):
    openers = "a the i you he she it we they my our and but so if in on at to"
    text = "".join(f"{word} x\n" for word in openers.split())
    assert read_pairs(text + "ate x", text + "eight x")[-1] == ("ate x", "eight x")


def test_an_empty_row_of_one_column_is_an_empty_utterance(read_pairs):
    actual = read_pairs('text\n"a, b"\n\nc\nd\n', 'text\n"a, b"\nx\n""\nd\n', ".csv")
    assert actual == [("a, b", "a, b"), ("", "x"), ("c", ""), ("d", "d")]


def test_a_very_long_quoted_cell(write_file):
    text, limit = "so, " * 100_000, csv.field_size_limit()
    assert read_transcripts(write_file("a.csv", f'id,text\nu1,"{text}"\n')).texts == [text]
    assert csv.field_size_limit() == limit


def test_a_key_that_first_appears_late_in_a_manifest(write_file):
    rows = [{"text": "a"}] * 3000 + [{"text": "a", "pred_text": "b"}]
    with pytest.raises(InputError, match="line 1: 'pred_text' is missing"):
        read_transcripts(write_file("a.jsonl", "\n".join(map(json.dumps, rows))), "hypothesis")


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("generated")


@given(st.lists(st.text('ab ,;"\t\n|', max_size=8), min_size=1, max_size=4), st.sampled_from(",;\t"))
def test_what_the_csv_module_writes_is_read_back(directory, texts, delimiter):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter).writerows([("id", "text"), *enumerate(texts)])
    (directory / "a.csv").write_bytes(file.getvalue().encode())
    transcripts = read_transcripts(directory / "a.csv", format="csv")
    assert list(map(str.split, transcripts.texts)) == list(map(str.split, texts))


FRAGMENTS = [*'\n\n\t,;|" (){}[]:1\x1c²', "u1", "id", "text", "path", "a", '{"id": 1, "text": "a"}', "null"]
RANDOM_TEXT = st.lists(st.sampled_from(FRAGMENTS), max_size=14).map("".join)


@settings(max_examples=400)
@given(
    RANDOM_TEXT,
    RANDOM_TEXT,
    st.sampled_from([".txt", ".csv", ".tsv", ".trn", ".jsonl"]),
    st.sampled_from([None, None, None, "kaldi", "csv", "tsv"]),
)
def test_any_text_gives_pairs_or_our_own_error(directory, reference, hypothesis, suffix, format):
    paths = directory / f"r{suffix}", directory / f"h{suffix}"
    for path, text in zip(paths, (reference, hypothesis), strict=True):
        path.write_bytes(text.encode())
    try:
        first, rest = read_joined(paths[0], {"h": paths[1]}, InputOptions(format=format))
    except FfasError:
        return
    assert len(first.texts) == len(rest["h"].texts) > 0


@pytest.mark.parametrize(
    ("name", "row"),
    [("a.tsv", "{}\t{}"), ("a.csv", '{},"{}"'), ("a.text", "{} {}"), ("a.jsonl", '{{"id": "{}", "text": "{}"}}')],
)
def test_rows_and_line_numbers_carry_across_blocks(tmp_path, name, row):
    texts = {f"utt{index}": f"some words {'x' * (index % 50)}y" for index in range(9000)}
    lines = [row.format(*item) + "\n" * (index % 1000 == 999) for index, item in enumerate(texts.items())]
    (path := tmp_path / name).write_text("\n".join(lines) + "\n\n")
    actual = read_transcripts(path)
    assert dict(zip(actual.ids, actual.texts, strict=True)) == texts
    path.write_text("\n".join([*lines, lines[0]]))
    with pytest.raises(ValueError, match="line 9010: repeated 1 id: 'utt0'"):
        read_transcripts(path)


@pytest.mark.parametrize("block", [1, 9, 1 << 16])
@pytest.mark.parametrize(
    ("name", "text", "lines"),
    [
        ("a.text", "\n \nu1 a b\n\n\n\t\nu2\nu3 c\n \n", [3, 7, 8]),
        ("a.trn", ";; note\n\na b (u1)\n \n(u2)\nc (u3)\n\n", [3, 5, 6]),
        ("a.tsv", "\nid\ttext\nu1\ta b\t\n \nu2\n\t\nu3\tc\n\n", [3, 5, 7]),
        ("a.csv", 'id,text\nu1,"a\n\nb"\n\nu2,,\n,\nu3,c\n\n', [2, 6, 8]),
        ("a.jsonl", '\n{"id":"u1","text":"a b"}\n \n{"id":"u2","text":"","x":1}\n{"text":"c","id":"u3"}', [2, 4, 5]),
    ],
)
def test_a_block_may_end_at_any_line(write_file, monkeypatch, name, text, lines, block):
    monkeypatch.setattr(files, "_BLOCK_SIZE", block)
    actual = read_transcripts(write_file(name, text))
    assert (actual.ids, list(actual.lines)) == (["u1", "u2", "u3"], lines)
    assert list(map(str.split, actual.texts)) == [["a", "b"], [], ["c"]]


@pytest.mark.parametrize(
    ("reference", "hypothesis", "stem"),
    [("121", "121", "r"), ("121", "211", "r"), ("121", "21", "r"), ("123", "131", "h"), ("12", "121", "h")],
)
def test_a_repeated_id_is_found_in_any_order(read_pairs, reference, hypothesis, stem):
    with pytest.raises(InputError, match=rf"{stem}\.txt, line 3: repeated 1 id: 'u1'"):
        read_pairs(*("".join(f"u{number} a b\n" for number in numbers) for numbers in (reference, hypothesis)))


def test_colour_codes_are_not_scored_as_words(read_pairs):
    with pytest.raises(InputError, match=r"h\.txt has terminal colour codes"):
        read_pairs("u1 a b\nu2 c d\n", "u1 a b\nu2 \x1b[1;32mc d\x1b[0m\n")
