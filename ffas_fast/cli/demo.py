"""`ffas demo`."""

import json
import shlex
from pathlib import Path

import click

from ffas_fast.cli import reporting


@click.command("demo")
@click.option("--live", is_flag=True, help="Transcribe the audio now. Needs the asr extra.")
@reporting.report_options
def command(live: bool, as_json: bool, out: Path | None) -> None:
    """Score the small sample that comes with the package."""
    from ffas_fast.jobs.demo import METRICS, SAMPLE, score_audio, score_transcripts
    from ffas_fast.jobs.simulation.simulate import CONDITIONS

    if out is not None:
        for job in ("score", "audio"):
            reporting.build_command_output(job).check()
    text, origin = score_transcripts(live=live)
    if not as_json:
        click.echo("A synthetic voice, dry and in simulated rooms with noise.")
        click.echo(f"Transcripts: {origin}.\n")
        click.echo(f"$ cd {shlex.quote(str(SAMPLE))}")
        click.echo(f"$ ffas score reference.tsv {' '.join(f'{name}.jsonl' for name in CONDITIONS)}\n")
        click.echo(f"{text}\n")
        click.echo(f"$ ffas audio {' '.join(CONDITIONS)} --metrics {','.join(METRICS)}\n")
    audio = score_audio()
    if as_json:
        reporting.print_result(json.dumps(text.summary | {"transcripts": origin, "audio": audio.summary}, indent=2))
    else:
        click.echo(str(audio))
    if out is not None:
        reporting.save_report(text, out)
        reporting.save_report(audio, out)
    if audio.failures:
        click.get_current_context().exit(1)
