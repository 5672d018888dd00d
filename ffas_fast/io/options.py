"""The options that say how a job reads and joins its inputs."""

from dataclasses import dataclass
from typing import Literal

from ffas_fast.errors import InputError

type Column = str | int | None
"""A column's name, its number from 1, or None to use the standard names."""
type Missing = Literal["error", "skip", "empty"]

FORMATS = ("jsonl", "icefall", "nlp", "csv", "tsv", "trn", "kaldi", "lines")
"""The transcript formats. They are listed here so that the command line's help imports no parser."""


@dataclass(frozen=True)
class InputOptions:
    """Each field is the parameter of the same name of `score` or `compare`."""

    format: str | None = None
    reference_format: str | None = None
    encoding: str = "utf-8"
    id_column: Column = None
    reference_column: Column = None
    hypothesis_column: Column = None
    missing: Missing = "error"
    join_lines: bool = False
    keyword_column: Column = None

    def __post_init__(self) -> None:
        for name in "format", "reference_format":
            if (value := getattr(self, name)) not in (*FORMATS, None):
                raise InputError(f"{name} must be one of {', '.join(FORMATS)} or None, not {value!r}")
        if self.missing not in ("error", "skip", "empty"):
            raise InputError(f'missing must be "error", "skip" or "empty", not {self.missing!r}')
