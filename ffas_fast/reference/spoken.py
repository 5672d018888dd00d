"""Reference implementation of the "spoken" normaliser."""

import re
import unicodedata
from itertools import pairwise

_CHILLUS = {"ണ": "ൺ", "ന": "ൻ", "ര": "ർ", "ല": "ൽ", "ള": "ൾ", "ക": "ൿ"}
_VIRAMA_AND_JOINER = "\u0d4d\u200d"
_APOSTROPHE_BEFORE_NFKC = re.compile("[\u00b4\u0384\u1fbd\u1fbf\u1ffd]")
_PUNCTUATION_BEFORE_NFKC = re.compile("[，﹐︐…‥︙︰™℠ℹⓂ㊗㊙🅪🅫🅬\U0001f200-\U0001f2ff]")
_APOSTROPHE = re.compile("[`‘’‛′ʹʻʼʽ\u055a\u05f3]")
_EQUIVALENTS = str.maketrans("\u200b\u2800▁\u2044\u2215\u2212\u2236\u066b\u066c\u066a\u0609\u060a", "   //-:.,%‰‱")
_IGNORED_SIGN = re.compile("[\u0640\u07fa\u180a\u055b\u055c\u055e\u055f]")
_IGNORED_MARK = re.compile(
    "[\u034f\u0591-\u05c7\u0610-\u061a\u064b-\u0652\u0656-\u065f\u0670\u06d6-\u06ed\u17b4\u17b5\u180b-\u180f"
    "\u20dd-\u20e4\ufe00-\ufe0f\U0001d165-\U0001d244\U000e0100-\U000e01ef]"
)
_UNPRONOUNCED_SYMBOL = re.compile(
    "[>~|¦©®℗∗∙∼≪≫⋆⋮⋯˂˃˄˅〄〓〠۞۩\ufffc\u2190-\u21ff\u2300-\u245f\u2500-\u27bf\u27f0-\u27ff\u2900-\u297f\u2b00-\u2bff"
    "\u4dc0-\u4dff\U0001cc00-\U0001d24f\U0001d300-\U0001d35f\U0001f000-\U0001fbff]"
)
_TAG = re.compile(r"<(?!\s)[^<>]{0,200}>|\[(?!\s)[^\[\]]{0,200}\]")
_SPACE_BEFORE_UNIT = re.compile(r"(?<=\d)\s+(?=[%‰‱°](?!\d))")
_UNSPACED_NAME = re.compile(
    "CJK (UNIFIED|COMPATIBILITY) IDEOGRAPH|IDEOGRAPHIC (ITERATION|CLOSING|NUMBER)|"
    "HIRAGANA|KATAKANA|HENTAIGANA|COMBINING KATAKANA|THAI|LAO|KHMER|MYANMAR"
)
_MYANMAR_WORD_SIGNS = "၌၍၎၏"


def _is_in_unspaced_script(character: str) -> bool:
    return bool(_UNSPACED_NAME.match(unicodedata.name(character, ""))) or 0x20000 <= ord(character) < 0x40000


def is_unspaced_letter(character: str) -> bool:
    category = unicodedata.category(character)
    is_letter = category[0] == "L" or category in ("Nl", "Cn") or character in _MYANMAR_WORD_SIGNS
    return is_letter and _is_in_unspaced_script(character)


def _is_spaced_letter(character: str) -> bool:
    return unicodedata.category(character)[0] in "LM" and not _is_in_unspaced_script(character)


def _is_ignored(character: str) -> bool:
    category = unicodedata.category(character)
    return category == "Cf" or bool((_IGNORED_MARK if category[0] == "M" else _IGNORED_SIGN).match(character))


def _is_punctuation(character: str) -> bool:
    if character in "%‰‱&@#♭♮♯" + _MYANMAR_WORD_SIGNS:
        return False
    category = unicodedata.category(character)
    is_symbol = category[0] == "S" or category == "Cn"
    return category[0] == "P" or (is_symbol and bool(_UNPRONOUNCED_SYMBOL.match(character)))


def _is_word_boundary(character: str) -> bool:
    is_unspaced_mark = unicodedata.category(character)[0] == "M" and _is_in_unspaced_script(character)
    return character in " <" or _is_punctuation(character) or is_unspaced_letter(character) or is_unspaced_mark


def _get_numeral_style(character: str) -> str:
    """Return a compatibility tag such as "<super>" or "<fraction>", or "" for an ordinary digit or a non-number."""
    is_numeral = not character.isdecimal() and re.search(r"\d", unicodedata.normalize("NFKC", character))
    return unicodedata.decomposition(character).split()[0] if is_numeral else ""


def _is_number_boundary(left: str, right: str) -> bool:
    last, first = unicodedata.normalize("NFKC", left)[-1], unicodedata.normalize("NFKC", right)[0]
    if not (first.isdecimal() and (last.isdecimal() or last in ".,")):
        return False
    style = _get_numeral_style(left)
    return style != _get_numeral_style(right) or style not in ("", "<super>", "<sub>")


def fold_text(text: str) -> str:
    """Apply NFKC and lower case, without joining numbers or splitting Thai and Lao letters."""
    text = text[:1] + "".join(" " * _is_number_boundary(left, right) + right for left, right in pairwise(text))
    text = unicodedata.normalize("NFKC", text)
    for letter in "ำຳໜໝ":
        text = text.replace(unicodedata.normalize("NFKC", letter), letter)
    return text.replace("i\u0307", "i").replace("İ", "i").lower()


def _replace_spacing_accent(character: str) -> str:
    decomposed = unicodedata.normalize("NFKD", character)
    if len(decomposed) == 1 or decomposed[0] != " ":
        return character
    return decomposed[1:] if character in "゛゜" or _is_ignored(decomposed[1]) else "!"


def _map_characters(text: str) -> str:
    """Apply every rule but those for tags, punctuation and word boundaries."""
    text = _PUNCTUATION_BEFORE_NFKC.sub("!", _APOSTROPHE_BEFORE_NFKC.sub("'", text))
    text = fold_text("".join(map(_replace_spacing_accent, re.sub("[\u3164\uffa0]", " ", text))))
    for consonant, chillu in _CHILLUS.items():
        text = text.replace(consonant + _VIRAMA_AND_JOINER, chillu)
    text = re.sub(r"\s", " ", _APOSTROPHE.sub("'", text).translate(_EQUIVALENTS))
    return "".join(character for character in text if not _is_ignored(character))


def _is_kept(text: str, index: int, has_opening_quote: bool) -> bool:
    before, character, after = text[index - 1], text[index], text[index + 1]
    if character == "'":
        is_dropped_g = not has_opening_quote and bool(re.fullmatch("[a-z]in", text[max(index - 3, 0) : index]))
        return is_dropped_g or (_is_spaced_letter(before) and _is_spaced_letter(after))
    if character == "·":
        return before == after == "l"
    if character == ".":
        return after.isdecimal() and not _is_spaced_letter(before) and before != "."
    if character in ",:/":
        return before.isdecimal() and after.isdecimal()
    if character == "-":
        is_hyphen = _is_spaced_letter(before) or before.isdecimal() or before in "-%‰‱°"
        return not is_hyphen and bool(re.match(r"\.?\d", text[index + 1 : index + 3]))
    if character == "<":
        return "<" not in (before, after)
    return not _is_punctuation(character)


def _is_tag(text: str, start: int, stop: int) -> bool:
    if text[start] == "[" or " " not in text[start:stop]:
        return True
    return _is_word_boundary(text[start - 1]) and text[stop - 2] != " " and _is_word_boundary(text[stop])


def _remove_tags_and_punctuation(text: str) -> str:
    text, pieces, index, has_opening_quote = f" {text} ", [], 1, False
    while index < len(text) - 1:
        tag = _TAG.match(text, index)
        if tag and _is_tag(text, *tag.span()):
            pieces.append(tag[0] if tag[0] in ("<unk>", "<space>") else " ")
            index = tag.end()
        else:
            has_opening_quote |= text[index] == "'" and not _is_spaced_letter(text[index - 1])
            pieces.append(text[index] if _is_kept(text, index, has_opening_quote) else " ")
            index += 1
    return "".join(pieces)


def split_words(text: str) -> list[str]:
    text = _SPACE_BEFORE_UNIT.sub("", _remove_tags_and_punctuation(_map_characters(text)))
    pieces, in_letter = [], False
    for character in text:
        continues_letter = in_letter and unicodedata.category(character).startswith("M")
        if not continues_letter and (in_letter or is_unspaced_letter(character)):
            pieces.append(" ")
        pieces.append(character)
        in_letter = continues_letter or is_unspaced_letter(character)
    return "".join(pieces).split()
