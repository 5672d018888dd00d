"""Greedy CTC decoding that gives the text of the checkpoint's own tokenizer."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


class Vocabulary:
    def __init__(self, tokenizer: Any, size: int) -> None:
        self._tokenizer = tokenizer
        tokens = tokenizer.convert_ids_to_tokens(list(range(size)))
        # Repeats merge by name, and every id that the tokenizer lacks has the unknown token's name.
        self._names = np.unique(tokens, return_inverse=True)[1]
        written = {tokenizer.word_delimiter_token: tokenizer.replace_word_delimiter_char, tokenizer.pad_token: ""}
        self._texts = np.array([written.get(token, token) for token in tokens], object)

    @property
    def definition(self) -> list[Any]:
        """All that decides the text, as plain values."""
        tidying = self._tokenizer.do_lower_case, self._tokenizer.clean_up_tokenization_spaces
        return [self._names.tolist(), self._texts.tolist(), *tidying]

    def decode(self, ids: NDArray[np.int64]) -> str:
        """The text of one clip, from its best token in each frame."""
        changes = np.diff(self._names[ids], prepend=-1) != 0
        text = "".join(self._texts[ids[changes]].tolist()).strip()
        if self._tokenizer.do_lower_case:
            text = text.lower()
        if self._tokenizer.clean_up_tokenization_spaces:
            text = self._tokenizer.clean_up_tokenization(text)
        return text
