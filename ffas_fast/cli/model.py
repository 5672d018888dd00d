"""The options that choose a recognition model."""

from typing import Any

import click

from ffas_fast.cli.options import Command
from ffas_fast.jobs.running import DEFAULT_MODEL

_OPTIONS = {
    "model": {
        "default": DEFAULT_MODEL,
        "metavar": "NAME",
        "help": "A transformers recogniser, as a name on huggingface.co or a directory; or your own MODULE:FUNCTION.",
    },
    "device": {"default": "auto", "metavar": "DEVICE", "help": "auto, cpu, cuda or cuda:N."},
    "precision": {
        "default": "float32",
        "type": click.Choice(["float32", "bfloat16", "float16"]),
        "help": "Half precision changes some transcripts.",
    },
    "language": {"metavar": "CODE", "help": "Such as en, or auto to detect it in each clip."},
}


def model_options(command: Command) -> Command:
    return _add_options(command, list(_OPTIONS))


def inference_options(command: Command) -> Command:
    """All but --model, for a command that takes several models."""
    return _add_options(command, [name for name in _OPTIONS if name != "model"])


batch_option = click.option(
    "--batch-seconds",
    type=click.FloatRange(min=0, min_open=True),
    metavar="S",
    help="Audio in one batch.  [default: what suits the device]",
)


def _add_options(command: Command, names: list[str]) -> Command:
    for name in reversed(names):
        details: Any = _OPTIONS[name]
        command = click.option(f"--{name}", show_default=True, **details)(command)
    return command


def pop_explicit_options(settings: dict[str, Any]) -> dict[str, Any]:
    """Take these options out of a command's settings, and give the ones that the user typed."""
    source = click.get_current_context().get_parameter_source
    values = {name: settings.pop(name) for name in _OPTIONS}
    return {name: value for name, value in values.items() if source(name) is not click.core.ParameterSource.DEFAULT}
