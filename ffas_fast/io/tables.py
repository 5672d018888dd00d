"""A table in memory, whatever file it came from. Cells stay text until numbers are asked for."""

import functools
import math
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ffas_fast.errors import InputError
from ffas_fast.io.files import format_excerpt

_THOUSANDS = re.compile(r"\s*[+-]?[1-9]\d{0,2}[.,]\d{3}\s*")
_SPACED_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}(?:[ \xa0\u202f]\d{3})+(?:\.\d+)?")
_DECIMAL = re.compile(r"\s*\d+([.,])\d+\s*%?\s*")
_SAMPLE_ROWS, _EXCERPT_COLUMNS = 100, 20


@functools.lru_cache(1024)
def normalize_column_name(name: str) -> str:
    """A column's name without case, spaces and punctuation."""
    return "".join(filter(str.isalnum, name.casefold()))


def iterate_strings(name: str, cell: object) -> Iterator[tuple[str, str]]:
    """Each string in a manifest's cell, with its dotted name, such as `nbest.0.text`."""
    pending = [(name, cell)]
    while pending:
        name, cell = pending.pop()
        if isinstance(cell, str):
            yield name, cell
        elif isinstance(cell, list | dict):
            fields = cell.items() if isinstance(cell, dict) else enumerate(cell)
            pending += reversed([(f"{name}.{key}", value) for key, value in fields])


@dataclass(frozen=True)
class Table:
    source: str
    header: list[str] | None
    columns: list[list[Any]]
    lines: Sequence[int]
    """Each row's line in the file."""
    delimiter: str = ""

    def find(self, names: Iterable[str]) -> int | None:
        """The column with the first of these names that the header has."""
        keys = list(map(normalize_column_name, self.header or ()))
        for name in names:
            if keys.count(normalize_column_name(name)) > 1:
                raise InputError(f"{self.source} has more than one column named {name!r}")
            if normalize_column_name(name) in keys:
                return keys.index(normalize_column_name(name))
        return None

    def find_nonempty(self, name: str) -> int | None:
        """The column of this name, unless all its cells are empty."""
        column = self.find([name])
        return column if column is not None and any(cell not in (None, "") for cell in self.columns[column]) else None

    def resolve_column(self, column_spec: str | int | None) -> int | None:
        """The column that a user names, or numbers from 1."""
        name = str(column_spec)
        if column_spec is None:
            return None
        if isinstance(column_spec, str) and name in (self.header or ()):
            return (self.header or []).index(name)
        if name.isdecimal():
            return int(name) - 1 if 1 <= int(name) <= len(self.columns) else None
        return self.find([name])

    def require_column(self, column_spec: str | int) -> int:
        if (column := self.resolve_column(column_spec)) is None:
            advice = (
                f"its columns are {self.header_excerpt}" if self.header else f"give a number up to {len(self.columns)}"
            )
            raise InputError(f"{self.source} has no column {column_spec!r}; {advice}")
        return column

    @property
    def header_excerpt(self) -> str:
        header = self.header or []
        return ", ".join(map(format_excerpt, header[:_EXCERPT_COLUMNS])) + ", ..." * (len(header) > _EXCERPT_COLUMNS)

    def take(self, rows: Sequence[int]) -> "Table":
        columns = [[cells[row] for row in rows] for cells in self.columns]
        return replace(self, columns=columns, lines=[self.lines[row] for row in rows])

    def with_nested_column(self, name: str | int | None) -> "Table":
        """If `name` is a field inside a manifest's column, such as `nbest.0.text`, add it as a column."""
        header = self.header or []
        if not isinstance(name, str) or name in header or (parent := name.partition(".")[0]) not in header:
            return self
        cells = [dict(iterate_strings(parent, cell)).get(name) for cell in self.columns[header.index(parent)]]
        return replace(self, header=[*header, name], columns=[*self.columns, cells])

    def filter_rows(self, kept: Sequence[bool]) -> "Table":
        """The rows for which `kept` is true."""
        return self.take(list(compress(range(len(kept)), kept)))

    def build_cell_error(self, column: int, row: int, cause: str) -> InputError:
        name = repr(self.header[column]) if self.header else f"column {column + 1}"
        cell = self.columns[column][row]
        value = "missing or null" if cell is None else format_excerpt(cell)
        return InputError(f"{self.source}, line {self.lines[row]}: {name} is {value}; {cause}")

    def get_labels(self, column: int) -> list[str]:
        """A column as stripped text. A manifest's null or NaN is empty."""
        return ["" if cell is None or cell != cell else str(cell).strip() for cell in self.columns[column]]

    def parse_numbers(self, column: int, *, missing: Collection[str] = ()) -> NDArray[np.float64]:
        """A column as finite numbers, with a decimal point or comma. Cells in `missing` become NaN."""
        parsed = self.columns[column]
        if set(map(type, parsed)) == {float} and np.isfinite(values := np.array(parsed)).all():  # as in a manifest
            return values
        cells = list(map(str.strip, map(str, parsed)))
        is_missing = np.fromiter(map(frozenset(missing).__contains__, cells), bool, len(cells))
        for row in np.flatnonzero(is_missing):
            cells[row] = "nan"
        joined = "".join(cells)
        if "," in joined and "." in joined:
            cells = _remove_thousands_separators(cells)
            joined = "".join(cells)
        for mark in filter(joined.__contains__, ",."):
            if (mark == "," and "." in joined) or self._may_group_thousands(cells, mark):
                cause = f"its {mark!r} may mark decimals or thousands, so write every number with a decimal point alone"
                raise self.build_cell_error(column, [mark in cell for cell in cells].index(True), cause)
        if "," in joined:
            cells = [cell.replace(",", ".") for cell in cells]
        values = np.fromiter(map(_parse_number, cells), np.float64, len(cells))
        if (is_invalid := ~np.isfinite(values) & ~is_missing).any():
            raise self.build_cell_error(column, int(is_invalid.argmax()), "it must be a finite number")
        return values

    def _may_group_thousands(self, cells: list[str], mark: str) -> bool:
        """Whether these cells are all like 1,200, in a table that seems to mark decimals the other way."""
        decimal_marks = {
            match[1]
            for column in self.columns
            for cell in map(str, column[:_SAMPLE_ROWS])
            if (match := _DECIMAL.fullmatch(cell)) and not _THOUSANDS.fullmatch(cell)
        }
        uses_other_mark = bool(decimal_marks - {mark}) or (mark == "," and self.delimiter != ";")
        return uses_other_mark and all(_THOUSANDS.fullmatch(cell) for cell in cells if mark in cell)


def _remove_thousands_separators(cells: list[str]) -> list[str]:
    """A cell such as 1,200.5 shows which mark is which, if all the others agree."""
    for mark, point in ",.", ".,":
        grouped = re.compile(rf"[+-]?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+(?:[{point}]\d+)?")
        marked = [cell for cell in cells if mark in cell]
        if all(map(grouped.fullmatch, marked)) and any(point in cell for cell in marked):
            return [cell.replace(mark, "").replace(point, ".") for cell in cells]
    return cells


def _parse_number(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return float("".join(cell.split())) if _SPACED_THOUSANDS.fullmatch(cell) else math.nan
