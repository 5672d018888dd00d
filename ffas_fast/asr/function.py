"""A user's own function, named as MODULE:FUNCTION, as a recogniser."""

import hashlib
import inspect
import sys
from pathlib import Path

import numpy as np

from ffas_fast.asr.recogniser import Options
from ffas_fast.batch.audio import Signals
from ffas_fast.errors import InputTypeError
from ffas_fast.plugins import load_function


class Function:
    """It gets a list of float32 arrays and their sample rate, and chooses its own device, precision and language."""

    device, sample_rate = "cpu", None

    def __init__(self, spec: str) -> None:
        self._spec, self._function = spec, load_function(spec)
        modules = sys.modules.get(spec.partition(":")[0].removesuffix(".py")), inspect.getmodule(self._function)
        paths = [Path(getattr(module, "__file__", None) or "") for module in modules]
        parts = [path.read_bytes() for path in paths if path.is_file()]
        # The source says nothing of the weights that it loads. Only the user's `signature` does.
        signature = getattr(self._function, "signature", None)
        self.is_identified = isinstance(signature, str)
        if self.is_identified:
            parts.append(ascii(signature).encode())
        self.fingerprint = hashlib.sha256(b"\0".join(parts)).hexdigest()

    def describe_settings(self, options: Options) -> dict[str, str]:
        return {}

    def transcribe(self, clips: Signals, sample_rate: int, options: Options) -> list[str]:
        copies = [clips.get_samples(index, np.float32).copy() for index in range(len(clips.lengths))]
        clip_count = len(copies)
        texts = self._function(copies, sample_rate) if clip_count else []
        if (
            not isinstance(texts, list | tuple)
            or len(texts) != clip_count
            or not all(isinstance(t, str) for t in texts)
        ):
            raise InputTypeError(
                f"{self._spec} must return a list with one str for each clip, "
                f"but for {clip_count} it returned {texts!r:.80}"
            )
        return list(texts)
