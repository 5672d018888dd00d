"""Reading text files."""

import io
import os
import re
import unicodedata
import zlib
from collections.abc import Iterator, Sequence
from itertools import compress, islice
from pathlib import Path

from ffas_fast.errors import InputError

type FilePath = str | os.PathLike[str]

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
MAX_DECOMPRESSED_SIZE = 1 << 30
_GZIP_MAGIC = b"\x1f\x8b"
_BLOCK_SIZE = 1 << 16
_FIRST_LINE_COUNT, _LINE_END_SIZE = 500, 1000
_NONBLANK_LINE = re.compile(r"\S.*")


def read_text(path: FilePath, encoding: str = "utf-8") -> str:
    """A file's text, decompressed if it is gzipped, without byte-order marks and with line feeds as line endings."""
    advice = 'if it is text, pass its encoding, such as encoding="utf-16" or encoding="cp1252"'
    try:
        data = Path(path).read_bytes()
        text = (_decompress(data) if data.startswith(_GZIP_MAGIC) else data).decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: this is not {encoding} text; {advice}") from None
    except LookupError:
        raise InputError(f"{encoding!r} is not a known text encoding") from None
    except (OSError, ValueError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{path}, line {line}: a NUL byte, so this is not {encoding} text; {advice}")
    # Files joined with `cat` keep a mark at the start of each part.
    return text.removeprefix("\ufeff").replace("\n\ufeff", "\n")


def _decompress(data: bytes) -> bytes:
    import gzip

    decompressed = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_DECOMPRESSED_SIZE + 1)
    if len(decompressed) > MAX_DECOMPRESSED_SIZE:
        raise ValueError(
            f"it decompresses to more than the limit of {MAX_DECOMPRESSED_SIZE >> 20:,} MiB; decompress it with gunzip"
        )
    return decompressed


def get_first_lines(text: str) -> list[str]:
    """The first lines that are not blank, stripped, and truncated to their two ends, where an id could be."""
    lines = (match[0].rstrip() for match in islice(_NONBLANK_LINE.finditer(text), _FIRST_LINE_COUNT))
    ends = (
        line if len(line) <= 2 * _LINE_END_SIZE else f"{line[:_LINE_END_SIZE]} {line[-_LINE_END_SIZE:]}"
        for line in lines
    )
    return [unicodedata.normalize("NFC", line) for line in ends]


def iterate_line_blocks(text: str) -> Iterator[str]:
    """The text's lines, without empty ones at its end, in blocks that fit the processor's cache."""
    start, end = 0, len(text)
    while text.endswith("\n", 0, end):
        end -= 1
    while (stop := text.find("\n", start + _BLOCK_SIZE, end)) >= 0:
        yield text[start:stop]
        start = stop + 1
    yield text[start:end]


def iterate_nonblank_lines(text: str) -> Iterator[tuple[list[str], Sequence[int]]]:
    """The lines that are not blank, stripped, and their line numbers, a block at a time."""
    numbers = range(1)
    for block in iterate_line_blocks(text):
        lines = list(map(str.strip, block.split("\n")))
        numbers = range(numbers.stop, numbers.stop + len(lines))
        if all(lines):
            yield lines, numbers
        elif any(lines):
            yield list(filter(None, lines)), list(compress(numbers, lines))


def format_excerpt(value: object) -> str:
    """A value from a file, quoted and short enough for a message."""
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."
