"""A ranking as tables and plots."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ffas_fast.io.files import FilePath
from ffas_fast.jobs.comparison.systems import format_count, join_names
from ffas_fast.jobs.ranking import plots
from ffas_fast.jobs.ranking.ranking import Ranking
from ffas_fast.jobs.reports.render import ReportTable, TableColumn
from ffas_fast.jobs.reports.report import Report
from ffas_fast.jobs.reports.saving import FIGURES, build_report_output
from ffas_fast.jobs.reports.tables import Overview, build_difference_table, build_interval_column, build_value_column

_TIED = "≈"


class LeaderboardReport(Report):
    """The result of `leaderboard`. Its items are the ranked models, the best first.

    The summary, which `ffas leaderboard --json` prints, has:

    - `models[]`: `rank`, `name`, `ffas`, `ffas_interval`, `tied_with_next` (null if untested), `mean_wer`,
      `worst_condition`, `rtfx`, `pareto`, `confidence` and `conditions.NAME.{wer, interval}`.
    - `differences[]`: `system`, the better model; `baseline`; `difference`, in FFAS; `interval`, `p_value`,
      `p_adjusted` and `significant`.
    - `conditions` and `unit`, which were ranked on. With "char", `wer` holds CER.
    - `resampled`, as in `ScoreReport`, and `notes`, the remarks under the table.
    """

    job = "leaderboard"

    def __init__(
        self, ranking: Ranking, settings: dict[str, object], failures: Sequence[Mapping[str, Any]], notes: list[str]
    ) -> None:
        if resampling := ranking.ffas.resampling:
            settings, notes = settings | resampling.settings, [*notes, resampling.note]
        super().__init__({**ranking.results, "notes": notes}, settings, failures)
        self._ranking, self._models = ranking, ranking.results["models"]
        self._has_speeds = any(model["rtfx"] for model in self._models)

    def plot_conditions(self, *, top: int = 8) -> Any:
        """A matplotlib figure of the best models' WER in each condition, with intervals if they are known."""
        return plots.plot_wer_by_condition(self._models, top, self._results["unit"])

    def plot_front(self) -> Any:
        """A matplotlib figure of mean WER against RTFx, with the Pareto front."""
        return plots.plot_wer_against_speed(self._models, self._results["unit"])

    def save_plots(self, folder: FilePath, *, overwrite: bool = False) -> None:
        """Write wer-by-condition and, if any model has an RTFx, wer-against-speed, each as PDF and PNG.

        They replace all the earlier plots. `overwrite` is as in `save`.
        """
        figures = {"wer-by-condition": self.plot_conditions()}
        if self._has_speeds:
            figures["wer-against-speed"] = self.plot_front()
        with build_report_output(folder, self.job, self._inputs, overwrite, FIGURES).stage_files() as staging:
            for stem, figure in figures.items():
                plots.save_figure(figure, staging, stem)

    def _build_overview(self) -> Overview:
        ffas, conditions = self._ranking.ffas, self._ranking.conditions
        scope = f"{format_count(len(ffas.results), 'models')} ranked by FFAS"
        scope += f" over {format_count(len(conditions), 'conditions')}"
        if "utterances" in self._results:
            scope += f", with {format_count(self._results['utterances'], 'utterances')} in each"
        if unranked := list(dict.fromkeys(row["name"] for row in self.failures if row["name"] not in ffas.results)):
            scope += f"; no complete result for {join_names(unranked)}"
        comparisons = [
            replace(item, metric=replace(item.metric, title=f"{item.metric.title}: {name}"))
            for name, item in conditions.items()
        ]
        notes = [f"Each condition's column is its {next(iter(conditions.values())).metric.title}."]
        if ffas.tests and (untested := [row["name"] for row in self._models[:-1] if row["tied_with_next"] is None]):
            notes.append(f"No test against the next model: {join_names(untested)}.")
        return Overview(
            f"{scope}.",
            [ffas, *comparisons],
            ffas.verdict,
            paper_notes=notes,
            breakdown=self._ranking.breakdown,
            gate_comparisons=[self._ranking.mean_rate, self._ranking.speed],
            baseline=self._ranking.first_model,
        )

    def _build_tables(self) -> list[ReportTable]:
        models, ranking, notes = self._models, self._ranking, []
        ranks = [str(model["rank"]) + f" {_TIED}" * bool(model["tied_with_next"]) for model in models]
        columns = [TableColumn("Rank", ranks, is_label=True, in_paper=False)]
        columns += [TableColumn("Model", list(ranking.ffas.results), is_label=True), build_value_column(ranking.ffas)]
        columns += [build_interval_column(ranking.ffas)] * any(model["ffas_interval"] is not None for model in models)
        columns += [
            build_value_column(item, name) for name, item in [("", ranking.mean_rate), *ranking.conditions.items()]
        ]
        columns.append(TableColumn("Worst condition", [model["worst_condition"] for model in models], in_paper=False))
        if any(model["tied_with_next"] for model in models):
            notes.append(f"{_TIED} marks a model that the paired test cannot tell apart from the next one.")
        if self._has_speeds:
            columns.append(build_value_column(ranking.speed))
            columns.append(TableColumn("Pareto", ["yes" * model["pareto"] for model in models], in_paper=False))
            rate = ranking.mean_rate.metric.name.upper()
            notes.append(
                f"A model is on the Pareto front if no other is as good in mean {rate} and RTFx, and better in one."
            )
        else:
            notes.append("No model has an RTFx, so there is no Pareto front.")
        differences = build_difference_table([ranking.ffas], "Tests of FFAS use the same draws for all conditions.")
        return [ReportTable(columns, notes + self._results["notes"]), differences]

    def _build_item_columns(self) -> dict[str, NDArray[Any]]:
        models = self._models
        types = {"rank": int, "name": object, "ffas": float, "mean_wer": float, "rtfx": float, "pareto": bool}
        columns: dict[str, NDArray[Any]] = {
            key: np.array([model[key] for model in models], dtype) for key, dtype in types.items()
        }
        for name in self._results["conditions"]:
            columns[f"wer_{name}"] = np.array([model["conditions"][name]["wer"] for model in models])
        low, high = np.array([model["ffas_interval"] or [np.nan] * 2 for model in models]).T
        tied = np.array([model["tied_with_next"] for model in models], object)
        return columns | {"ffas_low": low, "ffas_high": high, "tied_with_next": tied}
