"""CSV and TSV, as programs and spreadsheets save them."""

import csv
import io
import re
import threading
from collections.abc import Collection, Sequence
from itertools import compress

from ffas_fast.errors import InputError
from ffas_fast.io.files import FilePath, iterate_line_blocks, read_text
from ffas_fast.io.tables import Table, normalize_column_name

DELIMITERS = "\t,;|"
_MAX_TITLE_LINES = 30
_MAX_HEADER_SIZE = 20_000
_MIN_QUOTED_CELLS = 3
_PREAMBLE = re.compile(r"(?:(?:# |sep=).*\n|[^\W\d_]++ [^\t,;|\n]++[\t,;]*+\n[\t,; ]*+\n)++")
# No text file holds a NUL byte, so one can be the cell after each row, or stand for a quoted cell.
_ROW_END = _QUOTED_CELL = "\0"
_CODE = re.compile(r"\s*[\w./-]*\d[\w./-]*\s*")
_FIELD_SIZE_LOCK = threading.Lock()

Cells = tuple[list[str], Sequence[int]]
"""All cells in one list, since a list for each row would trigger many garbage collections; and each row's line."""


def read_table(path: FilePath, names: Collection[str], *, encoding: str = "utf-8") -> Table:
    """Read a CSV or TSV file. `names` are columns that it may have, by which its header is found."""
    return parse_table(read_text(path, encoding), str(path), names)


def parse_table(text: str, source: str, names: Collection[str], *, quoted: bool | None = None) -> Table:
    """Split text into columns, skipping title lines above the header and blank rows.

    `quoted` says whether quotes wrap cells, as in CSV, or are text. None detects that.
    """
    header = find_header(text, names)
    title_lines = header[0] if header else _count_preamble_lines(text)
    body = text.split("\n", title_lines)[-1]
    delimiter = header[1] if header else _detect_delimiter(body)
    if quoted is None:
        quoted = (
            delimiter in ",;"
            or (source.lower().endswith(".csv") and delimiter not in body)
            or _is_csv_quoting(body, source, delimiter, has_header=header is not None)
        )
    split = _split_quoted if quoted and '"' in body else _split_plain
    columns, lines = _transpose_cells(*split(body, source, delimiter, title_lines + 1), source, delimiter)
    if header is None:
        return Table(source, None, columns, lines, delimiter)
    titles = [column.pop(0) for column in columns]
    table = Table(source, list(map(str.strip, titles)), columns, lines[1:], delimiter)
    if len(titles) > 1 and titles[0] in columns[0]:  # files joined with `cat` repeat their header
        return table.filter_rows([list(row) != titles for row in zip(*columns, strict=True)])
    return table


def find_header(text: str, names: Collection[str], *, min_names: int = 1) -> tuple[int, str] | None:
    """How many lines come before the header, and its delimiter.

    The header has the most of these names. Below the first row it takes two, since one could be data.
    """
    keys = set(map(normalize_column_name, names))
    header, best_count, is_first = None, min_names - 1, True
    for index, line in enumerate(_split_first_lines(text)):
        if not line.strip(DELIMITERS + " "):
            continue
        for delimiter in "\t" if "\t" in line.strip() else sorted(DELIMITERS, key=line.count, reverse=True):
            cells = line[:_MAX_HEADER_SIZE].split(delimiter)
            count = len(keys.intersection(map(normalize_column_name, cells)))
            # A row can hold a column's name by chance, but it begins with an id.
            is_row = normalize_column_name(cells[0]) not in keys and _CODE.fullmatch([*cells[0].split(), ""][0])
            if count > best_count and not (is_row and (count == 1 or not is_first or " " in cells[0].strip())):
                header, best_count = (index, delimiter), count
        best_count, is_first = max(best_count, 1), False
    return header


def _count_preamble_lines(text: str) -> int:
    """Without a header, only what cannot be a row: comments, Excel's sep= line, a title above a blank row."""
    match = _PREAMBLE.match(text)
    return match[0].count("\n") if match else 0


def _split_first_lines(text: str) -> list[str]:
    return text[: _MAX_TITLE_LINES * _MAX_HEADER_SIZE].split("\n", _MAX_TITLE_LINES)[:_MAX_TITLE_LINES]


def _detect_delimiter(text: str) -> str:
    """Without a header, the delimiter that most lines come to first, since text may hold the others."""
    lines = [line for line in _split_first_lines(text) if line.strip()]
    if 2 * sum("\t" in line for line in lines) > len(lines):
        return "\t"
    first_delimiters = [match[0] for line in lines if (match := re.search(f"[{DELIMITERS}]", line))]
    return max(DELIMITERS, key=first_delimiters.count)


def _is_csv_quoting(body: str, source: str, delimiter: str, *, has_header: bool) -> bool:
    """Some programs quote TSV cells as in CSV; in files from the others a quote is part of the text."""
    if '"' not in body:
        return False
    pieces = re.split(rf'(?<![^{delimiter}\n]) *+"([^"]*+(?:""[^"]*+)*+)"(?![^{delimiter}\n])', body)
    rest, cells = _QUOTED_CELL.join(pieces[::2]), pieces[1::2]
    if '"' in rest or any("\n" in cell and delimiter in cell for cell in cells):
        return False  # no CSV writer leaves a bare quote, and a quotation may run on into the next row
    rows = [row for row in rest.split("\n") if row.strip()][has_header:]
    is_always_quoted = len(rows) > 1 and all(_QUOTED_CELL in row for row in rows)
    is_quoting_required = any(mark in cell for cell in cells for mark in ('"', "\n", delimiter))
    if is_always_quoted or is_quoting_required or rest.startswith(_QUOTED_CELL):
        return True
    if "," not in rest and all("," in cell for cell in cells):  # Excel quotes these even between tabs
        if len(cells) >= _MIN_QUOTED_CELLS:
            return True
        line = rest.count("\n", 0, rest.index(_QUOTED_CELL)) + 1
        raise InputError(
            f"{source}, row {line}: ambiguous quotes: they may be part of the text; "
            'pass format="tsv" if they are, or format="csv" if they only wrap the cell'
        )
    return False


def _split_plain(body: str, source: str, delimiter: str, first_line: int) -> Cells:
    cells: list[str] = []
    rows = 0
    for block in iterate_line_blocks(body):
        terminated = block.replace("\n", delimiter + _ROW_END + delimiter)
        cells += terminated.split(delimiter)
        cells.append(_ROW_END)
        rows += (len(terminated) - len(block)) // 2 + 1
    return cells, range(first_line, first_line + rows)


def _split_quoted(body: str, source: str, delimiter: str, first_line: int) -> Cells:
    reader = csv.reader(io.StringIO(body.rstrip("\n")), delimiter=delimiter, skipinitialspace=True, strict=True)
    cells: list[str] = []
    lines = [first_line]
    # The limit is global to the process, and a long recording's transcript exceeds it.
    with _FIELD_SIZE_LOCK:
        limit = csv.field_size_limit(2**31 - 1)
        try:
            for row in reader:
                cells += row or [""]
                cells.append(_ROW_END)
                lines.append(first_line + reader.line_num)
        except csv.Error:
            raise InputError(
                f"{source}, line {lines[-1]}: a quoted cell does not end at its closing quote; "
                'pass format="tsv" if the quotes are part of the text'
            ) from None
        finally:
            csv.field_size_limit(limit)
    return cells, lines[:-1]


def _transpose_cells(
    cells: list[str], lines: Sequence[int], source: str, delimiter: str
) -> tuple[list[list[str]], Sequence[int]]:
    step = cells.index(_ROW_END) + 1
    if len(cells) != step * len(lines) or cells[step - 1 :: step].count(_ROW_END) != len(lines):
        cells, lines = _pad_rows(cells, lines, source, delimiter)
        step = len(cells) // max(len(lines), 1)
    width = step - 1
    columns = [cells[index::step] for index in range(width)]
    if width > 1 and not all(map(str.strip, columns[0])):
        nonblank = list(map(str.strip, map("".join, zip(*columns, strict=True))))
        columns, lines = [list(compress(column, nonblank)) for column in columns], list(compress(lines, nonblank))
    return [column for column in columns if column], lines


def _pad_rows(cells: list[str], lines: Sequence[int], source: str, delimiter: str) -> Cells:
    """Give every row the first full row's width, where only empty cells make the difference."""
    padded: list[str] = []
    kept_lines: list[int] = []
    width = min_width = end = 0
    for line in lines:
        start, end = end, cells.index(_ROW_END, end) + 1
        row, count = cells[start : end - 1], end - 1 - start
        if not "".join(row).strip():
            continue
        if not kept_lines:
            # Editors strip a tab from the end of a line, so the first row may have lost its last cell.
            width = max(count, 2) if delimiter == "\t" else count
            min_width = width - 1 if delimiter == "\t" else width - (not row[-1].strip())
        if count < min_width or "".join(row[width:]).strip():
            raise InputError(
                f"{source}, line {line}: this row has {count} cells, but line {kept_lines[0]} has {width}; "
                f"a cell that holds {delimiter!r} must be quoted, and title lines need a header below them"
            )
        padded += row[:width] + [""] * (width - count) + [_ROW_END]
        kept_lines.append(line)
    return padded, kept_lines
