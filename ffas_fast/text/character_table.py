"""The table with which kernels normalise text, filled from Python's Unicode data on each character's first use."""

import functools
import itertools
import unicodedata
from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ffas_fast.batch.text import encode_utf32
from ffas_fast.kernels.text import character_table as layout
from ffas_fast.kernels.text.character_table import DEFAULT_FLAGS, DELIMITER, SEPARATOR
from ffas_fast.kernels.text.folding import ASCII_PATH, LOWER_CASE, SPOKEN_RULES
from ffas_fast.text import spoken
from ffas_fast.text.normalisers import Folding

_ASCII = "".join(map(chr, range(128)))
# Hangul composes by rule, so the Unicode data does not list it.
_LEADING_JAMO, _NON_LEADING_JAMO = range(0x1100, 0x1113), range(0x1161, 0x11C3)
# No character past the first two planes takes part in a composition.
_COMPOSITION_LIMIT = 0x20000
_LETTER_COMPOSITIONS = {(ord(pair[0]), ord(pair[1])): letter for letter, pair in spoken.INDIVISIBLE_LETTERS.items()}


class CharacterTable:
    """The symbol and traits of each character. With a custom delimiter, whitespace and punctuation are letters."""

    def __init__(self, folding: Folding, split_on_whitespace: bool) -> None:
        self._form: Any = folding.form
        self._folding, self._split_on_whitespace = folding, split_on_whitespace
        self.spoken = folding.spoken and split_on_whitespace
        self.rules = LOWER_CASE * bool(folding.form) | SPOKEN_RULES * self.spoken
        self.rules |= ASCII_PATH * (split_on_whitespace and not folding.drop_punctuation)
        self.entries = np.zeros(layout.TABLE_SIZE, np.uint32)
        self.entries[DELIMITER] = SEPARATOR | DEFAULT_FLAGS
        # Threads may register one character concurrently. This assigns it a single offset without a lock.
        offsets = itertools.count(layout.DECOMPOSED_FORMS, layout.MAX_DECOMPOSITION_LENGTH)
        self._decomposition_offsets: defaultdict[str, int] = defaultdict(offsets.__next__)
        self._can_compose = False
        self.register_text(_ASCII)

    def register_text(self, text: str) -> None:
        self.register_code_points(np.frombuffer(encode_utf32(text), "<u4"))

    def register_code_points(self, code_points: NDArray[np.uint32]) -> None:
        """Fill the entries of `code_points`, and of every character that they decompose or fold to."""
        for code_point in set(code_points[self.entries[code_points] == 0].tolist()):
            self._register_character(chr(code_point))

    def register_compositions(self) -> None:
        """Fill the composition hash table, which only the `unicode_form` kernel reads."""
        if not self._can_compose:
            self.entries[layout.COMPOSITIONS :] = _build_composition_slots()
            self.register_text("".join([*_build_compositions().values(), *spoken.INDIVISIBLE_LETTERS]))
            self._can_compose = True

    def _register_character(self, character: str) -> None:
        code_point = ord(character)
        if self.entries[code_point]:
            return
        composed, decomposed = self._normalise_character(character)
        symbol = self._get_symbol(composed[0])
        for other in (set(decomposed) | {chr(symbol) if symbol < DELIMITER else character}) - {character}:
            self._register_character(other)
        traits = self._get_form_traits(composed) | (spoken.get_traits(character) if self.spoken else 0)
        traits |= spoken.get_numeral_traits(character, composed) if self._folding.spoken else 0
        if decomposed != character:
            offset = self._decomposition_offsets[character]
            self.entries[offset : offset + len(decomposed)] = [*map(ord, decomposed)]
            self.entries[layout.DECOMPOSITIONS + code_point] = offset << layout.LENGTH_BITS | len(decomposed)
        # The entry is written last, since it publishes the character to other threads.
        self.entries[layout.TRAITS + code_point] = traits
        self.entries[code_point] = symbol | self._get_flags(symbol, traits)

    def _normalise_character(self, character: str) -> tuple[str, str]:
        """Return the composed and the decomposed form of `character`."""
        if not self._form or (self._folding.spoken and character in spoken.INDIVISIBLE_LETTERS):
            return character, character
        text = spoken.replace_before_nfkc(character) if self.spoken else character
        return unicodedata.normalize(self._form, text), unicodedata.normalize(self._form.replace("C", "D"), text)

    def _get_symbol(self, character: str) -> int:
        character = character.lower()[0] if self._form else character
        if self.spoken:
            return spoken.get_symbol(character)
        if character.isspace() and self._split_on_whitespace:
            return SEPARATOR
        if character == " ":
            return DELIMITER
        if self._folding.drop_punctuation and unicodedata.category(character)[0] == "P":
            return layout.DROPPED
        return ord(character)

    def _get_flags(self, symbol: int, traits: int) -> int:
        if symbol == layout.DROPPED:  # the canonical order of a mark is irrelevant if the mark is then dropped
            return DEFAULT_FLAGS ^ layout.KEPT ^ layout.CONTEXT_FREE * bool(traits & layout.UNSTABLE)
        is_contextual = traits & (layout.COMBINING_CLASS | layout.UNSTABLE | layout.COMPOSES_BACKWARD)
        flags = DEFAULT_FLAGS ^ layout.CONTEXT_FREE * bool(is_contextual)
        if not self.spoken:
            return flags
        symbol_traits = spoken.get_traits(chr(symbol))
        # The kernel decides from its neighbours whether an apostrophe is punctuation.
        is_punctuation = symbol == ord("<") or (symbol != ord("'") and bool(symbol_traits & layout.PUNCTUATION))
        flags ^= layout.UNPUNCTUATED * is_punctuation
        flags ^= layout.SPACED * bool(symbol_traits & layout.UNSPACED_LETTER)
        flags ^= layout.UNITLESS * bool(symbol_traits & layout.UNIT_SIGN)
        return flags | layout.FOLDS_TO_LETTER * bool(symbol_traits & layout.LETTER)

    def _get_form_traits(self, composed: str) -> int:
        """Return the normalisation and case traits of a character whose normal form in isolation is `composed`."""
        if not self._form:
            return 0
        if len(composed) > 1:
            return layout.UNSTABLE
        # Python does not expose the Cased and Case_Ignorable properties, but its final-sigma rule depends on them.
        is_cased = (composed + "Σ").lower().endswith("ς")
        is_ignorable = not is_cased and ("a" + composed + "Σ").lower().endswith("ς")
        traits = is_cased * layout.CASED | is_ignorable * layout.CASE_IGNORABLE
        if composed.isascii():
            # Many ASCII characters compose with a mark. Assuming that all do avoids building the composition table.
            return traits | layout.COMPOSES_FORWARD
        firsts, seconds = _find_composing_characters(self._folding.spoken)
        decomposed = unicodedata.normalize("NFD", composed)
        contextual_traits = (
            (composed == "Σ") * layout.SIGMA
            | (composed == "İ" and not self._folding.spoken) * layout.KEEPS_DOT
            | (composed == "\N{COMBINING DOT ABOVE}" and self._folding.spoken) * layout.DROPPED_AFTER_I
            | (composed == "\N{ZERO WIDTH JOINER}" and self.spoken) * layout.FORMS_CHILLU
        )
        return (
            traits
            | unicodedata.combining(composed)
            | (contextual_traits and contextual_traits | layout.UNSTABLE)
            | (decomposed != composed or composed in firsts) * layout.COMPOSES_FORWARD
            | (decomposed[0] in seconds) * layout.COMPOSES_BACKWARD
        )


get_character_table = functools.cache(CharacterTable)


@functools.cache
def _build_compositions() -> dict[tuple[int, int], str]:
    """Map each pair of code points that NFC composes, except Hangul, to its composite."""
    pairs = {}
    for character in filter(unicodedata.decomposition, map(chr, range(_COMPOSITION_LIMIT))):
        first, *rest = unicodedata.decomposition(character).split()
        if len(rest) == 1 and not first.startswith("<") and unicodedata.is_normalized("NFC", character):
            pairs[int(first, 16), int(rest[0], 16)] = character
    return pairs


@functools.cache
def _find_composing_characters(is_spoken: bool) -> tuple[set[str], set[str]]:
    """Return the sets of first and of second characters of the pairs that compose."""
    firsts, seconds = zip(*_build_compositions(), *(_LETTER_COMPOSITIONS if is_spoken else ()), strict=True)
    return set(map(chr, [*firsts, *_LEADING_JAMO])), set(map(chr, [*seconds, *_NON_LEADING_JAMO]))


def _build_composition_slots() -> NDArray[np.uint32]:
    slots = np.zeros((layout.COMPOSITION_SLOTS, 3), np.uint32)
    for (first, second), composite in (_build_compositions() | _LETTER_COMPOSITIONS).items():
        slot = (first + second * layout.COMPOSITION_MULTIPLIER) % len(slots)
        while slots[slot, 0]:
            slot = (slot + 1) % len(slots)
        slots[slot] = first, second, ord(composite)
    return slots.ravel()
