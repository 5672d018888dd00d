"""One system over several conditions: WER, CER, robustness, speed and FFAS."""

from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ffas_fast.errors import InputError
from ffas_fast.farfield import ffas_harmonic, smooth_speed_from_rtf
from ffas_fast.io.options import Column, Missing
from ffas_fast.io.transcripts.reading import name_hypotheses
from ffas_fast.io.transcripts.timing import Timing, read_timing
from ffas_fast.jobs.comparison.breakdown import LabelResult, compute_breakdown, read_breakdown_labels
from ffas_fast.jobs.comparison.metric import Metric
from ffas_fast.jobs.comparison.systems import Comparison, MetricColumn, SystemResult, compare_systems, format_count
from ffas_fast.jobs.reports.migrations import SCORE_DEFAULTS
from ffas_fast.jobs.reports.render import ReportTable, TableColumn
from ffas_fast.jobs.reports.report import Report
from ffas_fast.jobs.reports.tables import Overview, build_interval_column, build_value_column
from ffas_fast.jobs.scoring.ffas import (
    FFAS,
    RTFX,
    FfasColumn,
    convert_to_ffas,
    find_cleanest_condition,
    resample_jointly,
    resolve_weights,
)
from ffas_fast.jobs.scoring.inputs import TranscriptInputs, build_text_options, read_inputs
from ffas_fast.jobs.scoring.metrics import ERROR_KINDS, METRIC_BY_UNIT, count_error_kinds
from ffas_fast.text.normalisers import Normalizer
from ffas_fast.text.operations import Style
from ffas_fast.text.rates import compute_item_rates
from ffas_fast.text.tokeniser import Unit

_ROBUSTNESS = Metric("robustness", "Robustness", ".4f")


class ScoreReport(Report):
    """The result of `score`. Its items are the utterances of each condition in turn.

    Its `ffas` attribute is the score. The summary, which `ffas score --json` prints, has:

    - `ffas`, `ffas_interval`; `baseline`, the condition that robustness is measured against; `worst_condition`.
    - `conditions.NAME`: `wer`, `interval`, `cer`, `robustness`, `robustness_interval`, `word_errors`,
      `character_errors`, `words`, `missing`, `weight` and `format`. With times, also `rtfx`, `smooth_speed`, `duration`
      and `time`. If it is the only condition, also `substitutions`, `deletions` and `insertions`.
    - The four keys of speed over all conditions, if all have times. With `speed_weight`, `ffas_with_speed` is the
      harmonic mean with the overall smooth speed as one more term. Speed never changes `ffas` itself.
    - What was scored: `utterances`, `skipped`, `words`, `characters`, `reference_format` and `unit`.
    - `confidence`, and `resampled`: the `unit`, `count` and origin (`from`) of what the intervals resample. With under
      6 known speakers, it has their number as `holds_for_speakers`.

    An utterance with an empty reference has NaN for its own rate.
    """

    job = "score"
    _default_settings = SCORE_DEFAULTS

    def __init__(
        self,
        results: dict[str, Any],
        settings: dict[str, object],
        inputs: TranscriptInputs,
        comparison: Comparison,
        columns: dict[str, dict[str, MetricColumn]],
        breakdown: list[LabelResult],
    ) -> None:
        super().__init__(results, settings)
        self.ffas: float = results["ffas"]
        self._transcripts, self._comparison, self._columns = inputs, comparison, columns
        self._metric, self._breakdown = METRIC_BY_UNIT[results["unit"]], breakdown

    @cached_property
    def _ffas_text(self) -> str:
        interval = FFAS.format_interval(self._results["ffas_interval"])
        return f"FFAS is {self.ffas:.4f}" + f" ({self._comparison.interval_heading} {interval})" * bool(interval)

    def _build_overview(self) -> Overview:
        comparison, token_key = self._comparison, self._metric.token_key
        test_set = self._transcripts.describe(token_key, self._results[token_key])
        rows = self._results["conditions"]
        gated = [{"the system": SystemResult(FFAS, self.ffas)}]
        for metric in [*METRIC_BY_UNIT.values(), *[RTFX] * ("rtfx" in self._results)]:
            gated.append({name: SystemResult(metric, row[metric.name]) for name, row in rows.items()})
        overview = Overview(f"One system on {test_set}.", [comparison], comparison.verdict, breakdown=self._breakdown)
        overview = overview._replace(gate_comparisons=list(map(compare_systems, gated)))
        if len(rows) == 1:
            return overview
        scope = f"One system in {format_count(len(rows), 'conditions')}, on {test_set}."
        conclusion = f"{_describe_degradation(comparison, self._results['worst_condition'])}; {self._ffas_text}"
        return overview._replace(scope=scope, conclusion=conclusion, paper_notes=[f"{self._ffas_text}."])

    def _build_tables(self) -> list[ReportTable]:
        results, comparison, metric = self._results, self._comparison, self._metric
        rows, notes = list(results["conditions"].values()), []

        def build_column(key: str, heading: str, number_format: str) -> TableColumn:
            return TableColumn(heading, [format(row[key], number_format) if key in row else "" for row in rows])

        columns = [TableColumn("Condition" if len(rows) > 1 else "System", list(comparison.results), is_label=True)]
        columns += [build_value_column(comparison), build_interval_column(comparison)]
        columns += [build_column(kind, kind.capitalize(), ",") for kind in ERROR_KINDS if kind in rows[0]]
        columns += [build_column(name, name.upper(), ".2%") for name in self._columns if name != metric.name]
        if len(rows) > 1:
            intervals = [_ROBUSTNESS.format_interval(row["robustness_interval"]) for row in rows]
            columns.append(build_column("robustness", _ROBUSTNESS.title, _ROBUSTNESS.number_format))
            columns.append(TableColumn(comparison.interval_heading, intervals, in_paper=False))
            worst = results["worst_condition"]
            notes.append(
                f"FFAS {self.ffas:.4f}; worst condition: {worst}, {metric.title} {comparison.results[worst].value:.2%}"
            )
            notes.append(f"Robustness is against {results['baseline']}")
        if len({row["weight"] for row in rows}) > 1:
            columns.append(build_column("weight", "Weight", "g"))
        if any("rtfx" in row for row in rows):
            columns += [build_column("rtfx", "RTFx", ".2f"), build_column("smooth_speed", "Speed score", ".4f")]
        if "rtfx" in results and len(rows) > 1:
            notes.append(f"RTFx {results['rtfx']:.2f}; speed score {results['smooth_speed']:.4f}")
        if "ffas_with_speed" in results:
            notes.append(f"FFAS with speed {results['ffas_with_speed']:.4f}")
        return [
            ReportTable(columns, notes + self._transcripts.build_notes(metric.token_key, results[metric.token_key]))
        ]

    def _build_item_columns(self) -> dict[str, NDArray[Any]]:
        counts: dict[str, NDArray[Any]] = {}
        for metric in METRIC_BY_UNIT.values():
            columns: Any = self._columns[metric.name].values()
            edits = np.concatenate([column.numerators for column in columns])
            lengths = np.concatenate([column.denominators for column in columns])
            counts |= {
                metric.name: compute_item_rates(edits, lengths),
                metric.error_key: edits,
                metric.token_key: lengths,
            }
        return self._transcripts.build_item_columns("condition", counts)


def score(
    reference: Any,
    hypotheses: Any,
    *,
    weights: Any = None,
    speed_weight: float | None = None,
    unit: Unit = "word",
    style: Style = "jiwer",
    merge_compounds: bool = False,
    normalize: Normalizer = "spoken",
    delimiter: str | None = None,
    remove_delimiter: bool = False,
    groups: Any = None,
    group_column: str | None = None,
    group_pattern: str | None = None,
    by: Any = None,
    confidence: float = 0.95,
    replications: int | None = None,
    seed: int = 0,
    format: str | None = None,
    reference_format: str | None = None,
    id_column: Column = None,
    reference_column: Column = None,
    hypothesis_column: Column = None,
    missing: Missing = "error",
    join_lines: bool = False,
    encoding: str = "utf-8",
    threads: int | None = None,
) -> ScoreReport:
    """Score one system over conditions.

    Robustness is measured against the condition named near, anechoic or clean, or else against the first.

    Args:
        reference: The path of a file or directory, a sequence of utterances, or a mapping from id to
            utterance. pandas Series are joined by their labels.
        hypotheses: The same for each condition, by name, or for one condition alone. Utterances with ids
            are joined by id, and those without are paired by position.
        weights: The conditions' weights in the FFAS, in order or by name. None gives each a weight of 1.
        speed_weight: Also give `ffas_with_speed`, in which the smooth speed score has this weight.
        unit: "char" bases the intervals, robustness and FFAS on CER.
        groups: Resample whole groups, such as speakers, for the intervals. A label for each utterance in the
            reference's order, a mapping from id to label, or the path of a file such as Kaldi's utt2spk.
            None uses the speakers if at least 6 are known, and False resamples single utterances.
        group_column: Or take the labels from this column of the reference's file.
        group_pattern: Or find them in the ids with this regular expression, or with its first group.
        by: Also give a breakdown, with intervals, by these labels: a column of the reference's file, or any form that
            `groups` takes. It changes neither the resampling unit nor the tests.
        replications: None is 10,000, or 1,000 for 95% intervals over more than 50,000 utterances or groups.
        format: The files' format, such as "kaldi" or "lines". None works out each file's own.
        reference_format: The reference's format, if it differs.
        id_column: The name of the column or key that holds the ids, or its number from 1. `reference_column`
            and `hypothesis_column` do the same for the words.
        missing: For ids that a hypothesis lacks: "error" stops, "skip" scores the ids that all have, and "empty"
            counts their words as deleted.
        join_lines: Take each file as one utterance.

    The other options are those of `word_errors`, `cer` and `stats.Bootstrap`.

    A unique text index of a Series counts as ids, unless another input is a plain sequence. If a hypothesis has a
    `time` column, and it or the reference has `duration`, the report gives RTFx: total duration over total time.

    >>> report = score(["shut the door"], {"near": ["shut the door"], "far": ["shut a door"]})
    >>> round(report.ffas, 4), report.summary["worst_condition"]
    (0.8571, 'far')
    """
    input_options, options, bootstrap_options = build_text_options(locals())
    named = name_hypotheses(hypotheses, reference)
    condition_weights = resolve_weights(weights, list(named))
    if speed_weight is not None and not (isinstance(speed_weight, Real) and 0 <= speed_weight < np.inf):
        raise InputError(f"speed_weight is {speed_weight!r}, but must be a number, finite and not negative")
    settings = options.get_settings("normalize", "delimiter", "remove_delimiter")
    settings |= options.get_settings(*(name for name, value in SCORE_DEFAULTS.items() if vars(options)[name] != value))
    settings |= {} if weights is None else {"weights": condition_weights}
    settings |= {} if speed_weight is None else {"speed_weight": speed_weight}
    inputs = read_inputs(reference, named, input_options, options, bootstrap_options)
    labels = read_breakdown_labels(by, inputs.resampling.items)
    timings = {name: read_timing(hypothesis, inputs.reference) for name, hypothesis in inputs.hypotheses.items()}
    if speed_weight is not None and (untimed := [name for name in timings if timings[name] is None]):
        raise InputError(f"a speed term needs duration and time in every row, and {untimed[0]!r} lacks them")

    baseline = find_cleanest_condition(list(named))
    columns, error_kinds = _measure_conditions(inputs)
    inputs.require_tokens(columns["wer"][baseline].denominators)
    comparison = compare_systems(columns[METRIC_BY_UNIT[unit].name], inputs.resampling, baseline=baseline)
    rows = {
        name: _summarize_condition(name, comparison, columns)
        | {"missing": inputs.hypotheses[name].missing_count, "weight": weight, "format": inputs.hypotheses[name].format}
        | _summarize_speed([timings[name]])
        | error_kinds
        for name, weight in zip(named, condition_weights, strict=True)
    }
    # Not through ffas(), whose warning about percentages cannot apply to rates counted here.
    accuracies = [1 / (1 + result.value) for result in comparison.results.values()]
    ffas_interval = convert_to_ffas(comparison.results[baseline].interval)
    if len(rows) > 1:
        ffas_column = FfasColumn.from_conditions(list(comparison.columns.values()), condition_weights)
        ffas_interval = ffas_column.estimate(inputs.resampling.bootstrap).interval
    results: dict[str, Any] = {"ffas": ffas_harmonic(accuracies, condition_weights), "ffas_interval": ffas_interval}
    results |= _summarize_speed(list(timings.values()))
    if speed_weight is not None:
        terms = [*accuracies, results["smooth_speed"]]
        results["ffas_with_speed"] = ffas_harmonic(terms, [*condition_weights, speed_weight])
    worst_condition = max(rows, key=lambda name: comparison.results[name].value)
    results |= {"unit": unit, "baseline": baseline, "worst_condition": worst_condition, "conditions": rows}
    results |= {metric.token_key: columns[metric.name][baseline].totals[1] for metric in METRIC_BY_UNIT.values()}
    breakdown = compute_breakdown([comparison.columns], inputs.resampling, labels)
    report = ScoreReport(results | inputs.summary, settings | inputs.settings, inputs, comparison, columns, breakdown)
    return report.made_from(reference, *named.values(), groups, by)


def _measure_conditions(inputs: TranscriptInputs) -> tuple[dict[str, dict[str, MetricColumn]], dict[str, int]]:
    """The columns by metric and condition, and the totals of each kind of error if there is only one condition."""
    columns: dict[str, dict[str, MetricColumn]] = {}
    error_kinds = {}
    for unit, metric in METRIC_BY_UNIT.items():
        counts = None
        if len(inputs.pairs) == 1 and unit == inputs.options.unit:
            counts = count_error_kinds(inputs, *inputs.pairs)
            error_kinds = {kind: getattr(counts, kind).sum() for kind in ERROR_KINDS}
        columns[metric.name] = {name: metric.measure(inputs, name, counts) for name in inputs.pairs}
    return columns, error_kinds


def _summarize_condition(
    name: str, comparison: Comparison, columns: dict[str, dict[str, MetricColumn]]
) -> dict[str, Any]:
    assert comparison.resampling is not None and comparison.baseline is not None
    words, characters = columns["wer"][name], columns["cer"][name]
    result, baseline, robustness_interval = comparison.results[name], comparison.baseline, None
    if name != baseline:
        pair, bootstrap = [comparison.columns[baseline], comparison.columns[name]], comparison.resampling.bootstrap
        robustness_interval = resample_jointly(
            lambda rates: (1 + rates[:, 0]) / (1 + rates[:, 1]), pair, bootstrap
        ).interval
    return {
        "wer": words.value,
        "interval": result.interval,
        "cer": characters.value,
        "robustness": (1 + comparison.results[baseline].value) / (1 + result.value),
        "robustness_interval": robustness_interval,
        "word_errors": words.totals[0],
        "character_errors": characters.totals[0],
        "words": words.totals[1],
    }


def _summarize_speed(timings: list[Timing | None]) -> dict[str, float]:
    if None in timings:
        return {}
    duration, time = map(sum, zip(*filter(None, timings), strict=True))
    rtfx = duration / time
    return {"rtfx": rtfx, "smooth_speed": smooth_speed_from_rtf(rtfx), "duration": duration, "time": time}


def _describe_degradation(comparison: Comparison, worst: str) -> str:
    title, results, baseline = comparison.metric.title, comparison.results, str(comparison.baseline)
    if len({result.value for result in results.values()}) == 1:
        return f"{title} is {comparison.metric.format_value(results[baseline].value)} in every condition"
    if (test := comparison.get_test(worst, baseline)) is None:
        return f"{title} is highest in {baseline}, the baseline condition, at {results[baseline].format()}"
    evidence = "a difference that is not significant"
    if comparison.is_significant(test):
        evidence = f"a significant difference ({comparison.test_name})"
    elif comparison.has_too_few_units(test):
        evidence = f"but {comparison.describe_too_few_units(test)}"
    change = f"from {results[baseline].format()} in {baseline} to {results[worst].format()} in {worst}"
    return f"{title} goes {change}, the worst condition, {evidence}"
