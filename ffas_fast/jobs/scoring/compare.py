"""Several systems on one test set: their errors, and whether they really differ."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ffas_fast.batch.threads import run_chunks
from ffas_fast.errors import InputError
from ffas_fast.io.options import Column, Missing
from ffas_fast.io.transcripts.reading import name_hypotheses
from ffas_fast.jobs.comparison.breakdown import compute_breakdown, read_breakdown_labels
from ffas_fast.jobs.comparison.group_means import compute_group_means
from ffas_fast.jobs.comparison.systems import compare_systems, format_count
from ffas_fast.jobs.reports.tables import Overview
from ffas_fast.jobs.scoring.compare_report import CompareReport
from ffas_fast.jobs.scoring.inputs import build_text_options, read_inputs
from ffas_fast.jobs.scoring.keyword_scores import measure_keywords, resolve_keywords
from ffas_fast.jobs.scoring.metrics import METRIC_BY_UNIT
from ffas_fast.jobs.scoring.system_errors import SystemErrors, describe_written_form_errors
from ffas_fast.text.normalisers import Normalizer
from ffas_fast.text.operations import Style
from ffas_fast.text.tokeniser import Unit

_MANY_SYSTEMS = 7


def compare(
    reference: Any,
    hypotheses: Any,
    *,
    baseline: str | None = None,
    unit: Unit = "word",
    style: Style = "jiwer",
    merge_compounds: bool = False,
    normalize: Normalizer = "spoken",
    delimiter: str | None = None,
    remove_delimiter: bool = False,
    worst: int = 3,
    keywords: Any = None,
    keyword_column: Column = None,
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
) -> CompareReport:
    """Compare systems on one test set, with intervals, paired tests and an analysis of their errors.

    Args:
        reference: A file's path, a sequence of utterances, or a mapping from id to utterance.
        hypotheses: The same for each system, by name, or for one system alone.
        baseline: Test each system against this one. None tests every pair.
        unit: "char" counts characters. The rate is then named `cer`.
        worst: How many of each system's worst utterances to list, and of those that got most worse.
        keywords: Also give the WER of these words and of the others. A file with a keyword on each line, what
            `keyword_errors` takes, or a mapping from id to that utterance's keywords.
        keyword_column: The reference's column that lists each utterance's keywords, by name or by number from 1.

    The other options are those of `score`, `word_errors` and `cer`.

    >>> report = compare(["shut the door"], {"old": ["shut a drawer"], "new": ["shut a door"]})
    >>> report.summary["systems"]["new"]["confusions"]
    [{'reference': 'the', 'hypothesis': 'a', 'count': 1}]
    >>> round(report.summary["differences"][0]["difference"], 3)
    -0.333
    """
    input_options, options, bootstrap_options = build_text_options(locals())
    if remove_delimiter and unit == "word":
        raise InputError("remove_delimiter changes how characters are counted, so it needs the unit char")
    if not isinstance(worst, int | np.integer) or worst < 0:
        raise InputError(f"worst must be a whole number, 0 or more, not {worst!r}")
    if keywords is not None and keyword_column is not None:
        raise InputError("give only one of `keywords` and `keyword_column`")
    has_keywords = keywords is not None or keyword_column is not None
    if has_keywords and unit == "char":
        raise InputError("keywords are scored as words, so they need the unit word")
    unit_setting = "merge_compounds" if unit == "word" else "remove_delimiter"
    settings = options.get_settings("unit", "normalize", "delimiter", "style", unit_setting) | {"baseline": baseline}
    named, metric = name_hypotheses(hypotheses, reference), METRIC_BY_UNIT[unit]
    inputs = read_inputs(reference, named, input_options, options, bootstrap_options)
    labels = read_breakdown_labels(by, inputs.resampling.items)
    errors = {name: SystemErrors(inputs, name) for name in named}
    columns, resampling = {name: system.column for name, system in errors.items()}, inputs.resampling
    # With many systems the tests take as long as the error analysis, and they release the GIL, so the two overlap.
    steps: list[Callable[[], Any]] = [
        lambda: {name: system.summarize(worst) for name, system in errors.items()},
        lambda: compare_systems(columns, resampling, baseline=None if baseline is None else str(baseline)),
    ]
    step_threads = resampling.bootstrap.threads if len(named) >= _MANY_SYSTEMS else 1
    analyses, comparison = run_chunks(operator.call, steps, step_threads)
    comparisons, means = [comparison], compute_group_means(comparison)

    systems = {
        name: {metric.name: result.value, "interval": result.interval, **analyses[name]}
        | {"missing": inputs.hypotheses[name].missing_count, "format": inputs.hypotheses[name].format}
        for name, result in comparison.results.items()
    }
    differences = [
        comparison.summarize_test(test) | {"worse": errors[test.system].list_worst(worst, errors[test.baseline])}
        for test in comparison.tests.values()
    ]
    group_rows = (
        zip(means.names, means.sizes, means.denominators[:, 0], means.values.tolist(), strict=True) if means else ()
    )
    group_summaries = [
        {
            "name": name,
            "utterances": size,
            metric.token_key: int(length),
            metric.name: dict(zip(named, rates, strict=True)),
        }
        for name, size, length, rates in group_rows
    ]
    token_count = next(iter(columns.values())).totals[1]
    results: dict[str, Any] = {"systems": systems, "differences": differences, "groups": group_summaries}
    results |= {metric.token_key: token_count, **inputs.summary}
    results["notes"] = describe_written_form_errors(errors) if unit == "word" and normalize != "english" else []
    if has_keywords:
        keyword_lists = resolve_keywords(keywords, keyword_column, resampling.items)
        parts, results["keywords"] = measure_keywords(inputs, keyword_lists, normalize)
        for part, by_system in parts.items():
            comparisons.append(compare_systems(by_system, resampling, pairs=()))
            for name, result in comparisons[-1].results.items():
                systems[name] |= {f"{part}_wer": result.value, f"{part}_interval": result.interval}
                systems[name][f"{part}_errors"] = by_system[name].numerators.sum()
    scope = f"{format_count(len(systems), 'systems')} on {inputs.describe(metric.token_key, token_count)}."
    breakdown = compute_breakdown([item.columns for item in comparisons], resampling, labels)
    overview = Overview(scope, comparisons, comparison.verdict, [means] if means else [], breakdown=breakdown)
    report = CompareReport(results, settings | inputs.settings, overview, inputs, errors)
    return report.made_from(reference, *named.values(), groups, by, keywords)
