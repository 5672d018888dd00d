"""`ffas compare`."""

from pathlib import Path
from typing import Any

import click

from ffas_fast.cli import options, reporting


@click.command("compare", short_help="Several systems on one test set: intervals, tests and errors.")
@click.argument("reference", metavar="REF")
@click.argument("hypotheses", metavar="[NAME=]HYP...", nargs=-1, required=True, callback=options.parse_named_paths)
@click.option("--baseline", metavar="NAME", help="Test each system against this one.  [default: every pair]")
@options.error_options
@options.text_options
@click.option("--remove-delimiter", is_flag=True, help="With --unit char, leave out the gaps between words.")
@click.option(
    "--worst",
    type=click.IntRange(min=0),
    default=3,
    show_default=True,
    metavar="N",
    help="How many of each system's worst utterances to show, and of those that got most worse.",
)
@click.option("--keywords", metavar="FILE", help="Also give the WER of these words or phrases, one on each line.")
@click.option("--keyword-column", metavar="COLUMN", help="The same, from REF's column of each utterance's keywords.")
@options.group_options
@options.interval_options
@options.transcript_options
@options.threads_option
@reporting.require_option
@reporting.fail_if_worse_option
@reporting.report_options
def command(reference: str, hypotheses: dict[str, Path], as_json: bool, out: Path | None, **settings: Any) -> None:
    """Compare systems' transcripts of one test set. Files are read as by `ffas score`.

    \b
    ffas compare reference.tsv old=old.jsonl new=new.jsonl --groups utt2spk
    """
    from ffas_fast.jobs.scoring.compare import compare

    reporting.emit_report(compare(reference, hypotheses, **settings), as_json, out)
