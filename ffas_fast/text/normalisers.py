"""The registry of named normalisers. It has no heavy imports, since the command line's help reads it."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import filterfalse
from typing import NamedTuple

from ffas_fast.errors import InputError, InputTypeError
from ffas_fast.plugins import compute_function_signature, is_function_spec, load_function

type Normalizer = str | Callable[[str], str] | None
"""A name from `NORMALISERS`, "MODULE:FUNCTION", a function, or None for the text as it is."""


class Folding(NamedTuple):
    """The normalisation that kernels apply. With a Unicode `form`, they also lower-case the text."""

    form: str | None = None
    drop_punctuation: bool = False
    spoken: bool = False


class Normaliser(NamedTuple):
    """Kernels apply `folding`. A Python normaliser instead has a `function` that maps a list of texts."""

    summary: str
    folding: Folding = Folding()
    function: Callable[[list[str]], list[str]] | None = None
    check_references: Callable[[Iterable[str]], None] | None = None


def _normalise_english(texts: list[str]) -> list[str]:
    from ffas_fast.text.english import normalize_english

    return normalize_english(texts)


def _is_mostly_latin(texts: Iterable[str]) -> bool:
    """Return whether at least half of all letters are in the Latin script."""
    texts = list(texts)
    counts = Counter("".join(filterfalse(str.isascii, texts)))
    letters = {letter: count for letter, count in counts.items() if letter.isalpha()}
    non_latin_count = sum(count for letter, count in letters.items() if "LATIN" not in unicodedata.name(letter, ""))
    latin_margin = sum(letters.values()) - 2 * non_latin_count
    return latin_margin >= 0 or latin_margin + sum(map(str.isalpha, "".join(filter(str.isascii, texts)))) >= 0


def _require_latin(texts: Iterable[str]) -> None:
    if not _is_mostly_latin(texts):
        raise InputError(
            'the references are mostly not in the Latin script, and the "english" normaliser would break up their '
            'words; use the default, --normalize spoken (normalize="spoken")'
        )


NORMALISERS = {
    "spoken": Normaliser("the words that were said, in any script", Folding("NFKC", spoken=True)),
    "lower": Normaliser("lower case only", Folding("NFC")),
    "basic": Normaliser("lower case, with punctuation deleted", Folding("NFC", drop_punctuation=True)),
    "english": Normaliser("Whisper's normaliser", function=_normalise_english, check_references=_require_latin),
}
FOLDINGS = {None: Folding()} | {name: entry.folding for name, entry in NORMALISERS.items() if not entry.function}
"""The values of `normalize` that need no Python code."""


def is_kernel_normaliser(normalize: Normalizer) -> bool:
    return normalize is None or (type(normalize) is str and normalize in FOLDINGS)


def find_normaliser(normalize: Normalizer) -> Normaliser:
    if normalize is None:
        return Normaliser("none")
    if callable(normalize):
        return Normaliser("a user-defined function", function=lambda texts: list(map(normalize, texts)))
    if not isinstance(normalize, str):
        raise InputTypeError(f"normalize must be None, a name or a callable, not {type(normalize).__name__}")
    if is_function_spec(normalize):
        return Normaliser("a user-defined function", function=lambda texts: _apply_named_function(normalize, texts))
    if normalize not in NORMALISERS:
        names = ", ".join(f'"{name}"' for name in NORMALISERS)
        raise InputError(f'normalize must be None, {names}, "MODULE:FUNCTION" or a callable, not {normalize!r}')
    return NORMALISERS[normalize]


def _apply_named_function(spec: str, texts: list[str]) -> list[str]:
    function = load_function(spec)
    try:
        return list(map(function, texts))
    except Exception as error:  # on the command line, an uncaught exception's exit status means failed items
        raise InputError(f"the normaliser {spec} failed ({type(error).__name__}: {error})") from error


def get_normaliser_signature(normalize: Normalizer) -> str | None:
    """Return the normaliser's identifier in reports. Results are comparable only if their identifiers are equal."""
    if callable(normalize):
        return compute_function_signature(normalize)
    return (
        compute_function_signature(load_function(normalize)) if normalize and is_function_spec(normalize) else normalize
    )
