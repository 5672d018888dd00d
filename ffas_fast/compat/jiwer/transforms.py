"""The steps of a text pipeline. Each takes one string or a list of them."""

import functools
import re
import string
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ffas_fast.errors import InputError

__all__ = [
    "AbstractTransform",
    "Compose",
    "ExpandCommonEnglishContractions",
    "ReduceToListOfListOfChars",
    "ReduceToListOfListOfWords",
    "ReduceToSingleSentence",
    "RemoveEmptyStrings",
    "RemoveKaldiNonWords",
    "RemoveMultipleSpaces",
    "RemovePunctuation",
    "RemoveSpecificWords",
    "RemoveWhiteSpace",
    "Strip",
    "SubstituteRegexes",
    "SubstituteWords",
    "ToLowerCase",
    "ToUpperCase",
]

Transform = Callable[[Any], Any]

_WHITESPACE_RUN = re.compile(r"\s{2,}")
_BRACKETED = re.compile(r"[\[<][^\]>]*[\]>]")
# Applied in this order, so that the irregular forms are replaced first.
_CONTRACTIONS = {
    "won't": "will not",
    "can't": "can not",
    "let's": "let us",
    "n't": " not",
    "'re": " are",
    "'s": " is",
    "'d": " would",
    "'ll": " will",
    "'t": " not",
    "'ve": " have",
    "'m": " am",
}
# Unicode has no punctuation past its first two planes.
_PUNCTUATION_LIMIT = 0x20000


class AbstractTransform:
    """Subclass this and define `process_string`. Define `process_list` too if sentences affect each other."""

    def __call__(self, sentences: str | list[str]) -> Any:
        if isinstance(sentences, list):
            return self.process_list(sentences)
        if isinstance(sentences, str):
            return self.process_string(sentences)
        raise InputError(f"the input must be a string or list of strings, not {type(sentences).__name__}")

    def process_string(self, s: str) -> Any:
        raise NotImplementedError

    def process_list(self, inp: list[str]) -> list[Any]:
        return [*map(self.process_string, inp)]


class Compose:
    """Steps applied in order. For scoring, the last must give a list of tokens for each sentence.

    >>> Compose([ToLowerCase(), RemovePunctuation(), ReduceToListOfListOfWords()])("Well, no.")
    [['well', 'no']]
    """

    def __init__(self, transforms: Sequence[Transform]) -> None:
        self.transforms = transforms

    def __call__(self, text: Any) -> Any:
        for step in self.transforms:
            text = step(text)
        return text


class _Splitter(AbstractTransform):
    def process_list(self, inp: list[str]) -> list[list[str]]:
        return [self.process_string(sentence)[0] for sentence in inp] or [[]]


class ReduceToListOfListOfWords(_Splitter):
    """Split each sentence at `word_delimiter`, and drop the empty words."""

    def __init__(self, word_delimiter: str = " ") -> None:
        self.word_delimiter = word_delimiter

    def process_string(self, s: str) -> list[list[str]]:
        words = s.split(self.word_delimiter)
        return [words if all(words) else [*filter(None, words)]]


class ReduceToListOfListOfChars(_Splitter):
    """Split each sentence into its code points, spaces included."""

    def process_string(self, s: str) -> list[list[str]]:
        return [list(s)]


class ReduceToSingleSentence(AbstractTransform):
    """Join the sentences that are not empty, so that an alignment may cross their ends."""

    def __init__(self, word_delimiter: str = " ") -> None:
        self.word_delimiter = word_delimiter

    def process_string(self, s: str) -> str:
        return s

    def process_list(self, inp: list[str]) -> list[str]:
        joined = str(self.word_delimiter).join(filter(len, inp))
        return [joined] if joined else []


class BaseRemoveTransform(AbstractTransform):
    """Replace each of `tokens_to_remove` in turn, wherever it occurs."""

    def __init__(self, tokens_to_remove: Iterable[str], replace_token: str = "") -> None:
        self.tokens_to_remove, self.replace_token = tokens_to_remove, replace_token

    def process_string(self, s: str) -> str:
        for token in self._get_candidates(s):
            s = s.replace(token, self.replace_token)
        return s

    def _get_candidates(self, text: str) -> Iterable[str]:
        return self.tokens_to_remove


class RemoveWhiteSpace(BaseRemoveTransform):
    """Delete ASCII whitespace, or turn each such character into a space."""

    def __init__(self, replace_by_space: bool = False) -> None:
        super().__init__(list(string.whitespace), " " if replace_by_space else "")


class RemovePunctuation(BaseRemoveTransform):
    """Delete the characters of Unicode's punctuation categories."""

    def __init__(self) -> None:
        super().__init__(set(_list_punctuation()))

    def _get_candidates(self, text: str) -> Iterable[str]:
        marks = self.tokens_to_remove
        return marks.intersection(text) if isinstance(marks, set) else marks


class SubstituteRegexes(AbstractTransform):
    """Apply `re.sub` with each pattern and its replacement in turn."""

    def __init__(self, substitutions: Mapping[str, str]) -> None:
        self.substitutions = substitutions

    def process_string(self, s: str) -> str:
        for pattern in self.substitutions:
            s = _compile_pattern(pattern).sub(self.substitutions[pattern], s)
        return s


class SubstituteWords(AbstractTransform):
    """Replace each key in turn, where it occurs between word boundaries."""

    def __init__(self, substitutions: Mapping[str, str]) -> None:
        self.substitutions = substitutions

    def process_string(self, s: str) -> str:
        for word in self.substitutions:
            if word in s:
                s = _compile_word_pattern(word).sub(self.substitutions[word], s)
        return s


class RemoveSpecificWords(SubstituteWords):
    """Replace each of `words_to_remove` with a space."""

    def __init__(self, words_to_remove: list[str]) -> None:
        super().__init__(dict.fromkeys(words_to_remove, " "))


class RemoveMultipleSpaces(AbstractTransform):
    """Turn each run of two or more whitespace characters into one space. A lone tab stays."""

    def process_string(self, s: str) -> str:
        # The space is the only printable whitespace.
        return s if str.isprintable(s) and "  " not in s else _WHITESPACE_RUN.sub(" ", s)


class Strip(AbstractTransform):
    """Delete the whitespace at both ends."""

    def process_string(self, s: str) -> str:
        return s.strip()


class RemoveEmptyStrings(AbstractTransform):
    """Drop the blank sentences of a list. A single string is stripped."""

    def process_string(self, s: str) -> str:
        return s.strip()

    def process_list(self, inp: list[str]) -> list[str]:
        return [*filter(self.process_string, inp)]


class ExpandCommonEnglishContractions(AbstractTransform):
    """Expand lower-case contractions. Every `'s` becomes `is`, possessives too."""

    def process_string(self, s: str) -> str:
        if "'" in s:
            for contraction, expansion in _CONTRACTIONS.items():
                s = s.replace(contraction, expansion)
        return s


class ToLowerCase(AbstractTransform):
    """Apply `str.lower`."""

    def process_string(self, s: str) -> str:
        return s.lower()


class ToUpperCase(AbstractTransform):
    """Apply `str.upper`."""

    def process_string(self, s: str) -> str:
        return s.upper()


class RemoveKaldiNonWords(AbstractTransform):
    """Delete tags such as `<unk>` and `[cough]`."""

    def process_string(self, s: str) -> str:
        return _BRACKETED.sub("", s) if "<" in s or "[" in s else s


_compile_pattern: Callable[[str], re.Pattern[str]] = functools.lru_cache(4096)(re.compile)


@functools.lru_cache(4096)
def _compile_word_pattern(word: str) -> re.Pattern[str]:
    return re.compile(rf"\b{re.escape(word)}\b")


@functools.cache
def _list_punctuation() -> list[str]:
    return [mark for mark in map(chr, range(_PUNCTUATION_LIMIT)) if unicodedata.category(mark)[0] == "P"]
