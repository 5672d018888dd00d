"""Arguments and options that several commands share."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeVar

import click

from ffas_fast.errors import InputError
from ffas_fast.io.options import FORMATS
from ffas_fast.plugins import is_function_spec
from ffas_fast.text.normalisers import NORMALISERS

Command = TypeVar("Command", bound=Callable[..., Any])


class _Decorator(Protocol):
    def __call__(self, command: Command, /) -> Command: ...


def _combine_options(*decorators: Callable[[Any], Any]) -> _Decorator:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def parse_named_paths(
    ctx: click.Context | None, param: click.Parameter | None, values: Sequence[str]
) -> dict[str, Path]:
    """The callback of a NAME=PATH... argument.

    A name defaults to the file's stem, or to its directory if files share a stem, as Kaldi's `text` files do.
    """
    pairs = list(map(_split_name_and_path, values))
    stems = [_get_default_name(path) for name, path in pairs if not name]
    named: dict[str, Path] = {}
    for explicit_name, path in pairs:
        name = explicit_name or _get_default_name(
            path if stems.count(_get_default_name(path)) == 1 else path.absolute().parent
        )
        if name in named:
            raise InputError(f"{named[name]} and {path} are both named {name!r}; name each as NAME=PATH")
        named[name] = path
    return named


def _split_name_and_path(value: str) -> tuple[str, Path]:
    """A path may hold "=", as in snr=5/hyp.txt, and so may a name: cut where the rest exists."""
    split_indices = [index for index, character in enumerate(value) if character == "="]
    for split_index in [-1, *split_indices]:
        path = os.path.expanduser(value[split_index + 1 :])  # noqa: PTH111  (pathlib raises on an unknown user)
        if os.path.exists(path):  # noqa: PTH110  (and on a name that is too long)
            return value[: max(split_index, 0)], Path(path)
    name, _, path = value.partition("=") if split_indices else ("", "", value)
    if not path:
        raise InputError(f"{value!r} names no file; write NAME=PATH")
    return name, Path(path)


def _get_default_name(path: Path) -> str:
    return path.resolve().name if os.path.isdir(path) else Path(path.name.removesuffix(".gz")).stem  # noqa: PTH112


def _parse_weights(ctx: click.Context, param: click.Parameter, value: str | None) -> Any:
    if value is None:
        return None
    parts = [part.rpartition("=") for part in value.split(",")]
    names = [name.strip() for name, _, _ in parts]
    try:
        numbers = [float(number) for _, _, number in parts]
    except ValueError:
        raise click.BadParameter(f"{value!r} is not like 1,3 or near=1,far=3") from None
    if not any(names):
        return numbers
    if len(set(filter(None, names))) < len(names):
        raise click.BadParameter("name every condition once, or none of them")
    return dict(zip(names, numbers, strict=True))


def _parse_normalize(ctx: click.Context, param: click.Parameter, value: str) -> str | None:
    if value not in (*NORMALISERS, "none", param.default) and not is_function_spec(value):
        raise click.BadParameter(f"{value!r} is not one of {', '.join(NORMALISERS)}, none or MODULE:FUNCTION")
    return None if value == "none" else value


def _store_no_groups(ctx: click.Context, param: click.Parameter, value: bool) -> None:
    ctx.meta["no_groups"] = value


def _resolve_groups(ctx: click.Context, param: click.Parameter, value: str | None) -> str | bool | None:
    """In Python, --no-groups is `groups=False`."""
    if ctx.meta["no_groups"] and value is not None:
        raise click.UsageError("give only one of --groups and --no-groups")
    return False if ctx.meta["no_groups"] else value


weights_option = click.option(
    "--weights", metavar="W,W,...", callback=_parse_weights, help="Condition weights: 1,3 or near=1,far=3."
)
threads_option = click.option(
    "--threads", type=click.IntRange(min=1), metavar="N", help="Threads to use.  [default: every core]"
)
encoding_option = click.option("--encoding", default="utf-8", show_default=True, help="Encoding of text files.")


def build_text_options(default: str, help_suffix: str = "") -> _Decorator:
    summaries = "; ".join(f"{name}: {entry.summary}" for name, entry in NORMALISERS.items())
    return _combine_options(
        click.option(
            "--normalize",
            metavar="NAME",
            default=default,
            show_default=True,
            callback=_parse_normalize,
            help=f"{summaries}; none; or MODULE:FUNCTION for your own.{help_suffix}",
        ),
        click.option("--delimiter", help="What separates words.  [default: any whitespace]"),
    )


text_options = build_text_options("spoken")
error_options = _combine_options(
    click.option(
        "--unit", type=click.Choice(["word", "char"]), default="word", show_default=True, help="char ranks by CER."
    ),
    click.option(
        "--style",
        type=click.Choice(["jiwer", "kaldi", "sclite"]),
        default="jiwer",
        show_default=True,
        help="Whose alignment to reproduce.",
    ),
    click.option("--merge-compounds", is_flag=True, help='Count "note book" for "notebook" as right.'),
)
transcript_options = _combine_options(
    click.option("--format", metavar="FORMAT", help=f"{', '.join(FORMATS)}.  [default: worked out for each file]"),
    click.option("--reference-format", metavar="FORMAT", help="The reference's format, if it differs."),
    click.option("--id-column", metavar="NAME", help="The column or key with the ids, or its number from 1."),
    click.option("--reference-column", metavar="NAME", help="The same for the reference's words."),
    click.option("--hypothesis-column", metavar="NAME", help="The same for the hypotheses' words."),
    click.option(
        "--missing",
        type=click.Choice(["error", "skip", "empty"]),
        default="error",
        show_default=True,
        help="For ids that a hypothesis lacks: stop, score the ids that all have, or count their words as deleted.",
    ),
    click.option("--join-lines", is_flag=True, help="Take each file as one utterance."),
    encoding_option,
)
interval_options = _combine_options(
    click.option(
        "--confidence", type=float, default=0.95, show_default=True, help="Confidence level of the intervals."
    ),
    click.option(
        "--replications",
        type=int,
        metavar="N",
        help="Bootstrap replications.  [default: 10000, or 1000 past 50,000 utterances]",
    ),
    click.option("--seed", type=int, default=0, show_default=True, help="Seed of the bootstrap."),
)
id_group_options = _combine_options(
    click.option(
        "--by",
        metavar="COLUMN|FILE",
        help="Add a breakdown by these labels: a column of REF, or a file like utt2spk. Tests do not change.",
    ),
    click.option(
        "--groups",
        metavar="FILE",
        callback=_resolve_groups,
        help="Resample the groups listed here, as in utt2spk.  [default: speakers, if 6 or more are known]",
    ),
    click.option("--group-pattern", metavar="REGEX", help="Or from the ids: '^[^.]+' takes all before a dot."),
    click.option(
        "--no-groups",
        is_flag=True,
        is_eager=True,
        expose_value=False,
        callback=_store_no_groups,
        help="Resample single items.",
    ),
)
group_options = _combine_options(
    id_group_options, click.option("--group-column", metavar="NAME", help="Or take the groups from this column of REF.")
)
