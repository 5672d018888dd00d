"""Real transcripts, written as other programs write them, must come back word for word."""

import csv
import json
from itertools import pairwise

import pandas as pd
import pytest

from ffas_fast.errors import InputError
from ffas_fast.io.options import InputOptions
from ffas_fast.io.transcripts.reading import read_joined


def make_row_writer(template):
    return lambda frame: "".join(template.format(*row) + "\n" for row in frame.to_numpy())


def make_csv_writer(**options):
    return lambda frame: frame.to_csv(**{"index": False, **options})


def format_manifest(frame):
    items = ({"audio_filepath": f"/a/{id}.flac", "duration": 1.5, "text": text} for id, text in frame.to_numpy())
    return "\n".join(map(json.dumps, items))


def format_excel_tsv(frame):
    cells = ('"' + text.replace('"', '""') + '"' if set(text) & set(',"') else text for text in frame.text)
    return "ID\tText\r\n" + make_row_writer("{}\t{}\r")(frame.assign(text=list(cells)))


WITH_IDS = {
    "text": make_row_writer("{} {}"),
    "windows.TXT": lambda frame: "\ufeff" + make_row_writer("{}\t{} \r")(frame) + "\r\n",
    "espnet.trn": make_row_writer("{1}\t({0})"),
    "sclite.TRN": lambda frame: ";; a comment\n" + make_row_writer("{1} ({0})")(frame),
    "trn.txt": make_row_writer("{1} ({0})"),
    "nemo.json": format_manifest,
    "pandas.csv": make_csv_writer(index=True),
    "pandas.tsv": make_csv_writer(index=True, sep="\t"),
    "headerless.csv": make_csv_writer(header=False),
    "headerless.tsv": make_csv_writer(header=False, sep="\t"),
    "r.tsv": make_csv_writer(sep="\t", quoting=csv.QUOTE_ALL),
    "pipes.csv": make_csv_writer(sep="|"),
    "index.csv": lambda frame: frame.set_index("id").rename_axis(None).to_csv(),
    "excel.csv": lambda frame: "\ufeffRun 4;\r\n;\r\n" + frame[["text", "id"]].to_csv(sep=";", index=False),
    "excel.txt": format_excel_tsv,
    "pandas.jsonl": lambda frame: frame.to_json(orient="records", lines=True),
    "records.json": lambda frame: frame.to_json(orient="records", indent=2),
    "mapping.json": lambda frame: json.dumps(dict(frame.to_numpy())),
}
WITHOUT_IDS = {
    "lines.txt": make_row_writer("{1}"),
    "whisper.txt": make_row_writer(" {1}\r"),
    "column.csv": make_csv_writer(columns=["text"]),
    "indexed.csv": make_csv_writer(columns=["text"], index=True),
    "texts.jsonl": lambda frame: frame[["text"]].to_json(orient="records", lines=True),
}
SOURCES = {
    "librispeech": "librispeech/baseline.tsv",
    "earnings21": "earnings21/reference.text",
    "aishell": "aishell/reference.txt",
}


@pytest.fixture(params=SOURCES)
def corpus(request, data):
    lines = (data / "transcripts" / SOURCES[request.param]).read_text("utf-8").splitlines()[:60]
    if request.param == "aishell":
        lines = [f"BAC009S0764W{number:04} {line}" for number, line in enumerate(lines)]
    return pd.DataFrame([line[:3000].split(None, 1) for line in lines], columns=["id", "text"])


@pytest.mark.parametrize("size", [1, 2, 3, 5, 60])
@pytest.mark.parametrize("writers", [WITH_IDS, WITHOUT_IDS], ids=["ids", "no ids"])
def test_every_writer_gives_the_same_words(tmp_path, corpus, writers, size):
    frame = corpus[:size]
    for name, writer in writers.items():
        (tmp_path / name).write_bytes(writer(frame).encode())
    names = list(writers)
    for first, second in [*zip(names, names, strict=True), *pairwise(names)]:
        try:
            reference, joined = read_joined(tmp_path / first, {"h": tmp_path / second}, InputOptions())
        except InputError as error:
            if size < 3 and "ambiguous quotes" in str(error):  # one or two quoted cells between tabs may be quotations
                continue
            assert first == second and "is the reference itself" in str(error), (first, second, error)
            options = InputOptions(hypothesis_column="text")
            reference, joined = read_joined(tmp_path / first, {"h": tmp_path / second}, options)
        for transcripts in (reference, joined["h"]):
            assert list(map(str.split, transcripts.texts)) == list(map(str.split, frame.text)), transcripts.source
            assert transcripts.ids == (list(frame.id) if writers is WITH_IDS else None), transcripts.source
