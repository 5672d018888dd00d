"""JSON Lines manifests: one object a line. Also a JSON list of objects or texts, or one object keyed by id."""

import json
import re
from array import array
from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Any

from ffas_fast.errors import InputError
from ffas_fast.io.files import format_excerpt, iterate_nonblank_lines
from ffas_fast.io.tables import Table

_FIRST_LINE = re.compile(r"\s*+(.+)\s*")
_DIGIT = re.compile(r"\d")
_MAX_KEYS = 500


def parse_jsonl(text: str, source: str) -> Table:
    """The objects as a table, with None for a missing value."""
    first = _FIRST_LINE.match(text)
    if first and (first[1].startswith("[") or first[1].strip() == "{" or first.end() == len(text)):
        document = _parse_json(text, source, 1)
        rows = _convert_list(document) if isinstance(document, list) else _convert_object(document, text)
        return build_table([(rows, range(1, len(rows) + 1))], source)
    return build_table(((_parse_rows(*block, source), block[1]) for block in iterate_nonblank_lines(text)), source)


def _convert_list(document: list[Any]) -> list[Any]:
    return [{"text": words} for words in document] if set(map(type, document)) == {str} else document


def _convert_object(document: Any, text: str) -> list[Any]:
    """One row, unless the object maps ids to rows, as SpeechBrain's does, or numbered ids to texts."""
    types = set(map(type, document.values())) if isinstance(document, dict) else set()
    if types != {dict} and (types != {str} or not all(map(_DIGIT.search, document))):
        return [document]
    if types == {dict} and all(_DIGIT.search(key) for cells in document.values() for key in cells):  # pandas, by column
        index = list(dict.fromkeys(key for cells in document.values() for key in cells))
        rows = [{name: cells.get(key) for name, cells in document.items()} for key in index]
        return (
            rows
            if all(map(str.isdecimal, index))
            else [{"id": key} | row for key, row in zip(index, rows, strict=True)]
        )
    # As pairs, since a dict would hide a repeated id.
    keys = [key for key, _ in json.loads(text, object_pairs_hook=list)]
    return [
        {"id": key, "text": document[key]} if types == {str} else {"id": key} | document[key] | {"id": key}
        for key in keys
    ]


def _parse_rows(lines: list[str], numbers: Sequence[int], source: str) -> list[Any]:
    try:
        rows: list[Any] = json.loads(f"[{','.join(lines)}]")
    except (ValueError, RecursionError):
        rows = []
    if len(rows) != len(lines):  # one line at a time, to name the bad one
        rows = [_parse_json(line, source, number) for line, number in zip(lines, numbers, strict=True)]
    return rows


def _parse_json(text: str, source: str, line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{source}, line {line + error.lineno - 1}: not valid JSON: {error.msg}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source}, line {line}: not usable JSON: {error}") from None


def build_table(blocks: Iterable[tuple[list[Any], Sequence[int]]], source: str) -> Table:
    """Each block has some rows and their line numbers."""
    columns: dict[str, list[Any]] = {}
    row_count, lines = 0, array("q")
    for rows, numbers in blocks:
        lines.extend(numbers)
        if set(map(type, rows)) - {dict}:
            index = next(index for index, row in enumerate(rows) if not isinstance(row, dict))
            raise InputError(
                f"{source}, line {lines[row_count + index]}: {format_excerpt(rows[index])} is not an object"
            )
        keys = set().union(*rows)
        if len(keys | columns.keys()) > _MAX_KEYS:
            raise InputError(f"{source} has over {_MAX_KEYS} different keys; give each row the keys id and text")
        # In the file's order, so that a column can be named by its number.
        for key in [*rows[0], *sorted(keys - rows[0].keys())] if rows else ():
            column = columns.setdefault(key, [])
            column += repeat(None, row_count - len(column))
            column += map(dict.get, rows, repeat(key))
        row_count += len(rows)
    for column in columns.values():
        column += repeat(None, row_count - len(column))
    return Table(source, list(columns), list(columns.values()), lines)
