"""Whisper's English normalisation, equal to the `whisper-normalizer` package's `compat="whisper"` but with less work.

Most words need nothing except lower case and a look-up in the package's spelling table. Only the short
spans between such words go to the package: each distinct span once, and many to a call.

Why the result is the same:

1. The package begins by lower-casing and deleting bracketed text. A second pass of that changes nothing,
   so it can be done here first. The text is then cut at single spaces into tokens.
2. A token is *plain* if it holds only words of a to z, none of them a filler, an abbreviation or a number
   word in the package's tables, among marks that the package turns into spaces. Every other rule needs one
   of those words, an apostrophe, a digit or a symbol to start from. So only spelling changes a plain token.
3. Rules reach from other tokens into plain ones in two ways. An apostrophe joins the token before it, even
   across fillers. And a few words end a phrase: "it's *been*", "and *a half*", "21 *st*". Such neighbours
   are made part of the span.
4. Any other plain token is a separator. No pattern matches across it, and the number parser, which looks one
   word each way, sees only that it is no number and restarts after it. So all separators are equivalent, and one
   placeholder letter serves for them, also between the spans of one call. The ends of a text are not
   separators, nor is anything after an unclosed bracket, so spans with those get a call each.
5. The package's table of replacements is most of its cost. Each entry needs an apostrophe or its own word,
   so spans with neither go to a copy of the normaliser whose table is empty.

This argument is about one version's code. Any other version is simply called on each text, as is this one
if a text holds a character that is reserved here, or makes the package fail.
"""

import copy
import functools
import re
import reprlib
from collections import defaultdict
from collections.abc import Callable, Iterable

from ffas_fast.errors import InputError, import_extra

_VERIFIED_VERSIONS = {"1.1.1"}

# A letter that the package leaves alone, and that no other character turns into.
_SEPARATOR = "\N{LATIN LETTER TWO WITH STROKE}"
_TEXT_END = "\0"

_BRACKETED = re.compile(r"[\[<].*?[\]>]", re.DOTALL)
_PARENTHESISED = re.compile(r"\([^)]+\)")
_OPENING = re.compile(r"[\[<(]")
_WORD = re.compile("[a-z]+")
# Of two periods in a row the package keeps one, so those are not plain.
_WORDS_AND_MARKS = re.compile(r"""(?:[-a-z,;:!?"/&*\t\n\r–—“”‘’]++|\.(?!\.))++""")

# One letter for each token's kind lets a regular expression find the spans.
_PLAIN, _PHRASE_END, _SPECIAL, _FILLER, _CLITIC, _BOUNDARY = "pesvc|"
_CLITIC_HOST = re.compile(f"[{_PLAIN}{_PHRASE_END}](?={_FILLER}*{_CLITIC})")
_SPAN = re.compile(f"[{_SPECIAL}{_FILLER}{_CLITIC}][^{_PLAIN}{_BOUNDARY}]*")

# A span's text, and whether it has a separator before it and after it.
_Span = tuple[str, bool, bool]


def normalize_english(texts: list[str]) -> list[str]:
    """What `whisper_normalizer`'s `EnglishTextNormalizer(compat="whisper")` gives for each text. Thread-safe.

    >>> normalize_english(["Mr. Grey's colour cost twenty-five dollars.", "Um, it's been fine"])
    ['mister gray is color cost $25', 'it has been fine']
    """
    return _get_normalizer().normalize(texts) if texts else []


class _Normalizer:
    """The package's normaliser and what its tables say. Nothing changes after construction."""

    def __init__(self) -> None:
        purpose = 'normalize="english"'
        version = import_extra("whisper_normalizer", extra="english", purpose=purpose).__version__
        module = import_extra("whisper_normalizer.english", extra="english", purpose=purpose)
        self.package: Callable[[str], str]
        self.package = package = module.EnglishTextNormalizer(compat="whisper")
        self.is_verified = version in _VERIFIED_VERSIONS
        if not self.is_verified:
            return
        self.without_replacements = copy.copy(package)
        self.without_replacements.replacers = {}
        self.spellings: dict[str, str] = package.standardize_spellings.mapping
        self.filler = re.compile(package.ignore_patterns)
        replaced = _extract_words(pattern for pattern in package.replacers if "'" not in pattern)
        self.needs_replacements = re.compile(rf"'|\b(?:{'|'.join(sorted(replaced))})\b")
        self.special_words = replaced | _extract_words([self.filler.pattern]) | package.standardize_numbers.words
        self.phrase_ends = _extract_words(pattern.partition(" ")[2] for pattern in package.replacers)
        self.phrase_ends |= {"a", "half", "st", "nd", "rd", "th", "s"}
        self.notable_words = frozenset().union(self.special_words, self.phrase_ends, self.spellings)

    def normalize(self, texts: list[str]) -> list[str]:
        lowered = _remove_brackets(list(map(str.lower, texts)))
        joined = f" {_TEXT_END} ".join(lowered)
        if self.is_verified and joined.count(_TEXT_END) == len(texts) - 1 and _SEPARATOR not in joined:
            try:
                return self._normalize_by_spans([_TEXT_END, *joined.split(" "), _TEXT_END])
            except InputError:
                pass  # The same failure comes again below, where it can name the text.
        return [_call_package(self.package, text) for text in texts]

    def _normalize_by_spans(self, tokens: list[str]) -> list[str]:
        """The normal form of each text. Every output carries the space that goes before it."""
        kind_of, output_of = self._classify_tokens(set(tokens))
        kinds = "".join(map(kind_of.__getitem__, tokens))
        outputs = list(map(output_of.__getitem__, tokens))
        if _CLITIC in kinds:
            kinds = _CLITIC_HOST.sub(_SPECIAL, kinds)
        starts_by_span: defaultdict[_Span, list[int]] = defaultdict(list)
        for start, stop in map(re.Match.span, _SPAN.finditer(kinds)):
            text = tokens[start]
            if stop - start > 1:
                text = " ".join(tokens[start:stop])
                outputs[start:stop] = [""] * (stop - start)
            starts_by_span[text, kinds[start - 1] != _BOUNDARY, kinds[stop] != _BOUNDARY].append(start)
        for span, output in self._normalize_spans(starts_by_span).items():
            for start in starts_by_span[span]:
                outputs[start] = output
        return "".join(outputs[:-1]).split(f"{_TEXT_END} ")[1:]

    def _classify_tokens(self, tokens: set[str]) -> tuple[dict[str, str], dict[str, str]]:
        """Each token's kind, and its output if it stays outside the spans."""
        bare = set(filter(str.isalpha, filter(str.isascii, tokens))) - self.notable_words
        kind_of = dict.fromkeys(bare, _PLAIN) | {_TEXT_END: _BOUNDARY}
        output_of = dict(zip(bare, map(" ".__add__, bare), strict=True)) | {_TEXT_END: _TEXT_END}
        for token in tokens.difference(kind_of):
            words = _WORD.findall(token)
            if words and self.special_words.isdisjoint(words) and _WORDS_AND_MARKS.fullmatch(token):
                kind_of[token] = _PHRASE_END if words[0] in self.phrase_ends else _PLAIN
                output_of[token] = " " + " ".join(map(self.spellings.get, words, words))
            else:
                rest = self.filler.sub("", token).lstrip()
                kind_of[token] = _FILLER if not rest else _CLITIC if rest[0] == "'" else _SPECIAL
                output_of[token] = ""
        return kind_of, output_of

    def _normalize_spans(self, spans: Iterable[_Span]) -> dict[_Span, str]:
        outputs = {}
        batches: defaultdict[Callable[[str], str], list[str]] = defaultdict(list)
        for span in spans:
            text, before, after = span
            normalizer = self.package if self.needs_replacements.search(text) else self.without_replacements
            if before and after and not _OPENING.search(text):
                batches[normalizer].append(text)
            else:
                output = _call_package(normalizer, f"{_SEPARATOR} " * before + text + f" {_SEPARATOR}" * after)
                output = output.removeprefix(_SEPARATOR) if before else " " + output
                outputs[span] = output.removesuffix(f" {_SEPARATOR}")
        for normalizer, texts in batches.items():
            output = _call_package(normalizer, f"{_SEPARATOR} " + f" {_SEPARATOR} ".join(texts) + f" {_SEPARATOR}")
            pieces = output.removeprefix(_SEPARATOR).split(f" {_SEPARATOR}")[:-1]
            outputs.update({(text, True, True): piece for text, piece in zip(texts, pieces, strict=True)})
        return outputs


_get_normalizer = functools.cache(_Normalizer)


def _extract_words(patterns: Iterable[str]) -> set[str]:
    return set(_WORD.findall(" ".join(patterns).replace(r"\b", " ")))


def _remove_brackets(texts: list[str]) -> list[str]:
    joined = "".join(texts)
    for pattern, openings in (_BRACKETED, "[<"), (_PARENTHESISED, "("):
        if any(opening in joined for opening in openings):
            texts = list(map(functools.partial(pattern.sub, ""), texts))
    return texts


def _call_package(normalizer: Callable[[str], str], text: str) -> str:
    try:
        return normalizer(text)
    except Exception as error:
        raise InputError(f"whisper-normalizer fails on the text {reprlib.repr(text)}: {error!r}") from error
