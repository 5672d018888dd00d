"""How the audio was processed and what was detected in it, as data and as notes."""

import math
from collections import Counter, defaultdict
from typing import Any

import numpy as np

from ffas_fast.jobs.evaluation.checks import SystemDelay, format_sample_count
from ffas_fast.jobs.evaluation.items import PairingInfo
from ffas_fast.jobs.evaluation.summary import Evaluation


def build_diagnostics(
    evaluation: Evaluation, pairing: PairingInfo, aligned: dict[str, SystemDelay], asr_reference: str | None
) -> dict[str, Any]:
    trimmed, trim_notes = _summarize_trimming(evaluation)
    delays, delay_notes = _summarize_delays(evaluation)
    diagnostics: dict[str, Any] = {"trimmed": trimmed, "delays": delays, "unpaired": pairing.unpaired}
    diagnostics["aligned"] = {
        system: {"samples": delay.samples, "seconds": None if delay.samples is None else delay.delay.seconds}
        for system, delay in aligned.items()
    }
    notes = [*_build_source_notes(evaluation.settings.sources, pairing), *_build_rate_notes(evaluation)]
    notes += dict.fromkeys(metric.note for metric in evaluation.settings.metrics if metric.note)
    notes += [f"{system}: files were paired {rule}." for system, rule in pairing.rules.items()]
    notes += [f"{system}: {delay.description}, which was undone." for system, delay in aligned.items()]
    diagnostics["silent"], silence_notes = _find_silent_estimates(evaluation)
    notes += trim_notes + delay_notes + silence_notes
    notes += [
        f"{system}: estimates without a reference, left out: {len(unpaired_ids):,}, such as {unpaired_ids[0]}."
        for system, unpaired_ids in pairing.unpaired.items()
    ]
    if asr_reference is not None:
        diagnostics["asr_reference"] = asr_reference
        reference_name = (
            "the given transcripts" if asr_reference == "transcripts" else "the transcript of the clean audio"
        )
        notes.append(f"Error rates are pooled, and measured against {reference_name}.")
    return diagnostics | {"notes": notes}


def _build_source_notes(sources: int, pairing: PairingInfo) -> list[str]:
    if sources == 1:
        return []
    notes = [
        f"Each item is a mixture of {sources} sources, and scores their mean. "
        "Every metric uses the permutation with the best mean SI-SDR."
    ]
    if pairing.ignored_directories:
        notes.append(f"Directories beside the sources that were left out: {', '.join(pairing.ignored_directories)}.")
    return notes


def _build_rate_notes(evaluation: Evaluation) -> list[str]:
    settings, notes = evaluation.settings, []
    rates = sorted(set(evaluation.get_column("sample_rate").ravel().tolist()) - {0})
    if settings.resample is not None:
        notes.append(f"Audio at any other rate was resampled to {settings.resample} Hz.")
    if len(rates) > 1:
        notes.append(f"The means mix sample rates: {', '.join(map(str, rates))} Hz.")
    resampled = defaultdict(list)
    for rate in rates:
        for metric in settings.metrics:
            if rate not in metric.fixed_rates and rate > min(metric.fixed_rates, default=rate):
                resampled[rate, metric.get_working_rate(rate)].append(metric.title)
    return notes + [
        f"Audio at {rate} Hz was resampled to {lower} Hz for {', '.join(titles)}."
        for (rate, lower), titles in resampled.items()
    ]


def _summarize_trimming(evaluation: Evaluation) -> tuple[dict[str, Any], list[str]]:
    diagnostics, notes = {}, []
    for system, trimmed in zip(evaluation.systems, evaluation.get_column("trimmed"), strict=True):
        if count := np.count_nonzero(trimmed):
            diagnostics[system] = {"items": count, "most_samples": trimmed.max()}
            notes.append(
                f"{system}: {count:,} of {len(trimmed):,} pairs differed in length, by up to "
                f"{format_sample_count(trimmed.max())}; the end of the longer signal was trimmed."
            )
    return diagnostics, notes


def _summarize_delays(evaluation: Evaluation) -> tuple[dict[str, Any], list[str]]:
    """The delays that were left in the audio that was scored."""
    diagnostics: dict[str, Any] = {}
    notes: list[str] = []
    if not evaluation.settings.check_delay:
        return diagnostics, notes
    columns = evaluation.get_column("delay"), evaluation.get_column("delay_cost")
    for system, delays, costs in zip(evaluation.systems, *columns, strict=True):
        if count := np.count_nonzero(delays):
            [(modal_delay, _)] = Counter(delays[delays != 0].tolist()).most_common(1)
            example = int((delays == modal_delay).argmax())
            cost = f"{costs[example]:.1f} dB of" if math.isfinite(costs[example]) else "a perfect"
            diagnostics[system] = {"items": count, "usual_samples": modal_delay}
            notes.append(
                f"{system}: {count:,} of {len(delays):,} estimates are misaligned, most often "
                f"{format_sample_count(abs(modal_delay))} {'late' if modal_delay > 0 else 'early'}. "
                f"That delay costs item {evaluation.ids[example]} {cost} SI-SDR. They were scored with it."
            )
    return diagnostics, notes


def _find_silent_estimates(evaluation: Evaluation) -> tuple[dict[str, Any], list[str]]:
    columns = zip(evaluation.systems, evaluation.get_column("silent"), strict=True)
    ids = {
        system: [evaluation.ids[row] for row in np.flatnonzero(flags).tolist()]
        for system, flags in columns
        if flags.any()
    }
    return ids, [
        f"{system}: {len(keys):,} of {len(evaluation.ids):,} estimates are silent or not finite, e.g. {keys[0]}."
        " They score each metric's worst value, and where a metric has none the system has no mean."
        for system, keys in ids.items()
    ]
