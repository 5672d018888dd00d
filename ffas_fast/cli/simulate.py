"""`ffas simulate`."""

from pathlib import Path
from typing import Any

import click

from ffas_fast.cli import options, reporting
from ffas_fast.cli.channel import channel_option


@click.command("simulate", short_help="Far-field conditions from your own recordings.")
@click.argument("speech", metavar="SPEECH")
@click.option("--rirs", required=True, metavar="DIR", help="Room impulse responses.")
@click.option("--noise", required=True, metavar="DIR", help="Noise recordings.")
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Gets near/, high_snr/, mid_snr/, low_snr/ and manifest.jsonl.",
)
@reporting.overwrite_option
@click.option(
    "--seed",
    type=click.IntRange(min=0),
    default=0,
    show_default=True,
    metavar="N",
    help="With an utterance's id, it decides the room, the noise and the SNRs.",
)
@channel_option
@options.encoding_option
@options.threads_option
@click.option("--json", "as_json", is_flag=True, help="Print JSON alone.")
def command(speech: str, as_json: bool, **settings: Any) -> None:
    """Write each utterance dry, and in a room with noise at a high, a middle and a low SNR.

    Each input is a directory, a file or a wav.scp. Of an impulse response or a noise with several channels,
    the first is used; --channel is for the speech.

    \b
    ffas simulate speech --rirs rirs --noise noise --out scenes
    """
    from ffas_fast.jobs.simulation.simulate import simulate

    reporting.emit_report(simulate(speech, progress=True, **settings), as_json, None)
