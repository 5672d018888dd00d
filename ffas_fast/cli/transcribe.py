"""`ffas transcribe`."""

from pathlib import Path
from typing import Any, Literal

import click

from ffas_fast.cli import options, reporting
from ffas_fast.cli.channel import channel_option
from ffas_fast.cli.interrupts import cluster_option, manage_long_run
from ffas_fast.cli.model import batch_option, model_options
from ffas_fast.jobs.reports.render import escape_control_characters


@click.command("transcribe", short_help="Transcripts and inference times from any speech model.")
@click.argument("audio", metavar="AUDIO")
@click.option(
    "-o",
    "--out",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="OUT.jsonl",
    help="Gets rows of id, audio_filepath, duration, time and pred_text.",
)
@reporting.overwrite_option
@model_options
@batch_option
@click.option("--condition", metavar="NAME", help="Take only this condition's rows of a manifest from simulate.")
@click.option(
    "--ids",
    type=click.Choice(["auto", "name", "path"]),
    default="auto",
    show_default=True,
    help="Ids in nested directories. auto takes the file's name, or its relative path if names repeat.",
)
@channel_option
@options.encoding_option
@cluster_option
def command(
    audio: str,
    out: Path,
    overwrite: bool,
    ids: Literal["auto", "name", "path"],
    condition: str | None,
    encoding: str,
    cluster: str | None,
    **settings: Any,
) -> None:
    """Transcribe a directory, a file, a wav.scp or a manifest. `ffas score` reads the output, RTFx included.

    Rows are saved incrementally in OUT.jsonl.journal, and a rerun does only what is left.

    \b
    ffas transcribe scenes/near -o near.jsonl
    ffas transcribe scenes/manifest.jsonl --condition low_snr --model openai/whisper-tiny -o far.jsonl
    """
    with manage_long_run(cluster) as client:
        from ffas_fast.jobs.transcribe import Settings, transcribe

        totals = transcribe(
            audio,
            out,
            Settings(**settings),
            ids=ids,
            condition=condition,
            encoding=encoding,
            overwrite=overwrite,
            client=client,
            progress=True,
        )
    for failure in totals.failures:
        click.echo(escape_control_characters(f"Failed: {failure['id']}: {failure['reason']}"), err=True)
    speed = f"; RTFx {totals.duration / totals.time:.2f} on {totals.device}" if totals.time else ""
    failed = f"; failed: {len(totals.failures):,}" if totals.failures else ""
    click.echo(
        escape_control_characters(f"{out}: files: {totals.files:,}{failed}; seconds: {totals.duration:,.1f}{speed}")
    )
    if totals.reused:
        click.echo(escape_control_characters(f"Rows and times taken from {out}.journal: {totals.reused:,}"))
    click.echo(escape_control_characters(totals.signature))
    if totals.failures:
        click.get_current_context().exit(1)
