"""Files that give each utterance's group: Kaldi's utt2spk or segments, or a table or manifest of ids and groups."""

import re
from pathlib import PurePath

from ffas_fast.errors import InputError
from ffas_fast.io.files import JSON_SUFFIXES, format_excerpt, read_text
from ffas_fast.io.tables import Table
from ffas_fast.io.transcripts.columns import ID_NAMES, extract_named_ids, find_index_columns
from ffas_fast.io.transcripts.line_formats import split_leading

_ID_NAMES = (*ID_NAMES, "utterance")
SPEAKER_NAMES = ("speaker", "speaker_id", "spk", "spk_id")
_GROUP_NAMES = ("group", *SPEAKER_NAMES)
_SEGMENT = re.compile(r"\S+\s+[\d.]+\s+-?[\d.]+")


def read_groups(path: str, encoding: str) -> dict[str, str]:
    """The group of each id."""
    text = read_text(path, encoding)
    if not text.strip():
        raise InputError(f"{path} is empty")
    ids, labels = _parse_groups(text, path)
    groups: dict[str, str] = {}
    for name, label in zip(ids, labels, strict=True):
        if name and label and groups.setdefault(name, label) != label:
            raise InputError(
                f"{path} puts {format_excerpt(name)} in both {format_excerpt(groups[name])} and {format_excerpt(label)}"
            )
    return groups


def _parse_groups(text: str, path: str) -> tuple[list[str], list[str]]:
    # Every job imports this module, and few read a file with it.
    from ffas_fast.io.delimited import find_header, parse_table
    from ffas_fast.io.jsonl import parse_jsonl

    names = (*_ID_NAMES, *_GROUP_NAMES)
    suffix = PurePath(path.lower().removesuffix(".gz")).suffix
    if suffix in JSON_SUFFIXES or text.lstrip().startswith(("{", "[")):
        return _extract_groups(parse_jsonl(text, path))
    if suffix not in (".csv", ".tsv") and not find_header(text, names, min_names=2):
        ids, labels = split_leading([line.strip() for line in text.split("\n") if line.strip()])
        if all(map(_SEGMENT.fullmatch, labels)):
            return ids, split_leading(labels)[0]
        if any(labels) and "\t" not in "".join(labels):
            return ids, labels
    return _extract_groups(parse_table(text, path, names))


def _extract_groups(table: Table) -> tuple[list[str], list[str]]:
    id_column, group_column = table.find(_ID_NAMES), table.find(_GROUP_NAMES)
    if id_column is None or group_column is None:
        columns = list(range(len(table.columns)))
        if len(columns) > 2:
            columns = [column for column in columns if column not in find_index_columns(table)]
        if len(columns) != 2:
            raise InputError(f"{table.source} needs two columns, or a header that names id and group")
        id_column, group_column = (
            reversed(columns) if id_column == columns[1] or group_column == columns[0] else columns
        )
    ids = None if table.find(ID_NAMES) is None else extract_named_ids(table)
    return ids or table.get_labels(id_column), table.get_labels(group_column)
