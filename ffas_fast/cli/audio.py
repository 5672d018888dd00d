"""`ffas audio`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ffas_fast.cli import options, reporting
from ffas_fast.cli.channel import channel_option
from ffas_fast.cli.interrupts import cluster_option, manage_long_run
from ffas_fast.cli.model import model_options, pop_explicit_options
from ffas_fast.errors import InputError
from ffas_fast.jobs.evaluation.metrics import (
    DEFAULT,
    DEFAULT_FOR_SEPARATION,
    DEFAULT_WITHOUT_REFERENCE,
    METRICS,
    PRESETS,
    resolve_metrics,
)

if TYPE_CHECKING:
    from ffas_fast.jobs.reports.report import Report


@click.command("audio", short_help="Signal metrics of systems over audio files or directories.")
@click.argument("inputs", metavar="REF [NAME=]EST...", nargs=-1, required=True)
@click.option(
    "--metrics",
    metavar="A,B,...",
    multiple=True,
    help=f"Any of {', '.join(METRICS)}.  [default: {','.join(DEFAULT)}; "
    f"for a separation set, {','.join(DEFAULT_FOR_SEPARATION)}; "
    f"with --no-reference, {','.join(DEFAULT_WITHOUT_REFERENCE)}]",
)
@click.option(
    "--preset",
    type=click.Choice(list(PRESETS)),
    metavar="NAME",
    help=" ".join(f"{name}: {', '.join(members)}." for name, members in PRESETS.items()),
)
@click.option("--no-reference", is_flag=True, help="There is no REF: every argument is a system.")
@click.option("--mixture", metavar="DIR", help="The unprocessed audio, for si_sdri and sdri.  [default: REF/mix]")
@click.option("--id-pattern", metavar="REGEX", help="Pair files by what this finds in their ids, as 'fileid_(\\d+)'.")
@click.option(
    "--align/--no-align",
    default=None,
    help="Undo each system's delay, or score the audio as it is.  [default: stop if there is one]",
)
@click.option("--baseline", metavar="NAME", help="The system to compare with.  [default: the first]")
@options.id_group_options
@click.option(
    "--worst",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
    help="List each system's N worst files by the first metric, and those that fell most against the baseline.",
)
@click.option(
    "--embed-audio", is_flag=True, help="Put players for the worst files, and so recordings, in the HTML page."
)
@channel_option
@click.option("--resample", type=int, metavar="HZ", help="Bring all audio to this rate first.")
@click.option(
    "--max-trim",
    type=float,
    default=32,
    show_default=True,
    metavar="MS",
    help="The largest difference in length to trim off a pair's end. inf allows any.",
)
@click.option("--zero-mean", is_flag=True, help="Subtract each signal's mean before the ratios.")
@click.option("--transcripts", metavar="FILE", help="True text for WER and CER.  [default: REF transcribed]")
@click.option("--format", metavar="FORMAT", help="That of --transcripts.  [default: worked out]")
@options.text_options
@model_options
@options.encoding_option
@options.threads_option
@cluster_option
@reporting.require_option
@reporting.fail_if_worse_option
@reporting.report_options
def command(
    inputs: tuple[str, ...],
    metrics: tuple[str, ...],
    preset: str | None,
    no_reference: bool,
    as_json: bool,
    out: Path | None,
    cluster: str | None,
    **settings: Any,
) -> None:
    """Score each system's audio against the clean reference.

    REF and EST are directories, files or wav.scp lists. Files pair by relative path without extension.
    Directories s1, s2, ... that hold the same names are a separation set.
    With --out, results are saved as they come, and a rerun does only what is left.

    \b
    ffas audio clean noisy enhanced --preset voicebank
    ffas audio --no-reference recorded dereverberated
    """
    reference, systems = (None, inputs) if no_reference else (inputs[0], inputs[1:])
    if not systems:
        raise click.UsageError("Give REF and at least one EST, or pass --no-reference.")
    estimates = options.parse_named_paths(None, None, systems)
    with manage_long_run(cluster) as client:
        settings |= {"client": client, "journal": out and out / "ffas-audio.journal"}
        report = _run_evaluation(reference, estimates, [preset, *metrics] if preset else metrics, settings)
        reporting.emit_report(report, as_json, out)


def _run_evaluation(
    reference: str | None, estimates: dict[str, Path], metric_names: Sequence[str], settings: dict[str, Any]
) -> "Report":
    from ffas_fast.jobs.evaluation.evaluate import evaluate
    from ffas_fast.jobs.evaluation.items import Systems
    from ffas_fast.jobs.evaluation.recognition import ModelChoice

    names = ",".join(metric_names) if metric_names else None
    recognises = names is not None and any(metric.error_rate for metric in resolve_metrics(names))
    if model := pop_explicit_options(settings):
        if "model" not in model and not settings["transcripts"] and not recognises:
            raise InputError(f"--{next(iter(model))} is for recognition; add asr_wer or asr_cer to --metrics")
        settings["transcriber"] = ModelChoice(model)
    return evaluate(reference, Systems(estimates), metrics=names, progress=True, **settings)
