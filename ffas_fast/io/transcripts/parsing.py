"""Parsing a file in a known format, and checking that what stands in place of the words is words."""

import re
from collections.abc import Sequence

from ffas_fast.errors import InputError
from ffas_fast.io.files import format_excerpt
from ffas_fast.io.transcripts.line_formats import LINE_PARSERS
from ffas_fast.io.transcripts.records import FORMAT_NOTE, TextFile, Transcripts

_SAMPLE_SIZE, _MAX_POSITIONS = 500, 6
# Each has a description, how many of the transcripts must match, and a pattern.
_MARKUP = (
    ("timestamps", any, r"^\[?[\d:.,]++s? -+> [\d:.,]++s?(?:\]|$)"),
    ("terminal colour codes", any, r"\x1b\[[\d;]*m"),
    ("a model's prompt", any, r"<asr_text>"),
    ("printed Python objects", all, r"""(?s)^(?:\[['"].*['"]\]|\(['"].*['"],\)|b['"].*['"]|\{['"].*\}|\[\])\Z"""),
)
_PROMPT = re.compile(r"[^<\[]*[^\W\d_] ?(?::|<[^\s<>]+>)")
_SEPARATOR = re.compile(r"[-–—|,;:=]+>?(?:\s|$)")
_PATH = r"(?:\S*\.(?i:wav|flac|mp3|ogg|opus|sph|m4a)|\.*/\S+|[^/\\]*[/\\]\S*(?:[/\\]\S*|\.[A-Za-z][\w:]*))[,;]?"
_NUMBER = r"(?:[A-Za-z_]+[=:])?[^\w<]*+\d[\d\W]*+(?:[eE][-+]?\d+|m?s)?\W*"
_NON_FINITE = r"(?:[A-Za-z_]+[=:])?\W*+(?i:inf|infinity|nan)\W*"
_MAX_TOKEN_SIZE = 300


def parse_file(file: TextFile, format: str) -> Transcripts:
    """Unless the user named the format, metadata or markup among the words is an error."""
    if format in LINE_PARSERS:
        transcripts = LINE_PARSERS[format](file)
    else:
        from ffas_fast.io.transcripts import table_formats  # plain text needs none of its imports

        transcripts = (table_formats.parse_manifest if format == "jsonl" else table_formats.parse_delimited)(file)
    if file.format is None and (texts := sample_texts(transcripts.texts)):
        for description, quantifier, pattern in _MARKUP:
            if quantifier(matches := list(map(re.compile(pattern).search, texts))):
                raise _build_error(transcripts, description, next(filter(None, matches)).string)
        if not file.is_in_directory:
            check_no_metadata(transcripts, texts)
    return transcripts


def sample_texts(texts: Sequence[str]) -> list[str]:
    return list(filter(None, map(str.strip, texts[:_SAMPLE_SIZE])))


def check_no_metadata(transcripts: Transcripts, texts: list[str]) -> None:
    """Raise if all the `texts` have something other than a word in the same position."""
    if len(set(texts)) > 1 and (prompt := _PROMPT.match(_find_common_prefix(texts))):
        raise _build_error(transcripts, f"the prefix {format_excerpt(prompt[0])} on every line", texts[0])
    if transcripts.format == "kaldi" and len(texts) > 1 and all(map(_SEPARATOR.match, texts)):
        raise _build_error(transcripts, "a separator after each id", texts[0])
    has_named_words = transcripts.format in ("nlp", "icefall") or (transcripts.table and transcripts.table.header)
    if not has_named_words and (token := _find_metadata_token(texts)):
        description = f"numbers or paths such as {format_excerpt(token)} in the same position on every line"
        raise _build_error(transcripts, description, texts[0])


def _find_common_prefix(texts: list[str]) -> str:
    first, last = min(texts), max(texts)
    return next((first[:index] for index, character in enumerate(first) if character != last[index]), first)


def _find_metadata_token(texts: list[str]) -> str | None:
    """A token position, counted from either end, that holds only numbers or paths is metadata. Returns its first."""
    if all(text.replace(" ", "").isdecimal() for text in texts):  # spoken digits
        return None
    depth = min(max(len(texts) - 1, 1), _MAX_POSITIONS)  # a few sentences may have a number near their ends by chance
    leading = zip(*(text.split(None, _MAX_POSITIONS)[:_MAX_POSITIONS] for text in texts), strict=False)
    trailing = zip(*(text.rsplit(None, depth)[::-1][:depth] for text in texts), strict=False)
    checks = [(tokens, f"{_NUMBER}|{_PATH}") for tokens in (*leading, *trailing)]
    if len(texts) == 1:  # any number would count, so only what is unlikely to be spoken at either end does
        checks = [(checks[0][0], rf"-?\d+\.\d+|{_PATH}"), (checks[-1][0], rf"-\d[\d.]*|{_PATH}")] * (" " in texts[0])
    for tokens, pattern in checks:
        finite = [token for token in tokens if not re.fullmatch(_NON_FINITE, token[:_MAX_TOKEN_SIZE])]
        if finite and all(len(token) < _MAX_TOKEN_SIZE and re.fullmatch(pattern, token) for token in finite):
            return str(finite[0])
    return None


def _build_error(transcripts: Transcripts, description: str, example: str) -> InputError:
    return InputError(
        f"{transcripts.source} has {description}, as in {format_excerpt(example)}; remove that from the file, "
        f'or pass format="{transcripts.format}" to score it as words{FORMAT_NOTE}'
    )
