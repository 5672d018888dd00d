"""`ffas score`."""

from pathlib import Path
from typing import Any

import click

from ffas_fast.cli import options, reporting


@click.command("score", short_help="WER, CER and FFAS of one system over conditions.")
@click.argument("reference", metavar="REF")
@click.argument("hypotheses", metavar="[NAME=]HYP...", nargs=-1, required=True, callback=options.parse_named_paths)
@options.weights_option
@click.option(
    "--speed-weight",
    type=float,
    metavar="W",
    help="Also give an FFAS with a speed term of this weight. Rows need duration and time.",
)
@options.error_options
@options.text_options
@click.option("--remove-delimiter", is_flag=True, help="Leave the gaps between words out of the CER.")
@options.group_options
@options.interval_options
@options.transcript_options
@options.threads_option
@reporting.require_option
@reporting.fail_if_worse_option
@reporting.report_options
def command(reference: str, hypotheses: dict[str, Path], as_json: bool, out: Path | None, **settings: Any) -> None:
    """Score one system's transcripts under each condition.

    Robustness is measured against the condition named near, anechoic or clean, or else against the first.
    REF and HYP are files in any format that --format lists, gzipped or not, or directories with a file for each
    recording.

    \b
    ffas score reference.tsv near=near.jsonl far=far.jsonl
    """
    from ffas_fast.jobs.scoring.score import score

    reporting.emit_report(score(reference, hypotheses, **settings), as_json, out)
