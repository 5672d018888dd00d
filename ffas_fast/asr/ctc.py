"""Wav2Vec2 and HuBERT CTC models through our forward pass."""

from contextlib import closing
from itertools import chain
from typing import Any

import torch

from ffas_fast.asr import loading
from ffas_fast.asr.backend import BATCH_SECONDS, Backend, warn_of_fallback
from ffas_fast.asr.batches import OVERFLOW, CtcNetwork, find_best_tokens
from ffas_fast.asr.clips import build_overflow_error, read_windows
from ffas_fast.asr.generic.ctc import CtcDecoder
from ffas_fast.asr.network import TorchNetwork
from ffas_fast.asr.recogniser import Options
from ffas_fast.asr.vocabulary import Vocabulary
from ffas_fast.asr.windows import group_by_clip, join_tokens, split_clip
from ffas_fast.batch.audio import Signals

_NATIVE_FAMILIES = "wav2vec2", "hubert"
_NATIVE_SETTINGS = {
    "feat_extract_activation": "gelu",
    "hidden_act": "gelu",
    "add_adapter": False,
    "adapter_attn_dim": None,
}


def find_unsupported_setting(config: Any) -> str | None:
    """What keeps our own forward pass from running a checkpoint, if anything."""
    if config.model_type not in _NATIVE_FAMILIES:
        return f"its model_type is {config.model_type!r}, not {' or '.join(map(repr, _NATIVE_FAMILIES))}"
    for setting, required in _NATIVE_SETTINGS.items():
        if (value := getattr(config, setting, required)) != required:
            return f"its {setting} is {value!r}, not {required!r}"
    return None


class Ctc:
    """A CTC model writes the language that it was trained on, so `language` does not affect it."""

    is_identified = True

    def __init__(self, name: str, source: str, config: Any, backend: Backend, decoder: CtcDecoder) -> None:
        with loading.translate_load_errors(name):
            model = decoder.read_model(name, source, config, torch.float32)
        self.device = str(backend.device)
        self.vocabulary = Vocabulary(decoder.tokenizer, config.vocab_size)
        self.sample_rate, self._normalize = decoder.sample_rate, decoder.extractor.do_normalize
        self.fingerprint = loading.compute_fingerprint(name, model, *decoder.describe_processor(model))
        with loading.translate_out_of_memory(name, backend):
            self.network = build_network(model, backend)

    def describe_settings(self, options: Options) -> dict[str, str]:
        return {"precision": options.precision, "waveform": "normalized" if self._should_normalize(options) else "raw"}

    def transcribe(self, clips: Signals, sample_rate: int, options: Options) -> list[str]:
        frame_rate = self.sample_rate / self.network.framing.hop
        by_clip = {
            clip: split_clip(clip, size, sample_rate, frame_rate) for clip, size in enumerate(clips.lengths.tolist())
        }
        # Longest first: equal lengths share their attention calls, and a lack of memory shows at once.
        windows = sorted(chain.from_iterable(by_clip.values()), key=lambda window: -window.size)
        max_samples = sample_rate * (options.batch_seconds or BATCH_SECONDS[self.network.backend.device.type])
        texts = [""] * len(by_clip)
        with closing(read_windows(clips, windows, sample_rate, self.sample_rate, 2 * max_samples)) as waveforms:
            results = find_best_tokens(self.network, windows, waveforms, max_samples, self._should_normalize(options))
            for clip, tokens in group_by_clip(by_clip, results):
                ids = join_tokens(by_clip[clip], tokens)
                if OVERFLOW in ids:
                    raise build_overflow_error(clips, clip, options.precision)
                texts[clip] = self.vocabulary.decode(ids)
        return texts

    def _should_normalize(self, options: Options) -> bool:
        return bool(self._normalize if options.normalize is None else options.normalize)


def build_network(model: Any, backend: Backend) -> CtcNetwork:
    if backend.supports_triton:
        try:
            from ffas_fast.asr.gpu.network import GraphedNetwork

            return GraphedNetwork(model, backend)
        except Exception as error:  # Triton, ptxas, the C compiler and the CUDA driver each have errors of their own
            warn_of_fallback("the Triton kernels could not be compiled or captured", error, backend)
    return TorchNetwork(model, backend)
