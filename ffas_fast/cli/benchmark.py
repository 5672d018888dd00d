"""`ffas benchmark`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from ffas_fast.cli import leaderboard, options, reporting
from ffas_fast.cli.channel import channel_option
from ffas_fast.cli.interrupts import cluster_option, manage_long_run
from ffas_fast.cli.model import batch_option, inference_options


def _parse_models(ctx: click.Context, param: click.Parameter, values: Sequence[str]) -> dict[str, str]:
    named: dict[str, str] = {}
    # A report holds no absolute path, so such models are named from their common parent.
    parents = [Path(value).parent for value in values if Path(value).is_absolute()]
    for value in values:
        # A checkpoint's directory may hold "=", as in lr=0.1.
        is_unnamed = "=" not in value or os.path.isdir(value)  # noqa: PTH112 (Path raises on a long name)
        name, model = (value, value) if is_unnamed else value.split("=", 1)
        if is_unnamed and Path(value).is_absolute():
            name = os.path.relpath(value, os.path.commonpath(parents))
        if not name or not model:
            raise click.BadParameter(f"{value!r} is not like MODEL or NAME=MODEL")
        if name in named:
            raise click.BadParameter(f"two models are named {name!r}; name each as NAME=MODEL")
        named[name] = os.path.expanduser(model)  # noqa: PTH111 (Path would drop a leading "./")
    return named


@click.command("benchmark", short_help="Run speech models on scenes, and rank them with paired tests.")
@click.argument("scenes", metavar="SCENES")
@click.option("--transcripts", required=True, metavar="REF", help="The true text. It may cover more ids than SCENES.")
@click.option(
    "--model",
    "models",
    required=True,
    multiple=True,
    metavar="[NAME=]MODEL",
    callback=_parse_models,
    help="A name on huggingface.co, a directory or MODULE:FUNCTION. Repeat it for each model.",
)
@inference_options
@batch_option
@channel_option
@leaderboard.conditions_option
@options.weights_option
@options.error_options
@options.build_text_options("auto", " auto is english for English, and otherwise spoken.")
@options.group_options
@options.interval_options
@options.transcript_options
@options.threads_option
@cluster_option
@reporting.require_option
@reporting.fail_if_worse_option
@reporting.report_options
def command(
    scenes: str, models: dict[str, str], as_json: bool, out: Path | None, cluster: str | None, **settings: Any
) -> None:
    """Transcribe the same scenes with each model, and rank the models by FFAS.

    SCENES is the output of `ffas simulate`, or any directory with a directory of audio for each condition.
    With --out, the transcripts and plots are saved too, and a rerun does only what is left.
    Without --language, Whisper detects one language for the run on the cleanest condition.

    \b
    ffas benchmark scenes --transcripts reference.tsv --out results \\
        --model openai/whisper-tiny --model facebook/wav2vec2-base-960h
    """
    with manage_long_run(cluster) as client:
        from ffas_fast.jobs.benchmarking.benchmark import benchmark
        from ffas_fast.jobs.reports.saving import FIGURES

        if out is not None:
            reporting.build_command_output("benchmark", FIGURES).check()
        overwrite = click.get_current_context().params["overwrite"]
        report = benchmark(scenes, models, out=out, overwrite=overwrite, client=client, progress=True, **settings)
        leaderboard.emit_report_with_plots(report, as_json, out)
