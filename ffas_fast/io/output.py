"""The only writer of output files. It never loses a user's file.

An `Output` is a set of files and directories that are replaced together. They are written in a hidden staging
directory and then renamed. A hidden receipt beside them holds each file's SHA-256, in a line of JSON for each run.
A later run replaces only files that match the receipt, unless `overwrite` is set, and never replaces its own inputs.
"""

import hashlib
import json
import os
import shutil
import stat
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from ffas_fast.errors import InputError
from ffas_fast.io.audio.listing import decode_file_name, encode_file_name
from ffas_fast.io.files import FilePath

MTIME_TOLERANCE = 2.0
"""Seconds by which the modification times of files that were written or copied together may differ."""

_STAGING_PREFIX = ".partial-"
_OVERWRITE_ADVICE = "write elsewhere, or pass overwrite=True to discard it"
_FINDER_METADATA = ".DS_Store"


class StagingDirectory:
    """New files that are not published yet. A name is a relative path with forward slashes."""

    def __init__(self, parent: Path) -> None:
        self.path = parent / f"{_STAGING_PREFIX}{os.urandom(4).hex()}"
        self.names: list[str] = []

    def open_binary(self, name: str) -> BinaryIO:
        return self._add_path(name).open("xb")  # two names may differ only in case, which some file systems ignore

    def open_text(self, name: str) -> TextIO:
        return self._add_path(name).open("x", encoding="utf-8", errors="backslashreplace", newline="")

    def _add_path(self, name: str) -> Path:
        # One level at a time, so that a thread that is still running cannot recreate a discarded directory.
        for parent in reversed(Path(name).parents[:-1]):
            (self.path / parent).mkdir(exist_ok=True)
        self.names.append(name)
        return self.path / name


@dataclass
class Output:
    """What a job writes in `directory`. Whatever the job does not stage is deleted as stale.

    Attributes:
        label: Names the receipt, `.LABEL.ffas`.
        files, subfolders: The names in `directory` that belong to the set.
        inputs: Paths that the job reads.
        recognise: Where there is no receipt, as after version 0.1, gives the names of the job's unedited files.
    """

    directory: Path
    label: str
    files: Collection[str]
    subdirectories: Collection[str] = ()
    inputs: Collection[FilePath] = ()
    overwrite: bool = False
    find_legacy_files: Callable[[], Iterable[str]] = tuple
    _hashes: dict[tuple[object, ...], str] = field(default_factory=dict, init=False, repr=False)

    def check(self) -> None:
        """Raise if writing would fail or lose a file. It changes nothing, so call it before any long work."""
        with self._translate_os_errors():
            nearest = next(path for path in (self.directory, *self.directory.parents) if os.path.lexists(path))
            if not nearest.is_dir():
                raise InputError(f"cannot write in {self.directory}: {nearest} is not a directory")
            if not os.access(nearest, os.W_OK):
                raise InputError(f"cannot write in {self.directory}: {nearest} is read-only")
            existing = dict(self._list_existing([*self.files, *self.subdirectories]))
            self._check_inputs(existing)
            for name, status in existing.items():
                if name in self.files and not (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
                    raise InputError(f"{self.directory / name} is not a regular file; move it or write elsewhere")
            if not self.overwrite:
                self._check_unedited(existing)

    def check_no_items_lost(
        self, earlier: Collection[str], count: int, failures: Iterable[dict[str, Any]] = ()
    ) -> None:
        """Raise if `count` items would replace more than that, or if one of the `earlier` ids has now failed."""
        if self.overwrite:
            return
        location = f"the earlier result in {self.directory / next(iter(self.files))}"
        for failure in failures:
            if failure["id"] in earlier:
                raise InputError(
                    f"{location} was kept, because it has {failure['id']!r}, which now fails ({failure['reason']}); "
                    f"fix that, {_OVERWRITE_ADVICE}"
                )
        if count < len(earlier):
            raise InputError(f"{location} has {len(earlier):,} items, and this run only {count:,}; {_OVERWRITE_ADVICE}")

    @contextmanager
    def stage_files(self) -> Iterator[StagingDirectory]:
        """A staging directory that replaces the set if the block ends without an error, and is discarded otherwise."""
        self.check()
        staging = StagingDirectory(self.directory)
        with self._translate_os_errors():
            self._discard_abandoned_staging()
            try:
                staging.path.mkdir(parents=True)
                for name in self.subdirectories:
                    (staging.path / name).mkdir()
                yield staging
                hashes = {name: self._hash_file(staging.path / name) for name in staging.names}
                self.check()  # the user may have saved something meanwhile
                self._publish(staging, hashes)
            finally:
                _discard(staging.path)

    def _list_existing(self, names: Iterable[str]) -> Iterator[tuple[str, os.stat_result]]:
        """Everything under these names, without following links."""
        for name in names:
            with suppress(FileNotFoundError):
                status = (self.directory / name).lstat()
                yield name, status
                if stat.S_ISDIR(status.st_mode) and name not in self.files:
                    yield from self._list_existing(
                        f"{name}/{path.name}" for path in sorted((self.directory / name).iterdir())
                    )

    def _check_inputs(self, existing: Collection[str]) -> None:
        if existing:
            inputs = set(map(_get_file_identity, self.inputs)) - {None}
            for name in existing:
                if _get_file_identity(self.directory / name) in inputs:
                    raise InputError(f"{self.directory / name} is an input, and is never replaced; write elsewhere")

    def _check_unedited(self, existing: dict[str, os.stat_result]) -> None:
        receipt = self._read_receipt()
        for name, status in existing.items():
            path, is_file = self.directory / name, stat.S_ISREG(status.st_mode)
            # An empty file, such as one from mktemp, has no data to lose.
            is_placeholder = is_file and name in self.files and not status.st_size
            if stat.S_ISDIR(status.st_mode) or is_placeholder or path.name == _FINDER_METADATA:
                continue
            if is_file and self._hash_file(path) in receipt.get(name, ()):
                continue
            receipt = self._read_receipt()  # another run may have just written the file
            if name not in receipt:
                raise InputError(
                    f"{path} was not written by this command, or has been edited; move it, {_OVERWRITE_ADVICE}"
                )
            if not is_file or self._hash_file(path) not in receipt[name]:
                raise InputError(f"{path} has been edited since it was written; move it, {_OVERWRITE_ADVICE}")

    def _publish(self, staging: StagingDirectory, hashes: dict[str, str]) -> None:
        self._add_to_receipt(hashes)
        stale = [name for name in self.files if name not in hashes]
        obsolete = [name for name in (*self.subdirectories, *stale) if os.path.lexists(self.directory / name)]
        # Every old directory is moved out before a new one is moved in, so that two runs are never seen together.
        moves = [(self.directory / name, staging.path / f"old-{name}") for name in obsolete]
        moves += [(staging.path / name, self.directory / name) for name in self.subdirectories]
        try:
            for source, target in moves:
                source.rename(target)
            for name in self.files:
                if name in hashes:
                    (staging.path / name).replace(self.directory / name)
        except BaseException:
            for source, target in reversed(moves):
                if not os.path.lexists(source):
                    target.rename(source)
            raise

    @property
    def _receipt_path(self) -> Path:
        return self.directory / f".{self.label}.ffas"

    def _read_receipt(self) -> dict[str, set[str]]:
        """The hashes that each file has been written with."""
        receipt: dict[str, set[str]] = {}
        for hashes in read_json_rows(self._receipt_path) or [self._recognised_hashes]:
            for name, value in hashes.items():
                receipt.setdefault(encode_file_name(name), set()).add(str(value))
        return receipt

    @cached_property
    def _recognised_hashes(self) -> dict[str, str]:
        return {name: self._hash_file(self.directory / name) for name in self.find_legacy_files()}

    def _add_to_receipt(self, hashes: dict[str, str]) -> None:
        """It is only appended to, and before the files move, so a killed or concurrent run never leaves it wrong."""
        recorded = read_json_rows(self._receipt_path)
        runs = [hashes] if recorded else [self._recognised_hashes, hashes]
        rows = [
            {decode_file_name(name): value for name, value in run.items()} for run in runs
        ]  # the same in any locale
        with self._receipt_path.open("a", encoding="ascii") as file:
            # The line feed comes first, to end a line that a killed run left unfinished.
            file.writelines("\n" + json.dumps(row, sort_keys=True) for row in rows if row and row not in recorded)

    def _hash_file(self, path: Path) -> str:
        """A file is read once, however often it is checked, unless it changes."""
        status = path.stat()
        key = (path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        if key not in self._hashes:
            with path.open("rb") as file:
                self._hashes[key] = hashlib.file_digest(file, "sha256").hexdigest()
        return self._hashes[key]

    def _discard_abandoned_staging(self) -> None:
        """A killed run leaves its staging directory. A run that is still writing in one fails at its next write."""
        for staging in self.directory.glob(_STAGING_PREFIX + "?" * 8):
            if any((staging / name).exists() or (staging / f"old-{name}").exists() for name in self.subdirectories):
                _discard(staging)

    @contextmanager
    def _translate_os_errors(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise InputError(
                f"cannot write in {self.directory}: it was deleted, or another run is writing there"
            ) from None
        except OSError as error:
            raise InputError(f"cannot write in {self.directory}: {error.strerror or error}") from None


def read_json_rows(path: Path) -> list[dict[str, Any]]:
    """The objects in a JSON Lines file that a job wrote, which may since have been edited or deleted."""
    rows = []
    with suppress(OSError):
        for line in path.read_bytes().splitlines() if path.is_file() else ():
            with suppress(ValueError, RecursionError):
                rows.append(json.loads(line))
    return [row for row in rows if isinstance(row, dict)]


def format_json_line(row: dict[str, Any]) -> str:
    return json.dumps(row, ensure_ascii=False) + "\n"


def has_exact_rows(path: Path, rows: Iterable[dict[str, Any]]) -> bool:
    """Whether a file is these rows as a job writes them, and nothing else."""
    return path.read_bytes() == "".join(map(format_json_line, rows)).encode(errors="backslashreplace")


def _get_file_identity(path: FilePath) -> tuple[int, int] | None:
    """The same for every name and link that leads to a file."""
    try:
        status = Path(path).stat()
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


def _discard(staging: Path) -> None:
    # Renamed first, so that nothing more can be written in it.
    with suppress(OSError):
        shutil.rmtree(staging.rename(StagingDirectory(staging.parent).path))
