"""What a `Transcriber` needs from each kind of model."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from ffas_fast.batch.audio import Signals

AUTO_LANGUAGE = "auto"
"""As `language`, it detects the language of each clip."""


@dataclass(frozen=True)
class Options:
    device: str
    precision: str
    language: str | None
    batch_seconds: float | None
    normalize: bool | None = None
    """For CTC models. None follows the checkpoint."""


class Recogniser(Protocol):
    """A loaded model. Several transcribers may share one, so it takes their options with each call."""

    device: str
    fingerprint: str
    is_identified: bool
    """Whether `fingerprint` changes whenever the transcripts may."""

    @property
    def sample_rate(self) -> int | None: ...

    def describe_settings(self, options: Options) -> dict[str, str]:
        """The options that affect this model's transcripts."""

    def transcribe(self, clips: Signals, sample_rate: int, options: Options) -> list[str]: ...


@runtime_checkable
class LanguageDetector(Protocol):
    """A recogniser that reads `language` from each call's options, and can detect it."""

    def detect_languages(self, clips: Signals, sample_rate: int, options: Options) -> list[str]: ...
