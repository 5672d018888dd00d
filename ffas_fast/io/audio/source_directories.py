"""Separation sets as WSJ0-2mix and LibriMix store them: directories s1, s2 and so on, which hold the same names."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ffas_fast.errors import InputError

_SOURCE = re.compile(r"s\d+")
_IN_SOURCE_DIRECTORY = re.compile(r"(?:^|/)s\d+/")


class SourceDirectories(NamedTuple):
    sources: list[str]
    """The directories' names, in numeric order."""
    files: dict[str, tuple[str | None, ...]]
    """By mixture id, the file in each of those directories, or None where one lacks it."""
    others: dict[str, dict[str, str]]
    """By name, the directories beside them, such as `mix` and `noise`, each with its files by mixture id."""

    @property
    def mixture_directories(self) -> list[str]:
        return ["mix"] if "mix" in self.others else [name for name in self.others if name.startswith("mix_")]


def find_source_directories(files: Mapping[str, str]) -> SourceDirectories | None:
    """Regroup a directory's files, given by id, if most of the names in its source directories are in more than one."""
    match = next(filter(None, map(_IN_SOURCE_DIRECTORY.search, files)), None)
    if match is None:
        return None
    depth = match.string[: match.end()].count("/") - 1  # source directories may lie below such as tt/ and cv/
    directories: dict[str, dict[str, str]] = defaultdict(dict)
    for key, path in files.items():
        parts = key.split("/")
        directory = parts.pop(depth) if len(parts) > depth + 1 else "."
        directories[directory]["/".join(parts)] = path
    sources = sorted(filter(_SOURCE.fullmatch, directories), key=lambda name: int(name[1:]))
    counts = Counter(key for name in sources for key in directories[name])
    if 2 * sum(count > 1 for count in counts.values()) <= len(counts):
        return None
    by_mixture = {key: tuple(directories[name].get(key) for name in sources) for key in sorted(counts)}
    return SourceDirectories(
        sources, by_mixture, {name: paths for name, paths in directories.items() if name not in sources}
    )


def check_not_single_source(reference: object, estimate: object) -> None:
    """Raise if both arguments are one source's directory of a separation set, whose outputs come in any order."""
    reference_set, estimate_set = _find_separation_set(reference), _find_separation_set(estimate)
    if reference_set and estimate_set and not reference_set.samefile(estimate_set):
        raise InputError(
            f"{reference} and {estimate} are each one source of a separation set, whose sources may be in any order; "
            f"pass their parent directories, {reference_set} and {estimate_set}, or rename {estimate} if the order "
            "is fixed"
        )


def _find_separation_set(source: object) -> Path | None:
    """The parent of a directory such as s1, if a sibling such as s2 has one of its file names."""
    if not (isinstance(source, str | os.PathLike) and os.path.isdir(source)):  # noqa: PTH112
        return None
    directory = Path(os.path.abspath(source))  # noqa: PTH100 (resolving would rename a link)
    if not _SOURCE.fullmatch(directory.name):
        return None
    siblings = [path for path in directory.parent.glob("s*/") if path != directory and _SOURCE.fullmatch(path.name)]
    names = {path.name for path in directory.glob("[!.]*")}
    shares_names = any(path.name in names for sibling in siblings for path in sibling.iterdir())
    return Path(os.path.normpath(Path(source, ".."))) if shares_names else None
