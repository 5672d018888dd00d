"""Directories of transcripts: a file for each recording, a LibriSpeech tree, or a Kaldi data directory."""

from dataclasses import replace
from pathlib import Path

from ffas_fast.errors import InputError
from ffas_fast.io.files import read_text
from ffas_fast.io.transcripts.columns import convert_paths_to_ids, strip_shared_extension
from ffas_fast.io.transcripts.detection import check_no_codes, detect_format
from ffas_fast.io.transcripts.parsing import check_no_metadata, parse_file, sample_texts
from ffas_fast.io.transcripts.records import TextFile, Transcripts

# In order of preference, since Whisper writes several files for one recording.
_SUFFIXES = ".nlp", ".txt", ".json", ".lab", ".trn"


def read_directory(directory: TextFile) -> Transcripts:
    root = Path(directory.path)

    def read_file(name: str) -> TextFile:
        return replace(directory, path=str(root / name), text=read_text(root / name, directory.options.encoding))

    names = sorted(path.relative_to(root).as_posix() for path in root.rglob("*") if path.is_file())
    # Hidden files are not the user's, and ffas-* are our own reports.
    names = [name for name in names if "/." not in f"/{name}" and not name.rpartition("/")[2].startswith("ffas-")]
    if "text" in names:
        return parse_file(read_file("text"), directory.format or "kaldi")
    if listings := [name for name in names if name.lower().removesuffix(".gz").endswith(".trans.txt")]:
        return _concatenate(directory.path, [parse_file(read_file(name), "kaldi") for name in listings])
    recordings: dict[str, str] = {}
    for suffix in _SUFFIXES:
        for name in names:
            if (unzipped := name.lower().removesuffix(".gz")).endswith(suffix):
                recordings.setdefault(name[: len(unzipped) - len(suffix)], name)
    if not recordings:
        raise InputError(f"{directory.path} holds no transcripts: no files ending in {', '.join(_SUFFIXES)}")
    files = (replace(read_file(name), needs_ids=False, is_in_directory=True) for name in recordings.values())
    parts = [parse_file(file, (file.text.strip() and detect_format(file)) or "lines") for file in files]
    filled = [part for part in parts if part.ids or any(map(str.strip, part.texts))]
    # One recording is too short to show what every line has, so the files are checked together.
    if directory.format is None and (texts := sample_texts([text for part in filled for text in part.texts])):
        if filled[0].format == "lines":
            check_no_codes(replace(directory, path=filled[0].source, text="\n".join(texts)))
        check_no_metadata(filled[0], texts)
    if filled and all(part.format in ("kaldi", "trn") for part in filled):
        return _concatenate(directory.path, filled)
    ids = convert_paths_to_ids([f"{stem}.txt" for stem in recordings])
    # whisper.cpp keeps the audio's extension, as in call.wav.txt.
    ids = strip_shared_extension(ids) or ids
    return Transcripts(directory.path, "folder", [" ".join(part.texts) for part in parts], ids)


def _concatenate(source: str, parts: list[Transcripts]) -> Transcripts:
    texts, ids = [text for part in parts for text in part.texts], [name for part in parts for name in part.ids or ()]
    return Transcripts(source, "folder", texts, ids, has_alternatives=any(part.has_alternatives for part in parts))
