"""What every job returns."""

import json
import math
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from ffas_fast import __version__
from ffas_fast.errors import InputError, MissingExtraError
from ffas_fast.io.files import FilePath
from ffas_fast.jobs.reports.migrations import SCHEMA_VERSION
from ffas_fast.jobs.reports.redaction import redact_reason
from ffas_fast.jobs.reports.render import ReportTable
from ffas_fast.jobs.reports.tables import Overview, build_breakdown_tables

_MAX_FAILURES_SHOWN = 10


class Report(ABC):
    """A job's summary, per-item columns and failures.

    Attributes:
        signature: One line with the version and the settings that affect the numbers.
        failures: For each item that could not be scored, a dict that names it and gives the `reason`. Here and
            in `to_text` that is complete. Every other form omits absolute paths and the text of users' exceptions.

    Every summary has `failures`, `signature`, the same `settings` as an object, and `schema_version`. One that compares
    systems has the `verdict`. With `by`, it has `breakdown[]`: `label`, `items`, what was `resampled`, and
    `systems.NAME` with each metric's value and the first one's `interval`; with several metrics, also `intervals`.

    A report shows as a table in a terminal or a notebook. `report[name]` is one of its `columns`.
    """

    job: ClassVar[str]
    _default_settings: ClassVar[Mapping[str, object]] = {}
    """Those that the signature omits."""

    def __init__(
        self, results: Mapping[str, Any], settings: Mapping[str, object], failures: Sequence[Mapping[str, Any]] = ()
    ) -> None:
        self._settings = {"job": self.job, **settings}
        signed_settings = {"ffas_fast": __version__, **self._settings}
        self.signature = "|".join(f"{name}:{_format_setting(value)}" for name, value in signed_settings.items())
        self.failures = [dict(failure) for failure in failures]
        self._results = results
        self._inputs: list[Path] = []
        self._gates: dict[str, Any] = {}

    @abstractmethod
    def _build_tables(self) -> list[ReportTable]:
        """The first is the main table. One without rows is omitted."""

    @abstractmethod
    def _build_item_columns(self) -> dict[str, NDArray[Any]]:
        """Arrays of one length, with a row for each item. Built only on request."""

    def _build_overview(self) -> Overview | None:
        return None

    def _render_examples(self) -> str:
        """The HTML below the page's tables, such as the worst items."""
        return ""

    @cached_property
    def _overview(self) -> Overview | None:
        return self._build_overview()

    @property
    def summary(self) -> dict[str, Any]:
        """The results as valid JSON data: NaN is None, and infinity is "Infinity" or "-Infinity"."""
        overview, settings = self._overview, {**self._default_settings, **self._settings}
        summary = {**self._results, **(overview.summary if overview else {}), "failures": self._redact_failures()}
        summary |= {"gates": self._gates} if self._gates else {}
        summary |= {"signature": self.signature, "settings": settings, "schema_version": SCHEMA_VERSION}
        return {name: _convert_to_json(value) for name, value in summary.items()}

    @cached_property
    def columns(self) -> dict[str, NDArray[Any]]:
        """Every per-item array, by name."""
        return self._build_item_columns()

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self.columns:
            raise KeyError(f"no per-item column {name!r} among {', '.join(self.columns)}; see also .summary")
        return self.columns[name]

    def __contains__(self, name: object) -> bool:
        return name in self.columns

    def to_pandas(self) -> Any:
        """The per-item columns as a DataFrame."""
        try:
            import pandas
        except ModuleNotFoundError as error:
            raise MissingExtraError("to_pandas needs the pandas package: run pip install pandas.") from error
        return pandas.DataFrame(self.columns)

    def to_json(self) -> str:
        """The summary as `--json` prints it."""
        return json.dumps(self.summary, indent=2, allow_nan=False)

    def to_markdown(self) -> str:
        """The tables as Markdown."""
        return "\n\n".join(table.to_markdown() for table in self._complete_tables(self._build_tables(), self.signature))

    def to_latex(self) -> str:
        """The main table for a paper, to `\\input` inside a `table`. It needs the booktabs package."""
        from ffas_fast.jobs.reports.latex import render_latex

        tables = self._complete_tables(self._build_tables())
        return render_latex(self._overview.select_paper_tables(tables[0]) if self._overview else tables, self.signature)

    def _repr_html_(self) -> str:
        return "\n".join(table.to_html() for table in self._complete_tables(self._build_tables(), self.signature))

    def __repr__(self) -> str:
        return self.to_text()

    def to_text(self, *, colour: bool = False, width: int = 100) -> str:
        """For a terminal. `colour` and `width` apply to alignments, in the reports that have them."""
        return "\n\n".join(
            table.to_text() for table in self._complete_tables(self._build_tables(), self.signature, is_private=True)
        )

    def to_html(self) -> str:
        """A whole page, which loads nothing and runs nothing."""
        from ffas_fast.jobs.reports.page import render_overview, render_page

        parts = [render_overview(self._overview)] if self._overview else []
        parts += [
            *(table.to_html() for table in self._complete_tables(self._build_tables(), has_verdict=False)),
            self._render_examples(),
        ]
        return render_page(f"ffas {self.job}", "\n".join(parts), self.signature)

    def check_gates(self, *, require: str | Iterable[str] = (), fail_if_worse: bool = False) -> list[str]:
        """The reason for each gate that fails. The summary records the outcome as `gates.{passed, reasons}`.

        Args:
            require: Limits such as "wer<=5%" or "stoi>=0.9", which every system must meet.
            fail_if_worse: Fail if a system is significantly worse than the baseline, or the first system, in any
                tested metric.
        """
        from ffas_fast.jobs.comparison.gates import (
            check_testable,
            find_regressions,
            find_unmet_requirements,
            parse_requirement,
        )

        if (overview := self._overview) is None:
            raise InputError(f"a report of {self.job} has no metrics to check")
        requirements, reasons = [require] if isinstance(require, str) else list(require), list[str]()
        for requirement in map(parse_requirement, requirements):
            reasons += find_unmet_requirements(requirement, [*overview.gate_comparisons, *overview.comparisons])
        if fail_if_worse:
            main, *others = overview.comparisons
            tested = [main, *(comparison for comparison in others if comparison.is_tested)]
            reasons += find_regressions(tested, str(overview.baseline or main.baseline))
            if not reasons:
                check_testable(tested, str(overview.baseline or main.baseline))
        self._gates = {
            "require": requirements,
            "fail_if_worse": fail_if_worse,
            "passed": not reasons,
            "reasons": reasons,
        }
        return reasons

    def made_from(self, *sources: object) -> Self:
        """Note the job's input paths, so that `save` never replaces them. Data in memory is ignored."""
        self._inputs += [Path(source).absolute() for source in sources if isinstance(source, str | os.PathLike)]
        return self

    def save(self, folder: FilePath, *, overwrite: bool = False) -> None:
        """Write ffas-JOB.json, .md, .tex and .html, and the per-item ffas-JOB.csv, in place of an earlier report.

        A file of one of those names that was edited, or is not a report, is replaced only with `overwrite`.
        """
        from ffas_fast.jobs.reports.saving import build_report_output, write_report

        documents = {
            "json": self._render_saved_json(),
            "md": self.to_markdown(),
            "tex": self.to_latex(),
            "html": self.to_html(),
        }
        write_report(build_report_output(folder, self.job, self._inputs, overwrite), documents, self._get_csv_columns())

    def _get_csv_columns(self) -> dict[str, NDArray[Any]]:
        return self.columns

    def _render_saved_json(self) -> str:
        return self.to_json()

    def _redact_failures(self) -> list[dict[str, Any]]:
        return [failure | {"reason": redact_reason(failure["reason"], self._inputs)} for failure in self.failures]

    def _complete_tables(
        self, tables: list[ReportTable], *last_notes: str, has_verdict: bool = True, is_private: bool = False
    ) -> list[ReportTable]:
        """A job's tables, with the verdict, failed gates, the breakdown and the failures."""
        tables = [table for table in tables if table.columns and table.columns[0].cells]
        if self._overview:
            gate_notes = [f"Gate failed: {reason}." for reason in self._gates.get("reasons", ())]
            notes = [*[self._overview.verdict] * has_verdict, *gate_notes, *tables[0].notes]
            tables[:1] = [tables[0]._replace(notes=notes), *build_breakdown_tables(self._overview.breakdown)]
        if failures := (self.failures if is_private else self._redact_failures())[:_MAX_FAILURES_SHOWN]:
            header = list(dict.fromkeys(name for failure in failures for name in failure))
            rows = [[str(failure.get(name, "")) for name in header] for failure in failures]
            note = f"Failures: {len(self.failures):,}. The JSON summary lists them all."
            tables.append(ReportTable.from_rows(header, rows, [note], labels=len(header)))
        return [*tables[:-1], tables[-1]._replace(notes=[*tables[-1].notes, *last_notes])]


def _format_setting(value: object) -> str:
    if isinstance(value, list | tuple):
        return ",".join(map(_format_setting, value))
    text = str(value).lower() if value is None or isinstance(value, bool) else str(value)
    return text if text.isprintable() and not set(text) & set("|, ") else json.dumps(text)


def _convert_to_json(value: Any) -> Any:
    if type(value) in (str, int):
        return value
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(name): _convert_to_json(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_convert_to_json, value))
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else json.dumps(value)
    return value
