"""Reading a reference and its hypotheses, from files or memory."""

import os
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ffas_fast.batch.arrays import has_text_labels, reindex_like
from ffas_fast.batch.text import make_text_column
from ffas_fast.errors import InputError, InputTypeError
from ffas_fast.io.files import read_text
from ffas_fast.io.joining import check_unique_ids
from ffas_fast.io.options import InputOptions
from ffas_fast.io.transcripts import detection
from ffas_fast.io.transcripts.joining import join_transcripts, to_id_source
from ffas_fast.io.transcripts.parsing import parse_file
from ffas_fast.io.transcripts.records import FORMAT_NOTE, Role, TextFile, Transcripts


def read_transcripts(
    source: Any,
    role: Role = "reference",
    *,
    format: str | None = None,
    encoding: str = "utf-8",
    known_ids: Collection[str] = (),
) -> Transcripts:
    """One path, sequence or id-to-text mapping. `known_ids` decide if the file does not show whether it has ids."""
    try:
        loaded = _load(source, role, role, InputOptions(format=format, encoding=encoding), needs_ids=True)
        [transcripts] = _resolve_ids([loaded], known_ids)
    except InputError as error:  # the caller has no reference_format
        raise InputError(str(error).removesuffix(FORMAT_NOTE)) from None
    check_unique_ids(to_id_source(transcripts))
    if transcripts.has_alternatives:
        raise InputError(f"{transcripts.source} has alternatives such as {{ a / b }}; score it with ffas score")
    return transcripts


def read_joined(
    reference: Any, hypotheses: Mapping[str, Any], options: InputOptions
) -> tuple[Transcripts, dict[str, Transcripts]]:
    """The reference, and each hypothesis with its texts in the reference's order."""
    sources = {"reference": reference} | {f"hypothesis {name!r}": source for name, source in hypotheses.items()}
    if all(map(_may_have_ids, sources.values())):
        sources = {name: source.to_dict() if has_text_labels(source) else source for name, source in sources.items()}
    is_one_file = len({os.fspath(source) if _is_path(source) else name for name, source in sources.items()}) == 1
    needs_ids = not (is_one_file or options.join_lines)
    loaded = [_load(sources.pop("reference"), "reference", "reference", options, needs_ids)]
    for name, source in sources.items():
        loaded.append(_load(reindex_like(reference, source, name), name, "hypothesis", options, needs_ids))
    first, *others = join_transcripts(_resolve_ids(loaded, ()), options)
    return first, dict(zip(hypotheses, others, strict=True))


def name_hypotheses(hypotheses: Any, reference: Any) -> dict[str, Any]:
    """Hypotheses by name. A bare one is named after its file, or else "hypothesis"."""
    if _is_path(hypotheses):
        return {Path(os.fspath(hypotheses).removesuffix(".gz")).stem: hypotheses}
    if not isinstance(hypotheses, Mapping) or _maps_ids_to_text(hypotheses, reference):
        return {"hypothesis": hypotheses}
    named = {str(name): source for name, source in hypotheses.items()}
    if not named or len(named) < len(hypotheses):
        raise InputError("hypotheses needs at least one entry, each with a name of its own")
    return named


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _may_have_ids(source: Any) -> bool:
    return _is_path(source) or isinstance(source, Mapping) or (has_text_labels(source) and source.index.is_unique)


def _maps_ids_to_text(mapping: Mapping[Any, Any], reference: Any) -> bool:
    if not mapping or not all(isinstance(value, str | float | None) for value in mapping.values()):
        return False
    if isinstance(reference, Mapping) and any(key in reference for key in mapping):
        return True
    values = list(map(str, mapping.values()))
    # os.path, since Path.exists raises on a transcript that is too long to be a file's name.
    return not all(os.path.exists(value) or Path(value).suffix[1:].isalpha() for value in values)  # noqa: PTH110


def _load(source: Any, name: str, role: Role, options: InputOptions, needs_ids: bool) -> Transcripts | TextFile:
    """Detect and parse one input by itself. Plain text that shows no ids is returned unparsed."""
    if isinstance(source, Mapping):
        for key, value in source.items():
            if not isinstance(value, str):
                raise InputTypeError(f"{name}[{key!r}] must be text, not {type(value).__name__}")
        return Transcripts(name, "mapping", list(source.values()), list(map(str, source)))
    if not _is_path(source):
        return Transcripts(name, "sequence", make_text_column(source, name))
    file = TextFile(os.fspath(source), "", role, options, needs_ids)
    if os.path.isdir(source):  # noqa: PTH112
        from ffas_fast.io.transcripts.directories import read_directory

        return read_directory(file)
    file = replace(file, text=read_text(source, options.encoding))
    if not file.text:
        raise InputError(f"{file.path} is empty")
    format = detection.detect_format(file) or detection.detect_id_format(file)
    return file if format is None else parse_file(file, format)


def _resolve_ids(loaded: list[Transcripts | TextFile], known_ids: Collection[str]) -> list[Transcripts]:
    """Where an input leaves its ids open, take those that `known_ids` or the other inputs have."""
    parsed = [item for item in loaded if isinstance(item, Transcripts)]
    plain_files = [item for item in loaded if isinstance(item, TextFile)]
    if plain_files:
        readings = [*parsed, *(item.by_other_ids for item in parsed if item.by_other_ids)]
        ids = {*known_ids}.union(*(item.ids or () for item in readings))
        parsed = [
            parse_file(item, detection.resolve_plain_format(item, ids)) if isinstance(item, TextFile) else item
            for item in loaded
        ]
        if all(item.ids is None for item in parsed) and not plain_files[0].options.join_lines:
            detection.check_first_words(plain_files)
    if any(item.by_other_ids for item in parsed):
        ids = {*known_ids}.union(*(item.ids or () for item in parsed if not item.by_other_ids))
        parsed = [
            max(item, item.by_other_ids or item, key=lambda reading: len(ids.intersection(reading.ids or ())))
            for item in parsed
        ]
    return list(map(_normalize_ids, parsed))


def _normalize_ids(item: Transcripts) -> Transcripts:
    if not len(item.texts):
        raise InputError(f"{item.source} has no utterances")
    if (ids := item.ids) is None:
        return item
    if not all(map(str.isascii, ids)):  # macOS decomposes the accents in file names
        ids = [unicodedata.normalize("NFC", name) for name in ids]
    if item.lines and not all(ids):
        raise InputError(f"{item.source}, line {item.lines[ids.index('')]}: the id is empty")
    return replace(item, ids=ids)
