"""Whisper (Radford et al., 2023), with our own forward pass and greedy loop over transformers' weights."""

from ffas_fast.asr.whisper.recogniser import Whisper
from ffas_fast.asr.whisper.tokens import SpecialTokens

__all__ = ["SpecialTokens", "Whisper"]
