"""One language for all of a benchmark's models, and the normaliser that suits it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from ffas_fast.asr.recogniser import AUTO_LANGUAGE
from ffas_fast.asr.transcriber import Transcriber, read_default_language
from ffas_fast.io.audio.decode import read_audio
from ffas_fast.jobs.benchmarking.scenes import Scenes
from ffas_fast.jobs.running.cluster import call_where_work_runs
from ffas_fast.jobs.running.inference import Waveform
from ffas_fast.jobs.running.language import count_languages, find_majority_language, require_majority_language
from ffas_fast.jobs.scoring.ffas import find_cleanest_condition
from ffas_fast.jobs.transcribe import Settings, load_model

_ENGLISH_NAMES = "en", "eng", "english"


class RunLanguage(NamedTuple):
    option: str | None
    """The `language` that the models get."""
    spoken: str | None
    """The language of the speech, if it is known."""

    @property
    def is_english(self) -> bool:
        return (self.spoken or "").lower().replace("_", "-").partition("-")[0] in _ENGLISH_NAMES

    def apply(self, model: Any) -> Any:
        """A `Transcriber` that was passed without a language gets the run's."""
        return model.with_language(self.option) if self.option and _needs_language(model) else model


def choose_run_language(models: Mapping[str, Any], scenes: Scenes, settings: Settings, client: Any) -> RunLanguage:
    """The first multilingual Whisper detects it. Without one, it is the language that the checkpoints declare."""
    if settings.language not in (None, AUTO_LANGUAGE):
        return RunLanguage(settings.language, settings.language)
    defaults = {name: _get_default_language(model, client) for name, model in models.items()}
    if (detector := next((name for name in models if defaults[name] == AUTO_LANGUAGE), None)) is None:
        declared = set(defaults.values()) - {None}
        return RunLanguage(settings.language, declared.pop() if len(declared) == 1 else None)
    condition = find_cleanest_condition(list(scenes))
    count = partial(_count_file_languages, models[detector], list(scenes[condition].values()), settings)
    counts = call_where_work_runs(count, client)
    if settings.language == AUTO_LANGUAGE:
        return RunLanguage(AUTO_LANGUAGE, find_majority_language(counts))
    language = require_majority_language(counts, f"the condition {condition!r}")
    return RunLanguage(language, language)


def _needs_language(model: Any) -> bool:
    return isinstance(model, Transcriber) and model.needs_language


def _get_default_language(model: Any, client: Any) -> str | None:
    if isinstance(model, str):
        return call_where_work_runs(partial(read_default_language, model), client)
    if _needs_language(model):
        return AUTO_LANGUAGE
    return model.language if isinstance(model, Transcriber) and model.language != AUTO_LANGUAGE else None


def _count_file_languages(model: Any, paths: list[str], settings: Settings) -> Counter[str]:
    detector = load_model(replace(settings, model=model)) if isinstance(model, str) else model
    return count_languages(detector, paths, lambda path: Waveform(*read_audio(path, channel=settings.channel)))
