"""Tokenisation of string pairs, under the normalisers that kernels apply."""

import codecs
import functools
import sys
from itertools import pairwise
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ffas_fast.batch.text import StringList, TextColumn
from ffas_fast.batch.tokens import MAX_ITEM_LENGTH, TokenPairs, acquire_pairs, check_lengths
from ffas_fast.errors import InputError
from ffas_fast.kernels.formats import LENGTH
from ffas_fast.kernels.text import MARGIN, REFERENCE_TOTAL, folding, tokenise
from ffas_fast.kernels.text.character_table import DELIMITER, SEPARATOR
from ffas_fast.kernels.text.tokenise import write_string_views
from ffas_fast.text.character_table import get_character_table
from ffas_fast.text.normalisers import FOLDINGS

type Unit = Literal["word", "char"]
WORD_SYMBOLS = "word symbols"
"""An internal unit: the symbols of each word, with a separator between words."""

_UNITS = {"word": tokenise.WORDS, "char": tokenise.CHARACTERS, WORD_SYMBOLS: tokenise.WORD_SYMBOLS}
_MAX_SMALL_BATCH_LENGTH = 100_000
"""In characters. A larger batch may benefit from a second thread."""
_MAX_NORMALISED_LENGTH = 4 * MAX_ITEM_LENGTH


class Tokeniser:
    """Fills `TokenPairs` from text. With `trim`, each pair's common affixes are excluded from its spans."""

    def __init__(
        self, unit: str, normalize: str | None, delimiter: str | None, remove_delimiter: bool, trim: bool
    ) -> None:
        if unit not in _UNITS:
            raise InputError(f'unit must be "word" or "char", not {unit!r}')
        self._table = get_character_table(FOLDINGS[normalize], delimiter is None)
        self._delimiter = np.array([*map(ord, delimiter or "")], np.uint32)
        kernel_unit = tokenise.CHARACTERS_WITHOUT_SEPARATORS if unit == "char" and remove_delimiter else _UNITS[unit]
        self._settings = self._table.entries, self._table.rules, self._delimiter, kernel_unit, trim
        # In an unspaced script, each letter gains a separator.
        self._expansion_factor = 2 if self._table.spoken and unit != "char" else 1

    def fill_chunk(self, pairs: TokenPairs, references: TextColumn, hypotheses: TextColumn, chunk: slice) -> None:
        count = pairs.count = chunk.stop - chunk.start
        size, reference_owner = references.write_views(chunk, pairs.views, 0)
        hypothesis_size, hypothesis_owner = hypotheses.write_views(chunk, pairs.views, count)
        pairs.buffer_owners = [reference_owner, hypothesis_owner]
        self._reserve_capacity(pairs, size + hypothesis_size, references, hypotheses, chunk)
        if not self._run_kernel(pairs):
            return
        if (rows := self._find_rows_with_status(pairs, folding.UNKNOWN_CHARACTER)).size:
            strings = references.get_strings(chunk) + hypotheses.get_strings(chunk)
            self._table.register_text("".join([strings[row] for row in rows.tolist()]))
            if not self._run_kernel(pairs):
                return
        self._normalise_rows(pairs, self._find_rows_with_status(pairs, folding.UNSTABLE_FORM))
        self._reserve_capacity(pairs, int(pairs.views[: 2 * count, LENGTH].sum()), references, hypotheses, chunk)
        self._run_kernel(pairs)

    def fill_pair(self, pairs: TokenPairs, reference: str, hypothesis: str) -> None:
        if not self.try_fill_small_batch(pairs, [reference, hypothesis]):
            columns = StringList([reference], "reference"), StringList([hypothesis], "hypothesis")
            self.fill_chunk(pairs, *columns, slice(0, 1))

    def try_fill_small_batch(self, pairs: TokenPairs, strings: list[str]) -> bool:
        """Fill from `strings`: the references, then the hypotheses. Return False if they need `fill_chunk`."""
        pairs.count = count = len(strings) // 2
        try:
            size = write_string_views(id(strings), 2 * count, pairs.views, 0)
        except TypeError:
            return False
        return size < _MAX_SMALL_BATCH_LENGTH and not self._run_kernel(pairs)

    def _reserve_capacity(
        self, pairs: TokenPairs, size: int, references: TextColumn, hypotheses: TextColumn, chunk: slice
    ) -> None:
        if self._expansion_factor * size > pairs.size:
            for column, lengths in zip(
                (references, hypotheses), np.split(pairs.views[: 2 * pairs.count], 2), strict=True
            ):
                check_lengths(lengths[:, LENGTH], column.name, column.first_index + chunk.start)
            pairs.reserve(self._expansion_factor * size)

    def _run_kernel(self, pairs: TokenPairs) -> int:
        return tokenise.tokenise_pairs(
            pairs.views, pairs.count, *self._settings, pairs.scratch, pairs.tokens, pairs.spans
        )

    @staticmethod
    def _find_rows_with_status(pairs: TokenPairs, status: int) -> NDArray[np.intp]:
        """Return the reference and hypothesis rows of `pairs.views` for the pairs that failed with `status`."""
        pair_indices = np.flatnonzero(pairs.spans[: pairs.count, REFERENCE_TOTAL] == status)
        return np.concatenate([pair_indices, pair_indices + pairs.count])

    def _normalise_rows(self, pairs: TokenPairs, rows: NDArray[np.intp]) -> None:
        """Point these rows at copies of their strings in the normaliser's Unicode form."""
        from ffas_fast.kernels.text.unicode_form import normalise_strings

        self._table.register_compositions()
        capacity, size = int(pairs.views[rows, LENGTH].sum()) + MARGIN, -1
        while size < 0:
            if capacity > _MAX_NORMALISED_LENGTH:
                raise InputError(
                    f"an utterance exceeds the limit of {MAX_ITEM_LENGTH:,} characters when it is normalised; "
                    "split it into shorter utterances"
                )
            capacity *= 2
            views, (decomposed, results) = pairs.views[rows], np.empty((2, capacity), np.uint32)
            size = normalise_strings(views, self._table.entries, self._delimiter, pairs.scratch, decomposed, results)
        self._table.register_code_points(results[:size])
        pairs.views[rows] = views
        pairs.buffer_owners.append(results)


get_tokeniser = functools.lru_cache(64)(Tokeniser)


def tokenise_text(
    text: str, unit: str, normalize: str | None, delimiter: str | None, remove_delimiter: bool
) -> list[str]:
    """Return the words or characters of `text` that the kernels compare."""
    pairs = acquire_pairs()
    tokeniser = get_tokeniser(WORD_SYMBOLS if unit == "word" else unit, normalize, delimiter, remove_delimiter, False)
    tokeniser.fill_pair(pairs, text, "")
    start, count = pairs.spans.item(0), pairs.spans.item(1)
    symbols = pairs.tokens[start : start + count]
    normalised = _decode_symbols(symbols if delimiter is None else np.where(symbols == DELIMITER, ord(" "), symbols))
    if unit == "char":
        tokens = list(normalised)
    elif delimiter is None:
        tokens = normalised.split()
    else:
        boundaries = [-1, *np.flatnonzero(symbols == SEPARATOR).tolist(), count] if count else []
        tokens = [normalised[left + 1 : right] for left, right in pairwise(boundaries)]
    pairs.release()
    return tokens


def _decode_symbols(symbols: NDArray[np.uint32]) -> str:
    return codecs.utf_32_le_decode(symbols.data, "surrogatepass", True)[0]


def find_unused_character(text: str) -> str:
    """Return a character that is not in `text`, for use as a delimiter.

    >>> find_unused_character("a\\0b")
    '\\x01'
    """
    if "\0" not in text:
        return "\0"
    used = {" ", *text}
    return next(character for character in map(chr, range(sys.maxunicode)) if character not in used)
