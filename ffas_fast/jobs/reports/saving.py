"""The files that a report is saved as."""

import csv
from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ffas_fast.io.files import FilePath
from ffas_fast.io.output import Output
from ffas_fast.jobs.reports.migrations import find_unedited_files
from ffas_fast.jobs.reports.render import escape_spreadsheet_cell

FIGURES = ("wer-by-condition.pdf", "wer-by-condition.png", "wer-against-speed.pdf", "wer-against-speed.png")
_ROWS_PER_WRITE = 16384


def build_report_output(
    directory: FilePath, job: str, inputs: Collection[FilePath], overwrite: bool, files: Collection[str] = ()
) -> Output:
    """A job's report in a directory, or the other `files` that go with that report."""
    names = [f"ffas-{job}.{suffix}" for suffix in ("csv", "json", "md", "tex", "html")]
    recognise = partial(find_unedited_files, Path(directory), job, names, FIGURES)
    return Output(Path(directory), f"ffas-{job}", files or names, (), inputs, overwrite, recognise)


def write_report(output: Output, documents: Mapping[str, str], columns: Mapping[str, NDArray[Any]]) -> None:
    """`documents` has the text for each suffix."""
    with output.stage_files() as staging:
        with staging.open_text(f"{output.label}.csv") as file:
            # Quoted, since a spreadsheet in some locales would start a new cell at a semicolon.
            writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
            writer.writerow(map(escape_spreadsheet_cell, columns))
            for start in range(0, max(map(len, columns.values()), default=0), _ROWS_PER_WRITE):
                cells = [_format_cells(column[start : start + _ROWS_PER_WRITE]) for column in columns.values()]
                writer.writerows(zip(*cells, strict=True))
        for suffix, document in documents.items():
            with staging.open_text(f"{output.label}.{suffix}") as file:
                file.write(document + "\n")


def _format_cells(column: NDArray[Any]) -> list[Any]:
    if column.dtype.kind == "f":
        return list(np.where(np.isnan(column), "", column.astype(object)).tolist())
    return list(column.tolist() if column.dtype.kind in "iub" else map(escape_spreadsheet_cell, column.tolist()))
