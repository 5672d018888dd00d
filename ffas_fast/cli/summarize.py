"""`ffas summarize`."""

from pathlib import Path
from typing import Any

import click

from ffas_fast.cli import options, reporting


@click.command("summarize", short_help="One table of systems by test sets, from saved reports.")
@click.argument("reports", metavar="[NAME=]DIR...", nargs=-1, required=True, callback=options.parse_named_paths)
@click.option("--metric", metavar="NAME", help="The metric to tabulate.  [default: WER, CER or the first audio metric]")
@options.encoding_option
@reporting.require_option
@reporting.report_options
def command(reports: dict[str, Path], as_json: bool, out: Path | None, **settings: Any) -> None:
    """Tabulate the systems of several saved reports, one for each test set, with a macro average.

    Each DIR is the --out of compare, audio, score, benchmark or leaderboard.

    \b
    ffas summarize clean=results/test-clean other=results/test-other --out table
    """
    from ffas_fast.jobs.summarize import summarize_reports

    reporting.emit_report(summarize_reports(reports, **settings), as_json, out)
