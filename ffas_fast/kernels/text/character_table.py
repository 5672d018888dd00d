"""The layout of the character table, which `text.character_table` fills from Python's Unicode data.

It has three sections indexed by code point: entries, traits and decompositions. The decomposed forms and a hash table
of composing pairs follow them.
"""

from ffas_fast.kernels.machine import to_signed
from ffas_fast.kernels.machine.memory import read
from ffas_fast.kernels.runtime import kernel
from ffas_fast.kernels.text import Tokens

SEPARATOR = 0x20
DELIMITER = 0x110000
"""The first value above Unicode. It marks a custom delimiter before folding, and a space inside a word after it."""
ALPHABET_SIZE = DELIMITER + 1

# An entry holds the symbol that a character folds to, and flags that are set for most characters. It is zero until
# Python registers the character. The Unicode form of a CONTEXT_FREE character does not depend on its neighbours.
SYMBOL_MASK = (1 << 21) - 1
KNOWN, CONTEXT_FREE, KEPT, UNPUNCTUATED, SPACED, UNITLESS = (1 << bit for bit in range(21, 27))
DEFAULT_FLAGS = KNOWN | CONTEXT_FREE | KEPT | UNPUNCTUATED | SPACED | UNITLESS
FOLDS_TO_LETTER = 1 << 27
"""The symbol has the trait `LETTER`. This flag is not among the defaults, and is the highest bit of an entry."""
DROPPED = SYMBOL_MASK
"""The symbol of a character that is not `KEPT`."""

# Traits hold the canonical combining class, and the properties that Unicode normalisation, lower-casing and the
# "spoken" rules read.
TRAITS = ALPHABET_SIZE
COMBINING_CLASS = 0xFF
UNSTABLE, COMPOSES_BACKWARD, COMPOSES_FORWARD, FORMS_CHILLU = (1 << bit for bit in range(8, 12))
CASED, CASE_IGNORABLE, SIGMA, KEEPS_DOT, DROPPED_AFTER_I = (1 << bit for bit in range(12, 17))
LETTER, DIGIT, MARK, PUNCTUATION, UNSPACED_LETTER, UNIT_SIGN = (1 << bit for bit in range(17, 23))
# Digits join into one number only within a style. A COMPLETE_NUMBER, such as ½ or ①, joins no other digit.
STARTS_NUMBER, ENDS_NUMBER, SUPERSCRIPT, SUBSCRIPT, COMPLETE_NUMBER = (1 << bit for bit in range(23, 28))
NUMERAL_STYLE = SUPERSCRIPT | SUBSCRIPT | COMPLETE_NUMBER

# A decomposition holds the table offset of its code points, shifted left by LENGTH_BITS, and their count.
DECOMPOSITIONS, LENGTH_BITS = 2 * ALPHABET_SIZE, 5
DECOMPOSED_FORMS, MAX_DECOMPOSITION_LENGTH = 3 * ALPHABET_SIZE, 18

# A slot of the hash table holds two code points and their composite, or zeros if it is empty.
COMPOSITIONS, COMPOSITION_SLOTS, COMPOSITION_MULTIPLIER = DECOMPOSED_FORMS + (1 << 19), 1 << 13, 2477
TABLE_SIZE = COMPOSITIONS + 3 * COMPOSITION_SLOTS


@kernel(inline=True)
def get_traits(table: Tokens, code_point: int) -> int:
    return to_signed(read(table, TRAITS + code_point))
