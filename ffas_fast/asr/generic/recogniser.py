"""Windows grouped into batches that cannot change their transcripts, and run through a decoder."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import chain, starmap
from threading import Lock
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ffas_fast.asr import loading
from ffas_fast.asr.backend import BATCH_SECONDS, Backend, check_batch_can_shrink, is_out_of_memory
from ffas_fast.asr.batches import OVERFLOW
from ffas_fast.asr.clips import build_overflow_error, read_windows
from ffas_fast.asr.generic.decoder import Decoder, Example, Output, generate_test_signal
from ffas_fast.asr.generic.modules import move_to_device
from ffas_fast.asr.recogniser import Options
from ffas_fast.asr.torch_settings import share_across_threads
from ffas_fast.asr.windows import Window, group_by_clip
from ffas_fast.batch.audio import Signals, format_item_index
from ffas_fast.errors import InputError

# No model has a frame for less.
_MIN_SECONDS = 0.025
# A shorter clip holds no word, so its text is "" if it is too short for the model's convolutions or normalisation.
_MIN_WORD_SECONDS = 0.1
_GPU_MIN_LENGTH_RATIO = 0.25
# The first pads the others, whose lengths leave different remainders in strided layers.
_PROBE_SECONDS = 1.31, 0.6233, 0.48, 0.3813, 0.3306
# The largest change of a logit that counts as rounding, relative to the largest logit.
_ROUNDING = {torch.float32: 3e-5, torch.float16: 4e-3, torch.bfloat16: 3e-2}
_NO_OUTPUT = Output(np.empty(0, np.int64))


class GenericRecogniser:
    is_identified = True

    def __init__(self, name: str, source: str, config: Any, backend: Backend, decoder: Decoder) -> None:
        self._name, self._backend, self._decoder = name, backend, decoder
        self.device, self.sample_rate = str(backend.device), decoder.sample_rate
        self._lock = Lock()  # some models keep the state of `generate` in attributes
        with loading.translate_load_errors(name):
            model = decoder.read_model(name, source, config, backend.dtype)
            self.fingerprint = loading.compute_fingerprint(name, model, *decoder.describe_processor(model))
        with loading.translate_out_of_memory(name, backend):
            move_to_device(model, backend)
            with self._enter_inference():
                try:
                    decoder.attach_model(model, backend)
                    self.can_batch, self.masks_padding = self._probe_batching()
                except Exception as error:  # each processor and model has errors of its own
                    _raise_device_error(error)
                    reason = f"it fails on a test signal ({loading.summarize_error(error)})"
                    raise loading.build_unsupported_error(name, reason) from error

    def describe_settings(self, options: Options) -> dict[str, str]:
        return {"precision": options.precision} | self._decoder.settings

    def transcribe(self, clips: Signals, sample_rate: int, options: Options) -> list[str]:
        by_clip = {
            clip: self._decoder.split_clip(clip, clips.rows[clip][:length], sample_rate)
            for clip, length in enumerate(clips.lengths.tolist())
            if length >= _MIN_SECONDS * sample_rate
        }
        # Longest first: a batch needs little padding, and a lack of memory shows at once.
        windows = sorted(chain.from_iterable(by_clip.values()), key=lambda window: -window.size)
        max_seconds = options.batch_seconds or BATCH_SECONDS[self._backend.device.type]
        texts = [""] * len(clips.lengths)
        waveforms = read_windows(clips, windows, sample_rate, self.sample_rate, 2 * max_seconds * sample_rate)

        def check_output(window: Window, output: Output) -> tuple[Window, NDArray[np.int64]]:
            if OVERFLOW in output.tokens:
                raise build_overflow_error(clips, window.clip, options.precision)
            if output.is_runaway:
                message = f"model {self._name!r} did not end a transcript, so it was stopped at its token limit"
                warnings.warn(message, RuntimeWarning, stacklevel=5)
            return window, output.tokens

        with closing(waveforms), self._enter_inference():
            outputs = self._run_windows(clips, zip(windows, waveforms, strict=True), max_seconds)
            for clip, tokens in group_by_clip(by_clip, starmap(check_output, outputs)):
                texts[clip] = self._decoder.decode_text(by_clip[clip], tokens)
        return texts

    @contextmanager
    def _enter_inference(self) -> Iterator[None]:
        # Some encoders draw a number for layer dropout even when they are not training.
        with self._lock, self._backend.inference_mode(), torch.random.fork_rng([]), _silence_libraries():
            yield

    def _probe_batching(self) -> tuple[bool, bool]:
        """Whether the model runs a batch, and whether test signals have the same logits in a padded one as alone."""
        signals = (generate_test_signal(round(seconds * self.sample_rate)) for seconds in _PROBE_SECONDS)
        examples = list(map(self._decoder.prepare_example, signals))
        expected = [self._decoder.run_batch([example], is_probe=True)[0] for example in examples[1:]]
        try:
            padded = self._decoder.run_batch(examples, is_probe=True)[1:]
        except Exception:  # for example, inputs that have no batch dimension
            return False, False
        return True, all(map(self._compare_logits, expected, padded))

    def _compare_logits(self, alone: Output, padded: Output) -> bool:
        assert alone.logits is not None
        assert padded.logits is not None
        # A transducer's row continues with padding tokens until its batch ends.
        expected, actual = alone.logits.float(), padded.logits[: len(alone.logits)].float()
        tolerance = _ROUNDING[self._backend.dtype] * expected.abs().max()
        return expected.shape == actual.shape and bool((expected - actual).abs().max() <= tolerance)

    def _run_windows(
        self, clips: Signals, waveforms: Iterator[tuple[Window, NDArray[np.float32]]], max_seconds: float
    ) -> Iterator[tuple[Window, Output]]:
        pending: list[tuple[Window, Example]] = []
        for item in chain(waveforms, [None]):
            if item and len(item[1]) < _MIN_WORD_SECONDS * self.sample_rate:
                yield item[0], self._run_short_window(item[1])
            elif item:
                with self._translate_clip_errors(clips, item[0]):
                    pending.append((item[0], self._decoder.prepare_example(item[1])))
            while pending:
                size = self._count_batch([example for _, example in pending], max_seconds)
                if item and size == len(pending):  # the next window may fit too
                    break
                windows, examples = zip(*pending[:size], strict=True)
                try:
                    outputs = self._run_batch(clips, windows, examples)
                except RuntimeError as error:
                    check_batch_can_shrink(error, size, self._backend)
                    max_seconds = examples[0].seconds * size / 2
                    continue
                del pending[:size]
                yield from zip(windows, outputs, strict=True)

    def _count_batch(self, examples: Sequence[Example], max_seconds: float) -> int:
        """How many of `examples`, which are sorted longest first, form the next batch."""
        first = examples[0]
        max_size = int(min(max_seconds / first.seconds, len(examples))) if self.can_batch else 1
        is_cpu = self._backend.device.type == "cpu"
        ratio = (self._decoder.min_length_ratio if is_cpu else _GPU_MIN_LENGTH_RATIO) if self.masks_padding else 1
        options = _get_plain_inputs(first)
        for size, example in enumerate(examples[1:max_size], 1):
            if example.seconds < ratio * first.seconds or _get_plain_inputs(example) != options:
                return size
        return max(max_size, 1)

    def _run_batch(self, clips: Signals, windows: Sequence[Window], examples: Sequence[Example]) -> list[Output]:
        try:
            with self._translate_clip_errors(clips, windows[0]):
                return self._decoder.run_batch(examples)
        except InputError:
            if len(windows) == 1:
                raise
        # Find the window at fault.
        return [self._run_batch(clips, [w], [example])[0] for w, example in zip(windows, examples, strict=True)]

    def _run_short_window(self, samples: NDArray[np.float32]) -> Output:
        try:
            with warnings.catch_warnings(action="ignore"):
                (output,) = self._decoder.run_batch([self._decoder.prepare_example(samples)])
        except (RuntimeError, ValueError) as error:
            _raise_device_error(error)
            return _NO_OUTPUT
        return _NO_OUTPUT if OVERFLOW in output.tokens else output

    @contextmanager
    def _translate_clip_errors(self, clips: Signals, window: Window) -> Iterator[None]:
        try:
            yield
        except (RuntimeError, ValueError, IndexError) as error:
            _raise_device_error(error)
            raise InputError(
                f"audio{format_item_index(window.clip, clips.shape)} cannot be transcribed by model {self._name!r}: "
                f"{loading.summarize_error(error)}"
            ) from error


@share_across_threads
def _silence_libraries() -> Iterator[None]:
    """torch and transformers warn about their calls to each other, which users cannot change."""
    with loading.silence_transformers(), warnings.catch_warnings(action="ignore", category=UserWarning):
        yield


def _get_plain_inputs(example: Example) -> dict[str, Any]:
    """The inputs that are not tensors. A batch has one value of each."""
    return {key: value for key, value in example.inputs.items() if not isinstance(value, Tensor)}


def _raise_device_error(error: Exception) -> None:
    """Raise `error` if the device is at fault, and not the model or the clip."""
    if isinstance(error, torch.AcceleratorError) or (isinstance(error, RuntimeError) and is_out_of_memory(error)):
        raise error
