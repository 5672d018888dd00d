"""The input and the output of a transcript parser."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, Literal

from ffas_fast.io.options import Column, InputOptions
from ffas_fast.io.tables import Table

type Role = Literal["reference", "hypothesis"]

FORMAT_NOTE = "; reference_format overrides `format` for the reference"
"""Follows advice to set `format`, which applies to every input."""


@dataclass(frozen=True)
class TextFile:
    path: str
    text: str
    role: Role
    options: InputOptions
    needs_ids: bool = True
    """False if its rows pair by position anyway, as when one file is both reference and hypothesis."""
    is_in_directory: bool = False

    @property
    def name(self) -> str:
        """The file's name once it is decompressed."""
        name = PurePath(self.path).name
        return name[:-3] if name.lower().endswith(".gz") else name

    @property
    def suffix(self) -> str:
        return PurePath(self.name).suffix.lower()

    @property
    def format(self) -> str | None:
        """The format that the user named."""
        return (self.role == "reference" and self.options.reference_format) or self.options.format

    @property
    def text_column(self) -> Column:
        return self.options.reference_column if self.role == "reference" else self.options.hypothesis_column


@dataclass(frozen=True)
class Transcripts:
    source: str
    """The file's path or the argument's name, for messages."""
    format: str
    texts: Any
    """A list of strings, or a column that the user gave."""
    ids: list[str] | None = None
    lines: Sequence[int] | None = None
    table: Table | None = None
    """Every column, with a row for each utterance in the file's order."""
    rows: Any = None
    """After a join that moved them, each utterance's row in the file, or -1 if the file lacks it."""
    missing_count: int = 0
    """How many of the reference's ids the file lacks. Of the reference itself, how many were skipped."""
    text_column: int | None = None
    """The column of `table` that holds the texts, if it has a header."""
    has_alternatives: bool = False
    by_other_ids: "Transcripts | None" = None
    """The same words under a second set of ids, which is used if it matches the other inputs better."""
