"""Per-item results, kept in columns."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ffas_fast.jobs.running.protocol import Row


class Results:
    """A row for each estimate of each item in turn. Only a journal needs the rows as dicts.

    Attributes:
        failures: By row and then by metric, why there is no score.
    """

    def __init__(self, blanks: Mapping[str, float | int | str], counts: Sequence[int]) -> None:
        """`counts` has each item's number of rows, and `blanks` each column's value for no result."""
        self._blanks, self._counts, size = blanks, counts, sum(counts)
        self.columns: dict[str, NDArray[Any]] = {
            name: np.full(size, blank, object if isinstance(blank, str) else type(blank))
            for name, blank in blanks.items()
        }
        self.failures: dict[int, dict[str, str]] = {}

    @classmethod
    def concatenate(cls, parts: Sequence["Results"]) -> "Results":
        if len(parts) == 1:
            return parts[0]
        merged, start = cls(parts[0]._blanks, [count for part in parts for count in part._counts]), 0
        for part in parts:
            stop = start + sum(part._counts)
            for name, column in part.columns.items():
                merged.columns[name][start:stop] = column
            merged.failures |= {start + row: causes for row, causes in part.failures.items()}
            start = stop
        return merged

    @classmethod
    def from_rows(cls, blanks: Mapping[str, float | int | str], items: Sequence[Sequence[Row]]) -> "Results":
        results, rows = cls(blanks, list(map(len, items))), [row for item in items for row in item]
        for name, blank in blanks.items():
            results.columns[name][:] = [row.get(name, blank) for row in rows]
        results.failures = {index: dict(row["failures"]) for index, row in enumerate(rows) if "failures" in row}
        return results

    def __iter__(self) -> Iterator[list[Row]]:
        """Each item's rows, without their blanks."""
        rows: list[Row] = [{} for _ in range(sum(self._counts))]
        for name, column in self.columns.items():
            for row, value in zip(rows, column.tolist(), strict=True):
                if value != self._blanks[name] and not (isinstance(value, float) and math.isnan(value)):
                    row[name] = value
        for index, causes in self.failures.items():
            rows[index]["failures"] = causes
        return (rows[start:stop] for start, stop in pairwise(accumulate(self._counts, initial=0)))

    def fail(self, row: int, metrics: Iterable[str], reason: str) -> None:
        """The first reason given for a metric is kept."""
        for name in metrics:
            self.columns[name][row] = np.nan
            self.failures.setdefault(row, {}).setdefault(name, reason)
