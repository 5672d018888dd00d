"""How a command prints and saves its report."""

import atexit
import functools
import os
import shutil
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ffas_fast.cli.messages import replace_parameters_with_flags
from ffas_fast.jobs.reports.render import escape_control_characters

if TYPE_CHECKING:
    from ffas_fast.io.output import Output
    from ffas_fast.jobs.reports.report import Report

_GATE_FAILED = 3
_MAX_FAILURES_PRINTED = 10


def _store_gate(ctx: click.Context, param: click.Parameter, value: Any) -> None:
    if value and param.name == "require":
        from ffas_fast.jobs.comparison.gates import parse_requirement

        list(map(parse_requirement, value))  # validates them before any work
    if value:
        ctx.meta.setdefault("gates", {})[param.name] = value


require_option = click.option(
    "--require",
    metavar='"METRIC<=VALUE"',
    multiple=True,
    expose_value=False,
    callback=_store_gate,
    help="Exit with status 3 unless every system meets this limit, with <= or >=. Rates are fractions, or end in %.",
)
fail_if_worse_option = click.option(
    "--fail-if-worse",
    is_flag=True,
    expose_value=False,
    callback=_store_gate,
    help="Exit with status 3 if a system is significantly worse than the baseline, by default the first.",
)
overwrite_option = click.option(
    "--overwrite",
    is_flag=True,
    help="Replace output that was edited, is not this command's, or is fuller. Inputs are never replaced.",
)


def report_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add --json, --out and --overwrite, and stop before the command starts if its report could not be saved.

    The command gets `as_json` and `out`, to pass to `emit_report`.
    """

    @click.option("--json", "as_json", is_flag=True, help="Print JSON alone, with rates as fractions.")
    @click.option(
        "--out",
        type=click.Path(file_okay=False, path_type=Path),
        metavar="DIR",
        help="Also save the report as JSON, per-item CSV, Markdown, LaTeX and HTML.",
    )
    @overwrite_option
    @functools.wraps(command)
    def run_command(overwrite: bool, **arguments: Any) -> None:
        if arguments["out"] is not None:
            build_command_output(str(click.get_current_context().command.name)).check()
        with ExitStack() as stack:
            if arguments["as_json"]:
                stack.enter_context(_divert_stdout())
            click.get_current_context().meta["stdout_diversion"] = stack
            command(**arguments)

    return run_command


@contextmanager
def _divert_stdout() -> Iterator[None]:
    """Send to stderr what models and users' functions print, from Python, C or a child process."""
    with ExitStack() as stack:
        with suppress(OSError):  # a descriptor may be closed
            stack.callback(os.close, original := os.dup(1))
            os.dup2(2, 1)
            stack.callback(os.dup2, original, 1)
            stack.callback(sys.stdout.flush)
        if sys.stdout is sys.__stdout__:
            stack.callback(atexit.register, _divert_stdout_at_exit)  # registered last, so that it runs first
        stack.enter_context(redirect_stdout(sys.stderr))
        yield


def _divert_stdout_at_exit() -> None:
    """C's buffers are flushed, and users' exit hooks run, after the JSON has been printed."""
    with suppress(OSError, ValueError):
        sys.stdout.flush()
        os.dup2(2, 1)


def print_result(text: str) -> None:
    """Print to the real stdout, even under --json."""
    click.get_current_context().meta.get("stdout_diversion", ExitStack()).close()
    click.echo(text)


def build_command_output(job: str, files: Collection[str] = ()) -> "Output":
    """A job's report, or other files, in the running command's --out."""
    from ffas_fast.jobs.reports.saving import build_report_output

    arguments = click.get_current_context().params
    return build_report_output(arguments["out"], job, _list_input_paths(), arguments["overwrite"], files)


def emit_report(report: "Report", as_json: bool, out: Path | None) -> None:
    """Print and save a report. Exit with status 3 if a gate failed, or else 1 if some items failed."""
    ctx = click.get_current_context()
    for failure in report.failures:
        failure["reason"] = replace_parameters_with_flags(failure["reason"], ctx.command)
    # click drops the colours unless stdout is a terminal.
    colour, width = not os.environ.get("NO_COLOR"), shutil.get_terminal_size((100, 24)).columns
    try:
        reasons = report.check_gates(**ctx.meta["gates"]) if "gates" in ctx.meta else []
        print_result(report.to_json() if as_json else report.to_text(colour=colour, width=width))
    finally:  # neither an invalid gate nor a closed or full stdout may cost the saved report
        if out is not None:
            save_report(report, out)
    for failure in report.failures[:_MAX_FAILURES_PRINTED] if as_json else ():  # the JSON omits exceptions' text
        click.echo(escape_control_characters(f"Failed: {failure['reason']}"), err=True)
    for reason in reasons:
        click.echo(escape_control_characters(f"Gate failed: {reason}."), err=True)
    # Freeing millions of transcripts one by one would only delay the exit. A cycle leaves that to the collector.
    cycle: list[object] = [report]
    cycle.append(cycle)
    if reasons or report.failures:
        ctx.exit(_GATE_FAILED if reasons else 1)


def save_report(report: "Report", out: Path) -> None:
    report.made_from(*_list_input_paths()).save(out, overwrite=click.get_current_context().params["overwrite"])


def _list_input_paths() -> list[str | Path]:
    """Every argument of the running command that may be a path, so that no command has to list its own."""
    values: list[object] = []
    for value in click.get_current_context().params.values():
        values += value.values() if isinstance(value, dict) else value if isinstance(value, tuple) else [value]
    return [value for value in values if isinstance(value, str | Path)]
