"""The option that settles audio files with several channels."""

import click


def _parse_channel(ctx: click.Context, param: click.Parameter, value: str | None) -> int | str | None:
    if value is None or value == "mean":
        return value
    if not value.isdecimal():
        raise click.BadParameter(f"{value!r} is neither a number from 0 nor mean")
    return int(value)


channel_option = click.option(
    "--channel",
    metavar="N|mean",
    callback=_parse_channel,
    help="For files with several channels: the one to use, counted from 0, or their mean.",
)
