"""Audio files listed in a JSON Lines manifest, such as that of `simulate`, NeMo or WeNet."""

import math
import os
import unicodedata
from pathlib import Path

from ffas_fast.errors import InputError
from ffas_fast.io.audio.decode import AudioSegment
from ffas_fast.io.audio.listing import encode_file_name
from ffas_fast.io.files import JSON_SUFFIXES, FilePath, read_text
from ffas_fast.io.jsonl import parse_jsonl
from ffas_fast.io.tables import Table
from ffas_fast.io.transcripts.columns import PATHS_OR_AUDIO, extract_named_ids

_ABSENT = ("", "None")


def is_manifest(source: FilePath) -> bool:
    suffix = Path(os.fspath(source).lower().removesuffix(".gz")).suffix
    return suffix in (*JSON_SUFFIXES, ".list") and not Path(source).is_dir()


def read_manifest(source: FilePath, encoding: str, condition: str | None = None) -> dict[str, str | AudioSegment]:
    """Each row's audio path or segment by id. Ids that repeat under several conditions become CONDITION/ID."""
    table = parse_jsonl(read_text(source, encoding), os.fspath(source))
    if not table.lines:
        raise InputError(f"{source} is empty")
    if (path_column := table.find(PATHS_OR_AUDIO)) is None:
        raise InputError(f"{source} has no key audio_filepath; its keys are {table.header_excerpt}")
    if condition is not None:
        table = _select_condition(table, condition)
    for row, name in enumerate(table.columns[path_column]):
        if not isinstance(name, str) or not name.strip():
            raise table.build_cell_error(path_column, row, "it must be a path")
    ids = extract_named_ids(table) or []
    if len(set(ids)) < len(ids) and (column := table.find(["condition"])) is not None:
        ids = [f"{label}/{name}" for label, name in zip(table.get_labels(column), ids, strict=True)]
    audio_by_id: dict[str, str | AudioSegment] = {}
    audio = _parse_segments(table, _resolve_paths(table.get_labels(path_column), Path(source)))
    for name, path, line in zip(ids, audio, table.lines, strict=True):
        key = unicodedata.normalize("NFC", name)
        if not key or key in audio_by_id:
            raise InputError(f"{source}, line {line}: the id {key!r} {'appears twice' if key else 'is empty'}")
        audio_by_id[key] = path
    return audio_by_id


def _select_condition(table: Table, condition: str) -> Table:
    labels = table.get_labels(table.require_column("condition"))
    if condition not in labels:
        raise InputError(f"{table.source} has no condition {condition!r}; it has {list(dict.fromkeys(labels))}")
    return table.filter_rows([label == condition for label in labels])


def _parse_segments(table: Table, paths: list[str]) -> list[str | AudioSegment]:
    """NeMo's rows have `offset` and `duration`, and WeNet's `start` and `end`. Any other row is a whole file."""
    start, end = table.find_nonempty("offset"), None
    # Elsewhere `start` may say where a clip was cut from, so it counts only in WeNet's lists or where files repeat.
    if start is None and (table.find(["wav"]) is not None or len(set(paths)) < len(paths)):
        start, end = table.find_nonempty("start"), table.find_nonempty("end")
    if start is None:
        return list(paths)
    length = table.find_nonempty("duration") if end is None else end
    offsets = table.parse_numbers(start, missing=_ABSENT)
    durations = offsets * math.nan if length is None else table.parse_numbers(length, missing=_ABSENT)
    durations = durations if end is None else durations - offsets
    if (offsets < 0).any():
        raise table.build_cell_error(start, int((offsets < 0).argmax()), "seconds cannot be negative")
    if length is not None and (durations < 0).any():
        raise table.build_cell_error(length, int((durations < 0).argmax()), "the segment ends before it starts")
    # To NeMo, a duration of 0 is the rest of the file.
    return [
        path
        if math.isnan(offset)
        else AudioSegment(str(Path(path).absolute()), offset, duration if duration > 0 else None)
        for path, offset, duration in zip(paths, offsets.tolist(), durations.tolist(), strict=True)
    ]


def _resolve_paths(names: list[str], manifest: Path) -> list[str]:
    """Relative paths start from the manifest's directory or, if no file is there, from the working directory."""
    names = list(map(encode_file_name, names))
    beside_manifest = [str(manifest.parent / name) for name in names]
    relative = (path for name, path in zip(names, beside_manifest, strict=True) if not Path(name).is_absolute())
    return beside_manifest if any(map(os.path.exists, relative)) else names
