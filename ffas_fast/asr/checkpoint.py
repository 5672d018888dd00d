"""The choice of recogniser for a checkpoint."""

from functools import partial
from typing import Any

import transformers

from ffas_fast.asr import languages, loading
from ffas_fast.asr.backend import Backend, choose_backend
from ffas_fast.asr.ctc import Ctc, find_unsupported_setting
from ffas_fast.asr.generic import GenericRecogniser, create_decoder
from ffas_fast.asr.generic.ctc import CtcDecoder
from ffas_fast.asr.recogniser import AUTO_LANGUAGE, Options, Recogniser
from ffas_fast.asr.whisper import SpecialTokens, Whisper
from ffas_fast.errors import InputError


def load_checkpoint(name: str, options: Options, only_wav2vec2: bool = False) -> Recogniser:
    backend = choose_backend(options.device, options.precision)
    return loading.read_checkpoint(name, partial(_load_recogniser, name, backend, options.language, only_wav2vec2))


def check_checkpoint(name: str, options: Options) -> None:
    """The checks of `load_checkpoint` that need no weights."""
    choose_backend(options.device, options.precision)
    loading.read_checkpoint(name, partial(_check_files, name, options.language))


def read_default_language(name: str) -> str | None:
    return loading.read_checkpoint(name, partial(_read_default_language, name))


def _read_default_language(name: str, source: str) -> str | None:
    config = _read_config(name, source)
    if config.model_type == "whisper":
        return SpecialTokens(name, source, config).choose_language(None)
    codes = languages.read_card_languages(source, name)
    return codes[0] if len(codes) == 1 else None


def _load_recogniser(name: str, backend: Backend, language: str | None, only_wav2vec2: bool, source: str) -> Recogniser:
    config = _read_config(name, source)
    if only_wav2vec2:
        _require_wav2vec2(name, find_unsupported_setting(config))
    if config.model_type == "whisper":
        return Whisper(name, source, config, backend, language)
    decoder = create_decoder(name, source, config, None if language == AUTO_LANGUAGE else language)
    if isinstance(decoder, CtcDecoder) and decoder.has_wav2vec2_processor and not find_unsupported_setting(config):
        return Ctc(name, source, config, backend, decoder)
    if only_wav2vec2:
        _require_wav2vec2(name, "its processor is not Wav2Vec2's")
    return GenericRecogniser(name, source, config, backend, decoder)


def _check_files(name: str, language: str | None, source: str) -> None:
    config = _read_config(name, source)
    if config.model_type != "whisper":
        create_decoder(name, source, config, None if language == AUTO_LANGUAGE else language)
    else:
        SpecialTokens(name, source, config).choose_language(language)


def _require_wav2vec2(name: str, unsupported_reason: str | None) -> None:
    if unsupported_reason:
        raise InputError(
            f"model {name!r} is not supported, because {unsupported_reason}: "
            "choose a plain Wav2Vec2 or HuBERT CTC checkpoint, or use Transcriber"
        )


def _read_config(name: str, source: str) -> Any:
    with loading.translate_load_errors(name):
        settings = transformers.PreTrainedConfig.get_config_dict(source)[0]
        model_type = settings.get("model_type")
        if settings and model_type not in transformers.CONFIG_MAPPING:
            reason = f"transformers {transformers.__version__} does not have its model_type, {model_type!r}"
            if "auto_map" in settings:
                reason = "it needs code from its own repository, which is never run"
            raise loading.build_unsupported_error(name, reason)
        return transformers.AutoConfig.from_pretrained(source, trust_remote_code=False)
