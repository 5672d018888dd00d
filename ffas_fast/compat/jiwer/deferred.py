"""Lazy dataclass fields, computed on first access."""

import dataclasses
import re
from typing import Any, Self

from ffas_fast.compat.jiwer.pipelines import Corpus
from ffas_fast.errors import InputError

_RUNS = re.compile("=+|S+|D+|I+")
_TYPES = {"=": "equal", "S": "substitute", "D": "delete", "I": "insert"}


@dataclasses.dataclass
class AlignmentChunk:
    """A run of one operation: `"equal"`, `"substitute"`, `"delete"` or `"insert"`. Ends are exclusive."""

    type: str
    ref_start_idx: int
    ref_end_idx: int
    hyp_start_idx: int
    hyp_end_idx: int

    def __post_init__(self) -> None:
        if self.type == "replace":
            self.type = "substitute"
        if self.type not in _TYPES.values():
            raise InputError(f"type must be one of {', '.join(_TYPES.values())}, not {self.type!r}")
        if self.ref_end_idx < self.ref_start_idx or self.hyp_end_idx < self.hyp_start_idx:
            raise InputError(f"{self} ends before it starts")


class _InstanceDictOwner:
    """Owns the real `__dict__`, which its subclass hides."""


_get_instance_dict = vars(_InstanceDictOwner)["__dict__"].__get__


class LazyOutput(_InstanceDictOwner):
    """Computes a dataclass's `references`, `hypotheses` and `alignments` from a corpus, each on first access."""

    __slots__ = ("_corpus",)
    _corpus: Corpus

    @classmethod
    def _from_corpus(cls, corpus: Corpus, **scores: float) -> Self:
        output = object.__new__(cls)
        output._corpus = corpus
        _get_instance_dict(output).update(scores)
        return output

    def __getattr__(self, name: str) -> Any:
        if name == "alignments":
            value = [*map(_build_chunks, self._corpus.get_operations())]
        elif name in ("references", "hypotheses"):
            value = getattr(self._corpus, name).split_tokens()
        else:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return _get_instance_dict(self).setdefault(name, value)

    @property
    def __dict__(self) -> Any:  # type: ignore[override]
        """Every field, in declaration order, as `vars` returns for an ordinary dataclass."""
        attributes = _get_instance_dict(self)
        if hasattr(self, "_corpus"):
            all_fields = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}  # type: ignore[arg-type]
            for name, value in (all_fields | attributes).items():
                attributes.pop(name)
                attributes[name] = value
        return attributes

    def __getstate__(self) -> Any:
        return self.__dict__


def _build_chunks(line: str) -> list[AlignmentChunk]:
    chunks, reference_start, hypothesis_start = [], 0, 0
    for run in _RUNS.findall(line):
        letter = run[0]
        reference_end = reference_start if letter == "I" else reference_start + len(run)
        hypothesis_end = hypothesis_start if letter == "D" else hypothesis_start + len(run)
        chunks.append(AlignmentChunk(_TYPES[letter], reference_start, reference_end, hypothesis_start, hypothesis_end))
        reference_start, hypothesis_start = reference_end, hypothesis_end
    return chunks
