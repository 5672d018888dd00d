"""Keywords from a file of their own, or from a column of the reference."""

import ast
import json
import re
import warnings
from contextlib import suppress

from ffas_fast.errors import InputError
from ffas_fast.io.files import FilePath, read_text
from ffas_fast.io.tables import Table

_QUOTED = r"""(?:'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+")"""
# Python prints commas between the strings, and NumPy only spaces.
_PRINTED_LIST = re.compile(rf"[\[{{(]\s*+(?:{_QUOTED}[\s,]*+)*+[\]}})]")
_PLAIN_WORD = re.compile(r"[^\s,;|]+")


def read_keywords(path: FilePath, encoding: str) -> list[str]:
    """A keyword on each line, or one list of them as in a cell."""
    text = read_text(path, encoding).strip()
    keywords = _parse_list(text)
    if keywords is None:
        keywords = list(filter(None, map(str.strip, text.split("\n"))))
    if not keywords:
        raise InputError(f"{path} has no keywords")
    return keywords


def parse_column_keywords(table: Table, name: str | int) -> list[list[str]]:
    """Each row's keywords. A cell is a list of strings, or single words between spaces, commas, semicolons or bars."""
    column, lists = table.require_column(name), []
    for row, cell in enumerate(table.columns[column]):
        keywords = [] if cell is None else cell
        if isinstance(cell, str):
            keywords = _parse_list(cell.strip()) if cell.lstrip().startswith(("[", "{")) else _PLAIN_WORD.findall(cell)
        if not _is_list_of_strings(keywords):
            raise table.build_cell_error(column, row, 'it must be a list of keywords, such as ["oslo", "new york"]')
        lists.append(keywords)
    return lists


def _parse_list(text: str) -> list[str] | None:
    """A list of strings in JSON, or as Python or NumPy prints it. None for anything else."""
    with suppress(ValueError, RecursionError):
        parsed = json.loads(text)
        return list(parsed) if _is_list_of_strings(parsed) else None
    if _PRINTED_LIST.fullmatch(text):
        with suppress(SyntaxError), warnings.catch_warnings(action="ignore"):
            return list(map(ast.literal_eval, re.findall(_QUOTED, text)))
    return None


def _is_list_of_strings(value: object) -> bool:
    return isinstance(value, list) and {str}.issuperset(map(type, value))
