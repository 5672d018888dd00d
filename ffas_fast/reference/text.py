"""Reference implementations of the tokeniser, the distance kernels and the n-best kernels."""

import unicodedata
from collections.abc import Sequence

from ffas_fast.reference import spoken


def edit_distance(reference: Sequence[object], hypothesis: Sequence[object], costs: Sequence[int] = (1, 1, 1)) -> int:
    """Return the edit distance, as the short, long and weighted kernels do."""
    substitution, deletion, insertion = costs
    previous = [column * insertion for column in range(len(hypothesis) + 1)]
    for reference_token in reference:
        current = [previous[0] + deletion]
        for column, hypothesis_token in enumerate(hypothesis):
            diagonal = previous[column] + (0 if reference_token == hypothesis_token else substitution)
            current.append(min(diagonal, previous[column + 1] + deletion, current[column] + insertion))
        previous = current
    return previous[-1]


def normalise_token(text: str, normalize: str | None) -> str:
    """Normalise one token between custom delimiters."""
    if normalize == "spoken":
        return spoken.fold_text(text)
    if normalize is not None:
        text = unicodedata.normalize("NFC", text).lower()
    if normalize == "basic":
        text = "".join(letter for letter in text if not unicodedata.category(letter).startswith("P"))
    return text


def split_words(text: str, normalize: str | None = "spoken", delimiter: str | None = None) -> list[str]:
    """Return the tokeniser's words."""
    if delimiter is not None:
        return [word for piece in text.split(delimiter) if (word := normalise_token(piece, normalize))]
    return spoken.split_words(text) if normalize == "spoken" else normalise_token(text, normalize).split()


def split_characters(
    text: str, normalize: str | None = "spoken", delimiter: str | None = None, remove_delimiter: bool = False
) -> list[str]:
    """Return the tokeniser's characters. The symbol between two words is the empty string."""
    symbols: list[str] = []
    previous = ""
    for word in split_words(text, normalize, delimiter):
        is_unspaced = (
            normalize == "spoken" and delimiter is None and any(map(spoken.is_unspaced_letter, previous + word))
        )
        if symbols and not remove_delimiter and not is_unspaced:
            symbols.append("")
        symbols.extend(word)
        previous = word
    return symbols


def mbr_select(hypotheses: Sequence[Sequence[str]], weights: Sequence[float]) -> int:
    """Return the index of the hypothesis with the fewest expected edits, computing one distance at a time."""
    risks = [
        sum(weight * edit_distance(other, hypothesis) for other, weight in zip(hypotheses, weights, strict=True))
        for hypothesis in hypotheses
    ]
    return risks.index(min(risks))
