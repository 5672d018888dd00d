"""The library's messages name parameters. Here they become the running command's flags."""

import re

import click

_MENTION = r"""(?x)
    (?<!\w)'[^']*'                                      # users' text is quoted, and stays as it is
    | `(?P<quoted>\w+)`
    | (?<![\w(/.\\-]) (?:
        (?P<assigned>\w+)=(?P<value>"[^"]*"|'[^']*'|[\w.]*\w)
        | (?<=[Ss]et[ ]) (?P<set>\w+) (?=[ ]to[ ])
        | (?P<bare>[a-z]+(?:_[a-z]+)+)
    ) (?![\w/\\=]|\.\w)"""


def replace_parameters_with_flags(message: str, command: click.Command) -> str:
    """Turn `missing="skip"` into `--missing skip`, `align=False` into `--no-align`, `id_column` into `--id-column`."""
    flags = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}

    def replace(match: re.Match[str]) -> str:
        name, value = match["quoted"] or match["assigned"] or match["set"] or match["bare"], match["value"]
        flag = f"--{'no-' * (value == 'False')}{(name or '').replace('_', '-')}"
        if flag not in flags:
            return match[0]
        return flag if value in (None, "True", "False") else f"{flag} {value.strip('\'"')}"

    return re.sub(_MENTION, replace, message)
