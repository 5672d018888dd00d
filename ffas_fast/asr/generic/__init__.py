"""Any speech recognition checkpoint that transformers can run, through transformers' own forward pass.

Nothing here tests for a model family. transformers' auto mappings choose the decoder, the processor's signatures
choose the inputs, and test signals at loading show whether padding is masked.
"""

from typing import Any

import transformers
from transformers.models.auto import modeling_auto

from ffas_fast.asr import loading
from ffas_fast.asr.generic.ctc import CtcDecoder
from ffas_fast.asr.generic.decoder import Decoder
from ffas_fast.asr.generic.generation import GenerationDecoder
from ffas_fast.asr.generic.recogniser import GenericRecogniser

__all__ = ["GenericRecogniser", "create_decoder"]


def create_decoder(name: str, source: str, config: Any, language: str | None) -> Decoder:
    """Read a checkpoint's processor and check `language`, without reading its weights."""
    language = None if language == "auto" else language
    tasks = ["CTC", "TDT", "RNNT", "SPEECH_SEQ_2_SEQ"]
    if "audio_config" in config.sub_configs:
        tasks.append("SEQ_TO_SEQ_CAUSAL_LM")
    for task in tasks:
        # Older releases of transformers lack some mappings.
        if class_name := getattr(modeling_auto, f"MODEL_FOR_{task}_MAPPING_NAMES", {}).get(config.model_type):
            with loading.translate_load_errors(name):
                decoder_class = CtcDecoder if task == "CTC" else GenerationDecoder
                return decoder_class(name, source, config, getattr(transformers, class_name), language)
    raise loading.build_unsupported_error(
        name, f"transformers has no speech recognition model for its model_type, {config.model_type!r}"
    )
