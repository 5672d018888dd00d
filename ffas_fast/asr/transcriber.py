"""The public transcribers: users' audio in, text out."""

import os
from dataclasses import replace
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Any, Self

from numpy.typing import ArrayLike

from ffas_fast.asr.clips import validate_clips
from ffas_fast.asr.function import Function
from ffas_fast.asr.recogniser import AUTO_LANGUAGE, LanguageDetector, Options, Recogniser
from ffas_fast.batch.audio import Audio, validate_sample_rate
from ffas_fast.errors import FfasError, InputError, InputTypeError, import_extra
from ffas_fast.plugins import find_function, is_function_spec


class Transcriber:
    """Any speech model as a transcriber: `model(audio, sample_rate)` gives one string per clip.

    Args:
        model: A name on huggingface.co, a directory, or `"MODULE:FUNCTION"`. Checkpoints need the `asr` extra. A name
            is downloaded once, and its cached copy is used if the hub does not answer within 3 s.
        device: "auto", "cpu", "cuda" or "cuda:N".
        precision: "float32", "bfloat16" or "float16". In float32 a clip's transcript does not depend on its batch,
            unless two tokens tie within rounding. Half precision changes some transcripts, and the batch can then
            change them too, so compare only results from one precision and device. CPUs that lack it multiply the
            rounded numbers in float32, and gain nothing. A clip that overflows float16 is an error.
        language: A code or English name, such as "en". It prompts Whisper and the other models that take one, and
            selects the adapter of MMS. None is the language that a Whisper checkpoint was saved with, or else "auto",
            which detects it in each clip. A multilingual model that cannot detect it requires it. For any other
            checkpoint, a language that its model card does not list is an error.
        batch_seconds: The audio in one batch. None is 45 on a CPU and 160 on a GPU. Whisper counts each clip as 30 s,
            and takes up to 16 clips on a CPU and 128 on a GPU. If memory runs out, the batch is halved for the rest of
            the call, down to one clip.

    How each kind of model runs:

    - Wav2Vec2 and HuBERT: our own forward pass, as in the `Wav2Vec2` class. On an NVIDIA GPU from Ampere on, it runs
      Triton kernels, which compile at the first load. If that fails, there is one warning and torch runs it.
    - Whisper: our own greedy loop, with the tokens of transformers' `generate`. It always transcribes, up to the
      model's 448 tokens a window; of a checkpoint's generation settings it follows only the suppressed tokens, the
      first timestamp's limit and the language. A clip over 30 s is decoded window by window, each from the last
      timestamp of the one before. A peak over 32 is an error, since floats must be scaled to [-1, 1].
    - Any other recogniser in transformers (Parakeet, WavLM, MMS, Moonshine, audio language models): transformers'
      forward pass with greedy decoding, and the text that it gives each clip alone. Clips of different lengths share a
      batch only if test signals show, at loading, that the model masks padding. CTC models handle long clips as
      Wav2Vec2 does. For the others, a clip over 60 s (30 s if the processor would truncate it) is split at pauses into
      parts of up to 30 s. A transcript too long for the model's positions is an error for its clip. Output that
      repeats without end, or exceeds 50 tokens a second, is stopped with a `RuntimeWarning`.
    - `"MODULE:FUNCTION"`: anything else, such as NeMo or a web service. The function gets a list of mono float32 arrays
      and their sample rate, and returns one `str` for each. The module is installed or in the working directory.
      `device`, `precision` and `language` are ignored.

    A checkpoint's own code is never run. One that needs it, or that lacks weights, is refused; wrap it in a function.

    Audio is mono, so two dimensions are always a batch. Without `lengths`, padding changes transcripts. For
    checkpoints, other sample rates are resampled with soxr at high quality. TF32, autocast and cuDNN are suspended
    where they would affect the model, and then restored.

    A pickle holds only the settings, and loads the weights when it is first used. They must be the same ones.

    >>> import numpy as np
    >>> model = Transcriber("facebook/wav2vec2-base-960h")
    >>> model([np.zeros(16_000), np.zeros(8_000)], 16_000)
    ['', '']
    """

    _only_wav2vec2 = False

    def __init__(
        self,
        model: str | os.PathLike[str],
        *,
        device: object = "auto",
        precision: str = "float32",
        language: str | None = None,
        batch_seconds: float | None = None,
    ) -> None:
        self._source = _validate_source(model)
        self._name, self._options = os.fspath(model), _validate_options(device, precision, language, batch_seconds)
        self._checkpoint = self._load()
        self._fingerprint = self._checkpoint.fingerprint
        self._settings = self._checkpoint.describe_settings(self._options)

    def __call__(self, audio: Audio, sample_rate: int, *, lengths: ArrayLike | None = None) -> list[str]:
        """Transcribe one signal, a list of them, or a `(batch, time)` array padded beyond `lengths`."""
        rate, clips = validate_sample_rate(sample_rate), validate_clips(audio, lengths)
        return self._checkpoint.transcribe(clips, rate, self._options)

    def detect_languages(self, audio: Audio, sample_rate: int, *, lengths: ArrayLike | None = None) -> list[str]:
        """Whisper's language code for the first 30 s of each clip, or "" for a clip with no samples."""
        rate, clips = validate_sample_rate(sample_rate), validate_clips(audio, lengths)
        return self._require_detector().detect_languages(clips, rate, self._options)

    def with_language(self, language: str) -> Self:
        """This Whisper model with another `language`. The two share their weights."""
        self._require_detector()
        return self._replace_options(language=language)

    @property
    def language(self) -> str | None:
        """The language that the model is prompted with or adapted to, "auto", or None if it takes none."""
        return self._settings.get("language")

    @property
    def needs_language(self) -> bool:
        """Whether this is a multilingual Whisper that was given no `language`, so that a job should choose one."""
        is_detecting = self._options.language is None and self.language == AUTO_LANGUAGE
        return is_detecting and isinstance(self._checkpoint, LanguageDetector)

    def _require_detector(self) -> LanguageDetector:
        if not isinstance(self._checkpoint, LanguageDetector):
            raise InputError(f"model {self._name!r} is not Whisper, so it cannot detect or change its language")
        return self._checkpoint

    def _replace_options(self, **changes: Any) -> Self:
        copy = object.__new__(type(self))
        vars(copy).update(vars(self), _checkpoint=self._checkpoint, _options=replace(self._options, **changes))
        copy._settings = self._checkpoint.describe_settings(copy._options)
        return copy

    @property
    def device(self) -> str:
        """Where the model runs: "cpu" or "cuda:N". A function is called on the CPU."""
        return self._checkpoint.device

    @property
    def sample_rate(self) -> int | None:
        """The rate that a checkpoint's audio is resampled to. None for a function, which gets any rate."""
        return self._checkpoint.sample_rate

    @property
    def is_identified(self) -> bool:
        """Whether `fingerprint` changes whenever the transcripts may, so that a journal can reuse them.

        A function needs a `signature` attribute for that: a str that you change with its weights or settings.
        """
        return self._checkpoint.is_identified

    @property
    def fingerprint(self) -> str:
        """What was loaded: a commit on huggingface.co, or a hash of a directory's model or a function's source."""
        return self._fingerprint

    @property
    def signature(self) -> str:
        """The settings that affect transcripts, on one line."""
        settings = {"model": f"{self._name}@{self._fingerprint[:7]}"} | self._settings
        return "|".join(f"{name}:{value}" for name, value in settings.items())

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.signature}>"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_checkpoint"}

    @cached_property
    def _checkpoint(self) -> Recogniser:
        """Reached only in a copy that came from a pickle."""
        checkpoint = self._load()
        if checkpoint.fingerprint != self._fingerprint:
            raise FfasError(
                f"model {self._name!r} has changed since it was first loaded, or differs on this machine: "
                f"make a new {type(self).__name__}, and give every machine the same checkpoint"
            )
        return checkpoint

    def _load(self) -> Recogniser:
        if is_function_spec(self._source) and not self._only_wav2vec2:
            return Function(self._source)
        _require_extra()
        from ffas_fast.asr.checkpoint import load_checkpoint

        return load_checkpoint(self._source, self._options, self._only_wav2vec2)


class Wav2Vec2(Transcriber):
    """A `Transcriber` for plain Wav2Vec2 and HuBERT CTC checkpoints alone, with a choice of normalisation.

    `normalize` scales each clip to zero mean and unit variance; None follows the checkpoint.

    It takes `Wav2Vec2ForCTC` or `HubertForCTC` with a `Wav2Vec2CTCTokenizer` and GELU activations, of any size.
    Decoding is greedy, keeps `<unk>` and uses no language model.

    In float32 a clip of up to 60 s gets the transcript that transformers gives it alone. Logits differ by rounding, so
    only a frame whose two best tokens tie that closely can decode differently. In half precision the first convolution
    and the logits stay in float32.

    A clip under 25 ms gives `""`, and a peak over 1e12 is an error. A clip over 60 s is cut into windows of 30 s that
    overlap by 5 s. They are normalised alone and joined near the overlap's middle, where they agree best, so memory
    beyond the input is one batch and a token per frame.

    >>> import numpy as np
    >>> Wav2Vec2()(np.zeros(16_000), 16_000)
    ['']
    """

    _only_wav2vec2 = True

    def __init__(
        self,
        model: str | os.PathLike[str] = "facebook/wav2vec2-base-960h",
        *,
        device: object = "auto",
        precision: str = "float32",
        normalize: bool | None = None,
        batch_seconds: float | None = None,
    ) -> None:
        if not isinstance(normalize, bool | None):
            raise InputTypeError(f"normalize must be True, False or None, not {normalize!r}")
        super().__init__(model, device=device, precision=precision, batch_seconds=batch_seconds)
        vars(self).update(vars(self._replace_options(normalize=normalize)))

    def raw(self) -> Self:
        """This model fed waveforms as they are, as with `normalize=False`. The two share their weights."""
        return self._replace_options(normalize=False)


def check_model(model: str, device: str, precision: str, language: str | None, batch_seconds: float | None) -> None:
    """Raise what `Transcriber` would about a model's name, kind and options, without reading its weights."""
    source, options = _validate_source(model), _validate_options(device, precision, language, batch_seconds)
    if is_function_spec(source):
        find_function(source)
        return
    _require_extra()
    from ffas_fast.asr.checkpoint import check_checkpoint

    check_checkpoint(source, options)


def read_default_language(model: str) -> str | None:
    """Without reading its weights: a checkpoint's one language, "auto" for a Whisper that detects it, or else None."""
    if is_function_spec(source := _validate_source(model)):
        return None
    _require_extra()
    from ffas_fast.asr import checkpoint

    return checkpoint.read_default_language(source)


def _validate_source(model: str | os.PathLike[str]) -> str:
    if not isinstance(model, str | os.PathLike):
        raise InputTypeError(f"model must be a name or a directory, not {type(model).__name__}")
    name, path = os.fspath(model), Path(model)
    if path.is_dir():
        return str(path.resolve())  # a copy may load in another working directory
    if path.exists() or path.is_absolute() or name.startswith((".", "~")):
        raise InputError(f"model {name!r} is not a directory: give the one that holds the checkpoint")
    return name


def _validate_options(device: object, precision: str, language: str | None, batch_seconds: float | None) -> Options:
    if not isinstance(language, str | None):
        raise InputTypeError(f"language must be a code such as 'en' or None, not {language!r}")
    if batch_seconds is not None and not (isinstance(batch_seconds, Real) and batch_seconds > 0):
        raise InputError(f"batch_seconds must be a positive number or None, not {batch_seconds!r}")
    return Options(str(device), precision, language, batch_seconds)


def _require_extra() -> None:
    for module in "torch", "transformers":
        import_extra(module, extra="asr", purpose="Speech recognition")
