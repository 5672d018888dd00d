"""Fuzz a reader: any input must give a result or our own error. Needs `pip install atheris`.

python scripts/fuzz_readers.py transcripts -max_total_time=120
python scripts/fuzz_readers.py tables -max_total_time=120
"""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["ffas_fast.io"]):
    from ffas_fast.errors import FfasError
    from ffas_fast.io.delimited import read_table
    from ffas_fast.io.options import FORMATS, InputOptions
    from ffas_fast.io.transcripts.reading import read_joined
    from ffas_fast.io.transcripts.timing import read_timing

SUFFIXES = (".txt", ".csv", ".tsv", ".trn", ".jsonl")
FORMAT_CHOICES = (*FORMATS, *[None] * 10)
SEEDS = (
    "utt1 a b\nutt2\n",
    "the cat\n\nHello, there.\n",
    ";; note\na b (s_1)\n(s_2)\n",
    'u1\t"a, b"\t[]\nu2\tc\t[]\n',
    'sep=;\nid;text;duration;time\nu1;"a\n""b""";1,5;2\n',
    'Title\n\n,model,wer\n0,a,1.5\n1,"b","2,5"\n',
    '{"path": "a/b.wav", "text": "a", "pred_text": "b", "duration": 1, "time": 2}\n',
    '[{"id": 1, "text": "a"}]',
    '{"u1": "a"}',
    "u1:\tref=['A', \"B'S\"]\nu1:\thyp=[]\n",
    "token|speaker|punctuation\nso|1|,\n",
    "{ a / b c / @ } d (s_1)\n",
    '{"parent_id": "a", "chunk_index": 0, "text": "a", "pred_text": "b", "time": 1, "duration": 2}\n' * 2,
    '{"audio_filepath": "a.wav", "offset": 1.5, "text": "a"}\n{"audio_filepath": "a.wav", "text": "b"}',
    '{"id": "c", "supervisions": [{"id": "s", "start": 0, "text": "a"}]}\n',
)


def fuzz_transcripts(directory: Path, data: bytes) -> None:
    """Two bytes choose the suffix and the options. A form feed separates the reference from the hypothesis."""
    suffix, format = SUFFIXES[data[0] % len(SUFFIXES)], FORMAT_CHOICES[data[1] % len(FORMAT_CHOICES)]
    missing = ("error", "skip", "empty")[data[0] // len(SUFFIXES) % 3]
    first, _, second = data[2:].partition(b"\f")
    paths = directory / f"reference{suffix}", directory / f"hypothesis{suffix}"
    paths[0].write_bytes(first)
    paths[1].write_bytes(second or first)
    reference, joined = read_joined(paths[0], {"system": paths[1]}, InputOptions(format=format, missing=missing))
    assert len(reference.texts) == len(joined["system"].texts) > 0
    assert all(isinstance(text, str) for text in [*reference.texts, *joined["system"].texts])
    read_timing(joined["system"], reference)


def fuzz_tables(directory: Path, data: bytes) -> None:
    path = directory / f"table{SUFFIXES[data[0] % 3]}"
    path.write_bytes(data[2:])
    table = read_table(path, ["model", "wer", "id", "time"])
    for index, column in enumerate(table.columns):
        assert len(column) == len(table.lines)
        assert "\0" not in "".join(column)
        with suppress(FfasError):
            table.parse_numbers(index, missing=[""])


def main() -> None:
    target = {"transcripts": fuzz_transcripts, "tables": fuzz_tables}[sys.argv[1]]
    with tempfile.TemporaryDirectory() as temporary_directory:
        corpus = Path(temporary_directory, "corpus")
        corpus.mkdir()
        for number, seed in enumerate(SEEDS):
            for suffix in range(len(SUFFIXES)):
                (corpus / f"{number}-{suffix}").write_bytes(bytes([suffix, len(FORMATS)]) + seed.encode())

        def run_target(data: bytes) -> None:
            with suppress(FfasError):
                target(Path(temporary_directory), data.ljust(2))

        atheris.Setup([sys.argv[0], str(corpus), "-timeout=10", *sys.argv[2:]], run_target)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
