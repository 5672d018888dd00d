"""Greedy CTC decoding of transformers' logits, with a language adapter where the checkpoint has them."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from ffas_fast.asr import languages, loading
from ffas_fast.asr.backend import Backend
from ffas_fast.asr.batches import OVERFLOW
from ffas_fast.asr.generic.decoder import Decoder, Example, Output, collate_inputs, count_frames, generate_test_signal
from ffas_fast.asr.vocabulary import Vocabulary
from ffas_fast.asr.windows import Window, join_tokens, split_clip

# A multiple of every usual hop, so that the measured frame rate is exact.
_FRAME_RATE_SAMPLES = 15 * 2**14


class CtcDecoder(Decoder):
    min_length_ratio = 0.8

    def __init__(self, name: str, source: str, config: Any, model_class: Any, language: str | None) -> None:
        codes = _read_adapter_languages(source) if getattr(config, "adapter_attn_dim", None) else []
        code = languages.choose_language(language, codes, name) if codes else None
        # A phoneme tokenizer needs its phonemizer only to encode text.
        super().__init__(source, config, model_class, do_phonemize=False, **{"target_lang": code} if code else {})
        self.has_wav2vec2_processor = isinstance(self.extractor, transformers.Wav2Vec2FeatureExtractor) and isinstance(
            self.tokenizer, transformers.Wav2Vec2CTCTokenizer
        )
        if self.has_wav2vec2_processor:
            self.settings["waveform"] = "normalized" if self.extractor.do_normalize else "raw"
        if code:
            self.tokenizer.set_target_lang(code)  # also drops the added tokens of the saved language
            self.settings["language"] = code
        else:
            languages.check_model_card(language, source, name)
        # With one language, the model's own weights include its adapter.
        self._adapter = code if len(codes) > 1 else None

    def read_model(self, name: str, source: str, config: Any, dtype: torch.dtype) -> Any:
        model = super().read_model(name, source, config, dtype)
        if self._adapter:
            model.load_adapter(self._adapter)
        return model

    def describe_processor(self, model: Any) -> list[Any]:
        if not self.has_wav2vec2_processor:
            return super().describe_processor(model)
        vocabulary = Vocabulary(self.tokenizer, model.config.vocab_size)
        return [self.sample_rate, self.extractor.do_normalize, vocabulary.definition]

    def attach_model(self, model: Any, backend: Backend) -> None:
        self._model, self._backend = model, backend
        shorter, longer = (
            self._count_frames(self.prepare_example(generate_test_signal(self.sample_rate + extra)))
            for extra in (0, _FRAME_RATE_SAMPLES)
        )
        self._frame_rate = (longer - shorter) * self.sample_rate / _FRAME_RATE_SAMPLES

    def split_clip(self, clip: int, samples: NDArray[Any], sample_rate: int) -> list[Window]:
        return split_clip(clip, len(samples), sample_rate, self._frame_rate)

    def run_batch(self, examples: Sequence[Example], *, is_probe: bool = False) -> list[Output]:
        inputs, input_name = collate_inputs(examples, self._backend), self._model.main_input_name
        logits = self._model(inputs[input_name], attention_mask=inputs.get("attention_mask")).logits
        maxima, tokens = logits.max(2)
        rows = torch.where(maxima.isfinite(), tokens, OVERFLOW).cpu().numpy()
        return [
            Output(rows[index, :frame_count], logits[index, :frame_count] if is_probe else None)
            for index, frame_count in enumerate(map(self._count_frames, examples))
        ]

    def decode_text(self, windows: Sequence[Window], tokens: Sequence[NDArray[np.int64]]) -> str:
        return str(self.tokenizer.decode(join_tokens(windows, tokens).tolist(), skip_special_tokens=False))

    def _count_frames(self, example: Example) -> int:
        """An extractor may mask a clip's last frame. transformers drops it only in models that have `generate`."""
        if hasattr(self._model, "generate"):
            return count_frames(self._model, int(example.inputs["attention_mask"].sum()))
        return count_frames(self._model, example.inputs[self._model.main_input_name].shape[1])


def _read_adapter_languages(source: str) -> list[str]:
    """A checkpoint with language adapters has a vocabulary for each."""
    path = loading.find_file(source, "vocab.json")
    vocabulary = json.loads(path.read_bytes()) if path else {}
    return [code for code, tokens in vocabulary.items() if isinstance(tokens, dict)]
