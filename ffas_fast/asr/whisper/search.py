"""Greedy search over a fixed number of slots, each decoding one 30 s window at its own position.

The whole state is on the device, so that several steps run between two reads by the host. Prompts are fed one token a
step, like any other, which lets a new window join a batch at any time.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ffas_fast.asr.backend import Backend
from ffas_fast.asr.whisper.network import TextDecoder
from ffas_fast.asr.whisper.tokens import DETECT, SpecialTokens

# A slot's row of the state: these fields, then its tokens.
_POSITION, _PROMPT_LENGTH, _MAX_LENGTH, _STATUS, _HAS_TIMESTAMPS, _LAST_TIMESTAMP, _TOKENS = range(7)
_RUNNING, _FINISHED, _OVERFLOWED = range(3)
# Attention reads a multiple of this many positions, so that its shape seldom changes and its mask is aligned.
_LENGTH_MULTIPLE = 32


class Request(NamedTuple):
    prompt: list[int]
    max_length: int
    """Of the prompt and the generated tokens together."""


class Result(NamedTuple):
    prompt: list[int]
    """With the detected language in place of `DETECT`."""
    tokens: list[int]
    is_finite: bool


class GreedySearch:
    def __init__(self, decoder: TextDecoder, special: SpecialTokens, slot_count: int, backend: Backend) -> None:
        self._decoder, self._special, self._backend = decoder, special, backend
        self._cache = decoder.allocate_cache(slot_count)
        self._state = torch.zeros(slot_count, _TOKENS + decoder.max_length, dtype=torch.int64, device=backend.device)
        self._languages = backend.upload(np.array(sorted(special.languages.values()), np.int64))
        self._suppressed_at_start = backend.upload(np.array(special.suppressed_at_start, np.int64))
        self._suppressed_languages = backend.upload(
            np.intersect1d(special.suppressed, list(special.languages.values())).astype(np.int64)
        )
        self._positions = np.zeros(slot_count, np.int64)
        # Rules that no window has needed so far are left out of the step.
        self._uses_timestamps = self._detects_language = False

    def start_windows(self, slots: Sequence[int], encoded: Tensor, requests: Sequence[Request]) -> None:
        state = np.zeros((len(slots), self._state.shape[1]), np.int64)
        for row, (prompt, max_length) in zip(state, requests, strict=True):
            row[[_PROMPT_LENGTH, _MAX_LENGTH, _LAST_TIMESTAMP]] = len(prompt), max_length, self._special.no_timestamps
            row[_HAS_TIMESTAMPS] = self._special.no_timestamps not in prompt
            row[_TOKENS : _TOKENS + len(prompt)] = prompt
        self._uses_timestamps |= bool(state[:, _HAS_TIMESTAMPS].any())
        self._detects_language |= DETECT in state
        self._positions[list(slots)] = 0
        indices = self._backend.upload(np.array(slots))
        self._state[indices] = self._backend.upload(state)
        for cached, keys_and_values in zip(self._cache.audio, self._decoder.project_audio(encoded), strict=True):
            cached[:, indices] = keys_and_values

    def move_slot(self, source: int, destination: int) -> None:
        self._state[destination], self._positions[destination] = self._state[source], self._positions[source]
        for part in self._cache:
            part[:, :, destination] = part[:, :, source]

    def advance(self, slot_count: int, step_count: int) -> dict[int, Result]:
        """Run the first `slot_count` slots for `step_count` steps. Returns the results of those that have ended."""
        length = int(self._positions[:slot_count].max()) + step_count
        length = min(length + -length % _LENGTH_MULTIPLE, self._decoder.max_length)
        for _ in range(step_count):
            self._run_step(self._state[:slot_count], length)
        state = self._state[:slot_count].cpu().numpy()
        self._positions[:slot_count] = state[:, _POSITION]
        results = {}
        for slot in np.flatnonzero(state[:, _STATUS]).tolist():
            position, prompt_length, _, status, *_ = state[slot, :_TOKENS].tolist()
            tokens = state[slot, _TOKENS : _TOKENS + position + 1].tolist()
            generated = [token for token in tokens[prompt_length:] if token != self._special.end]
            results[slot] = Result(tokens[:prompt_length], generated, status == _FINISHED)
        return results

    def _run_step(self, state: Tensor, length: int) -> None:
        """A slot that has ended is computed like any other, but its state does not change."""
        position, status, tokens = state[:, _POSITION], state[:, _STATUS], state[:, _TOKENS:]
        current = tokens.gather(1, position[:, None])[:, 0]
        logits = self._decoder.compute_logits(current, position, self._cache, length)
        is_finite, is_running = logits.amax(1).isfinite(), status == _RUNNING
        generated_count = position + 1 - state[:, _PROMPT_LENGTH]
        position += is_running
        stored = tokens.gather(1, position[:, None])[:, 0]
        if self._detects_language:
            stored = torch.where(stored == DETECT, self._languages[logits[:, self._languages].argmax(1)], stored)
        logits.index_fill_(1, self._suppressed_languages, -torch.inf)
        logits[:, self._suppressed_at_start] += torch.where(generated_count == 0, -torch.inf, 0)[:, None]
        if self._uses_timestamps:
            previous = tokens.gather(1, (position - 2).clamp_(min=0)[:, None])[:, 0]
            self._apply_timestamp_rules(logits, state, generated_count, current, previous)
        token = torch.where(is_running & (generated_count >= 0), logits.argmax(1), stored)
        tokens.scatter_(1, position[:, None], token[:, None])
        has_ended = (token == self._special.end) | (position + 1 >= state[:, _MAX_LENGTH])
        status += is_running * torch.where(is_finite, has_ended * _FINISHED, _OVERFLOWED)

    def _apply_timestamp_rules(
        self, logits: Tensor, state: Tensor, generated_count: Tensor, current: Tensor, previous: Tensor
    ) -> None:
        """Timestamps open a window, come in pairs and never decrease. One is forced if their sum beats any token."""
        special, is_active = self._special, state[:, _HAS_TIMESTAMPS] == 1
        is_first, follows_timestamp = generated_count == 0, current >= special.first_timestamp
        is_opening = follows_timestamp & ((generated_count < 2) | (previous >= special.first_timestamp))
        is_closing = follows_timestamp & ~is_opening
        state[:, _LAST_TIMESTAMP] = torch.maximum(state[:, _LAST_TIMESTAMP], current)
        others, timestamps = logits[:, : special.first_timestamp], logits[:, special.first_timestamp :]
        candidates = torch.arange(special.first_timestamp, logits.shape[1], device=logits.device)
        is_forbidden = (candidates < (state[:, _LAST_TIMESTAMP] + ~is_closing)[:, None]) | is_opening[:, None]
        if special.max_initial_timestamp is not None:
            is_forbidden |= is_first[:, None] & (candidates > special.first_timestamp + special.max_initial_timestamp)
        timestamps.masked_fill_(is_forbidden & is_active[:, None], -torch.inf)
        others[:, special.no_timestamps].masked_fill_(is_active, -torch.inf)
        others[:, : special.end] += torch.where(is_active & is_closing, -torch.inf, 0)[:, None]
        is_forced = is_first | (timestamps.float().logsumexp(1) > others.amax(1))
        others += torch.where(is_active & is_forced, -torch.inf, 0)[:, None]
