"""`ffas warmup`."""

import sys

import click


@click.command("warmup", short_help="Compile every kernel ahead of time.")
def command() -> None:
    """Compile every kernel and keep it on disk, so that no later run waits for the compiler."""
    from ffas_fast.jobs.warmup import STEPS

    for name, step in STEPS.items():
        if sys.stderr.isatty():
            click.echo(f"Compiling {name}", err=True)
        step()
    click.echo(f"Ready: {', '.join(STEPS)}.")
