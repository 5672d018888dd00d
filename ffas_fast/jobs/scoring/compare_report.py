"""The result of `compare`, as tables and alignments."""

from collections.abc import Iterator, Mapping
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ffas_fast.jobs.reports.render import (
    ReportTable,
    TableColumn,
    escape_control_characters,
    escape_html,
    truncate_text,
)
from ffas_fast.jobs.reports.report import Report
from ffas_fast.jobs.reports.tables import (
    Overview,
    build_difference_table,
    build_group_table,
    build_interval_column,
    build_value_column,
)
from ffas_fast.jobs.scoring.alignment_view import format_token, render_alignment_html, render_alignment_text
from ffas_fast.jobs.scoring.inputs import TranscriptInputs
from ffas_fast.jobs.scoring.metrics import ERROR_KINDS, METRIC_BY_UNIT
from ffas_fast.jobs.scoring.system_errors import SystemErrors
from ffas_fast.text.alignment import Alignment
from ffas_fast.text.rates import compute_item_rates

# These limits keep a terminal readable and a page small, whatever the size of the test set.
_TERMINAL_ROWS, _TERMINAL_RUNS, _TERMINAL_STEPS = 10, 3, 50
_PAGE_ROWS, _PAGE_STEPS, _PAGE_UTTERANCES = 200, 200, 25
_LEGEND = (
    '<p>Reference above hypothesis, as compared after normalising: <span class="S">substitution</span> '
    '<span class="D">deletion</span> <span class="I">insertion</span>. '
    "A long utterance shows its worst stretch.</p>"
)


class CompareReport(Report):
    """The result of `compare`. Its items are the utterances of each system in turn.

    The summary, which `ffas compare --json` prints, has:

    - `systems.NAME`: `wer`, `interval`, `errors`, `substitutions`, `deletions`, `insertions`, `hits`, `mer`, `wil`,
      `wip`, `missing` and `format`. With keywords, also `keyword_wer`, `keyword_interval` and `keyword_errors`, and the
      same for `other`.
    - `systems.NAME.worst[]`: `id`, `index`, `errors` and `length`.
    - `systems.NAME.confusions[]`, the 20 commonest: `reference`, `hypothesis` and `count`. A gap is null.
    - `systems.NAME.insertion_runs[]` and `deletion_runs[]`, the 10 longest of 2 or more: `id`, `index`, `length`,
      `text` (up to 50 tokens), and `reference_start` and `hypothesis_start`, the normalised tokens before the run. A
      word that matches by chance splits a run in two.
    - `keywords`: the reference's `words` that are keywords, the number `unseen` in it, and 20 `unseen_examples`.
    - `differences[]`: `system`, `baseline`, `difference` (system minus baseline), `interval`, `p_value`, `p_adjusted`,
      `significant`, and `worse[]` with `id`, `index`, `errors`, `baseline_errors` and `length`.
    - `groups[]`, the hardest first: `name`, `utterances`, `words` and `wer.NAME`.
    - `utterances`, `skipped`, `words`, `reference_format`, `confidence` and `resampled`, as in `ScoreReport`.
    - `notes`, such as the share of errors that are fillers and digits.

    With `unit="char"`, `wer` is `cer` and `words` is `characters` throughout.

    `worst` and `worse` rank by errors, or added errors, over the reference's length plus 5, so that neither a long
    recording nor a one-word reply leads just for its length.

    The numbers cover everything, but a terminal shows 10 groups, 10 confusions, 3 runs and an alignment's worst 50
    steps. The HTML shows 200, 20, 10 and 200, and each system's 25 worst utterances, or `worst` if that is higher.
    """

    job = "compare"

    def __init__(
        self,
        results: Mapping[str, Any],
        settings: Mapping[str, object],
        overview: Overview,
        inputs: TranscriptInputs,
        errors: Mapping[str, SystemErrors],
    ) -> None:
        super().__init__(results, settings)
        self._overview: Overview = overview
        self._transcripts, self._errors, self._metric = inputs, errors, METRIC_BY_UNIT[inputs.options.unit]

    def to_text(self, *, colour: bool = False, width: int = 100) -> str:
        parts = [
            table.to_text()
            for table in self._complete_tables(self._build_tables(_TERMINAL_ROWS, _TERMINAL_RUNS), is_private=True)
        ]
        for name, row in self._results["systems"].items():
            lines = [
                f"{escape_control_characters(caption)}\n"
                + render_alignment_text(alignment, _TERMINAL_STEPS, colour=colour, width=width)
                for caption, alignment in self._align_examples(name, row["worst"])
            ]
            parts += [f"Worst utterances of {escape_control_characters(name)}", *lines] if lines else []
        return "\n\n".join([*parts, escape_control_characters(self.signature)])

    def _render_examples(self) -> str:
        sections: list[str] = []
        for name, errors in self._errors.items():
            worst = errors.list_worst(max(_PAGE_UTTERANCES, len(self._results["systems"][name]["worst"])))
            figures = "\n".join(
                f"<figure><figcaption>{escape_html(caption)}</figcaption>"
                f"{render_alignment_html(alignment, _PAGE_STEPS)}</figure>"
                for caption, alignment in self._align_examples(name, worst)
            )
            if figures:
                tag = "<details>" if sections else "<details open>"
                sections.append(f"{tag}<summary>{escape_html(name)}</summary>\n{figures}</details>")
        return "\n".join(["<h2>Worst utterances</h2>", _LEGEND, *sections]) if sections else ""

    def _align_examples(self, name: str, items: list[dict[str, Any]]) -> Iterator[tuple[str, Alignment]]:
        """Each item's caption and alignment."""
        for item, alignment in zip(items, self._errors[name].align([item["index"] for item in items]), strict=True):
            counts = f"errors: {item['errors']:,}; {self._metric.token_key}: {item['length']:,}"
            yield f"{self._format_id(item)} ({counts})", alignment

    def _format_id(self, item: Mapping[str, Any]) -> str:
        if self._transcripts.reference.ids:
            return truncate_text(item["id"])
        return (
            f"Line {item['index'] + 1}" if self._transcripts.reference.format == "lines" else f"Index {item['index']}"
        )

    def _build_tables(self, max_rows: int = _PAGE_ROWS, max_runs: int = _PAGE_ROWS) -> list[ReportTable]:
        systems, token_key = self._results["systems"], self._metric.token_key
        confusions = [list(map(_format_confusion, row["confusions"][:max_rows])) for row in systems.values()]
        confusion_rows = map(list, zip_longest(*confusions, fillvalue=""))
        worse_rows = (
            [change["system"], change["baseline"], self._format_id(item)]
            + [f"{item[key]:,}" for key in ("length", "baseline_errors", "errors")]
            for change in self._results["differences"]
            for item in change["worse"]
        )
        worse_header = ["System", "Against", "Utterance", token_key.capitalize(), "Errors before", "Errors now"]
        return [
            self._build_main_table(),
            build_difference_table(self._overview.comparisons[:1]),
            build_group_table(self._overview.groups, max_rows),
            ReportTable.from_rows(list(systems), confusion_rows, labels=len(systems), title="Commonest confusions"),
            *(self._build_run_table(kind, max_runs) for kind in ("insertion", "deletion")),
            ReportTable.from_rows(worse_header, worse_rows, labels=3, title="Utterances that got most worse"),
        ]

    def _build_main_table(self) -> ReportTable:
        systems, token_key = self._results["systems"], self._metric.token_key
        columns = [TableColumn("System", list(systems), is_label=True)]
        for comparison in self._overview.comparisons:
            columns += [build_value_column(comparison), build_interval_column(comparison)]
        columns[3:3] = [
            TableColumn(kind.capitalize(), [f"{row[kind]:,}" for row in systems.values()]) for kind in ERROR_KINDS
        ]
        notes = self._transcripts.build_notes(token_key, self._results[token_key]) + self._results["notes"]
        if keywords := self._results.get("keywords"):
            notes.append(f"Keywords are {keywords['words']:,} of the reference's {self._results['words']:,} words.")
        if keywords and keywords["unseen"]:
            examples = truncate_text(", ".join(keywords["unseen_examples"]), 50)
            notes.append(f"Keywords that the reference does not have: {keywords['unseen']:,} ({examples})")
        return ReportTable(columns, notes)

    def _build_run_table(self, kind: str, max_runs: int) -> ReportTable:
        rows = [
            [
                name,
                self._format_id(run),
                truncate_text(run["text"], 40),
                f"{run['reference_start']:,}",
                f"{run['length']:,}",
            ]
            for name, row in self._results["systems"].items()
            for run in row[f"{kind}_runs"][:max_runs]
        ]
        header = ["System", "Utterance", "Text", "Position", "Length"]
        note = f"Position is the number of reference {self._metric.token_key} before the run."
        return ReportTable.from_rows(header, rows, [note], labels=3, title=f"Longest runs of {kind}s")

    def _build_item_columns(self) -> dict[str, NDArray[Any]]:
        edits, lengths, *kinds = (
            np.concatenate([getattr(errors.counts, name) for errors in self._errors.values()])
            for name in ("edits", "lengths", *ERROR_KINDS)
        )
        counts = {
            self._metric.name: compute_item_rates(edits, lengths),
            "errors": edits,
            self._metric.token_key: lengths,
        }
        return self._transcripts.build_item_columns("system", counts | dict(zip(ERROR_KINDS, kinds, strict=True)))


def _format_confusion(confusion: Mapping[str, Any]) -> str:
    reference, hypothesis = format_token(confusion["reference"]), format_token(confusion["hypothesis"])
    gap = f"{reference} deleted" if reference else f"{hypothesis} inserted"
    return f"{f'{reference} -> {hypothesis}' if reference and hypothesis else gap} ({confusion['count']:,})"
