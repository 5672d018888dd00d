"""`ffas leaderboard`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ffas_fast.cli import options, reporting
from ffas_fast.errors import MissingExtraError

if TYPE_CHECKING:
    from ffas_fast.jobs.ranking.report import LeaderboardReport

conditions_option = click.option(
    "--conditions",
    metavar="A,B,...",
    callback=lambda ctx, param, value: None if value is None else list(map(str.strip, value.split(","))),
    help="The conditions to rank on.",
)


@click.command("leaderboard", short_help="Rank models by FFAS, and plot WER against speed.")
@click.argument(
    "sources", metavar="TABLE | [NAME=]RESULT...", nargs=-1, required=True, callback=options.parse_named_paths
)
@conditions_option
@options.weights_option
@click.option("--unit", type=click.Choice(["percent", "fraction"]), help="Of a table's WERs, if it has no %.")
@options.id_group_options
@options.encoding_option
@reporting.require_option
@reporting.fail_if_worse_option
@reporting.report_options
def command(sources: dict[str, Path], as_json: bool, out: Path | None, **settings: Any) -> None:
    """Rank a CSV table of WERs, or results saved by `ffas score`. --out also saves the plots.

    Directories from `ffas score --out` also give intervals and paired tests.

    \b
    ffas leaderboard table.csv --conditions near,far --unit percent
    ffas leaderboard small=results/small large=results/large --out board
    """
    from ffas_fast.jobs.ranking.leaderboard import leaderboard

    first, *others = sources.values()
    is_table = not others and first.suffix.lower() != ".json" and not first.is_dir()
    emit_report_with_plots(leaderboard(first if is_table else sources, **settings), as_json, out)


def emit_report_with_plots(report: "LeaderboardReport", as_json: bool, out: Path | None) -> None:
    from ffas_fast.jobs.reports.saving import FIGURES

    if out is not None:
        figures = reporting.build_command_output(report.job, FIGURES)
        try:
            report.save_plots(out, overwrite=figures.overwrite)
        except MissingExtraError as error:
            with figures.stage_files():
                pass  # an empty set replaces the earlier plots, which would not match the new report
            click.echo(f"No plots were saved. {error}", err=True)
    reporting.emit_report(report, as_json, out)
