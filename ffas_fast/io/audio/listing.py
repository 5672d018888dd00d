"""Finding audio files and giving each an id: in a directory, or in a Kaldi `wav.scp`."""

import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from ffas_fast.errors import InputError
from ffas_fast.io.files import FilePath, format_excerpt, iterate_nonblank_lines, read_text

_COMMON_SUFFIXES = (".wav", ".flac", ".ogg", ".opus", ".mp3", ".sph", ".aif", ".aiff")
_RARE_SUFFIXES = (".aifc", ".au", ".caf", ".mp2", ".nist", ".oga", ".rf64", ".w64", ".wave")
UNSUPPORTED_SUFFIXES = (
    *(".aac", ".ac3", ".amr", ".ape", ".awb", ".m4a", ".m4b", ".mka", ".pcm", ".raw", ".shn", ".spx", ".weba", ".wma"),
    *(".wv", ".wv1", ".wv2", ".3gp", ".avi", ".flv", ".mkv", ".mov", ".mp4", ".webm"),
)
"""Audio and video that libsndfile cannot decode. Such a file is still listed, so that it fails by name."""
AUDIO_SUFFIXES = (*_COMMON_SUFFIXES, *_RARE_SUFFIXES, *UNSUPPORTED_SUFFIXES)
_ARCHIVE_OFFSET = re.compile(r"\.ark:\d+")


def find_audio(source: FilePath, *, encoding: str = "utf-8") -> dict[str, Path]:
    """Audio files by id, from a directory and those below it, one file, or a `.scp` list.

    In a directory, an id is the relative path without its extension, ids are sorted, and hidden files are
    left out. A directory with a `wav.scp` and no audio stands for that list.
    """
    return {key: Path(path) for key, path in find_audio_names(source, encoding=encoding).items()}


def find_audio_names(source: FilePath, *, encoding: str = "utf-8") -> dict[str, str]:
    """The same with each path as text, which is faster to make and to open."""
    path = Path(source)
    try:
        if path.is_dir():
            return _search_directory(path, encoding)
        path.stat()
    except (OSError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        name = getattr(error, "filename", None) or path
        raise InputError(f"cannot read {name}: {getattr(error, 'strerror', error)}") from None
    return _read_list(path, encoding) if is_scp_file(path) else {_normalize_name(path.stem): str(path)}


def is_scp_file(path: Path) -> bool:
    return path.suffix.lower() == ".scp"


def decode_file_name(name: str) -> str:
    """An ASCII locale leaves a file name's UTF-8 undecoded, and such an id would match no transcript."""
    return name.encode(errors="surrogateescape").decode(errors="surrogateescape")


def encode_file_name(name: str) -> str:
    """A file's name in UTF-8, even in an ASCII locale."""
    return os.fsdecode(name.encode(errors="surrogateescape"))


def _normalize_name(name: str) -> str:
    """macOS stores accents in file names decomposed, and other systems composed."""
    return unicodedata.normalize("NFC", decode_file_name(name))


def _search_directory(directory: Path, encoding: str) -> dict[str, str]:
    paths: dict[str, str] = {}
    for key, path in sorted(_walk_directory(str(directory), "", frozenset())):
        if (other := paths.setdefault(key, path)) != path:
            if _rank_suffix(other) == _rank_suffix(path) == 0:
                raise InputError(f"{other} and {path} would both have the id {key!r}; move or rename one")
            paths[key] = min(other, path, key=_rank_suffix)
    # Kaldi recipes may keep unsupported originals beside the list of their converted copies.
    if (directory / "wav.scp").exists() and all(map(_rank_suffix, paths.values())):
        return _read_list(directory / "wav.scp", encoding)
    if paths:
        return paths
    raise InputError(f"{directory} holds no audio files ({', '.join(_COMMON_SUFFIXES)})")


def _rank_suffix(path: str) -> int:
    """Of the files with one id, the lowest rank is used: the others are the originals that it was converted from."""
    return 0 if path.lower().endswith(_COMMON_SUFFIXES) else 1 if path.lower().endswith(_RARE_SUFFIXES) else 2


def _walk_directory(directory: str, prefix: str, parents: frozenset[str]) -> Iterator[tuple[str, str]]:
    real_path = os.path.realpath(directory)
    if real_path in parents:  # a link back to an ancestor directory
        return
    for entry in list(os.scandir(directory)):
        if entry.name.startswith("."):
            continue
        if entry.is_dir():
            yield from _walk_directory(entry.path, f"{prefix}{entry.name}/", parents | {real_path})
        elif entry.name.lower().endswith(AUDIO_SUFFIXES):
            yield _normalize_name(prefix + entry.name.rpartition(".")[0]), entry.path


def _read_list(path: Path, encoding: str) -> dict[str, str]:
    paths: dict[str, str] = {}
    blocks = iterate_nonblank_lines(read_text(path, encoding))
    for line, number in (row for block in blocks for row in zip(*block, strict=True)):
        location = f"{path}, line {number}"
        if len(fields := line.split(maxsplit=1)) < 2:
            raise InputError(f"{location}: expected an id and a path, but found {format_excerpt(line)}")
        key, name = _normalize_name(fields[0]), fields[1]
        if name.endswith("|") or _ARCHIVE_OFFSET.search(name):
            raise InputError(
                f"{location}: {format_excerpt(name)} is a command or an archive entry, and only audio files are read; "
                "list the file itself (FLAC and uncompressed SPHERE need no converter)"
            )
        if key in paths:
            raise InputError(f"{location}: the id {key!r} appears twice")
        paths[key] = _resolve_path(encode_file_name(name.strip('"')), path)
    if not paths:
        raise InputError(f"{path} is empty")
    return paths


def _resolve_path(name: str, listing: Path) -> str:
    """Kaldi takes a relative path from the working directory; portable lists take it from their own."""
    path = Path(name)
    if path.is_absolute():
        return name
    beside_listing = listing.parent / path
    if not os.path.exists(beside_listing):  # noqa: PTH110 (Path.exists raises on a name that is too long)
        return name
    if path.exists() and not path.samefile(beside_listing):
        raise InputError(f"{listing} lists {name}, which may be {path.resolve()} or {beside_listing}; use full paths")
    return str(beside_listing)
