"""A checkpoint's special tokens and languages, and the meaning of a window's timestamps."""

import json
from pathlib import Path
from typing import Any

import transformers
from transformers.models.whisper.tokenization_whisper import LANGUAGES

from ffas_fast.asr import languages, loading
from ffas_fast.asr.recogniser import AUTO_LANGUAGE
from ffas_fast.errors import InputError

DETECT = -1
"""In a prompt, the position of a language that the model is to detect."""
_ENGLISH_ONLY_VOCABULARY_SIZE = 51_864
_SETTINGS = (
    "suppress_tokens",
    "begin_suppress_tokens",
    "max_initial_timestamp_index",
    "is_multilingual",
    "lang_to_id",
    "language",
    "forced_decoder_ids",
)


class SpecialTokens:
    """Old checkpoints have no tables in their generation config, so the ids come from the tokenizer."""

    def __init__(self, name: str, source: str, config: Any) -> None:
        with loading.translate_load_errors(name):
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(source, config=config, trust_remote_code=False)
            # Without its files, transformers makes an empty tokenizer, which would write no text.
            if len(self.tokenizer) <= config.decoder_start_token_id:
                raise ValueError("its tokenizer is missing")
            # transformers drops generation settings from a model's config, where old checkpoints keep them.
            self.settings: dict[str, Any] = {}
            for file_name in "config.json", "generation_config.json":
                if path := loading.find_file(source, file_name):
                    saved = json.loads(Path(path).read_text("utf-8"))
                    self.settings |= {key: saved[key] for key in _SETTINGS if saved.get(key) is not None}
            self._name = name
            self._read_tokens(self.tokenizer.get_vocab(), config.vocab_size)

    def _read_tokens(self, vocabulary: dict[str, int], vocabulary_size: int) -> None:
        self.start, self.end = vocabulary["<|startoftranscript|>"], vocabulary["<|endoftext|>"]
        self.no_timestamps = vocabulary["<|notimestamps|>"]
        self.first_timestamp = self.no_timestamps + 1
        self.suppressed: list[int] = self.settings.get("suppress_tokens") or []
        self.suppressed_at_start: list[int] = self.settings.get("begin_suppress_tokens") or []
        self.max_initial_timestamp: int | None = self.settings.get("max_initial_timestamp_index")
        self.languages: dict[str, int] = {}
        """By code. Empty for an English-only model, whose prompt has no language or task."""
        if self.settings.get("is_multilingual", vocabulary_size != _ENGLISH_ONLY_VOCABULARY_SIZE):
            table = self.settings.get("lang_to_id", vocabulary)
            self.languages = {code: table[f"<|{code}|>"] for code in LANGUAGES if f"<|{code}|>" in table}
            self._transcribe = vocabulary["<|transcribe|>"]

    def choose_language(self, language: str | None) -> str:
        """A code, or `AUTO_LANGUAGE`. None gives the language that the checkpoint was saved with, if it has one."""
        if language is None:
            forced = dict(self.settings.get("forced_decoder_ids") or ()).get(1)
            forced_code = next((code for code, token in self.languages.items() if token == forced), AUTO_LANGUAGE)
            language = self.settings.get("language") or forced_code
        if language == AUTO_LANGUAGE:
            return AUTO_LANGUAGE if self.languages else "en"
        if not self.languages and languages.normalize_code(language) != "en":
            raise InputError(f"language {language!r} cannot be used with model {self._name!r}, which has only English")
        return languages.choose_language(language.lower().strip("<|>"), self.languages or ["en"], self._name)

    def build_prompt(self, language_token: int | None, *, timestamps: bool) -> list[int]:
        task = [] if language_token is None else [language_token, self._transcribe]
        return [self.start, *task] + ([] if timestamps else [self.no_timestamps])

    def split_window(self, tokens: list[int]) -> tuple[list[int], int | None]:
        """A window's text tokens, and the encoder frame at which the next window starts, or None for this one's end.

        Two timestamps in a row close one segment and open the next. If the last segment is left open, it is dropped,
        and the next window starts where the one before it closed.
        """
        is_timestamp = [token >= self.first_timestamp for token in tokens]
        closings = [index for index in range(len(tokens) - 1) if is_timestamp[index] and is_timestamp[index + 1]]
        next_frame = None
        if closings and is_timestamp[-2:] != [False, True] and tokens[closings[-1]] > self.first_timestamp:
            tokens, next_frame = tokens[: closings[-1]], tokens[closings[-1]] - self.first_timestamp
        return [token for token in tokens if token < self.end], next_frame
