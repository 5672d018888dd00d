"""Which columns of a table without a header hold the ids and the words."""

import re
from collections.abc import Sequence
from itertools import repeat

from ffas_fast.errors import InputError
from ffas_fast.io.files import format_excerpt
from ffas_fast.io.tables import Table
from ffas_fast.io.transcripts.columns import are_similar, is_row_counter
from ffas_fast.io.transcripts.records import TextFile

_SAMPLE_SIZE = 2000
_MAX_HEADER_WORDS = 4
_NUMBER = re.compile(r"\s*+(?:[-+]?\d[\d.,]*+(?:[eE][-+]?\d+)?)?\s*")
_LIST = re.compile(r"""\s*+(?:\[\s*(?:["'\d].*)?\]|\{.*\})?\s*""", re.DOTALL)
_CODE = re.compile(r"\s*+(?=\S*[\d_/])[!-~]+\s*")


def choose_columns(table: Table, file: TextFile) -> tuple[list[str], list[str] | None]:
    """The transcripts, and their ids unless the rows pair by position."""
    text = None if file.text_column is None else table.require_column(file.text_column)
    if (id_column := table.resolve_column(file.options.id_column)) is None:
        id_column = _find_id_column(table, text)
        named = (
            table.resolve_column(file.options.reference_column),
            table.resolve_column(file.options.hypothesis_column),
        )
        if text is not None and not file.needs_ids and id_column in named:
            _check_no_header(table, file)
            return table.columns[text], None
    ids = list(map(str.strip, table.columns[id_column]))
    text = _find_text_column(table, id_column) if text is None else text
    if text is None:
        raise InputError(
            f"{table.source}, line {table.lines[0]}: ambiguous columns: any of the {len(table.columns)} may hold the "
            f"words; give its number with {file.role}_column, put quotes around transcripts that hold "
            f'{table.delimiter!r}, or pass format="kaldi" or format="lines" if it is not a table'
        )
    has_digit = [any(map(str.isdigit, name)) for name in ids[:_SAMPLE_SIZE]]
    may_be_a_name = len(table.columns[text][0].split()) <= 2 or file.text_column is not None
    is_outlier = len(ids) > 1 and not has_digit[0] and all(has_digit[1:]) and may_be_a_name
    # pandas writes 0, 1 as the header of columns without names.
    if is_outlier or ([ids[0], table.columns[text][0]] == ["0", "1"] and ids[1:2] != ["1"]):
        raise InputError(
            f"{table.source}, line {table.lines[0]}: {format_excerpt(ids[0])} is unlike the ids below it, so this may "
            "be "
            f"a title or a header; give a header's names, not numbers, to id_column and {file.role}_column, "
            "or delete the line"
        )
    return table.columns[text], ids


def _check_no_header(table: Table, file: TextFile) -> None:
    """Without ids, nothing distinguishes a header from a short, misrecognised utterance."""
    options = file.options
    columns = map(table.resolve_column, (options.reference_column, options.hypothesis_column))
    cells = {table.columns[column][0] for column in columns if column is not None}
    if file.format is None and len(cells) > 1 and all(len(cell.split()) <= _MAX_HEADER_WORDS for cell in cells):
        format = "tsv" if table.delimiter == "\t" else "csv"
        raise InputError(
            f"{table.source}, line {table.lines[0]} may be a header; "
            f'if it is, give column names, not numbers, and if not, pass format="{format}"'
        )


def _find_id_column(table: Table, text: int | None) -> int:
    """The first, apart from empty ones and a pandas index; or the second of two, if it has codes after phrases."""
    id_column, columns = 0, table.columns
    while id_column + 2 < len(columns) and not "".join(columns[id_column]).strip():
        id_column += 1
    if id_column + 1 == len(columns):
        return id_column
    next_has_codes = _match_all(_CODE, columns[id_column + 1]) and text != id_column + 1
    if id_column + 2 < len(columns):
        return id_column + (text == id_column or (next_has_codes and is_row_counter(columns[id_column])))
    return id_column + (text == id_column or (next_has_codes and _has_phrases(columns[id_column])))


def _find_text_column(table: Table, id_column: int) -> int | None:
    """The one column, besides the ids, that is not clearly lists, numbers or labels."""
    columns = table.columns
    candidates = list(range(id_column + 1, len(columns))) or list(range(id_column))[-1:]
    next_column = candidates[:1]
    for not_words in (_LIST, _NUMBER):
        candidates = [column for column in candidates if not _match_all(not_words, columns[column])] or candidates[:1]
    if len(candidates) > 1 and table.delimiter == "\t":
        phrases = [column for column in candidates if _has_phrases(columns[column])]
        if len(phrases) == 1 and all(_match_all(_CODE, columns[index]) for index in candidates if index < phrases[0]):
            candidates = phrases
    if len(candidates) != 1:
        return None
    ids, texts = columns[id_column], columns[candidates[0]]
    # One-word labels, such as speakers, may follow transcripts that are all digits.
    may_be_labels = candidates != next_column and not _has_phrases(texts) and all(map(str.isascii, texts))
    following = columns[candidates[0] + 1 :] if table.delimiter == "," and candidates[0] > id_column else []
    is_split = following and _is_split_at_comma(texts, following[0])
    return None if may_be_labels or is_split or _is_prose(ids, texts) else candidates[0]


def _match_all(pattern: re.Pattern[str], cells: Sequence[str]) -> bool:
    return all(map(pattern.fullmatch, cells[:_SAMPLE_SIZE]))


def _has_phrases(cells: Sequence[str]) -> bool:
    return any(map(str.__contains__, map(str.strip, cells), repeat(" ")))


def _is_split_at_comma(texts: list[str], next_cells: list[str]) -> bool:
    """Whether the next column could be the end of the transcripts, as in `costs 1,000` or `in May, 1984`."""
    pairs = [(text, cell) for text, cell in zip(texts[:_SAMPLE_SIZE], next_cells, strict=False) if cell]
    continuations = [cell for text, cell in pairs if text[-1:].isdigit() and cell[0].isdigit()]
    has_space = any(cell[0] == " " and text[:1] != " " for text, cell in pairs)
    return has_space or 0 < len(continuations) == len(pairs) or any(map(re.compile(r"\d{3}\b").match, continuations))


def _is_prose(ids: list[str], texts: list[str]) -> bool:
    """Whether the first column holds words: a reference beside its hypothesis, or sentences split at their commas."""
    if _has_phrases(ids[:_SAMPLE_SIZE]) and (ids == texts or are_similar(ids, texts)):
        return True
    if any(map(str.isdigit, "".join(ids[:_SAMPLE_SIZE]))):
        return False
    return all(text.startswith(" ") for text in texts) or all(" " in name.strip() for name in ids)
