"""Models ranked by FFAS, with the Pareto front of WER against speed."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from ffas_fast.errors import InputError, InputTypeError
from ffas_fast.io.files import FilePath
from ffas_fast.jobs.comparison.breakdown import read_breakdown_labels
from ffas_fast.jobs.comparison.resampling import BootstrapOptions, ItemSet, Resampling, build_options, plan_resampling
from ffas_fast.jobs.ranking.ranking import ModelResult, rank_models, validate_conditions
from ffas_fast.jobs.ranking.report import LeaderboardReport
from ffas_fast.jobs.ranking.score_results import UtteranceCounts, build_model_result, load_all_counts, select_conditions
from ffas_fast.jobs.ranking.wer_tables import read_wer_table
from ffas_fast.jobs.reports.loading import load_summary
from ffas_fast.jobs.reports.migrations import could_have_speakers, describe_unhashed_normaliser
from ffas_fast.jobs.reports.redaction import redact_paths
from ffas_fast.jobs.scoring.ffas import resolve_weights


def leaderboard(
    models: Any,
    *,
    conditions: Sequence[str] | None = None,
    weights: Any = None,
    unit: Literal["percent", "fraction"] | None = None,
    groups: FilePath | Mapping[str, Any] | Literal[False] | None = None,
    group_pattern: str | None = None,
    by: Any = None,
    encoding: str = "utf-8",
) -> LeaderboardReport:
    """Rank models by FFAS, and mark those on the Pareto front of mean WER against RTFx.

    Reports of `score`, and the directories in which they were saved, have per-utterance counts. Those give intervals,
    paired tests, and a mark on neighbours that cannot be told apart.

    Args:
        models: The path of a CSV or TSV table with a row for each model, or a mapping from each model's name
            to its result of `score`: the report, its summary, or the path where it was saved.
        conditions: The columns or conditions to rank on. None means all the conditions of `score` results,
            or the four of the FFASR leaderboard's table.
        weights: The conditions' weights, in order or by name. None keeps those given to `score`, or else 1.
        unit: Of a table's WERs. Needed only if no % marks them.
        groups: As in `score`, by id, and so are `group_pattern` and `by`.
            None keeps the groups that `score` resampled.

    Ties share a rank, and `weights` applies to the FFAS and the mean WER. A model is on the Pareto front if it has an
    RTFx, and no other is as good in both that and mean WER, and better in one.

    A saved result's counts come from the `ffas-score.csv` beside its JSON. A result without them, or for other ids, is
    ranked but not tested. The tests use the bootstrap settings of the result with the highest confidence. A draw takes
    an utterance, or a speaker, with all its conditions. Up to 10 models, every pair is tested; with more, only
    neighbours are.

    >>> from ffas_fast import score
    >>> results = {"old": score(["lights off"], ["light of"]), "new": score(["lights off"], ["lights of"])}
    >>> leaderboard(results)["name"].tolist()
    ['new', 'old']
    """
    options, conditions = build_options(BootstrapOptions, locals()), validate_conditions(conditions)
    if unit not in (None, "percent", "fraction"):
        raise InputError(f'unit must be "percent", "fraction" or None, not {unit!r}')
    if not isinstance(groups, str | os.PathLike | Mapping | None) and groups is not False:
        raise InputTypeError(f"groups must be a path or map each id to its group, not be a {type(groups).__name__}")
    if isinstance(models, str | os.PathLike):
        results = read_wer_table(models, conditions, unit, encoding)
        weights = resolve_weights(weights, list(next(iter(results.values())).conditions))
        return _build_report(results, weights, "word", _plan_resampling({}, {}, options, encoding), [], by).made_from(
            models
        )
    if not isinstance(models, Mapping) or not models:
        raise InputTypeError("models must be a table's path, or map at least one name to a result of score")
    if unit == "percent":
        raise InputError("results of score hold fractions, but the unit was given as percent")
    sources = {str(name): source for name, source in models.items()}
    summaries = {name: load_summary(name, source, ["score"], encoding) for name, source in sources.items()}
    first = next(iter(summaries.values()))
    try:
        conditions = select_conditions(summaries, conditions)
        weights = resolve_weights(_get_saved_weights(summaries, conditions) if weights is None else weights, conditions)
        counts, notes = load_all_counts(sources, summaries)
        results = {name: build_model_result(summaries[name], counts.get(name), conditions, weights) for name in sources}
        resampling = _plan_resampling(counts, summaries, options, encoding)
    except (InputError, InputTypeError):
        raise
    except (AttributeError, LookupError, TypeError, ValueError, ZeroDivisionError) as error:
        raise InputError(f"one of {list(sources)} is not as ffas score wrote it: {error}") from None
    report = _build_report(results, weights, first["unit"], resampling, describe_unhashed_normaliser(first) + notes, by)
    return report.made_from(*sources.values(), groups, by)


def _build_report(
    models: dict[str, ModelResult],
    weights: list[float],
    unit: str,
    resampling: Resampling | None,
    notes: list[str],
    by: Any,
) -> LeaderboardReport:
    conditions, failures = list(next(iter(models.values())).conditions), []
    for name, model in list(models.items()):
        if absent := [key for key, column in model.conditions.items() if math.isnan(column.value)]:
            failures.append({"name": name, "reason": f"no WER for {absent[0]}"})
            del models[name]
    if not models:
        raise InputError(f"no model has a WER for each of {conditions}")
    if by is not None and resampling is None:
        raise InputError("`by` needs per-utterance counts; give the directories that ffas score --out saved")
    ranking = rank_models(
        models, weights, unit, resampling, read_breakdown_labels(by, resampling.items) if resampling else None
    )
    return LeaderboardReport(
        ranking, {"conditions": conditions, "weights": weights}, failures, list(map(redact_paths, notes))
    )


def _get_saved_weights(summaries: Mapping[str, Any], conditions: list[str]) -> list[float]:
    weights, *others = ([item["conditions"][key].get("weight", 1) for key in conditions] for item in summaries.values())
    if any(other != weights for other in others):
        raise InputError("the models were scored with different weights; choose one set with `weights`")
    return weights


def _plan_resampling(
    counts: Mapping[str, UtteranceCounts], summaries: Mapping[str, Any], options: BootstrapOptions, encoding: str
) -> Resampling | None:
    """For the per-utterance counts, if there are any, with the settings of the result with the highest confidence."""
    if not counts:
        if options.groups not in (None, False) or options.group_pattern is not None:
            raise InputError("groups need per-utterance counts; give the directories that ffas score --out saved")
        return None
    ids, summaries = next(iter(counts.values())).ids, {name: summaries[name] for name in counts}
    settings = max((summary["settings"] for summary in summaries.values()), key=lambda item: item["confidence"])
    options = replace(options, **{key: settings[key] for key in ("confidence", "replications", "seed")})
    items = ItemSet("utterances", "the results", len(ids), ids, encoding=encoding)
    if options.groups is not None or options.group_pattern is not None:
        return plan_resampling(items, options)
    if saved := [item.groups for item in counts.values() if item.groups]:
        if any(not len({*saved[0]}) == len({*other}) == len({*zip(saved[0], other, strict=True)}) for other in saved):
            raise InputError("the models were scored with different groups; choose with `groups`, or groups=False")
        return plan_resampling(items, replace(options, groups=saved[0]))
    detected = plan_resampling(items, options)
    speaker_count = detected.unit_count if detected.groups else detected.fixed_speaker_count
    if speaker_count and all(could_have_speakers(summary, speaker_count, len(ids)) for summary in summaries.values()):
        return detected
    fixed_count = max(summary.get("resampled", {}).get("holds_for_speakers", 0) for summary in summaries.values())
    return plan_resampling(items, replace(options, groups=False))._replace(fixed_speaker_count=fixed_count)
