"""The models on a leaderboard, read from a table of WERs."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ffas_fast.errors import InputError
from ffas_fast.io.delimited import read_table
from ffas_fast.io.files import FilePath, format_excerpt
from ffas_fast.io.tables import Table, normalize_column_name
from ffas_fast.jobs.comparison.systems import SystemResult
from ffas_fast.jobs.ranking.ranking import ModelResult
from ffas_fast.jobs.scoring.metrics import TEXT_METRICS

_NAME_COLUMNS = ("model", "model_name", "system", "name", "model_id")
_FFASR_CONDITIONS = ["Near Field Speech", "High SNR", "Mid SNR", "Low SNR"]
_MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "--", "–", "—"})
_SUMMARY_ROWS = ("total", "grandtotal", "average", "avg", "mean", "median")
_RATE_HEADING = re.compile(
    r"(?!.*(?:reduc|\brel|gain|improv|change|werr))(?:.*(?:(?<![a-z])wer|error)|\W*(?:avg|average|mean)\W*$)",
    re.IGNORECASE,
)
_ASK_FOR_UNIT = 'pass unit="percent" or unit="fraction"'


def read_wer_table(
    path: FilePath, conditions: list[str] | None, unit: str | None, encoding: str
) -> dict[str, ModelResult]:
    expected_columns = (*_NAME_COLUMNS, *(conditions or _FFASR_CONDITIONS), "rtfx")
    table = read_table(path, expected_columns, encoding=encoding)
    header = table.header or [column[0] for column in table.columns]
    if not any(header):
        raise InputError(f"{table.source} is empty")
    columns = []
    for name in conditions or _FFASR_CONDITIONS:
        if (column := table.find([name, f"{name} wer", f"wer {name}"])) is None:
            cause = f" has no column {name!r}" if conditions else ": name the WER columns with `conditions`"
            raise InputError(f"{table.source}{cause}; its columns are {header[:30]}")
        columns.append(column)
    if len(set(columns)) < len(columns):
        raise InputError(f"conditions names one column twice: {conditions}")
    table, names = _select_model_rows(table, header, columns)
    wers = np.stack([_parse_numbers(table, column, "%") for column in columns], axis=1)
    for row, index in np.argwhere(wers < 0)[:1].tolist():
        raise table.build_cell_error(columns[index], row, "a WER cannot be negative; write NA if it is unknown")
    rtfx = np.full(len(names), np.nan)
    if (speed_column := table.find(["rtfx", "avg rtfx", "mean rtfx", "speed rtfx"])) is not None:
        rtfx = _parse_numbers(table, speed_column, "x×")
        for row in np.flatnonzero(rtfx <= 0)[:1].tolist():
            raise table.build_cell_error(speed_column, row, "RTFx must be above 0; write NA if it is unknown")
    wers /= 100 if _is_in_percent(table, header, columns, wers, unit) else 1
    results = [[SystemResult(TEXT_METRICS["wer"], wer) for wer in row] for row in wers.tolist()]
    return {
        name: ModelResult(dict(zip(conditions or _FFASR_CONDITIONS, row, strict=True)), speed if speed > 0 else None)
        for name, row, speed in zip(names, results, rtfx.tolist(), strict=True)
    }


def _select_model_rows(table: Table, header: list[str], conditions: list[int]) -> tuple[Table, list[str]]:
    """The table without its rows of units or totals, and the models' names."""
    column = table.find(_NAME_COLUMNS)
    if column is None:
        text_columns = (index for index, cells in enumerate(table.columns) if any(map(_has_letters, cells)))
        column = next(text_columns, None)
    if column is None or column in conditions:
        raise InputError(f"{table.source}: cannot tell which of {format_excerpt(header)} is the model; name it 'model'")
    is_model_row = [
        normalize_column_name(row[column]) not in _SUMMARY_ROWS
        and bool(row[column].strip() or re.search(r"\d", "".join(row)))
        for row in zip(*table.columns, strict=True)
    ]
    if not any(is_model_row):
        raise InputError(f"{table.source} has no models")
    table = table.filter_rows(is_model_row)
    names = list(map(str.strip, table.columns[column]))
    counts = Counter(names)
    for row, name in enumerate(names):
        if not name or counts[name] > 1:
            raise table.build_cell_error(column, row, "each row needs a name of its own")
    return table, names


def _has_letters(cell: str) -> bool:
    return any(map(str.isalpha, cell))


def _parse_numbers(table: Table, column: int, signs: str) -> NDArray[np.float64]:
    cells = [cell.strip() for cell in table.columns[column]]
    columns = list(table.columns)
    columns[column] = ["" if cell.lower() in _MISSING else cell.rstrip(signs) for cell in cells]
    return replace(table, columns=columns).parse_numbers(column, missing=[""])


def _is_in_percent(
    table: Table, header: list[str], columns: list[int], wers: NDArray[np.float64], unit: str | None
) -> bool:
    """A % on any WER marks them all, unless the unmarked ones look like fractions beside it."""
    has_percent_sign = np.array([["%" in header[index] + cell for cell in table.columns[index]] for index in columns]).T
    others = [
        index
        for index, title in enumerate(header)
        if index not in columns and _RATE_HEADING.match(title) and "%" in "".join([title, *table.columns[index]])
    ]
    if unit == "fraction" and has_percent_sign.any():
        raise InputError(f"{table.source} marks its WERs with %, but the unit was given as fraction")
    if unit is not None:
        return unit == "percent"
    if not others and not has_percent_sign.any():
        raise InputError(f"{table.source} has no % to say that its WERs are in percent; {_ASK_FOR_UNIT}")
    is_ambiguous = ~has_percent_sign & (wers > 0) & (wers < 1) & ~(np.where(has_percent_sign, 0, wers) > 1).any(axis=0)
    if not has_percent_sign.any():
        is_ambiguous &= (wers > 1).sum() <= (wers < 1).sum()
    for row, index in np.argwhere(is_ambiguous)[:1].tolist():
        raise table.build_cell_error(columns[index], row, f"unlike other WERs here it has no %, so {_ASK_FOR_UNIT}")
    return True
