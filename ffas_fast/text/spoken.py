"""How the "spoken" normaliser classifies each character. Rules that depend on neighbours are in `kernels.text`.

Pictographs and unspaced scripts are listed by Unicode block, so that a character newer than Python's Unicode data is
classified like the rest of its block.
"""

import unicodedata

from ffas_fast.kernels.text import character_table as layout

type Ranges = tuple[tuple[int, int], ...]

PUNCTUATION_SYMBOL = "!"
"""Represents all non-ASCII punctuation until the kernel replaces it with a separator."""
INDIVISIBLE_LETTERS = {"ำ": "\u0e4d\u0e32", "ຳ": "\u0ecd\u0eb2", "ໜ": "ຫນ", "ໝ": "ຫມ"}
"""Thai and Lao letters that NFKC would split, and the pair of code points that composes to each instead."""

# Applied before NFKC, which would turn these into letters, stray combining marks or decimal separators.
_REPLACEMENTS_BEFORE_NFKC = {
    **dict.fromkeys("\u00b4\u0384\u1fbd\u1fbf\u1ffd", "'"),  # acute accents, and Greek's elision marks
    **dict.fromkeys("，﹐︐…‥︙︰™℠ℹⓂ㊗㊙🅪🅫🅬", PUNCTUATION_SYMBOL),
    **dict.fromkeys(map(chr, range(0x1F200, 0x1F300)), PUNCTUATION_SYMBOL),  # emoji of enclosed ideographs
    **dict.fromkeys("\N{HANGUL FILLER}\N{HALFWIDTH HANGUL FILLER}", " "),
}
_EQUIVALENTS = {
    **dict.fromkeys("`‘’‛′ʹʻʼʽ\N{ARMENIAN APOSTROPHE}\N{HEBREW PUNCTUATION GERESH}", "'"),
    **dict.fromkeys("\N{ZERO WIDTH SPACE}\N{BRAILLE PATTERN BLANK}▁", " "),
    **dict.fromkeys("\N{FRACTION SLASH}\N{DIVISION SLASH}", "/"),
    "\N{MINUS SIGN}": "-",
    "\N{RATIO}": ":",
    "\N{ARABIC DECIMAL SEPARATOR}": ".",
    "\N{ARABIC THOUSANDS SEPARATOR}": ",",
    "\N{ARABIC PERCENT SIGN}": "%",
    "\N{ARABIC-INDIC PER MILLE SIGN}": "‰",
    "\N{ARABIC-INDIC PER TEN THOUSAND SIGN}": "‱",
}
_KANA_VOICING_MARKS = "\u3099\u309a"
_UNIT_SIGNS = "%‰‱°"
_MYANMAR_WORD_SIGNS = "၌၍၎၏"
_PRONOUNCED_SIGNS = "&@#♭♮♯" + _UNIT_SIGNS + _MYANMAR_WORD_SIGNS
_UNPRONOUNCED_SYMBOLS = ">~|¦©®℗∗∙∼≪≫⋆⋮⋯˂˃˄˅〄〓〠۞۩\N{OBJECT REPLACEMENT CHARACTER}"
# Three letter-stretching signs, and the Armenian emphasis, exclamation, question and abbreviation marks.
_IGNORED_SIGNS = "\u0640\u07fa\u180a\u055b\u055c\u055e\u055f"

_PICTOGRAPH_BLOCKS: Ranges = (
    (0x2190, 0x21FF),  # arrows
    (0x2300, 0x245F),  # technical symbols
    (0x2500, 0x27BF),  # box drawing, shapes, miscellaneous symbols and dingbats
    (0x27F0, 0x27FF),  # arrows
    (0x2900, 0x297F),  # arrows
    (0x2B00, 0x2BFF),  # shapes and arrows
    (0x4DC0, 0x4DFF),  # hexagrams
    (0x1CC00, 0x1CEFF),  # legacy computing and miscellaneous symbols
    (0x1CF00, 0x1D24F),  # musical notation
    (0x1D300, 0x1D35F),  # tetragrams
    (0x1F000, 0x1FBFF),  # emoji
)
_IGNORED_MARKS: Ranges = (
    (0x034F, 0x034F),  # grapheme joiner
    (0x0591, 0x05C7),  # Hebrew points and accents
    (0x0610, 0x061A),  # Arabic vowel and recitation marks; madda and hamza (0x653 to 0x655) are part of the spelling
    (0x064B, 0x0652),
    (0x0656, 0x065F),
    (0x0670, 0x0670),
    (0x06D6, 0x06ED),
    (0x17B4, 0x17B5),  # invisible Khmer vowels
    (0x180B, 0x180F),  # variation selectors
    (0x20DD, 0x20E4),  # enclosing shapes, such as an emoji's keycap
    (0xFE00, 0xFE0F),  # variation selectors
    (0x1D165, 0x1D244),  # stems, flags and accents of musical notes
    (0xE0100, 0xE01EF),  # variation selectors
)
# Scripts that are written without spaces: Thai and Lao, Myanmar, Khmer, kana and Han.
_UNSPACED_BLOCKS: Ranges = (
    (0x0E00, 0x0EFF),
    (0x1000, 0x109F),
    (0x1780, 0x17FF),
    (0x3005, 0x3007),
    (0x3040, 0x30FF),
    (0x31F0, 0x31FF),
    (0x3400, 0x4DBF),
    (0x4E00, 0x9FFF),
    (0xA9E0, 0xA9FF),
    (0xAA60, 0xAA7F),
    (0xF900, 0xFAFF),
    (0x1AFF0, 0x1B16F),
    (0x20000, 0x3FFFF),
)


def replace_before_nfkc(character: str) -> str:
    """Return the text that NFKC is applied to in place of `character`."""
    if character in _REPLACEMENTS_BEFORE_NFKC:
        return _REPLACEMENTS_BEFORE_NFKC[character]
    # A spacing accent decomposes to a space and a combining mark.
    decomposed = unicodedata.normalize("NFKD", character)
    if decomposed[0] != " " or not (marks := decomposed[1:]):
        return character
    return marks if marks[0] in _KANA_VOICING_MARKS or _is_ignored(marks[0]) else PUNCTUATION_SYMBOL


def get_symbol(character: str) -> int:
    """Return the symbol of a lower-case NFKC character, or `DROPPED`."""
    character = _EQUIVALENTS.get(character, character)
    if character.isspace():
        return layout.SEPARATOR
    if _is_ignored(character):
        return layout.DROPPED
    has_context_rule = character.isascii() or character == "\N{MIDDLE DOT}"
    return ord(PUNCTUATION_SYMBOL if _is_punctuation(character) and not has_context_rule else character)


def get_traits(character: str) -> int:
    """Return the traits that the kernel's rules read from a symbol."""
    category, is_unspaced = unicodedata.category(character), _is_in_ranges(character, _UNSPACED_BLOCKS)
    # Han characters that are newer than Python's Unicode data have the category "Cn".
    is_letter = category[0] == "L" or category == "Nl" or character >= "\U00020000" or character in _MYANMAR_WORD_SIGNS
    return (
        (category[0] in "LM" and not is_unspaced) * layout.LETTER
        | (category == "Nd") * layout.DIGIT
        | (category[0] == "M") * layout.MARK
        | (character == "`" or _is_punctuation(character)) * layout.PUNCTUATION
        | (is_unspaced and is_letter) * layout.UNSPACED_LETTER
        | (character in _UNIT_SIGNS) * layout.UNIT_SIGN
    )


def get_numeral_traits(character: str, folded: str) -> int:
    """Return the traits that keep numbers apart when NFKC turns `character` into `folded`."""
    traits = folded[0].isdecimal() * layout.STARTS_NUMBER
    traits |= (folded[-1].isdecimal() or folded[-1] in ".,") * layout.ENDS_NUMBER
    if character.isdecimal() or not any(map(str.isdecimal, folded)):
        return traits
    tag = unicodedata.decomposition(character).partition(" ")[0]
    style = {"<super>": layout.SUPERSCRIPT, "<sub>": layout.SUBSCRIPT}.get(tag, layout.COMPLETE_NUMBER)
    return traits | style | layout.UNSTABLE


def _is_punctuation(character: str) -> bool:
    category = unicodedata.category(character)
    is_pictograph = (category[0] == "S" or category == "Cn") and _is_in_ranges(character, _PICTOGRAPH_BLOCKS)
    is_unpronounced = category[0] == "P" or is_pictograph or character in _UNPRONOUNCED_SYMBOLS
    return is_unpronounced and character not in _PRONOUNCED_SIGNS


def _is_ignored(character: str) -> bool:
    category = unicodedata.category(character)
    is_ignored_mark = category[0] == "M" and _is_in_ranges(character, _IGNORED_MARKS)
    return category == "Cf" or is_ignored_mark or character in _IGNORED_SIGNS


def _is_in_ranges(character: str, ranges: Ranges) -> bool:
    return not character.isascii() and any(first <= ord(character) <= last for first, last in ranges)
