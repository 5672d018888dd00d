"""Rows saved while a job runs. docs/clusters.md defines the format, and every release must read each version.

The file is only ever appended to, and a row is keyed by a digest of everything that determined it. So
there is nothing to invalidate, repair or lock: a row from other inputs is never looked up, and a torn
record fails its checksum.
"""

import json
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ffas_fast.errors import InputError
from ffas_fast.io.files import FilePath

VERSION = 1
_MAGIC = b"ffas-journal "
_START = re.compile(re.escape(_MAGIC) + rb"(\d{1,9})\s")


class Entry(NamedTuple):
    row: dict[str, Any]
    content: str | None
    """A digest of the input files' bytes, where their timestamps are too recent to rely on."""


class Journal:
    """Opening one creates the file, so that an unwritable path fails before the work."""

    def __init__(self, path: FilePath) -> None:
        self.path = Path(path)
        self._append(b"")
        try:
            self.entries = {key: Entry(**entry) for record in self._read_records() for key, entry in record.items()}
        except OSError as error:
            raise InputError(f"cannot read {self.path}: {error.strerror}") from None

    def save(self, entries: dict[str, Entry]) -> None:
        if entries:
            record = {key: entry._asdict() for key, entry in entries.items()}
            body = json.dumps(record, separators=(",", ":")).encode()
            # The first line feed ends whatever a killed run left unfinished.
            self._append(b"\n%b%d %08x %b\n" % (_MAGIC, VERSION, zlib.crc32(body), body))

    def _append(self, data: bytes) -> None:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("ab") as file:  # closing is what sends it to a network disk
                file.write(data)
        except OSError as error:
            advice = ". What was saved is intact: free disk space and run again to resume" if data else ""
            raise InputError(f"cannot write {self.path}: {error.strerror}{advice}") from None

    def _read_records(self) -> Iterator[dict[str, Any]]:
        is_journal = False
        with self.path.open("rb") as file:
            for raw_line in file:
                line = raw_line.strip(b"\0\r\n")  # a power cut can leave zeros
                is_journal = is_journal or line.startswith(_MAGIC)
                if not (is_journal or _MAGIC.startswith(line)):
                    raise InputError(f"{self.path} is not an ffas_fast journal; move it or save elsewhere")
                if not (start := _START.match(line + b"\n")):
                    continue
                if int(start[1]) > VERSION:
                    raise InputError(
                        f"{self.path} is a version {int(start[1])} journal, and this ffas_fast reads up to "
                        f"version {VERSION}; upgrade it or save elsewhere. The file was not changed"
                    )
                checksum, _, body = line[start.end() :].partition(b" ")
                if body and checksum == b"%08x" % zlib.crc32(body):
                    yield json.loads(body)
