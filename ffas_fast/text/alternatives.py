"""Transcripts with alternatives, such as `shut { the door / it / @ }`, resolved to the words that align best."""

import re
from collections.abc import Callable

import numpy as np

from ffas_fast.errors import InputError
from ffas_fast.kernels.text.graphs import JOIN, NO_WORD, mark_optimal_paths

MAX_CELLS = 2 * 10**8
_SYNTAX_TOKEN = re.compile(r"([{}/]|(?<![^\s{}/])@(?![^\s{}/]))")
# sclite's costs, scaled above the kernel's cost for NO_WORD. The other styles minimise the edit count first.
_SCLITE_COSTS = 4 << 20, 3 << 20
_EDIT_COST = 1 << 42


class WordGraph:
    """`tokenise` maps a piece of text to token ids. Unless `parse` is set, braces and slashes are literal text."""

    def __init__(self, text: str, tokenise: Callable[[str], list[int]], *, parse: bool) -> None:
        self._tokenise = tokenise
        self.nodes = [(JOIN, 0, 0)]
        self._pieces: list[tuple[int, str]] = []
        tail, piece = 0, ""
        # For each open brace: the node before it, and the last node of each alternative so far.
        open_groups: list[tuple[int, list[int]]] = []
        is_blank = True
        for part in _SYNTAX_TOKEN.split(text) if parse else [text]:
            if not parse or part not in ("{", "@", *"/}" * bool(open_groups)):
                piece, is_blank = piece + part, is_blank and not part.strip()
                continue
            tail, piece = self._add_piece(piece, tail), ""
            if part == "@":
                tail = self._add_node(NO_WORD, tail)
            elif part == "{":
                open_groups.append((tail, []))
            else:
                start, ends = open_groups[-1]
                ends += [] if is_blank else [tail]  # sclite ignores an empty alternative
                tail = start if part == "/" else self._join_nodes(open_groups.pop()[1] or [start])
            is_blank = part in "{/"
        if open_groups:
            raise InputError(f"a {{ is not closed in {text[:60]!r}")
        self._add_piece(piece, tail)

    def _add_node(self, token: int, predecessor: int, second_predecessor: int = 0) -> int:
        self.nodes.append((token, predecessor, second_predecessor))
        return len(self.nodes) - 1

    def _add_piece(self, piece: str, tail: int) -> int:
        tokens = self._tokenise(piece) if piece.strip() else []
        for token in tokens:
            tail = self._add_node(token, tail)
        self._pieces += [(tail, piece.strip())] if tokens else []
        return tail

    def _join_nodes(self, ends: list[int]) -> int:
        tail, *others = ends
        for other in others:
            tail = self._add_node(JOIN, tail, other)
        return tail

    def get_path_text(self, on_path: list[bool]) -> str:
        return " ".join(piece for node, piece in self._pieces if on_path[node])


def resolve_alternatives(reference: WordGraph, hypothesis: WordGraph, style: str) -> tuple[str, str]:
    """Return the reference and hypothesis texts, each with the alternatives that minimise the alignment cost."""
    ref_nodes, hyp_nodes = np.array(reference.nodes, np.int64), np.array(hypothesis.nodes, np.int64)
    if len(ref_nodes) * len(hyp_nodes) > MAX_CELLS:
        raise InputError(f"an utterance of {len(ref_nodes):,} words is too long to align with alternatives; split it")
    substitution, gap = (cost + _EDIT_COST * (style != "sclite") for cost in _SCLITE_COSTS)
    on_path = np.zeros(len(ref_nodes) + len(hyp_nodes), bool)
    mark_optimal_paths(
        ref_nodes, hyp_nodes, (substitution, gap), np.empty((len(ref_nodes), len(hyp_nodes)), np.int64), on_path
    )
    return reference.get_path_text(on_path[: len(ref_nodes)].tolist()), hypothesis.get_path_text(
        on_path[len(ref_nodes) :].tolist()
    )
