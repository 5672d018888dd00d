"""Parsers of the formats that are not tables: plain lines, Kaldi, NIST trn, icefall and Rev's .nlp."""

import ast
import re
import warnings
from array import array
from collections.abc import Callable
from dataclasses import replace
from itertools import repeat
from pathlib import PurePath

from ffas_fast.errors import InputError
from ffas_fast.io.files import format_excerpt, iterate_nonblank_lines
from ffas_fast.io.transcripts.records import TextFile, Transcripts

TRN_COMMENT = re.compile(r"^[ \t]*(?:;;|\*\*).*", re.MULTILINE)
_ALTERNATIVES = re.compile(r"\{[^{}/]*/")
_NO_WORD = re.compile(r"(?<!\S)@(?!\S)")
_ICEFALL_LINE = re.compile(r"(.+?):\s+(\w+)=(.*)")


def parse_lines(file: TextFile) -> Transcripts:
    return Transcripts(file.path, "lines", file.text.removesuffix("\n").split("\n"))


def split_leading(lines: list[str]) -> tuple[list[str], list[str]]:
    """The first token of each stripped line, and the rest."""
    parts = list(map(str.split, lines, repeat(None), repeat(1)))
    return [part[0] for part in parts], [part[1] if len(part) > 1 else "" for part in parts]


def split_trailing(lines: list[str]) -> tuple[list[str], list[str]]:
    """What ends each stripped line in parentheses, or else "", and the rest."""
    parts = [line.rpartition("(") for line in lines]
    labels = [label[:-1].strip() if opening and label.endswith(")") else "" for _, opening, label in parts]
    return labels, [text.rstrip() for text, _, _ in parts]


def _parse_labelled(
    path: str, text: str, format: str, split: Callable[[list[str]], tuple[list[str], list[str]]]
) -> Transcripts:
    ids: list[str] = []
    texts: list[str] = []
    all_numbers = array("q")
    for lines, numbers in iterate_nonblank_lines(text):
        labels, rests = split(lines)
        ids += labels
        texts += rests
        all_numbers.extend(numbers)
    return Transcripts(path, format, texts, ids, all_numbers)


def parse_kaldi(file: TextFile) -> Transcripts:
    return _parse_labelled(file.path, file.text, "kaldi", split_leading)


def parse_trn(file: TextFile) -> Transcripts:
    """Alternatives stay in the text, since the choice among them depends on the other side."""
    parsed = _parse_labelled(file.path, TRN_COMMENT.sub("", file.text), "trn", split_trailing)
    if parsed.ids and parsed.lines and not all(parsed.ids):
        raise InputError(
            f"{file.path}, line {parsed.lines[parsed.ids.index('')]}: a trn line ends with its id in parentheses; "
            "set `format` if this is not trn"
        )
    texts = [text if "@" not in text or _ALTERNATIVES.search(text) else _NO_WORD.sub("", text) for text in parsed.texts]
    return replace(parsed, texts=texts, has_alternatives="{" in file.text and any(map(_ALTERNATIVES.search, texts)))


def parse_icefall(file: TextFile) -> Transcripts:
    """Lines such as `ID:⇥ref=['A', 'B']` and `ID:⇥hyp=[...]`. Those with other keys hold timestamps."""
    key = file.role[:3]
    ids, texts, numbers = [], [], []
    for number, line in enumerate(map(str.strip, file.text.split("\n")), 1):
        match = _ICEFALL_LINE.fullmatch(line)
        words = _parse_icefall_words(match[3]) if match and match[2] == key else ""
        if words is None or (line and not match):
            raise InputError(f"{file.path}, line {number}: {format_excerpt(line)} is not like \"ID: {key}=['A', 'B']\"")
        if match and match[2] == key:
            ids.append(match[1])
            texts.append(words)
            numbers.append(number)
    if not ids:
        raise InputError(f"{file.path} is given as the {file.role}, but has no {key}= lines")
    return Transcripts(file.path, "icefall", texts, ids, numbers)


def _parse_icefall_words(value: str) -> str | None:
    if not value.startswith(("['", '["', "[]")):
        return value
    if value.endswith("']") and '"' not in value and "\\" not in value:
        return value[2:-2].replace("', '", " ")  # a hundred times faster than parsing it
    try:
        with warnings.catch_warnings(action="ignore"):
            return " ".join(ast.literal_eval(value))
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
        return None


def parse_nlp(file: TextFile) -> Transcripts:
    """One recording, with a row for each token under the header `token|speaker|ts|endTs|punctuation|...`."""
    header, *rows = [line.strip().split("|") for line in file.text.split("\n") if line.strip()] or [[""]]
    if header[0] != "token":
        raise InputError(f"{file.path}: an .nlp file begins with the header token|speaker|...")
    mark = header.index("punctuation") if "punctuation" in header else len(header)
    recording = Transcripts(file.path, "nlp", [" ".join(row[0] + "".join(row[mark : mark + 1]) for row in rows)])
    return replace(recording, by_other_ids=replace(recording, ids=[PurePath(file.name).stem]))


LINE_PARSERS = {
    "lines": parse_lines,
    "kaldi": parse_kaldi,
    "trn": parse_trn,
    "icefall": parse_icefall,
    "nlp": parse_nlp,
}
